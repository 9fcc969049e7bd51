"""`minimize` and `maximize`: a whole optimization in one call."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import fields
from os import PathLike
from typing import Any, TypeVar, overload

from krigo.arrays import Floats
from krigo.checks import checking_options, signature_of
from krigo.execution.options import Callback, as_callbacks, can_stop, run_options
from krigo.gp import GP
from krigo.optimize.classic import Forecast
from krigo.optimize.context.result import Decisions
from krigo.optimize.goal import Maximize, Minimize
from krigo.optimize.options import FunctionGoal
from krigo.optimize.result import Optimum
from krigo.optimize.run_table import RunTable
from krigo.search.weights import Weights
from krigo.space import SpaceLike, Table
from krigo.study import PAST, Study
from krigo.trials.fidelity import FidelityLike
from krigo.trials.measures import Measures

Context = SpaceLike | Sequence[str]
F = TypeVar("F", bound=Callable[..., Any])


@overload
def minimize(
    function: Callable[..., Any], space: SpaceLike, *, context: Context, **options: Any
) -> Decisions: ...
@overload
def minimize(function: Callable[..., Any], space: SpaceLike, **options: Any) -> Optimum: ...
@checking_options  # type: ignore[misc]
def minimize(
    function: Callable[..., Any],
    space: SpaceLike,
    *,
    budget: int | None = 30,
    seed: int | None = None,
    path: str | PathLike[str] | None = None,
    past: Table | None = None,
    verbose: bool = False,
    objective: str = "value",
    context: Context | None = None,
    weights: Weights = None,
    limits: Mapping[str, tuple[float | None, float | None]] | None = None,
    deterministic: bool | Collection[str] | None = None,
    acquisition: str | Callable[[Forecast], Floats] = "auto",
    exploration_ratio: float = 0.5,
    initial: int | None = None,
    initial_points: Table | None = None,
    replicates: int | None = None,
    paired: bool = False,
    tolerance: float | None = None,
    model: GP | None = None,
    criterion: str = "auto",
    alpha: float = 0.01,
    pending: str = "clipped-model-prediction",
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
) -> Any:
    """Find the point at which a function's mean is lowest, in few runs.

    Args:
        function: Takes the variables as keyword arguments, and `rng`, `seed` and `replicates`
            if it names them. Returns a number, or a dict of named outputs.
        space: The variables, as a dict or a `Space`.
        budget: The total number of samples, past ones included; with a `fidelity`, their cost.
        seed: Decides all that is random.
        path: A file to keep the study in. If it exists, the study goes on from there.
        past: Results from elsewhere: a table of the variables and the outputs.
        verbose: Print a row for each run, and a closing summary.

    `Minimize` describes the options from `objective` to `fidelity`, and `Study.run` the rest.
    """
    return run_goal(Minimize, **locals())


def _with_signature_of(source: Callable[..., Any]) -> Callable[[F], F]:
    """For `help`, a notebook's completion and the check of options, which all read it."""

    def decorate(function: F) -> F:
        function.__signature__ = signature_of(source)  # type: ignore[attr-defined]
        return function

    return decorate


@overload
def maximize(
    function: Callable[..., Any], space: SpaceLike, *, context: Context, **options: Any
) -> Decisions: ...
@overload
def maximize(function: Callable[..., Any], space: SpaceLike, **options: Any) -> Optimum: ...
@checking_options
@_with_signature_of(minimize)
def maximize(*arguments: Any, **options: Any) -> Any:
    """Find the point at which a function's mean is highest. The options are those of `minimize`."""
    given = signature_of(maximize).bind(*arguments, **options)
    given.apply_defaults()
    return run_goal(Maximize, **given.arguments)


def run_goal(
    kind: type[FunctionGoal],
    function: Callable[..., Any],
    space: SpaceLike,
    past: Table | None,
    verbose: bool,
    **options: Any,
) -> Any:
    goal: Any = kind(**{option.name: options[option.name] for option in fields(kind)})
    study = Study(space, goal, **{name: options[name] for name in ("budget", "seed", "path")})
    running = run_options(options)
    if study.budget is None and not options.get("tolerance") and not can_stop(running):
        raise ValueError(
            "the search would never stop: give a budget, a tolerance, a time_limit or a callback"
        )
    if past is not None:
        study.add_table(past, source=PAST)
    if verbose:
        running["callback"] = [
            RunTable(goal.trial_spec.outputs),
            *as_callbacks(running.get("callback")),
        ]
        running["progress"] = False
    optimum = study.run(function, **running)
    if verbose:
        print(f"\n{optimum}")
    return optimum
