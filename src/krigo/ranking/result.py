"""`Ranking`: which alternative is best where, and how sure that is."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from krigo.arrays import Floats
from krigo.checks import check_choice, check_count
from krigo.models.check import ModelCheck
from krigo.models.logs import Log, LogSurface, Unrun, is_log, unrun_regions
from krigo.models.minimum import with_student_tails
from krigo.models.recurring import recurring_seeds
from krigo.models.surface import noise_freedom
from krigo.ranking.boxes import box_table
from krigo.ranking.learner import Learner, Snapshot
from krigo.ranking.logs import around, inputs_of, unrun_cautions
from krigo.ranking.loss import Assessment, Loss
from krigo.ranking.rules import Batch, Rule
from krigo.ranking.setup import RankingSetup, Stream
from krigo.ranking.summary import summarize_ranking
from krigo.search.domain import Domain
from krigo.search.sensitivity import one_at_a_time
from krigo.space import Space, Table
from krigo.study.result import Result
from krigo.study.summary import Summary
from krigo.trials import History, Name, TrialSpec, index_of, with_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RULE_POINTS, _IMPORTANCE_POINTS = 2**13, 2**10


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
        self.maximize = setup.models[0].sign < 0
        self.limits = dict(setup.limits)
        self.rule = rule.name
        self._setup, self._rule, self._learn = setup, rule, learn

    @property
    def has_answer(self) -> bool:
        return self._learner.fewest_results > 0

    @cached_property
    def sample_counts(self) -> dict[Name, int]:
        """How many samples of each alternative the answer rests on."""
        return dict(zip(self.alternatives, self._learner.counts.not_failed(), strict=True))

    @property
    def samples(self) -> int:
        """How many samples the answer rests on."""
        return sum(self.sample_counts.values())

    @cached_property
    def expected_loss(self) -> float:
        """How much worse the choice is than the best feasible, averaged over the inputs."""
        return self._assessed.expected_loss

    @cached_property
    def error_probability(self) -> float:
        """The chance that the choice is not the best feasible one, averaged over the inputs."""
        wrong = self._assessed.wrong().clip(0, 1)
        return float(self._assessed.weight @ with_student_tails(wrong[None], self._freedom)[0])

    @property
    def break_probability(self) -> float:
        """The chance that the chosen alternative breaks a limit, averaged over the inputs."""
        return float(self._assessed.weight @ self._assessed.breaks) if self.limits else 0.0

    @property
    def model_check(self) -> ModelCheck:
        """How well the models predicted results that they had not seen."""
        return self._checked[1]

    @property
    def cautions(self) -> list[str]:
        cautions, observations = super().cautions, self._learner.observations
        is_one_draw = len({(each.seed, each.size) for each in observations}) == 1
        if is_one_draw and observations[0].size == 1 and recurring_seeds(observations):
            cautions.append(
                "Every result is of one seed, so the answer is that seed's, and its intervals "
                "cannot allow for the others."
            )
        return cautions + unrun_cautions(self._unrun, self.space, self.alternatives)

    @cached_property
    def is_log(self) -> bool:
        """Whether all results are from elsewhere, with no budget left for more."""
        is_open = self.stop_reason is None and self._setup.budget < np.inf
        return is_log(self._learner.observations) and not (is_open or self._history.pending)

    @property
    def is_over_log(self) -> bool:
        """Whether shares and losses are averaged over a log's inputs, for want of `weights`."""
        return self._domain is not self._setup.domain

    @property
    def shares(self) -> "pd.Series[float]":
        """The share of the inputs at which each alternative is chosen, and under limits none."""
        names = self._choices
        totals = np.bincount(self._assessed.choice % len(names), self._assessed.weight, len(names))
        index = pd.Index(names, dtype=object if self.limits else None)
        return pd.Series(totals, index, name="share")

    @cached_property
    def importance(self) -> "pd.Series[float]":
        """How much each input moves the winner, as shares that add up to 1, or are all 0.

        It is what the choice loses if it is made for another value of that input.
        """
        rng = np.random.default_rng(0)
        x, other = (self._domain.candidates(_IMPORTANCE_POINTS, rng) for _ in range(2))
        changed = one_at_a_time(self.space, x, other)
        losses = np.zeros(self.space.dimension)
        costs, points = self._loss.options(x, self.alternatives).cost, np.arange(len(x))
        for column, moved in changed.items():
            chosen = self._loss.options(moved, self.alternatives).cost.argmin(0)
            losses[column] = np.mean(costs[chosen, points] - costs.min(0))
        shares = pd.Series(losses / (losses.sum() or 1), self.space.names, name="importance")
        return shares.drop([*self.space.last_level]).sort_values(ascending=False)

    def choose(self, points: Table) -> NDArray[Any]:
        """The name of the best alternative at each point.

        Under limits, it is the best of those that are 95% sure to meet them, or None.
        """
        best = self._loss.choose(self._encode(points))
        names = self._choices
        return np.asarray(
            np.array(names, None if len(set(map(type, names))) == 1 else object)[best]
        )

    def probabilities(self, points: Table) -> pd.DataFrame:
        """Each one's probability of being the best feasible one. Any rest is that of none."""
        chances = self._loss.probabilities(self._encode(points))
        return self._frame(with_student_tails(chances, self._freedom), points)

    def predict(self, points: Table, output: str | None = None) -> pd.DataFrame:
        """Each alternative's mean and its sd, in columns (alternative, "mean" or "sd").

        They are the objective's, or those of an `output` with limits.
        """
        name = output or self._spec.outputs[0]
        check_choice("output", name, self._spec.outputs)
        surface = self._answer.surfaces[self._spec.outputs.index(name)]
        mean, variance = surface.levels(self._encode(points))
        possible = self._spec.possible.get(name, (-np.inf, np.inf))
        return self._with_sds(mean.clip(*possible), variance, points)

    def predict_feasible(self, points: Table) -> pd.DataFrame:
        """Each alternative's probability of meeting all the limits at each point."""
        return self._frame(self._loss.feasible(self._encode(points)), points)

    def gaps(self, points: Table) -> pd.DataFrame:
        """How much worse each alternative is than the chosen one, in the form of `predict`."""
        return self._with_sds(*self._loss.gaps(self._encode(points)), points)

    def rules(self, most: int | None = None) -> pd.DataFrame:
        """The map as a table of boxes, up to `most` of them: by default, those that matter.

        Each row says `when` it applies, and has its `share` of the inputs and its `added loss`.
        """
        most = None if most is None else check_count("most", most, least=1)
        draw = partial(around, self._domain, self.space) if self.is_over_log else self._domain.draw
        x, weight = draw(_RULE_POINTS, Stream.QUADRATURE.rng(self._setup.seed))
        options = self._loss.options(x, self.alternatives)
        return box_table(self.space, x, weight, options, most, self.heading)

    def local_loss(self, points: Table) -> Floats:
        """The expected loss of the choice at each point."""
        return self._loss.local(self._encode(points))

    def scores(self, points: Table) -> pd.DataFrame:
        """The rule's score for a further trial of each alternative at each point."""
        x, progress = self._encode(points), Batch(self._setup, self._learner.counts).progress
        return self._frame(self._rule.scores(self._setup, self._answer, x, progress), points)

    def loss_trace(self) -> pd.DataFrame:
        """The expected loss as the samples came in; all but the last figure are rough."""
        final, learner = self.expected_loss, self._learner
        told = [o.size * len(o.alternatives) * bool(o.results) for o in learner.data.observations]
        counts = range(learner.first or len(told), len(told))
        rows = [
            (sum(told[:count]), learner.snapshot(count).rough.expected_loss)
            for count in sorted({learner.tracker.last_refresh(count) for count in counts})
        ]
        return pd.DataFrame([*rows, (self.samples, final)], columns=["samples", "expected_loss"])

    def leave_one_out(self) -> pd.DataFrame:
        """For each site, its mean less the prediction from the other sites, and the sd of that."""
        frames = []
        for name, (sites, residual, variance, *_) in zip(
            self.alternatives, self._answer.objective.leave_one_out(), strict=True
        ):
            columns: dict[str, Any] = self.space.decode(sites.x) | {"alternative": str(name)}
            frames.append(with_columns(columns, [("residual", residual), ("sd", variance**0.5)]))
        return pd.concat(frames, ignore_index=True)

    def plot(self, kind: str = "map", **options: Any) -> "Figure":
        """Draw the "map" of winners, each one's "gap", the "score", "order", "loss" or "fit".

        `variables=` names one or two to draw, `at=` fixes the others, and `ax=` takes axes.
        """
        from krigo.plots.ranking import plot_ranking

        return plot_ranking(self, kind, **options)

    def _summarize(self) -> Summary:
        return summarize_ranking(self)

    @cached_property
    def _learner(self) -> Learner:
        return self._learn()

    @property
    def _choices(self) -> list[Name]:
        return [*self.alternatives, *[None] * bool(self.limits)]

    @property
    def _answer(self) -> Snapshot:
        return self._checked[0]

    @property
    def _loss(self) -> Loss:
        return self._answer.loss

    @cached_property
    def _checked(self) -> tuple[Snapshot, ModelCheck]:
        if not self.has_answer:
            unrun = [name for name, count in self.sample_counts.items() if not count]
            cause = f"alternative {unrun[0]!r}" if unrun else "an output with a limit"
            raise ValueError(f"there is no answer yet: {cause} has no samples")
        return self._fit_and_check()

    def _fit_and_check(self) -> tuple[Snapshot, ModelCheck]:
        return self._learner.answer(len(self._learner.data))

    @cached_property
    def _assessed(self) -> Assessment:
        if not self.is_over_log:
            return self._answer.fine
        # A log's points stand for those to come, whose results the model has not seen.
        surfaces = [
            replace(each, as_if_new=True) if isinstance(each, LogSurface) else each
            for each in self._answer.surfaces
        ]
        snapshot = self._learner.snapshot_of(surfaces, self._answer.count)
        return replace(snapshot, domain=self._domain).fine

    @cached_property
    def _log(self) -> Log | None:
        if not (self.has_answer and is_log(self._learner.observations)):
            return None
        return Log.of(self._learner.observations, 0, len(self.alternatives))

    @cached_property
    def _unrun(self) -> list[Unrun]:
        return unrun_regions(self._log, self.space.categorical) if self._log else []

    @cached_property
    def _domain(self) -> Domain:
        if self._setup.has_weights or not (self.is_log and self._log):
            return self._setup.domain
        return inputs_of(self._log, self.space) or self._setup.domain

    @cached_property
    def _freedom(self) -> float:
        return noise_freedom(self._answer.objective, self._setup.is_noise_learned)

    def _with_sds(self, mean: Floats, variance: Floats, points: Table) -> pd.DataFrame:
        both = np.stack([mean, np.sqrt(variance)], axis=1)
        names = pd.Index(self.alternatives, dtype=object)
        columns = pd.MultiIndex.from_product([names, ["mean", "sd"]])
        return pd.DataFrame(both.reshape(len(columns), -1).T, index_of(points), columns)

    def _frame(self, rows: Floats, points: Table) -> pd.DataFrame:
        return pd.DataFrame(rows.T, index_of(points), list(self.alternatives))
