"""`rank`: a whole ranking in one call."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import fields
from os import PathLike
from typing import Any, Literal

from krigo.checks import checking_options
from krigo.execution.options import Callback, can_stop, run_options
from krigo.gp import GP
from krigo.ranking.goal import Rank
from krigo.ranking.pointwise import Criterion
from krigo.search.weights import Weights
from krigo.space import SpaceLike, Table
from krigo.study import PAST, Study
from krigo.trials import Name
from krigo.trials.fidelity import FidelityLike
from krigo.trials.measures import Measures


@checking_options
def rank(
    simulators: Mapping[Name, Callable[..., Any]],
    space: SpaceLike | None = None,
    *,
    budget: int | None = None,
    seed: int | None = None,
    path: str | PathLike[str] | None = None,
    past: Table | None = None,
    maximize: bool = False,
    paired: bool | None = None,
    objective: str = "value",
    limits: Mapping[str, tuple[float | None, float | None]] | None = None,
    confidence: float | None = None,
    indifference: float | None = None,
    weights: Weights = None,
    costs: Mapping[Name, float] | None = None,
    tolerance: float | None = None,
    models: GP | Mapping[Name, GP] | None = None,
    rule: str | Criterion = "integrated",
    initial: int | None = None,
    replicates: int | None = None,
    gamma: float | Mapping[Name, float] = 1.0,
    epsilon: float = 0.0,
    on_error: Literal["stop", "drop"] = "stop",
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
    """Learn which simulator has the lowest mean at every input.

    Args:
        simulators: A function for each alternative, by name. It takes the variables as keyword
            arguments, and `rng`, `seed` and `replicates` if it names them.
        space: The inputs, as a dict or a `Space`. With them the result is a `Ranking`, and without
            them a `Selection`.
        budget: The total number of samples, or with costs their total cost.
        seed: Decides all that is random.
        path: A file to keep the study in. If it exists, the study goes on from there.
        past: Results from elsewhere: a table of the inputs, the `alternative` and the outputs.

    `Rank` describes the options from `maximize` to `fidelity`, and `Study.run` the rest.
    """
    arguments: dict[str, Any] = dict(locals(), alternatives=simulators)
    if not isinstance(simulators, Mapping):
        raise TypeError("simulators must be a dict of functions, such as {'wait': f, 'act': g}")
    goal = Rank(**{option.name: arguments[option.name] for option in fields(Rank)})
    running = run_options(arguments)
    if budget is None and tolerance is None and confidence is None and not can_stop(running):
        raise ValueError(
            "rank would never stop: give a budget, tolerance, confidence, time_limit or callback"
        )
    study = Study(space, goal, budget=budget, seed=seed, path=path)
    if past is not None:
        study.add_table(past, source=PAST)
    return study.run(simulators, **running)
