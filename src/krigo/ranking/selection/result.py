"""`Selection`: which alternative is best, and how sure that is."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from krigo.arrays import Floats, Ints
from krigo.checks import check_count
from krigo.models.minimum import probabilities
from krigo.percentages import percent
from krigo.ranking.loss import m_gap
from krigo.ranking.selection.allocation import Contests
from krigo.ranking.selection.estimates import Estimates, Samples, estimate
from krigo.ranking.selection.setup import SelectionSetup
from krigo.ranking.selection.shrinkage import shrunk
from krigo.study.result import Result
from krigo.trials import History, Name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_IN_RACE = 400  # any others are given no chance
_MOST_LISTED = 10
_TIED = 2.0  # a rival this many sds behind the leader may be as good


class Selection(Result):
    """The answer of `rank` where there are no inputs."""

    def __init__(self, setup: SelectionSetup, history: History, stop_reason: str | None) -> None:
        super().__init__(setup.space, setup.spec, history, stop_reason)
        self.alternatives = setup.spec.alternatives
        self.maximize = setup.sign < 0
        self.confidence, self.indifference = setup.confidence, setup.indifference
        self._setup = setup

    @property
    def has_answer(self) -> bool:
        return self._estimated is not None

    @property
    def best(self) -> Name:
        """The alternative with the best mean so far, or None until each has a sample."""
        return self.alternatives[self._contests.leader] if self.has_answer else None

    @cached_property
    def sample_counts(self) -> dict[Name, int]:
        """How many samples of each alternative the answer rests on."""
        counts = np.bincount(self._samples.alternative, self._samples.size, len(self.alternatives))
        return dict(zip(self.alternatives, counts.astype(int).tolist(), strict=True))

    @property
    def samples(self) -> int:
        """How many samples the answer rests on."""
        return sum(self.sample_counts.values())

    @cached_property
    def expected_loss(self) -> float:
        """By how much `best` is expected to fall short of the true best."""
        return float(m_gap(*self._race[1:]).item())

    @property
    def error_probability(self) -> float:
        """The chance that `best` is not the very best."""
        return 1 - float(self._chances[self._contests.leader])

    @property
    def cautions(self) -> list[str]:
        cautions = super().cautions
        if self.confidence is not None and self.has_answer and self.stop_reason != "confidence":
            cautions.append(f"The confidence of {100 * self.confidence:g}% has not been reached.")
        if fewest := min(self.sample_counts.values()):
            cautions.append(
                f"The least sampled alternative has {fewest:,} samples, which would not show an "
                "event that is much rarer than that."
            )
        return cautions

    def probabilities(self) -> "pd.Series[float]":
        """Each alternative's probability of being the best."""
        return pd.Series(
            self._chances, pd.Index(self.alternatives, dtype=object), name="probability"
        )

    def predict(self) -> pd.DataFrame:
        """Each alternative's `mean`, its `sd`, and a 90% interval from `low` to `high`.

        The `mean` is corrected for the winner's curse, and the `raw mean` is the samples' own.
        """
        raw, _, freedom, _, level = self._estimates
        mean, sd = self._corrected_means, np.sqrt(level)
        # The leader is the luckiest of those that tie with it, so its worse end is Bonferroni's.
        # Against a single rival, the plain interval covers as it should.
        leader, ties = self._contests.leader, np.ones(len(mean))
        ties[leader] = max(1, (np.delete(self._contests.z, leader) < _TIED).sum())
        reaches = sd * stdtrit(freedom, 0.95), sd * stdtrit(freedom, 1 - 0.05 / ties)
        below, above = reaches[::-1] if self.maximize else reaches
        low, high = np.minimum(raw - below, mean), np.maximum(raw + above, mean)
        columns = {"mean": mean, "sd": sd, "low": low, "high": high, "raw mean": raw}
        return pd.DataFrame(columns, pd.Index(self.alternatives, dtype=object))

    def contenders(self, most: int = _MOST_LISTED) -> pd.DataFrame:
        """The likeliest few, best mean first, with their `probability` and `samples` too."""
        chances, leader = self._chances, self._contests.leader
        behind = np.where(np.arange(len(chances)) == leader, -1, self._contests.z)
        rows = np.lexsort([behind, -chances, behind >= 0])[: check_count("most", most, least=1)]
        rows = rows[np.argsort(self._setup.sign * self._corrected_means[rows], kind="stable")]
        counts = list(self.sample_counts.values())
        return self.predict().assign(probability=chances, samples=counts).iloc[rows]

    def plot(self, kind: str = "contenders", **options: Any) -> "Figure":
        """Draw the contenders' intervals and chances. `most=` says how many; `ax=` takes axes."""
        from krigo.plots.selection import plot_selection

        return plot_selection(self, kind, **options)

    def __repr__(self) -> str:
        lines = [
            f"Selection among {len(self.alternatives):,} alternatives "
            f"({'highest' if self.maximize else 'lowest'} mean wins)",
            f"{self.samples:,} samples; {self.stop_in_words}",
        ]
        if not self.has_answer:
            return "\n".join([*lines, "There are too few samples for an answer yet."])
        lines += ["", f"Best: {self.best}"]
        if self.confidence is not None and self.stop_reason == "confidence":
            lines[-1] += (
                f", within {self.indifference:g} of the true best with "
                f"{100 * self.confidence:g}% confidence"
            )
        table = self.contenders().drop(columns=["sd", "raw mean"])
        table = table.rename(columns={"low": "90% from", "high": "to"})
        formats = {"probability": percent, "samples": "{:,}".format}
        lines += ["", table.to_string(float_format="{:.5g}".format, formatters=formats), ""]
        return "\n".join([*lines, f"Expected loss: {self.expected_loss:.3g}", *self.cautions])

    @cached_property
    def _samples(self) -> Samples:
        return Samples.of(self._history.trials.values(), self._history, self._spec)

    @cached_property
    def _estimated(self) -> Estimates | None:
        setup = self._setup
        return estimate(self._samples, len(self.alternatives), setup.sign, paired=setup.paired)

    @property
    def _estimates(self) -> Estimates:
        if self._estimated is None:
            name = next(name for name, count in self.sample_counts.items() if not count)
            raise ValueError(f"there is no answer yet: alternative {name!r} has no samples")
        return self._estimated

    @cached_property
    def _corrected_means(self) -> Floats:
        sign, (mean, variance, *_) = self._setup.sign, self._estimates
        return sign * shrunk(sign * mean, variance * self._samples.have_varied(len(mean)))

    @cached_property
    def _contests(self) -> Contests:
        return Contests.of(self._estimates.signed(self._setup.sign), 0.0)

    @cached_property
    def _race(self) -> tuple[Ints, Floats, Floats]:
        """The rows of those with any chance, and their means and variances in a column."""
        leader, z, *_ = self._contests
        mean, variance, freedom, *_ = self._estimates.signed(self._setup.sign)
        rows = np.append(leader, np.argsort(z, kind="stable")[: min(_MOST_IN_RACE, len(z) - 1)])
        # That of Student's law, since the variances are estimates.
        variance = variance * freedom / np.maximum(freedom - 2, 1)
        return rows, mean[rows, None], variance[rows, None]

    @cached_property
    def _chances(self) -> Floats:
        rows, mean, variance = self._race
        chances = np.zeros(len(self.alternatives))
        chances[rows] = probabilities(mean, variance)[:, 0]
        return chances
