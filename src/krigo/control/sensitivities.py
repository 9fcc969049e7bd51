"""Derivatives of a policy's value by its start: finite differences on common paths."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from krigo.arrays import Floats
from krigo.checks import check_positive
from krigo.control.evaluation import Estimate
from krigo.control.process import Process
from krigo.control.stopping import Stopping

# A small bump is noisy, since a path that decides otherwise then counts for more. A large one is
# biased. The default is about a sixth of a standard deviation of the state halfway to the end,
# and at most one of its first move. An extent is about five of them.
_SHARE_HALFWAY, _SHARE_AT_FIRST = 1 / 30, 1 / 5
_SHARE_OF_SIZE = 0.01  # for a part that never moves
_COLUMNS = ["delta", "delta_error", "gamma", "gamma_error", "bump"]


def read_bumps(
    process: Process, t: int, state: Floats, extents: Floats, bumps: Mapping[str, float] | None
) -> dict[str, float]:
    """Those given, or one for each real-valued part. `extents` is (dates, 2, columns)."""
    kinds = {name: own.dtype.kind for name, own in process.columns(process.origin[None]).items()}
    if bumps is None:
        bumps = {
            name: _default_bump(state[j], extents[:, :, j], len(extents) - t)
            for j, name in enumerate(process.names)
            if kinds[name] == "f"
        }
        if not bumps:
            raise ValueError("no part of the start is a float, so give bumps={name: size}")
    if not (isinstance(bumps, Mapping) and bumps):
        raise ValueError(f"bumps must be a dict from parts of the state to sizes, not {bumps!r}")
    counters = ("rights", "wait") if isinstance(process, Stopping) else ()
    numeric = [name for name, kind in kinds.items() if kind in "fi" and name not in counters]
    if unknown := [name for name in bumps if name not in numeric]:
        raise ValueError(f"cannot bump {unknown[0]!r}: choose among {numeric}")
    return {name: check_positive(f"bumps[{name!r}]", size) for name, size in bumps.items()}


def finite_differences(
    process: Process,
    totals: Callable[[Floats], Floats],
    state: Floats,
    extents: Floats,
    bumps: Mapping[str, float],
) -> pd.DataFrame:
    """A row for each bump. `totals` gives each path's reward from a state."""
    middle, rows = totals(state), []
    for name, bump in bumps.items():
        j = process.names.index(name)
        shift = bump * np.eye(len(state))[j]
        if side := _only_side(state[j], bump, extents[:, :, j]):
            delta = Estimate.of(side * (totals(state + side * shift) - middle) / bump)
            gamma = Estimate(np.nan, np.nan)
        else:
            up, down = totals(state + shift), totals(state - shift)
            delta = Estimate.of((up - down) / (2 * bump))
            gamma = Estimate.of((up - 2 * middle + down) / bump**2)
        rows.append((*delta, *gamma, bump))
    return pd.DataFrame(rows, index=list(bumps), columns=_COLUMNS)


def _default_bump(value: float, extents: Floats, dates_left: int) -> float:
    widths = extents[:, 1] - extents[:, 0]
    if len(widths := widths[widths > 1e-9 * np.abs(extents).max()]):
        halfway = widths[: max(1, dates_left // 2)].max()
        return float(min(_SHARE_HALFWAY * halfway, _SHARE_AT_FIRST * widths[0]))
    return _SHARE_OF_SIZE * (abs(float(value)) or 1.0)


def _only_side(value: float, bump: float, extents: Floats) -> int:
    """1 or −1 if only that bump stays where paths go, as from an empty store; otherwise 0."""
    return int(value - bump < extents.min()) - int(value + bump > extents.max())
