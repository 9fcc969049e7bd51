"""Where to slice a ranking of many inputs, so that the pictures show a change of winner."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from krigo.arrays import Floats
from krigo.plots.slices import View
from krigo.ranking import Ranking
from krigo.study.words import free_names

_PROBES = 512
_FEW, _MOST = 4, 6  # panels: up to the first, every input has one
_ENOUGH = 0.75  # of the rival's share: once it wins that often, no more inputs are moved
_IDLE = 0.01  # the importance below which an input does not move the winner


def decisive_inputs(ranking: Ranking) -> list[str]:
    """Those that move the winner, the strongest first. There are at least two."""
    free = free_names(ranking.space)
    shares = ranking.importance[ranking.importance.index.isin(free)]
    return [str(name) for name in shares.index[: np.clip((shares >= _IDLE).sum(), 2, _MOST)]]


def contest_view(
    ranking: Ranking,
    variables: str | Sequence[str] | None,
    at: Mapping[str, Any],
    sites: Floats,
    *,
    single: bool,
) -> View:
    """In over two inputs, through the contest and along the inputs that decide it."""
    view = View(ranking.space, variables, at, sites, headings=ranking.headings)
    if len(free_names(ranking.space)) <= 2:
        return view
    if variables is None and len(view.names) > (2 if single else _FEW):
        names = [name for name in decisive_inputs(ranking) if name not in at]
        view = replace(view, variables=names or None)
    return replace(view, centre=_contest(ranking, view))


def _contest(ranking: Ranking, view: View) -> Floats:
    """A typical point at which the main rival wins, with few inputs moved from the middle."""
    space, rng = ranking.space, np.random.default_rng(0)
    middle, probes = view.middle, space.sample(_PROBES, rng)
    if ranking.is_over_log:  # whose points may fill only a corner of the ranges
        probes = rng.permutation(view.sites)[:_PROBES]
        middle = np.where(space.categorical, middle, np.median(probes, axis=0))
    middle[list(view.pinned)] = list(view.pinned.values())
    (leader,) = ranking.choose(space.decode(space.snap(middle[None])))
    rivals = ranking.shares.loc[[name != leader for name in ranking.shares.index]]
    rival, share = rivals.index[int(rivals.argmax())], rivals.max()
    order = [name for name in ranking.importance.index if name not in view.at]
    contest = middle
    for count in range(1, len(order) + 1) if share else ():
        moved = space.snap(np.where(np.isin(space.names, order[:count]), probes, middle))
        moved = moved[space.feasible(moved)]
        if len(won := moved[ranking.choose(space.decode(moved)) == rival] if len(moved) else moved):
            contest = won[np.square(won - np.median(won, axis=0)).sum(axis=1).argmin()]
        if len(won) >= _ENOUGH * share * len(probes):
            break
    return contest
