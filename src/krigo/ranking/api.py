"""`rank`: a whole ranking in one call."""

from collections.abc import Callable, Mapping
from typing import Any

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
    time_limit: float | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> Ranking:
    """Learn which simulator has the lowest mean at every input.

    Args:
        simulators: A function for each alternative, by name. It takes the variables as keyword
            arguments, and `rng`, `seed` and `replicates` if it names them.
        space: The inputs, as a dict or a `Space`.
        budget: The total number of samples.
        seed: Decides all that is random.
        time_limit: Start no trial after this many seconds.
        progress: Whether to show a progress bar. By default, only on a terminal.
        settings: Any option of `Rank`, such as `maximize`, `tolerance`, `weights` or `rule`.
    """
    if not isinstance(simulators, Mapping):
        raise TypeError("simulators must be a dict of functions, such as {'wait': f, 'act': g}")
    goal = Rank(list(simulators), **settings)
    if budget is None and time_limit is None and goal.tolerance is None:
        raise ValueError("rank would never stop: give a budget, a time_limit or a tolerance")
    study = Study(space, goal, budget=budget, seed=seed)
    return study.run(simulators, time_limit=time_limit, progress=progress)
