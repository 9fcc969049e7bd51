"""The data, and a model's outputs in their shape. Inside krigo, both are one flat curve."""

import base64
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import chdtri

from krigo.arrays import Bools, Floats, Ints
from krigo.trials.results import ResultError
from krigo.trials.trial import CURVE

MOST_OUTPUTS = 10_000
SINGLE = ""  # the name of the only series, when the data are a bare array
SIGNIFICANT = 1e-3  # the p-value at which a given sd, or a range, is rejected


@dataclass(frozen=True, eq=False)
class Observed:
    """Arrays by series cover those that have a value, in the order of `names`."""

    shapes: dict[str, tuple[int, ...]]
    curve: Floats  # NaN where nothing was observed
    sd: Floats  # NaN where it is to be learned

    @classmethod
    def of(cls, observed: Any, sd: Any) -> Self:
        series = {name: _array("observed", name, each) for name, each in _named(observed).items()}
        curve = np.concatenate([np.empty(0), *(each.ravel() for each in series.values())])
        if len(curve) > MOST_OUTPUTS:
            raise ValueError(f"observed has {len(curve):,} values; the limit is {MOST_OUTPUTS:,}")
        if np.isinf(curve).any() or np.isnan(curve).all():
            raise ValueError("observed needs finite numbers, with NaN for any that are missing")
        return cls({name: each.shape for name, each in series.items()}, curve, _sds(sd, series))

    @cached_property
    def is_seen(self) -> Bools:
        return np.asarray(~np.isnan(self.curve))

    @cached_property
    def values(self) -> Floats:
        return self.curve[self.is_seen]

    @cached_property
    def names(self) -> list[str]:
        return [name for name, seen in self.split(self.is_seen).items() if seen.any()]

    @cached_property
    def counts(self) -> Ints:
        seen = self.split(self.is_seen)
        return np.array([seen[name].sum() for name in self.names])

    @cached_property
    def has_sd(self) -> Bools:
        return np.asarray(~np.isnan(self.totals(self.sd[self.is_seen])))

    @cached_property
    def units(self) -> Floats:
        """Of each value's error: its sd, or 1."""
        return np.nan_to_num(self.sd[self.is_seen], nan=1.0)

    @cached_property
    def scatter(self) -> Floats:
        """Each series' sum of squares about its own mean."""
        means = np.repeat(self.totals(self.values) / self.counts, self.counts)
        return self.totals(((self.values - means) / self.units) ** 2)

    @cached_property
    def rounding(self) -> Floats:
        """The sum of squares below which a series counts as matched exactly."""
        least = 1e-12 * self.scatter + 1e-24 * self.totals((self.values / self.units) ** 2)
        return np.where(least > 0, least, 1e-24)

    def totals(self, values: Floats) -> Floats:
        """Sums over each series, along the last axis."""
        return np.add.reduceat(values, self.counts.cumsum() - self.counts, axis=-1)

    def split(self, curve: Any) -> dict[str, Any]:
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self.shapes.values()])
        each = zip(self.shapes.items(), np.split(curve, ends[:-1]), strict=True)
        return {name: part.reshape(shape) for (name, shape), part in each}

    def errors(self, curves: Floats) -> Floats:
        return np.asarray((curves[..., self.is_seen] - self.values) / self.units).clip(-1e60, 1e60)

    def squares(self, errors: Floats) -> Floats:
        return self.totals(errors**2) + self.rounding

    def learns(self, squares: Floats) -> Bools:
        """The series whose sd was not given, or is rejected by a χ² test."""
        return np.asarray(~self.has_sd | (squares > self._critical))

    def costs(self, squares: Floats, learns: Bools | None = None) -> Floats:
        """Each series' −2 log likelihood, up to a constant. A learned sd is integrated out."""
        learned = self._critical + self.counts * np.log(squares / self._critical)
        return np.where(self.learns(squares) if learns is None else learns, learned, squares)

    def read(self, returned: Any) -> Any:
        """A function's result as the outputs of a trial: its misfit, and its curve as a note."""
        if returned is None or (isinstance(returned, float) and np.isnan(returned)):
            return None
        given, parts = {SINGLE: returned} if SINGLE in self.shapes else _named(returned), {}
        for name, shape in self.shapes.items():
            if name not in given:
                raise ResultError(f"the result must be a dict with the series {list(self.shapes)}")
            try:
                part = _array("the result", name, given[name])
            except ValueError as error:
                raise ResultError(str(error)) from None
            if part.squeeze().shape != tuple(size for size in shape if size != 1):
                where = _place("the result", name)
                raise ResultError(f"{where} has shape {part.shape}, but its data have {shape}")
            parts[name] = part.ravel()
        curve = np.concatenate([*parts.values()])
        if not np.isfinite(curve[self.is_seen]).all():
            return {"value": np.nan}
        logs = np.log(self.squares(self.errors(curve)) / self.counts)
        notes = {n: each for n, each in given.items() if n not in self.shapes and np.isscalar(each)}
        text = base64.b64encode(curve[self._by_name].astype("<f8").tobytes()).decode()
        return notes | {"value": np.exp(np.average(logs, weights=self.counts) / 2), CURVE: text}

    def stored_curve(self, text: str) -> Floats:
        return np.frombuffer(base64.b64decode(text), "<f8")[self._by_name.argsort()]

    @cached_property
    def _by_name(self) -> Ints:
        """A file's order, which does not depend on that of a dict."""
        places = self.split(np.arange(len(self.curve)))
        return np.concatenate([places[name].ravel() for name in sorted(places)])

    @cached_property
    def _critical(self) -> Floats:
        return np.asarray(chdtri(self.counts, SIGNIFICANT), float)


def _named(given: Any) -> dict[str, Any]:
    """A dict, a DataFrame, or a Series whose labels are text, by name."""
    labels = given.keys() if hasattr(given, "keys") else ()
    is_labelled = len(labels) and all(isinstance(label, str) for label in labels)
    if not (isinstance(given, Mapping) or hasattr(given, "columns") or is_labelled):
        return {SINGLE: given}
    if len(set(map(str, labels))) < len(labels):
        raise ValueError(f"the names of series must differ, but are {reprlib.repr(list(labels))}")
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


def _sds(sd: Any, series: dict[str, Floats]) -> Floats:
    given = dict.fromkeys(series, sd) if SINGLE in (named := _named(sd)) else named
    if stray := set(given) - set(series):
        raise ValueError(f"sd has the series {min(stray)!r}, but observed has {list(series)}")
    parts = []
    for name, values in series.items():
        part, shape = _array("sd", name, given.get(name)), values.shape
        if part.ndim and part.shape != shape:
            raise ValueError(f"{_place('sd', name)} must be a number, or have the shape {shape}")
        parts.append(part := np.broadcast_to(part, shape))
        needed = part[~np.isnan(values)]
        if not (np.isnan(needed).all() or (np.isfinite(needed) & (needed > 0)).all()):
            raise ValueError(f"{_place('sd', name)} must be positive wherever a value was observed")
    return np.concatenate([part.ravel() for part in parts])
