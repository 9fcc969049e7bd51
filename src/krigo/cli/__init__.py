"""The `krigo` command.

Each command has a module, and imports the numerical libraries only when it runs, so that `--help`
answers at once. To add one, write a function under `@explained()` from `krigo.cli.common`, import
it here, and give it a line `app.command()(function)` below; `--help` lists them in that order.
"""

import atexit
import gc
from typing import Annotated

import typer

from krigo.cli.ask import ask
from krigo.cli.demo import demo
from krigo.cli.init import init
from krigo.cli.predict import predict
from krigo.cli.rank import rank
from krigo.cli.results import export, report, show
from krigo.cli.run import run
from krigo.cli.tell import tell
from krigo.cli.withdraw import withdraw

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(init)
app.command()(run)
app.command()(show)
app.command()(predict)
app.command()(export)
app.command()(report)
app.command()(ask)
app.command()(tell)
app.command()(withdraw)
app.command()(rank)
app.command()(demo)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"krigo {version('krigo')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Decide what to simulate next when runs are expensive or noisy."""
    # Imports and trials make many objects and no garbage, and a look through them all is slow.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
