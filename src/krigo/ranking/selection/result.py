"""`Selection`: which alternative is best, and how sure that is."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from krigo.arrays import Floats
from krigo.checks import check_choice, check_count
from krigo.ranking.loss import NONE
from krigo.ranking.selection.contests import Contests
from krigo.ranking.selection.laws import bound
from krigo.ranking.selection.samples import Samples
from krigo.ranking.selection.setup import SelectionSetup
from krigo.ranking.selection.shrinkage import shrunk
from krigo.ranking.selection.summary import summarize_selection
from krigo.ranking.selection.surface import POINT, Outputs
from krigo.study.result import Result
from krigo.study.summary import Summary
from krigo.trials import History, Name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LISTED = 10
_TIED = 2.0  # a rival this many sds behind the leader may be as good


class Selection(Result):
    """The answer of `rank` where there are no inputs."""

    def __init__(self, setup: SelectionSetup, history: History, stop_reason: str | None) -> None:
        super().__init__(setup.space, setup.spec, history, stop_reason)
        self.alternatives = setup.spec.alternatives
        self.maximize = setup.sign < 0
        self.confidence, self.indifference = setup.confidence, setup.indifference
        self.limits = dict(setup.limits)
        self._setup = setup

    @property
    def has_answer(self) -> bool:
        return self._estimated is not None

    @property
    def best(self) -> Name:
        """The alternative with the best mean so far, or None until each has a sample.

        Under limits, it is the best of those that are 95% sure to meet them, or None.
        """
        return self.alternatives[self._choice] if self.has_answer and self._choice != NONE else None

    @cached_property
    def sample_counts(self) -> dict[Name, int]:
        """How many samples of each alternative the answer rests on."""
        samples = Samples.of(
            self._history.trials.values(), self._history, self._spec, self._spec.outputs[0]
        )
        return dict(zip(self.alternatives, samples.sizes.astype(int).tolist(), strict=True))

    @property
    def samples(self) -> int:
        """How many samples the answer rests on."""
        return sum(self.sample_counts.values())

    @cached_property
    def expected_loss(self) -> float:
        """By how much `best` is expected to fall short of the true best."""
        low, high = self._possible(0)
        return min(float(self._outputs.pooled_loss().local(POINT).item()), high - low)

    @property
    def error_probability(self) -> float:
        """The chance that `best` is not the very best of the feasible ones."""
        chances = self._chances
        return float(chances.sum() if self._choice == NONE else 1 - chances[self._choice])

    @property
    def break_probability(self) -> float:
        """The chance that `best` breaks a limit."""
        return (
            0.0 if self._choice == NONE else 1 - float(self.predict_feasible().iloc[self._choice])
        )

    @property
    def cautions(self) -> list[str]:
        cautions = super().cautions
        if self.confidence is not None and self.has_answer and self.stop_reason != "confidence":
            cautions.append(f"The confidence of {100 * self.confidence:g}% has not been reached.")
        return cautions

    def probabilities(self) -> "pd.Series[float]":
        """Each one's probability of being the best feasible one. Any rest is that of none."""
        return pd.Series(self._chances, self._index, name="probability")

    def predict_feasible(self) -> "pd.Series[float]":
        """Each alternative's probability of meeting all the limits."""
        return pd.Series(self._outputs.loss.feasible(POINT)[:, 0], self._index, name="feasible")

    def predict(self, output: str | None = None) -> pd.DataFrame:
        """Each alternative's `mean`, its `sd`, and a 90% interval from `low` to `high`.

        They are the objective's, or those of an `output` with limits. The objective's `mean` is
        corrected for the winner's curse, and the `raw mean` is the samples' own.
        """
        check_choice("output", output or self._spec.outputs[0], self._spec.outputs)
        which = self._spec.outputs.index(output) if output else 0
        surface = self._outputs.surfaces[which]
        data, estimates, raw = surface.data, surface.estimates, surface.estimates.mean
        mean, sd = raw if which else self._corrected_means, np.sqrt(estimates.level)
        # The leader is the luckiest of those that tie with it, so its worse end is Bonferroni's.
        # Against a single rival, the plain interval covers as it should.
        tails = np.full((2, len(mean)), 0.05)
        if not which:
            tails[int(not self.maximize), self._contests.leader] /= max(1, self._tied_rivals)
        low = np.minimum(bound(data, estimates, tails[0], -1.0), mean)
        high = np.maximum(bound(data, estimates, tails[1], 1.0), mean)
        mean, low, high = np.clip([mean, low, high], *self._possible(which))
        columns = {"mean": mean, "sd": sd, "low": low, "high": high, "raw mean": raw}
        return pd.DataFrame(columns, self._index)

    def contenders(self, most: int = _MOST_LISTED) -> pd.DataFrame:
        """The likeliest few, best mean first, with their `probability` and `samples` too."""
        chances, is_other = self._chances, np.arange(len(self.alternatives)) != self._choice
        rows = np.lexsort([self._contests.z, -chances, is_other])[
            : check_count("most", most, least=1)
        ]
        rows = rows[np.argsort(self._setup.sign * self._corrected_means[rows], kind="stable")]
        counts = list(self.sample_counts.values())
        table = self.predict().assign(probability=chances, samples=counts)
        return (table.assign(feasible=self.predict_feasible()) if self.limits else table).iloc[rows]

    def plot(self, kind: str = "contenders", **options: Any) -> "Figure":
        """Draw the contenders' intervals and chances. `most=` says how many; `ax=` takes axes."""
        from krigo.plots.selection import plot_selection

        return plot_selection(self, kind, **options)

    def _summarize(self) -> Summary:
        return summarize_selection(self)

    @property
    def _index(self) -> "pd.Index[Any]":
        return pd.Index(self.alternatives, dtype=object)

    @cached_property
    def _estimated(self) -> Outputs | None:
        return Outputs.of(self._setup, self._history.trials.values(), self._history)

    @property
    def _outputs(self) -> Outputs:
        if self._estimated is None:
            unrun = [name for name, count in self.sample_counts.items() if not count]
            cause = f"alternative {unrun[0]!r}" if unrun else "an output with a limit"
            raise ValueError(f"there is no answer yet: {cause} has no samples")
        return self._estimated

    @cached_property
    def _choice(self) -> int:
        return int(self._outputs.loss.choose(POINT)[0])

    @cached_property
    def _corrected_means(self) -> Floats:
        sign, objective = self._setup.sign, self._outputs.surfaces[0]
        mean, variance, *_ = objective.estimates
        return sign * shrunk(sign * mean, variance * (objective.data.scatters > 0))

    def _possible(self, which: int) -> tuple[float, float]:
        """The range of an output's means."""
        law = self._outputs.surfaces[which].data.law
        low, high = self._spec.possible.get(self._spec.outputs[which], (-np.inf, np.inf))
        return max(low, 0 if law else -np.inf), min(high, 1 if law == "share" else np.inf)

    @property
    def _tied_rivals(self) -> int:
        return int((abs(self._contests.z) < _TIED).sum())

    @cached_property
    def _contests(self) -> Contests:
        return self._outputs.contests()

    @cached_property
    def _chances(self) -> Floats:
        return self._outputs.pooled_loss().probabilities(POINT)[:, 0]
