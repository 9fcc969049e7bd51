"""`pareto`: a whole trade-off in one call."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Executor
from os import PathLike
from typing import Any, cast

from krigo.checks import checking_options
from krigo.execution.options import Callback
from krigo.optimize.api import run_goal
from krigo.optimize.front.goal import Objectives, Pareto
from krigo.optimize.front.result import Front
from krigo.space import SpaceLike, Table
from krigo.trials.fidelity import FidelityLike
from krigo.trials.measures import Measures


@checking_options
def pareto(
    function: Callable[..., Any],
    space: SpaceLike,
    *,
    objectives: Objectives,
    budget: int | None = 60,
    seed: int | None = None,
    path: str | PathLike[str] | None = None,
    past: Table | None = None,
    verbose: bool = False,
    limits: Mapping[str, tuple[float | None, float | None]] | None = None,
    deterministic: bool | Collection[str] | None = None,
    initial: int | None = None,
    initial_points: Table | None = None,
    replicates: int | None = None,
    paired: bool = False,
    tolerance: float | None = None,
    most_sites: int = 1000,
    possible: Mapping[str, tuple[float | None, float | None]] | None = None,
    measures: Measures = None,
    fidelity: FidelityLike = None,
    time_limit: float | None = None,
    callback: Callback | Sequence[Callback] | None = None,
    progress: bool | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    timeout: float | None = None,
    retries: int = 3,
    least_busy: int = 0,
) -> Front:
    """Find the points that trade several objectives off best, in few runs.

    The function returns a dict of named outputs. `objectives` gives "min" or "max" for two to six
    of them. The other options are those of `minimize`.
    """
    return cast(Front, run_goal(Pareto, **locals()))
