"""`Ranking`: which alternative is best where, and how sure that is."""

import textwrap
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from krigo import gp
from krigo.arrays import Floats
from krigo.ranking import statistics
from krigo.ranking.belief import Belief
from krigo.ranking.engine import Engine
from krigo.ranking.model_check import ModelCheck
from krigo.ranking.quadrature import Quadrature
from krigo.ranking.rules import NOT_ADAPTIVE
from krigo.ranking.task import Snapshot
from krigo.ranking.translator import Translator
from krigo.space import Table
from krigo.trials import History, index_of, trials_table, with_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Ranking:
    """The answer of `rank`. Points are a dict of columns, a list of dicts or a DataFrame."""

    def __init__(
        self, translator: Translator, history: History, rule: str, stop_reason: str | None
    ) -> None:
        self.space = translator.space
        self.alternatives = translator.spec.alternatives
        self.maximize = translator.task.surfaces.sign < 0
        self.rule = rule
        self.stop_reason = stop_reason
        self._translator = translator
        self._task = translator.task
        self._history = history

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each trial and alternative; `value` is the mean of its replicates."""
        return trials_table(self._history, self.space, self._translator.spec)

    @property
    def samples(self) -> int:
        """How many samples the answer rests on."""
        return sum(self._samples_by_alternative)

    @property
    def dropped(self) -> int:
        """How many replicates were dropped under `on_error="drop"`."""
        return sum(outcome.dropped for outcome in self._history.outcomes.values())

    @cached_property
    def expected_loss(self) -> float:
        """How much worse the chosen alternative is than the best, averaged over the inputs."""
        return self._quadrature.expected_loss()

    @cached_property
    def error_probability(self) -> float:
        """The chance that the chosen alternative is not the best, averaged over the inputs."""
        return self._quadrature.error_probability()

    @property
    def model_check(self) -> ModelCheck:
        """How well the models predicted results that they had not seen."""
        return self._conclusion[1]

    @property
    def shares(self) -> "pd.Series[float]":
        """The share of the inputs at which each alternative is chosen."""
        return pd.Series(self._quadrature.shares(), index=self.alternatives, name="share")

    def choose(self, points: Table) -> NDArray[np.str_]:
        """The name of the best alternative at each point."""
        with gp.single_threaded():
            best = self._belief.means(self.space.encode(points)).argmin(0)
        return np.asarray(np.take(self.alternatives, best))

    def probabilities(self, points: Table) -> pd.DataFrame:
        """Each alternative's probability of being the best at each point."""
        with gp.single_threaded():
            return self._frame(self._belief.probabilities(self.space.encode(points)), points)

    def predict(self, points: Table) -> pd.DataFrame:
        """Each alternative's mean and its sd, in columns (alternative, "mean" or "sd")."""
        with gp.single_threaded():
            mean, variance = self._belief.levels(self.space.encode(points))
        both = np.stack([mean, np.sqrt(variance)], axis=1)
        columns = pd.MultiIndex.from_product([self.alternatives, ["mean", "sd"]])
        return pd.DataFrame(both.reshape(len(columns), -1).T, index_of(points), columns)

    def local_loss(self, points: Table) -> Floats:
        """The expected loss of the choice at each point."""
        with gp.single_threaded():
            return statistics.m_gap(*self._belief(self.space.encode(points)))

    def scores(self, points: Table) -> pd.DataFrame:
        """The rule's score for a further trial of each alternative at each point."""
        if self.rule in NOT_ADAPTIVE:
            raise ValueError(f"the rule {self.rule!r} is not adaptive, so it has no score")
        task, x, trials = self._task, self.space.encode(points), len(self._engine.observations)
        replicates = task.pace.replicates(self.samples)
        blocks = []
        with gp.single_threaded():
            draw = Snapshot(task, self._belief, trials).draw()
            guests = slice(len(draw.x), None)
            for block in np.array_split(x, 1 + len(x) // self._belief.most_points):
                score = task.score(draw.pool(block), guests, replicates, trials, spent=0)
                blocks.append(np.broadcast_to(score, (len(self.alternatives), len(block))))
        return self._frame(np.concatenate(blocks, axis=1), points)

    def loss_trace(self) -> pd.DataFrame:
        """The expected loss as the samples came in; all but the last figure are rough."""
        final, engine = self.expected_loss, self._engine
        told = [0 if o.mean is None else o.size * len(o.alternatives) for o in engine.observations]
        counts = range(engine.first or len(told), len(told))
        with gp.single_threaded():
            rows = [
                (sum(told[:mark]), engine.snapshot(mark).survey.expected_loss())
                for mark in sorted({engine.mark(count) for count in counts})
            ]
        return pd.DataFrame([*rows, (sum(told), final)], columns=["samples", "expected_loss"])

    def leave_one_out(self) -> pd.DataFrame:
        """For each site, its mean less the prediction from the other sites, and the sd of that."""
        frames, names = [], self._belief.surfaces.names(self.alternatives)
        for name, (x, residual, variance) in zip(names, self._belief.leave_one_out(), strict=True):
            columns: dict[str, Any] = self.space.decode(x) | {"alternative": name}
            frames.append(with_columns(columns, [("residual", residual), ("sd", variance**0.5)]))
        return pd.concat(frames, ignore_index=True)

    def plot(self, kind: str = "map", **options: Any) -> "Figure":
        """Draw the "map" of winners, the rule's "score", the "order" of sampling, "loss" or "fit".

        `variables=` names one or two to draw, `at=` fixes the others, and `ax=` takes axes.
        """
        from krigo.plots.ranking import plot_ranking

        return plot_ranking(self, kind, **options)

    def report(self, path: str | PathLike[str], *, title: str | None = None) -> None:
        """Write a self-contained HTML report. Its title is the file's name unless one is given."""
        from krigo.report.page import write_report

        write_report(self, path, title)

    def _repr_html_(self) -> str:
        from krigo.report.markup import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        state = f"stopped by: {self.stop_reason}" if self.stop_reason else "not finished"
        lines = [
            f"Ranking of {len(self.alternatives)} alternatives over {', '.join(self.space.names)}"
            f" ({'highest' if self.maximize else 'lowest'} mean wins)",
            f"{self.samples:,} samples in {len(self._engine.observations):,} trials; {state}",
        ]
        if self.dropped:
            lines.append(f"{self.dropped:,} failed replicates were dropped, which may bias it")
        if not all(self._samples_by_alternative):
            return "\n".join([*lines, "There are too few samples for an answer yet."])
        width = max(len(name) for name in (*self.alternatives, "alternative"))
        lines += ["", f"  {'alternative':<{width}}  best on     samples"]
        each = zip(self.alternatives, self.shares, self._samples_by_alternative, strict=True)
        lines += [f"  {name:<{width}}  {share:7.1%}  {count:10,}" for name, share, count in each]
        lines += ["", f"Expected loss: {self.expected_loss:.3g}"]
        lines.append(f"Chance of a wrong choice: {100 * self.error_probability:.3g}%")
        lines += textwrap.wrap(f"{self.model_check} {self.model_check.caveat}", 88)
        return "\n".join(lines)

    @cached_property
    def _engine(self) -> Engine:
        return self._translator.engine(self._history)

    @cached_property
    def _samples_by_alternative(self) -> list[int]:
        counts = [0] * len(self.alternatives)
        for observation in self._engine.observations:
            for alternative in observation.alternatives:
                counts[alternative] += 0 if observation.mean is None else observation.size
        return counts

    @property
    def _belief(self) -> Belief:
        return self._conclusion[0]

    @cached_property
    def _conclusion(self) -> tuple[Belief, ModelCheck]:
        if not all(counts := self._samples_by_alternative):
            name = self.alternatives[counts.index(0)]
            raise ValueError(f"there is no answer yet: alternative {name!r} has no samples")
        with gp.single_threaded():
            return self._engine.conclusion(len(self._engine.observations))

    @cached_property
    def _quadrature(self) -> Quadrature:
        with gp.single_threaded():
            return self._task.integrate(self._belief)

    def _frame(self, rows: Floats, points: Table) -> pd.DataFrame:
        return pd.DataFrame(rows.T, index_of(points), list(self.alternatives))
