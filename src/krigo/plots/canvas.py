"""What all pictures share: the figure and its panels, colour-blind-safe colours, and text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from textwrap import fill

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.typing import LineStyleType

INK = "#222222"
GREY = "#777777"
BLUE, RED, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"

# Okabe and Ito's colours without yellow and black, then Paul Tol's indigo. No larger set stays
# distinct for every reader, so further series differ in dash and marker instead.
_COLOURS = (BLUE, RED, GREEN, ORANGE, "#CC79A7", "#56B4E9", "#332288")
_MARKERS = ("o", "^", "s", "D", "v", "P", "X", "<", ">", "*")
_DASHES: tuple[LineStyleType, ...] = ("solid", "dashed", "dotted", "dashdot")
Legend = list[tuple[str, Artist]]

_SIZE = (7.6, 4.6)  # inches
_PANEL = (3.0, 2.4)
_LEGEND_ROWS = 22
_LINE, _GAP = 0.14, 0.05  # inches, for a line of a label, and between labels
_SURROUND = (3.0, 1.2)  # inches across and down, for the legend, a colour bar and titles
CHOICES = "choices"  # the gid of an axis that has a label for each


@dataclass(frozen=True)
class Style:
    """How one series is drawn."""

    colour: str
    marker: str
    dash: LineStyleType

    @property
    def tint(self) -> tuple[float, float, float]:
        """A pale version of the colour, on which marks stay visible."""
        red, green, blue = (0.72 + 0.28 * part for part in to_rgb(self.colour))
        return red, green, blue

    def key(self, *, line: bool = True, marker: bool = True) -> Line2D:
        """The series' entry in a legend."""
        return Line2D(
            [],
            [],
            color=self.colour,
            linestyle=self.dash if line else "none",
            marker=self.marker if marker else "none",
            markersize=5,
        )


def series_styles(names: Sequence[str]) -> dict[str, Style]:
    dashes = cycle(dash for dash in _DASHES for _ in _COLOURS)
    return dict(zip(names, map(Style, cycle(_COLOURS), cycle(_MARKERS), dashes), strict=False))


@dataclass(frozen=True)
class Canvas:
    figure: Figure
    panels: list[Axes]
    borrowed: bool = False  # whether the panel is the user's own

    @classmethod
    def single(cls, ax: Axes | None) -> "Canvas":
        if ax is None:
            return cls.stack([1])
        figure = ax.figure
        while isinstance(figure, SubFigure):
            figure = figure.figure
        return cls(figure, [ax], borrowed=True)

    @classmethod
    def stack(cls, heights: list[float]) -> "Canvas":
        """Panels above one another, which share their horizontal axis."""
        figure = plt.figure(figsize=_SIZE, layout="constrained")
        panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)
        return cls._tidied(figure, list(panels.flat))

    @classmethod
    def grid(
        cls, count: int, ax: Axes | None = None, *, sharex: bool = False, sharey: bool = False
    ) -> "Canvas":
        """Panels in reading order, or only the user's `ax`."""
        if count == 1 or ax is not None:
            return cls.single(ax)
        columns = count if count <= 3 else math.ceil(math.sqrt(count))
        rows = math.ceil(count / columns)
        size = (_PANEL[0] * columns + 1.4, _PANEL[1] * rows + 0.8)
        figure = plt.figure(figsize=size, layout="constrained")
        panels = list(figure.subplots(rows, columns, sharex=sharex, sharey=sharey).flat)
        for spare in panels[count:]:
            spare.remove()
        for lowest in panels[count - columns : count]:
            lowest.tick_params(labelbottom=True)
        return cls._tidied(figure, panels[:count])

    @classmethod
    def table(cls, rows: int, columns: int, *, sharey: bool) -> "Canvas":
        """Panels in reading order, whose rows may each share a vertical axis."""
        size = (max(_SIZE[0], _PANEL[0] * columns + 1.4), _PANEL[1] * rows + 0.8)
        figure = plt.figure(figsize=size, layout="constrained")
        panels = figure.subplots(rows, columns, sharey="row" if sharey else "none", squeeze=False)
        return cls._tidied(figure, list(panels.flat))

    @classmethod
    def listing(cls, labels: Sequence[Sequence[str]], columns: int) -> "Canvas":
        """Panels in order down each column. Each row is high enough for its list of labels."""
        heights = [max(_length(own), 0.6 if own else 1.3) for own in labels]
        size = (_SIZE[0] + 2.0 * (columns - 1), sum(heights) + 0.6 * len(heights) + _SURROUND[1])
        figure = plt.figure(figsize=size, layout="constrained")
        panels = figure.subplots(len(heights), columns, squeeze=False, height_ratios=heights)
        return cls._tidied(figure, list(panels.T.flat))

    @classmethod
    def _tidied(cls, figure: Figure, panels: list[Axes]) -> "Canvas":
        for panel in panels:
            panel.spines[["top", "right"]].set_visible(False)
        return cls(figure, panels)

    def make_room(self) -> None:
        """Enlarge the figure, if it is ours, until the labels of choices fit."""
        for panel in [] if self.borrowed else self.panels:
            place = panel.get_subplotspec()
            rows, columns = place.get_geometry()[:2] if place else (1, 1)
            (across, below), (down, beside) = _room(panel.xaxis), _room(panel.yaxis)
            width = columns * max(across, _PANEL[0] - 1) + beside + _SURROUND[0]
            height = rows * (max(down, _PANEL[1] - 1) + below) + _SURROUND[1]
            if across or down:
                size = np.maximum(self.figure.get_size_inches(), [width, height])
                self.figure.set_size_inches(*size)

    def label_rows(self, text: str) -> None:
        """Label the vertical axis of the first panel in each row."""
        for panel in self.panels:
            place = panel.get_subplotspec()
            if self.borrowed or (place and place.is_first_col()):
                panel.set_ylabel(text)

    def title(self, text: str) -> None:
        if len(self.panels) == 1:
            self.panels[0].set_title(text, loc="left", fontsize="medium")
        elif text:
            self.figure.suptitle(text, fontsize="medium")

    def legend(self, entries: Legend) -> None:
        """A legend beside the panels, or within one that belongs to the user's own layout."""
        labels, keys = zip(*entries, strict=True)
        blanks = [""] * len(labels)
        columns = math.ceil(len(labels) / _LEGEND_ROWS)
        if self.borrowed:
            legend = self.panels[0].legend(keys, blanks, ncols=columns, fontsize="small")
        else:
            legend = self.figure.legend(
                keys,
                blanks,
                ncols=columns,
                fontsize="small",
                loc="outside right center",
                frameon=False,
            )
        # Set afterwards, as older Matplotlib drops a label that starts with an underscore.
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(literal(label))


def _length(labels: Sequence[str]) -> float:
    """Inches along an axis, for evenly spaced labels that are written across it."""
    lines = max((label.count("\n") + 1 for label in labels), default=0)
    return len(labels) * (_LINE * lines + _GAP)


def _room(axis: Axis) -> tuple[float, float]:
    """The inches that an axis's labels of choices need along it, and away from it."""
    labels = axis.get_ticklabels() if axis.get_gid() == CHOICES else []
    away = 0 if axis is axis.axes.yaxis else 1
    depth = max((label.get_window_extent().size[away] for label in labels), default=0.0)
    return _length([label.get_text() for label in labels]), depth / axis.figure.dpi


def literal(text: object) -> str:
    """Text that shows as typed: Matplotlib would set what lies between two `$` as a formula."""
    return str(text).replace("$", r"\$")


def describe(
    values: Mapping[str, object], width: int = 70, headings: Mapping[str, str] | None = None
) -> str:
    """`a = 1, b = 0.25`, in lines of about `width` characters."""
    texts = {name: f"{v:.4g}" if isinstance(v, float) else v for name, v in values.items()}
    pairs = (f"{(headings or {}).get(name, name)} = {text}" for name, text in texts.items())
    # Lines break between pairs only, since `fill` does not break at a no-break space.
    text = ", ".join(pair.replace(" ", "\N{NO-BREAK SPACE}") for pair in pairs)
    wrapped = fill(text, width, break_long_words=False, break_on_hyphens=False)
    return literal(wrapped.replace("\N{NO-BREAK SPACE}", " "))
