"""A plain verdict on a model, from how it predicts each point when that point is left out."""

import numpy as np
from scipy.special import bdtr
from scipy.stats import rankdata

from krigo.arrays import Floats
from krigo.gp.normal import FAR, NINETY
from krigo.report.content import Verdict
from krigo.report.words import counted

_FEWEST = 10
_WEAK = 0.5


def judge(z: Floats, agreement: float | None = None) -> Verdict:
    """Judge errors measured in their own sds, and the rank correlation of value and prediction."""
    count = len(z)
    if count < _FEWEST:
        return Verdict(
            "Not possible",
            "There are too few distinct points to check it, so treat the answer as provisional.",
            f"The check needs results at {_FEWEST} points, and has {count}.",
            is_warning=True,
        )
    inside, far = int((abs(z) <= NINETY).sum()), int((abs(z) > FAR).sum())
    evidence = (
        f"Each of {count:,} points was predicted from the others. {inside / count:.0%} fell within "
        f"the model's 90% range, and {counted(far, 'point') if far else 'none'} lay over {FAR} "
        "standard deviations off."
    )
    if agreement is not None:
        evidence += f" The rank correlation of results and predictions is {agreement:z.2f}."
    # A shortfall must be both too large for chance and large enough to matter.
    too_few_inside = inside < 0.8 * count and bdtr(inside, count, 0.9) < 0.02
    if too_few_inside or far > max(2, 0.05 * count):
        meaning = (
            "The model misses by more than it expects to, so the answer is less sure than stated."
        )
        return Verdict("Overconfident", meaning, evidence, is_warning=True)
    if agreement is not None and agreement < _WEAK:
        meaning = (
            "The model can hardly tell better points from worse ones: the results are mostly "
            "noise, or too few for this many variables."
        )
        return Verdict("Weak", meaning, evidence, is_warning=True)
    return Verdict("Good", "The model's errors are no larger than it says they are.", evidence)


def rank_correlation(first: Floats, second: Floats) -> float | None:
    """Spearman's coefficient, or None if either series is constant."""
    if not (np.ptp(first) and np.ptp(second)):
        return None
    return float(np.corrcoef(rankdata(first), rankdata(second))[0, 1])
