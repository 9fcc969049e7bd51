"""A ranking's map beside the truth, for problems whose means are known."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from krigo.plots.palette import INK
from krigo.plots.ranking.maps import plot_map
from krigo.plots.ranking.samples import SampleMarks
from krigo.plots.slices import View
from krigo.ranking import Ranking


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
