"""What the results of all goals have in common."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress, product, starmap
from os import PathLike

import numpy as np
import pandas as pd

from krigo.arrays import Floats
from krigo.checks import warn
from krigo.gp.threads import single_threaded_methods
from krigo.models.data import Dataset, Layout, Observation, Series
from krigo.models.outliers import outliers
from krigo.space import Space, Table
from krigo.study.summary import Summary
from krigo.trials import History, TrialSpec, trials_table
from krigo.trials.measures import Tail
from krigo.trials.trial import GAPS, PENDING

EXTRAPOLATION = 0.25  # of a range: how far beyond it a prediction is a guess
_SHARE_AT_GAPS = 0.15
_MODEL_PARTS = (".mean", ".noise_sd")


@single_threaded_methods
class Result(ABC):
    """A study's answer. Its text, its JSON and its report all show its `summary`."""

    def __init_subclass__(cls) -> None:
        single_threaded_methods(cls)

    def __init__(
        self, space: Space, spec: TrialSpec, history: History, stop_reason: str | None
    ) -> None:
        self.space = space
        self.stop_reason = stop_reason
        self.missing_functions: Sequence[str] = ()  # those that a loaded study had
        self.headings: Mapping[str, str] = {}  # that a study file gives its variables and outputs
        self._spec, self._history = spec, history

    @property
    @abstractmethod
    def has_answer(self) -> bool:
        """Whether the results so far are enough to give one."""

    @property
    def is_log(self) -> bool:
        """Whether all results are from elsewhere, and no more are planned."""
        return False

    def heading(self, name: str) -> str:
        """What a reader calls a variable, or what counts of an output."""
        heading, tail = self.headings.get(name, name), self._spec.tails.get(name)
        return tail.label(heading) if tail else heading

    @property
    def measure(self) -> str:
        """What counts of the objective, in words."""
        return self.heading(name) if (name := self._spec.outputs[0]) in self.tails else "mean"

    @property
    def tails(self) -> Mapping[str, Tail]:
        """Of the outputs that count by a quantile or a CVaR."""
        return self._spec.tails

    @cached_property
    def summary(self) -> Summary:
        """The answer, its figures and its cautions, as values and in words."""
        return self._summarize()

    @abstractmethod
    def _summarize(self) -> Summary: ...

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each trial, and in a ranking each alternative. `value` is the mean."""
        return trials_table(self._history, self.space, self._spec)

    @cached_property
    def measured_trials(self) -> pd.DataFrame:
        """As `trials`, with an output's quantile or CVaR in place of its mean."""
        trials = self.trials
        each = {n: trials[tail.column] for n, tail in self.tails.items() if tail.column in trials}
        if (objective := self._spec.outputs[0]) in each:
            each["value"] = each[objective]
        return trials.assign(**each) if each else trials

    @cached_property
    def counted_trials(self) -> pd.DataFrame:
        """Those of `measured_trials` that are at the fidelity that counts."""
        trials, levels = self.measured_trials, self._spec.fidelities
        return trials[trials[levels.name] == levels.last] if levels else trials

    @cached_property
    def status_counts(self) -> Counter[str]:
        """How many trials are "ok", "failed", "pending", "lost" and "withdrawn"."""
        outcomes = self._history.outcomes
        return Counter(outcomes.get(number, PENDING).status for number in self._history.trials)

    @property
    def dropped(self) -> int:
        """How many replicates were dropped under `on_error="drop"`."""
        return sum(outcome.dropped for outcome in self._history.outcomes.values())

    @property
    def cautions(self) -> list[str]:
        """What a reader of the answer should know, in sentences."""
        cautions = list(self._outliers)
        if dropped := self.dropped:
            cautions.append(
                f"{dropped:,} failed replicates were dropped, which may bias the answer."
            )
        cautions += [
            f"The samples of {name} leap near the {tail.label(name)}, as with rare "
            f"events. That blurs the estimate, so its intervals are wide. Take more replicates "
            f"in each trial, ask for a CVaR, or limit the chance of passing a value."
            for name, tail in self.tails.items()
            if self._is_at_gap(name)
        ]
        if lacking := [name for name in self.missing_functions if name.endswith(_MODEL_PARTS)]:
            cautions.append(
                f"A file cannot hold the functions {', '.join(lacking)}, so they were learned "
                f"from the results, and this answer may differ from the original."
            )
        if self.space.missing_constraints:
            cautions.append(self._missing_constraint_caution())
        return cautions

    def _is_at_gap(self, output: str) -> bool:
        """In many trials of some alternative: a few may be so by chance."""
        flags = defaultdict(list)
        for trial in self._history.with_status("ok"):
            gaps = self._history.outcomes[trial.id].notes.get(GAPS, ())
            flags[trial.alternatives].append(output in gaps)
        return any(sum(each) > 2 + _SHARE_AT_GAPS * len(each) for each in flags.values())

    def _missing_constraint_caution(self) -> str:
        if self.space.ruled_out:
            return (
                "A file cannot hold a constraint that is a function, or a very long table of "
                "candidates. The answer allows for it, by the values on record, but pictures and "
                "predictions also cover the points that it rules out."
            )
        return (
            "This answer ignores a constraint that is a function, and may break it. Run the "
            "study's script again, and the file will keep what it needs."
        )

    @cached_property
    def _outliers(self) -> list[str]:
        """Among the results that were typed in or added, which krigo has not timed."""
        spec, outcomes, found = self._spec, self._history.outcomes, []
        succeeded = self._history.with_status("ok")
        if not self.space.dimension or all(outcomes[t.id].seconds is not None for t in succeeded):
            return []
        series = list(starmap(Series, product(range(len(spec.outputs)), range(len(spec.costs)))))
        observations = (Observation.of(t, self.space, spec, outcomes[t.id]) for t in succeeded)
        data = Dataset(Layout(series), self.space.dimension, observations)
        for surface, (output, *_) in enumerate(series):
            rows = data.rows(surface, 0, len(data)).succeeded()
            rows = rows.take(np.isfinite(rows.mean))
            far = outliers(rows.sites(), np.isnan(rows.seconds), self.space.categorical)
            found += [
                f"Check {self._named(int(rows.id[row]))}: its {spec.modelled[output]} is "
                f"{rows.mean[row]:.6g}, where the other results predict about {predicted:.3g}."
                for row, predicted in far
            ]
        return found

    def _named(self, trial: int) -> str:
        return f"trial {trial}"

    def _encode(self, points: Table, part: Space | None = None) -> Floats:
        """Points of the space, or of a part of it."""
        space = part or self.space
        x = space.encode(points)
        if (far := space.beyond_range(x, EXTRAPOLATION)).any():
            # Past results may lie out there too.
            run = [space.encode_point(t.params) for t in self._history.with_status("ok")]
            far &= (x < np.min(run, 0)) | (x > np.max(run, 0)) if run else True
        if far.any():
            names = ", ".join(map(repr, compress(space.names, np.ravel(far.any(0)))))
            warn(f"some points lie far outside the range of {names}, so their answers are guesses")
        return x

    def report(
        self, path: str | PathLike[str], *, title: str | None = None, details: bool = False
    ) -> None:
        """Write a self-contained HTML report. Its title is the file's name unless one is given.

        Errors may hold paths and secrets, so it gives only their kind, unless asked for `details`.
        """
        from krigo.report.page import write_report

        write_report(self, path, title, details=details)

    def _repr_html_(self) -> str:
        from krigo.report.markup import notebook_html

        return notebook_html(self.summary)

    def __repr__(self) -> str:
        return str(self.summary)
