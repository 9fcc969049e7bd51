"""The unit of work, and what became of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any, Literal, NamedTuple

import numpy as np

from krigo.space import Params
from krigo.study.moments import Moments

Status = Literal["ok", "failed", "pending", "lost", "withdrawn"]


class Retry(Exception):
    """Raise this when a run fails through no fault of its point, to have it run again."""


class Proposal(NamedTuple):
    """A trial before it has an id."""

    params: Params
    alternatives: tuple[str, ...]
    replicates: int
    origin: str  # why this trial: such as "initial", "model" or "added"
    paired: bool = False


@dataclass(frozen=True)
class Trial:
    """A point, the alternatives to run there, and how many samples to take of each."""

    id: int
    params: Params
    alternatives: tuple[str, ...]
    replicates: int
    origin: str = field(repr=False)
    paired: bool = field(repr=False)  # whether its alternatives run on the same random numbers
    seed: int = field(repr=False)

    @property
    def alternative(self) -> str:
        """The alternative to run, when there is just one."""
        if len(self.alternatives) > 1:
            raise AttributeError(f"this trial runs all of {self.alternatives}: use .alternatives")
        return self.alternatives[0]

    def copy(self) -> "Trial":
        """One for a user, who may change its dict and draw from its stream."""
        return replace(self, params=dict(self.params))

    def seed_of(self, alternative: str) -> int:
        """The seed for one alternative; the trial's own for the first, or for all if paired."""
        position = self.alternatives.index(alternative)
        return derive_seed(self.seed, position) if position and not self.paired else self.seed

    @cached_property
    def rng(self) -> np.random.Generator:
        """The trial's own random stream."""
        return np.random.default_rng(self.seed)


class Outcome(NamedTuple):
    status: Status
    moments: Moments | None = None
    error: str = ""  # why it failed, or why its first dropped sample did
    dropped: int = 0
    notes: Mapping[str, Any] = {}  # outputs that are not numbers
    seconds: float | None = None  # how long it ran
    everywhere: bool = False  # it failed in a way that cannot depend on the point
    finished: float | None = None  # when it was told, in seconds since 1970

    def agrees_with(self, other: "Outcome") -> bool:
        """Whether both report the same result, whenever and however quickly it came."""
        if self.moments is None or other.moments is None:
            return self.status == other.status
        return self.moments.agrees_with(other.moments)


PENDING = Outcome("pending")


def derive_seed(*keys: int) -> int:
    """A seed that depends on the keys alone, in the 31 bits that any program accepts."""
    return int.from_bytes(blake2b(repr(keys).encode(), digest_size=4).digest()) >> 1
