"""`explore`: a whole exploration in one call."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Executor
from os import PathLike
from typing import Any, cast

from krigo.checks import checking_options
from krigo.execution.options import Callback
from krigo.optimize.api import run_goal
from krigo.optimize.response.goal import Explore
from krigo.optimize.response.result import Response
from krigo.space import SpaceLike, Table


@checking_options
def explore(
    function: Callable[..., Any],
    space: SpaceLike,
    *,
    budget: int | None = 80,
    seed: int | None = None,
    path: str | PathLike[str] | None = None,
    past: Table | None = None,
    objective: str | None = None,
    limits: Mapping[str, tuple[float | None, float | None]] | None = None,
    weights: Table | None = None,
    tolerance: float | None = None,
    deterministic: bool | Collection[str] | None = None,
    initial: int | None = None,
    initial_points: Table | None = None,
    replicates: int | None = None,
    most_sites: int = 1000,
    possible: Mapping[str, tuple[float | None, float | None]] | None = None,
    time_limit: float | None = None,
    callback: Callback | Sequence[Callback] | None = None,
    progress: bool | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    timeout: float | None = None,
    retries: int = 3,
    least_busy: int = 0,
) -> Response:
    """Learn how a function responds to its inputs, or how often it breaks its limits, in few runs.

    A variable may be a frozen SciPy distribution. `Explore` describes the options from `objective`
    to `tolerance`, and `minimize` the rest.
    """
    return cast(Response, run_goal(Explore, **locals(), verbose=False, paired=False))
