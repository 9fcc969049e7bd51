"""Whether a table repeats samples that a study holds, or only equals them by chance.

A log that is reduced to one trial for each site leaves a fingerprint in each: one number for every
sample, in order. Two kinds of evidence are summed over the sites.

Singletons, the values that came just once. By Good and Turing, if N₁ of n values came once and N₂
came twice, a new sample equals a given one of the N₁ with chance 2N₂/(N₁n).

Order, for values that often tie, such as 0 and 1. The Bayes factor for an overlap of two sequences
has a mean of 1 if they are independent, so it passes 1/α with a chance of at most α.
"""

import base64
import math
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, pdtrc

from krigo.arrays import Bools, Floats, Ints

_FALSE_ALARM = 1e-5
_SUSPICIOUS = 1e-3
_MARGIN = 2.0  # on the matches by chance, whose number is only estimated
_ROUNDED, _EXACT = 1e-7, 1e-14  # relative: what a file may do to a value, and what reading it may
_ABSENT = 0.2  # the prior chance that a repeated table has no old rows at some site

Pair = tuple[Floats, Floats]  # what is held and what is given at one site


def fingerprint_of(values: Floats) -> Floats:
    """`values` has a row for each alternative."""
    # Unequal weights, so that opposite results do not cancel.
    return np.arange(1.0, len(values) + 1) @ values


def to_note(fingerprint: Floats) -> str:
    return base64.b64encode(zlib.compress(fingerprint.astype("<f8").tobytes(), 1)).decode()


def from_note(note: object) -> Floats:
    """Empty if it is no fingerprint."""
    try:
        return np.frombuffer(zlib.decompress(base64.b64decode(str(note))), "<f8")
    except (ValueError, zlib.error):
        return np.empty(0)


def repeats_rows(pairs: Sequence[Pair]) -> bool | None:
    """None if the values cannot tell."""
    finite = ((held[np.isfinite(held)], given[np.isfinite(given)]) for held, given in pairs)
    if not (pairs := [(held, given) for held, given in finite if len(held) and len(given)]):
        return False
    sites = [_Site.of(*pair, _ROUNDED) for pair in pairs]
    if not any(site.in_held @ site.in_given for site in sites):
        return False

    # A site's few values may differ by luck, but hardly those with all their digits.
    precise = [(_with_all_digits(held), _with_all_digits(given)) for held, given in pairs]
    precise_sites = [_Site.of(*pair, _EXACT) for pair in precise if all(map(len, pair))]
    if (
        _chance_of_singletons(precise_sites, 0.0) < _FALSE_ALARM
        or _chance_of_singletons(sites, 1 / len(sites)) < _FALSE_ALARM
        or _log_evidence_of_order(sites) > -math.log(_FALSE_ALARM)
    ):
        return True
    # Few matches show the rows to be new only where a repeat would have given many more.
    found = sum(site.singletons_found for site in sites)
    possible = sum(min((s.in_held == 1).sum(), (s.in_held[s.given] <= 1).sum()) for s in sites)
    is_new = possible >= max(10, 4 * found) and _chance_of_singletons(sites, 0.0) > _SUSPICIOUS
    return False if is_new else None


def equals_singleton(held: Floats, given: Floats) -> Bools:
    """Which of the given values are among those that are held just once."""
    site = _Site.of(held, given, _ROUNDED)
    return np.asarray(site.in_held[site.given] == 1)


class _Site(NamedTuple):
    """Its samples as indices of its distinct values, and how often each of those came."""

    values: Floats
    held: Ints
    given: Ints
    in_held: Ints
    in_given: Ints
    blurred: float  # about how many pairs of held samples are equal only within the tolerance

    @classmethod
    def of(cls, held: Floats, given: Floats, tolerance: float) -> "_Site":
        both = np.nan_to_num(np.append(held, given), posinf=0, neginf=0)
        values, index = np.unique(both, return_inverse=True)
        size, spread = np.abs(values) + np.median(np.abs(values)), np.ptp(both[: len(held)])
        # Values far from zero may differ in their last digits only.
        slack = np.clip(10 * tolerance * (spread or np.inf), _EXACT * size, tolerance * size)
        is_new = np.diff(values, prepend=-np.inf) > slack
        codes = np.split((is_new.cumsum() - 1)[index], [len(held)])
        in_held, in_given = (np.bincount(own, minlength=is_new.sum()) for own in codes)
        blurred = len(held) ** 2 * np.median(slack) / spread if spread else 0
        return cls(values[is_new], codes[0], codes[1], in_held, in_given, float(blurred))

    @property
    def singletons_found(self) -> int:
        return int(np.count_nonzero(self.in_given[self.in_held == 1]))


def _with_all_digits(values: Floats) -> Floats:
    """Those with over 12 decimal digits and 40 binary ones."""
    if not (size := np.abs(values).mean()) > 1e-290:
        return values[:0]
    decimal = values * 10.0 ** (11 - math.floor(math.log10(size)))
    is_long = np.abs(decimal - np.rint(decimal)) > 0.01
    return np.asarray(values[is_long & (np.frexp(values)[0] * 2.0**40 % 1 > 0)])


def _chance_of_singletons(sites: Sequence[_Site], unseen_ties: float) -> float:
    """That new samples would match so many. Each site has at least `unseen_ties` more in its N₂."""
    if not (found := sum(site.singletons_found for site in sites)):
        return 1.0
    # Ties between sites show that there could be some within them.
    held = np.concatenate([site.values[site.in_held == 1] for site in sites])
    given = np.concatenate([site.values[site.in_given == 1] for site in sites])
    unseen_ties = max(unseen_ties, tied_share(held), tied_share(given))
    expected = 0.0
    for site in sites:
        once, twice = (site.in_held == 1).sum(), (site.in_held == 2).sum()
        ties = unseen_ties + site.blurred
        matches = len(site.given) * 2 * (twice + ties) / len(site.held)
        # The given rows bound it too: an outsider matches one as often as they do themselves.
        bound = 1 - ((site.in_given == 1).sum() - 2 * max(ties, twice > 0)) / len(site.given)
        expected += min(matches, once * min(1, bound))
    return float(pdtrc(found - 1, _MARGIN * expected))


def tied_share(values: Floats) -> float:
    return 1 - len(np.unique(values)) / len(values) if len(values) else 0.0


def _log_evidence_of_order(sites: Sequence[_Site]) -> float:
    factors = np.array([(_log_overlap_factor(site), _log_start_factor(site)) for site in sites])
    return float(np.logaddexp(math.log(_ABSENT), math.log(1 - _ABSENT) + factors).sum(0).max())


def _log_start_factor(site: _Site) -> float:
    """For the given samples to start with those that are held, in any order."""
    counts, both = site.in_held, site.in_held + site.in_given
    if (np.bincount(site.given[: len(site.held)], minlength=len(counts)) != counts).any():
        return -math.inf
    orders = gammaln(len(site.held) + 1) - gammaln(counts + 1).sum()
    return float(-orders - counts @ np.log(both / both.sum()))


def _log_overlap_factor(site: _Site) -> float:
    """For the two sequences to agree wherever they overlap, at an unknown shift."""
    held, given, both = site.held, site.given, site.in_held + site.in_given
    shift = np.arange(1 - len(given), len(held))
    i, j = shift.clip(min=0), (-shift).clip(min=0)
    length = np.minimum(len(held) - i, len(given) - j)

    # Polynomial hashes modulo 2⁶⁴ compare all the shifts in linear time.
    powers = np.full(max(len(held), len(given)), 0x9E3779B97F4A7C15, np.uint64).cumprod()

    def hashes(codes: Ints, start: Ints) -> NDArray[np.uint64]:
        sums = np.append(np.uint64(0), (codes.astype(np.uint64) * powers[: len(codes)]).cumsum())
        return np.asarray(sums[start + length] - sums[start])

    agrees = hashes(held, i) * powers[j] == hashes(given, j) * powers[i]

    # In a sorted log, a value that equals the one before it is no surprise.
    chance, stays = (both / both.sum())[given], np.append(False, given[1:] == given[:-1])
    chance[stays] = np.maximum(chance[stays], stays.sum() / max(1, len(given) - 1))
    surprise = np.append(0.0, -np.log(chance).cumsum())
    factors = (surprise[j + length] - surprise[j])[agrees]
    return float(np.logaddexp.reduce(factors, initial=-np.inf) - math.log(len(shift)))
