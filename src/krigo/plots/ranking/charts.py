"""Charts of a ranking: where it sampled and would next, how its loss fell, and its models' fit."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from krigo.gp.normal import FAR, NINETY
from krigo.plots.axis import Axis
from krigo.plots.canvas import BLUE, GREY, INK, RED, Canvas, Legend, literal, series_styles
from krigo.plots.ranking.samples import SampleMarks
from krigo.plots.slices import Slice, title_slices
from krigo.ranking import Ranking

_GOLDEN = 0.618034


def plot_order(
    ranking: Ranking, names: Sequence[str], samples: SampleMarks, ax: Axes | None
) -> tuple[Canvas, Legend]:
    canvas = Canvas.grid(len(names), ax, sharex=True)
    styles = series_styles(ranking.alternatives)
    spent = samples.replicates.cumsum()
    active = ranking.space.active(samples.sites)
    legend: Legend = []
    for panel, variable in zip(canvas.panels, names, strict=False):
        axis = Axis(ranking.space, variable, 2, ranking.heading(variable))
        axis.format_axis(panel, "y")
        places = axis.place(samples.sites[:, axis.index])
        for name, style in styles.items():
            rows = active[:, axis.index] & ~samples.paired & (samples.alternatives == name)
            samples.scatter(panel, spent, places, rows, style)
            legend += [(name, style.key(line=False))] if rows.any() else []
        legend += samples.scatter_paired(panel, spent, places, active[:, axis.index])
        _count_samples(panel)
    return canvas, list(dict(legend).items())


def plot_loss(ranking: Ranking, ax: Axes | None) -> Canvas:
    trace = ranking.loss_trace()
    canvas = Canvas.single(ax)
    (panel,) = canvas.panels
    loss = trace["expected_loss"]
    panel.plot(trace["samples"], loss, color=INK, marker="o", markersize=3, linewidth=1.2)
    if loss.min() > 0:
        panel.set_yscale("log")
    panel.set_ylabel("expected loss")
    panel.grid(axis="y", which="both", alpha=0.25)
    _count_samples(panel)
    return canvas


def _count_samples(ax: Axes) -> None:
    ax.set_xlabel("samples")
    ax.set_xlim(left=0, auto=None)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def plot_fit(ranking: Ranking, ax: Axes | None) -> tuple[Canvas, Legend]:
    table = ranking.leave_one_out()
    # These are the last columns. A variable may have taken one of their names.
    residual, sd = table.iloc[:, -2:].to_numpy(float).T
    z = residual / sd
    row, surfaces = table["alternative"].factorize()
    # Steps of the golden ratio spread the marks evenly across their row.
    height = row + 0.6 * (np.arange(len(z)) * _GOLDEN % 1 - 0.5)

    canvas = Canvas.single(ax)
    if not canvas.borrowed:
        canvas.figure.set_figheight(max(3.0, 0.25 * len(surfaces)))
    (panel,) = canvas.panels
    band = panel.axvspan(-NINETY, NINETY, color=GREY, alpha=0.18, linewidth=0)
    legend: Legend = [("90% expected here", band)]
    far = np.abs(z) > FAR
    for label, rows, colour, marker in [
        ("site", ~far, BLUE, "o"),
        (f"over {FAR} sd off", far, RED, "D"),
    ]:
        if rows.any():
            marks = panel.scatter(
                z[rows], height[rows], 18, colour, marker=marker, alpha=0.7, linewidths=0, gid=label
            )
            legend.append((label, marks))
    reach = 1.1 * max(FAR, np.abs(z).max())
    panel.set_yticks(range(len(surfaces)), [literal(name) for name in surfaces])
    panel.set(
        xlabel="result less its prediction from the other sites, in sds",
        xlim=(-reach, reach),
        ylim=(len(surfaces) - 0.5, -0.5),
    )
    return canvas, legend


def plot_scores(
    ranking: Ranking, slices: Sequence[Slice], ax: Axes | None
) -> tuple[Canvas, Legend]:
    if len(slices[0].axes) == 2:
        return _over_plane(ranking, slices[0], ax), []

    # Scores come first, so that a rule without any leaves no empty figure behind.
    tables = [ranking.scores(cut.points) for cut in slices]
    canvas = Canvas.grid(len(slices), ax, sharey=True)
    styles = series_styles(ranking.alternatives)
    for panel, cut, scores in zip(canvas.panels, slices, tables, strict=True):
        cut.format_axes(panel)
        for name, style in styles.items():
            panel.plot(*cut.outline(scores[name]), color=style.colour, linestyle=style.dash)
    canvas.label_rows(f"{ranking.rule} score")
    title_slices(canvas, slices)
    return canvas, [(name, style.key(marker=False)) for name, style in styles.items()]


def _over_plane(ranking: Ranking, cut: Slice, ax: Axes | None) -> Canvas:
    scores = ranking.scores(cut.points)
    if ax is None:
        canvas = Canvas.grid(len(scores.columns), sharex=True, sharey=True)
    else:
        canvas, scores = Canvas.single(ax), scores.max(axis=1).to_frame("")
    shared = Normalize()
    shared.autoscale(np.ma.masked_invalid(scores.to_numpy()))
    x, y = cut.axes
    for panel, name in zip(canvas.panels, scores.columns, strict=True):
        cut.format_axes(panel)
        mesh = panel.pcolormesh(
            x.edges, y.edges, cut.fill(scores[name]), norm=shared, cmap="viridis", rasterized=True
        )
        panel.set_title(literal(name), fontsize="medium")
        panel.set_ylabel("")
    canvas.label_rows(literal(y.heading))
    canvas.figure.colorbar(mesh, ax=canvas.panels, label=f"{ranking.rule} score", aspect=30)
    title_slices(canvas, [cut])
    return canvas
