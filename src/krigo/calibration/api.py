"""`calibrate`: a whole calibration in one call."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from os import PathLike
from typing import Any

from krigo.calibration.goal import Calibrate
from krigo.calibration.result import Fit
from krigo.checks import checking_options
from krigo.execution.options import Callback, can_stop, run_options
from krigo.space import SpaceLike, Table
from krigo.study import Study


@checking_options
def calibrate(
    model: Callable[..., Any],
    space: SpaceLike,
    observed: Any,
    *,
    sd: Any = None,
    budget: int | None = 60,
    seed: int | None = None,
    path: str | PathLike[str] | None = None,
    initial_points: Table | None = None,
    time_limit: float | None = None,
    callback: Callback | Sequence[Callback] | None = None,
    progress: bool | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    timeout: float | None = None,
    retries: int = 3,
    least_busy: int = 0,
) -> Fit:
    """Find the parameters with which a model matches the data, and how well those pin them down.

    Args:
        model: Takes the parameters as keyword arguments, and `rng` or `seed` if it names them.
            Returns an array, or a dict of arrays, shaped like `observed`.
        space: Each parameter's range, or its prior as a frozen SciPy distribution.
        budget: The total number of runs.

    `Calibrate` describes `observed`, `sd` and `initial_points`, and `minimize` the rest.
    """
    running = run_options(locals())
    if budget is None and not can_stop(running):
        raise ValueError("the search would never stop: give a budget, a time_limit or a callback")
    goal = Calibrate(observed, sd=sd, initial_points=initial_points)
    return Study(space, goal, budget=budget, seed=seed, path=path).run(model, **running)
