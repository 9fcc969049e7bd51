"""Bayesian optimization: which point is best.

From results to the next point:
    runs        the finished trials, as arrays
    surface     the model of one output: a warp and a GP
    surrogate   the surfaces of the objective, of each limit, and of failures
    outlook     the surrogate as it would stand once the pending runs are in
    turn        an outlook, with the points that are taken and the means to search
    chooser     picks a point in a turn: `automatic` by default, or a `classic` acquisition
    planner     given points, then a design, then the chooser's
"""

from krigo.optimize.api import maximize, minimize
from krigo.optimize.goal import Maximize, Minimize
from krigo.optimize.outlook import Forecast
from krigo.optimize.result import Optimum, Point

__all__ = ["Forecast", "Maximize", "Minimize", "Optimum", "Point", "maximize", "minimize"]
