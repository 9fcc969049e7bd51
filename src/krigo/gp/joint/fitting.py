"""Learn a joint model's hyperparameters, and choose its link by evidence."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from krigo.arrays import Floats
from krigo.gp.joint.kernel import LEVEL
from krigo.gp.joint.likelihood import Derivatives, of_means, of_replicates
from krigo.gp.joint.noise import LEAST_UNSHARED, Amplitude, Noise, Replicates, degrees_of_features
from krigo.gp.joint.prior import Identity, JointPrior
from krigo.gp.joint.sites import TaskSites
from krigo.gp.joint.solvers import factor_of, with_noise
from krigo.gp.joint.widening import widening
from krigo.gp.link import Link
from krigo.gp.link_choice import suggested_link
from krigo.gp.parameters import Belief, Beliefs, Values, mode
from krigo.gp.priors import CLUSTERING_SD, joint_beliefs, joint_noise_beliefs
from krigo.gp.spec import JointSpec
from krigo.gp.tails import noise_of_rare_events

# Each evaluation costs n³, and a few hundred rows pin the hyperparameters down.
_MOST_ROWS, _MOST_ROWS_AFRESH = 600, 240
_PRECISION = 0.7  # of a fit's log probability, which is itself uncertain by about 1
_CLEAR_LEAD = 2.0  # in Akaike's score, under normal noise
_HEAVIEST = 1e3  # the overdispersion from which a first fit of the noise starts


class _Fit(NamedTuple):
    prior: JointPrior
    misfit: float  # −log probability, up to a constant that fits behind one link share
    score: float  # Akaike's, which compares links
    doubt: Floats  # the covariance of the kernel's parameters

    def widened(self, sites: TaskSites) -> JointPrior:
        names = list(_of_kernel(self.prior))
        return replace(self.prior, widening=widening(self.prior, sites, names, self.doubt))


def fit(spec: JointSpec, sites: TaskSites) -> JointPrior:
    """Afresh. The link is chosen on some of the sites, if that is clear."""
    some, link = sites.thinned(_MOST_ROWS_AFRESH), link_for(spec, sites)
    guesses = [_first_guess(spec, some)]
    if link:
        guesses = guesses * (not link.is_evident) + [_behind(link, guesses[0], sites)]
    guesses = [_allowing_for_events(each, sites) for each in guesses]
    fits = [_fit(each, some, thorough=True) for each in guesses]
    if some is not sites:
        # Heavy tails scatter the scores, so a close contest is decided on more of the sites.
        least = max(each.score for each in fits) - _CLEAR_LEAD * fits[0].prior.overdispersion
        sites = sites.thinned(_MOST_ROWS)
        fits = [_fit(each.prior, sites) for each in fits if each.score > least]
    return max(fits, key=lambda each: each.score).widened(sites)


def refit(earlier: JointPrior, sites: TaskSites, *, surprised: bool = False) -> JointPrior:
    """Behind the same link, for as long as the samples keep within its bounds."""
    if not earlier.link.allows(sites.mean):
        return fit(earlier.spec, sites)
    earlier, sites = _allowing_for_events(earlier, sites), sites.thinned(_MOST_ROWS)
    fits = [_fit(earlier, sites)]
    if surprised:
        # From a smooth surface, a narrow feature passes for noise. So start from a wiggly one too.
        guess = _behind(earlier.link, _first_guess(earlier.spec, sites), sites)
        lengths = guess.values["length"].reshape(3, -1) - [[1], [2.5], [0]]
        sd = guess.values["sd"].copy()
        sd[: sites.tasks] -= 2 * (not (sites.shows_noise() or earlier.link.step))
        values = guess.values | {"length": lengths.ravel(), "sd": sd}
        guess = replace(guess, values=values, of_events=earlier.of_events)
        fits.append(_fit(guess, sites, thorough=True))
    return min(fits, key=lambda each: each.misfit).widened(sites)


def gain_from_sharing(prior: JointPrior, sites: TaskSites) -> float:
    """The log likelihood of the samples, over that if the tasks shared only their level."""
    sites = sites.thinned(_MOST_ROWS)
    eta = prior.guess(sites)
    working, noise = prior.working(sites, eta), prior.noise(sites.x, sites.task, eta)
    covariance = prior.kernel(sites.x, sites.task, sites.x, sites.task)
    covariance = with_noise(covariance, sites, noise.of_means(sites))
    apart = np.where(sites.task[:, None] == sites.task, covariance, LEVEL)
    alone = replace(working, group=np.arange(len(sites)))
    together, singly = (of_replicates(noise, list(Replicates.of(s)))[0] for s in (working, alone))
    of_noise = (singly - together) / prior.overdispersion
    return _evidence(working.mean, covariance) - _evidence(working.mean, apart) + of_noise


def link_for(spec: JointSpec, sites: TaskSites) -> Link | None:
    """The one to try. Constants are no events, although two of them have only two values."""
    if spec.difference or all(map(sites.is_constant, range(sites.tasks))):
        return None
    return suggested_link(sites.marginal, spec.possible, by_sign=True)


def _allowing_for_events(prior: JointPrior, sites: TaskSites) -> JointPrior:
    """By all the sites, since some of them may hold none. Wins and counts have their law."""
    each = [sites.marginal.take(sites.task == task) for task in range(sites.tasks)]
    return replace(prior, of_events=None if prior.link.step else noise_of_rare_events(each))


def _evidence(residual: Floats, covariance: Floats) -> float:
    factor = factor_of(covariance)
    whitened = solve_triangular(factor, residual, lower=True)
    return float(-0.5 * whitened @ whitened - np.log(factor.diagonal()).sum())


def _first_guess(spec: JointSpec, sites: TaskSites) -> JointPrior:
    """Without a link."""
    offsets = np.zeros(spec.tasks) if spec.difference else sites.offsets()
    unit = sites.spread(offsets)
    link = Identity(float(np.mean(sites.mean - offsets[sites.task])), unit)
    prior = JointPrior(spec, unit, link, offsets / unit, {}, Amplitude(spec, np.empty(0)))
    prior = replace(prior, values=_centres(_of_kernel(prior) | _of_noise(prior, sites)))
    if sites.size.max() > 1:
        # A flexible fit would follow the luck of a few events, and hide them. So begin firmly.
        prior = replace(prior, overdispersion=_HEAVIEST)
        prior = _with_noise_fitted(_with_noise_fitted(prior, sites), sites)
    return prior


def _behind(link: Link, guess: JointPrior, sites: TaskSites) -> JointPrior:
    """With the same noise, unless the link has a law for it."""
    if isinstance(link, Identity):
        return guess
    centre = link.rough_inverse(np.full(sites.tasks, sites.mean.mean()))
    prior = replace(guess, link=link, centre=centre)
    values = prior.values | _centres(_of_kernel(prior))
    return replace(prior, values=values | {"sd": values["sd"] * (not link.step)})


def _centres(beliefs: dict[str, Belief]) -> Values:
    return {name: belief.centre for name, belief in beliefs.items()}


def _of_kernel(prior: JointPrior) -> dict[str, Belief]:
    return joint_beliefs(prior.spec, None if prior.has_link else prior.unit)


def _of_noise(prior: JointPrior, sites: TaskSites) -> dict[str, Belief]:
    is_shared = len(sites.first) < len(sites)
    beliefs = joint_noise_beliefs(
        prior.spec,
        degrees_of_features(prior.spec),
        is_shared=is_shared,
        overdispersion=prior.overdispersion,
    )
    if prior.link.step:  # wins have just the variance of their law, and counts at least that
        is_level = np.arange(len(beliefs["sd"].centre)) < sites.tasks
        doubt = CLUSTERING_SD * is_level * (not prior.link.is_logit)
        beliefs["sd"] = Belief.each(0 * doubt, doubt, 0, 25)
    return beliefs


def _fit(prior: JointPrior, sites: TaskSites, *, thorough: bool = False) -> _Fit:
    """The kernel is fitted under a fixed η and amplitude, which then catch up with it."""
    eta = prior.guess(sites)
    if prior.link.step:  # the noise follows the mean
        prior = replace(prior, amplitude=Amplitude.of(prior.spec, prior.values, sites))
        prior = replace(prior, pilot=prior.conditioned(sites, eta)[0])
        eta = prior.guess(sites)
    # Without replicates, only this fit shows the noise that the amplitude follows.
    for _ in range(1 + (thorough and not sites.shows_noise())):
        prior = _with_noise_fitted(prior, sites)
        if np.any(prior.of_events) and not sites.shows_noise():
            prior = replace(prior, overdispersion=_HEAVIEST)
        prior = replace(prior, amplitude=Amplitude.of(prior.spec, prior.values, sites))
        eta = prior.mode(sites, eta)
        prior = replace(prior, unshared=_unshared(prior, sites, eta))
        fitted = _with_kernel_fitted(prior, sites, eta)
        prior = fitted.prior
    if not prior.has_link:
        return fitted
    pilot, *_ = prior.conditioned(sites, eta)
    return fitted._replace(prior=replace(prior, pilot=pilot))


def _with_noise_fitted(prior: JointPrior, sites: TaskSites) -> JointPrior:
    """To the replicates alone, which is cheap, and shows how heavy their tails are."""
    replicates, beliefs = list(Replicates.of(sites)), Beliefs(_of_noise(prior, sites))
    if not (replicates and beliefs.free.any()):
        return prior
    noise = replace(prior, unshared=LEAST_UNSHARED).noise(sites.x, sites.task)
    found = mode(
        beliefs, lambda p: of_replicates(noise.under(p), replicates), [prior.values], _PRECISION
    )
    tails = _overdispersion(noise.under(found.values), replicates, sites)
    freedom = found.settled()["sd"].sum()
    doubt = found.covariance(["sd"])
    return replace(
        prior,
        values=prior.values | found.values,
        overdispersion=tails,
        freedom=freedom,
        doubt=doubt,
    )


def _overdispersion(noise: Noise, replicates: list[Replicates], sites: TaskSites) -> float:
    """How many times more than χ² the variances scatter, for the task where that is most."""
    task = np.concatenate([sites.task[each.rows].ravel() for each in replicates])
    squares = [each.freedom[:, None] / 2 * (each.ratios(noise) - 1) ** 2 for each in replicates]
    totals = np.bincount(task, np.concatenate([each.ravel() for each in squares]))
    return max(1.0, float((totals / np.bincount(task).clip(1)).max()))


def _unshared(prior: JointPrior, sites: TaskSites, eta: Floats) -> float:
    """The share of the groups' variance that one more event would have, if one task had it alone.

    Between rare events tasks agree, whether or not they share them. In variances, a typical event's
    square is the excess kurtosis.
    """
    residual, samples = sites.mean - prior.link(eta), sites.marginal
    # Without a link, η is not fitted here, and single samples have no residual.
    freedom = np.where(sites.size > 1, sites.size - 1, prior.has_link)
    squares = np.where(sites.size > 1, samples.scatter, prior.has_link * residual**2)
    squares /= prior.noise(sites.x, sites.task).variance
    if not squares.any():
        return LEAST_UNSHARED
    excess = squares * freedom.sum() / squares.sum() - freedom
    kurtosis = excess @ excess / freedom.sum() - 2
    together = sites.size[sites.first] @ (np.bincount(sites.point) > 1)
    share = max(kurtosis / (together + 1), _disagreement(prior, sites))
    return float(np.clip(share, LEAST_UNSHARED, 1))


def _disagreement(prior: JointPrior, sites: TaskSites) -> float:
    """The least share of their noise that events on one seed leave in a difference.

    Two chances can differ only if their events sometimes do, so samples that agree show no tie.
    """
    rows, step = np.setdiff1d(np.arange(len(sites)), sites.first), prior.link.step
    if not (step and len(rows)):
        return 0.0
    size, variance = sites.size[rows], prior.noise(sites.x, sites.task).variance
    apart = size @ np.abs(sites.mean[rows] - sites.mean[rows - 1]) + step
    return float(step * apart / (size @ (variance[rows] + variance[rows - 1])))


def _with_kernel_fitted(prior: JointPrior, sites: TaskSites, eta: Floats) -> _Fit:
    """With the noise too, unless the replicates have shown that by themselves."""
    working, noise = prior.working(sites, eta), prior.noise(sites.x, sites.task, eta)
    replicates, of_samples = list(Replicates.of(sites)), prior.noise(sites.x, sites.task)
    of_kernel, is_noise_open = _of_kernel(prior), not sites.shows_noise()

    def likelihood(values: Values) -> Derivatives:
        kernel = replace(prior, values=values).kernel
        if not is_noise_open:
            return of_means(kernel, noise, working, list(of_kernel), by_noise=False)
        current = noise.under(values)
        value, gradient, curvature = of_means(
            kernel, current, working, list(of_kernel), by_noise=True
        )
        within, by_noise, of_noise = of_replicates(of_samples.under(values), replicates)
        gradient[-len(by_noise) :] += by_noise
        curvature[-len(by_noise) :, -len(by_noise) :] += of_noise
        return value + within, gradient, curvature

    beliefs = Beliefs(of_kernel | (_of_noise(prior, sites) if is_noise_open else {}))
    found = mode(beliefs, likelihood, [prior.values], _PRECISION)
    settled = found.settled()
    of_noise = settled["sd"].sum() if is_noise_open else prior.freedom
    freedom = sum(settled[name].sum() for name in of_kernel)
    jacobian = float(np.log(abs(prior.link.reach) * prior.link.slope(eta)).sum())
    score = found.log_likelihood - jacobian - freedom - of_noise
    doubt = found.covariance(["sd"]) if is_noise_open else prior.doubt
    fitted = replace(prior, values=prior.values | found.values, doubt=doubt)
    return _Fit(fitted, found.misfit + jacobian, score, found.covariance(of_kernel))
