"""Gaussian-process regression on site summaries."""

from krigo.gp.api import GP, FittedGP, field_of
from krigo.gp.fitting import Model, condition, fit
from krigo.gp.posterior import Constant, Field, JointView, Posterior, Prior, View
from krigo.gp.schedule import Refits, round_down
from krigo.gp.sites import Sites
from krigo.gp.threads import single_threaded

__all__ = [
    "GP",
    "Constant",
    "Field",
    "FittedGP",
    "JointView",
    "Model",
    "Posterior",
    "Prior",
    "Refits",
    "Sites",
    "View",
    "condition",
    "field_of",
    "fit",
    "round_down",
    "single_threaded",
]
