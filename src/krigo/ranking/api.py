"""`rank`: a whole ranking in one call."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

from krigo.execution import can_stop, split_options
from krigo.ranking.goal import Rank
from krigo.ranking.result import Ranking
from krigo.space import SpaceLike
from krigo.study import Study


def rank(
    simulators: Mapping[str, Callable[..., Any]],
    space: SpaceLike,
    *,
    budget: int | None = None,
    seed: int | None = None,
    path: str | PathLike[str] | None = None,
    **options: Any,
) -> Ranking:
    """Learn which simulator has the lowest mean at every input.

    Args:
        simulators: A function for each alternative, by name. It takes the variables as keyword
            arguments, and `rng`, `seed` and `replicates` if it names them.
        space: The inputs, as a dict or a `Space`.
        budget: The total number of samples.
        seed: Decides all that is random.
        path: A file to keep the study in. If it exists, the study goes on from there.
        options: Those of `Rank`, such as `tolerance`, and of `Study.run`, such as `time_limit`.
    """
    if not isinstance(simulators, Mapping):
        raise TypeError("simulators must be a dict of functions, such as {'wait': f, 'act': g}")
    running, settings = split_options(options)
    goal = Rank(list(simulators), **settings)
    if budget is None and goal.tolerance is None and not can_stop(running):
        raise ValueError("rank would never stop: give a budget, tolerance, time_limit or callback")
    study = Study(space, goal, budget=budget, seed=seed, path=path)
    return study.run(simulators, **running)
