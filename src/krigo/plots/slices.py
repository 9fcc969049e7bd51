"""Lines and planes through a space, on which a model is evaluated to be drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from krigo.arrays import Bools, Floats
from krigo.plots.axis import Axis
from krigo.plots.canvas import Canvas, describe
from krigo.space import Params, Space

# Lets a part that is absent take a share when no other can.
_LEAST_WEIGHT = 1e-3
# A sample belongs to a slice if every hidden variable is within this share of its range.
_THICKNESS = 0.1
# The ends of a choice's bar, and a break before the next.
_BAR = np.array([-0.3, 0.3, 0.5])


class Balance:
    """Moves hidden variables, in proportion to their size, to make up for those that are shown.

    Attributes:
        moving: The variables that do so.
        complete: Whether they can keep every equality, however the shown ones vary.
    """

    def __init__(self, space: Space, shown: Bools, pinned: Bools) -> None:
        none = np.empty((0, space.dimension)), np.empty(0), np.empty(0)
        matrix, low, high = space.linear_system() or none
        a = matrix[low == high]
        scale = np.abs(a).max(axis=1).clip(min=np.finfo(float).tiny)
        self._space, self._a, self._b = space, a / scale[:, None], low[low == high] / scale
        disturbed = a[:, shown | pinned].any(axis=1)
        self.moving: Bools = a[disturbed].any(axis=0) & ~shown & ~pinned
        self.complete = _rank(self._a * self.moving) == _rank(self._a * (self.moving | shown))

    def __call__(self, x: Floats, through: Floats) -> Floats:
        x, columns = x.copy(), np.flatnonzero(self.moving)
        # Each takes its share in turn, so that later ones absorb its rounding. A second pass
        # gives the earlier ones what a bound kept the last from taking.
        for left in [*(columns[k:] for k in range(len(columns))), *columns[:, None]]:
            j = left[0]
            root = np.sqrt(through[left].clip(min=0) + _LEAST_WEIGHT)
            # step = √W (A √W)⁺ (b − A x), the shortest in the norm that W⁻¹ gives
            share = root[0] * np.linalg.pinv(self._a[:, left] * root)[0]
            moved = x[:, j] + (self._b - x @ self._a.T) @ share
            x[:, j] = self._space.columns[j].snap(moved.clip(0, 1))
        return x


def _rank(matrix: Floats) -> int:
    return int(np.linalg.matrix_rank(matrix)) if matrix.size else 0


class Slice:
    """A grid over one or two variables, with the others held at an encoded point.

    Attributes:
        axes: The variables that vary.
        points: The grid's feasible points, as columns in the user's units.
        held: The values of the other variables, where they could have been different.
        balancing: Other variables that move to keep an equality. Those `pinned` do not.
    """

    def __init__(
        self,
        space: Space,
        names: Sequence[str],
        through: Floats,
        pinned: Sequence[str],
        resolution: int,
        headings: Mapping[str, str],
    ) -> None:
        self.headings = headings
        self._shown = np.isin(space.names, names)
        self._balance = Balance(space, self._shown, np.isin(space.names, pinned))
        self.axes = [Axis(space, name, resolution, headings.get(name, "")) for name in names]
        mesh = np.meshgrid(*(axis.encoded for axis in self.axes))
        x = np.tile(through, (mesh[0].size, 1))
        for axis, values in zip(self.axes, mesh, strict=True):
            x[:, axis.index] = values.ravel()
        x = space.snap(self._balance(x, through))

        self._space, self._through = space, through
        self._hidden = space.free & space.active(x).any(axis=0) & ~self._shown
        self.balancing = [space.names[j] for j in np.flatnonzero(self._balance.moving)]
        self.held: Params = {
            column.name: column.decode_one(float(value))
            for column, value, hidden in zip(space.columns, through, self._hidden, strict=True)
            if hidden and column.name not in self.balancing
        }
        self._feasible = space.feasible(x).reshape(mesh[0].shape)
        self.points = space.decode(x[self._feasible.ravel()])

    @property
    def empty(self) -> bool:
        return not self._feasible.any()

    def fill(self, values: ArrayLike) -> Floats:
        """Values at `points` as a grid, NaN where infeasible. Its rows follow the second axis."""
        grid = np.full(self._feasible.shape, np.nan)
        grid[self._feasible] = values
        return grid

    def outline(self, values: ArrayLike) -> tuple[Floats, ...]:
        """The coordinates and grid to give to `plot`, `fill_between` or `contour`.

        Along a line, unordered choices get a bar each.
        """
        if len(self.axes) == 1 and self.axes[0].unordered:
            bars = self.fill(values)[:, None] * [1, 1, np.nan]
            return (self.axes[0].positions[:, None] + _BAR).ravel(), bars.ravel()
        places, indices = zip(*(axis.nodes() for axis in self.axes), strict=True)
        return *places, self.fill(values)[np.ix_(*reversed(indices))]

    def near(self, sites: Floats) -> Bools:
        """Which encoded sites lie close enough to be drawn on the slice."""
        beside = self._balance(np.where(self._shown, sites, self._through), self._through)
        apart = (np.abs(sites - beside) > _THICKNESS) & self._space.active(sites)
        return np.asarray(~apart[:, self._hidden].any(axis=1))

    def shows(self, sites: Floats) -> Bools:
        """Which encoded sites have a place on the axes: those where their variables are active."""
        return np.asarray(self._space.active(sites)[:, self._shown].all(axis=1))

    def format_axes(self, ax: Axes) -> None:
        self.axes[0].format_axis(ax, "x")
        if len(self.axes) == 2:
            self.axes[1].format_axis(ax, "y")


@dataclass(frozen=True)
class View:
    """The part of a space that the user asked to see.

    Attributes:
        variables: The name or names to show, or None to choose them here.
        at: Values for hidden variables. The rest are held at the centre.
        sites: Encoded points that were sampled, to fall back on if the centre is infeasible.
        centre: An encoded point. By default it is mid-range, or at the first choice.
    """

    space: Space
    variables: str | Sequence[str] | None
    at: Mapping[str, Any]
    sites: Floats
    centre: Floats | None = None
    plane_resolution: int = 161
    line_resolution: int = 601
    headings: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in [*self._asked, *self.at]:
            if name not in self.space.names:
                raise ValueError(
                    f"unknown variable {name!r}; the space has {list(self.space.names)}"
                )
        if self.variables is not None and not 0 < len(set(self._asked)) == len(self._asked):
            raise ValueError(f"`variables` must name distinct variables, got {self.variables!r}")

    @property
    def names(self) -> list[str]:
        """Those asked for; else the one or two that `at` leaves open; else all that can vary."""
        if self._asked:
            return self._asked
        free = [name for name, free in zip(self.space.names, self.space.free, strict=True) if free]
        left = [name for name in free if name not in self.at]
        return left if len(left) in (1, 2) else free or list(self.space.names[:1])

    @property
    def pinned(self) -> dict[int, float]:
        """What `at` gives, encoded and by column."""
        return {
            self.space.names.index(name): self._encode(name, value)
            for name, value in self.at.items()
            if value is not None or self.space.variables[name].when is None
        }

    @property
    def middle(self) -> Floats:
        """The centre, with a value for every variable."""
        middle = np.where(self.space.categorical, 0.0, 0.5)
        if self.centre is None:
            return middle
        return np.where(self.space.active(self.centre[None])[0], self.centre, middle)

    def slices(self, *, single: bool = False) -> list[Slice]:
        """One slice for one or two variables. For more, a line each, or a `single` plane."""
        names = self.names
        groups = [names[:2]] if single or len(names) <= 2 else [[name] for name in names]
        if len(groups[0]) == 2 and self._tied(groups[0]):
            groups = [[name] for name in names[: 1 if single else 2]]
        return self._slices(groups)

    def lines(self) -> list[Slice]:
        """A line for each variable."""
        return self._slices([[name] for name in self.names])

    def _slices(self, groups: Sequence[Sequence[str]]) -> list[Slice]:
        """Those that are inactive or wholly infeasible are left out, unless all are."""
        throughs = [(group, self._through(group)) for group in groups]
        resolution = self.line_resolution if len(groups[0]) == 1 else self.plane_resolution
        slices = [
            Slice(self.space, group, x, [*self.at], resolution, self.headings)
            for group, x in throughs
            if x is not None
        ]
        if not slices:
            raise ValueError(f"at {dict(self.at)}, not all of {self.names} are active")
        if all(cut.empty for cut in slices):
            raise ValueError(
                f"the slice at {slices[0].held} has no feasible point; choose another with `at`"
            )
        return [cut for cut in slices if not cut.empty]

    @property
    def _asked(self) -> list[str]:
        return [self.variables] if isinstance(self.variables, str) else list(self.variables or ())

    def _tied(self, names: Sequence[str]) -> bool:
        """Whether an equality would leave only a line of their plane."""
        shown, pinned = (np.isin(self.space.names, some) for some in (names, [*self.at]))
        return not Balance(self.space, shown, pinned).complete

    def _through(self, names: Sequence[str]) -> Floats | None:
        """The encoded point to slice through, or None if `at` makes a shown variable inactive."""
        space = self.space
        shown = [space.names.index(name) for name in names]
        fixed, middle = self.pinned, self.middle
        # Children come before their parents here, so that a chain of conditions is met throughout.
        wanted = {*shown, *fixed}
        for j in reversed(space.conditions):
            for parent, allowed in space.conditions[j] if j in wanted else []:
                wanted.add(parent)
                if parent in shown:
                    fixed[parent] = allowed[0]
                fixed.setdefault(
                    parent, middle[parent] if middle[parent] in allowed else allowed[0]
                )

        candidates = np.vstack([middle, self.sites])
        candidates[:, list(fixed)] = list(fixed.values())
        distance = np.square(candidates - middle).sum(axis=1)
        nearest = np.lexsort([distance, ~space.feasible(space.snap(candidates))])[0]
        through = np.array(
            [column.snap(candidates[nearest, [j]])[0] for j, column in enumerate(space.columns)]
        )
        return through if space.active(through[None])[0, shown].all() else None

    def _encode(self, name: str, value: Any) -> float:
        j = self.space.names.index(name)
        encoded = self.space.columns[j].encode_one(value)
        if not self.space.categorical[j] and not -1e-9 <= encoded <= 1 + 1e-9:
            raise ValueError(f"`at` puts {name!r} at {value!r}, outside its bounds")
        return encoded


def title_slices(canvas: Canvas, slices: Sequence[Slice], note: str = "") -> None:
    """Say where the hidden variables are held: once for all panels, and above any exception."""
    first, *others = slices
    shown = first.axes[0].name
    common = {shown: others[0].held[shown]} if others and shown in others[0].held else {}
    common |= first.held
    stated = {(name, repr(value)) for name, value in common.items()}
    for panel, cut in zip(canvas.panels, slices, strict=False):
        if own := {
            name: value for name, value in cut.held.items() if (name, repr(value)) not in stated
        }:
            panel.set_title(f"with {describe(own, 30, first.headings)}", fontsize="small")
    lines = [note, f"at {describe(common, headings=first.headings)}" if common else ""]
    if any(cut.balancing for cut in slices):
        lines.append("with the other parts making up the total")
    canvas.title("\n".join(filter(None, lines)))
