"""Read and check the states that a user gives a policy."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from krigo.arrays import Floats
from krigo.control.process import Process
from krigo.control.stopping import Stopping


def read_states(process: Process, states: Any) -> Floats:
    """States to simulate from."""
    matrix = read_finite(process, states)
    if isinstance(process, Stopping):
        counts = matrix[:, len(process.start) :]
        wrong = (counts % 1 != 0) | (counts < 0) | (counts > [process.rights, process.wait])
        if wrong.any():
            state = dict(zip(process.names, matrix[wrong.any(1).argmax()].tolist(), strict=True))
            raise ValueError(
                f"rights must be a whole number from 0 to {process.rights}, and wait one from 0 "
                f"to {process.wait}, but a state is {state}"
            )
    return matrix


def read_finite(process: Process, states: Any) -> Floats:
    matrix = process.read(states)
    if not np.isfinite(matrix).all():
        raise ValueError(f"state {np.isfinite(matrix).all(1).argmin()} is not finite")
    return matrix


def read_start(process: Process, start: Any) -> Floats:
    """One state. The parts that it does not name are as in the problem's own start."""
    own: dict[str, Any] = process.columns(process.origin[None])
    if isinstance(process, Stopping):
        del own["wait"]  # It only bars date 0, and would bar a later first date too.
    if start is None:
        start = own
    elif isinstance(start, Mapping) or any(name in getattr(start, "keys", tuple)() for name in own):
        if unknown := [name for name in dict(start) if name not in process.names]:
            raise ValueError(f"start has {unknown[0]!r}, but the state has {list(process.names)}")
        start = own | dict(start)
    if len(matrix := read_states(process, start)) != 1:
        raise ValueError(f"start must be one state, not {len(matrix)}; value() takes several")
    return np.asarray(matrix[0])
