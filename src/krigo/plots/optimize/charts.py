"""Charts of an optimization: its runs in turn, and checks on the objective's model."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from krigo.arrays import Floats
from krigo.gp.normal import FAR
from krigo.optimize.modelled import ModelledResult
from krigo.percentages import percent
from krigo.plots.canvas import BLUE, GREY, RED, Canvas, Legend, literal, series_styles
from krigo.plots.optimize.marks import RUN, Mark, Marks
from krigo.plots.optimize.scale import ValueScale

_MOST_BARS = 25
_OUTLIER = Mark(f"over {FAR} sd off", "D", RED)


def plot_values(marks: Marks, ax: Axes | None) -> tuple[Canvas, Legend]:
    canvas, numbers = _by_run(marks, ax, marks.optimum.objective)
    legend = marks.draw(canvas.panels[0], numbers, marks.values)
    _objective_scale(marks, marks.values).format_axis(canvas.panels[0])
    return canvas, legend


def plot_seconds(marks: Marks, ax: Axes | None) -> tuple[Canvas, Legend]:
    seconds = marks.seconds
    canvas, numbers = _by_run(marks, ax, "seconds")
    legend = marks.draw(canvas.panels[0], numbers, seconds, ~np.isnan(seconds))
    ValueScale.of(np.append(seconds, 0.0)).format_axis(canvas.panels[0])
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
    _objective_scale(marks, values).format_axis(canvas.panels[0])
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
    canvas.panels[0].set(
        xlabel="run", ylabel=literal(marks.result.heading(label)), xlim=(1 - margin, count + margin)
    )
    canvas.panels[0].xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    return canvas, np.arange(1.0, count + 1)


def _draw_steps(ax: Axes, numbers: Floats, curves: dict[str, Floats]) -> Legend:
    legend: Legend = []
    for name, style in series_styles(list(curves)).items():
        # The marker at the end keeps a curve of one point visible.
        (line,) = ax.step(
            numbers,
            curves[name],
            where="post",
            color=style.colour,
            linestyle="dashed" if legend else "solid",
            marker=style.marker,
            markevery=[-1],
            gid=name,
        )
        legend.append((name, line))
    return legend


def _objective_scale(marks: Marks, values: Floats) -> ValueScale:
    return ValueScale.of(values, "high" if marks.optimum.maximize else "low")


def plot_importance(result: ModelledResult, ax: Axes | None) -> tuple[Canvas, Legend]:
    importance = result.importance
    shown, objective = importance.head(_MOST_BARS), literal(result.heading(result.objective))
    canvas = Canvas.single(ax)
    (panel,) = canvas.panels
    ends = result.importance_range.head(_MOST_BARS)
    reach = [shown - ends["low"], ends["high"] - shown]
    bars = panel.barh(range(len(shown)), shown, xerr=reach, color=BLUE, ecolor="0.45")
    panel.bar_label(bars, fmt=percent, padding=3, fontsize="small")
    panel.set_yticks(range(len(shown)), [literal(result.heading(name)) for name in shown.index])
    panel.set(
        xlabel=f"share of the variation in {objective} that involves it",
        xlim=(0, 1.1 * ends["high"].max() or 1.0),
        ylim=(len(shown) - 0.5, -0.5),
    )
    panel.xaxis.set_major_formatter(PercentFormatter(1.0))
    if len(shown) < len(importance):
        canvas.title(f"the first {len(shown)} of {len(importance)} variables")
    return canvas, []


def plot_fit(result: ModelledResult, ax: Axes | None) -> tuple[Canvas, Legend]:
    table = result.leave_one_out()
    if len(table) < 2:
        raise ValueError("the fit can be checked once two points have a value")
    # These are the last columns. A variable may have taken one of their names.
    value, predicted, z = table.iloc[:, -3:].to_numpy(float).T
    canvas = Canvas.single(ax)
    (panel,) = canvas.panels
    far = np.abs(z) > FAR
    legend = RUN.draw(panel, value[~far], predicted[~far])
    legend += _OUTLIER.draw(panel, value[far], predicted[far])

    value_scale = ValueScale.of(np.append(value, predicted), "high" if result.maximize else "low")
    (line,) = panel.plot(*[[value_scale.low, value_scale.high]] * 2, color=GREY, linewidth=1)
    value_scale.format_axis(panel, "x")
    value_scale.format_axis(panel, "y")
    panel.set(
        xlabel=literal(result.heading(result.objective)), ylabel="predicted from the other runs"
    )
    return canvas, [*legend, ("perfect prediction", line)]


MODEL_CHARTS = {"importance": plot_importance, "fit": plot_fit}
