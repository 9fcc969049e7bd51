"""The parameters' posterior in one basin, allowing for what independent errors would leave out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from krigo.arrays import Bools, Floats
from krigo.calibration.basin import Basin
from krigo.calibration.observed import SIGNIFICANT

_SURE = 3.0  # standard errors of a correlation
_UNEXPLAINED, _FEATURE = 0.25, 0.05  # shares of the data's variation
_LUCKY_GAIN = 10.0  # in 2 log likelihood, that a search may win by luck for each parameter
_QUIETER = 4.0  # data that vary this many times less than a run does are not like a run


@dataclass(frozen=True, eq=False)
class Posterior:
    basin: Basin

    @cached_property
    def squares(self) -> Floats:
        """Each series', at the mode."""
        return self.basin.observed.squares(self.basin.fitted_errors)

    @cached_property
    def learns(self) -> Bools:
        return self.basin.observed.learns(self.squares)

    @cached_property
    def persistence(self) -> float:
        """The correlation of neighbouring errors, if chance cannot explain it.

        Neighbours are those along an axis of the data, or in the order of the fitted values.
        """
        basin, observed = self.basin, self.basin.observed
        is_real = np.repeat(self.squares > 100 * observed.rounding, observed.counts)
        errors, fitted = np.zeros((2, len(observed.curve)))
        errors[observed.is_seen] = basin.fitted_errors * basin.weights * is_real
        fitted[observed.is_seen] = observed.values + basin.fitted_errors * observed.units
        rows = np.arange(len(errors), dtype=float)
        series = [np.atleast_1d(each).astype(np.intp) for each in observed.split(rows).values()]
        arrangements = [[each.flat[fitted[each].argsort(None)] for each in series]]
        for axis in range(max(each.ndim for each in series)):
            arrangements.append([each.swapaxes(0, min(axis, each.ndim - 1)) for each in series])
        most = 0.0
        for arranged in arrangements:
            a, b = np.hstack([[each[1:].ravel(), each[:-1].ravel()] for each in arranged])
            products = errors[a] * errors[b]
            # A few large errors, as at a missed peak, could never pass by their sizes alone.
            # Data that tie, such as a run of zero counts, err on one side under any model.
            signs = np.sign(products) * (observed.curve[a] != observed.curve[b])
            if any(each.sum() > _SURE * np.linalg.norm(each) for each in (products, signs)):
                most = max(most, products.sum() / (errors @ errors))
        return most

    @cached_property
    def is_loose(self) -> bool:
        """Whether the errors are large or unlike chance, so that a better fit may exist."""
        return self._is_misfit or self._leaves_much

    @cached_property
    def is_poor(self) -> bool:
        """Whether much is unexplained, and that is not just noise about a clear signal."""
        observed, count = self.basin.observed, len(self.basin.mode) + 1
        gain = observed.counts @ np.log((observed.scatter + observed.rounding) / self.squares)
        return self._leaves_much and bool(self._is_misfit or gain < _LUCKY_GAIN * count)

    @property
    def misses_a_feature(self) -> bool:
        """Whether errors that are unlike chance are also large, as if a peak were missing."""
        is_large = self.squares > _FEATURE * self.basin.observed.scatter
        return self._is_misfit and bool((self.learns & is_large).all())

    @property
    def _is_misfit(self) -> bool:
        is_rejected = (self.learns & self.basin.observed.has_sd).any()
        return bool(self.persistence or is_rejected or self.is_held_back)

    @cached_property
    def is_held_back(self) -> bool:
        """Whether a step out of the ranges would explain more of the errors than luck could."""
        basin, is_flat = self.basin, self.basin.parameters.pull == 0
        if not (basin.is_at_edge & is_flat).any():
            return False
        errors, _, slopes, _ = basin.emulator.model.with_slopes(basin.mode[None])
        along = errors[0] @ np.linalg.qr(slopes[0][:, is_flat])[0]
        return bool(along @ along > chdtri(basin.is_at_edge.sum(), SIGNIFICANT))

    @property
    def _leaves_much(self) -> bool:
        is_large = self.squares > _UNEXPLAINED * self.basin.observed.scatter
        return bool((self.learns & is_large).all())

    def cost(self, x: Floats) -> Floats:
        """−2 log posterior, with the model's variance added to the data's."""
        cost = np.add(*self._misfit(x, self._inflation)) + self.basin.parameters.penalty(x)
        return np.where(self.basin.covers(x), cost, np.inf)

    @property
    def counts_the_noise_of_a_run(self) -> bool:
        return bool(self._like_a_run[1].max(initial=1) > 2)

    @cached_property
    def _inflation(self) -> float:
        """Of the data's variance. Errors that persist are worth fewer observations.

        Until a search has converged, its next step shows how far off it may be. So the best run
        must then be like a draw.
        """
        basin, inflation = self.basin, (1 + self.persistence) / (1 - self.persistence)
        if basin.has_converged:
            return inflation
        step = np.array([basin.runs.x[basin.best_run], basin.mode])
        (before, after), _ = self._misfit(step, inflation)
        return inflation * (1 + abs(float(before - after)) / len(basin.mode))

    def _misfit(self, x: Floats, inflation: float) -> tuple[Floats, Floats]:
        """−2 log likelihood: the errors' part, and that of the model's variance."""
        basin, (directions, factors) = self.basin, self._like_a_run
        mean, variance = basin.emulator.model.predict(x)
        widening = 1 + variance / (inflation * (1 + directions**2 @ (factors - 1)))
        change = (mean - self._at_mode) / np.sqrt(widening)
        change -= (change @ directions) * (1 - factors**-0.5) @ directions.T
        squares = [((change @ r[1:] + r[0]) ** 2).sum(1) for r in self._roots]
        squares = np.transpose(squares) * basin.scales**2 + basin.observed.rounding
        misfit = basin.observed.costs(squares, self.learns).sum(1) / inflation
        return misfit, np.log(widening).sum(1)

    @cached_property
    def _at_mode(self) -> Floats:
        return self.basin.emulator.model.predict(self.basin.mode[None])[0]

    @cached_property
    def _roots(self) -> list[Floats]:
        """For each series, R with Σ weighted errors² = |R₀ + change·R₁…|², in few columns."""
        basin = self.basin
        both = np.vstack([basin.fitted_errors * basin.weights, basin.emulator.axes])
        parts = np.hsplit(both, basin.observed.counts.cumsum()[:-1])
        return [np.asarray(np.linalg.qr(part.T, mode="r")).T for part in parts]

    @cached_property
    def _like_a_run(self) -> tuple[Floats, Floats]:
        """Directions that the parameters move the components in, and factors on their variances.

        Real data may have the same noise as a run, such as a shift in an epidemic's timing. A fit
        absorbs that, so its errors do not show it.
        """
        basin, (model, axes, _) = self.basin, self.basin.emulator
        if not basin.runs.is_noisy:
            return np.empty((len(axes), 0)), np.empty(0)
        moves = np.linalg.qr(model.with_slopes(basin.mode[None])[2][0])[0]
        noise = basin.errors - basin.emulator.predict(basin.runs.x[basin.rows])[0]
        along, fitted = noise @ axes.T @ moves, basin.fitted_errors * basin.weights
        across = ((noise**2).sum() - (along**2).sum()) / len(noise)
        share = min(_QUIETER * (fitted @ fitted) / (across + 1e-300), 1) if across > 0 else 1
        variances, vectors = np.linalg.eigh(share * along.T @ along / len(noise))
        return moves @ vectors, variances.clip(1)
