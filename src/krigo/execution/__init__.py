"""Running trials: the loop, and its pools of workers."""

from krigo.execution.options import RunOptions, as_callbacks, can_stop, split_options
from krigo.execution.pool import Simulate
from krigo.execution.progress import progress_bar
from krigo.execution.runner import Runner, TrialError

__all__ = [
    "RunOptions",
    "Runner",
    "Simulate",
    "TrialError",
    "as_callbacks",
    "can_stop",
    "progress_bar",
    "split_options",
]
