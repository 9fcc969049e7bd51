"""The default way to choose a point. It depends on the seed and the results, never on timings.

Steps by expected improvement over the whole space take turns with local ones. When neither
promises anything, the search moves on to other basins, and it comes back to polish the best point
as the budget ends. Under noise there are only steps over the whole space.
"""

import math

from krigo.arrays import Floats
from krigo.optimize import acquisitions
from krigo.optimize.acquisitions import Score
from krigo.optimize.basins import step_elsewhere
from krigo.optimize.local import local_step
from krigo.optimize.outlook import Outlook
from krigo.optimize.turn import Step, Turn

# Expected improvements, as shares of the objective's typical range.
_RESOLVED, _POLISHED = 1e-3, 1e-12
_LAST_RUNS = 0.12  # the share of the budget kept for polishing


class Automatic:
    def choose(self, turn: Turn) -> Floats | None:
        objective = turn.outlook.surrogate.objective
        # A model of the user's own is the only one that is used.
        if objective.exact is False or turn.outlook.surrogate.outputs[0].model is not None:
            return turn.best(self.score(turn, turn.outlook))
        ending = _is_ending(turn)
        local_turn = turn.index % 2 and turn.count > 3 * turn.search.space.free.sum() + 2
        local = local_step(turn) if ending or local_turn else None
        step = local or self._global_step(turn)
        if step is None:
            return None
        negligible = _RESOLVED * turn.typical_range
        if step.gain < negligible and not ending and (away := step_elsewhere(turn, negligible)):
            return away.x
        if local and local.gain < _POLISHED * turn.typical_range:
            step = self._global_step(turn)
        return None if step is None else step.x

    def score(self, turn: Turn, outlook: Outlook) -> Score:
        if outlook.surrogate.objective.exact:
            return outlook.score(acquisitions.expected_improvement(outlook.best))
        return outlook.score(acquisitions.augmented_improvement(outlook.best, outlook.noise_sd))

    def _global_step(self, turn: Turn) -> Step | None:
        outlook = turn.outlook
        found = turn.search.best(self.score(turn, outlook), outlook.anchors, turn.rng, turn.taken)
        return found and Step.of(*found, outlook.surrogate.objective.warp, turn.best_value)


def _is_ending(turn: Turn) -> bool:
    if math.isinf(turn.most_runs):  # with no end in sight, polish now and then
        return turn.index % 8 == 7
    return turn.index >= (1 - _LAST_RUNS) * turn.most_runs
