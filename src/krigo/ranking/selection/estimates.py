"""Each alternative's mean, and how well it is known.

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

from krigo.arrays import Bools, Floats, Ints
from krigo.models.runs import group_of
from krigo.trials import History, Trial, TrialSpec

# What the typical alternative's variance counts for in each one's own: a few samples may agree
# by chance.
_PRIOR_FREEDOM = 2.0


class Samples(NamedTuple):
    """A row for each trial that measured an output."""

    alternative: Ints
    block: Floats
    size: Floats
    mean: Floats
    scatter: Floats

    @classmethod
    def of(cls, trials: Iterable[Trial], history: History, spec: TrialSpec, output: str) -> Self:
        rows = []
        for trial in trials:
            if (outcome := history.outcomes.get(trial.id)) and (moments := outcome.moments):
                mean, scatter = outcome.measured(output)
                block = group_of(trial.seed, trial.replicates)
                position = spec.positions[trial.alternative]
                rows.append((position, block, moments.count, mean.item(), scatter.item()))
        table = np.reshape(rows, (-1, 5))
        alternative, *others = table[~np.isnan(table[:, 3])].T
        return cls(alternative.astype(np.intp), *others)

    def means_of_each(self) -> list[Floats]:
        """Each alternative's trials."""
        ends = np.bincount(self.alternative).cumsum()[:-1]
        return np.split(self.mean[self.alternative.argsort()], ends)

    def have_varied(self, k: int) -> Bools:
        """Whether each alternative's samples differ by more than rounding."""
        last = np.zeros(k)
        last[self.alternative] = self.mean
        squares = self.scatter / self.size + (self.mean - last[self.alternative]) ** 2
        return np.bincount(self.alternative, squares > (1e-14 * self.mean) ** 2, k) > 0


class Estimates(NamedTuple):
    """An entry for each alternative. The variances are right for differences from the best."""

    mean: Floats
    variance: Floats
    freedom: Floats
    size: Floats  # the samples that the variance rests on
    level: Floats  # the variance of the mean itself

    def signed(self, sign: float) -> Self:
        return self._replace(mean=sign * self.mean)


def estimate(samples: Samples, k: int) -> Estimates | None:
    """Without regard to blocks. None until every alternative has a sample."""
    which = samples.alternative

    def total(values: Floats) -> Floats:
        return np.bincount(which, values, k).astype(float)

    size = total(samples.size)
    if not size.all():
        return None
    origin = samples.mean[0]  # so that a large offset cannot cancel
    mean = total(samples.size * (samples.mean - origin)) / size + origin
    squares = samples.scatter + samples.size * (samples.mean - mean[which]) ** 2
    noise = _moderated(total(squares), size - 1, mean)
    return Estimates(mean, noise / size, size - 1 + _PRIOR_FREEDOM, size, noise / size)


def _moderated(scatter: Floats, freedom: Floats, mean: Floats) -> Floats:
    """Variances, shrunk towards the typical one."""
    varied = (scatter > 0) & (freedom > 0)
    if varied.any():
        typical = float(np.median(scatter[varied] / freedom[varied]))
    else:  # nothing has varied yet, which is no proof that nothing can
        typical = (float(np.var(mean)) or 1e-30) / (1 + freedom.mean())
    return (scatter + _PRIOR_FREEDOM * typical) / (freedom + _PRIOR_FREEDOM)


def within_blocks(
    samples: Samples, apart: Estimates, leader_by: Callable[[Floats], int]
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
    noise = _moderated(squares.sum(1), blocks - 1.0, effect)
    # Where all of it has cancelled so far, the next two samples may yet differ in full.
    noise += 2 * apart.variance * apart.size / size
    mean = apart.mean.mean() + effect + np.average(block_effect, weights=n.max(0))
    # A rival met the leader only on its own seeds, and the leader's further ones do not help it.
    leader = leader_by(mean)
    variance = noise / size + noise[leader] * (1 / size - 1 / size[leader]).clip(0)
    level = apart.level[size.argmax()] + variance
    return Estimates(mean, variance, blocks - 1 + _PRIOR_FREEDOM, size, level)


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
