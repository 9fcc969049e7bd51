"""Bayesian optimization: which point is best."""

from krigo.optimize.api import maximize, minimize
from krigo.optimize.classic import Forecast
from krigo.optimize.context.result import Decisions
from krigo.optimize.front.api import pareto
from krigo.optimize.front.goal import Pareto
from krigo.optimize.front.result import Front
from krigo.optimize.goal import Maximize, Minimize
from krigo.optimize.response.api import explore
from krigo.optimize.response.goal import Explore
from krigo.optimize.response.result import Response
from krigo.optimize.result import Optimum, Point

__all__ = [
    "Decisions",
    "Explore",
    "Forecast",
    "Front",
    "Maximize",
    "Minimize",
    "Optimum",
    "Pareto",
    "Point",
    "Response",
    "explore",
    "maximize",
    "minimize",
    "pareto",
]
