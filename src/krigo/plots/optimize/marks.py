"""The finished runs and the notable points of an optimization, and how each is marked."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox, TransformedBbox
from numpy.typing import ArrayLike

from krigo.arrays import Bools, Floats
from krigo.optimize import Optimum
from krigo.optimize.modelled import ModelledResult
from krigo.plots.canvas import GREEN, INK, ORANGE, RED, Legend

# Matplotlib's arithmetic overflows near the largest floats.
_LARGEST = 1e100
_FAINT = 0.3
# Runs without a value are drawn along the top of a panel, at this share of its height.
_TOP = 0.975


class Mark(NamedTuple):
    label: str
    marker: str
    colour: str
    size: float = 5.5
    layer: float = 3

    def draw(
        self,
        ax: Axes,
        x: ArrayLike,
        y: ArrayLike | None,
        *,
        faint: bool = False,
        sideways: bool = False,
    ) -> Legend:
        """Mark some points, along the top if they have no y, and give the legend's entry.

        `sideways` swaps the axes.
        """
        if not np.size(x):
            return []
        places = x, np.full(np.size(x), _TOP) if y is None else y
        along_edge = ax.get_yaxis_transform() if sideways else ax.get_xaxis_transform()
        (line,) = ax.plot(
            *(places[::-1] if sideways else places),
            transform=along_edge if y is None else ax.transData,
            linestyle="none",
            marker=self.marker,
            markersize=self.size,
            color=self.colour,
            markeredgecolor={"o": "white", "x": self.colour}.get(self.marker, INK),
            markeredgewidth=1.8 if self.marker == "x" else 0.6,
            alpha=_FAINT if faint else 1.0,
            zorder=self.layer - faint / 2,
            gid=f"faint {self.label}" if faint else self.label,
            in_layout=False,
        )
        # Optima often lie on a bound, where the panel's own edge would cut the mark in half.
        line.set_clip_box(TransformedBbox(Bbox.unit().padded(0.025), ax.transAxes))
        key = Line2D([], [])
        key.update_from(line)
        key.set_alpha(1.0)
        return [(self.label, key), *([_off_slice()] if faint else [])]


def _off_slice() -> tuple[str, Line2D]:
    key = Line2D([], [], linestyle="none", marker="o", markersize=5, color=INK, alpha=_FAINT)
    return "faint: off the slice", key


RUN = Mark("run", "o", INK)
INFEASIBLE = Mark("infeasible run", "s", ORANGE)
FAILED = Mark("failed run", "x", RED, 6.5)
PENALTY = Mark("penalty", "^", RED, 7.5)
NEXT = Mark("next point", "D", GREEN, 5.5, layer=6)
RECOMMENDED = Mark("recommended", "*", "white", 16, layer=5)


class PointMarks:
    """What a picture of a model marks.

    Attributes:
        sites: The encoded points of the runs.
        groups: The runs that each mark stands for.
    """

    def __init__(self, result: ModelledResult, sites: Floats, groups: dict[Mark, Bools]) -> None:
        self.result, self.sites, self.groups = result, sites, groups

    @cached_property
    def recommended(self) -> Floats:
        """Encoded, in one row or none."""
        return self.sites[:0]

    @cached_property
    def next(self) -> Floats:
        """Encoded, in one row or none."""
        return self.sites[:0]

    @property
    def lacks_an_answer(self) -> bool:
        return not len(self.recommended)

    @property
    def centre(self) -> Floats:
        """The point that slices pass through."""
        if len(self.recommended):
            return self.recommended.ravel()
        return np.asarray(
            self.sites[self.result.predict_feasible(self.result.space.decode(self.sites)).argmax()]
        )

    def draw(
        self,
        ax: Axes,
        x: Floats,
        y: Floats,
        rows: Bools | bool = True,
        *,
        faint: bool = False,
        sideways: bool = False,
    ) -> Legend:
        """Mark runs by what became of them. Those that failed may lack a y."""
        legend: Legend = []
        for mark, group in self.groups.items():
            known, unknown = group & rows & ~np.isnan(y), group & rows & np.isnan(y)
            legend += mark.draw(ax, x[known], y[known], faint=faint, sideways=sideways)
            if mark in (FAILED, PENALTY):
                legend += mark.draw(ax, x[unknown], None, faint=faint, sideways=sideways)
        return legend


class Marks(PointMarks):
    """An optimization's finished runs in order, as arrays."""

    def __init__(self, optimum: Optimum) -> None:
        self.optimum = optimum
        trials = optimum.counted_trials
        self._runs = runs = trials[trials["id"].isin(optimum.trace["id"])]
        if runs.empty:
            raise ValueError("there is nothing to plot: no run has finished")
        self.trace = optimum.trace.set_index("id").loc[runs["id"]]
        values = self._column("value")
        failed, feasible = np.isnan(values), self.trace["feasible"].to_numpy(bool)
        penalty = self.trace["penalty"].to_numpy(bool)
        self.values: Floats = np.where(penalty, np.nan, values)
        groups = {
            RUN: feasible,
            INFEASIBLE: ~(feasible | failed | penalty),
            FAILED: failed,
            PENALTY: penalty,
        }
        super().__init__(optimum, optimum.space.encode(runs), groups)

    def output(self, name: str) -> Floats:
        """An output with limits, as measured in each run that gave a real value."""
        return np.where(np.isnan(self.values), np.nan, self._column(name))

    @property
    def seconds(self) -> Floats:
        seconds = self.trace["seconds"].to_numpy(float)
        if np.isnan(seconds).all():
            raise ValueError("no run has been timed: tell(trial, value, seconds=...) does so")
        return seconds

    @cached_property
    def recommended(self) -> Floats:
        params = self.optimum.params
        return self.optimum.space.encode([params]) if params else self.sites[:0]

    @cached_property
    def next(self) -> Floats:
        """It cannot be chosen without the known constraints."""
        space = self.optimum.space
        params = None if space.missing_constraints else self.optimum.next_point
        return space.encode([params]) if params else self.sites[:0]

    def _column(self, name: str) -> Floats:
        return np.asarray(self._runs[name], dtype=float).clip(-_LARGEST, _LARGEST)
