"""The model of one output: a Gaussian process on the scale of a warp or a link."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from krigo import gp
from krigo.arrays import Bools, Floats, Ints, at_last_level
from krigo.gp.kernel import ROUGH
from krigo.models.warp import LinkScale, Scale, Warp
from krigo.space import PointIndex

# A few sites predicted this well from the others, relative to the values' spread, rule noise out.
_NEGLIGIBLE_ERROR, _SUREST = 3e-3, 4
_FEWEST_TO_CHECK = 10  # sites
_SLIGHT = 0.02  # an error of no account, as a share of the spread of values without noise
_RECENT_ERRORS = 0.05, 100.0  # the least and the most that are believed
_SLIGHT_CHANCE = 0.05  # of another model
_NEAR_ZERO = 0.1  # as a share of the values' sd
_TIES_OF_A_WIN = 50  # and as many of a loss
TIES_OF_A_COUNT = 3  # repeats that must agree, where values are discrete, to rule noise out


@dataclass(frozen=True, eq=False)
class OutputModel:
    spec: gp.ModelSpec
    warp: Scale
    prior: gp.Prior
    data: gp.Sites  # in the output's units
    sites: gp.Sites  # on the model's scale
    declared_deterministic: bool | None = None
    # Under common random numbers: the noise that a group of sites shares, and each site's group.
    common: tuple[gp.CommonNoise, Floats] | None = None
    is_given: bool = False  # by the user, whose trend is taken on trust
    widening: float = 1.0  # of every variance, after a failed check
    order: Ints | None = None  # the sites to check, as they were run
    possible: tuple[float, float] = (-np.inf, np.inf)  # in the output's units

    @classmethod
    def fit(cls, spec: gp.ModelSpec, data: gp.Sites, warp: Warp, start: gp.Start = None) -> Self:
        sites = warp.apply(data)
        prior = gp.fit(spec, sites, start=start)
        assert isinstance(prior, gp.Prior), "a warp takes the place of a link"
        return cls(spec, warp, prior, data, sites)

    @classmethod
    def behind(cls, spec: gp.ModelSpec, linked: gp.LinkedPrior, data: gp.Sites) -> Self:
        """Laplace's approximation: a plain GP of the working values, under their noise."""
        scale, mode = LinkScale(linked.link), linked.condition(data).latent.mean
        working = gp.working_sites(linked.link, data, mode(data.x))
        trend = gp.Constant(scale.sign * linked.latent.trend(data.x[:1]).item())
        prior = gp.Prior(linked.latent.kernel, trend, _WorkingNoise(linked, mode))
        return cls(spec, scale, prior, data, working._replace(mean=scale.sign * working.mean))

    @cached_property
    def posterior(self) -> gp.Posterior:
        return self.condition(self.prior)

    @cached_property
    def fitted(self) -> Floats:
        """The posterior mean at each site."""
        if self.common is None:
            return self.sites.mean - self.posterior.residuals()
        return self.posterior.mean(self.sites.x)

    def condition(self, prior: gp.Prior, more: gp.Sites | None = None) -> gp.Posterior:
        """The posterior under any prior, given the sites and perhaps more, on the same scale."""
        sites = self.sites if more is None else self.sites.joined(more)
        if self.common is not None:
            noise, groups = self.common
            apart = -1.0 - np.arange(len(sites.x) - len(groups))
            posterior = noise.condition(prior, sites, np.append(groups, apart))
        elif more is None:
            posterior = gp.condition(self.spec, prior, sites)
        else:
            posterior = prior.condition(sites)
        return posterior if self.widening == 1 else posterior.widened(self.widening)

    def noise_of_runs(
        self, posterior: gp.Posterior, t: Floats, replicates: int, group: float
    ) -> tuple[Floats, Floats | float]:
        """That of a further run at each of t, and its covariance with the posterior's sites."""
        prior = posterior.prior
        if self.common is None:
            return prior.noise(t) / replicates, 0.0
        (common, groups), shared = self.common, np.zeros((len(posterior.x), len(t)))
        runs = gp.Sites(t, np.full(len(t), replicates), *np.zeros((2, len(t))))
        shared[: len(groups)] = common.between(
            prior, self.sites, groups, runs, np.full(len(t), group)
        )
        return common.variance(prior, runs), shared

    def take(self, rows: Ints | Bools) -> Self:
        """The same prior, given only some of the sites, in this order."""
        common = self.common and (self.common[0], self.common[1][rows])
        return replace(
            self, data=self.data.take(rows), sites=self.sites.take(rows), common=common, order=None
        )

    def refitted(self, start: gp.Start = "typical", family: str | None = None) -> Self:
        """With a kernel fitted to its own sites alone. The scale and the noise stay."""
        family = family or self.prior.kernel.family.name
        spec = replace(self.spec, family=family, noise=self.prior.noise, link="identity")
        if isinstance(self.warp, LinkScale):
            spec = replace(spec, trend=spec.linked_trend)
        prior = gp.fit(spec, self.sites, start=start)
        assert isinstance(prior, gp.Prior)
        if self.common is None:
            return replace(self, prior=prior)
        noise, groups = self.common
        prior, noise = gp.fit_with_common_noise(spec, prior, self.sites, groups, noise)
        return replace(self, prior=prior, common=(noise, groups))

    @cached_property
    def rougher(self) -> list[tuple[Self, float]]:
        """Behind a link, a fit under the rough kernel and its probability, unless that is slight.

        Wins say so little that they seldom rule out a sharp valley, which a smooth fit fills in.
        """
        if not isinstance(self.warp, LinkScale) or self.is_given:
            return []
        rough, usual = self.refitted(family=ROUGH), self.refitted(self.prior)
        odds = rough.posterior.log_density() - usual.posterior.log_density()
        return [(rough, float(expit(odds)))] * bool(expit(odds) > _SLIGHT_CHANCE)

    @property
    def samples(self) -> Floats:
        return np.array([self.data.size.sum()])

    def held_out(self, *, in_hindsight: bool) -> list[gp.Errors]:
        if self.order is None or len(self.order) < _FEWEST_TO_CHECK:
            return []
        model, is_late = self.take(self.order), np.arange(len(self.order)) >= len(self.order) // 2
        if model.common:  # a seed's luck must not show in both halves
            is_late = ~np.isin(model.common[1], model.common[1][~is_late])
        if not is_late.any():
            return []
        early, late = model.take(~is_late), model.take(is_late)
        predicted = (early if in_hindsight else early.refitted()).posterior.at(late.sites.x).joint()
        # The noise is not on trial, so it is the best known.
        sites, residual = late.sites, late.sites.mean - predicted.mean
        noise = self.prior.noise(sites.x) / sites.size
        seen = sites.sample_variance() / sites.size
        slight = (_SLIGHT * model.sites.spread()) ** 2 * (not model.data.scatter.any())
        if late.common is None:
            return [gp.Errors.of(sites.x, residual, predicted.covariance, noise + slight, seen)]
        common, groups = late.common
        shared = common.between(self.prior, sites, groups, sites, groups)
        shared += np.diag((common.own + _SLIGHT**2) * noise)
        return [gp.Errors.under(shared, sites.x, residual, predicted.covariance, seen / noise)]

    def reconsidered(self) -> Self:
        return self

    def widened(self, levels: Floats, gaps: float) -> Self:
        return replace(self, widening=self.widening * levels.item())

    def recent_error(self) -> float:
        """The mean square of the last quarter's errors in sds, each predicted from those before."""
        if self.order is None or len(self.order) < _FEWEST_TO_CHECK:
            return 1.0
        early = 3 * len(self.order) // 4
        model = self.take(self.order)
        before = model.take(np.arange(early)).refitted(self.prior)
        common = before.common and model.common and (before.common[0], model.common[1])
        errors = replace(model, prior=before.prior, common=common).posterior.innovations()
        error = float(np.clip(np.mean(errors[early:] ** 2), *_RECENT_ERRORS))
        # Under noise, small errors show a quiet stretch, and not a well-known surface.
        return max(error, 1.0) if self.deterministic is False else error

    @cached_property
    def evidence(self) -> float:
        """The log likelihood of the data in their own units, so that warps can be compared."""
        log_slope = np.log(self.warp.slope(self.data.mean))
        if self.data.is_replicated():  # many replicates would judge the noise, and not the surface
            return self.posterior.log_density() + float(log_slope.sum())
        return gp.log_evidence(self.posterior, self.sites) + float(self.data.size @ log_slope)

    @cached_property
    def deterministic(self) -> bool | None:
        """Whether a point always gives the same value; None if nothing shows it either way."""
        if self.declared_deterministic is not None:
            return self.declared_deterministic
        data = self.data.take(counts := at_last_level(self.data.x, self.spec.fidelity))
        shown = shown_deterministic(data)
        if shown is False or (shown and self._repeats_every_task(data)):
            return shown
        if len(np.unique(data.mean)) < 5:
            return None
        # A fit to a few noisy sites can be sure of itself, so its actual misses count too.
        residual, variance = (each[counts] for each in self.posterior.leave_one_out())
        misses = np.abs(residual[variance.argsort()[:_SUREST]]).sum()
        error = max(misses**2, variance.min(), self.prior.noise(self.sites.x).max())
        return True if error < (_NEGLIGIBLE_ERROR * self.sites.spread()) ** 2 else None

    def _repeats_every_task(self, data: gp.Sites) -> bool:
        """A plant that is exact does not vouch for a lab."""
        labels = data.x[:, list(self.spec.tasks.labels if self.spec.tasks else ())]
        return all(np.isin(column, column[data.size > 1]).all() for column in labels.T)

    def noise_sd(self, x: Floats) -> Floats:
        """That of a sample, in the output's units."""
        slope = self.warp.slope(self.warp.inverse(self.posterior.mean(x)))
        return np.asarray(np.sqrt(self.prior.noise(x)) / slope)

    @property
    def relative_noise(self) -> float:
        """The sd of a sample as fitted, over the spread of the values."""
        return float(np.sqrt(self.prior.noise(self.sites.x).mean())) / (self.sites.spread() or 1.0)

    @cached_property
    def is_informative(self) -> bool:
        """Whether it predicts each site from the others clearly better than a constant does."""
        sites, (residual, _) = self.sites, self.posterior.leave_one_out()
        weight = sites.size / (self.prior.noise(sites.x) + 1e-300)
        weight /= weight.sum()
        flat = weight @ (sites.mean - weight @ sites.mean) ** 2
        # In log likelihood. A length scale for each variable fits some of the luck.
        margin = 2 + sites.x.shape[1] / 2
        return bool(flat > np.exp(2 * margin / len(weight)) * (weight @ residual**2))

    @cached_property
    def _is_exact(self) -> bool:
        residual, _ = self.posterior.leave_one_out()
        return bool(np.abs(residual).max() < 10 * _NEGLIGIBLE_ERROR * self.sites.spread())

    def quantiles(self, x: Floats, z: Sequence[float]) -> Floats:
        """The values z sds above the mean on the model's scale, in the output's units."""
        mean, variance = self.posterior.predict(x)
        beyond = mean - self.sites.mean.max()
        if beyond.max(initial=0) > 0 and not (self.is_given or self._is_exact):
            # No run has been this high, so it is a trend's guess, and may be wholly wrong.
            beyond, span = beyond.clip(0), float(np.ptp(self.sites.mean)) or 1.0
            variance = variance + (2 * beyond) ** 2
            mean = mean - beyond + span * np.tanh(beyond / span)
        if self.deterministic:
            # Without noise, the fit's noise is roughness: part of the surface, and seen at sites.
            site = PointIndex(self.sites.x).find(x)
            mean = np.where(site >= 0, self.sites.mean[site], mean)
            variance = np.where(site >= 0, 0, variance + self.posterior.prior.noise(x))
        return self.values(mean + np.reshape(z, (-1, 1)) * np.sqrt(variance))

    def values(self, z: Floats) -> Floats:
        """From the model's scale to the output's units."""
        return self.warp.inverse(z).clip(*self.possible)

    @cached_property
    def floor(self) -> float:
        """Of a loss. Values that come down close to 0 would hardly stop there by chance."""
        least = self.data.mean.min()
        is_positive = least > 0 if self.deterministic else least >= 0
        near = _NEAR_ZERO + (0 if self.deterministic else self.relative_noise / 2)
        is_near = is_positive and least < near * self.data.spread()
        is_open = np.isinf(self.possible[0]) and not self._is_exact  # or something better is known
        return 0.0 if is_near and is_open else -np.inf


@dataclass(frozen=True, eq=False)
class _WorkingNoise:
    """The variance of a sample on the scale of a link."""

    linked: gp.LinkedPrior
    mode: gp.InputFunction

    def __call__(self, x: Floats) -> Floats:
        slope = self.linked.link.slope(self.mode(x))
        return np.asarray(self.linked.latent.noise(x) * slope ** (self.linked.power - 2))


def shown_deterministic(data: gp.Sites) -> bool | None:
    """What repeats alone show: False if any differ, and True if enough agree."""
    if data.scatter.any():
        return False
    count, repeats = len(data.x), data.size.sum() - len(data.x)
    if not is_discrete(data):
        telling = (data.size - 1) @ ~is_at_bound(data)
        return True if telling >= (1 if count >= 5 else 8) else None
    values, which = np.unique(data.mean, return_inverse=True)
    if len(values) > 2:
        return True if repeats >= TIES_OF_A_COUNT else None
    # Wins or rare events may come out alike many times running.
    ties = np.bincount(which, data.size - 1, 2)
    return True if ties.min() >= _TIES_OF_A_WIN else None


def is_at_bound(data: gp.Sites) -> Bools:
    """The sites on a floor or a ceiling, such as no yield at all, where even noisy results tie."""
    _, value, frequency = np.unique(data.mean, return_inverse=True, return_counts=True)
    is_extreme = (value == 0) | (value == value.max())
    return np.asarray(is_extreme & ((frequency[value] > 1) | (data.mean == 0)))


def is_discrete(data: gp.Sites) -> bool:
    """Whether the values, like counts or accuracies, may well tie by chance."""
    values = np.unique(data.mean)
    if len(values) <= max(2, 0.7 * len(data.x)):
        return True
    if (values == np.round(values)).all() and np.abs(values).min() < 1000:
        return True
    return bool(data.lattice_step())
