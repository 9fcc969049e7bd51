"""The unit of work, its samples as moments, and what became of it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from krigo.arrays import Floats
from krigo.space import Params
from krigo.space.variables import is_number

Name: TypeAlias = Any  # of an alternative: text or a number
Status = Literal["ok", "failed", "pending", "lost", "withdrawn"]
# Notes that no table shows. Some files of format 1 have the second on trials that pool rows.
HIDDEN_NOTES = "from table", "log fingerprint", "model outputs", "quantiles at gaps"
TABLE, FINGERPRINT, CURVE, GAPS = HIDDEN_NOTES
_BATCHES = 16
SEED_GROUPS = 17  # the batches of seeds that recur in a log: a prime, as seeds are often round
_PLAIN_NUMBER = re.compile(r"[+-]?(?![1-9]\d{0,2}[.,]\d{3}$)\d+([.,]\d+)?([eE][+-]?\d+)?")


@dataclass(frozen=True, eq=False)
class Moments:
    """The samples of a trial. Columns run over alternatives and, within each, over outputs."""

    outputs: tuple[str, ...]
    count: int
    mean: Floats  # (columns,)
    comoment: Floats  # (columns, columns): Σ (sample − mean)(sample − mean)ᵀ
    # (columns, batches): Σ (sample − mean) over runs of replicates, by which trials on one seed
    # show how their samples are correlated.
    batches: Floats | None = None

    @classmethod
    def of(cls, outputs: tuple[str, ...], samples: Floats, *, in_batches: bool = False) -> Self:
        """Reduce an array with a row for each column of the trial."""
        columns, count = samples.shape
        if count == 1:
            return cls(outputs, 1, samples[:, 0], np.zeros((columns, columns)))
        # Measured from the first sample, equal samples give exactly their value and no variance.
        with np.errstate(over="ignore", invalid="ignore"):
            deviations = samples - samples[:, :1]
            shift = deviations.mean(1, keepdims=True)
            deviations -= shift
            comoment = np.einsum("in,jn->ij", deviations, deviations)
            batches = None
            if in_batches:
                starts = np.linspace(0, count, min(count, _BATCHES), endpoint=False).astype(np.intp)
                batches = np.add.reduceat(deviations, starts, axis=1)
            return cls(outputs, count, samples[:, 0] + shift[:, 0], comoment, batches)

    def select(self, output: str) -> tuple[Floats, Floats]:
        """One output's means and co-moments, over the alternatives."""
        columns = slice(self.outputs.index(output), None, len(self.outputs))
        return self.mean[columns], self.comoment[columns, columns]

    def batches_of(self, output: str) -> Floats | None:
        """With a row for each alternative."""
        if self.batches is None or output not in self.outputs:
            return None
        return self.batches[self.outputs.index(output) :: len(self.outputs)]

    def agrees_with(self, other: "Moments") -> bool:
        """On the outputs that both have, and up to what a spreadsheet's 15 digits may round."""
        shared = set(self.outputs) & set(other.outputs)
        return self.count == other.count and all(self._agrees_on(name, other) for name in shared)

    def _agrees_on(self, output: str, other: "Moments") -> bool:
        means, comoments = zip(self.select(output), other.select(output), strict=True)
        sds = [np.sqrt(comoment.diagonal() / self.count) for comoment in comoments]
        # Rounding moves each sample by a share of its own size, however small their mean is.
        size = np.nan_to_num(abs(means[0]) + sds[0], posinf=0)
        # Some readers count the zeros after the point among the digits that they keep.
        slack = 1e-14 * size + 2e-16 * (size >= 1e-4)
        pairs = np.isclose([means[0], sds[0]], [means[1], sds[1]], 0, slack, equal_nan=True)
        return bool(pairs.all())


class Retry(Exception):
    """Raise this when a run fails through no fault of its point, to have it run again."""


class Proposal(NamedTuple):
    """A trial before it has an id."""

    params: Params
    alternatives: tuple[Name, ...]
    replicates: int
    origin: str  # why this trial: such as "initial", "model" or "added"
    paired: bool = False
    seed: int | None = None  # one that it shares with other trials

    def numbered(self, number: int, own_seed: int) -> "Trial":
        return Trial(number, *self[:-1], seed=own_seed if self.seed is None else self.seed)


@dataclass(frozen=True)
class Trial:
    """A point, the alternatives to run there, and how many samples to take of each."""

    id: int
    params: Params
    alternatives: tuple[Name, ...]
    replicates: int
    origin: str = field(repr=False)
    paired: bool = field(repr=False)  # on the same random numbers as its rivals
    seed: int = field(repr=False)

    @property
    def alternative(self) -> Name:
        """The alternative to run, when there is just one."""
        if len(self.alternatives) > 1:
            raise AttributeError(f"this trial runs all of {self.alternatives}: use .alternatives")
        return self.alternatives[0]

    @property
    def is_external(self) -> bool:
        """Whether it records a run that the study did not ask for."""
        return self.origin in ("added", "actual")

    def copy(self) -> "Trial":
        """One for a user, who may change its dict and draw from its stream."""
        return replace(self, params=dict(self.params))

    def seed_of(self, alternative: Name, replicate: int = 0) -> int:
        """The seed for one alternative; the trial's own for the first, or for all if paired."""
        position = self.alternatives.index(alternative)
        seed = derive_seed(self.seed, position) if position and not self.paired else self.seed
        return derive_seed(seed, 0, replicate) if replicate else seed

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

    def measured(self, output: str) -> tuple[Floats, Floats]:
        """As `Moments.select`, but a note will do, as from before a limit was set on it.

        Both are NaN if the output was not measured.
        """
        assert self.moments is not None
        if output in self.moments.outputs:
            return self.moments.select(output)
        note = self.notes.get(output)
        samples = np.array(
            [[*map(_as_number, note if isinstance(note, list) and note else [note])]]
        )
        return Moments.of((output,), samples).select(output)

    def samples(self, trial: Trial) -> int:
        """How many of each alternative were taken, which may be fewer than were asked for."""
        return self.moments.count + self.dropped if self.moments else trial.replicates

    def agrees_with(self, other: "Outcome") -> bool:
        """Whether both report the same result, whenever and however quickly it came."""
        if self.moments is None or other.moments is None:
            return self.status == other.status
        return self.moments.agrees_with(other.moments)


PENDING = Outcome("pending")


def derive_seed(*keys: int) -> int:
    """A seed that depends on the keys alone, in the 31 bits that any program accepts."""
    return int.from_bytes(blake2b(repr(keys).encode(), digest_size=4).digest()) >> 1


def _as_number(note: Any) -> float:
    """NaN unless it is plainly a number. In text such as 1.250, the mark may be for thousands."""
    if isinstance(note, str) and _PLAIN_NUMBER.fullmatch(note.strip()):
        return float(note.replace(",", "."))
    return float(note) if is_number(note) else math.nan
