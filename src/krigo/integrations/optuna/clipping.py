"""Estimate the slack that a constraint such as max(0, g) hides behind its zeros."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import truncnorm

from krigo import gp
from krigo.arrays import Floats
from krigo.gp.threads import single_threaded
from krigo.models.surrogate import noiseless_spec
from krigo.space import Params, Space


class Slack:
    """A zero says only that g ≤ 0. It is given E[g | g ≤ 0], by a model of the positive values.

    Taken as they are, zeros would put every feasible point right on the limit.
    """

    def __init__(self, space: Space, points: Sequence[Params], violations: Floats) -> None:
        self._space, self._posterior = space, None
        self._typical = float(np.median(violations)) if len(violations) else 1.0
        if len(np.unique(violations)) > 1:
            sites = gp.Sites.from_samples(space.encode(points), violations)
            with single_threaded():
                self._posterior = gp.fit(noiseless_spec(space), sites).condition(sites)

    def estimate(self, point: Params) -> float:
        if self._posterior is None:  # as for a flag, which says nothing of distance
            return -self._typical
        mean, variance = self._posterior.predict(self._space.encode([point]))
        sd = np.sqrt(variance.item()) + 1e-9 * self._typical
        return min(0.0, float(truncnorm.mean(-np.inf, -mean.item() / sd, mean.item(), sd)))
