"""Where the sampling rule would go next."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from krigo.plots.canvas import Canvas, Legend, literal
from krigo.plots.palette import looks
from krigo.plots.slices import Slice, title_slices
from krigo.ranking import Ranking


def plot_scores(
    ranking: Ranking, slices: Sequence[Slice], ax: Axes | None
) -> tuple[Canvas, Legend]:
    if len(slices[0].axes) == 2:
        return _over_plane(ranking, slices[0], ax), []

    # Scores come first, so that a rule without any leaves no empty figure behind.
    tables = [ranking.scores(cut.points) for cut in slices]
    canvas = Canvas.grid(len(slices), sharey=True) if ax is None else Canvas.single(ax)
    styles = looks(ranking.alternatives)
    for panel, cut, scores in zip(canvas.panels, slices, tables, strict=True):
        cut.dress(panel)
        for name, look in styles.items():
            panel.plot(*cut.outline(scores[name]), color=look.colour, linestyle=look.dash)
    canvas.label_rows(f"{ranking.rule} score")
    title_slices(canvas, slices)
    return canvas, [(name, look.key(marker=False)) for name, look in styles.items()]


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
        cut.dress(panel)
        mesh = panel.pcolormesh(
            x.edges, y.edges, cut.fill(scores[name]), norm=shared, cmap="viridis", rasterized=True
        )
        panel.set_title(literal(name), fontsize="medium")
        panel.set_ylabel("")
    canvas.label_rows(literal(y.name))
    canvas.figure.colorbar(mesh, ax=canvas.panels, label=f"{ranking.rule} score", aspect=30)
    title_slices(canvas, [cut])
    return canvas
