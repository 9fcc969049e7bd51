"""The default model of a ranking: the joint one, unless the alternatives prove to be strangers."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from krigo.gp import joint
from krigo.models.data import Dataset, Layout
from krigo.models.joint import Joint
from krigo.models.separate import Priors, Separate
from krigo.models.stakes import m_gap
from krigo.models.surface import Surface

_MARGIN = 3.0  # in log likelihood
_POINTS = 1024


@dataclass(frozen=True, eq=False)
class Learned:
    """A `Model`. Apart, each alternative can have a link, tails and jumps of its own."""

    together: Joint
    apart: Separate

    @property
    def sign(self) -> float:
        return self.together.sign

    @property
    def layout(self) -> Layout:
        return self.together.layout

    def fit(self, data: Dataset, count: int) -> joint.JointPrior | Priors:
        sites = self.together.sites(data.observations[:count])
        if not np.ptp(sites.mean):  # equal samples show no sharing, and no lack of noise
            return self.apart.fit(data, count)
        prior = joint.fit(self.together.spec, sites)
        # Whether the samples show a common part, an order or common noise.
        if not joint.gain_from_sharing(prior, sites) > _MARGIN:
            return self.apart.fit(data, count)
        if not prior.has_jump:
            return prior
        # A jump makes the joint model vague everywhere. That may cost more than sharing gains.
        x = sites.filling(self.together.spec, _POINTS)

        def loss(fitted: joint.JointPrior | Priors) -> float:
            """With twice the sds, since a jump often fails the model check."""
            mean, variance = self.condition(fitted, data, count).contrasts(x)
            return float(m_gap(mean, 4 * variance).mean())

        fits: list[joint.JointPrior | Priors] = [prior, self.apart.fit(data, count)]
        return min(fits, key=loss)

    def refit(
        self,
        data: Dataset,
        count: int,
        earlier: joint.JointPrior | Priors,
        surprising: Collection[int],
    ) -> joint.JointPrior | Priors:
        if isinstance(earlier, Priors):
            return self.apart.refit(data, count, earlier, surprising)
        return self.together.refit(data, count, earlier, surprising)

    def condition(self, fitted: joint.JointPrior | Priors, data: Dataset, count: int) -> Surface:
        if isinstance(fitted, Priors):
            return self.apart.condition(fitted, data, count)
        return self.together.condition(fitted, data, count)
