"""Dynamic programming by ranking: which action is best, at every date and state."""

from krigo.control.evaluation import Estimate
from krigo.control.induction import solve
from krigo.control.policy import Policy
from krigo.control.problem import Control
from krigo.control.stopping import Stopping

__all__ = ["Control", "Estimate", "Policy", "Stopping", "solve"]
