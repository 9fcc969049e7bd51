"""Where a policy takes each action, date by date."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from krigo.arrays import Bools, Floats
from krigo.control import Policy, Stopping
from krigo.plots.canvas import Canvas, describe, literal, series_styles

Column = NDArray[Any]

_RESOLUTION = 240
_FEW = 40  # up to this many values are drawn one by one
_MODES = 3  # a number with no more values than this reads as a mode, not as a quantity
_PANELS = 6
_PATHS = 300


def plot_policy(
    policy: Policy,
    *,
    dates: int | Sequence[int] | None = None,
    variables: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw each action's region, and return the figure. What was not learned is left blank.

    Args:
        policy: What `krigo.solve` returned.
        dates: By default all for one variable, and a few for two.
        variables: One part of the state to draw against the date, with a panel for each number
            of rights or each mode; or two, with a panel for each date. By default, the first
            two quantities that `at` leaves open.
        at: Where to hold the rest. The default is the start, with rights free to be used.
        ax: A panel to draw on instead of a new figure. It gets one mode, or the middle date.
    """
    problem, seen, at = policy.problem, _values_met(policy), dict(at or {})
    asked = [variables] if isinstance(variables, str) else variables
    if unknown := [name for name in [*(asked or ()), *at] if name not in seen]:
        raise ValueError(f"unknown variable {unknown[0]!r}; the state has {list(seen)}")
    held = {name: value.item(0) for name, value in problem.columns(problem.origin[None]).items()}
    if isinstance(problem, Stopping):
        held["wait"], seen["wait"] = 0, seen["wait"] if "wait" in (asked or ()) else np.zeros(1)
    held |= at
    varying = [name for name, values in seen.items() if len(values) > 1]
    free = [name for name in varying if name not in at]
    modes = [name for name in free if _is_mode(policy, name, seen[name])]
    names = asked or [name for name in free if name not in modes][:2] or (free or [*seen])[:1]
    if not len(set(names)) == len(names) <= 2:
        raise ValueError(f"`variables` must name one or two distinct variables, got {variables!r}")
    days = _dates(policy, dates, every=len(names) == 1)
    sides = [_Side.of(policy, name, seen[name], days) for name in names]
    stated = {name: held[name] for name in seen if name in {*varying, *at} - {*names}}

    if len(sides) == 2:
        days = days if ax is None else [days[len(days) // 2]]
        canvas = Canvas.grid(len(days), ax, sharex=True, sharey=True)
        for panel, t in zip(canvas.panels, days, strict=True):
            _draw_actions(panel, policy, sides, _actions(policy, t, sides, held))
        headings = [{"date": t} for t in days]
    else:
        mode = next((name for name in modes if name not in names and ax is None), None)
        headings = [{mode: value} for value in _spread(seen[mode].tolist())] if mode else [{}]
        canvas = Canvas.grid(len(headings), ax, sharex=True, sharey=True)
        for panel, own in zip(canvas.panels, headings, strict=True):
            actions = np.column_stack([_actions(policy, t, sides, held | own) for t in days])
            _draw_actions(panel, policy, [_Side.stepped("date", np.array(days)), *sides], actions)
        stated = {name: value for name, value in stated.items() if name != mode}

    canvas.label_rows(literal(names[-1]))
    if len(headings) == 1:
        stated = headings[0] | stated
    else:
        for panel, heading in zip(canvas.panels, headings, strict=True):
            panel.set_title(describe(heading), fontsize="medium")
    canvas.title(f"at {describe(stated)}" if stated else "")
    canvas.legend([(name, Patch(color=colour)) for name, colour in _colours(policy).items()])
    return canvas.figure


class _Side(NamedTuple):
    """A part of the state along an axis, as cells. Labels lie at 0, 1, 2 and so on."""

    name: str
    values: Column
    edges: Floats

    @classmethod
    def of(cls, policy: Policy, name: str, seen: Column, dates: Sequence[int]) -> Self:
        if len(seen) <= _FEW or not _is_quantity(seen):
            return cls.stepped(name, seen)
        ranges = np.array([policy.extent(t)[name] for t in dates])
        values = np.linspace(ranges.min(), ranges.max(), _RESOLUTION)
        return cls.stepped(name, np.unique(values.round() if seen.dtype.kind == "i" else values))

    @classmethod
    def stepped(cls, name: str, values: Column) -> Self:
        places = values if _is_quantity(values) else np.arange(len(values))
        if len(places) == 1:
            return cls(name, values, places + np.array([-0.5, 0.5]))
        padded = np.pad(places, 1, mode="reflect", reflect_type="odd")
        return cls(name, values, (padded[:-1] + padded[1:]) / 2)

    def learned(self, extent: Mapping[str, tuple[float, float]]) -> Bools:
        low, high = extent.get(self.name, (-np.inf, np.inf))
        return np.asarray((self.edges[1:] >= low) & (self.edges[:-1] <= high))

    def format_axis(self, ax: Axes, side: Literal["x", "y"]) -> None:
        axis = ax.xaxis if side == "x" else ax.yaxis
        if not _is_quantity(self.values):
            axis.set_ticks(range(len(self.values)), map(literal, self.values))
        elif self.values.dtype.kind == "i":
            axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def _values_met(policy: Policy) -> dict[str, Column]:
    """Pilot paths also meet the modes and stocks that the policy itself keeps away from."""
    pilot = policy.problem.pilot(_PATHS, np.random.default_rng(0))
    columns = policy.problem.columns(np.concatenate([states for states, _ in pilot]))
    # Sums of the same steps in another order differ by rounding.
    return {
        name: np.unique(values.round(12) if values.dtype.kind == "f" else values)
        for name, values in columns.items()
    }


def _is_quantity(values: Column) -> bool:
    return values.dtype.kind in "if"


def _is_mode(policy: Policy, name: str, values: Column) -> bool:
    if isinstance(policy.problem, Stopping):
        return name in ("rights", "wait")
    return not _is_quantity(values) or len(values) <= _MODES


def _dates(policy: Policy, dates: int | Sequence[int] | None, *, every: bool) -> list[int]:
    if dates is not None:
        if not (chosen := np.unique(dates).tolist()):
            raise ValueError("`dates` must have at least one date")
        return list(chosen)
    # At date 0 only the start was learned.
    later = list(range(1, policy.problem.stages)) or [0]
    return later if every else _spread(later[(len(later) - 1) // _PANELS :])


def _spread(values: list[Any]) -> list[Any]:
    """As many as there are panels for, from the first to the last."""
    picks = np.linspace(0, len(values) - 1, min(len(values), _PANELS))
    return [values[round(pick)] for pick in picks]


def _actions(policy: Policy, t: int, sides: Sequence[_Side], held: Mapping[str, Any]) -> Floats:
    """The number of the action in each cell, or NaN. Rows follow the last side."""
    learned = np.all(np.meshgrid(*(side.learned(policy.extent(t)) for side in sides)), axis=0)
    mesh = np.meshgrid(*(side.values for side in sides))
    shown = {side.name: values[learned] for side, values in zip(sides, mesh, strict=True)}
    chosen = policy.act(t, {**held, **shown})
    numbers = np.full(learned.shape, np.nan)
    numbers[learned] = (chosen[:, None] == np.array(policy.problem.actions)).argmax(1)
    return numbers


def _colours(policy: Policy) -> dict[str, Any]:
    """Regions have no dashes to tell them apart once colours repeat, so those are pale."""
    each = series_styles(policy.problem.actions).items()
    return {name: style.colour if style.dash == "solid" else style.tint for name, style in each}


def _draw_actions(ax: Axes, policy: Policy, sides: Sequence[_Side], actions: Floats) -> None:
    x, y = sides
    colours = ListedColormap(list(_colours(policy).values()))
    ax.pcolormesh(
        x.edges, y.edges, actions, cmap=colours, vmin=-0.5, vmax=colours.N - 0.5, rasterized=True
    )
    x.format_axis(ax, "x")
    y.format_axis(ax, "y")
    if ax.get_xticklabels():
        ax.set_xlabel(literal(x.name))
