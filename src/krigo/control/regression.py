"""One date of the backward induction in several continuous parts, where transitions are cheap.

Every action is taken for one date at each node of a grid of levels, beside the factors of some
pilot states. One kernel regression on the factors then serves all levels and actions.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from krigo import gp
from krigo.arrays import Bools, Floats, Ints
from krigo.control.approximation import FEW_VALUES
from krigo.control.layout import even_axis
from krigo.control.lookahead import NextValue, Structure, look_ahead
from krigo.control.probe import EVENTS, Survey
from krigo.control.process import Process
from krigo.control.rollout import DecisionRule, PathSampler, Stream, generator
from krigo.control.stage import Solved
from krigo.control.surfaces import Inputs, Surfaces, at_levels
from krigo.control.tabulation import close_call, filled
from krigo.gp.inducing import InducingRegression

_FEWEST_SITES = 200
_SITES, _POINTS = 500, 55  # for each factor; there are twice the sites if they have no stock
_FEWEST_NODES, _MOST_NODES = 12, 250  # on a smooth axis of the levels
_SITES_TO_A_LEVEL = 5
_MOST_ENTRIES = 10_000  # levels times actions
_FEWEST_SHOCKS, _MOST_SHOCKS = 2, 96
_SITES_TO_A_POINT, _MOST_POINTS = 5, 500
_USUAL_DATES, _MOST_PORTION = 60, 4  # dates share the work of so many, up to that multiple each
_WORK = 3e7  # kernels and entries of tables at one date, beyond which no more shocks are drawn
_ERROR = 1 / 32  # of a close call, by which a fit may be changed to lower its rank
_IMPUTATIONS = 4
_BLOCK = 32_768  # rows in a job
_ENTRIES_TO_A_ROW = 32  # of a table, that take about as much memory


class Design(NamedTuple):
    structure: Structure
    axes: list[Floats]  # of the levels
    sites: int
    shocks: int  # at each site
    points: int


@dataclass(frozen=True, eq=False)
class Regressions:
    survey: Survey
    structure: Structure
    share: float  # the most transitions that one date takes

    @classmethod
    def within(cls, survey: Survey, structure: Structure, share: float) -> Self | None:
        """With the levels on a grid if there is room, and else among the kernel's inputs."""
        for each in structure, Structure(np.zeros_like(structure.is_level), False):
            regressions = cls(survey, each, share)
            if all(map(regressions._design, range(len(survey.pilot)))):
                return regressions
        return None

    def design(self, t: int, effort: float = 1.0) -> Design:
        """For that part of the work, or the least above it that will do."""
        return self._design(t, min(effort, 1)) or self.design(t, 1.5 * effort)

    def _design(self, t: int, effort: float = 1.0) -> Design | None:
        survey, (is_level, is_certain) = self.survey, self.structure
        process, values, dates = survey.process, survey.values(t), len(survey.pilot)
        is_smooth = np.array([len(column) > FEW_VALUES for column in values])
        factors = max(1, int((is_smooth & ~is_level).sum()))
        stocks = np.flatnonzero(is_smooth & is_level).tolist()
        modes = math.prod(len(values[j]) for j in np.flatnonzero(is_level & ~is_smooth))
        # The terminal reward is taken at every level for every shock.
        is_certain &= t < dates - 1
        share = effort * self.share
        room = share / process.arms / modes / (1 if is_certain else _FEWEST_SHOCKS)
        if stocks:
            count = min(room / _SITES_TO_A_LEVEL, _MOST_NODES**2) ** (1 / (len(stocks) + 1))
            count = min(count, (_MOST_ENTRIES / len(process.actions) / modes) ** (1 / len(stocks)))
            if count < _FEWEST_NODES or process.labelled[stocks].any():
                return None
            for j in stocks:
                values[j] = even_axis(values[j], count / 1.4, survey.move[j], count)
        axes = [values[j] for j in np.flatnonzero(is_level)]
        entries = math.prod(map(len, axes)) * len(process.actions)
        # The transitions at a site: those for each shock, and the rest.
        rows = 1 if process.arms == 1 else entries
        each, fixed = (1, rows) if is_certain else (rows, 0)
        portion = effort * min(_USUAL_DATES / dates, _MOST_PORTION)
        scale = factors * math.sqrt(portion)
        usual = max(_SITES * scale * (1 if stocks else 2), _FEWEST_SITES)
        sites = int(min(share / (fixed + _FEWEST_SHOCKS * (1 + is_certain) * each), usual))
        if sites < _FEWEST_SITES or entries > _MOST_ENTRIES:
            return None
        sites = min(sites, len(survey.pilot[t]))
        points = int(min(sites / _SITES_TO_A_POINT, _POINTS * max(scale, factors), _MOST_POINTS))
        work = (points + entries) * (1 if is_level.any() else len(process.actions))
        wanted = min(portion * _WORK / work / sites, _MOST_SHOCKS)
        wanted = max(wanted, _FEWEST_SHOCKS, 10 * EVENTS * survey.rarities.max() / sites)
        shocks = 2 * int(min(wanted, (share / sites - fixed) / each) / 2 + 1e-9)
        return Design(Structure(is_level, is_certain), axes, sites, shocks, points)


def regress(
    process: Process,
    t: int,
    design: Design,
    pilot: Floats,
    later: Surfaces | None,
    sample: PathSampler,
) -> Solved:
    (structure, axes, count, shocks, points), is_level = design, design.structure.is_level
    rng = generator(sample.seed, Stream.DESIGN, t, 1, 0)
    rows = _sites(Inputs.over(process, t, pilot, is_level)(process, t, pilot), count, rng)
    sites, entries = pilot[rows], math.prod(map(len, axes)) * len(process.actions)
    tabled = later.loadings[0].size * shocks / _ENTRIES_TO_A_ROW if later else 0
    step = max(1, int(_BLOCK / max(entries * (1 if structure.is_certain else shocks), tabled)))
    jobs = [(i, sites[i : i + step]) for i in range(0, count, step)]
    worths, costs = zip(
        *sample.map(partial(_worth, process, t, design, later, sample.seed), jobs), strict=True
    )
    sample.transitions += sum(costs)
    worth, inputs = np.concatenate(worths), Inputs.over(process, t, sites, is_level)
    x, is_known = inputs(process, t, sites), ~np.isnan(worth)
    # Each action is set against the one that is most often allowed, which leaves smooth gaps.
    order = np.argsort(-is_known.sum((0, 2)), kind="stable")
    base = worth[:, order[0]].copy()
    for action in order[1:]:
        np.copyto(base, worth[:, action], where=np.isnan(base))
    gaps, is_known = (worth - base[:, None]).reshape(count, -1), is_known.reshape(count, -1)
    error = _ERROR * close_call(gaps[is_known])
    is_open = is_known.any(0)
    partly = np.flatnonzero(is_open & ~is_known.all(0))
    gaps[:, partly] = _extended(x, gaps[:, partly])
    with gp.single_threaded():
        regression = InducingRegression(x, gaps[:, is_open] if error else base, points, rng)
        for _ in range(_IMPUTATIONS * bool(len(partly))):
            known = gaps[:, partly]
            gaps[:, partly] = np.where(is_known[:, partly], known, regression.fitted(known))
        gaps = np.nan_to_num(gaps[:, _nearest_open(is_open, axes)]).reshape(worth.shape)
        y = (gaps + base[:, None]).reshape(count, -1)
        weights, loadings = regression.low_rank(y, error or 1e-4 * float(base.std()))
    loadings = loadings.reshape(len(loadings), *worth.shape[1:])
    surfaces = Surfaces(
        is_level,
        axes,
        inputs,
        regression.basis,
        weights,
        loadings.astype(np.float32),
    )
    return Solved(DecisionRule([], surfaces), np.empty((0, 0)))


def _worth(
    process: Process,
    t: int,
    design: Design,
    later: Surfaces | None,
    seed: int,
    job: tuple[int, Floats],
) -> tuple[Floats, int]:
    key, sites = job
    states = at_levels(sites, design.structure.is_level, design.axes)
    value = NextValue(later.axes, partial(later.best, process, t + 1)) if later else None
    rng = generator(seed, Stream.TRAINING, t, key)
    return look_ahead(process, t, states, design.structure, value, design.shocks, rng)


def _sites(x: Floats, count: int, rng: Generator) -> Ints:
    """Rows that favour the outskirts, where a fit would otherwise have to extrapolate."""
    keys = (x**2).mean(1).clip(0, 9) / 2 + rng.gumbel(size=len(x))
    return rng.permutation(np.argsort(-keys)[:count])


def _extended(x: Floats, y: Floats) -> Floats:
    """With each column's NaNs replaced by its linear trend."""
    design, is_known = np.column_stack([x, np.ones(len(x))]), ~np.isnan(y)
    size = design.shape[1]
    grams = is_known.T @ (design[:, :, None] * design[:, None]).reshape(len(x), -1)
    grams = grams.reshape(-1, size, size) + np.diag([1e-2] * (size - 1) + [0])
    trends = np.linalg.solve(grams, (np.nan_to_num(y).T @ design)[..., None])[..., 0]
    return np.where(is_known, y, design @ trends.T)


def _nearest_open(is_open: Bools, axes: list[Floats]) -> Ints:
    """For each action and level, the column of the nearest level that allows the action."""
    by_action = is_open.reshape(-1, math.prod(map(len, axes)))
    each = zip(np.arange(len(is_open)).reshape(by_action.shape), by_action, strict=True)
    return np.concatenate([filled(i, known, axes) if known.any() else i for i, known in each])
