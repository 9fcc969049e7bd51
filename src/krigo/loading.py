"""Open a stored study with none of the code that made it."""

from collections.abc import Callable
from os import PathLike
from typing import Any

from krigo.calibration import Calibrate
from krigo.optimize import Explore, Maximize, Minimize, Pareto
from krigo.ranking import Rank
from krigo.study import Study
from krigo.trials import Goal

_GOALS: dict[str, Callable[[dict[str, Any]], Goal[Any]]] = {
    "minimize": Minimize.from_data,
    "maximize": Maximize.from_data,
    "pareto": Pareto.from_data,
    "calibrate": Calibrate.from_data,
    "explore": Explore.from_data,
    "rank": Rank.from_data,
}


def load(path: str | PathLike[str]) -> Study[Any]:
    """The study in a file, with the settings that it last had.

    Functions are not stored. If it had any, such as a known constraint, it can be read and told
    but not asked: for that, give them again to `Study(space, goal, path=path)`.
    """
    return Study.reopen(path, lambda kind, data: _GOALS[kind](data))
