"""The folder of one run of a program. All that is known of the run is in its files."""

import json
import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

import psutil

from krigo.cli.programs import supervisor
from krigo.cli.programs.supervisor import ENDED, JOB, POLL, STARTED, STOP, end_tree, write_whole

_LOG, _DISCARDED = ".krigo/log", ".krigo/discarded"


class Input(NamedTuple):
    content: bytes
    executable: bool = False


class Ending(NamedTuple):
    how: Literal["exited", "timeout", "stopped", "unstarted", "vanished"]
    code: int = 0  # negative for a signal
    seconds: float = 0.0
    error: str = ""  # why it could not be started


@dataclass(frozen=True)
class Job:
    identity: str  # equal for two jobs only if the result of one serves for the other
    command: list[str]
    timeout: float | None
    inputs: Mapping[str, Input]


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.stdout, self.stderr = path / supervisor.STDOUT, path / supervisor.STDERR

    def run(self, job: Job, stop: threading.Event) -> Ending:
        """Collect the job, wait for it or start it, whichever is due. `stop` ends it early."""
        if self._holds(job):
            ending = self._wait(stop, self._is_supervised)
            if ending.how not in ("stopped", "vanished") or stop.is_set():
                return ending
        self._set_aside()
        with self._start(job) as process:
            return self._wait(stop, lambda: process.poll() is None)

    def discard(self) -> None:
        """Have the job run again when it is next wanted, rather than collected."""
        (self.path / _DISCARDED).touch()

    def _holds(self, job: Job) -> bool:
        identity = self._read(JOB).get("identity")
        return identity == job.identity and not (self.path / _DISCARDED).exists()

    def _set_aside(self) -> None:
        """Keep an earlier attempt's logs, where its files cannot pass for the next one's."""
        if self._is_supervised():  # by a study that has been deleted since
            (self.path / STOP).touch()
            self._wait(threading.Event(), self._is_supervised)
        if self.path.exists():
            names = (self.path.with_name(f"{self.path.name}.earlier-{n}") for n in count(1))
            self.path.rename(next(name for name in names if not name.exists()))

    def _start(self, job: Job) -> subprocess.Popen[bytes]:
        (self.path / JOB).parent.mkdir(parents=True)
        for name, (content, executable) in job.inputs.items():
            (self.path / name).touch(0o777 if executable else 0o666)
            (self.path / name).write_bytes(content)
        mark = secrets.token_hex(8)  # tells the supervisor from a later process with its id
        with (self.path / _LOG).open("wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", supervisor.__file__, mark],
                cwd=self.path,
                env=os.environ | {"PWD": str(self.path)},
                stdin=subprocess.PIPE,
                # Holding on to our streams would hang whoever reads them, once we are gone.
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        assert process.stdin
        # It waits for its input to close, so no program starts before its supervisor is on record.
        with process.stdin:
            record = {"identity": job.identity, "command": job.command, "timeout": job.timeout}
            write_whole(self.path / JOB, record | {"supervisor": process.pid, "mark": mark})
        return process

    def _wait(self, stop: threading.Event, is_supervised: Callable[[], bool]) -> Ending:
        while is_supervised():
            if stop.is_set():
                (self.path / STOP).touch()
            time.sleep(POLL)
        if ended := self._read(ENDED):
            return Ending(**ended)
        self._end_orphan()
        return Ending("vanished")

    def _is_supervised(self) -> bool:
        """By its process, since the shared file systems of clusters often have no locks."""
        job = self._read(JOB)
        with suppress(KeyError, psutil.Error):
            return job["mark"] in psutil.Process(job["supervisor"]).cmdline()
        return False

    def _end_orphan(self) -> None:
        """A program whose supervisor was killed has no time limit, and nobody sees how it ends."""
        if started := self._read(STARTED):
            with suppress(psutil.Error):
                process = psutil.Process(started["pid"])
                # After a reboot, or a long while, the number may belong to another process.
                if abs(process.create_time() - started["time"]) < 2:
                    end_tree(process.pid, process.pid)

    def _read(self, name: str) -> dict[str, Any]:
        path = self.path / name
        return dict(json.loads(path.read_text())) if path.exists() else {}
