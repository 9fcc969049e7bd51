"""Choose how to solve a problem, from its pilot paths and from probes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from krigo.arrays import Floats
from krigo.checks import warn
from krigo.control.budget import BudgetPlan
from krigo.control.layout import Tables, fills_a_small_box
from krigo.control.lookahead import Structure
from krigo.control.probe import EVENTS, Survey, smooth_columns, steered_columns
from krigo.control.regression import Regressions
from krigo.execution.parallel import Map

_MOST_SMOOTH = 6  # columns of a regression
_LEAST_REGRESSION = 2500  # transitions for each date and arm, below which a ranking does better
_STOCK_BUDGET = 3  # a default budget is this many times as large for a finely divided stock
_CHECKING_SHARE = 1 / 3  # of what tables would leave unspent; the rest is there to mend them

Method = Tables | Regressions


class Choice(NamedTuple):
    method: Method | None  # None for a ranking at each date
    probing: int  # the transitions that it took to choose
    budget: int  # of all dates


def choose_method(
    plan: BudgetPlan, pilot: list[Floats], seed: int, map_: Map, *, most: float, spent: int
) -> Choice:
    """The budget may grow to `most`, and some may have been `spent` before the pilot."""
    process, dates = plan.process, len(pilot)
    typical = [pilot[t] for t in {dates // 4, dates // 2, max(dates - 2, 0)}]
    smooth = max(smooth_columns(states).sum() for states in typical)
    may_tabulate = all(map(fills_a_small_box, typical))
    may_regress = smooth <= _MOST_SMOOTH and plan.budget >= _LEAST_REGRESSION * dates * process.arms
    survey = Survey.of(plan, pilot, seed) if may_tabulate or may_regress else None
    if survey is None:
        return Choice(None, 0, plan.budget)
    has_stock = any((smooth_columns(states) & survey.is_steered).any() for states in typical)
    budget = int(min(plan.budget * (_STOCK_BUDGET if has_stock else 1), most))

    def share(survey: Survey) -> int:
        """The floors and one share are kept back, in case a date fails and the rest are ranked."""
        used = spent + plan.pilot_paths * dates + survey.cost
        return int(budget - used - plan.floors.sum()) // (dates + 1)

    method: Method | None = None
    if may_tabulate and (tables := Tables.within(survey, share(survey))):
        method = tables
        unspent = sum(tables.share - tables.cost(t) for t in range(dates))
        survey = survey.deepened(_CHECKING_SHARE * unspent, map_)
        shocks = min(tables.layout(t).shocks for t in range(dates))
        if survey is not tables.survey and (survey.shocks > shocks or survey.rarities[1:].any()):
            method = Tables.within(survey, share(survey))
    elif may_regress and 2 * EVENTS * survey.rarities.max() > share(survey):
        # An event that showed once may be far rarer than it seems.
        survey = survey.deepened(_CHECKING_SHARE * share(survey) * dates, map_)
    rarity = survey.rarities.max()
    # A ranking has few sites, most of which would never meet a rare event.
    if method is None and may_regress and (smooth > 1 or rarity):
        is_level, cost = steered_columns(process, pilot, seed)
        survey, is_level = replace(survey, cost=survey.cost + cost), is_level & ~is_level.all()
        is_certain = is_level.any() and not survey.is_random[np.append(True, is_level)].any()
        method = Regressions.within(survey, Structure(is_level, bool(is_certain)), share(survey))
    if rarity * EVENTS > 2 * share(survey):
        warn(
            f"a rare event showed about once in {rarity:,.0f} transitions, which is too seldom for "
            f"this budget to weigh it. Give a budget of {2 * EVENTS * rarity * dates:.0e} or more"
        )
    return Choice(method, survey.cost, budget if method else plan.budget)
