"""The mode of the hyperparameters' posterior, under one assumption about the noise."""

import math
from dataclasses import dataclass, replace

import numpy as np

from krigo.gp import priors
from krigo.gp.kernel import FAMILIES, Kernel
from krigo.gp.likelihood import Likelihood, kernel_like, parameters_of
from krigo.gp.metric import Metric
from krigo.gp.parameters import Beliefs, Values, mode
from krigo.gp.posterior import Constant, InputFunction, Prior
from krigo.gp.sites import Sites
from krigo.gp.spec import ModelSpec, Start
from krigo.gp.tasks import ByTask, Tasks

_LEAST_OF_A_TASK = 3  # sites, before it has a scale and a noise of its own


@dataclass(frozen=True, eq=False)
class MapFit:
    """The search for one model's hyperparameters, on values scaled to a spread of 1."""

    spec: ModelSpec
    sites: Sites
    trend: InputFunction
    spread: float

    def solve(self, noise: InputFunction | None, start: Start) -> Prior:
        """Fit the kernel under the given noise, or under one that is constant for each task."""
        spec, unit, template = self.spec, self.spread**2, self._template()
        x, size, mean, scatter = self.sites
        scaled = Sites(x, size, mean / self.spread, scatter / unit)
        apart = self._discrepancy()
        shape = np.ones(len(x)) if noise is None else noise(x) / unit
        second = (apart, apart.same_task(x, x)) if apart else None
        likelihood = Likelihood(template, scaled, shape, second)
        beliefs = self._beliefs(is_noise_given=noise is not None)
        starts = self._starts(start, beliefs.values(beliefs.vector({})))
        if noise is None and (freedom := size.sum() - len(size)):
            for guess in starts:
                guess["noise"] = np.log([scatter.sum() / unit / freedom + 1e-300])
        if start == "typical" and not scatter.any() and noise is None and spec.variance is None:
            # Newton's steps raise a variance that is far too low by only a factor of e each.
            misfit = _log_misfit(likelihood, starts[0])
            starts[0] |= {name: starts[0][name] + misfit for name in ("variance", "noise")}
        p = mode(beliefs, likelihood, starts, spec.precision).values
        if noise is None:
            level = math.exp(p["noise"][0]) * unit
            noise = ByTask(spec.tasks, p["loudness"], level) if spec.tasks else Constant(level)
        kernel = replace(
            kernel_like(template, p), discrepancy=apart and kernel_like(apart, p, "second ")
        )
        return Prior(kernel.scaled_by(unit), self.trend, noise)

    def typical_kernel(self) -> Kernel:
        """The kernel that the hyperprior expects."""
        beliefs = self._beliefs(is_noise_given=True)
        centre = beliefs.values(beliefs.vector({}))
        return kernel_like(self._template(), centre).scaled_by(self.spread**2)

    def _beliefs(self, *, is_noise_given: bool) -> Beliefs:
        spec, noise = self.spec, priors.noise_belief(self.spec.typical_noise)
        is_seen = spec.tasks(self.sites.x).sum(0) >= _LEAST_OF_A_TASK if spec.tasks else None
        beliefs = priors.kernel_beliefs(spec, self.spread**2, is_seen)
        if spec.fidelity is not None:
            of_levels = priors.discrepancy_beliefs(spec)
            beliefs |= {f"second {name}": belief for name, belief in of_levels.items()}
        beliefs["noise"] = noise.given(0.0) if is_noise_given else noise
        if is_seen is not None and not is_noise_given:
            sd = priors.TASK_NOISE_SD if spec.fidelity is None else priors.LEVEL_NOISE_SD
            beliefs["loudness"] = priors.of_tasks(is_seen, sd)
        return Beliefs(beliefs)

    def _template(self) -> Kernel:
        spec = self.spec
        return Kernel(
            FAMILIES[spec.family],
            Metric(np.ones(len(spec.categorical)), spec.categorical, None, spec.descriptors),
            variance=1.0,
            level=float(isinstance(spec.trend, str)),
            slope=priors.SLOPE_VARIANCE * (spec.trend in ("linear", "quadratic")),
            curve=priors.CURVE_VARIANCE * (spec.trend == "quadratic"),
            amplitude=ByTask(spec.tasks, np.zeros(len(spec.tasks))) if spec.tasks else None,
        )

    def _discrepancy(self) -> Kernel | None:
        if (column := self.spec.fidelity) is None:
            return None
        assert self.spec.tasks is not None
        levels = Tasks({column: self.spec.tasks.labels[column]})
        amplitude = ByTask(levels, np.zeros(len(levels)))
        return replace(self._template(), level=0.0, slope=0.0, curve=0.0, amplitude=amplitude)

    def _starts(self, prior: Start, centre: Values) -> list[Values]:
        """The parameters to search from."""
        if prior is None:
            # One start reads the data as a wiggly surface, the other as a smooth one under noise.
            return [
                centre | {"length": centre["length"] + length, "noise": centre["noise"] + noise}
                for length, noise in [(-1, -2), (0.3, 3)]
            ]
        if prior == "typical":
            return [centre]
        unit, noise = self.spread**2, prior.noise
        level = noise.common if isinstance(noise, ByTask) else noise(self.sites.x).mean()
        values = parameters_of(prior.kernel, unit) | {"noise": np.log([level / unit + 1e-300])}
        if prior.kernel.discrepancy:
            values |= parameters_of(prior.kernel.discrepancy, unit, "second ")
        return [values | {"loudness": noise.logs} if isinstance(noise, ByTask) else values]


def _log_misfit(likelihood: Likelihood, p: Values) -> float:
    """Of the likeliest factor on the signal and the noise together, if that is above 1."""
    prior = Prior(kernel_like(likelihood.template, p), Constant(0.0), Constant(0.0))
    noise = np.exp(p["noise"]) * likelihood.noise_shape
    sites = likelihood.sites
    whitened = prior.condition(sites._replace(mean=sites.scatter), noise).innovations(sites.mean)
    return math.log(max(float(np.mean(whitened**2)), 1))
