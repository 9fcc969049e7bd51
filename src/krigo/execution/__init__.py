"""Running trials: the loop, and its pools of workers."""

from krigo.execution.options import Callback, RunOptions, as_callbacks, can_stop, run_options
from krigo.execution.parallel import parallel_map
from krigo.execution.runner import Runner, TrialError
from krigo.execution.simulators import Simulate
from krigo.execution.terminal import progress_bar

__all__ = [
    "Callback",
    "RunOptions",
    "Runner",
    "Simulate",
    "TrialError",
    "as_callbacks",
    "can_stop",
    "parallel_map",
    "progress_bar",
    "run_options",
]
