"""One date of the backward induction: a ranking of the actions over the states met there."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats, Ints
from krigo.control.approximation import (
    Approximation,
    Expansion,
    FeatureScaling,
    Grid,
    kernel_from_array,
    kernel_to_array,
)
from krigo.control.budget import BudgetPlan, StageBudget
from krigo.control.differences import next_sites
from krigo.control.process import Process
from krigo.control.rollout import (
    DecisionRule,
    PathSampler,
    Rollout,
    Stream,
    generator,
    pairs_allowed_together,
)
from krigo.models.output import OutputModel
from krigo.models.separate import Separate
from krigo.models.warp import Warp
from krigo.search.domain import PointSet
from krigo.space import PointIndex

_SITES_FOR_A_PAIR = 4
_VALUE_KEY = 1000  # tells the value's samples from those of the ranking's rounds


class Solved(NamedTuple):
    rule: DecisionRule
    kernels: Floats  # a row for each pair, for the date before to start from


@dataclass(frozen=True, eq=False)
class States:
    """The distinct states among some pilot ones, as the points of a ranking."""

    process: Process
    t: int
    states: Floats
    weight: Floats
    effort_factor: float

    @classmethod
    def among(cls, plan: BudgetPlan, t: int, pilot: Floats) -> "States":
        sites = gp.Sites.from_samples(pilot, np.zeros(len(pilot)))
        # A state that the pilot rarely met may still be where a good policy goes.
        weight = np.sqrt(sites.size)
        return cls(
            plan.process, t, sites.x, weight / weight.sum(), plan.effort_factor(t, _varying(pilot))
        )

    @property
    def dimension(self) -> int:
        return _varying(self.states)

    @cached_property
    def allowed(self) -> Bools:
        return self.process.allowed_at(self.t, self.states)

    @cached_property
    def scale(self) -> FeatureScaling:
        return FeatureScaling.over(
            self.process.features(self.t, self.states), self.process.labelled
        )

    @cached_property
    def points(self) -> PointSet:
        return PointSet(self.scale(self.process.features(self.t, self.states)), self.weight)

    @cached_property
    def axes(self) -> list[Floats] | None:
        return Grid.axes_over(self.states, self.process.labelled, self.effort_factor)

    @cached_property
    def rows(self) -> PointIndex:
        return PointIndex(self.points.x)

    def design(self, count: int, seed: int) -> Ints:
        if count >= len(self.states):
            return np.arange(len(self.states))
        return self.rows.find(self.points.design(count, generator(seed, Stream.DESIGN, self.t)))

    def compiled(
        self, posteriors: list[gp.Posterior], trend: "NextStageTrend | None" = None
    ) -> Approximation:
        expansion = Expansion.of(self.scale, posteriors)
        if self.axes is None:
            return expansion
        nodes = Grid.nodes(self.axes)
        values = expansion(self.process, self.t, nodes)
        return Grid(self.axes, values if trend is None else values + trend(nodes))


@dataclass(frozen=True, eq=False)
class NextStageTrend:
    """The next date's differences. Being close to this date's, they make a good trend."""

    process: Process
    t: int
    grid: Grid
    rows: list[int]

    def __call__(self, states: Floats) -> Floats:
        return self.grid(self.process, self.t, states)[self.rows]


def rank_actions(
    rollout: Rollout,
    reached: States,
    later: Solved | None,
    budget: StageBudget,
    sample: PathSampler,
) -> Solved:
    """`reached` holds only states in which more than one action is allowed."""
    allowed = reached.allowed
    pairs = pairs_allowed_together(allowed)
    trend = _next_stage_trend(reached, pairs, later)
    rows = _first_sites(reached, pairs, budget.first_sites, sample.seed)
    replicates = first_replicates = budget.replicates(sample.transitions, len(rows), 0)
    model = Separate(_specs(reached, len(pairs), trend, replicates * len(rows)), -1.0)
    starts, sites = _starts(reached, pairs, later), list[gp.Sites]()
    for number in range(budget.rounds + 1):
        rows, repeats = np.unique(rows, return_counts=True)
        counts = repeats * replicates
        totals = sample(rollout, reached.t, reached.states[rows], allowed[:, rows], counts, number)
        budget.observe(sample.transitions, counts.sum())
        news = [_differences(reached, pair, rows.repeat(counts), totals) for pair in pairs]
        sites = [a.joined(b).merged() for a, b in zip(sites, news, strict=True)] if sites else news
        with gp.single_threaded():
            priors = model.fit_to(sites, starts)
            fitted = model.posteriors(priors, sites)
        posteriors = [each for each in fitted if isinstance(each, gp.Posterior)]
        starts = [each.prior for each in posteriors]
        if number == budget.rounds:
            break
        if not (
            replicates := budget.replicates(sample.transitions, budget.round_sites, number + 1)
        ):
            break
        rng = generator(sample.seed, Stream.DESIGN, reached.t, number)
        x, weight = reached.points.draw(min(1024, 384 * reached.points.dimension), rng)
        rows = reached.rows.find(x)
        with gp.single_threaded():
            points = x, weight, allowed[:, rows]
            rows = rows[
                next_sites(posteriors, pairs, points, first_replicates, budget.round_sites, rng)
            ]
    kernels = np.array([kernel_to_array(each.prior.kernel) for each in posteriors])
    return Solved(DecisionRule(pairs, reached.compiled(posteriors, trend)), kernels)


def _first_sites(reached: States, pairs: list[tuple[int, int]], count: int, seed: int) -> Ints:
    rows = reached.design(count, seed)
    for i, j in pairs:  # A pair that is seldom allowed together may have been missed.
        both = np.flatnonzero(reached.allowed[i] & reached.allowed[j])
        if np.isin(rows, both).sum() < _SITES_FOR_A_PAIR:
            rows = np.union1d(
                rows, both[np.linspace(0, len(both) - 1, _SITES_FOR_A_PAIR).astype(int)]
            )
    return rows


def _differences(reached: States, pair: tuple[int, int], rows: Ints, totals: Floats) -> gp.Sites:
    """From the totals of paths that began in these rows of the states, which are in order."""
    is_allowed = (reached.allowed[pair[0]] & reached.allowed[pair[1]])[rows]
    values, rows = (totals[pair[0]] - totals[pair[1]])[is_allowed], rows[is_allowed]
    if not len(rows):
        return gp.Sites(reached.points.x[:0], values, values, values)
    states, *summary = gp.Sites.from_samples(rows[:, None].astype(float), values)
    return gp.Sites(reached.points.x[states[:, 0].astype(np.intp)], *summary)


def fit_value(
    rollout: Rollout, reached: States, budget: StageBudget, sample: PathSampler
) -> Approximation:
    """The level of the value at a date, with which earlier dates can cut their paths short."""
    rows = reached.design(budget.first_sites, sample.seed)
    replicates = budget.replicates(sample.transitions, len(rows), 0)
    counts = np.full(len(rows), replicates)
    totals = sample(rollout, reached.t, reached.states[rows], None, counts, _VALUE_KEY)
    sites = gp.Sites.from_samples(np.repeat(reached.points.x[rows], replicates, axis=0), totals)
    with gp.single_threaded():
        posterior = OutputModel.fit(gp.ModelSpec(reached.scale.labelled), sites, Warp()).posterior
    return reached.compiled([posterior])


def _varying(states: Floats) -> int:
    return max(1, int(np.count_nonzero(np.ptp(states, axis=0))))


def _next_stage_trend(
    reached: States, pairs: list[tuple[int, int]], later: Solved | None
) -> NextStageTrend | None:
    """Only between grids: nested expansions would cost more with each date."""
    if later is None or reached.axes is None or not set(pairs) <= set(later.rule.pairs):
        return None
    grid = later.rule.differences
    rows = [list(later.rule.pairs).index(pair) for pair in pairs]
    return (
        NextStageTrend(reached.process, reached.t + 1, grid, rows)
        if isinstance(grid, Grid)
        else None
    )


def _specs(
    reached: States, count: int, trend: NextStageTrend | None, samples: int
) -> list[gp.ModelSpec]:
    labelled = reached.scale.labelled
    if trend is None:
        return [gp.ModelSpec(labelled)] * count

    def lookup(values: Floats, x: Floats) -> Floats:
        return values.take(reached.rows.find(x))

    # The trend pools many dates' samples, so its error is less than that of this date's alone.
    return [
        gp.ModelSpec(labelled, trend=partial(lookup, values), signal=(0.1 / samples, 2.0))
        for values in trend(reached.states)
    ]


def _starts(reached: States, pairs: list[tuple[int, int]], later: Solved | None) -> list[gp.Start]:
    labelled: Bools = reached.scale.labelled
    if (
        later is None
        or later.rule.pairs != pairs
        or later.kernels.shape[1] != 2 * len(labelled) + 2
    ):
        return [None] * len(pairs)
    nothing = gp.Constant(0.0)
    return [gp.Prior(kernel_from_array(row, labelled), nothing, nothing) for row in later.kernels]
