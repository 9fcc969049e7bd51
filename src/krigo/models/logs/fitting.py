"""The means of a log's alternatives, as a level and each one's lead on it.

    μ(x, a) = base + size(x)·h(x) + scale(x)·g(x, a)

Alternatives at one point are compared with each other, so whatever they share cancels. One that was
run alone is compared with the level.

In a plain fit, size and scale are constant. In a relative one they follow the results, as suits run
times. A point's leads r are then divided by their spread S, and weighed by S/scale(x). That still
estimates E[r]/E[S], yet a point that is a hundred times as hard for all adds weight, and no noise.
Nor is it any more exact than the others, so the kernel and noise are fitted without that weight.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.gp.regression import PowerKernel, Regression, fit_kernel
from krigo.gp.sparse import scattered
from krigo.models.logs.log import MOST_JUDGED, Log

_HEAVY = 4.5  # the kurtosis from which a relative fit is tried
_FLOOR = 0.05  # the quantile of the positive sizes that is added before a logarithm is taken
_TIE = 1e-6  # a spread, over the scale
_AMPLE = 100_000  # points
_SWEEPS = 3  # between the level and the leads, where points lack some alternatives


class Regressions:
    """Keeps the kernel of each role, so that a later fit need not search again."""

    def __init__(self, categorical: Bools) -> None:
        self._categorical, self._kernels = categorical, dict[str, PowerKernel]()

    def __call__(self, role: str, x: Floats, y: Floats, w: Floats) -> Regression:
        if role not in self._kernels:
            most = 10_000 if role == "leads" else 1500  # only the leads decide a winner
            self._kernels[role] = fit_kernel(x, y, w, self._categorical, most)
        # Every lead shares the error of a level or a scale, so those need not see every point.
        some = slice(None) if role == "leads" or len(x) <= _AMPLE else scattered(len(x), _AMPLE)
        return Regression.of(self._kernels[role], x[some], y[some], w[some])


class Scale(NamedTuple):
    """A positive function of the inputs."""

    factor: float
    logarithm: Regression | None = None

    @classmethod
    def of(cls, regress: Regressions, role: str, x: Floats, sizes: Floats) -> tuple[Self, Floats]:
        """With its values at the points, each as if that point had not been seen."""
        floor = np.quantile(sizes[sizes > 0], _FLOOR) if sizes.any() else 1
        logs, w = np.log(sizes + floor), np.ones(sizes.shape)
        fitted = regress(role, x, logs, w)
        shape = np.exp(_unseen(fitted, x, logs, w))
        factor = float(sizes.sum() / shape.sum()) or 1.0
        return cls(factor, fitted), factor * shape

    def __call__(self, x: Floats) -> Floats:
        logs = self.logarithm.mean(x) if self.logarithm else np.zeros((len(x), 1))
        return self.factor * np.exp(logs)

    def doubt(self, x: Floats) -> Floats | float:
        """Its relative variance."""
        return self.logarithm.predict(x)[1] if self.logarithm else 0.0


class LeftOut(NamedTuple):
    """Some points of a log, against predictions from the others. Arrays are in units of g."""

    log: Log
    scale: Floats
    weight: Floats  # the noise of a result is that of g over this
    lead: Floats  # as predicted
    variance: Floats  # of that
    residual: Floats
    emphasis: Floats  # S/scale, which is part of the weight


@dataclass(frozen=True, eq=False)
class LogFit:
    base: float
    size: Scale
    level: Regression  # h
    scale: Scale
    leads: Regression  # g
    left_out: LeftOut
    regress: Regressions

    @classmethod
    def of(cls, log: Log, categorical: Bools) -> "LogFit":
        plain = _fit(log, Regressions(categorical), is_relative=False)
        seen = plain.left_out
        squares = (seen.weight * seen.residual**2 / plain.leads.noise)[seen.weight > 0]
        if np.mean(squares**2) <= _HEAVY * np.mean(squares) ** 2:
            return plain
        relative = _fit(log, Regressions(categorical), is_relative=True)
        return plain if _is_clearly_closer(seen, relative.left_out) else relative

    def given(self, log: Log) -> "LogFit":
        """With the same kernels."""
        return _fit(log, self.regress, is_relative=self.size.logarithm is not None)

    def common(self, x: Floats) -> Floats:
        return self.base + self.size(x) * self.level.mean(x)


def _is_clearly_closer(plain: LeftOut, relative: LeftOut) -> bool:
    """By two standard errors, in units of the local scale."""
    target = relative.emphasis * (relative.lead + relative.residual)
    errors = plain.residual * plain.scale / relative.scale, target - relative.lead
    gain = relative.log.across(errors[1] ** 2 - errors[0] ** 2)
    return bool(gain.mean() > 2 * gain.std() / np.sqrt(len(gain)))


def _unseen(fitted: Regression, x: Floats, y: Floats, w: Floats) -> Floats:
    """In a long log, one point hardly moves the fit."""
    return fitted.left_out(x, y, w)[0] if len(x) <= MOST_JUDGED else fitted.mean(x)


def _fit(log: Log, regress: Regressions, *, is_relative: bool) -> LogFit:
    x, (n, k), is_run, is_shared = log.x, log.size.shape, log.size > 0, log.is_shared[:, None]
    count, middle = is_run.sum(1, keepdims=True), log.across(log.mean)
    # The share of a lead's error that a comparison among so few alternatives shows.
    shown = np.where(is_shared, (count - 1) / count * k / (k - 1), 1)
    typical = np.sum(log.mean, 0) / is_run.sum(0).clip(1)
    pilot = np.tile((typical - typical.mean()) * (not is_relative), (n, 1))
    base, size = float(middle.mean()), Scale(float(log.mean[is_run].std()) or 1.0)
    sizes = np.full((n, 1), size.factor)
    if is_relative:  # results grow from the end at which they crowd
        base = float(middle.min() if np.median(middle) <= base else middle.max())
        size, sizes = Scale.of(regress, "size", x, np.abs(middle - base))
    for _ in range(1 if (shown == 1).all() else _SWEEPS):
        centre, w = log.across(log.mean - pilot), log.across(log.size)
        level = regress("level", x, (centre - base) / sizes, w)
        if not is_shared.all():
            alone = base + sizes * _unseen(level, x, (centre - base) / sizes, w)
            centre = np.where(is_shared, centre, alone)
        lead = pilot + (log.mean - centre - pilot) / shown
        scale, scales, spread = size, sizes, sizes
        if is_relative and is_shared.mean() > 0.5:
            spread = np.sqrt(log.across(lead**2))
            scale, scales = Scale.of(regress, "scale", x[log.is_shared], spread[log.is_shared])
            scales = np.where(is_shared, scales[np.cumsum(log.is_shared) - 1], scale(x))
            spread = np.where(is_shared, np.maximum(spread, _TIE * scales), scales)
        y, w, emphasis = lead / spread, log.size * shown, spread / scales
        w *= _precision_alone(log, (lead - pilot) / scales)
        w *= spread > _TIE * scales  # or ties would pass for results with no noise
        leads, w = regress("leads", x, y, w), w * emphasis
        if (emphasis != 1).any():
            leads = Regression.of(leads.kernel, x, y, w, like=leads)
        if (shown < 1).any():
            pilot = scales * _unseen(leads, x, y, w)
            pilot -= pilot.mean(1, keepdims=True)
    some = log.judged()
    mean, variance = leads.left_out(x[some], y[some], w[some])
    residual, emphasis = is_run[some] * (y[some] - mean), emphasis[some]
    seen = LeftOut(log.take(some), scales[some], w[some], mean, variance, residual, emphasis)
    return LogFit(base, size, level, scale, leads, seen, regress)


def _precision_alone(log: Log, residual: Floats) -> Floats | float:
    """A result with nothing beside it keeps the noise that the others cancel."""
    if log.is_shared.all() or not log.is_shared.any():
        return 1.0
    squares = log.across(log.size * residual**2)
    shared, alone = squares[log.is_shared].mean(), squares[~log.is_shared].mean()
    return np.where(log.is_shared[:, None], 1, np.clip(shared / (alone + 1e-300), 1e-6, 1))
