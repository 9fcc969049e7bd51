"""From a history to a fitted model of each output, for every task."""
