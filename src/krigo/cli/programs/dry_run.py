"""Try one trial of a study file, and report what the program did. Nothing is recorded."""

import secrets
import shlex
from collections import deque
from functools import partial
from pathlib import Path
from typing import Any

from krigo.cli.programs.command import Command
from krigo.cli.programs.output import NoResult, brief
from krigo.cli.programs.simulator import ProgramRun, Simulator
from krigo.cli.studyfile import StudyFile
from krigo.trials import Retry
from krigo.trials.results import ResultError
from krigo.trials.trial import CURVE

_LINES_SHOWN = 20


def try_trial(file: StudyFile) -> list[dict[str, Any]]:
    """Run the program once for each alternative of a first trial, outside the study."""
    simulator = Simulator(file, Command(file), secrets.token_hex())
    trial, path = file.study().ask(), simulator.root / "dry-run"
    runs = [next(simulator.runs(trial, name, path)) for name in trial.alternatives]
    with simulator.threads(1) as threads:
        return list(threads.map(partial(_run_once, simulator), runs))


def report_in_words(report: dict[str, Any]) -> str:
    lines = [f"Folder:  {report['folder']}", f"Command: {shlex.join(report['command'])}"]
    for stream in ("stdout", "stderr"):
        lines.append(f"End of {stream}:" if report[stream] else f"Nothing on {stream}.")
        lines += [f"  {brief(line)}" for line in report[stream]]
    if report["error"]:
        return "\n".join([*lines, f"No result: {report['error']}"])
    lines.append(f"Read, after {report['seconds']:.3g} s:")
    lines += [f"  {name} = {brief(str(value))}" for name, value in report["outputs"].items()]
    return "\n".join(lines)


def _run_once(simulator: Simulator, run: ProgramRun) -> dict[str, Any]:
    ending = run.folder.run(run.job, simulator.stop)
    outputs: dict[str, Any] = {}
    try:
        samples = simulator.read(run, ending)
    except (NoResult, Retry, ResultError) as reason:
        error = str(reason)
    else:
        error = samples.error
        outputs = {name: v.squeeze().tolist() for name, v in samples.outputs.items()}
        outputs |= {name: note for name, note in samples.notes.items() if name != CURVE}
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
