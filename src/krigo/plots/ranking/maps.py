"""Which alternative wins where: surfaces along a line, or regions over a plane."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.patheffects import withStroke
from scipy.ndimage import distance_transform_edt

from krigo.arrays import Bools, Floats
from krigo.gp.normal import NINETY
from krigo.plots.canvas import GREY, INK, Canvas, Legend, Style, literal, series_styles
from krigo.plots.ranking.plane import SURE, costs_and_doubt
from krigo.plots.ranking.samples import SampleMarks
from krigo.plots.slices import Slice, View, title_slices
from krigo.ranking import Ranking

_STRIP = 0.065  # of the panel's height
_LETTERS_PER_INCH = 13
# A shade alone would pass for the region's own colour where it covers all.
_DOUBT: dict[str, Any] = {
    "facecolor": (INK, 0.1),
    "edgecolor": (INK, 0.3),
    "hatch": "..",
    "linewidth": 0,
}
# The side of the raster on which a region's widest part is sought, and the least room for a name.
_RASTER = 100
_ROOM = 2.5
_NONE = "none meets the limits"
_HATCHED: dict[str, Any] = {
    "facecolor": "white",
    "edgecolor": GREY,
    "hatch": "////",
    "linewidth": 0,
}


def plot_map(
    ranking: Ranking, slices: Sequence[Slice], samples: SampleMarks, ax: Axes | None
) -> tuple[Canvas, Legend]:
    if len(slices[0].axes) == 2:
        canvas = Canvas.single(ax)
        title_slices(canvas, slices)
        return canvas, _draw_regions(canvas.panels[0], ranking, slices[0], samples)

    if ax is not None:
        canvas = Canvas.single(ax)
    elif len(slices) == 1:
        canvas = Canvas.stack([3.2, 1])
    else:
        canvas = Canvas.grid(len(slices), sharey=True)
    for panel, cut in zip(canvas.panels, slices, strict=False):
        _draw_surfaces(panel, ranking, cut, samples)
    canvas.label_rows(
        f"{literal(ranking.measure)} ({'highest' if ranking.maximize else 'lowest'} wins)"
    )
    if len(canvas.panels) > len(slices):
        _draw_local_loss(canvas.panels[1], ranking, slices[0])
        canvas.panels[0].label_outer()
        canvas.figure.align_ylabels()
    title_slices(canvas, slices)
    legend: Legend = [
        (name, style.key()) for name, style in series_styles(ranking.alternatives).items()
    ]
    legend += none_key(ranking)
    return canvas, [*legend, ("90% interval", Patch(color=GREY, alpha=0.25, linewidth=0))]


def _draw_surfaces(ax: Axes, ranking: Ranking, cut: Slice, samples: SampleMarks) -> None:
    (axis,) = cut.axes
    prediction = ranking.predict(cut.points)
    near = cut.near(samples.sites)
    count = len(ranking.alternatives)
    cut.format_axes(ax)
    for k, (name, style) in enumerate(series_styles(ranking.alternatives).items()):
        mean = cut.fill(prediction[name, "mean"])
        reach = NINETY * cut.fill(prediction[name, "sd"])
        offset = 0.7 * ((k + 0.5) / count - 0.5)
        x = axis.beside(axis.encoded, offset)
        if axis.stepped:
            ax.vlines(
                x, mean - reach, mean + reach, style.colour, alpha=0.3, linewidth=min(9, 36 / count)
            )
            ax.plot(x, mean, color=style.colour, marker=style.marker, ls="none", mec=INK, zorder=3)
        else:
            # Many bands would add up to a dark blur.
            alpha = min(0.2, 1.2 / count)
            ax.fill_between(x, mean - reach, mean + reach, color=style.colour, alpha=alpha, lw=0)
            ax.plot(x, mean, color=style.colour, linestyle=style.dash, linewidth=1.8, zorder=3)
        places = axis.beside(samples.sites[:, axis.index], offset)
        samples.scatter(ax, places, samples.values, near & (samples.alternatives == name), style)
    ax.set_ymargin(0.11)
    draw_winners(ax, ranking, cut)


def draw_winners(ax: Axes, ranking: Ranking, cut: Slice) -> None:
    """A strip along the foot of the panel, with the winner's name wherever that fits."""
    edges = cut.axes[0].edges
    to_panel = (ax.transScale + ax.transLimits).transform
    across = to_panel(np.column_stack([edges, np.ones_like(edges)]))[:, 0].clip(0, 1)
    letters = _LETTERS_PER_INCH * ax.bbox.width / ax.figure.dpi
    chosen = ranking.choose(cut.points)
    for name, style in [*series_styles(ranking.alternatives).items(), (None, None)]:
        wins = cut.fill(chosen == name) == 1
        runs = np.flatnonzero(np.diff(wins, prepend=False, append=False)).reshape(-1, 2)
        for left, right in across[runs]:
            strip = Rectangle((left, 0), right - left, _STRIP, transform=ax.transAxes)
            ax.add_artist(strip)
            if style is None:
                strip.set(gid=_NONE, **_HATCHED)
                continue
            strip.set(gid=str(name), facecolor=style.tint, edgecolor="white")
            if (right - left) * letters > len(str(name)):
                place = (left + right) / 2, _STRIP / 2
                ax.text(
                    *place, literal(name), size=8, ha="center", va="center", transform=ax.transAxes
                )


def none_key(ranking: Ranking) -> Legend:
    """The legend's entry for the hatched part of the strip, which only limits bring."""
    return [(_NONE, Patch(**_HATCHED))] if ranking.limits else []


def _draw_local_loss(ax: Axes, ranking: Ranking, cut: Slice) -> None:
    x, loss = cut.outline(ranking.local_loss(cut.points))
    cut.format_axes(ax)
    ax.fill_between(x, loss, color=GREY, alpha=0.3, linewidth=0)
    ax.plot(x, loss, color=GREY, linewidth=1.2)
    ax.set(ylabel="local loss", ylim=(0.0, 1.1 * np.nanmax(loss) or 1.0))


def _draw_regions(ax: Axes, ranking: Ranking, cut: Slice, samples: SampleMarks) -> Legend:
    """Tint and name the regions, shade where the winner is in doubt, and mark the samples."""
    chosen = ranking.choose(cut.points)
    costs, doubt = costs_and_doubt(ranking, cut, chosen)
    near = cut.near(samples.sites)
    x, y = (axis.place(samples.sites[:, axis.index]) for axis in cut.axes)
    cut.format_axes(ax)

    legend: Legend = []
    for k, (name, style) in enumerate(series_styles(ranking.alternatives).items()):
        alone = near & ~samples.paired & (samples.alternatives == name)
        samples.scatter(ax, x, y, alone, style)
        legend.append((name, style.key(line=False) if alone.any() else Patch(color=style.tint)))
        if (wins := chosen == name).any():
            _draw_region(ax, cut, _signed_gap(costs, k, wins), name, style)
    legend += samples.scatter_paired(ax, x, y, near)

    if (is_none := pd.isna(chosen)).any():
        region = ax.contourf(
            *cut.outline(is_none), levels=[0.5, 2], colors="none", hatches=["////"]
        )
        region.set(gid=_NONE, edgecolor=GREY, linewidth=0)
        legend.append((_NONE, Patch(**_HATCHED)))
    shade = ax.contourf(
        *cut.outline(doubt), levels=[0, 1], colors=[_DOUBT["facecolor"]], hatches=[_DOUBT["hatch"]]
    )
    shade.set(gid="doubt", edgecolor=_DOUBT["edgecolor"], linewidth=0)
    label = f"under {SURE:.0%} sure" + ": all of it" * bool((doubt > 0).all())
    return [*legend, (label, Patch(**_DOUBT))]


def _signed_gap(costs: Floats, k: int, wins: Bools) -> Floats:
    """Positive exactly where k wins, and smooth through zero, which makes smooth boundaries."""
    gap: Floats = np.abs(np.delete(costs, k, axis=1).min(axis=1) - costs[:, k])
    gap = np.nan_to_num(gap / (np.nanmax(gap, initial=0) or 1.0), nan=1.0) + 1e-12
    return np.where(wins, gap, -gap)


def _draw_region(ax: Axes, cut: Slice, gap: Floats, name: str, style: Style) -> None:
    outline = cut.outline(gap)
    ax.contourf(*outline, levels=[0, 2], colors=[style.tint], zorder=0.5).set_gid(f"region {name}")
    if (gap < 0).any():
        ax.contour(*outline, levels=[0], colors=INK, linewidths=0.9, zorder=2.6)

    # The name goes where the region is widest, as seen on the page.
    fractions = (np.arange(_RASTER) + 0.5) / _RASTER
    to_data = (ax.transScale + ax.transLimits).inverted()
    places = to_data.transform(np.column_stack([fractions, fractions])).T
    columns, rows = (
        axis.edges[1:-1].searchsorted(along) for axis, along in zip(cut.axes, places, strict=True)
    )
    inside = np.pad(cut.fill(gap)[np.ix_(rows, columns)] > 0, 1)
    room = np.asarray(distance_transform_edt(inside))[1:-1, 1:-1]
    if room.max() >= _ROOM:
        widest = np.argwhere(room == room.max())
        row, column = widest[len(widest) // 2]
        ax.text(
            places[0, column],
            places[1, row],
            literal(name),
            color=INK,
            fontsize="large" if room.max() > 4 * _ROOM else "small",
            ha="center",
            va="center",
            clip_on=True,
            path_effects=[withStroke(linewidth=3, foreground=style.tint)],
        )


def plot_against_truth(
    ranking: Ranking, means: Callable[[Mapping[str, Any]], pd.DataFrame]
) -> Figure:
    """The map, with the true means (one variable) or the true boundaries (two) drawn over it.

    `means` takes columns of points and returns a column per alternative.
    """
    samples = SampleMarks.of(ranking)
    (cut,) = View(ranking.space, None, {}, samples.sites).slices(single=True)
    canvas, legend = plot_map(ranking, [cut], samples, None)
    ax, truth = canvas.panels[0], means(cut.points)
    costs = -truth if ranking.maximize else truth
    if len(cut.axes) == 1:
        for name in truth.columns:
            ax.plot(*cut.outline(truth[name]), color=INK, linestyle="--", linewidth=1, zorder=4)
        legend.append(("true mean", Line2D([], [], color=INK, linestyle="--", linewidth=1)))
    else:
        # Each boundary is drawn from one side only, or two sets of dashes would fill each other in.
        for k, name in enumerate(costs.columns[:-1]):
            lead = costs.iloc[:, k + 1 :].min(axis=1) - costs[name]
            lead = lead.where(costs.iloc[:, k:].min(axis=1) == costs.min(axis=1))
            if lead.min() < 0 < lead.max():
                ax.contour(
                    *cut.outline(lead), [0], colors=INK, linestyles="--", linewidths=1.6, zorder=4
                )
        legend.append(("learned boundary", Line2D([], [], color=INK, linewidth=0.9)))
        legend.append(("true boundary", Line2D([], [], color=INK, linestyle="--", linewidth=1.6)))
    canvas.legend(legend)
    return canvas.figure
