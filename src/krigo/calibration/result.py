"""`Fit`: the parameters that match the data, and how sure that is."""

from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from krigo.arrays import Floats
from krigo.calibration.basin import Basin
from krigo.calibration.cautions import cautions_of, cautions_without_a_fit
from krigo.calibration.observed import SINGLE, Observed
from krigo.calibration.posterior import Posterior
from krigo.calibration.runs import Parameters, RunReader, Runs
from krigo.calibration.sampling import Part, parts_of
from krigo.calibration.summary import summarize_fit
from krigo.calibration.survey import Survey
from krigo.checks import check_count
from krigo.space import Params
from krigo.study.result import Result
from krigo.study.summary import Summary
from krigo.trials import History, TrialSpec

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWS, _CURVES = 4000, 400


class Fit(Result):
    """The answer of `calibrate`."""

    def __init__(
        self,
        parameters: Parameters,
        observed: Observed,
        seed: int,
        spec: TrialSpec,
        history: History,
        stop_reason: str | None,
    ) -> None:
        super().__init__(parameters.space, spec, history, stop_reason)
        self._parameters, self._observed, self._seed = parameters, observed, seed

    @property
    def has_answer(self) -> bool:
        return self._runs.best() is not None and self._runs.ok.sum() > len(self._parameters.pull)

    @cached_property
    def params(self) -> Params | None:
        """The best fit. Until the search has converged it is the best run."""
        return self._parameters.point(self._best) if self.has_answer else None

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """Each parameter's `estimate`, which is the best fit, and its 90% interval."""
        ends = np.quantile(self._sample(_DRAWS), [0.05, 0.95], axis=0)
        # The best fit may lie on a bound, where no central interval reaches.
        x = [self._best, np.minimum(ends[0], self._best), np.maximum(ends[1], self._best)]
        return pd.DataFrame(self._parameters.decode(np.array(x)), ["estimate", "low", "high"]).T

    def draws(self, count: int = 1000) -> pd.DataFrame:
        """Parameters from their posterior, with a row for each draw."""
        x = self._sample(check_count("count", count, least=1))
        return pd.DataFrame(self._parameters.decode(x))

    @cached_property
    def sd(self) -> float | dict[str, float]:
        """The sd of the data about the fit: a number, or one for each named series."""
        observed = self._observed
        squares = observed.totals((self._main.fitted_errors * observed.units) ** 2)
        freedom = observed.counts * max(1 - len(self._best) / len(observed.values), 0.5)
        sds: dict[str, float] = dict(
            zip(observed.names, np.sqrt(squares / freedom).tolist(), strict=True)
        )
        return sds.get(SINGLE, sds)

    def predict(self) -> pd.DataFrame:
        """The `observed` values, and the fitted curve's `mean`, `sd` and 90% interval at each.

        The rows are by series, if the data have names, and by position.
        """
        drawn, fitted = self._drawn_curves(), self._main.curves(self._best[None])[0][0]
        low, high = np.quantile(drawn, [0.05, 0.95], axis=0)
        columns = {"observed": self._observed.curve, "mean": fitted, "sd": drawn.std(0)}
        columns |= {"low": np.minimum(low, fitted), "high": np.maximum(high, fitted)}
        sizes = {name: part.size for name, part in self._observed.split(fitted).items()}
        rows = [(name, position) for name, size in sizes.items() for position in range(size)]
        table = pd.DataFrame(columns, pd.MultiIndex.from_tuples(rows, names=["series", "position"]))
        return table.droplevel("series") if SINGLE in sizes else table

    def outputs(self, trial: int) -> Floats | dict[str, Floats]:
        """What the model gave in one trial."""
        runs = self._runs
        for curve in compress(runs.curves, runs.ok & (runs.id == trial)):
            series: dict[str, Floats] = self._observed.split(np.array(curve))
            return series.get(SINGLE, series)
        raise ValueError(f"trial {trial!r} has no outputs")

    @property
    def cautions(self) -> list[str]:
        if not self.has_answer:
            return super().cautions
        if self._is_lost:
            return super().cautions + cautions_without_a_fit(self._parts[0])
        return super().cautions + cautions_of(self._parts)

    def plot(self, kind: str = "fit", **options: Any) -> "Figure":
        """Draw the "fit" over the data, the parameters in "pairs", or the "progress"."""
        from krigo.plots.calibration import plot_fit

        return plot_fit(self, kind, **options)

    def _summarize(self) -> Summary:
        return summarize_fit(self, is_lost=self.has_answer and self._is_lost)

    @cached_property
    def _outliers(self) -> list[str]:
        return []  # a misfit is not a measured value, so no slip of the pen is in it

    @cached_property
    def _runs(self) -> Runs:
        return RunReader(self._parameters, self._observed)(self._history)

    @cached_property
    def _main(self) -> Basin:
        if not self.has_answer or (best := self._runs.best()) is None:
            raise ValueError("there is no fit yet: it takes more successful runs than parameters")
        return Basin.around(best, self._runs, self._parameters, self._observed)

    @cached_property
    def _is_lost(self) -> bool:
        """Whether the right basin may be unfound. The posterior in a wrong one means nothing."""
        posterior = Posterior(self._main)
        survey = Survey.of(self._main) if posterior.is_poor or posterior.misses_a_feature else None
        return survey is not None and survey.may_hide_a_fit(np.random.default_rng(self._seed))

    @cached_property
    def _parts(self) -> list[Part]:
        return parts_of(self._main, np.random.default_rng(self._seed))

    @cached_property
    def _best(self) -> Floats:
        main = self._main
        return main.mode if main.has_converged else self._runs.x[main.best_run]

    def _counts(self, total: int) -> list[int]:
        ends = np.cumsum([0, *(part.share for part in self._parts)])
        return list(np.diff(np.rint(total * ends / ends[-1]).astype(int)))

    def _drawn_curves(self) -> Floats:
        if self._is_lost:
            return self._runs.curves_of(np.flatnonzero(self._runs.ok)).clip(-1e100, 1e100)
        rng, curves = np.random.default_rng(self._seed), []
        for part, count in zip(self._parts, self._counts(_CURVES), strict=True):
            mean, sd = part.basin.curves(rng.choice(part.draws, count))
            curves.append(mean + sd * rng.standard_normal((count, 1)))
        return np.concatenate(curves)

    def _sample(self, count: int) -> Floats:
        rng = np.random.default_rng(self._seed)
        if self._is_lost:
            return self._parameters.draws(count, rng)
        each = zip(self._parts, self._counts(count), strict=True)
        drawn = [np.resize(rng.permutation(p.draws), (n, p.draws.shape[1])) for p, n in each]
        return np.asarray(rng.permutation(np.concatenate(drawn)))
