"""Tables as people keep them: CSV files and Excel workbooks, written, edited and read back."""

from krigo.cli.sheets.batch import batch_table, check_replaceable, drop_downs
from krigo.cli.sheets.candidates import with_candidates
from krigo.cli.sheets.cells import SheetError
from krigo.cli.sheets.points import label_choices, read_points
from krigo.cli.sheets.results import ResultReader, Results
from krigo.cli.sheets.writing import write_sheet

__all__ = [
    "ResultReader",
    "Results",
    "SheetError",
    "batch_table",
    "check_replaceable",
    "drop_downs",
    "label_choices",
    "read_points",
    "with_candidates",
    "write_sheet",
]
