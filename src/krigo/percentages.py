"""Chances and shares, as summaries, plots and reports write them."""

NEGLIGIBLE = 1e-9


def percent(share: float) -> str:
    """A share that is never rounded to all or nothing."""
    share = round(share, 12)  # weights that make up the whole may not add up to exactly 1
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def probability(chance: float) -> str:
    """A chance, which is never 0% or 100%, since no number of samples gives a proof."""
    return percent(min(max(chance, NEGLIGIBLE), 1 - NEGLIGIBLE))
