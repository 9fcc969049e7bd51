"""The pictures of a ranking."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from krigo.plots.ranking.charts import plot_fit, plot_loss, plot_order, plot_scores
from krigo.plots.ranking.contest import contest_view
from krigo.plots.ranking.gaps import plot_gaps
from krigo.plots.ranking.maps import plot_map
from krigo.plots.ranking.samples import SampleMarks
from krigo.plots.slices import View
from krigo.ranking import Ranking

_COARSE = 61  # a score costs a hundred times what a prediction does


def plot_ranking(
    ranking: Ranking,
    kind: str = "map",
    *,
    variables: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a ranking, and return the figure.

    Args:
        ranking: What `krigo.rank` returned.
        kind: "map" shows which alternative wins where: their means with 90% bands along one
            variable, or their regions over two. "gap" shows how far each is behind the choice,
            along each variable; under limits, one that may break them is faint, and below zero
            if it is better. "score" shows where the rule would sample next,
            "order" where it sampled in turn, "loss" how the expected loss fell, and "fit" how well
            the models predict each site from the others.
        variables: The variables to show. By default, the one or two that `at` leaves open, or
            else all, or of over four those that move the winner. More than two get a panel each.
        at: Where to hold the variables that are not shown. The default is mid-range, or the first
            choice; in over two inputs, a typical point at which the main rival wins.
        ax: A panel to draw on instead of a new figure. It gets the main panel only: two
            leading variables, the highest score over a plane, or the first variable's order.
    """
    samples = SampleMarks.of(ranking)
    single = ax is not None
    view = partial(contest_view, ranking, variables, at or {}, samples.sites, single=single)
    match kind:
        case "map":
            canvas, legend = plot_map(ranking, view().slices(single=single), samples, ax)
        case "gap":
            lines = view().lines()
            canvas, legend = plot_gaps(ranking, lines if ax is None else lines[:1], ax)
        case "score":
            slices = replace(
                view(), plane_resolution=_COARSE, line_resolution=2 * _COARSE - 1
            ).slices(single=single)
            canvas, legend = plot_scores(ranking, slices, ax)
        case "order":
            names = View(ranking.space, variables, at or {}, samples.sites).names
            canvas, legend = plot_order(ranking, names, samples, ax)
        case "loss":
            canvas, legend = plot_loss(ranking, ax), []
        case "fit":
            canvas, legend = plot_fit(ranking, ax)
        case _:
            raise ValueError(
                f"kind must be 'map', 'gap', 'score', 'order', 'loss' or 'fit', got {kind!r}"
            )
    canvas.make_room()
    if legend:
        canvas.legend(legend)
    return canvas.figure
