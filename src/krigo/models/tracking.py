"""The posterior of several alternatives, kept up with a dataset as it grows.

It is *refreshed*, which means conditioned on all the data, at fixed counts of observations. At
some of those it is also refitted: when that is due, or after a surprise.
"""

from typing import Any, NamedTuple

import numpy as np

from krigo.models.data import Dataset
from krigo.models.refits import Refits, round_down
from krigo.models.surface import Model, Surface

_SURPRISE = 4.5  # sds


class _Refresh(NamedTuple):
    observed: int  # the count
    fitted: Any
    posterior: Surface


class Tracker:
    """Gives the posterior at each refresh from `first` on, at most `interval` observations apart.

    An `alert` one refits twice in each doubling of the data, and after a surprise. Any other
    refits only when the data double.
    """

    def __init__(
        self, model: Model, data: Dataset, first: int, interval: int, *, alert: bool
    ) -> None:
        self._model, self._data = model, data
        self._first, self._interval, self._alert = first, interval, alert
        self._refits = Refits(self._refresh, self._parent, ancestors=0)

    def last_refresh(self, count: int) -> int:
        return max(
            self._last_due(count),
            count - count % self._interval,
            round_down(count, 4) * self._alert,
        )

    def posterior(self, refresh: int) -> Surface:
        return self._refits(refresh).posterior

    def _last_due(self, count: int) -> int:
        return max(self._first, round_down(count, 1 + self._alert))

    def _parent(self, count: int) -> int | None:
        is_power_of_two = count & (count - 1) == 0
        starts_afresh = count == self._first or (is_power_of_two and count > 1.5 * self._first)
        return None if starts_afresh else self.last_refresh(count - 1)

    def _refresh(self, count: int, parent: _Refresh | None) -> _Refresh:
        model, data = self._model, self._data
        if parent is None:
            fitted = model.fit(data, count)
        else:
            surprised = [
                i for i in range(len(data.successes)) if self._is_surprised(parent, i, count)
            ]
            is_due = surprised or count == self._last_due(count)
            fitted = model.refit(data, count, parent.fitted, surprised) if is_due else parent.fitted
        return _Refresh(count, fitted, model.condition(fitted, data, count))

    def _is_surprised(self, parent: _Refresh, surface: int, count: int) -> bool:
        """Whether a result lies far from what was predicted before it came."""
        news = self._data.rows(surface, parent.observed, count).succeeded().sites()
        if not (self._alert and len(news.x)):
            return False
        mean, variance = parent.posterior.level(surface, news.x)
        noise = parent.posterior.noise(surface, news.x)
        # Heavy tails may explain a noisy trial, but not one that is noisier by far.
        noise = np.clip(news.sample_variance(), noise, 10 * noise) / news.size
        allowed = _SURPRISE**2 * (variance + noise)
        return bool(((news.mean - mean) ** 2 > allowed).any())
