"""The regions of a plane that each alternative wins."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from scipy.ndimage import distance_transform_edt

from krigo.arrays import Bools, Floats
from krigo.plots.canvas import Legend
from krigo.plots.palette import INK, Look, looks
from krigo.plots.ranking.samples import Samples
from krigo.plots.slices import Slice
from krigo.plots.text import literal
from krigo.ranking import Ranking

_SURE = 0.95
_SHADE = 0.16
# The side of the raster on which a region's widest part is sought, and the least room for a name.
_RASTER = 100
_ROOM = 2.5


def draw_regions(ax: Axes, ranking: Ranking, cut: Slice, samples: Samples) -> Legend:
    """Tint and name the regions, shade where the winner is in doubt, and mark the samples."""
    prediction = ranking.predict(cut.points)
    means = np.column_stack([prediction[name, "mean"] for name in ranking.alternatives])
    costs = -means if ranking.maximize else means
    chosen = ranking.choose(cut.points)
    near = cut.near(samples.sites)
    x, y = (axis.place(samples.sites[:, axis.index]) for axis in cut.axes)
    cut.dress(ax)

    legend: Legend = []
    for k, (name, look) in enumerate(looks(ranking.alternatives).items()):
        legend.append((name, look.key(line=False)))
        samples.scatter(ax, x, y, near & (samples.alternatives == name), look)
        if (wins := chosen == name).any():
            _draw_region(ax, cut, _signed_gap(costs, k, wins), name, look)

    # The contour lies between grid points, where the chance of being best passes the level.
    doubt = _SURE - ranking.probabilities(cut.points).to_numpy().max(axis=1)
    ax.contourf(*cut.outline(doubt), levels=[0, 1], colors=INK, alpha=_SHADE).set_gid("doubt")
    return [*legend, (f"under {_SURE:.0%} sure", Patch(color=INK, alpha=_SHADE, linewidth=0))]


def _signed_gap(costs: Floats, k: int, wins: Bools) -> Floats:
    """Positive exactly where k wins, and smooth through zero, which makes smooth boundaries."""
    gap: Floats = np.abs(np.delete(costs, k, axis=1).min(axis=1) - costs[:, k])
    gap = gap / (gap.max() or 1.0) + 1e-12
    return np.where(wins, gap, -gap)


def _draw_region(ax: Axes, cut: Slice, gap: Floats, name: str, look: Look) -> None:
    outline = cut.outline(gap)
    ax.contourf(*outline, levels=[0, 2], colors=[look.tint], zorder=0.5).set_gid(f"region {name}")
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
            path_effects=[withStroke(linewidth=3, foreground=look.tint)],
        )
