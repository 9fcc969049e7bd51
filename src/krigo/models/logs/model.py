"""Whether results call for the model of a log."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from krigo import gp
from krigo.arrays import Bools
from krigo.models.data import Observation, check_magnitude
from krigo.models.logs.fitting import LogFit
from krigo.models.logs.log import Log, is_log
from krigo.models.logs.overlap import unrun_regions
from krigo.models.logs.surface import LogSurface
from krigo.models.recurring import recurring_seeds
from krigo.trials.goal import MOST_SITES_IN_ALL, MOST_SITES_OF_ONE

_FEWEST_POINTS, _FEWEST_EVENTS = 100, 100  # in all, and of each alternative on average
_LONG = 1400  # sites, up to which the joint model is exact


@dataclass(frozen=True, eq=False)
class LogModel:
    sign: float
    output: int
    tasks: int
    categorical: Bools
    is_plain: bool  # with no order or descriptors, which only the other models can use

    def surface(self, observations: Sequence[Observation]) -> LogSurface | None:
        """None where the model of a simulation suits the results better."""
        is_only_log = is_log(observations)
        if not is_only_log and len(observations) <= MOST_SITES_OF_ONE:
            return None
        log = Log.of(observations, self.output, self.tasks)
        sites = np.count_nonzero(log.size, axis=0)
        is_too_long = sites.max() > MOST_SITES_OF_ONE or sites.sum() > MOST_SITES_IN_ALL
        unrun = unrun_regions(log, self.categorical) if is_only_log else []
        is_single = np.median(log.size[log.size > 0]) == 1
        if not (
            (is_too_long and any(each.origin == "added" for each in observations))
            or any(is_single or box.is_a_side for box in unrun)
            or (
                is_only_log and is_single and self._suits(log) and not recurring_seeds(observations)
            )
        ):
            return None
        return self.fitted(log, observations)

    def fitted(self, log: Log, observations: Sequence[Observation]) -> LogSurface:
        check_magnitude(np.abs(log.mean).max())
        unrun = unrun_regions(log, self.categorical) if is_log(observations) else []
        fit = LogFit.of(log, self.categorical)
        return LogSurface(self.sign, self.output, observations, log, fit, unrun)

    def _suits(self, log: Log) -> bool:
        """Rare events and limits need a law for the noise, which this model lacks."""
        values = log.mean[log.size > 0]
        events = np.count_nonzero(values != np.median(values))
        return bool(
            len(log.x) >= _FEWEST_POINTS
            and events >= min(_FEWEST_EVENTS * self.tasks, len(values) / 4)
            and not gp.noise_of_rare_events([*map(log.sites, range(self.tasks))]).any()
            and not self.output
            and (self.is_plain or len(values) > _LONG)
        )
