"""The default rule. It depends on the seed and the results, never on timings.

Steps by expected improvement over the whole space take turns with steps in a trust region. When
neither promises anything, the search restarts outside the basins that are resolved, and it comes
back to polish the best point as the budget ends. Under noise, see `noisy`.
"""

import math

from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.optimize import acquisitions
from krigo.optimize.noisy import improvement_on, noisy_step
from krigo.optimize.restart import restart_step
from krigo.optimize.rules import AcquisitionRule, Progress, Step
from krigo.optimize.trust_region import trust_region_step
from krigo.search.maximize import Score, Search

_RESOLVED = 1e-3  # an expected improvement, as a share of the objective's typical range
_SCREENING = 2.0  # a factor on the sd: a choice that did badly may yet suit other partners
_MANY_PENDING = 24
_LAST_RUNS = 0.12  # the share of the budget kept for polishing


class DefaultRule(AcquisitionRule):
    def score(self, model: FantasyModel, search: Search) -> Score:
        if model.surrogate.is_noisy:
            return improvement_on(model.incumbents[0], model)
        sd_factor = _SCREENING if search.space.is_screen else 1.0
        return model.score(acquisitions.expected_improvement(model.best, sd_factor))

    def propose(self, model: FantasyModel, search: Search, progress: Progress) -> Floats | None:
        if len(model.pending) >= _MANY_PENDING and search.space.continuous.any():
            # The sharp peaks are taken by now, and what is left hardly repays a climb.
            improvement = model.score(acquisitions.expected_improvement(model.best))
            return search.roughly(improvement, model.incumbents)
        if model.surrogate.is_noisy:
            return noisy_step(model, search, progress.group)
        ending = _is_ending(progress)
        is_local = progress.started % 2 and progress.finished > 3 * search.space.free.sum() + 2
        local = trust_region_step(model, search) if ending or is_local else None
        step = local or self._global_step(model, search)
        if step is None:
            return None
        # From the best value to that of a fairly good early run, which wild values cannot sway.
        typical = model.surrogate.runs.typical(0)
        typical_range = abs(float(typical[len(typical) // 3]) - model.best_value)
        negligible = _RESOLVED * typical_range
        if (
            step.gain < negligible
            and not (ending or search.space.is_screen)
            and (away := restart_step(model, search, negligible))
        ):
            return away.x
        return step.x

    def _global_step(self, model: FantasyModel, search: Search) -> Step | None:
        found = search.maximize(self.score(model, search), model.incumbents)
        return found and Step.of(*found, model.objective.warp, model.best_value)


def _is_ending(progress: Progress) -> bool:
    if math.isinf(progress.most_runs):  # with no end in sight, polish now and then
        return progress.started % 8 == 7
    return progress.started >= (1 - _LAST_RUNS) * progress.most_runs
