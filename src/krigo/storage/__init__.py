"""Where a history is kept: in memory, or in an SQLite file."""
