"""Run a study file to its end, or try one trial of it, and tell the user how it goes."""

import secrets
import shlex
import signal
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from krigo.cli.programs.command import Command
from krigo.cli.programs.narration import Narrator
from krigo.cli.programs.output import NoResult, brief
from krigo.cli.programs.simulator import ProgramRun, Simulator
from krigo.cli.studyfile import StudyFile
from krigo.study import Study
from krigo.trials import Retry
from krigo.trials.results import ResultError

_LINES_SHOWN = 20


def run_study(file: StudyFile, workers: int, earlier: str | None) -> tuple[Study[Any], Any]:
    """The study and its result. Each trial gets a line on stderr as it ends."""
    command = Command(file)
    study = file.open()
    _reconcile(study, command.fingerprint, earlier)
    created, _ = study.settings[0]
    simulator = Simulator(file, command, f"{created!r} {command.fingerprint}")
    with _threads(simulator, workers) as threads, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "nothing has succeeded yet")  # its line says so
        simulate = Narrator(simulator, study, file.settings.retry_wait)
        options = file.settings.model_dump(include={"retries", "time_limit"})
        return study, study.run_with(simulate, executor=threads, workers=workers, **options)


def _reconcile(study: Study[Any], fingerprint: str, earlier: str | None) -> None:
    """Results of two different programs go into one model only if the user says so."""
    has_changed = study.settings[-1][1].get("program", fingerprint) != fingerprint
    finished = study.history.with_status("ok", "failed")
    outdated = [trial for trial in finished if not trial.is_external]
    if has_changed and outdated and earlier is None:
        raise ValueError(
            f"the command or a template has changed since {len(outdated)} trials were run, or a "
            f"pattern has. If their results still hold, pass --earlier keep; if not, "
            f"--earlier withdraw"
        )
    study.note_program(fingerprint)
    if has_changed and earlier == "withdraw":
        study.withdraw(outdated, "the command or a template changed")


def try_trial(file: StudyFile) -> list[dict[str, Any]]:
    """Run the program once for each alternative of a first trial, outside the study."""
    simulator = Simulator(file, Command(file), secrets.token_hex())
    trial, path = file.study().ask(), simulator.root / "dry-run"
    runs = [next(simulator.runs(trial, name, path)) for name in trial.alternatives]
    with _threads(simulator, 1) as threads:
        return list(threads.map(partial(_account, simulator), runs))


def account_in_words(account: dict[str, Any]) -> str:
    lines = [f"Folder:  {account['folder']}", f"Command: {shlex.join(account['command'])}"]
    for stream in ("stdout", "stderr"):
        lines.append(f"End of {stream}:" if account[stream] else f"Nothing on {stream}.")
        lines += [f"  {brief(line)}" for line in account[stream]]
    if account["error"]:
        return "\n".join([*lines, f"No result: {account['error']}"])
    lines.append(f"Read, after {account['seconds']:.3g} s:")
    lines += [f"  {name} = {brief(str(value))}" for name, value in account["outputs"].items()]
    return "\n".join(lines)


@contextmanager
def _threads(simulator: Simulator, count: int) -> Iterator[ThreadPoolExecutor]:
    """Threads that wait for programs. However the block is left, those programs end."""
    handlers = {
        # A shell script starts its background jobs with SIGINT ignored.
        signal.SIGINT: signal.default_int_handler,
        signal.SIGTERM: lambda *_: signal.raise_signal(signal.SIGINT),
    }
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    threads = ThreadPoolExecutor(count)
    try:
        yield threads
    finally:
        simulator.stop.set()
        threads.shutdown(cancel_futures=True)
        for number, handler in before.items():
            signal.signal(number, handler)


def _account(simulator: Simulator, run: ProgramRun) -> dict[str, Any]:
    ending = run.folder.run(run.job, simulator.stop)
    outputs: dict[str, Any] = {}
    try:
        samples = simulator.read(run, ending)
    except (NoResult, Retry, ResultError) as reason:
        error = str(reason)
    else:
        error = samples.error
        outputs = {name: v.squeeze().tolist() for name, v in samples.outputs.items()}
        outputs |= samples.notes
    return {
        "folder": str(run.folder.path),
        "command": run.job.command,
        "stdout": _tail(run.folder.stdout),
        "stderr": _tail(run.folder.stderr),
        "seconds": ending.seconds,
        "outputs": outputs,
        "error": error or None,
    }


def _tail(log: Path) -> list[str]:
    with log.open(encoding="utf-8", errors="replace") as lines:
        return [line.rstrip() for line in deque(lines, _LINES_SHOWN)]
