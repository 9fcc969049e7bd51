"""Decide what to simulate next when runs are expensive or noisy."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from krigo.calibration import Calibrate, Fit, calibrate
    from krigo.control import Control, Policy, Stopping, solve
    from krigo.gp import GP
    from krigo.loading import load
    from krigo.optimize import (
        Decisions,
        Explore,
        Front,
        Maximize,
        Minimize,
        Optimum,
        Pareto,
        Response,
        explore,
        maximize,
        minimize,
        pareto,
    )
    from krigo.ranking import Rank, Ranking, Selection, rank, rank_log
    from krigo.space import AtMost, Choice, Exclude, Integer, Linear, Real, Space
    from krigo.study import Finished, Study, TrialError
    from krigo.trials import CVaR, Quantile, Retry, Trial

__all__ = [
    "GP",
    "AtMost",
    "CVaR",
    "Calibrate",
    "Choice",
    "Control",
    "Decisions",
    "Exclude",
    "Explore",
    "Finished",
    "Fit",
    "Front",
    "Integer",
    "Linear",
    "Maximize",
    "Minimize",
    "Optimum",
    "Pareto",
    "Policy",
    "Quantile",
    "Rank",
    "Ranking",
    "Real",
    "Response",
    "Retry",
    "Selection",
    "Space",
    "Stopping",
    "Study",
    "Trial",
    "TrialError",
    "calibrate",
    "explore",
    "load",
    "maximize",
    "minimize",
    "pareto",
    "rank",
    "rank_log",
    "solve",
]

# Names load on first use, so that the command starts without NumPy, SciPy and pandas.
_HOMES = {
    "calibration": ["Calibrate", "Fit", "calibrate"],
    "control": ["Control", "Policy", "Stopping", "solve"],
    "gp": ["GP"],
    "loading": ["load"],
    "optimize": [
        "Decisions",
        "Explore",
        "Front",
        "Maximize",
        "Minimize",
        "Optimum",
        "Pareto",
        "Response",
        "explore",
        "maximize",
        "minimize",
        "pareto",
    ],
    "ranking": ["Rank", "Ranking", "Selection", "rank", "rank_log"],
    "space": ["AtMost", "Choice", "Exclude", "Integer", "Linear", "Real", "Space"],
    "study": ["Finished", "Study", "TrialError"],
    "trials": ["CVaR", "Quantile", "Retry", "Trial"],
}


def __getattr__(name: str) -> object:
    for package, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"krigo.{package}"), name)
    if name == "problems":
        return import_module("krigo.problems")
    raise AttributeError(f"module 'krigo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
