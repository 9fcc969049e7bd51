"""How well a ranking's models predict each site from the others."""

import numpy as np
from matplotlib.axes import Axes

from krigo.gp.normal import FAR, NINETY
from krigo.plots.canvas import Canvas, Legend
from krigo.plots.palette import BLUE, GREY, RED
from krigo.plots.text import literal
from krigo.ranking import Ranking

_GOLDEN = 0.618034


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
