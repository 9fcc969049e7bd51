"""Run a study file to its end."""

from typing import Any

from krigo.cli.programs.command import Command
from krigo.cli.programs.progress import ReportingSimulator
from krigo.cli.programs.simulator import Simulator
from krigo.cli.studyfile import StudyFile
from krigo.study import Study


def run_study(file: StudyFile, workers: int, earlier: str | None) -> tuple[Study[Any], Any]:
    """The study and its result. Each trial gets a line on stderr as it ends."""
    command = Command(file)
    study = file.open()
    _reconcile(study, command.fingerprint, earlier)
    created, _ = study.settings[0]
    simulator = Simulator(file, command, f"{created!r} {command.fingerprint}")
    with simulator.threads(workers) as threads:
        simulate = ReportingSimulator(simulator, study, file.settings.retry_wait)
        options = file.settings.model_dump(include={"retries", "time_limit"})
        result = study.run_with(simulate, quiet=True, executor=threads, workers=workers, **options)
        return study, result


def _reconcile(study: Study[Any], fingerprint: str, earlier: str | None) -> None:
    """Results of two different programs go into one model only if the user says so."""
    has_changed = study.settings[-1][1].get("program", fingerprint) != fingerprint
    finished = study.history.with_status("ok", "failed")
    outdated = [trial for trial in finished if not trial.is_external]
    if has_changed and outdated and earlier is None:
        raise ValueError(
            f"the command, `result`, a pattern or a template has changed since {len(outdated)} "
            f"trials were run. If their results still hold, pass --earlier keep; if not, "
            f"--earlier withdraw"
        )
    study.note_program(fingerprint)
    if has_changed and earlier == "withdraw":
        study.withdraw(outdated, "the command or a template changed")
