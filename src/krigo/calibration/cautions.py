"""What a reader of a fit should know."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
from scipy.sparse.csgraph import connected_components

from krigo.arrays import Bools
from krigo.calibration.basin import Basin
from krigo.calibration.sampling import Part
from krigo.gp.normal import NINETY
from krigo.percentages import probability
from krigo.study.words import free_names, listed, settings

_UNINFORMED, _WIDE = 0.7, 0.15  # a 90% interval, as a share of the prior's
_ENTANGLED = 0.9  # the share of a parameter's variance that the others explain
_ROUGH = 10.0  # times the model's variance that counts as accurate


def cautions_without_a_fit(main: Part) -> list[str]:
    """The model itself may be at fault, so what its errors show still counts."""
    no_fit = (
        "No run matches the data well, and much of the space is unexplored. So the intervals and "
        "the draws are those of the prior."
    )
    return [no_fit, *_of_the_errors(main), *_of_the_edges(main.basin, True)]


def cautions_of(parts: list[Part]) -> list[str]:
    return [*_of_the_search(parts[0]), *_of_the_errors(parts[0]), *_of_the_parameters(parts)]


def _of_the_search(main: Part) -> Iterator[str]:
    if not main.basin.has_converged:
        yield "The search has not converged, so the fit is rough and its intervals wide: run more."
    elif main.basin.inaccuracy(main.draws[::20]) > _ROUGH:
        yield "The runs are too few or too noisy to settle the intervals. More may change them."
    elif main.basin.inaccuracy_of_forecast(main.draws[::20]) > _ROUGH:
        yield "The runs are too few to settle the predictions of missing values. More would help."


def _of_the_errors(main: Part) -> Iterator[str]:
    posterior, observed = main.posterior, main.basin.observed
    sds, is_rejected = (
        np.sqrt(posterior.squares / observed.counts),
        posterior.learns & observed.has_sd,
    )
    for name, factor in compress(zip(observed.names, sds, strict=True), is_rejected):
        yield (
            f"The model does not fit {name or 'the data'}: its errors are {factor:.2g} times the "
            f"sd that was given. The intervals allow for that."
        )
    if posterior.persistence:
        yield (
            "The errors stay on one side for long stretches. Either the model cannot follow the "
            "data, or the data's errors are correlated. The intervals were widened, but a wrong "
            "model's parameters may not mean what they should."
        )
    if posterior.is_loose and not posterior.is_held_back:  # which calls for a wider range
        yield (
            "The fit is loose, and the search may have missed a better one. If so, it helps to run "
            "more, to narrow the ranges, or to put wide ones on a log scale."
        )
    if posterior.counts_the_noise_of_a_run:
        yield "The model is random, and the intervals take the data to be as random as one run."


def _of_the_edges(basin: Basin, matters: Bools | bool) -> Iterator[str]:
    names, pull = free_names(basin.parameters.space), basin.parameters.pull
    if edge := list(compress(names, basin.is_at_edge & matters & (pull == 0))):
        yield f"The fit lies at the edge of the range of {listed(edge)}. Widen it if you can."
    if far := list(compress(names, basin.is_at_edge & matters & (pull > 0))):
        yield f"The data put {listed(far)} far out in the tail of the prior."


def _of_the_parameters(parts: list[Part]) -> Iterator[str]:
    basin, draws, parameters = parts[0].basin, parts[0].draws, parts[0].basin.parameters
    names, pull = free_names(parameters.space), parameters.pull
    width = np.diff(np.quantile(draws, [0.05, 0.95], axis=0), axis=0)[0]
    width *= np.where(pull > 0, pull / (2 * NINETY), 1 / 0.9)
    is_tied = np.zeros(len(names), bool)
    if len(wide := np.flatnonzero(width > _WIDE)) > 1:
        precision = np.linalg.pinv(np.corrcoef(draws[:, wide].T))
        is_tied[wide] = 1 - 1 / precision.diagonal() > _ENTANGLED
        partial = precision / np.sqrt(np.outer(*[precision.diagonal()] * 2))
        groups = np.full(len(names), -1)
        groups[wide] = connected_components(np.abs(partial) > 0.7)[1]
        for group in np.unique(groups[is_tied]):
            if len(tied := list(compress(names, groups == group))) > 1:
                yield f"The data cannot tell {listed(tied)} apart: one makes up for another."
    # A bound that spoils the fit makes every interval wide, and is still the thing to mend.
    is_vague = (width > _UNINFORMED) & ~(basin.is_at_edge & parts[0].posterior.is_held_back)
    if vague := list(compress(names, is_vague & ~is_tied)):
        yield f"The data say little about {listed(vague)}."
    yield from _of_the_edges(basin, ~is_vague)
    for part in parts[1:]:
        other = settings(parameters.space, parameters.point(part.basin.mode))
        yield (
            f"Other parameters fit about as well, with a probability of {probability(part.share)}: "
            f"{other}. The intervals and the draws include them."
        )
