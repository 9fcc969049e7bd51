"""What is known of a joint model before its fit."""

from collections.abc import Mapping
from dataclasses import dataclass

from krigo.arrays import Bools, Floats
from krigo.gp.spec import ModelSpec

_SMOOTH, _KINKED, _ROUGH = "squared-exponential", "matern32", "matern12"


@dataclass(frozen=True, eq=False)
class JointSpec:
    categorical: Bools
    tasks: int
    places: Floats | None = None  # of tasks that are numbers, on 0..1
    distances: Mapping[int, Floats] | None = None  # as in `Metric`
    levels: tuple[int, ...] = ()  # of each categorical column
    difference: ModelSpec | None = None  # what is given about any task less the next

    @property
    def families(self) -> list[tuple[str, ...]]:
        """Of the kernel's common, own and plain parts."""
        given = self.difference.family if self.difference else "auto"
        own = (_SMOOTH, _KINKED, _ROUGH) if given == "auto" else (given,)
        return [(_SMOOTH, _KINKED), own, (_SMOOTH,)]
