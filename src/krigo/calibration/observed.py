"""The data, and a model's outputs in their shape. Inside krigo, both are one flat curve."""

import base64
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from krigo.arrays import Bools, Floats, Ints
from krigo.trials.results import ResultError
from krigo.trials.trial import CURVE

MOST_OUTPUTS = 10_000
SINGLE = ""  # the name of the only series, when the data are a bare array
_FINEST = 1e-9  # a learned sd, as a share of its series' size


@dataclass(frozen=True, eq=False)
class Observed:
    shapes: dict[str, tuple[int, ...]]
    curve: Floats  # NaN where nothing was observed
    sd: Floats | None  # of each value, unless it is to be learned

    @classmethod
    def of(cls, observed: Any, sd: Any) -> Self:
        series = {name: _array("observed", name, each) for name, each in _named(observed).items()}
        curve = np.concatenate([np.empty(0), *(each.ravel() for each in series.values())])
        if len(curve) > MOST_OUTPUTS:
            raise ValueError(f"observed has {len(curve):,} values; the limit is {MOST_OUTPUTS:,}")
        if np.isinf(curve).any() or np.isnan(curve).all():
            raise ValueError("observed needs finite numbers, with NaN for any that are missing")
        shapes = {name: each.shape for name, each in series.items()}
        return cls(shapes, curve, None if sd is None else _sds(sd, shapes, ~np.isnan(curve)))

    @cached_property
    def is_seen(self) -> Bools:
        return np.asarray(~np.isnan(self.curve))

    @cached_property
    def values(self) -> Floats:
        return self.curve[self.is_seen]

    @cached_property
    def series(self) -> Ints:
        """The series of each value, by its number."""
        sizes = [np.prod(shape, dtype=int) for shape in self.shapes.values()]
        return np.repeat(np.arange(len(sizes)), sizes)[self.is_seen]

    def split(self, curve: Floats) -> dict[str, Floats]:
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self.shapes.values()])
        each = zip(self.shapes.items(), np.split(curve, ends[:-1], -1), strict=True)
        return {name: part.reshape(curve.shape[:-1] + shape) for (name, shape), part in each}

    def misfit(self, curves: Floats) -> Floats:
        """The root mean square error: in sds if they are given, or else in the data's units.

        Over several series it is a geometric mean, which is what their likelihood depends on.
        """
        errors = (curves[..., self.is_seen] - self.values).clip(-1e100, 1e100)
        if self.sd is not None:
            return np.asarray(np.sqrt(np.mean((errors / self.sd[self.is_seen]) ** 2, -1)))
        shares = self._groups.mean(0)
        return np.asarray(np.exp(np.log(self._learned_sds(errors)) @ shares + shares @ self._logs))

    def sds(self, curve: Floats) -> Floats:
        """Of each value: as given, or else from its series' errors under this curve."""
        if self.sd is not None:
            return self.sd[self.is_seen]
        return np.asarray(
            self._sizes * (self._groups @ self._learned_sds(curve[self.is_seen] - self.values))
        )

    def read(self, returned: Any) -> Any:
        """A function's result as the outputs of a trial: its misfit, and its curve as a note."""
        if returned is None or (isinstance(returned, float) and np.isnan(returned)):
            return None
        given, parts = _named(returned) if SINGLE not in self.shapes else {SINGLE: returned}, []
        for name, shape in self.shapes.items():
            if name not in given:
                raise ResultError(f"the result must be a dict with the series {list(self.shapes)}")
            try:
                parts.append(part := _array("the result", name, given[name]))
            except ValueError as error:
                raise ResultError(str(error)) from None
            if part.squeeze().shape != tuple(size for size in shape if size != 1):
                where = _place("the result", name)
                raise ResultError(f"{where} has shape {part.shape}, but its data have {shape}")
        curve = np.concatenate([part.ravel() for part in parts])
        if not np.isfinite(curve[self.is_seen]).all():
            return {"value": np.nan}
        notes = {n: each for n, each in given.items() if n not in self.shapes and np.isscalar(each)}
        text = base64.b64encode(curve.astype("<f8").tobytes()).decode()
        return notes | {"value": float(self.misfit(curve)), CURVE: text}

    def _learned_sds(self, errors: Floats) -> Floats:
        """For each group, as a share of its series' sizes."""
        squares = (errors / self._sizes) ** 2 @ self._groups / self._groups.sum(0)
        return np.asarray(np.sqrt(squares) + _FINEST)

    @cached_property
    def _sizes(self) -> Floats:
        squares = np.bincount(self.series, self.values**2) / np.bincount(self.series).clip(1)
        return np.asarray(np.where(squares > 0, np.sqrt(squares), 1)[self.series])

    @cached_property
    def _logs(self) -> Floats:
        return np.asarray(np.log(self._sizes) @ self._groups / self._groups.sum(0))

    @cached_property
    def _groups(self) -> Floats:
        """(values, groups), with a 1 for the group whose sd a value shares.

        A model can pass through a short series, whose own sd would then shrink to nothing.
        """
        is_long = np.bincount(self.series)[self.series].min() >= 8
        return np.array(self.series[:, None] * is_long == np.unique(self.series * is_long), float)


def stored_curve(text: str) -> Floats:
    return np.frombuffer(base64.b64decode(text), "<f8")


def _named(given: Any) -> dict[str, Any]:
    if not (isinstance(given, Mapping) or hasattr(given, "columns")):
        return {SINGLE: given}
    return {str(name): each for name, each in given.items()}


def _place(what: str, name: str) -> str:
    return what if name == SINGLE else f"{what}[{name!r}]"


def _array(what: str, name: str, given: Any) -> Floats:
    try:
        array = np.ma.asarray(given)
        if array.dtype.kind in "biufO":
            return np.array(np.ma.filled(array.astype(float), np.nan))
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{_place(what, name)} must be real numbers, not {reprlib.repr(given)}")


def _sds(sd: Any, shapes: dict[str, tuple[int, ...]], is_seen: Bools) -> Floats:
    given = dict.fromkeys(shapes, sd) if SINGLE in (named := _named(sd)) else named
    if set(given) != set(shapes):
        raise ValueError(f"sd has the series {list(given)}, but observed has {list(shapes)}")
    parts = []
    for name, shape in shapes.items():
        if (part := _array("sd", name, given[name])).ndim and part.shape != shape:
            raise ValueError(f"{_place('sd', name)} must be a number, or have the shape {shape}")
        parts.append(np.broadcast_to(part, shape).ravel())
    curve = np.concatenate(parts)
    if not (np.isfinite(curve) & (curve > 0))[is_seen].all():
        raise ValueError("sd must be positive wherever a value was observed")
    return curve
