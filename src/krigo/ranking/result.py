"""`Ranking`: which alternative is best where, and how sure that is."""

import textwrap
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from krigo import gp
from krigo.arrays import Floats
from krigo.models.check import ModelCheck, fit_and_check, noise_freedom
from krigo.models.minimum import with_student_tails
from krigo.models.posterior import MultiPosterior
from krigo.ranking import loss
from krigo.ranking.learner import Learner, Snapshot
from krigo.ranking.rules import Batch, Rule, ScoringRule
from krigo.ranking.setup import RankingSetup
from krigo.search.quadrature import Quadrature
from krigo.space import Space, Table
from krigo.study.result import Result
from krigo.trials import History, TrialSpec, index_of, with_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Ranking(Result):
    """The answer of `rank`. Points are a dict of columns, a list of dicts or a DataFrame."""

    def __init__(
        self,
        space: Space,
        spec: TrialSpec,
        history: History,
        stop_reason: str | None,
        setup: RankingSetup,
        rule: Rule,
        learn: Callable[[], Learner],
    ) -> None:
        super().__init__(space, spec, history, stop_reason)
        self.alternatives = spec.alternatives
        self.maximize = setup.structure.sign < 0
        self.rule = rule.name
        self._setup, self._rule, self._learn = setup, rule, learn

    @property
    def has_answer(self) -> bool:
        return all(self.sample_counts.values())

    @cached_property
    def sample_counts(self) -> dict[str, int]:
        """How many samples of each alternative the answer rests on."""
        return dict(zip(self.alternatives, self._learner.counts.not_failed(), strict=True))

    @property
    def samples(self) -> int:
        """How many samples the answer rests on."""
        return sum(self.sample_counts.values())

    @property
    def dropped(self) -> int:
        """How many replicates were dropped under `on_error="drop"`."""
        return sum(outcome.dropped for outcome in self._history.outcomes.values())

    @property
    def cautions(self) -> list[str]:
        dropped = f"{self.dropped:,} failed replicates were dropped, which may bias the answer."
        return [*super().cautions, *[dropped] * bool(self.dropped)]

    @cached_property
    def expected_loss(self) -> float:
        """How much worse the chosen alternative is than the best, averaged over the inputs."""
        return loss.expected_loss(self._quadrature)

    @cached_property
    def error_probability(self) -> float:
        """The chance that the chosen alternative is not the best, averaged over the inputs."""
        return loss.error_probability(self._quadrature, self._freedom)

    @property
    def model_check(self) -> ModelCheck:
        """How well the models predicted results that they had not seen."""
        return self._checked[1]

    @property
    def shares(self) -> "pd.Series[float]":
        """The share of the inputs at which each alternative is chosen."""
        return pd.Series(loss.shares(self._quadrature), index=self.alternatives, name="share")

    def choose(self, points: Table) -> NDArray[np.str_]:
        """The name of the best alternative at each point."""
        with gp.single_threaded():
            best = self._posterior.means(self._encode(points)).argmin(0)
        return np.asarray(np.take(self.alternatives, best))

    def probabilities(self, points: Table) -> pd.DataFrame:
        """Each alternative's probability of being the best at each point."""
        with gp.single_threaded():
            chances = self._posterior.probabilities(self._encode(points))
        return self._frame(with_student_tails(chances, self._freedom), points)

    def predict(self, points: Table) -> pd.DataFrame:
        """Each alternative's mean and its sd, in columns (alternative, "mean" or "sd")."""
        with gp.single_threaded():
            mean, variance = self._posterior.levels(self._encode(points))
        both = np.stack([mean, np.sqrt(variance)], axis=1)
        columns = pd.MultiIndex.from_product([self.alternatives, ["mean", "sd"]])
        return pd.DataFrame(both.reshape(len(columns), -1).T, index_of(points), columns)

    def local_loss(self, points: Table) -> Floats:
        """The expected loss of the choice at each point."""
        with gp.single_threaded():
            return loss.m_gap(*self._posterior.contrasts(self._encode(points)))

    def scores(self, points: Table) -> pd.DataFrame:
        """The rule's score for a further trial of each alternative at each point."""
        rule, setup, learner = self._rule, self._setup, self._learner
        if not isinstance(rule, ScoringRule):
            raise ValueError(f"the rule {self.rule!r} is not adaptive, so it has no score")
        x, progress, blocks = self._encode(points), Batch(setup, learner.counts).progress, []
        with gp.single_threaded():
            snapshot = Snapshot(self._posterior, setup.domain, setup.seed, len(learner.data))
            candidates = rule.candidates(snapshot)
            further = slice(candidates.count, None)
            for block in np.array_split(x, 1 + len(x) // self._posterior.most_points):
                score = rule.score(candidates.extended(block), further, progress)
                blocks.append(np.broadcast_to(score, (len(self.alternatives), len(block))))
        return self._frame(np.concatenate(blocks, axis=1), points)

    def loss_trace(self) -> pd.DataFrame:
        """The expected loss as the samples came in; all but the last figure are rough."""
        final, learner = self.expected_loss, self._learner
        told = [o.size * len(o.alternatives) * bool(o.results) for o in learner.data.observations]
        counts = range(learner.first or len(told), len(told))
        with gp.single_threaded():
            rows = [
                (sum(told[:count]), learner.snapshot(count).rough_loss)
                for count in sorted({learner.tracker.last_refresh(count) for count in counts})
            ]
        return pd.DataFrame([*rows, (sum(told), final)], columns=["samples", "expected_loss"])

    def leave_one_out(self) -> pd.DataFrame:
        """For each site, its mean less the prediction from the other sites, and the sd of that."""
        frames, series = [], self._posterior.structure.layout.series
        members = [[i for i in (each.alternative, each.minus) if i is not None] for each in series]
        names = [" − ".join(self.alternatives[i] for i in each) for each in members]
        for name, (x, residual, variance) in zip(
            names, self._posterior.leave_one_out(), strict=True
        ):
            columns: dict[str, Any] = self.space.decode(x) | {"alternative": name}
            frames.append(with_columns(columns, [("residual", residual), ("sd", variance**0.5)]))
        return pd.concat(frames, ignore_index=True)

    def plot(self, kind: str = "map", **options: Any) -> "Figure":
        """Draw the "map" of winners, the rule's "score", the "order" of sampling, "loss" or "fit".

        `variables=` names one or two to draw, `at=` fixes the others, and `ax=` takes axes.
        """
        from krigo.plots.ranking import plot_ranking

        return plot_ranking(self, kind, **options)

    def __repr__(self) -> str:
        state = f"stopped by: {self.stop_reason}" if self.stop_reason else "not finished"
        lines = [
            f"Ranking of {len(self.alternatives)} alternatives over {', '.join(self.space.names)}"
            f" ({'highest' if self.maximize else 'lowest'} mean wins)",
            f"{self.samples:,} samples in {len(self._learner.data):,} trials; {state}",
        ]
        lines += self.cautions
        if not self.has_answer:
            return "\n".join([*lines, "There are too few samples for an answer yet."])
        width = max(len(name) for name in (*self.alternatives, "alternative"))
        lines += ["", f"  {'alternative':<{width}}  best on     samples"]
        each = zip(self.alternatives, self.shares, self.sample_counts.values(), strict=True)
        lines += [f"  {name:<{width}}  {share:7.1%}  {count:10,}" for name, share, count in each]
        lines += ["", f"Expected loss: {self.expected_loss:.3g}"]
        lines.append(f"Chance of a wrong choice: {100 * self.error_probability:.3g}%")
        lines += textwrap.wrap(f"{self.model_check} {self.model_check.caveat}", 88)
        return "\n".join(lines)

    @cached_property
    def _learner(self) -> Learner:
        return self._learn()

    @property
    def _posterior(self) -> MultiPosterior:
        return self._checked[0]

    @cached_property
    def _checked(self) -> tuple[MultiPosterior, ModelCheck]:
        if not self.has_answer:
            name = next(name for name, count in self.sample_counts.items() if not count)
            raise ValueError(f"there is no answer yet: alternative {name!r} has no samples")
        with gp.single_threaded():
            return fit_and_check(self._setup.structure, self._learner.data.observations)

    @cached_property
    def _freedom(self) -> float:
        data = self._learner.data
        with gp.single_threaded():
            return noise_freedom(self._posterior, data.sites(len(data)))

    @cached_property
    def _quadrature(self) -> Quadrature:
        with gp.single_threaded():
            return loss.integrate(self._setup.domain, self._posterior, self._setup.seed)

    def _frame(self, rows: Floats, points: Table) -> pd.DataFrame:
        return pd.DataFrame(rows.T, index_of(points), list(self.alternatives))
