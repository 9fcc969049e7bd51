"""One variable of a space, laid along one axis of a plot."""

import math
from textwrap import wrap
from typing import Literal

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from krigo.arrays import Floats, Ints
from krigo.plots.canvas import CHOICES, literal
from krigo.space import Choice, Space
from krigo.space.columns import Numeric

# Up to this many values are drawn one by one; more read as a continuum.
_FEW = 30
_MOST_ACROSS = 30  # characters that fit side by side under a panel
_MOST_SLANTED = 8
_LABEL_WIDTH, _LABEL_LINES = 40, 3


class Axis:
    """Numbers lie at their own values. Choices, and a constant, lie at 0, 1, 2 and so on.

    Attributes:
        encoded: The values at which to evaluate, as the space encodes them.
        positions: Where those lie on the plot.
        stepped: Whether the values are few enough to be drawn apart.
        unordered: Whether they are choices in no order, which no line may join.
    """

    def __init__(self, space: Space, name: str, resolution: int, heading: str = "") -> None:
        self.name, self.heading = name, heading or name
        self.index = space.names.index(name)
        self._column = column = space.columns[self.index]
        variable = space.variables[name]
        listed = isinstance(variable, Choice) or column.size == 1
        self.unordered = isinstance(variable, Choice) and not variable.ordered
        self._numeric = column if isinstance(column, Numeric) and not listed else None
        self.stepped = listed or column.size <= _FEW
        self.encoded = space.axis(name, int(column.size) if self.stepped else resolution)
        self.positions = self.place(self.encoded)

    def place(self, encoded: Floats) -> Floats:
        """Where encoded values lie on the plot."""
        if self._numeric:
            return np.asarray(self._numeric.scale.decode(encoded))
        return np.interp(encoded, self.encoded, np.arange(len(self.encoded)))

    def beside(self, encoded: Floats, offset: float) -> Floats:
        """The places of encoded values, moved by a fraction of a step if the axis has steps."""
        if not self.stepped:
            return self.place(encoded)
        steps = np.interp(encoded, self.encoded, np.diff(self.edges))
        return np.asarray(self.place(encoded) + offset * steps)

    @property
    def edges(self) -> Floats:
        """The ends of the cells that surround the positions."""
        if self._numeric:
            between = (self.encoded[:-1] + self.encoded[1:]) / 2
            return self.place(np.concatenate([[0.0], between, [1.0]]))
        return np.arange(-0.5, len(self.encoded), dtype=np.float64)

    @property
    def labels(self) -> list[str]:
        """Of the choices, with long ones on several lines."""
        if self._numeric:
            return []
        return [_label(str(value)) for value in self._column.decode(self.encoded)]

    @property
    def crowded(self) -> bool:
        """Whether the labels would overlap side by side."""
        return len(labels := self.labels) * max(map(len, labels), default=0) > _MOST_ACROSS

    def nodes(self) -> tuple[Floats, Ints]:
        """Places for a line or contour to pass through, and the index of the value at each.

        A stepped axis repeats each value at both ends of its cell, which keeps the cell flat.
        """
        indices = np.arange(len(self.encoded))
        if self.stepped:
            return self.edges.repeat(2)[1:-1], indices.repeat(2)
        return self.positions, indices

    def format_axis(self, ax: Axes, side: Literal["x", "y"]) -> None:
        """Set the scale, limits, ticks and label of one side of a panel."""
        axis = ax.xaxis if side == "x" else ax.yaxis
        set_scale = ax.set_xscale if side == "x" else ax.set_yscale
        numeric = self._numeric
        if numeric is None:
            labels = self.labels
            axis.set_ticks(self.positions, labels)
            axis.set_gid(CHOICES)
            if self.crowded:
                axis.set_tick_params(labelsize="small")
            is_slanted = len(labels) <= _MOST_SLANTED and "\n" not in "".join(labels)
            turn = {"rotation": 40} if is_slanted else {"rotation": 90, "va": "center"}
            for label in axis.get_ticklabels() if self.crowded and side == "x" else []:
                label.set(ha="right", rotation_mode="anchor", **turn)
        elif numeric.scale.log:
            if numeric.scale.shift:
                set_scale("function", functions=(_log1p, np.expm1))
            else:
                set_scale("log")
            if ticks := _plain_log_ticks(numeric.low, numeric.high, numeric.whole):
                axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
                axis.set_minor_locator(ticker.NullLocator())
        elif numeric.size <= 8:
            axis.set_ticks(self.positions)
        elif numeric.whole:
            axis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        places, _ = self.nodes()
        ax.set(**{f"{side}lim": (places[0], places[-1]), f"{side}label": literal(self.heading)})


def _label(text: str) -> str:
    """The middle of a very long name is left out, since related names differ at their ends."""
    lines = wrap(text, _LABEL_WIDTH) if len(text) > _LABEL_WIDTH else [text]
    if len(lines) > _LABEL_LINES:
        lines = [*lines[: _LABEL_LINES - 1], f"…{text[1 - _LABEL_WIDTH :]}"]
    return literal("\n".join(lines))


def _log1p(values: Floats) -> Floats:
    # Matplotlib also transforms places beyond the limits, which never go below −0.5.
    return np.log1p(np.maximum(values, -0.9))


def _plain_log_ticks(low: float, high: float, whole: bool) -> list[float]:
    """Round numbers in the range, or none if Matplotlib's own powers of ten will serve."""
    first, last = math.log10(low or 1.0), math.log10(high)
    if last - first >= 3 and low > 0:
        return []
    digits = (1, 2, 5) if last - first <= 2 else (1, 3) if last - first <= 3 else (1,)
    decades = range(math.floor(first), math.ceil(last) + 1)
    ticks = [0.0] + [float(f"{digit}e{power}") for power in decades for digit in digits]
    if sum(low <= tick <= high for tick in ticks) < 3:
        ticks = list(ticker.MaxNLocator(5, integer=whole).tick_values(low, high))
    return [tick for tick in ticks if low <= tick <= high]
