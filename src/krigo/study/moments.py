"""Samples reduced to their count, means and co-moments."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from krigo.arrays import Floats


@dataclass(frozen=True, eq=False)
class Moments:
    """The samples of a trial. Columns run over alternatives and, within each, over outputs."""

    outputs: tuple[str, ...]
    count: int
    mean: Floats  # (columns,)
    comoment: Floats  # (columns, columns): Σ (sample − mean)(sample − mean)ᵀ

    @classmethod
    def of(cls, outputs: tuple[str, ...], samples: Floats) -> Self:
        """Reduce an array with a row for each column of the trial."""
        columns, count = samples.shape
        if count == 1:
            return cls(outputs, 1, samples[:, 0], np.zeros((columns, columns)))
        # Measured from the first sample, equal samples give exactly their value and no variance.
        with np.errstate(over="ignore", invalid="ignore"):
            deviations = samples - samples[:, :1]
            shift = deviations.mean(1, keepdims=True)
            deviations -= shift
            comoment = np.einsum("in,jn->ij", deviations, deviations)
            return cls(outputs, count, samples[:, 0] + shift[:, 0], comoment)

    def select(self, output: str) -> tuple[Floats, Floats]:
        """One output's means and co-moments, over the alternatives."""
        columns = slice(self.outputs.index(output), None, len(self.outputs))
        return self.mean[columns], self.comoment[columns, columns]

    def agrees_with(self, other: "Moments") -> bool:
        """On the outputs that both have, and up to what a spreadsheet's 15 digits may round."""
        shared = set(self.outputs) & set(other.outputs)
        return self.count == other.count and all(self._agrees_on(name, other) for name in shared)

    def _agrees_on(self, output: str, other: "Moments") -> bool:
        means, comoments = zip(self.select(output), other.select(output), strict=True)
        sds = [np.sqrt(comoment.diagonal() / self.count) for comoment in comoments]
        # Rounding moves each sample by a share of its own size, however small their mean is.
        slack = 1e-14 * np.nan_to_num(abs(means[0]) + sds[0], posinf=0)
        pairs = np.isclose([means[0], sds[0]], [means[1], sds[1]], 0, slack, equal_nan=True)
        return bool(pairs.all())
