"""Each alternative's mean, and how well it is known.

Few samples may agree by chance, or lack a rare event. So each alternative's scatter has
pseudo-observations added: two of the typical noise, and one event like those of the contenders.

On common random numbers, trials with one seed and size form a block, and a trial's mean is
μᵢ + bⱼ + noise, as in a two-way analysis of variance. Block effects bⱼ cancel from differences.

Symbols
    k, J    alternatives and blocks
    n       (k, J) the samples of each alternative in each block
    τ²      the variance of a sample, less what its block explains
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import numpy as np

from krigo.arrays import Floats
from krigo.ranking.selection.samples import Samples

_PRIOR_FREEDOM = 2.0
_CONTENDING = 3.0  # sds


class Estimates(NamedTuple):
    """An entry for each alternative. The variances are right for differences from the best."""

    mean: Floats
    variance: Floats
    freedom: Floats
    size: Floats  # the samples that the variance rests on
    level: Floats  # the variance of the mean itself

    def signed(self, sign: float) -> Self:
        return self._replace(mean=sign * self.mean)


class Event(NamedTuple):
    """One that an alternative has yet to show."""

    square: Floats  # of its size
    spacing: float  # the samples from one to the next

    @classmethod
    def of(cls, samples: Samples, thresholds: Iterable[float]) -> Self:
        """Like its earlier ones or the contenders', whose means are near one of the thresholds."""
        size, scatter = samples.sizes, samples.scatters
        distance = np.min([abs(samples.means - threshold) for threshold in thresholds], axis=0)
        contends = distance * size <= _CONTENDING * np.sqrt(scatter)
        jumps, weight = samples.squared_jumps
        if samples.law == "share":
            jumps = np.ones(len(size))
        weight = weight * contends
        common = float(jumps @ (weight / weight.sum())) if weight.any() else 0.0
        common = max(common, 1.0 if samples.law else 0.0)
        spacing = common and size @ contends / (1 + scatter @ contends / common)
        return cls(np.maximum(jumps, common), spacing)


def estimate(samples: Samples, event: Event) -> Estimates:
    """Without regard to blocks."""
    size, mean, scatter = samples.sizes, samples.means, samples.scatters
    freedom = size - 1 + _PRIOR_FREEDOM
    if samples.law != "share":
        scatter = scatter + _PRIOR_FREEDOM * _typical(scatter, size - 1, mean)
    if samples.law == "count":
        scatter = np.maximum(scatter, freedom * mean)
    noise = scatter / freedom + event.square / (freedom + event.spacing)
    level = (scatter + event.square) / freedom / size
    freedom, factor = _with_events(freedom, scatter, event.square), samples.widening
    return Estimates(mean, factor * noise / size, freedom, size, factor * level)


def _with_events(freedom: Floats, scatter: Floats, event: Floats) -> Floats:
    """Fewer degrees of freedom, as a scatter that rests on a few events has two for each."""
    return np.maximum(1 / (1 / freedom + event / (2 * (scatter + event))), _PRIOR_FREEDOM)


def _typical(scatter: Floats, freedom: Floats, mean: Floats) -> float:
    """The median variance of a sample."""
    varied = (scatter > 0) & (freedom > 0)
    if varied.any():
        return float(np.median(scatter[varied] / freedom[varied]))
    # Nothing has varied yet, which is no proof that nothing can.
    return (float(np.var(mean)) or 1e-30) / float(1 + freedom.mean())


def within_blocks(
    samples: Samples, apart: Estimates, event: Event, leader_by: Callable[[Floats], int]
) -> Estimates:
    """On common random numbers, once every alternative has shared a few blocks with others."""
    _, block = np.unique(samples.block, return_inverse=True)
    n, y = np.zeros((2, len(apart.mean), block.max() + 1))
    n[samples.alternative, block] = samples.size
    y[samples.alternative, block] = samples.mean - apart.mean.mean()
    is_shared = (n > 0).sum(0) > 1
    n, y = n[:, is_shared], y[:, is_shared]
    blocks, size = (n > 0).sum(1), n.sum(1)
    if blocks.min() < 2:
        return apart
    effect, block_effect = _two_way(n, y)
    # Each block effect was fitted to these very values, which shrinks their residuals.
    members = (n > 0).sum(0)
    squares = n * (y - effect[:, None] - block_effect) ** 2 * members / (members - 1)
    scatter, freedom = squares.sum(1), blocks - 1 + _PRIOR_FREEDOM
    noise = (scatter + _PRIOR_FREEDOM * _typical(scatter, blocks - 1.0, effect)) / freedom
    # Where all of it has cancelled so far, the next two samples may yet differ in full.
    noise += 2 * apart.variance * apart.size / size
    freedom = _with_events(freedom, noise * size, event.square)
    noise += event.square / (size + event.spacing)
    noise += (1 - 1 / samples.widening) * apart.variance * size  # no seed cancels that error
    mean = apart.mean.mean() + effect + np.average(block_effect, weights=n.max(0))
    # A rival met the leader only on its own seeds, and the leader's further ones do not help it.
    leader = leader_by(mean)
    variance = noise / size + noise[leader] * (1 / size - 1 / size[leader]).clip(0)
    level = apart.level[size.argmax()] + variance
    return Estimates(mean, variance, freedom, size, level)


def _two_way(weight: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The effects of rows and of columns, by weighted least squares."""
    if weight.shape[0] < weight.shape[1]:
        columns, rows = _two_way(weight.T, y.T)
        return rows, columns
    share = weight / weight.sum(1, keepdims=True)
    centred = y - (share * y).sum(1, keepdims=True)
    normal = np.diag(weight.sum(0)) - weight.T @ share
    columns = np.linalg.lstsq(normal, (weight * centred).sum(0), rcond=1e-12)[0]
    return (share * (y - columns)).sum(1), columns
