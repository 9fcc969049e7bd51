"""The choice of an output's model by evidence: its warp or link, log inputs, trend and kernel."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from krigo import gp
from krigo.arrays import Floats, Ints
from krigo.gp.kernel import USUAL
from krigo.models.output import OutputModel
from krigo.models.warp import Warp

# On a log scale, noise this large makes the median, which is modelled, stray from the mean.
_MOST_LOG_NOISE = 0.1
_CELL = 0.01

Trend = Literal["constant", "linear", "quadratic"]


class Form(NamedTuple):
    """What is chosen, as opposed to fitted."""

    warp: int  # which of the output's candidates
    log_inputs: bool = False
    trend: Trend = "constant"
    family: str = USUAL


class Fit(NamedTuple):
    """Hyperparameters, which later data can be conditioned on."""

    form: Form
    spec: gp.ModelSpec
    prior: gp.AnyPrior
    paired: tuple[gp.Kernel, gp.CommonNoise] | None = None  # with the kernel that goes with it

    def given(self, warps: Sequence[Warp], data: gp.Sites, groups: Floats | None) -> OutputModel:
        if isinstance(self.prior, gp.LinkedPrior):
            model = OutputModel.behind(self.spec, self.prior, data)
        else:
            warp = warps[self.form.warp]
            model = OutputModel(self.spec, warp, self.prior, data, warp.apply(data))
        if self.paired is None or groups is None:
            return model
        kernel, noise = self.paired
        return replace(model, prior=replace(model.prior, kernel=kernel), common=(noise, groups))


class ModelChoice(NamedTuple):
    """The data of one output, and the models that it may have."""

    spec: gp.ModelSpec
    warps: Sequence[Warp]  # the mildest first
    data: gp.Sites
    groups: Floats | None = None  # of the sites that were run on common random numbers
    log_bends: Floats | None = None  # those that put wide positive ranges on a log scale
    link: gp.Link | None = None  # one that the data call for, whatever the evidence
    # To try on the output's own scale, which is the only one on which a polynomial is one.
    rivals: Sequence[Form] = (Form(0, trend="quadratic"),)

    def model(self, fit: Fit) -> OutputModel:
        return fit.given(self.warps, self.data, self.groups)

    def admits(self, fit: Fit) -> bool:
        """Whether an earlier fit still applies: noise may have shown, or a bound been passed."""
        if isinstance(fit.prior, gp.LinkedPrior):
            return self.spec.link != "identity" and fit.prior.link.allows(self.data.mean)
        return fit.spec.noise == self.spec.noise and self.link is None

    def fit(self, earlier: Fit | None = None, *, compare: bool = False) -> Fit:
        """The likeliest warp. Unless asked to `compare`, the rest of an earlier form is kept."""
        start = earlier.prior if earlier and isinstance(earlier.prior, gp.LinkedPrior) else None
        if self.link is not None:
            fit = self._behind(self.link, earlier if start else None, compare)
        elif earlier is not None and start is not None:
            fit = self._linked(earlier, start) or self._warped(None, compare)
        else:
            fit = self._warped(earlier, compare)
            if compare or earlier is None:
                fit = self._linked(fit, None) or fit
        if self.groups is None or not self.data.spread():
            return fit
        model, paired = self.model(fit), earlier and earlier.paired
        prior, noise = gp.fit_with_common_noise(
            fit.spec, model.prior, model.sites, self.groups, paired[1] if paired else None
        )
        return fit._replace(paired=(prior.kernel, noise))

    def _behind(self, link: gp.Link, earlier: Fit | None, compare: bool) -> Fit:
        forms = [earlier.form if earlier else Form(0)]
        if self.log_bends is not None and (compare or earlier is None):
            forms.append(Form(0, log_inputs=not forms[0].log_inputs))
        fits = []
        for form in forms:
            spec, start = (
                self._spec_of(form),
                earlier.prior if earlier and form is forms[0] else None,
            )
            assert not isinstance(start, gp.Prior)
            fits.append(Fit(form, spec, gp.fit_behind(link, spec, self.data, start)))
        noise = fits[0].prior.noise(self.data.x)
        scored = (
            gp.Scored(fit, fit.prior.condition(self.data, noise).log_density()) for fit in fits
        )
        return gp.select(*scored).model

    def _linked(self, fit: Fit, start: gp.LinkedPrior | None) -> Fit | None:
        """A fit behind a link, where the noise is too large for a warp, or meets a bound."""
        if self.spec.link == "identity":
            return None
        link = gp.suggested_link(self.data, self.spec.possible)
        if link is None or (fit.form.warp and not link.is_attained):
            return None
        spec = replace(fit.spec, family=USUAL, trend="constant", link=self.spec.link)
        prior = gp.fit(spec, self.data, start=start)
        form = Form(0, log_inputs=fit.form.log_inputs)
        return Fit(form, spec, prior) if isinstance(prior, gp.LinkedPrior) else None

    def _warped(self, earlier: Fit | None, compare: bool) -> Fit:
        # Values that are all equal have nothing to fit, however many there are.
        most = gp.MOST_FITTED_SITES if self.data.spread() else 16
        warps, data = self.warps, self.spec.thinned(self.data, most)
        is_noisy = self.spec.noise == "auto"
        judged = np.arange(len(data.x)) if is_noisy else apart(data.x)

        def scored(form: Form, start: gp.Start) -> gp.Scored[Fit]:
            spec = self._spec_of(form)
            model = OutputModel.fit(spec, data, warps[form.warp], start)
            noise = np.sqrt(np.mean(model.prior.noise(data.x) / data.size))
            is_biased = is_noisy and form.warp and noise > _MOST_LOG_NOISE * warps[form.warp].gain
            evidence = -np.inf if is_biased else model.take(judged).evidence
            return gp.Scored(Fit(form, spec, model.prior), evidence)

        if earlier is None:
            forms = [Form(warp) for warp in {0, len(warps) // 2}]
            if self.log_bends is not None:
                forms += [form._replace(log_inputs=True) for form in forms]
            earlier = gp.select(*(scored(form, None) for form in forms)).model
        start = earlier.prior
        assert isinstance(start, gp.Prior)
        warp = _likeliest_warp(warps, data.take(judged), earlier.form.warp, start)
        form = earlier.form._replace(warp=warp)
        best = scored(form, start)
        if best.evidence == -np.inf:
            form = form._replace(warp=0)
            best = scored(form, start)
        if not compare:
            return best.model
        plain = Form(form.warp, form.log_inputs)
        plains = [best if plain == form else scored(plain, start)]
        if self.log_bends is not None:
            plains.append(scored(plain._replace(log_inputs=not form.log_inputs), "typical"))
        others = (scored(form, "typical") for form in self._rivals())
        best = gp.select(gp.select(*plains), *others, margin=gp.SMOOTH_MARGIN)
        form, spec, usual, _ = best.model
        assert isinstance(usual, gp.Prior)
        prior = gp.likeliest_kernel(spec, warps[form.warp].apply(data), usual)
        form = form._replace(family=prior.kernel.family.name)
        return Fit(form, self._spec_of(form), prior)

    def _rivals(self) -> Sequence[Form]:
        """A polynomial that explains one label would leave no doubt of the rest."""
        return [] if self.spec.tasks else self.rivals

    def _spec_of(self, form: Form) -> gp.ModelSpec:
        spec = replace(self.spec, link="identity")
        if form.family != USUAL:
            spec = replace(spec, family=form.family)
        if form.trend != "constant":
            spec = replace(spec, trend=form.trend)
        if form.log_inputs and self.log_bends is not None:
            spec = replace(spec, typical_bend=self.log_bends)
        return spec


def apart(x: Floats) -> Ints:
    """One row from each cell of a fine grid.

    Sites that crowd round a minimum are predicted to within rounding on any scale. Each would count
    for the steepest logarithm, whose model may be useless everywhere else.
    """
    return np.sort(np.unique(np.round(x / _CELL), axis=0, return_index=True)[1])


def _likeliest_warp(warps: Sequence[Warp], sites: gp.Sites, earlier: int, prior: gp.Prior) -> int:
    """Compare all the warps under one factorisation, each at its own best overall variance."""
    if len(warps) == 1:
        return 0
    posterior = prior.condition(warps[earlier].apply(sites))
    values = np.array([warp(sites.mean) for warp in warps]).T
    whitened = posterior.innovations(values - np.median(values, 0))
    # log likelihood = −(n/2) log Σ w² + Σ log slope + constant
    misfit = 0.5 * len(values) * np.log((whitened**2).sum(0) + 1e-300)
    evidence = [np.log(warp.slope(sites.mean)).sum() for warp in warps] - misfit
    for i, warp in enumerate(warps[1:], 1):
        noise = np.mean(warp.apply(sites).sample_variance() / sites.size)
        if noise > (0.8 * _MOST_LOG_NOISE * warp.gain) ** 2:
            evidence[i] = -np.inf
    return int(evidence.argmax())
