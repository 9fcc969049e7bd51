"""Whether a table repeats rows of a log that was reduced to one trial for each site.

Such a trial keeps, as a note, the hashes of a few witnesses: values that came just once. A value
may also come again by chance, so the witnesses found at all sites are set against the number that
new samples would match. By Good and Turing, if N₁ of n values came once and N₂ came twice, a new
sample equals a given one of the N₁ with chance 2N₂/(N₁n).
"""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import pdtrc

from krigo.arrays import Floats

NOTE = "log fingerprint"
_WITNESSES = 16
_BITS = 28  # of a value that count, so that most survive a trip through a file
_FALSE_ALARM = 1e-5
_MARGIN = 2.0  # on the matches by chance, whose number is only estimated
_TEXT = re.compile(r"(\d+)/(\d+)/(\d+)/((?:[0-9a-f]{8})*)")

Hashes = NDArray[np.uint32]


def hashes_of(values: Floats) -> Hashes:
    """One for each sample with a result. `values` has a row for each alternative."""
    # Unequal weights, so that opposite results do not cancel.
    joined = np.sqrt(np.arange(1, len(values) + 1)) @ values
    fraction, exponent = np.frexp(joined[np.isfinite(joined)])
    rounded = np.ldexp(np.round(fraction * 2.0**_BITS), exponent - _BITS) + 0.0  # no −0
    bits = rounded.view(np.uint64) >> np.uint64(53 - _BITS)
    return np.asarray(bits * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32), dtype=np.uint32)


class Fingerprint(NamedTuple):
    samples: int
    once: int  # N₁
    twice: int  # N₂
    witnesses: Hashes

    @classmethod
    def of(cls, hashes: Hashes) -> Self:
        _, first, counts = np.unique(hashes, return_index=True, return_counts=True)
        lone = np.sort(first[counts == 1])
        # From the first row to the last, since a part of a log is often one of its ends.
        spread = np.linspace(0, len(lone) - 1, min(len(lone), _WITNESSES)).round().astype(int)
        return cls(len(hashes), len(lone), int((counts == 2).sum()), hashes[lone[spread]])

    @classmethod
    def from_note(cls, note: object) -> Self | None:
        if not (match := _TEXT.fullmatch(str(note))):
            return None
        witnesses = np.frombuffer(bytes.fromhex(match[4]), ">u4").astype(np.uint32)
        return cls(int(match[1]), int(match[2]), int(match[3]), witnesses)

    @property
    def note(self) -> str:
        witnesses = self.witnesses.astype(">u4").tobytes().hex()
        return f"{self.samples}/{self.once}/{self.twice}/{witnesses}"

    def found_in(self, hashes: Hashes) -> int:
        return int(np.isin(self.witnesses, hashes).sum())


def repeats_rows(pairs: Sequence[tuple[Fingerprint, Hashes]]) -> bool | None:
    """Each pair is what is held and what is given at one site. None if the values cannot tell."""
    if not (pairs := [(held, given) for held, given in pairs if held.samples and len(given)]):
        return False
    # A site's few values may differ by luck. Ties between sites show that they need not.
    every = [held.witnesses for held, _ in pairs], [given for _, given in pairs]
    unseen_twice = max(1 / len(pairs), *(_tied_share(np.concatenate(own)) for own in every))
    found = by_chance = if_repeated = 0.0
    for held, given in pairs:
        if count := len(held.witnesses):
            reach = len(given) / held.samples
            found += held.found_in(given)
            chance = reach * 2 * (held.twice + unseen_twice) / held.once
            # The given rows bound it too: an outsider matches one as often as they do themselves.
            bound = 1 - (Fingerprint.of(given).once - 2 * unseen_twice) / len(given)
            by_chance += count * min(1, chance, bound)
            if_repeated += count * min(1, reach)
    if found and pdtrc(found - 1, _MARGIN * by_chance) < _FALSE_ALARM:
        return True
    # Few matches prove the rows new only where a repeat would have shown many more.
    is_plainly_new = found < if_repeated / 2 and _MARGIN * by_chance < if_repeated
    return False if is_plainly_new or (not found and if_repeated >= 10) else None


def _tied_share(hashes: Hashes) -> float:
    return 1 - len(np.unique(hashes)) / len(hashes) if len(hashes) else 0.0
