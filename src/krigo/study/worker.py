"""What a local worker process does, from its start to its end."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from krigo.study.crew import attempt_remotely


def serve(runner: Connection, lifeline: Connection) -> None:
    """Ask for the function, say when it is loaded, then answer each chunk with its results."""
    _guard = _detach(lifeline) if os.name == "posix" else None
    with suppress(EOFError, ConnectionError):  # the runner has gone
        runner.send(None)
        simulate = pickle.loads(runner.recv_bytes())
        runner.send(None)
        while True:
            results = attempt_remotely(simulate, runner.recv())
            # A worker ends by being killed, which would lose whatever its buffers hold.
            sys.stdout.flush()
            sys.stderr.flush()
            runner.send(results)


def _detach(lifeline: Connection) -> subprocess.Popen[bytes]:
    """Lead a process group that is spared the terminal's Ctrl-C, and that ends with the runner."""
    os.setsid()
    # SIGINT has been blocked since our start. Ignoring it discards one that came meanwhile.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    signal.signal(signal.SIGINT, handler)
    # The lifeline closes however the runner dies. A thread could not be trusted to watch it:
    # compiled code may hold the interpreter's lock for hours.
    return subprocess.Popen("read _; kill -s KILL 0", shell=True, stdin=lifeline.fileno())
