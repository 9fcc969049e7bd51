"""A model of the runs around one fit, and the best fit by that model.

Symbols
    e, v    the components of the weighted errors, and their variances, by the model. By chance, a
            weighted error has a variance of about 1.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from krigo.arrays import Bools, Floats, Ints
from krigo.calibration.emulator import Emulator
from krigo.calibration.least_squares import Residuals, least_squares
from krigo.calibration.observed import Observed
from krigo.calibration.runs import Parameters, Runs

_MOST_SITES = 300
_CAUTION = 0.1  # the share of the model's variance that counts against a step
_LONGEST_STEP = 0.3
_FLAT_PULL = 2.5  # 1/sd of a normal law that stands in for a flat prior
_ACCURATE = 0.1  # Σ v, at which the model's errors hardly move the posterior
_ACCURATE_FORECAST = 0.01  # the model's variance, over that which the parameters give


@dataclass(frozen=True, eq=False)
class Basin:
    parameters: Parameters
    observed: Observed
    runs: Runs
    rows: Ints  # the runs that are modelled, nearest first
    scales: Floats  # each series' errors are divided by this, which weighs them
    errors: Floats  # (rows, observations), weighted
    emulator: Emulator  # of those

    @classmethod
    def around(cls, centre: int, runs: Runs, parameters: Parameters, observed: Observed) -> "Basin":
        """Runs count as near if their outputs are, so wild ones are the first to be left out."""
        rows, d, is_noisy = np.flatnonzero(runs.ok), runs.x.shape[1], bool(runs.is_noisy)
        errors = observed.errors(runs.curves_of(rows))
        count = min(max(8 * d + 4, int(0.8 * len(rows)) * is_noisy), _MOST_SITES)
        # Noise can pass for oscillation, so that reading needs exact runs, or an earlier survey.
        may_oscillate = runs.is_noisy is False or "survey" in runs.origin

        def weighed_as(fitted: Floats) -> Basin:
            squares = observed.squares(fitted)
            scales = np.where(observed.learns(squares), np.sqrt(squares / observed.counts), 1)
            each = np.repeat(scales, observed.counts)
            apart = (((errors - fitted) / each) ** 2).sum(1)
            nearest = np.lexsort([rows != centre, apart])[:count]
            y = errors[nearest] / each
            x = runs.x[rows[nearest]]
            emulator = Emulator.fit(x, y, is_noisy=is_noisy, may_oscillate=may_oscillate)
            return cls(parameters, observed, runs, rows[nearest], scales, y, emulator)

        basin = weighed_as(errors[rows == centre][0])
        # A noisy run's errors are larger than the data's.
        return weighed_as(basin.fitted_errors) if is_noisy else basin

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
        found = least_squares(self._residuals(), start[None], low, high)
        shortened = start + 0.5 ** np.arange(8)[:, None] * (found - start)
        return np.asarray(next(iter(shortened[self.runs.may_succeed(shortened)]), start))

    @property
    def is_at_edge(self) -> Bools:
        return np.asarray(np.abs(self.mode - 0.5) > 0.5 - 1e-6)

    @cached_property
    def has_converged(self) -> bool:
        """Whether the mode gains little on the best run, beside the data's own errors."""
        before, after = self._squares(np.array([self.runs.x[self.best_run], self.mode]))
        return bool(before - after < max(0.3, 0.01 * before))

    @cached_property
    def weights(self) -> Floats:
        """The factor on each error."""
        return 1 / np.repeat(self.scales, self.observed.counts)

    @cached_property
    def fitted_errors(self) -> Floats:
        """The mode's, before weighting."""
        return np.asarray(self.emulator.predict(self.mode[None])[0][0] / self.weights)

    def covers(self, x: Floats) -> Bools:
        """Whether the nearest finished run is one that is modelled. If not, it knows better."""
        finished = np.flatnonzero(~self.runs.is_pending)
        distances = self.emulator.model.shared.prior.kernel.metric(x, self.runs.x[finished])
        is_modelled = np.isin(finished, self.rows)[distances.argmin(1)]
        return np.asarray(is_modelled & self.parameters.allows(x))

    def rough_draws(self, count: int, rng: Generator) -> Floats:
        """The best fits to data and priors that are perturbed by their own errors."""
        doubt, reach = self.emulator.model.predict(self.mode[None])[1], self.parameters.reach
        shocks = rng.normal(0, np.sqrt(1 + doubt), (count, doubt.size))
        residuals = self._residuals(shocks, rng.standard_normal((count, len(reach))))
        return least_squares(residuals, np.tile(self.mode, (count, 1)), 0.5 - reach, 0.5 + reach)

    def inaccuracy(self, x: Floats) -> float:
        """The model's variance at these points, over the most that would do no harm."""
        return float(self.emulator.model.predict(x)[1].sum(1).mean() / _ACCURATE)

    def inaccuracy_of_forecast(self, x: Floats) -> float:
        if self.forecast is None:
            return 0.0
        mean, variance = self.forecast[0].model.predict(x)
        return float(variance.mean(0).sum() / (_ACCURATE_FORECAST * mean.var(0).sum() + 1e-12))

    @cached_property
    def forecast(self) -> tuple[Emulator, Bools, Floats] | None:
        """A model of the outputs that were not observed, with their places and units."""
        curves = self.runs.curves_of(self.rows)
        if not (wanted := ~self.observed.is_seen & (np.abs(curves) < 1e100).all(0)).any():
            return None
        units = np.where((sd := curves[:, wanted].std(0)) > 0, sd, 1)
        x, y = self.runs.x[self.rows], curves[:, wanted] / units
        return Emulator.fit(x, y, is_noisy=bool(self.runs.is_noisy)), wanted, units

    def curves(self, x: Floats) -> tuple[Floats, Floats]:
        """The means and sds of all the outputs."""
        observed, both = self.observed, np.full((2, len(x), len(self.observed.curve)), np.nan)
        (mean, variance), units = self.emulator.predict(x), observed.units / self.weights
        both[..., observed.is_seen] = observed.values + units * mean, units * np.sqrt(variance)
        if self.forecast:
            emulator, wanted, units = self.forecast
            mean, variance = emulator.predict(x)
            both[..., wanted] = units * mean, units * np.sqrt(variance)
        return both[0], both[1]

    def _squares(self, x: Floats) -> Floats:
        """Σ weighted errors², and the prior. Near the best run it goes as −2 log posterior."""
        model, _, rest = self.emulator
        return np.asarray(
            (model.predict(x)[0] ** 2).sum(1) + rest @ rest + self.parameters.penalty(x)
        )

    def _residuals(self, shocks: Floats | float = 0.0, centres: Floats | None = None) -> Residuals:
        """e, √(caution·Σv) and the prior's scores, with their Jacobian."""
        pull = self.parameters.pull
        pull = pull if centres is None else np.where(pull > 0, pull, _FLAT_PULL)
        middle = 0.5 if centres is None else 0.5 + centres / pull

        def residuals(x: Floats) -> tuple[Floats, Floats]:
            mean, variance, jacobian, by_variance = self.emulator.model.with_slopes(x)
            sd = np.sqrt(_CAUTION * variance.sum(1, keepdims=True) + 1e-12)
            by_sd = (_CAUTION * by_variance / (2 * sd))[:, None]
            by_prior = np.broadcast_to(np.diag(pull), (len(x), len(pull), len(pull)))
            values = np.hstack([mean + shocks, sd, pull * (x - middle)])
            return values, np.concatenate([jacobian, by_sd, by_prior], 1)

        return residuals
