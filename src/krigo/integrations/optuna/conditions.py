"""Infer when a parameter is suggested: Optuna's conditions are `if` statements, and not declared.

row     one trial's parameters in the order of their suggestion, with choices by their index
"""

import math
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import TypeAlias

from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

Row: TypeAlias = Mapping[str, float]
Conditions: TypeAlias = dict[str, list[int]]  # the values that each parent must have

_MOST_VALUES = 100  # of an integer parent


def infer_conditions(
    name: str, rows: Sequence[Row], laws: Mapping[str, BaseDistribution]
) -> Conditions:
    """Few conditions that all rows with the parameter meet, and no other row does; or none."""
    present, absent = [r for r in rows if name in r], [r for r in rows if name not in r]
    if not present or not absent:
        return {}
    always_before = set(laws).intersection(*(takewhile(name.__ne__, row) for row in present))
    # Where several parents would do, an early choice is the likeliest.
    parents = [parent for parent in present[0] if parent in always_before]
    parents.sort(key=lambda parent: not isinstance(laws[parent], CategoricalDistribution))
    candidates = {
        parent: values
        for parent in parents
        if (values := _allowed(parent, laws[parent], present, absent))
    }
    conditions = Conditions()
    while absent:
        unexplained = {
            parent: [row for row in absent if row.get(parent) in values]
            for parent, values in candidates.items()
        }
        best = min(unexplained, key=lambda parent: len(unexplained[parent]), default=None)
        if best is None or len(unexplained[best]) == len(absent):
            return {}
        conditions[best], absent = candidates[best], unexplained[best]
    return conditions


def _allowed(
    parent: str, law: BaseDistribution, present: Sequence[Row], absent: Sequence[Row]
) -> list[int]:
    if isinstance(law, CategoricalDistribution):
        return sorted({int(row[parent]) for row in present})
    if not isinstance(law, IntDistribution) or law.high - law.low >= _MOST_VALUES * law.step:
        return []
    # An integer, such as a count of layers, allows an interval, as wide as the other rows permit.
    seen, others = [row[parent] for row in present], [r[parent] for r in absent if parent in r]
    low, high = min(seen), max(seen)
    below = max((value for value in others if value < low), default=-math.inf)
    above = min((value for value in others if value > high), default=math.inf)
    return [value for value in range(law.low, law.high + 1, law.step) if below < value < above]
