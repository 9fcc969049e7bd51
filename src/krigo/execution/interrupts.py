"""Let the first Ctrl-C take effect only where no result can be lost by it."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupts:
    def __init__(self) -> None:
        self.requested = False
        self._welcome = False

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
    def welcome(self) -> Iterator[None]:
        """Inside, Ctrl-C acts at once: it ends the block, and is noted."""
        try:
            self._welcome = True
            yield
        except KeyboardInterrupt:
            self.requested = True
        finally:
            self._welcome = False

    def _handle(self, *_: object) -> None:
        urgent, self.requested = self.requested or self._welcome, True
        if urgent:
            raise KeyboardInterrupt
