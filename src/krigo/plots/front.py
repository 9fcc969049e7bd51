"""The pictures of a trade-off."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from krigo.arrays import Floats
from krigo.checks import check_choice
from krigo.optimize import Front
from krigo.plots.canvas import BLUE, GREY, Canvas, Legend, literal
from krigo.plots.optimize.marks import INFEASIBLE, RECOMMENDED, RUN, Mark, PointMarks
from krigo.plots.optimize.models import Field, plot_fields
from krigo.plots.slices import View

_UNDOMINATED = Mark("best trade-off", "o", BLUE, 7, layer=4)
_DOMINATED = Mark("beaten by another", "o", GREY, 4.5)
_COMPROMISE = RECOMMENDED._replace(label="compromise")


class _FrontMarks(PointMarks):
    def __init__(self, front: Front) -> None:
        is_feasible = front.tried.iloc[:, -1].to_numpy(bool)
        groups = {RUN: is_feasible, INFEASIBLE: ~is_feasible}
        super().__init__(front, front.space.encode(front.tried), groups)
        self._best = front.best()

    @cached_property
    def recommended(self) -> Floats:
        if self._best is None:
            return self.sites[:0]
        return self.result.space.encode(self._best.to_frame().T)


def plot_front(
    front: Front,
    kind: str = "front",
    *,
    variables: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    check_choice("kind", kind, ["front", "progress", "model"])
    if kind != "model" and (variables is not None or at is not None):
        raise ValueError(f"`variables` and `at` are for the kind 'model', not {kind!r}")
    if not front.has_model:
        raise ValueError("there is nothing to plot: no run has succeeded")
    if kind == "model":
        return _plot_models(front, variables, at or {}, ax)
    if kind == "progress":
        canvas, progress = Canvas.single(ax), front.progress
        (panel,) = canvas.panels
        panel.step(progress.index, progress, where="post", color=BLUE, marker="o", markevery=[-1])
        panel.set(xlabel="trial", ylabel="how much the trade-offs cover")
        panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        return canvas.figure
    pairs = list(combinations(front.objectives, 2))
    canvas = Canvas.grid(len(pairs), ax)
    legends = [
        _draw_pair(own, front, *pair) for own, pair in zip(canvas.panels, pairs, strict=False)
    ]
    canvas.legend(legends[0])
    return canvas.figure


def _plot_models(
    front: Front, variables: str | Sequence[str] | None, at: Mapping[str, Any], ax: Axes | None
) -> Figure:
    """Each objective's model, through the compromise. One that is known has none."""
    marks = _FrontMarks(front)
    fields = [
        Field(
            name,
            partial(front.predict, output=name),
            front.tried[name].to_numpy(float),
            "low" if direction == "min" else "high",
        )
        for name, direction in front.objectives.items()
        if name not in front.known_outputs or {*front.objectives} <= {*front.known_outputs}
    ]
    view = View(front.space, variables, at, marks.sites[:0], marks.centre, headings=front.headings)
    slices = view.slices(single=ax is not None)
    canvas, legend = plot_fields(fields if ax is None else fields[:1], slices, marks, ax)
    canvas.legend(legend)
    return canvas.figure


def _draw_pair(panel: Axes, front: Front, across: str, up: str) -> Legend:
    points, best = front.points, front.best()
    others = front.tried.drop(index=points.index)
    is_feasible = others.iloc[:, -1].to_numpy(bool)
    groups = {
        _UNDOMINATED: points,
        _DOMINATED: others[is_feasible],
        INFEASIBLE: others[~is_feasible],
    }
    legend: Legend = []
    for mark, rows in groups.items():
        legend += mark.draw(panel, rows[across].to_numpy(float), rows[up].to_numpy(float))
    if best is not None:
        legend += _COMPROMISE.draw(panel, [best[across]], [best[up]])
    is_beyond = np.zeros(len(others), dtype=bool)
    for name, other, side in [(across, up, "x"), (up, across, "y")]:
        if f"{name} low" in points:
            ends = points[other], points[f"{name} low"], points[f"{name} high"]
            (panel.hlines if side == "x" else panel.vlines)(*ends, BLUE, alpha=0.3)
        better = "lower" if front.objectives[name] == "min" else "higher"
        panel.set(**{f"{side}label": f"{literal(front.heading(name))} ({better} is better)"})
        # Distant runs would squash the front into a corner.
        if width := len(points) > 2 and np.ptp(points[name]):
            low, high = np.clip(
                (panel.get_xlim if side == "x" else panel.get_ylim)(),
                points[name].min() - width,
                points[name].max() + width,
            )
            panel.set(**{f"{side}lim": (low, high)})
            is_beyond |= ((others[name] < low) | (others[name] > high)).to_numpy()
    if is_beyond.any():
        note = f"beyond the axes: {is_beyond.sum()} of {len(front.tried)} points"
        panel.set_title(note, loc="right", fontsize="small")
    return legend
