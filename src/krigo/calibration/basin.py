"""What the runs around one fit say of the parameters' posterior there.

Symbols
    m, d    observations and parameters
    e, v    (c,) the leading components of the errors in sds, and their variances, by the model
    Q       Σ e² + the rest, which no change of the parameters has moved
    φ       the variance of an error in those sds
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import chdtrc

from krigo import gp
from krigo.arrays import Floats, Ints
from krigo.calibration.least_squares import Residuals, least_squares
from krigo.calibration.observed import Observed
from krigo.calibration.runs import Parameters, Runs
from krigo.gp import priors
from krigo.gp.kernel import SMOOTH

_MOST_SITES, _MOST_COMPONENTS = 300, 60
_CAUTION = 0.1  # the share of the model's variance that counts against a step
_LONGEST_STEP = 0.3
_FLAT_PULL = 2.5  # 1/sd of a normal law that stands in for a flat prior
_SIGNIFICANT = 1e-3  # a p-value
_ACCURATE = 0.1  # Σ v/φ, at which the model's errors hardly move the posterior


@dataclass(frozen=True, eq=False)
class Basin:
    parameters: Parameters
    observed: Observed
    runs: Runs
    rows: Ints  # the runs that are modelled, nearest first
    sds: Floats  # of the observations, up to √φ
    model: gp.Columns  # of e
    axes: Floats  # (c, m)
    rest: Floats  # (m,)

    @classmethod
    def around(cls, centre: int, runs: Runs, parameters: Parameters, observed: Observed) -> Self:
        """Runs count as near if their outputs are, so wild ones are the first to be left out."""
        rows, d, curve = np.flatnonzero(runs.ok), runs.x.shape[1], runs.curves[centre]
        assert curve is not None
        sds, is_noisy = observed.sds(curve), bool(runs.is_noisy)
        curves = np.array([each for each in runs.curves if each is not None])[:, observed.is_seen]
        apart = (((curves - curve[observed.is_seen]) / sds).clip(-1e50, 1e50) ** 2).sum(1)
        count = min(max(8 * d + 4, int(0.8 * len(rows)) * is_noisy), _MOST_SITES)
        nearest = np.lexsort([rows != centre, apart])[:count]
        errors = ((curves[nearest] - observed.values) / sds).clip(-1e50, 1e50)
        axes = _leading_axes(errors - (typical := errors.mean(0)))
        noise = priors.SOME_NOISE if is_noisy else priors.NO_NOISE
        spec = gp.ModelSpec(
            np.zeros(d, bool),
            SMOOTH,
            length=priors.CURVE_LENGTH,
            typical_noise=noise,
            precision=0.1,
        )
        model = gp.Columns.fit(spec, runs.x[rows[nearest]], errors @ axes.T, is_noisy=is_noisy)
        rest = typical - typical @ axes.T @ axes
        return cls(parameters, observed, runs, rows[nearest], sds, model, axes, rest)

    @cached_property
    def best_run(self) -> int:
        """Under noise the lowest cost is partly luck, so the model decides."""
        if not self.runs.is_noisy:
            return int(self.rows[0])
        x = self.runs.x[self.rows]
        squares = np.where(self.parameters.allows(x), self._squares(x), np.inf)
        return int(self.rows[squares.argmin()])

    @cached_property
    def mode(self) -> Floats:
        """The best fit within a step of the best run, and where runs should succeed."""
        start, reach = self.runs.x[self.best_run], self.parameters.reach
        low, high = (np.clip(start + s * _LONGEST_STEP, 0.5 - reach, 0.5 + reach) for s in (-1, 1))
        found = least_squares(self._residuals(_CAUTION), start[None], low, high)
        shortened = start + 0.5 ** np.arange(8)[:, None] * (found - start)
        return np.asarray(next(iter(shortened[self.runs.may_succeed(shortened)]), start))

    @cached_property
    def has_converged(self) -> bool:
        """Whether the mode gains little on the best run, beside the data's own errors."""
        before, after = self._squares(np.array([self.runs.x[self.best_run], self.mode]))
        return bool(before - after < max(0.3 * self.variance, 0.01 * before))

    @cached_property
    def errors(self) -> Floats:
        """(m,): the mode's, in sds."""
        return np.asarray(self.rest + self.model.predict(self.mode[None])[0][0] @ self.axes)

    @cached_property
    def freedom(self) -> int:
        return max(len(self.sds) - len(self.mode), 1)

    @cached_property
    def exceeds_sd(self) -> bool:
        """Whether the errors are too large for a given sd, by a χ² test."""
        is_given = self.observed.sd is not None
        return bool(is_given and chdtrc(self.freedom, self.errors @ self.errors) < _SIGNIFICANT)

    @property
    def learns_sd(self) -> bool:
        return self.observed.sd is None or self.exceeds_sd

    @cached_property
    def variance(self) -> float:
        """φ."""
        return max(float(self.errors @ self.errors) / self.freedom, 1e-12) if self.learns_sd else 1

    @cached_property
    def persistence(self) -> float:
        """The correlation of neighbouring errors, if chance cannot explain it."""
        errors, series = self.errors, self.observed.series
        if self.variance * np.mean(self.sds**2) < 1e-12 * np.mean(self.observed.values**2):
            return 0.0  # the data are the model's own
        products = (errors[1:] * errors[:-1])[series[1:] == series[:-1]]
        correlation = float(products.sum() / (errors @ errors + 1e-300))
        return correlation if correlation * np.sqrt(len(products)) > 2.5 else 0.0

    def cost(self, x: Floats) -> Floats:
        """−2 log posterior, with the model's variance added to the data's."""
        mean, variance = self.model.predict(x)
        # Errors that persist are worth fewer observations.
        phi = self.variance * (1 + self.persistence) / (1 - self.persistence)
        widening, least = 1 + variance / phi, self.errors @ self.errors
        excess = ((mean**2 / widening).sum(1) + self.rest @ self.rest - least) / phi
        if self.learns_sd:
            excess = len(self.sds) * np.log1p((excess / self.freedom).clip(-0.99))
        cost = excess + np.log(widening).sum(1) + self.parameters.penalty(x)
        return np.where(self.parameters.allows(x), cost, np.inf)

    def rough_draws(self, count: int, rng: Generator) -> Floats:
        """The best fits to data and priors that are perturbed by their own errors."""
        doubt, reach = self.model.predict(self.mode[None])[1], self.parameters.reach
        shocks = rng.normal(0, np.sqrt(self.variance + doubt), (count, doubt.size))
        centres = rng.standard_normal((count, len(reach)))
        residuals = self._residuals(_CAUTION, shocks, centres)
        return least_squares(residuals, np.tile(self.mode, (count, 1)), 0.5 - reach, 0.5 + reach)

    def is_accurate(self, x: Floats, slack: float = 1.0) -> bool:
        return bool(self.model.predict(x)[1].sum(1).mean() < slack * _ACCURATE * self.variance)

    def curves(self, x: Floats) -> tuple[Floats, Floats]:
        """The means and sds of all outputs, those that were not observed too."""
        curves, shared = np.array([self.runs.curves[row] for row in self.rows]), self.model.shared
        is_known = np.isfinite(curves).all(0)
        curves = np.where(is_known, curves, 0)
        curves -= (centre := curves.mean(0))
        size = np.sqrt(np.mean(shared.innovations(curves) ** 2, 0))
        mean = np.where(is_known, centre + shared.smoother(x) @ curves, np.nan)
        return mean, np.outer(np.sqrt(shared.predict(x)[1]), size)

    def _squares(self, x: Floats) -> Floats:
        """Q, with the prior in its units."""
        squares = (self.model.predict(x)[0] ** 2).sum(1) + self.rest @ self.rest
        return np.asarray(squares + self.parameters.penalty(x))

    def _residuals(
        self, caution: float, shocks: Floats | float = 0.0, centres: Floats | None = None
    ) -> Residuals:
        """e, √(caution·Σv) and the prior's scores, with their Jacobian."""
        pull, unit = self.parameters.pull, 1.0
        if centres is not None:
            pull, unit = np.where(pull > 0, pull, _FLAT_PULL), np.sqrt(self.variance)
        middle = 0.5 if centres is None else 0.5 + centres / pull

        def residuals(x: Floats) -> tuple[Floats, Floats]:
            mean, variance, jacobian, by_variance = self.model.with_slopes(x)
            sd = np.sqrt(caution * variance.sum(1, keepdims=True) + 1e-12)
            by_sd = (caution * by_variance / (2 * sd))[:, None]
            by_prior = np.broadcast_to(np.diag(unit * pull), (len(x), len(pull), len(pull)))
            values = np.hstack([mean + shocks, sd, unit * pull * (x - middle)])
            return values, np.concatenate([jacobian, by_sd, by_prior], 1)

        return residuals


def _leading_axes(y: Floats) -> Floats:
    """Orthonormal rows that span most of those of y."""
    sizes, vectors = np.linalg.eigh(y @ y.T)
    count = np.clip((sizes > 1e-14 * sizes[-1]).sum(), 1, min(_MOST_COMPONENTS, y.shape[1]))
    return np.asarray(np.linalg.qr(y.T @ vectors[:, ::-1][:, :count])[0].T)
