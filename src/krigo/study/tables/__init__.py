"""Tables of past results: reading them, and counting each of their rows once."""

from krigo.study.tables.headings import Headings
from krigo.study.tables.importer import PAST, Imported, TableConflict, import_rows
from krigo.study.tables.rows import Rows

__all__ = ["PAST", "Headings", "Imported", "Rows", "TableConflict", "import_rows"]
