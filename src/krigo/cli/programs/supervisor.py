"""Supervise one run of a program in the current folder, and record how it ended.

This file runs as a script in a session of its own, so it outlives krigo and its terminal. To start
quickly it imports nothing from krigo.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

STDOUT, STDERR = "stdout.log", "stderr.log"
JOB, STARTED, ENDED, STOP = ".krigo/job", ".krigo/started", ".krigo/ended", ".krigo/stop"

POLL = 0.02  # seconds
_GRACE = 3.0  # seconds between SIGTERM and SIGKILL, in which to hand back a licence or a node
_PR_SET_CHILD_SUBREAPER = 36


def write_whole(path: Path, data: dict[str, Any]) -> None:
    """A reader finds all of it or no file, even after a power cut."""
    draft = path.with_suffix(".draft")
    with draft.open("w") as file:
        json.dump(data, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def end_tree(group: int, root: int) -> None:
    """End a process group and all descendants of `root`: first by asking, then by force."""
    import psutil

    tree: set[psutil.Process] = set()

    def survivors() -> list[psutil.Process]:
        with suppress(psutil.Error):
            tree.update(psutil.Process(root).children(recursive=True))
        alive = []
        for process in tree:
            with suppress(psutil.Error):
                alive += [process] * (process.status() != psutil.STATUS_ZOMBIE)
        return alive

    def send(number: int) -> None:
        for process in survivors():
            with suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(process.pid) != group:
                    process.send_signal(number)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)

    send(signal.SIGTERM)
    deadline = time.monotonic() + _GRACE
    while survivors() and time.monotonic() < deadline:
        time.sleep(POLL)
    send(signal.SIGKILL)


def _supervise(command: list[str], timeout: float | None) -> dict[str, Any]:
    began = time.monotonic()
    with Path(STDOUT).open("wb") as out, Path(STDERR).open("wb") as err:
        try:
            program = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, process_group=0
            )
        except OSError as error:
            return {"how": "unstarted", "error": error.strerror}
        write_whole(Path(STARTED), {"pid": program.pid, "time": time.time()})
        how = "exited"
        while how == "exited" and program.returncode is None:
            try:
                program.wait(POLL)
            except subprocess.TimeoutExpired:
                if Path(STOP).exists():
                    how = "stopped"
                elif timeout is not None and time.monotonic() - began >= timeout:
                    how = "timeout"
        seconds = time.monotonic() - began
        if how == "exited" and program.returncode and Path(STOP).exists():
            how = "stopped"  # one signal reached both of us
        if how != "exited" or _has_left_processes(program.pid):
            end_tree(program.pid, os.getpid())
        os.fsync(out.fileno())
    return {"how": how, "code": program.wait(), "seconds": seconds}


def _has_left_processes(group: int) -> bool:
    """In its group, or as orphans that have become our children."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, 0)
        return True
    with suppress(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)
        return True
    return False


def _main() -> None:
    if sys.platform == "linux":
        import ctypes

        # Orphans become our children, so even a process that detaches itself stays in the tree.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: Path(STOP).touch())
    sys.stdin.read()  # until krigo has written the job, or has died and left none
    job = json.loads(Path(JOB).read_text())
    write_whole(Path(ENDED), _supervise(job["command"], job["timeout"]))


if __name__ == "__main__":
    _main()
