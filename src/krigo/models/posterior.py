"""What the fitted surfaces of several alternatives say, whichever structure joins them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, Self

from krigo import gp
from krigo.arrays import Floats
from krigo.models.data import Observation

if TYPE_CHECKING:
    from krigo.models.structure import Structure

MOST_POINTS = 320  # with a joint covariance, each update of which costs their square

Slope = Callable[[Floats, Floats], Floats]
"""How fast a loss grows with the variance of a difference, given its mean and that variance."""


class CandidatePosterior(Protocol):
    """A posterior at fixed points, which follows a result at one of them cheaply."""

    def updated(self, point: int, observation: Observation) -> Self:
        """An observation without results lowers the variances, and leaves the means."""

    def predict(self) -> tuple[Floats, Floats]:
        """Each alternative's mean, with lower better, and variance; its `contrasts` if paired."""

    def sample_noise(self) -> Floats:
        """The variance of one sample of each alternative."""

    def gain(self, slope: Slope, weight: Floats, replicates: int) -> Floats:
        """The first-order fall in a weighted loss, from a trial of each surface at each point."""


class MultiPosterior(Protocol):
    """Arrays have a row for each alternative and a column for each point."""

    @property
    def structure(self) -> "Structure": ...

    @property
    def most_points(self) -> int:
        """How many points a joint covariance can follow at a bearable cost."""

    def contrasts(self, x: Floats) -> tuple[Floats, Floats]:
        """Means, with lower better, and variances that are right for differences from the best."""

    def means(self, x: Floats) -> Floats:
        """The same means, for much less work."""

    def probabilities(self, x: Floats) -> Floats:
        """Each alternative's probability of being the best."""

    def levels(self, x: Floats) -> tuple[Floats, Floats]:
        """Each alternative's own mean, in the user's sign, and its variance."""

    def leave_one_out(self) -> list[tuple[Floats, Floats, Floats]]:
        """Each surface's sites, their residuals against the other sites, and the variances."""

    def surface_at(self, surface: int, x: Floats) -> gp.PosteriorAtPoints | gp.RescaledPosterior:
        """One surface at the points, before any widening."""

    def noise(self, surface: int, x: Floats) -> Floats:
        """The variance of one sample of a surface."""

    def widened(self, factors: Floats) -> Self:
        """The same posterior, stating each surface's variance times its factor."""

    def at(self, x: Floats, *, joint: bool) -> CandidatePosterior:
        """Only a `joint` one has a gain."""
