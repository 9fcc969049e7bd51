"""One Gaussian process over (input, task), with noise that tasks may share."""

from krigo.gp.joint.fitting import fit, gain_from_sharing, link_for, refit
from krigo.gp.joint.posterior import JointPosterior, PosteriorAtRows
from krigo.gp.joint.prior import JointPrior
from krigo.gp.joint.sites import TaskSites
from krigo.gp.spec import JointSpec

__all__ = [
    "JointPosterior",
    "JointPrior",
    "JointSpec",
    "PosteriorAtRows",
    "TaskSites",
    "fit",
    "gain_from_sharing",
    "link_for",
    "refit",
]
