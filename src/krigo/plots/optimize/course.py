"""The course of an optimization, run by run."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from krigo.arrays import Floats
from krigo.plots.canvas import Canvas, Legend
from krigo.plots.optimize.marks import Marks
from krigo.plots.optimize.ruler import Ruler
from krigo.plots.palette import looks
from krigo.plots.text import literal


def plot_values(marks: Marks, ax: Axes | None) -> tuple[Canvas, Legend]:
    canvas, numbers = _by_run(marks, ax, marks.optimum.objective)
    legend = marks.draw(canvas.panels[0], numbers, marks.values)
    _objective_ruler(marks, marks.values).dress(canvas.panels[0])
    return canvas, legend


def plot_seconds(marks: Marks, ax: Axes | None) -> tuple[Canvas, Legend]:
    seconds = marks.seconds
    canvas, numbers = _by_run(marks, ax, "seconds")
    legend = marks.draw(canvas.panels[0], numbers, seconds, ~np.isnan(seconds))
    Ruler.of(np.append(seconds, 0.0)).dress(canvas.panels[0])
    return canvas, legend


def plot_progress(marks: Marks, ax: Axes | None) -> tuple[Canvas, Legend]:
    curves = {
        f"best {kind}": marks.trace[f"best_{kind}"].to_numpy(float)
        for kind in ("observed", "estimated")
    }
    values = np.concatenate(list(curves.values()))
    if np.isnan(values).all():
        raise ValueError("no run is feasible yet, so none is best; the kind 'values' shows them")
    canvas, numbers = _by_run(marks, ax, marks.optimum.objective)
    legend = _draw_steps(canvas.panels[0], numbers, curves)
    _objective_ruler(marks, values).dress(canvas.panels[0])
    return canvas, legend


def plot_elapsed(marks: Marks, ax: Axes | None) -> tuple[Canvas, Legend]:
    elapsed = marks.trace["elapsed"].to_numpy(float)
    running = np.nancumsum(marks.trace["seconds"].to_numpy(float))
    # Runs that overlap add up to more than the time that passed.
    curves = {
        "elapsed": elapsed,
        "in runs": running,
        "between runs": np.maximum(elapsed - running, 0),
    }
    canvas, numbers = _by_run(marks, ax, "seconds")
    return canvas, _draw_steps(canvas.panels[0], numbers, curves)


def _by_run(marks: Marks, ax: Axes | None, label: str) -> tuple[Canvas, Floats]:
    canvas, count = Canvas.single(ax), len(marks.sites)
    margin = 0.5 + 0.01 * count
    canvas.panels[0].set(xlabel="run", ylabel=literal(label), xlim=(1 - margin, count + margin))
    canvas.panels[0].xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    return canvas, np.arange(1.0, count + 1)


def _draw_steps(ax: Axes, numbers: Floats, curves: dict[str, Floats]) -> Legend:
    legend: Legend = []
    for name, look in looks(list(curves)).items():
        # The marker at the end keeps a curve of one point visible.
        (line,) = ax.step(
            numbers,
            curves[name],
            where="post",
            color=look.colour,
            linestyle="dashed" if legend else "solid",
            marker=look.marker,
            markevery=[-1],
            gid=name,
        )
        legend.append((name, line))
    return legend


def _objective_ruler(marks: Marks, values: Floats) -> Ruler:
    return Ruler.of(values, "high" if marks.optimum.maximize else "low")
