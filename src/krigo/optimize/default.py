"""The default rule. It depends on the seed and the results, never on timings.

Local steps take turns with steps by expected improvement over the whole space. When neither
promises anything, the search restarts outside the basins that are resolved, and it comes back to
polish the best point as the budget ends. Under noise, see `noisy`.
"""

import math

from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.neighbourhood import local_columns
from krigo.optimize import acquisitions
from krigo.optimize.local import probe, trust_region_step
from krigo.optimize.noisy import improvement_on, noisy_step
from krigo.optimize.restart import restart_step
from krigo.optimize.rules import AcquisitionRule, Progress, Step
from krigo.search.maximize import Score, Search
from krigo.space import Space

_RESOLVED = 1e-3  # an expected improvement, as a share of the objective's typical range
_SCREENING = 2.0  # a factor on the sd: a choice that did badly may yet suit other partners
_MANY_PENDING = 24
_LAST_RUNS = 0.12  # the share of the budget kept for polishing
_SHORT_DESIGN = 10  # runs, which also come before any local step
_RUNS_TO_PROBE = 2.5  # the least budget for each variable
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread any share of the runs evenly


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
            k = int(local_columns(search.space, model.incumbents[0]).sum())
            return noisy_step(model, search, progress.group, is_local=_is_local_turn(progress, k))
        step = self._global_step(model, search)
        return step and (_restart(step.gain, model, search, progress) or step).x

    def propose_locally(
        self, model: FantasyModel, search: Search, progress: Progress
    ) -> tuple[Floats, str] | None:
        surrogate = model.surrogate
        columns = local_columns(search.space, model.incumbents[0])
        k, is_ending = int(columns.sum()), _is_ending(progress)
        if surrogate.is_noisy or not k or progress.started < _SHORT_DESIGN:
            return None
        is_early = progress.started < 2 * _SHORT_DESIGN + 3 * k and not is_ending
        if surrogate.objective.spec.fidelity is not None and is_early:
            return None  # the cheap levels show the slopes
        may_probe = is_early and progress.most_runs >= _RUNS_TO_PROBE * k
        if may_probe and (x := probe(model, columns, search)) is not None:
            return x, "slope"
        if not (is_ending or _is_local_turn(progress, k)):
            return None
        if not (local := surrogate.neighbourhood()):
            return None
        if not (step := trust_region_step(local, model, search)):
            return None
        if step.gain < _negligible(model) and progress.started % 2:
            # Polishing the real variables shrinks the region, until no other can move.
            wider = local.reaching_next_values(search.space)
            step = (wider and trust_region_step(wider, model, search)) or step
        # In a valley, a step gains only a small part of what is left.
        away = _restart(step.gain * (10 * k) ** 2, model, search, progress)
        return (away.x, "model") if away else (step.x, "local")

    def _global_step(self, model: FantasyModel, search: Search) -> Step | None:
        found = search.maximize(self.score(model, search), model.incumbents)
        return found and Step.of(*found, model.objective.warp, model.best_value)


def short_design(space: Space, initial: int) -> int:
    """Probes take the place of the rest, where most of the variables are real."""
    return min(initial, _SHORT_DESIGN + 2 * int((space.free & ~space.continuous).sum()))


def _restart(gain: float, model: FantasyModel, search: Search, progress: Progress) -> Step | None:
    """In place of a step that promises too little."""
    negligible = _negligible(model)
    is_due = gain < negligible and not (_is_ending(progress) or search.space.is_screen)
    return restart_step(model, search, negligible) if is_due else None


def _negligible(model: FantasyModel) -> float:
    # From the best value to that of a fairly good early run, which wild values cannot sway.
    typical = model.surrogate.runs.typical(0)
    return _RESOLVED * abs(float(typical[len(typical) // 3]) - model.best_value)


def _is_local_turn(progress: Progress, k: int) -> bool:
    """In more variables a local model needs more runs, and a global step is less likely to gain."""
    return progress.started * _GOLDEN % 1 < k / (k + 2)


def _is_ending(progress: Progress) -> bool:
    if math.isinf(progress.most_runs):  # with no end in sight, polish now and then
        return progress.started % 8 == 7
    return progress.started >= (1 - _LAST_RUNS) * progress.most_runs
