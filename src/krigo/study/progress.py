"""A progress bar on a terminal, and silence elsewhere."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    label: str, total: float | None, shown: bool | None
) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the amount done. `shown=None` shows it on a terminal only."""
    if not (sys.stderr.isatty() if shown is None else shown):
        yield lambda done: None
        return

    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn(label, markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        # Rich would send what the user's function prints to our stream, past any redirection.
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)
