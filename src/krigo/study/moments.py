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
        return self.count == other.count and all(
            np.allclose(self.select(name)[0], other.select(name)[0], 1e-14, 0, equal_nan=True)
            for name in set(self.outputs) & set(other.outputs)
        )
