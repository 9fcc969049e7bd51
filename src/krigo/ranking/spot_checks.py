"""Spot checks: trials that go where samples are fewest, whatever the model believes.

Where a model is wrong and sure, no rule that trusts it would ever send a sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from krigo.arrays import Floats
from krigo.ranking.books import Tally
from krigo.ranking.surfaces import Observation
from krigo.ranking.task import Snapshot, Stream, Task

_SHARE = 0.08  # of the cost after the initial design
_EVENT_SHARE = 0.3  # of an alternative's samples, while it has shown few events
_POINTS = 256
_OUTSIDER_DENSITY = 0.5  # of checks on a third choice or worse, relative to the first two
_SETTLED = 3.0  # sds of a lead
_LITTLE_DOUBT = 0.2  # the share of the inputs without such a lead
_AMPLE_CHECKS = 40  # for each alternative
_OUTLIER = 4.0  # sds
_MOST_OUTLIERS = 3  # at each mark
_CONFIRMING_TRIALS = 40  # over which the least samples for a tolerance are spread


@dataclass(frozen=True, eq=False)
class SpotChecks:
    """The checks that follow one mark."""

    task: Task
    snapshot: Snapshot
    past: Sequence[Observation]  # up to the mark

    def next(self, tally: Tally, since: Sequence[Observation]) -> Observation | None:
        """The check that is due, if any is, after the trials since the mark."""
        task, size = self.task, self.task.pace.replicates(sum(tally.samples))
        everyone, is_free = range(len(task.costs)), bool(task.pace.growth)
        least = self.snapshot.least_samples
        if self.snapshot.is_near_tolerance and (short := tally.short_of(least)):
            ample = max(least) // _CONFIRMING_TRIALS
            return self._farthest(short, since, max(size, ample) if is_free else size)
        if not task.checks_itself:
            return None
        if (done := sum(trial.is_check for trial in since)) < len(self._outliers):
            x, alternative = self._outliers[done]
            return Observation(x, (alternative,), max(size, 1 + is_free), origin="check")
        # Smaller trials than the rule's, so that a larger budget also checks more points.
        small = max(1, round(size**0.85 / 2)) if is_free else size
        if not task.surfaces.together and (neglected := tally.neglected(task.costs)):
            return self._farthest(neglected, since, size)
        # Events may be far commoner away from where the rule has looked.
        few = self.snapshot.with_few_events
        if eventful := [i for i in few if tally.checked[i] < _EVENT_SHARE * tally.samples[i]]:
            return self._farthest(eventful, since, size)
        # With little in doubt, a feature not yet seen is a greater risk than a boundary's place.
        is_sparse = tally.checks < _AMPLE_CHECKS * len(task.costs)
        if self._in_doubt == 0 and tally.total % 4:
            return self._farthest(everyone, since, size)
        if self._in_doubt < _LITTLE_DOUBT and is_sparse and not tally.total % 3:
            return self._farthest(everyone, since, small)
        initial = task.pace.initial_sites * task.pace.initial_replicates
        spent = np.dot(task.costs, tally.samples) - initial * sum(task.costs)
        if np.dot(task.costs, tally.checked) < _SHARE * spent:
            return self._farthest(everyone, since, small)
        return None

    def _farthest(
        self, alternatives: Sequence[int], since: Sequence[Observation], size: int
    ) -> Observation:
        """A trial of one of these alternatives, far from its other trials."""
        distance = np.minimum(self._past_distance, self._distance(since))
        # In a finite space every distance may be 0, and the priorities then decide.
        score = ((distance + 1e-9) * self._priority)[list(alternatives)]
        row, point = divmod(int(score.argmax()), _POINTS)
        return Observation(self._x[point], (alternatives[row],), size, origin="check")

    def _distance(self, trials: Sequence[Observation]) -> Floats:
        """From each point to each alternative's nearest trial. Unequal categories are far apart."""
        distance = np.full((len(self.task.costs), _POINTS), np.inf)
        for alternative, row in enumerate(distance):
            if own := [trial.x for trial in trials if alternative in trial.alternatives]:
                row[:] = cdist(own, self._x).min(0)
        return distance

    @cached_property
    def _past_distance(self) -> Floats:
        return self._distance(self.past)

    @cached_property
    def _x(self) -> Floats:
        return self.task.domain.candidates(_POINTS, self.task.rng(Stream.CHECK, self.snapshot.mark))

    @cached_property
    def _priority(self) -> Floats:
        task = self.task
        place = self.snapshot.belief.means(self._x).argsort(0).argsort(0)
        density = np.where(place < 2, 1, _OUTSIDER_DENSITY) / np.array(task.costs)[:, None]
        chance = 1 + 0.01 * task.rng(Stream.TIES, self.snapshot.mark).random(place.shape)
        return np.asarray(density ** (1 / task.domain.dimension) * chance)

    @cached_property
    def _in_doubt(self) -> float:
        survey = self.snapshot.survey
        return float(survey.weight @ (survey.margin() < _SETTLED))

    @cached_property
    def _outliers(self) -> list[tuple[Floats, int]]:
        """Where to follow up the sites that lie farthest from their neighbours' prediction."""
        belief, found = self.snapshot.belief, []
        for surface, (x, residual, variance) in enumerate(belief.leave_one_out()):
            # The fit may have put such a site down to a loud stretch, so take typical noise.
            own, noise = self.snapshot.sites[surface], belief.noise(surface, x)
            typical = np.maximum(np.minimum(noise, np.median(noise)), own.sample_variance())
            doubt = (variance - noise / own.size).clip(0)
            square = residual**2 / (doubt + typical / own.size + 1e-300)
            for site in np.flatnonzero(square > _OUTLIER**2).tolist():
                # A repeat tells a feature from noise, and a neighbour then shows its shape.
                beside = self._x[cdist(x[[site]], self._x).argmin()]
                point = x[site] if own.size[site] == 1 else beside
                found.append((square[site], point, 0 if self.task.surfaces.together else surface))
        found.sort(key=lambda outlier: -outlier[0])
        return [(x, alternative) for _, x, alternative in found[:_MOST_OUTLIERS]]
