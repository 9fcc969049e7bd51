"""Colours and marks that tell series apart, also for readers who are colour-blind."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

from matplotlib.colors import to_rgb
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


@dataclass(frozen=True)
class Look:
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


def looks(names: Sequence[str]) -> dict[str, Look]:
    dashes = cycle(dash for dash in _DASHES for _ in _COLOURS)
    return dict(zip(names, map(Look, cycle(_COLOURS), cycle(_MARKERS), dashes), strict=False))
