"""How far each alternative is behind the choice, or under limits ahead of it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from krigo.arrays import Bools, Floats
from krigo.gp.normal import NINETY
from krigo.models.feasibility import SURE
from krigo.plots.canvas import INK, Canvas, Legend, series_styles
from krigo.plots.ranking.maps import draw_winners, none_key
from krigo.plots.slices import Slice, title_slices
from krigo.ranking import Ranking

_FAINT = 0.4
_RIVAL = 0.02  # the share of the inputs from which an alternative is one
_FOOT = 0.15  # the room below the lowest gap, for the strip, as a share of the range above it
_MOST_LINEAR = 5  # a gap further below zero than so many times the top needs a logarithmic axis


def plot_gaps(ranking: Ranking, slices: Sequence[Slice], ax: Axes | None) -> tuple[Canvas, Legend]:
    """The contenders set the top of the axis, and it reaches down to every negative gap.

    An alternative is faint where it is not sure to meet the limits. Only there can it be ahead.
    """
    tables = [_gaps(ranking, cut) for cut in slices]
    canvas = Canvas.grid(len(slices), ax, sharey=True)
    styles = series_styles(ranking.alternatives)
    for panel, cut, table in zip(canvas.panels, slices, tables, strict=True):
        cut.format_axes(panel)
        for (name, style), gap, reach, chance in zip(styles.items(), *table, strict=True):
            parts = [(chance >= SURE, 1.0, f"gap {name}")]
            if (chance < SURE).any():
                parts.append((chance < SURE, _FAINT, f"faint gap {name}"))
            for rows, alpha, gid in parts:
                own = np.where(rows, gap, np.nan)
                x, line = cut.outline(own)
                band = cut.outline(own - reach)[1], cut.outline(own + reach)[1]
                panel.fill_between(x, *band, color=style.colour, alpha=0.15 * alpha, linewidth=0)
                panel.plot(x, line, color=style.colour, linestyle=style.dash, alpha=alpha, gid=gid)
        draw_winners(panel, ranking, cut)
    wins = ranking.shares.to_numpy()[: len(styles)] >= _RIVAL
    _set_range(canvas.panels[0], wins, *np.concatenate(tables, axis=2))
    canvas.label_rows("worse than the choice by")
    title_slices(canvas, slices)
    legend: Legend = [(name, style.key(marker=False)) for name, style in styles.items()]
    if ranking.limits:
        legend.append(("faint: may break a limit", Line2D([], [], color=INK, alpha=_FAINT)))
    return canvas, legend + none_key(ranking)


def _gaps(ranking: Ranking, cut: Slice) -> Floats:
    """(3, alternatives, points): the gap, half its 90% interval, and the chance of feasibility."""
    gaps = ranking.gaps(cut.points)
    mean, sd = (gaps.xs(part, axis=1, level=1).to_numpy().T for part in ("mean", "sd"))
    return np.array([mean, NINETY * sd, ranking.predict_feasible(cut.points).to_numpy().T])


def _set_range(ax: Axes, wins: Bools, gap: Floats, reach: Floats, chance: Floats) -> None:
    is_rival = (reach > 0) & ~np.isnan(gap)
    is_contender = is_rival & (chance >= 1 - SURE)
    top = 1.5 * _usual_nearest(
        np.abs(gap) + reach, is_contender if is_contender.any() else is_rival
    )
    # One that wins elsewhere stays in sight, even if it is far behind on these slices.
    top = max(top, 1.2 * np.nanmin(gap[wins], axis=1).max(initial=0))
    lowest = (gap - reach)[gap < 0].min(initial=0.0)
    if lowest < -_MOST_LINEAR * top:
        # Linear up to a power of ten, so that there is a tick above zero.
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(top)), linscale=2)
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array([lowest, top]))
    (bottom,) = scale.inverted().transform(np.array([low - _FOOT * (high - low)]))
    ax.set_ylim(min(bottom, -0.4 * top), top)


def _usual_nearest(distance: Floats, counts: Bools) -> float:
    """The upper quartile, over the points, of the least distance that counts."""
    nearest = np.where(counts, distance, np.inf).min(0)[counts.any(0)]
    return float(np.quantile(nearest, 0.75)) if len(nearest) else 1.0
