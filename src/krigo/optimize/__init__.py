"""Bayesian optimization: which point is best."""

from krigo.optimize.api import maximize, minimize
from krigo.optimize.classic import Forecast
from krigo.optimize.goal import Maximize, Minimize
from krigo.optimize.result import Optimum, Point

__all__ = ["Forecast", "Maximize", "Minimize", "Optimum", "Point", "maximize", "minimize"]
