"""From a trial to runs of the program, and from those to the trial's outcome."""

import json
import re
import secrets
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from krigo.cli.programs.command import Command
from krigo.cli.programs.folder import Ending, Folder, Job
from krigo.cli.programs.output import (
    NoResult,
    exit_reason,
    filed_result,
    printed_result,
    tabled_result,
)
from krigo.cli.programs.patterns import matched_result
from krigo.cli.programs.slurm import check_not_cancelled
from krigo.cli.studyfile import StudyFile
from krigo.trials import Outcome, Retry, Trial
from krigo.trials.results import (
    OutputSamples,
    ResultError,
    describe,
    joined,
    outcome_of,
    read_samples,
    refusal_to_drop,
)

# A program that is told to end gives one of these: the second through a shell or srun.
_TERMINATED = (-signal.SIGTERM, 128 + signal.SIGTERM)


@dataclass(frozen=True)
class ProgramRun:
    """One start of the program, for `count` samples."""

    label: str
    count: int
    folder: Folder
    job: Job


class Simulator:
    """Safe to call from several threads. Setting `stop` ends the programs that they wait for.

    `study` tells this study's folders from those of an earlier one under the same name.
    """

    def __init__(self, file: StudyFile, command: Command, study: str) -> None:
        # It may be a link to shared storage, and other machines know only where that leads.
        self.root = file.path.with_suffix(".trials").resolve()
        self._root_name = file.path.with_suffix(".trials").name
        self.stop = threading.Event()
        self._command, self._study = command, study
        self._settings, self._spec = file.settings, file.measured
        self._terminated: set[Path] = set()  # the folders of runs that were once told to end

    def __call__(self, trial: Trial) -> Outcome:
        samples, seconds, failure = [], 0.0, None
        # A probe repeats a trial, and must not be answered from that trial's folder.
        probe = f".probe-{secrets.token_hex(4)}" * (trial.origin == "probe")
        for alternative in trial.alternatives:
            parts = []
            for run in self.runs(trial, alternative, self.root / f"{trial.id:04d}{probe}"):
                if failure is None:
                    part, took = self._sample(run)
                    seconds += took
                    # One failure fails an optimization's trial, so its other runs are spared.
                    failure = part if part.error and self._spec.on_error == "fail" else None
                parts.append(part)
            samples.append(joined(parts))
        return outcome_of(trial, samples, self._spec)._replace(seconds=seconds)

    @contextmanager
    def threads(self, count: int) -> Iterator[ThreadPoolExecutor]:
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
            self.stop.set()
            threads.shutdown(cancel_futures=True)
            for number, handler in before.items():
                signal.signal(number, handler)

    def runs(self, trial: Trial, alternative: str, path: Path) -> Iterator[ProgramRun]:
        """The runs that give an alternative's samples. Their seeds are those a function gets."""
        if len(trial.alternatives) > 1:
            plain = re.sub(r"[^\w-]", "_", str(alternative))[:40]
            path /= f"{trial.alternatives.index(alternative)}-{plain}"
        count = trial.replicates if self._command.takes_replicates else 1
        starts = trial.replicates // count
        for number in range(starts):
            seed = trial.seed_of(alternative, number)
            values = trial.params | {"id": trial.id, "seed": seed, "replicates": count}
            values |= {"alternative": alternative} if alternative != "" else {}
            place = path / f"{number:04d}" if starts > 1 else path
            job = Job(
                json.dumps([self._study, values], sort_keys=True),
                self._command.arguments(values, place),
                self._settings.timeout,
                self._command.inputs(values, place),
            )
            yield ProgramRun(describe(trial, alternative, seed), count, Folder(place), job)

    def read(self, run: ProgramRun, ending: Ending) -> OutputSamples:
        """A run's samples. Without any, raise NoResult, Retry or, for a mistake, ResultError."""
        settings, folder = self._settings, run.folder
        if ending.how == "unstarted":
            raise ResultError(
                f"{run.job.command[0]} could not be started: {ending.error}. A script needs a "
                f"first line such as #!/bin/sh"
            )
        if ending.how in ("stopped", "vanished"):
            raise Retry("the program was ended from outside")
        if ending.how == "timeout":
            raise NoResult(f"it ran past its time limit, and was ended at {ending.seconds:.1f} s")
        check_not_cancelled(folder.stderr)
        # Once may be a shutdown or a person. Twice is a limit that the point runs into.
        if ending.code in _TERMINATED and folder.path not in self._terminated:
            self._terminated.add(folder.path)
            raise Retry("the program was ended from outside")
        if ending.code:
            error = Retry if ending.code in settings.retry_codes else NoResult
            raise error(exit_reason(ending.code, folder.stderr))
        return read_samples(self._spec.read(self._result(run)), run.count, self._spec.outputs)

    def _result(self, run: ProgramRun) -> Any:
        name, patterns = self._settings.result, self._settings.patterns
        path = run.folder.stdout if name is None else run.folder.path / name
        if (series := self._settings.series) and path.suffix != ".json":
            return tabled_result(path, series)
        if patterns:
            samples = run.count if self._command.takes_replicates else None
            return matched_result(path, patterns, self._spec.outputs, samples)
        return printed_result(path) if name is None else filed_result(path)

    def _sample(self, run: ProgramRun) -> tuple[OutputSamples, float]:
        """A run that leaves its trial pending is discarded, so that a fix can take effect."""
        if self.stop.is_set():
            raise Retry("the run was interrupted")
        folder = run.folder
        where = f"(see {self._root_name / folder.path.relative_to(self.root)})"
        try:
            ending = folder.run(run.job, self.stop)
        except OSError as error:
            raise ResultError(f"{folder.path} cannot be used: {error}") from None
        try:
            samples = self.read(run, ending)
        except NoResult as reason:
            samples = read_samples(None, run.count, self._spec.outputs)
            samples.error = str(reason)
        except Retry as reason:
            folder.discard()
            raise Retry(f"{reason} {where}") from None
        except ResultError as error:
            folder.discard()
            raise ResultError(f"{run.label}: {error} {where}") from None
        if samples.error:
            samples.error += f" {where}"
            if self._spec.on_error == "stop":
                folder.discard()
                raise refusal_to_drop(run.label, samples.error)
        return samples, ending.seconds
