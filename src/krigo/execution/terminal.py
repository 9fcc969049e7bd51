"""A run and the person who watches it: Ctrl-C, and a progress bar."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Interrupts:
    """Lets the first Ctrl-C take effect only where no result can be lost by it."""

    def __init__(self) -> None:
        self.requested = False
        self._immediate = False

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Inside, the first Ctrl-C is only noted. A handler of the user's own is left alone."""
        ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if not (ours and threading.current_thread() is threading.main_thread()):
            yield
            return
        signal.signal(signal.SIGINT, self._handle)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    @contextmanager
    def immediate(self) -> Iterator[None]:
        """Inside, Ctrl-C acts at once: it ends the block, and is noted."""
        try:
            self._immediate = True
            yield
        except KeyboardInterrupt:
            self.requested = True
        finally:
            self._immediate = False

    def _handle(self, *_: object) -> None:
        urgent, self.requested = self.requested or self._immediate, True
        if urgent:
            raise KeyboardInterrupt


@contextmanager
def progress_bar(
    label: str, total: float | None, shown: bool | None
) -> Iterator[Callable[[Callable[[], float]], None]]:
    """Yield a function to call with a way to find the amount done, which it uses only if shown."""
    # A program without a console has no streams.
    if sys.stderr is None or not (sys.stderr.isatty() if shown is None else shown):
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
        redirect_stdout=sys.stdout is not None and sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done())
