"""Tell a function that fails in places from one that is broken, or has broken down."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

from krigo.checks import warn
from krigo.space import Space
from krigo.trials import Outcome, Trial
from krigo.trials.results import ResultError, describe

# If an eighth of the space works, a space-filling search all but surely finds it by then.
_PATIENCE = 30
_MOST_LOST = 10
_SUSPICIOUS = 5  # failures in a row, after which a trial that worked is run again
_PROBES = 2  # that must all fail, since a function may fail now and then by chance


class FailureLimit:
    """Watches the alternatives that have never had a success."""

    def __init__(self, proven: Iterable[str], workers: int, *, quiet: bool) -> None:
        self._proven, self._quiet = set(proven), quiet
        self._failures: Counter[str] = Counter()
        self._lost, self._most_lost = 0, _MOST_LOST + workers
        self._first_error: dict[str, str] = {}

    def check(self, trial: Trial, outcome: Outcome) -> None:
        """Warn of a first failure, and raise a ResultError when there is no point going on."""
        # Lost trials cost no budget, so nothing else would end a run in which all are lost.
        self._lost = self._lost + 1 if outcome.status == "lost" else 0
        if self._lost >= self._most_lost:
            raise ResultError(f"{self._lost} trials in a row were lost. Last: {outcome.error}")
        if outcome.status == "ok":
            self._proven.update(trial.alternatives)
        name = next((name for name in trial.alternatives if name not in self._proven), None)
        if outcome.status != "failed" or name is None:
            return
        error = f"{describe(trial, name)} failed:\n{outcome.error}"
        if outcome.everywhere:
            raise ResultError(f"{error}\nNo other point would fare better, so the study stops.")
        self._failures[name] += 1
        if name not in self._first_error:
            self._first_error[name] = error
            if not self._quiet:
                warn(f"nothing has succeeded yet, and {error}")
        if self._failures[name] >= _PATIENCE:
            raise ResultError(
                f"{_PATIENCE} trials in a row have failed. First, {self._first_error[name]}"
            )


class OutageCheck:
    """After a streak of failures it asks for a probe: a trial that worked, with the same seed.

    Streaks are counted for each set of alternatives. A probe's result is known, and not recorded.
    """

    def __init__(self, succeeded: Sequence[Trial], space: Space) -> None:
        allowed = succeeded and space.contains(space.encode([t.params for t in succeeded])).tolist()
        self._worked = {t.alternatives: t for t in compress(succeeded, allowed)}
        self._streaks: dict[tuple[str, ...], list[Trial]] = {}
        self._patience, self._failed_probes = _SUSPICIOUS, 0
        self.probe: Trial | None = None  # while there is one, no other trial should start

    @property
    def proven(self) -> set[str]:
        """The alternatives for which it has a trial to repeat."""
        return {name for alternatives in self._worked for name in alternatives}

    def after(self, trial: Trial, outcome: Outcome) -> Trial | None:
        """The probe to run next, if any. It raises a ResultError if the last one failed too."""
        key, is_probe = trial.alternatives, trial.origin == "probe"
        streak = self._streaks.setdefault(key, [])
        if outcome.status == "ok" and is_probe:
            streak.clear()
            self.probe, self._patience, self._failed_probes = None, 2 * self._patience, 0
        elif is_probe:
            self._failed_probes += 1
            if self._failed_probes < _PROBES:
                return trial
            raise ResultError(
                f"{len(streak)} trials in a row failed, and so did a repeat of trial {trial.id}, "
                f"which had worked. The cause is not in the points, so those trials are withdrawn "
                f"and use no budget. The repeat gave:\n{outcome.error}"
            )
        elif outcome.status == "ok" and self.probe is None:
            self._worked[key] = trial
            streak.clear()
        elif outcome.status == "failed":
            streak.append(trial)
            if self.probe is None and len(streak) >= self._patience and key in self._worked:
                self.probe = replace(self._worked[key], origin="probe")
                return self.probe
        return None

    def spoilt(self) -> list[Trial]:
        """The trials that failed through an outage, if one was found."""
        is_outage = self._failed_probes >= _PROBES
        return [trial for streak in self._streaks.values() for trial in streak] * is_outage
