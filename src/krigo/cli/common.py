"""What the commands share: their common arguments, and how an error ends them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

STOPPED = 1  # a run ended early, or has no result
REFUSED = 2  # a mistake in the arguments or in a file, as for Typer's own usage errors
INTERRUPTED = 130


@contextmanager
def explained() -> Iterator[None]:
    """Use it as `with explained():`, or as `@explained()` above a command."""
    try:
        yield
    except BrokenPipeError:
        raise  # as in `krigo export | head`; Typer ends quietly
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        raise _error_exit(message, REFUSED) from None
    except (ValueError, TypeError) as error:
        raise _error_exit(str(error), REFUSED) from None
    except RuntimeError as error:
        from krigo.study import TrialError

        if not isinstance(error, TrialError):
            raise
        raise _error_exit(f"{error.reason}\nThe results so far are kept.", STOPPED) from None


def _error_exit(message: str, code: int) -> typer.Exit:
    """Print the message, and give the exception that ends the command."""
    typer.echo(f"Error: {message}", err=True)
    return typer.Exit(code)


def _check_sheet_name(path: Path | None) -> Path | None:
    if path and path.suffix.lower() in (".krigo", ".toml"):
        raise typer.BadParameter(f"{path} is the name of a study; end it in .csv or .xlsx")
    return path


def _check_mark(mark: str | None) -> str | None:
    if mark not in (None, ".", ","):
        raise typer.BadParameter("it is a point (.) or a comma (,)")
    return mark


StudyFilePath = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's .toml file.")]
StudyPath = Annotated[
    Path, typer.Argument(metavar="STUDY", help="The study's .toml file, or its .krigo file.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the output file, whatever it holds.")]
DecimalMark = Annotated[
    str | None,
    typer.Option(callback=_check_mark, help="The decimal mark, where 1,234 is ambiguous."),
]
SheetPath = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        dir_okay=False,
        callback=_check_sheet_name,
        help="A .csv or .xlsx file. By default, CSV is printed.",
    ),
]
