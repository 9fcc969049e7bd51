"""Whether models are as accurate as they claim, on results that they had not seen.

Each surface is fitted to the earlier half of its trials, and predicts the later half. One result
is mostly noise and says little of the model's own error. So they are also judged together, in the
directions where that error stands out from the noise, which are averages over many results.

Symbols
    r       (n,) the later sites' means less their predictions
    C, T    (n, n) the covariance of those predictions, and the diagonal one of the noise
    e, u    the eigenvalues of T^(−½) C T^(−½), and T^(−½) r along its eigenvectors
    λ       the factor by which the model understates its variance: u has variances 1 + λe
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from krigo import gp
from krigo.arrays import Bools, Floats, Ints
from krigo.gp import joint
from krigo.gp.normal import FAR, NINETY
from krigo.models.data import Dataset, Observation
from krigo.models.joint import Joint, JointPosterior
from krigo.models.learned import Learned, is_shared
from krigo.models.output import OutputModel
from krigo.models.posterior import Model, MultiPosterior
from krigo.models.seeds import by_seed
from krigo.models.separate import Separate, SeparatePosterior

_FEWEST_TRIALS = 20
_MANY, _CONTENDERS = 24, 10  # alternatives
_FEWEST_SITES = 10  # of one function
_SLIGHT = 0.02  # an error of no account, as a share of the spread of values without noise
_FACTORS = 2.0 ** np.linspace(0, 20, 81)  # λ
_LEAST_FACTOR = 2.0  # after a failure
_RECENT_ERRORS = 0.05, 100.0  # the least and the most that are believed
_LEAST_FREEDOM = 3.0
_LOCAL_SHARE = 1 / 3  # of the sites that show the noise, those that bear on any one point
_LEAST_SIGNAL = 0.2  # e
_TAILS = 8  # degrees of freedom of u, since an average of skewed samples is not quite normal
_MARGIN = 3.0  # in log likelihood, which an honest model exceeds in under one study in a hundred


@dataclass(frozen=True)
class ModelCheck:
    """How the models did on the later half of the trials, when fitted to the earlier half.

    Attributes:
        verdict: "good", "overconfident", or "not possible" with too few trials.
        fewest_samples: Those of the least sampled alternative, which bound what it could see.
        predictions: How many sites were predicted.
        coverage: The share of them within their 90% range.
        widening: The most by which an sd in the answer was multiplied on account of a failure.
    """

    verdict: Literal["good", "overconfident", "not possible"]
    fewest_samples: int
    predictions: int = 0
    coverage: float | None = None
    widening: float = 1.0

    @property
    def meaning(self) -> str:
        if self.verdict == "not possible":
            return "There are too few trials to check it, so treat the answer as provisional."
        if self.verdict == "good":
            return "The model predicted later results as well as it said that it would."
        return (
            "The model missed later results by more than it expected to, so its intervals were "
            f"made up to {self.widening:,.1f} times as wide, and the stated loss allows for that."
        )

    @property
    def caveat(self) -> str:
        # An event of chance 3/n fails to show in n samples one time in twenty.
        odds = float(f"{max(self.fewest_samples / 3, 1):.2g}")
        return f"An event rarer than 1 in {odds:,.0f} samples may not have shown yet."

    def __str__(self) -> str:
        return f"Model check: {self.verdict}. {self.meaning}"


def fit_and_check(
    model: Model, observations: Sequence[Observation]
) -> tuple[MultiPosterior, ModelCheck]:
    """A fresh fit to the observations, widened as far as its check calls for."""
    data = Dataset(model.layout, len(observations[0].x), observations)
    if isinstance(model, Learned):
        return _checked_jointly(model.together, data, model.apart)
    if isinstance(model, Joint):
        return _checked_jointly(model, data, None)
    assert isinstance(model, Separate)
    return _checked_separately(model, data)


def _checked_jointly(
    model: Joint, data: Dataset, apart: Separate | None
) -> tuple[MultiPosterior, ModelCheck]:
    """Or by the separate model, if there is one and the alternatives share nothing."""
    sites = model.sites(data, len(data))
    prior = joint.fit(model.spec, sites)
    if apart and not is_shared(prior, sites):
        return _checked_separately(apart, data)
    final = joint.JointPosterior.of(prior, sites)
    fewest = int(np.bincount(sites.task, sites.size).min())
    if not (halves := _halves_by_seed(model, data)):
        return JointPosterior(model, final), ModelCheck("not possible", fewest)
    early, late = halves[0], halves[1].thinned(2 * gp.MOST_FITTED_SITES)

    def errors_under(prior: joint.JointPrior) -> list[_Errors]:
        each = final.errors_of(joint.JointPosterior.of(prior, early), late)
        # Neighbours are of one surface.
        return [
            _errors(np.column_stack([x, 10 * surface]), residual, covariance, np.ones(len(x)), seen)
            for x, surface, residual, covariance, seen in each
        ]

    errors = errors_under(joint.refit(prior, early))
    coverage = float(np.mean(np.abs(errors[0].z) <= NINETY))
    if not any(each.is_too_large(len(errors)) for each in errors):
        return JointPosterior(model, final), ModelCheck("good", fewest, len(late), coverage)
    final = joint.JointPosterior.of(joint.refit(prior, sites, surprised=True), sites)
    # The final hyperparameters may have learned from the failure. Widen by what they leave.
    factor = max(_LEAST_FACTOR, *(each.factor for each in errors_under(final.prior)))
    check = ModelCheck("overconfident", fewest, len(late), coverage, math.sqrt(factor))
    return JointPosterior(model, final, factor), check


def _halves_by_seed(model: Joint, data: Dataset) -> list[joint.TaskSites]:
    """The earlier and the later trials, or neither if they are too few."""
    groups = by_seed([each for each in data.observations if each.results])
    is_late = _is_late(np.array([group[0].origin == "added" for group in groups]))
    halves = [[*chain.from_iterable(compress(groups, half))] for half in (~is_late, is_late)]
    early, late = (Dataset(model.layout, len(groups[0][0].x), half) for half in halves)
    if len(data) < _FEWEST_TRIALS or not (all(early.successes) and any(late.successes)):
        return []
    return [model.sites(half, len(half)) for half in (early, late)]


def _checked_separately(model: Separate, data: Dataset) -> tuple[MultiPosterior, ModelCheck]:
    sites = data.sites(len(data))
    model, starts = _economical(model, sites)
    priors = model.fit_to(sites, starts)
    final = model.condition_on(priors, sites)
    halves, fewest = _halves(data), int(min(own.size.sum() for own in sites))
    if len(data) < _FEWEST_TRIALS or not all(len(half.x) for both in halves for half in both):
        return final, ModelCheck("not possible", fewest)
    early = [own.merged() for own, _ in halves]
    late = [own.merged().thinned(gp.MOST_FITTED_SITES) for _, own in halves]
    before = model.condition_on(model.fit_to(early, starts), early)
    errors = [_errors_of(before, final, surface, own) for surface, own in enumerate(late)]
    z = np.concatenate([own.z for own in errors])
    coverage = float(np.mean(np.abs(z) <= NINETY))
    failed = [surface for surface, own in enumerate(errors) if own.is_too_large(len(late))]
    if not failed:
        return final, ModelCheck("good", fewest, len(z), coverage)
    # The final hyperparameters may have learned from the failure. Widen by what they leave.
    hindsight, factors = model.condition_on(priors, early), np.ones(len(late))
    for surface in failed:
        factors[surface] = max(
            _errors_of(hindsight, final, surface, late[surface]).factor, _LEAST_FACTOR
        )
    check = ModelCheck("overconfident", fewest, len(z), coverage, math.sqrt(factors.max()))
    return final.widened(factors), check


def _economical(model: Separate, sites: list[gp.Sites]) -> tuple[Separate, list[gp.Start]]:
    """Among many alternatives, only the most sampled are in contention, and need a thorough fit."""
    if len(sites) <= _MANY:
        return model, [None] * len(sites)
    place = np.argsort([-own.size.sum() for own in sites], kind="stable").argsort()
    starts: list[gp.Start] = [None if own < _CONTENDERS else "typical" for own in place]
    specs = [
        replace(spec, family="matern52", bends=False) if start and spec.family == "auto" else spec
        for spec, start in zip(model.specs, starts, strict=True)
    ]
    return replace(model, specs=specs), starts


def noise_freedom(posterior: MultiPosterior, is_learned: Sequence[bool]) -> float:
    """The degrees of freedom of the fitted variances: about how many sites they rest on."""
    freedom, samples = [], []
    for own, residual, *_ in compress(posterior.leave_one_out(), is_learned):
        squares = np.where(own.size > 1, own.scatter, residual**2)
        if squares.any():
            squares /= squares.max()
            freedom.append(
                max(_LOCAL_SHARE * squares.sum() ** 2 / (squares @ squares), _LEAST_FREEDOM)
            )
            samples.append(own.size.sum())
    # The surfaces that decide the answer are those with most samples.
    return 1 / float(np.average(np.reciprocal(freedom), weights=samples)) if freedom else math.inf


def check_outputs(
    models: Sequence[OutputModel], orders: Sequence[Ints]
) -> tuple[list[OutputModel], ModelCheck]:
    """The same for one function's outputs, given the order in which each one's sites were run."""
    fewest = int(models[0].data.size.sum())
    if min(map(len, orders)) < _FEWEST_SITES:
        return list(models), ModelCheck("not possible", fewest)
    checked, z = [], []
    for model, order in zip(models, orders, strict=True):
        ordered, half = model.take(order), len(order) // 2
        errors = _later_errors(_fitted_to_first(ordered, half, "typical"), half)
        z += errors.z.tolist()
        has_failed = errors.is_too_large(len(models))
        factor = max(_later_errors(ordered, half).factor, _LEAST_FACTOR) if has_failed else 1.0
        checked.append(replace(model, widening=factor) if has_failed else model)
    widening = math.sqrt(max(model.widening for model in checked))
    coverage = float(np.mean(np.abs(z) <= NINETY))
    verdict: Literal["good", "overconfident"] = "good" if widening == 1 else "overconfident"
    return checked, ModelCheck(verdict, fewest, len(z), coverage, widening)


def recent_error(model: OutputModel, order: Ints) -> float:
    """The mean square of the last quarter's errors in sds, each predicted from those before it."""
    if len(order) < _FEWEST_SITES:
        return 1.0
    early = 3 * len(order) // 4
    errors = _fitted_to_first(model.take(order), early, model.prior).posterior.whitened[early:]
    return float(np.clip(np.mean(errors**2), *_RECENT_ERRORS))


def _fitted_to_first(model: OutputModel, count: int, start: gp.Start) -> OutputModel:
    """With all of its sites, but hyperparameters from only the first so many."""
    before = model.take(np.arange(count)).refitted(start)
    common = before.common and model.common and (before.common[0], model.common[1])
    return replace(model, prior=before.prior, common=common)


def _halves(data: Dataset) -> list[tuple[gp.Sites, gp.Sites]]:
    """Each surface's earlier and later trials."""
    added = np.array([observation.origin == "added" for observation in data.observations])
    halves = []
    for surface in range(len(data.layout.series)):
        rows = data.rows(surface, 0, len(data)).succeeded()
        is_late = _is_late(added[rows.position.astype(int)])
        halves.append((rows.take(~is_late).sites(), rows.take(is_late).sites()))
    return halves


def _is_late(is_added: Bools) -> Bools:
    """Added results alternate between the halves, since a table is often sorted by its inputs."""
    is_late = np.cumsum(~is_added) > np.count_nonzero(~is_added) // 2
    is_late[is_added] = np.arange(np.count_nonzero(is_added)) % 2
    return is_late


class _Errors(NamedTuple):
    z: Floats  # each r in its own sds
    factor: float  # the likeliest λ
    evidence: float  # its log likelihood, over that of 1
    pattern: float  # the correlation of neighbours' remaining errors, in its standard errors

    def is_too_large(self, surfaces: int) -> bool:
        many_are_far = np.count_nonzero(np.abs(self.z) > FAR) > 2 + 0.03 * len(self.z)
        is_unlikely = max(self.evidence, self.pattern**2 / 3) > _MARGIN + math.log(surfaces)
        return bool(many_are_far or is_unlikely)


def _errors_of(
    before: SeparatePosterior, final: MultiPosterior, surface: int, sites: gp.Sites
) -> _Errors:
    predicted = before.posteriors[surface].at(sites.x).joint()
    # The noise is not on trial, so it is the best known.
    noise = final.noise(surface, sites.x) / sites.size
    own = sites.sample_variance() / sites.size
    return _errors(sites.x, sites.mean - predicted.mean, predicted.covariance, noise, own)


def _later_errors(model: OutputModel, early: int) -> _Errors:
    """Those of the sites after the first so many, given these."""
    # With the factor in blocks, r = L₂₂ w₂, and its covariance is L₂₂ L₂₂ᵀ.
    posterior, late = model.posterior, model.sites.take(slice(early, None))
    factor, share = posterior.factor[early:, early:], model.common[0].own if model.common else 1
    noise = share * model.prior.noise(late.x) / late.size
    covariance = factor @ factor.T - np.diag(noise)
    noise += (_SLIGHT * model.sites.spread()) ** 2 * (not model.data.scatter.any())
    own = share * late.sample_variance() / late.size
    return _errors(late.x, factor @ posterior.whitened[early:], covariance, noise, own)


def _errors(x: Floats, residual: Floats, covariance: Floats, noise: Floats, own: Floats) -> _Errors:
    """`noise` is that of each site's mean, and `own` is the same by its own replicates."""
    variance = covariance.diagonal().clip(0)
    noise = noise + 1e-9 * (variance.max() + residual**2) + 1e-300  # to outweigh rounding in C
    z = residual / np.sqrt(variance + np.maximum(noise, own))
    sd = np.sqrt(noise)
    e, vectors = np.linalg.eigh(covariance / sd / sd[:, None])
    e, vectors = e[e > _LEAST_SIGNAL], vectors[:, e > _LEAST_SIGNAL]
    u, spread = (residual / sd) @ vectors, 1 + _FACTORS[:, None] * e
    likelihood = -0.5 * (np.log(spread) + (_TAILS + 1) * np.log1p(u * u / spread / _TAILS)).sum(1)
    factor, evidence = float(_FACTORS[likelihood.argmax()]), float(likelihood.max() - likelihood[0])
    # A model too stiff to follow a feature takes it for noise, but neighbours then err alike.
    rest = residual / sd - vectors @ u
    if len(rest) < _FEWEST_TRIALS or not rest.any():
        return _Errors(z, factor, evidence, 0.0)
    _, near = KDTree(x).query(x, 2)
    common = rest[near].prod(1)
    # Many pairs count twice, being each other's nearest.
    pattern = max(float(common.mean() / max(np.mean(rest**2), 0.25)), 0) * math.sqrt(len(rest) / 2)
    if pattern > FAR:
        factor = max(factor, float(common @ noise / (variance.sum() + 1e-300)))
    return _Errors(z, factor, evidence, pattern)
