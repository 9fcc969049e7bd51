"""A map of choices as a short table of boxes, by a decision tree that grows best split first."""

import math
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from krigo.arrays import Bools, Floats, Ints
from krigo.space import Choice, Space
from krigo.space.discrete import Discrete
from krigo.trials import Name, with_columns
from krigo.trials.table import typed_column

# Along each variable, a range of encoded values, or the set of a choice's.
Side = tuple[float, float] | frozenset[float]

_PRICE = 0.01  # what a box must save, as a share of the cost of making one choice everywhere
# A rounder threshold must keep this much of a split's gain, or less if it moves few of its points.
_KEPT, _KEPT_NEARBY, _NEARBY = 0.99, 0.9, 0.01
_PROBES = 256


class Options(NamedTuple):
    """What a box may recommend, with a row for each and a column for each point."""

    names: Sequence[Name]
    cost: Floats  # which the boxes keep low; it is 0 for the map's own choice
    loss: Floats  # in the objective's units
    breaks: Floats | None = None  # the chance of breaking a limit


@dataclass(frozen=True, eq=False)
class _Box:
    sides: tuple[Side, ...]
    rows: Ints

    def with_side(self, column: int, side: Side, rows: Ints) -> "_Box":
        return _Box((*self.sides[:column], side, *self.sides[column + 1 :]), rows)


def box_table(
    space: Space,
    x: Floats,
    weight: Floats,
    options: Options,
    most: int | None,
    heading: Callable[[str], str],
) -> pd.DataFrame:
    """Without `most`, it has every threshold of one input, or the boxes that are worth a row."""
    is_line = space.free.sum() == 1
    tree = _Tree(space, x, weight, options, rounds=not is_line)
    splits, boxes = {tree.whole: tree.best_split(tree.whole)}, [tree.whole]
    price = 0.0 if most or is_line else _PRICE * tree.cost(boxes)
    most = most or (100 if is_line else 12)
    # Boxes that agree are joined again, so there may be more leaves than rows.
    while len(splits) < 4 * most and (leaf := max(splits, key=lambda b: splits[b][0])):
        if not splits[leaf][1]:
            break
        splits |= {part: tree.best_split(part) for part in splits.pop(leaf)[1]}
        joined = tree.joined(list(splits))
        saving = tree.cost(boxes) - tree.cost(joined)
        # Moving a round threshold has a box's price too.
        if len(joined) <= most and saving > price * (len(joined) - len(boxes) or 1):
            boxes = joined
    boxes.sort(key=lambda box: [min(side) for side in box.sides])
    each = [(tree.label(box), box.rows) for box in boxes]
    columns: dict[str, Any] = {"alternative": typed_column([options.names[i] for i, _ in each])}
    for j, name in enumerate(space.names):
        if j == space.fidelity:
            continue
        if isinstance(space.variables[name], Choice):
            codes = ([code for code in box.sides[j] if code >= 0] for box in boxes)
            columns[name] = [set(map(space.columns[j].decode_one, own)) for own in codes]
        else:
            ends = [tree.ends(j, box) for box in boxes]
            columns[f"{name} low"], columns[f"{name} high"] = zip(*ends, strict=True)
    facts = {"share": np.ones(options.loss.shape), "added loss": options.loss}
    if options.breaks is not None:
        facts["breaks a limit"] = options.breaks
    totals = [(n, [weight[rows] @ own[i, rows] for i, rows in each]) for n, own in facts.items()]
    table = with_columns(
        columns, [*totals, ("when", [tree.conditions(box, heading) for box in boxes])]
    )
    return table[[table.columns[0], table.columns[-1], *table.columns[1:-1]]]


class _Tree:
    def __init__(
        self, space: Space, x: Floats, weight: Floats, options: Options, *, rounds: bool
    ) -> None:
        self._space, self._x, self._costs = space, x, options.cost * weight
        self._rounds = rounds
        self._active = space.active(x)
        # Splits lower Gini's impurity, with each point weighted by what is at stake there.
        lowest, second = np.partition(options.cost, 1, axis=0)[:2]
        stake = weight * np.sqrt(second - lowest + 1e-300)
        self._votes = stake * (np.arange(len(options.cost))[:, None] == options.cost.argmin(0))
        self.whole = _Box(tuple(map(self._whole_side, range(space.dimension))), np.arange(len(x)))

    def _whole_side(self, j: int) -> Side:
        if not isinstance(variable := self._space.variables[self._space.names[j]], Choice):
            return -math.inf, math.inf
        codes = map(self._space.columns[j].encode_one, variable.values)
        seen = {*self._x[:, j].tolist()}
        return frozenset(seen | {code for code in codes if code in seen or self._allows(j, code)})

    def _allows(self, j: int, code: float) -> bool:
        """Whether the constraints leave this choice at any point."""
        x = self._x[self._active[:, j]][:_PROBES].copy()
        x[:, j] = code
        return not self._space.constraints or self._space.feasible(self._space.snap(x)).any().item()

    def label(self, box: _Box) -> int:
        return int(self._costs[:, box.rows].sum(1).argmin())

    def cost(self, boxes: Sequence[_Box]) -> float:
        return sum(float(self._costs[:, box.rows].sum(1).min()) for box in boxes)

    def best_split(self, box: _Box) -> tuple[float, tuple[_Box, ...]]:
        """Its fall in impurity, and its two parts."""
        votes = self._votes[:, box.rows]
        votes = votes[votes.any(1)]
        most, best = 0.0, None
        for j, key in self._orderings(box, votes) if len(votes) > 1 else ():
            order = key.argsort(kind="stable")
            if not len(cuts := np.flatnonzero(np.diff(key[order]))):
                continue
            left = votes[:, order].cumsum(1)[:, cuts]
            right = votes[:, order[::-1]].cumsum(1)[:, ::-1][:, cuts + 1]
            gain = _purity(left) + _purity(right) - _purity(votes.sum(1, keepdims=True))
            if gain.max() > most:
                most, best = gain.max(), (j, key, key[order[cuts]], gain)
        if best is None:
            return 0.0, ()
        j, key, below, gain = best
        if self._rounds and self._space.continuous[j]:
            for cut in _roundings(self._space.columns[j].decode_one(below[gain.argmax()])):
                edge = self._space.columns[j].encode_one(cut)
                if below[0] <= edge < key.max():
                    kept = gain[below.searchsorted(edge, "right") - 1] / most
                    moved = np.mean((key <= edge) != (key <= below[gain.argmax()]))
                    if kept >= _KEPT or (kept >= _KEPT_NEARBY and moved <= _NEARBY):
                        return most, self._parts(box, j, key <= edge, cut)
        return most, self._parts(box, j, key <= below[gain.argmax()])

    def _orderings(self, box: _Box, votes: Floats) -> Iterator[tuple[int, Floats]]:
        """Each variable's values, or for unordered choices, each winner's share at them."""
        for j, values in enumerate(self._x[box.rows].T):
            if not self._active[box.rows, j].all():  # its parent must be split first
                continue
            if not self._space.categorical[j]:
                yield j, values
                continue
            _, code = np.unique(values, return_inverse=True)
            for own in votes:
                share = np.bincount(code, own) / np.bincount(code, votes.sum(0))
                yield j, share.argsort(kind="stable").argsort()[code].astype(float)

    def _parts(
        self, box: _Box, j: int, is_left: Bools, cut: float | None = None
    ) -> tuple[_Box, _Box]:
        side, values = box.sides[j], self._x[box.rows, j]
        sides: tuple[Side, Side]
        if isinstance(side, frozenset):
            left = frozenset(values[is_left].tolist())
            if not self._space.categorical[j]:
                left = frozenset(code for code in side if code <= max(left))
            sides = left, side - left
        else:
            if cut is None:
                cut = self._cut(j, values[is_left].max(), values[~is_left].min())
            sides = (side[0], cut), (cut, side[1])
        rows = box.rows[is_left], box.rows[~is_left]
        return box.with_side(j, sides[0], rows[0]), box.with_side(j, sides[1], rows[1])

    def _cut(self, j: int, below: float, above: float) -> float:
        """The greatest value on the left: in a range, the roundest number that parts the two."""
        column = self._space.columns[j]
        if column.size < math.inf:
            return float(column.decode_one(below))
        low, high = column.decode_one(below), column.decode_one(above)
        return next((cut for cut in _roundings((low + high) / 2) if low <= cut < high), float(low))

    def ends(self, j: int, box: _Box) -> tuple[Any, Any]:
        """In the user's units. Ranges share their ends, and steps do not."""
        if not self._active[box.rows, j].any():
            return None, None
        column, (low, high) = self._space.columns[j], box.sides[j]
        first = column.decode_one(0.0) if math.isinf(low) else low
        last = column.decode_one(1.0) if math.isinf(high) else high
        if not isinstance(column, Discrete):
            return first, last

        def value(step: int) -> Any:
            return column.decode_one(column.at(np.array([step])).item())

        if math.isfinite(low):
            first = value(bisect_right(range(int(column.size)), low, key=value))
        return first, column.decode_one(column.encode_one(last))

    def conditions(self, box: _Box, heading: Callable[[str], str]) -> str:
        """Such as "0.3 < load ≤ 0.6 and kind is a or b", with only the sides that were cut."""
        parts = []
        for j, side in enumerate(box.sides):
            if side == self.whole.sides[j] or not self._active[box.rows, j].any():
                continue
            column, name = self._space.columns[j], heading(self._space.names[j])
            if isinstance(side, frozenset):
                values = (str(column.decode_one(code)) for code in sorted(side) if code >= 0)
                parts.append(f"{name} is {' or '.join(values)}")
                continue
            low, high = (f"{end:.15g}" for end in self.ends(j, box))
            less, more = ("≤", "≥") if isinstance(column, Discrete) else ("<", ">")
            if math.isinf(side[1]):
                parts.append(f"{name} {more} {low}")
            elif low == high:
                parts.append(f"{name} is {low}")
            else:
                parts.append(f"{low} {less} " * math.isfinite(side[0]) + f"{name} ≤ {high}")
        return " and ".join(parts) or "always"

    def joined(self, boxes: list[_Box]) -> list[_Box]:
        """With neighbours made one where they agree, and together are a box."""
        by_face: dict[Hashable, _Box] = {}
        for box in boxes:
            label = self.label(box)
            while face := next((f for f in _faces(box, label) if f in by_face), None):
                for each in _faces(other := by_face[face], label):
                    del by_face[each]
                box = _union(box, other, face[0])
            by_face |= dict.fromkeys(_faces(box, label), box)
        return list(dict.fromkeys(by_face.values()))


def _faces(box: _Box, label: int) -> Iterator[tuple[int, Hashable]]:
    """Two boxes that have one in common can be joined along its variable."""
    for j, side in enumerate(box.sides):
        for end in [None] if isinstance(side, frozenset) else set(side):
            yield j, (label, end, box.sides[:j], box.sides[j + 1 :])


def _union(a: _Box, b: _Box, j: int) -> _Box:
    u, v, rows = a.sides[j], b.sides[j], np.concatenate([a.rows, b.rows])
    side = u | frozenset(v) if isinstance(u, frozenset) else (min(*u, *v), max(*u, *v))
    return a.with_side(j, side, rows)


def _purity(votes: Floats) -> Floats:
    return np.asarray((votes**2).sum(0) / votes.sum(0))


def _roundings(value: float) -> Iterator[float]:
    return (float(f"{value:.{digits}g}") for digits in range(1, 18))
