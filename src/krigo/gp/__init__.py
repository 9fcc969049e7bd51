"""Gaussian-process regression on site summaries."""

from krigo.gp.api import GP, FittedGP, input_function
from krigo.gp.fitting import MOST_FITTED_SITES, borrow_noise, condition, fit, log_evidence
from krigo.gp.kernel import FAMILIES, Kernel
from krigo.gp.linked import LinkedPosterior, LinkedPrior
from krigo.gp.linked_fitting import AnyPrior, fit_with_link
from krigo.gp.local_variance import LocalVariance
from krigo.gp.metric import Metric
from krigo.gp.noise import rests_on_outliers
from krigo.gp.posterior import Constant, InputFunction, Posterior, Prior
from krigo.gp.schedule import Refits, round_down
from krigo.gp.shared import SharedPosterior, SharedPrior
from krigo.gp.shared_fitting import fit_shared
from krigo.gp.sites import Sites
from krigo.gp.spec import ModelSpec, Start
from krigo.gp.threads import single_threaded
from krigo.gp.views import JointPosterior, PosteriorAtPoints

__all__ = [
    "FAMILIES",
    "GP",
    "MOST_FITTED_SITES",
    "AnyPrior",
    "Constant",
    "FittedGP",
    "InputFunction",
    "JointPosterior",
    "Kernel",
    "LinkedPosterior",
    "LinkedPrior",
    "LocalVariance",
    "Metric",
    "ModelSpec",
    "Posterior",
    "PosteriorAtPoints",
    "Prior",
    "Refits",
    "SharedPosterior",
    "SharedPrior",
    "Sites",
    "Start",
    "borrow_noise",
    "condition",
    "fit",
    "fit_shared",
    "fit_with_link",
    "input_function",
    "log_evidence",
    "rests_on_outliers",
    "round_down",
    "single_threaded",
]
