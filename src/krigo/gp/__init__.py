"""Gaussian-process regression on site summaries: arrays in, arrays out."""

from krigo.gp.api import GP, FittedGP, input_function
from krigo.gp.columns import Columns
from krigo.gp.common_noise import CommonNoise, fit_with_common_noise
from krigo.gp.errors import Errors
from krigo.gp.fitting import (
    MOST_FITTED_SITES,
    SMOOTH_MARGIN,
    condition,
    likeliest_kernel,
    log_evidence,
)
from krigo.gp.kernel import FAMILIES, Kernel
from krigo.gp.link import Link, LinkedPrior, working_sites
from krigo.gp.link_choice import suggested_link
from krigo.gp.linked_fitting import AnyPrior, fit, fit_behind
from krigo.gp.local_variance import LocalVariance
from krigo.gp.metric import Metric
from krigo.gp.posterior import Constant, InputFunction, Posterior, Prior, SurfacePosterior
from krigo.gp.quadratic import QuadraticGP
from krigo.gp.selection import Scored, select
from krigo.gp.sites import Sites
from krigo.gp.spec import ModelSpec, Start
from krigo.gp.tails import noise_of_rare_events, rests_on_outliers
from krigo.gp.tasks import Tasks
from krigo.gp.threads import single_threaded
from krigo.gp.views import PosteriorAtPoints, RescaledPosterior

__all__ = [
    "FAMILIES",
    "GP",
    "MOST_FITTED_SITES",
    "SMOOTH_MARGIN",
    "AnyPrior",
    "Columns",
    "CommonNoise",
    "Constant",
    "Errors",
    "FittedGP",
    "InputFunction",
    "Kernel",
    "Link",
    "LinkedPrior",
    "LocalVariance",
    "Metric",
    "ModelSpec",
    "Posterior",
    "PosteriorAtPoints",
    "Prior",
    "QuadraticGP",
    "RescaledPosterior",
    "Scored",
    "Sites",
    "Start",
    "SurfacePosterior",
    "Tasks",
    "condition",
    "fit",
    "fit_behind",
    "fit_with_common_noise",
    "input_function",
    "likeliest_kernel",
    "log_evidence",
    "noise_of_rare_events",
    "rests_on_outliers",
    "select",
    "single_threaded",
    "suggested_link",
    "working_sites",
]
