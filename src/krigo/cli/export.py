"""`krigo export`: every trial as a table."""

from krigo.cli.arguments import SheetPath, StudyPath
from krigo.cli.errors import explained


@explained()
def export(study: StudyPath, output: SheetPath = None) -> None:
    """Write every trial as a table, pending ones too."""
    from krigo.cli.sheets import check_replaceable, label_choices, write_sheet
    from krigo.cli.studyfile import read_study

    opened = read_study(study)
    if output is not None:
        check_replaceable(output, opened)
    write_sheet(label_choices(opened.trials, opened.space), output)
