"""The picture of a selection: its contenders, with their intervals and chances."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from krigo.checks import check_choice, check_count
from krigo.percentages import probability
from krigo.plots.canvas import BLUE, GREY, Canvas, literal
from krigo.ranking import Selection


def plot_selection(
    selection: Selection, kind: str = "contenders", *, most: int = 15, ax: Axes | None = None
) -> Figure:
    check_choice("kind", kind, ["contenders"])
    table = selection.contenders(check_count("most", most, least=1))
    canvas = Canvas.single(ax)
    (panel,), rows = canvas.panels, np.arange(len(table))
    if not canvas.borrowed:
        canvas.figure.set_figheight(1.2 + 0.28 * len(table))
    colours = [BLUE if name == selection.best else GREY for name in table.index]
    panel.hlines(rows, table["low"], table["high"], colours, linewidth=4, alpha=0.4, gid="interval")
    panel.scatter(table["mean"], rows, 30, colours, zorder=3, gid="mean")
    panel.set_yticks(rows, [literal(name) for name in table.index])
    chances = panel.secondary_yaxis("right")
    chances.set_yticks(rows, [probability(chance) for chance in table["probability"]])
    chances.set_ylabel("chance of being best")
    wins = "highest" if selection.maximize else "lowest"
    label = f"{literal(selection.measure)}, with its 90% interval ({wins} wins)"
    panel.set(xlabel=label, ylim=(len(table) - 0.5, -0.5))
    return canvas.figure
