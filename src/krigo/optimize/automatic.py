"""The default way to choose a point. It depends on the seed and the results, never on timings."""

from collections.abc import Callable

from krigo.arrays import Floats
from krigo.optimize import acquisitions
from krigo.optimize.outlook import Outlook
from krigo.optimize.turn import Turn


class Automatic:
    def choose(self, turn: Turn) -> Floats | None:
        return turn.best(self.score(turn, turn.outlook))

    def score(self, turn: Turn, outlook: Outlook) -> Callable[[Floats], Floats]:
        if outlook.surrogate.objective.exact:
            return outlook.score(acquisitions.expected_improvement(outlook.best))
        return outlook.score(acquisitions.augmented_improvement(outlook.best, outlook.noise_sd))
