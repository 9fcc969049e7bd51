"""`minimize` and `maximize`: a whole optimization in one call."""

from collections.abc import Callable
from os import PathLike
from typing import Any

from krigo.execution import RunOptions, as_callbacks, can_stop, split_options
from krigo.optimize.goal import Maximize, Minimize
from krigo.optimize.result import Optimum
from krigo.optimize.summary import RunTable
from krigo.space import SpaceLike, Table
from krigo.study import Study


def minimize(
    function: Callable[..., Any],
    space: SpaceLike,
    *,
    budget: int | None = 30,
    seed: int | None = None,
    path: str | PathLike[str] | None = None,
    past: Table | None = None,
    verbose: bool = False,
    **options: Any,
) -> Optimum:
    """Find the point at which a function's mean is lowest, in few runs.

    Args:
        function: Takes the variables as keyword arguments, and `rng`, `seed` and `replicates`
            if it names them. Returns a number, or a dict of named outputs.
        space: The variables, as a dict or a `Space`.
        budget: The total number of runs, past ones included.
        seed: Decides all that is random.
        path: A file to keep the study in. If it exists, the study goes on from there.
        past: Results from elsewhere: a table of the variables and the outputs.
        verbose: Print a row for each run, and a closing summary.
        options: Those of `Minimize`, such as `limits`, and of `Study.run`, such as `callback`.
    """
    running, settings = split_options(options)
    study = Study(space, Minimize(**settings), budget=budget, seed=seed, path=path)
    return _run(study, function, past, verbose, running)


def maximize(
    function: Callable[..., Any],
    space: SpaceLike,
    *,
    budget: int | None = 30,
    seed: int | None = None,
    path: str | PathLike[str] | None = None,
    past: Table | None = None,
    verbose: bool = False,
    **options: Any,
) -> Optimum:
    """Find the point at which a function's mean is highest. See `minimize`."""
    running, settings = split_options(options)
    study = Study(space, Maximize(**settings), budget=budget, seed=seed, path=path)
    return _run(study, function, past, verbose, running)


def _run(
    study: Study[Optimum],
    function: Callable[..., Any],
    past: Table | None,
    verbose: bool,
    running: RunOptions,
) -> Optimum:
    if study.budget is None and not can_stop(running):
        raise ValueError("the search would never stop: give a budget, a time_limit or a callback")
    if past is not None:
        study.add_table(past)
    if verbose:
        running["callback"] = [RunTable(), *as_callbacks(running.get("callback"))]
        running["progress"] = False
    optimum = study.run(function, **running)
    if verbose:
        print(f"\n{optimum}")
    return optimum
