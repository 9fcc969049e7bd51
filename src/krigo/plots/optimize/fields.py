"""The quantities that can be drawn over a space."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from krigo.arrays import Floats
from krigo.checks import check_choice
from krigo.plots.optimize.marks import Marks
from krigo.space import Table


@dataclass(frozen=True)
class Field:
    label: str
    predict: Callable[[Table], pd.DataFrame]  # its `mean`, and perhaps `low` and `high`
    observed: Floats | None = None  # in each run
    better: Literal["low", "high"] = "low"
    is_chance: bool = False
    is_score: bool = False  # only its peaks matter
    limits: tuple[float, ...] = ()
    noise_sd: float = 0.0


def objective(marks: Marks) -> list[Field]:
    optimum = marks.optimum
    field = Field(
        optimum.objective,
        optimum.predict,
        marks.values,
        "high" if optimum.maximize else "low",
        noise_sd=0.0 if optimum.deterministic else optimum.noise_sd,
    )
    return [field]


def acquisition(marks: Marks) -> list[Field]:
    return [
        Field("log acquisition", _as_mean(marks.optimum.acquisition), better="high", is_score=True)
    ]


def limits(marks: Marks) -> list[Field]:
    """Each output with limits, then the chance that all of them hold."""
    chance = _as_mean(marks.optimum.predict_feasible)
    return [
        *(limit(marks, output) for output in _limited(marks)),
        Field("chance of being feasible", chance, better="high", is_chance=True),
    ]


def limit(marks: Marks, output: str) -> Field:
    check_choice("output", output, _limited(marks))
    low, high = marks.optimum.limits[output]
    return Field(
        output,
        partial(marks.optimum.predict, output=output),
        marks.output(output),
        "low" if np.isfinite(high) else "high",
        limits=tuple(side for side in (low, high) if np.isfinite(side)),
    )


def failure(marks: Marks) -> list[Field]:
    chance, failed = _as_mean(marks.optimum.predict_failure), np.isnan(marks.values)
    return [Field("chance of failure", chance, failed.astype(float), is_chance=True)]


def run_time(marks: Marks) -> list[Field]:
    return [Field("seconds", _as_mean(marks.optimum.predict_seconds), marks.seconds)]


def _limited(marks: Marks) -> list[str]:
    if not marks.optimum.limits:
        raise ValueError("no output has limits; the kind 'failure' shows where runs fail")
    return list(marks.optimum.limits)


def _as_mean(function: Callable[[Table], Floats]) -> Callable[[Table], pd.DataFrame]:
    return lambda points: pd.DataFrame({"mean": function(points)}).replace(-np.inf, np.nan)
