"""When is an intervention in a stochastic SIR epidemic worth its cost?

s  susceptible people          β  the contact rate
i  infected people             p  the chance that the next event is an infection

Infections occur at rate β s i / 2000 and recoveries at rate i / 2, until i = 0.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.signal import lfilter

from krigo.arrays import Floats, Ints
from krigo.problems.ranking import RankingProblem
from krigo.space import Integer

_POPULATION = 2000
_RECOVERY_RATE = 0.5
_MOST_SUSCEPTIBLE = 1800
_MOST_INFECTED = 200
# Outbreaks simulated together: under a megabyte, which stays in the processor's cache.
_BLOCK = 64


def epidemic() -> RankingProblem:
    """Wait or act, in an outbreak among 2,000 people with `s` susceptible and `i` infected.

    Waiting costs the number of new infections. Acting cuts the contact rate from 0.75 to 0.5,
    and costs a further 0.25 for each susceptible person. The noise is far from normal, varies
    widely over the space, and is zero when nobody is infected.
    """
    policies = {"wait": _Policy(0.75, cost_per_head=0.0), "act": _Policy(0.5, cost_per_head=0.25)}
    # The costs change quickly with the first few infected, so only s is thinned.
    s, i = np.meshgrid(np.arange(1200, _MOST_SUSCEPTIBLE + 1, 3), np.arange(_MOST_INFECTED + 1))
    return RankingProblem(
        name="epidemic",
        space={"s": Integer(1200, _MOST_SUSCEPTIBLE), "i": Integer(0, _MOST_INFECTED)},
        simulators={name: policy.simulate for name, policy in policies.items()},
        budget=20_000,
        surfaces={name: policy.mean for name, policy in policies.items()},
        noise_sd=None,
        grid={"s": s.ravel(), "i": i.ravel()},
    )


@dataclass(frozen=True)
class _Policy:
    contact_rate: float
    cost_per_head: float

    def simulate(self, s: int, i: int, rng: np.random.Generator, replicates: int) -> Floats:
        """The costs of whole outbreaks."""
        # With E exponential, the recoveries before the next infection number ⌊E / −log(1 − p)⌋.
        scale = -1 / np.log1p(-_infection_chance(self.contact_rate, np.arange(s, 0, -1)))
        ever_infected = i + np.arange(s, dtype=float)
        infections = np.empty(replicates)
        for start in range(0, replicates, _BLOCK):
            block = infections[start : start + _BLOCK]
            recoveries = np.floor(rng.standard_exponential((len(block), s)) * scale)
            # The outbreak ends at the first infection that finds everyone recovered.
            over = np.ones((len(block), s + 1), dtype=bool)
            over[:, :s] = recoveries.cumsum(axis=1) >= ever_infected
            block[:] = over.argmax(axis=1)
        return infections + self.cost_per_head * s

    def mean(self, s: Floats, i: Floats) -> Floats:
        """The exact expected costs."""
        cell = _counts("s", s, _MOST_SUSCEPTIBLE), _counts("i", i, _MOST_INFECTED)
        return _expected_infections(self.contact_rate)[cell] + self.cost_per_head * s


def _counts(name: str, values: Floats, most: int) -> Ints:
    wrong = (values != np.round(values)) | (values < 0) | (values > most)
    if wrong.any():
        raise ValueError(f"{name!r} must be a whole number in 0..{most}, not {values[wrong][0]}.")
    return values.astype(np.intp)


def _infection_chance(contact_rate: float, s: Ints) -> Floats:
    contacts: Floats = contact_rate * s.astype(float)
    return contacts / (contacts + _RECOVERY_RATE * _POPULATION)


@cache
def _expected_infections(contact_rate: float) -> Floats:
    """The expected number of new infections A(s, i), which is 0 where s or i is."""
    table = np.zeros((_MOST_SUSCEPTIBLE + 1, _MOST_INFECTED + 1))
    row = np.zeros(_POPULATION + 1)
    chances = _infection_chance(contact_rate, np.arange(1, _MOST_SUSCEPTIBLE + 1))
    for s, p in enumerate(chances, start=1):
        # A(s, i) = p (1 + A(s − 1, i + 1)) + (1 − p) A(s, i − 1): a linear filter along i.
        row = np.append(0.0, lfilter([p], [1.0, p - 1.0], 1 + row[2:]))
        table[s] = row[: _MOST_INFECTED + 1]
    return table
