"""Which alternative wins where: surfaces along a line, or regions over a plane."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

from krigo.gp.normal import NINETY
from krigo.plots.canvas import Canvas, Legend
from krigo.plots.palette import GREY, INK, looks
from krigo.plots.ranking.regions import draw_regions
from krigo.plots.ranking.samples import Samples
from krigo.plots.slices import Slice, title_slices
from krigo.plots.text import literal
from krigo.ranking import Ranking

_STRIP = 0.065  # of the panel's height
_LETTERS_PER_INCH = 13


def plot_map(
    ranking: Ranking, slices: Sequence[Slice], samples: Samples, ax: Axes | None
) -> tuple[Canvas, Legend]:
    if len(slices[0].axes) == 2:
        canvas = Canvas.single(ax)
        title_slices(canvas, slices)
        return canvas, draw_regions(canvas.panels[0], ranking, slices[0], samples)

    if ax is not None:
        canvas = Canvas.single(ax)
    elif len(slices) == 1:
        canvas = Canvas.stack([3.2, 1])
    else:
        canvas = Canvas.grid(len(slices), sharey=True)
    for panel, cut in zip(canvas.panels, slices, strict=False):
        _draw_surfaces(panel, ranking, cut, samples)
    canvas.label_rows(f"mean ({'highest' if ranking.maximize else 'lowest'} wins)")
    if len(canvas.panels) > len(slices):
        _draw_local_loss(canvas.panels[1], ranking, slices[0])
        canvas.panels[0].label_outer()
        canvas.figure.align_ylabels()
    title_slices(canvas, slices)
    legend: Legend = [(name, look.key()) for name, look in looks(ranking.alternatives).items()]
    return canvas, [*legend, ("90% interval", Patch(color=GREY, alpha=0.25, linewidth=0))]


def _draw_surfaces(ax: Axes, ranking: Ranking, cut: Slice, samples: Samples) -> None:
    (axis,) = cut.axes
    prediction = ranking.predict(cut.points)
    near = cut.near(samples.sites)
    count = len(ranking.alternatives)
    cut.dress(ax)
    for k, (name, look) in enumerate(looks(ranking.alternatives).items()):
        mean = cut.fill(prediction[name, "mean"])
        reach = NINETY * cut.fill(prediction[name, "sd"])
        offset = 0.7 * ((k + 0.5) / count - 0.5)
        x = axis.beside(axis.encoded, offset)
        if axis.stepped:
            ax.vlines(
                x, mean - reach, mean + reach, look.colour, alpha=0.3, linewidth=min(9, 36 / count)
            )
            ax.plot(x, mean, color=look.colour, marker=look.marker, ls="none", mec=INK, zorder=3)
        else:
            # Many bands would add up to a dark blur.
            alpha = min(0.2, 1.2 / count)
            ax.fill_between(x, mean - reach, mean + reach, color=look.colour, alpha=alpha, lw=0)
            ax.plot(x, mean, color=look.colour, linestyle=look.dash, linewidth=1.8, zorder=3)
        places = axis.beside(samples.sites[:, axis.index], offset)
        samples.scatter(ax, places, samples.values, near & (samples.alternatives == name), look)
    ax.set_ymargin(0.11)
    _draw_winners(ax, ranking, cut)


def _draw_winners(ax: Axes, ranking: Ranking, cut: Slice) -> None:
    """A strip along the foot of the panel, with the winner's name wherever that fits."""
    edges = cut.axes[0].edges
    to_panel = (ax.transScale + ax.transLimits).transform
    across = to_panel(np.column_stack([edges, np.ones_like(edges)]))[:, 0].clip(0, 1)
    letters = _LETTERS_PER_INCH * ax.bbox.width / ax.figure.dpi
    chosen = ranking.choose(cut.points)
    for name, look in looks(ranking.alternatives).items():
        wins = cut.fill(chosen == name) == 1
        runs = np.flatnonzero(np.diff(wins, prepend=False, append=False)).reshape(-1, 2)
        for left, right in across[runs]:
            strip = Rectangle((left, 0), right - left, _STRIP, facecolor=look.tint, gid=name)
            ax.add_artist(strip).set(transform=ax.transAxes, edgecolor="white")
            if (right - left) * letters > len(name):
                place = (left + right) / 2, _STRIP / 2
                ax.text(
                    *place, literal(name), size=8, ha="center", va="center", transform=ax.transAxes
                )


def _draw_local_loss(ax: Axes, ranking: Ranking, cut: Slice) -> None:
    x, loss = cut.outline(ranking.local_loss(cut.points))
    cut.dress(ax)
    ax.fill_between(x, loss, color=GREY, alpha=0.3, linewidth=0)
    ax.plot(x, loss, color=GREY, linewidth=1.2)
    ax.set(ylabel="local loss", ylim=(0.0, 1.1 * np.nanmax(loss) or 1.0))
