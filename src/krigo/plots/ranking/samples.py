"""A ranking's finished trials, as marks on a panel."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from krigo.arrays import Bools, Floats
from krigo.plots.canvas import INK, Legend, Style
from krigo.ranking import Ranking

_PAIRED = Style(INK, "o", "solid")


@dataclass(frozen=True)
class SampleMarks:
    """A row per finished trial and alternative, in the order of asking. Sites are encoded."""

    sites: Floats
    alternatives: NDArray[np.object_]
    replicates: Floats
    values: Floats
    in_bounds: Bools
    paired: Bools  # whether other alternatives ran at its site with its seed
    first: Bools  # whether it is the first of those rows

    @classmethod
    def of(cls, ranking: Ranking) -> "SampleMarks":
        trials = ranking.counted_trials
        done = trials[trials["status"] == "ok"]
        sites = ranking.space.encode(done)
        # A study that was resumed with narrower bounds keeps its earlier sites.
        in_bounds = (np.abs(sites - 0.5) <= 0.5 + 1e-9) | ranking.space.categorical
        shared = done.groupby([*sites.T, "seed"], dropna=False)
        return cls(
            sites,
            done["alternative"].to_numpy(dtype=object),
            done["replicates"].to_numpy(dtype=float),
            done["value"].to_numpy(dtype=float),
            np.asarray(in_bounds.all(axis=1)),
            shared["alternative"].transform("nunique").to_numpy() > 1,
            shared.cumcount().to_numpy() == 0,
        )

    def scatter_paired(self, ax: Axes, x: Floats, y: Floats, rows: Bools) -> Legend:
        """One mark for alternatives that ran together, whose own marks would overprint."""
        if not (rows := rows & self.paired & self.first).any():
            return []
        self.scatter(ax, x, y, rows, _PAIRED)
        return [("several alternatives", _PAIRED.key(line=False))]

    def scatter(self, ax: Axes, x: Floats, y: Floats, rows: Bools, style: Style) -> None:
        """Mark some of the rows, larger where they hold more replicates."""
        rows = rows & self.in_bounds
        # Crowds get smaller marks, so that what lies beneath them stays visible.
        largest = np.clip(9000 / max(len(self.values), 1), 5, 26)
        share = self.replicates[rows] / self.replicates.max(initial=1)
        ax.scatter(
            x[rows],
            y[rows],
            s=largest * (0.25 + 0.75 * share),
            color=style.colour,
            marker=style.marker,
            alpha=0.7,
            linewidths=0,
            zorder=2.5,
            clip_on=False,
            in_layout=False,
        )
