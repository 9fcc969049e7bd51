"""`krigo export`: every trial as a table."""

from krigo.cli.arguments import SheetPath, StudyPath
from krigo.cli.errors import explained


@explained()
def export(study: StudyPath, output: SheetPath = None) -> None:
    """Write every trial as a table, pending ones too."""
    from krigo.cli.sheets import write_sheet
    from krigo.cli.studyfile import read_study

    write_sheet(read_study(study).trials, output)
