"""Numbers, lists and variables as a reader would write them."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING

import pandas as pd

from krigo.space import Choice, Params, Real, Space
from krigo.space.distributed import Distributed
from krigo.space.variables import Fidelity, Variable
from krigo.study.columns import candidate_columns
from krigo.study.summary import Summary, Table

if TYPE_CHECKING:
    from krigo.study.result import Result

Limits = Mapping[str, tuple[float, float]]

MOST_LISTED = 8  # in a sentence
NONE_FEASIBLE = "No settings are known to meet all the requirements."
_MOST_IN_HEADLINE = 6
_MOST_DESCRIBED = 4
_STOPS = {
    None: "The study is not finished.",
    "budget": "The budget is used up.",
    "exhausted": "Every possible point has been tried.",
    "confidence": "The study reached its confidence.",
    "tolerance": "The study reached the accuracy asked for.",
    "interrupted": "The study was interrupted.",
}


def shown(value: object) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if math.isnan(value):
        return ""
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e12 else f"{value:z.6g}"


def rounded(value: float, margin: float) -> str:
    """A value, with no more digits than two of its margin of error."""
    if not 0 < margin < math.inf or not math.isfinite(value):
        return shown(value)
    decimals = 1 - math.floor(math.log10(margin))
    if abs(decimals) <= 6:
        return f"{round(value, decimals):z,.{max(decimals, 0)}f}"
    digits = decimals + 1 + math.floor(math.log10(max(abs(value), margin)))
    return f"{value:.{min(digits, 12)}g}"


def with_interval(value: float, low: float, high: float) -> tuple[str, str, str]:
    """A value and the ends of its interval, all rounded alike."""
    margin = (high - low) / 2
    return rounded(value, margin), rounded(low, margin), rounded(high, margin)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(things: Sequence[object], most: int = MOST_LISTED) -> str:
    items = list(map(str, things))
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def band(low: float, high: float) -> str:
    if math.isinf(low):
        return f"at most {shown(high)}"
    return f"at least {shown(low)}" if math.isinf(high) else f"{shown(low)} to {shown(high)}"


def aim(result: "Result", maximize: Mapping[str, bool], limits: Limits) -> str:
    """Such as "the lowest cost, with stress at most 5"."""
    ends = {name: "highest" if up else "lowest" for name, up in maximize.items()}
    goal = listed([f"the {end} {result.heading(name)}" for name, end in ends.items()])
    return goal + with_limits(result, limits)


def held(result: "Result", limits: Limits) -> str:
    return listed([f"{result.heading(name)} {band(*sides)}" for name, sides in limits.items()])


def with_limits(result: "Result", limits: Limits) -> str:
    """Such as ", with stress at most 5", or nothing."""
    return f", with {held(result, limits)}" if limits else ""


def named(result: "Result", names: Sequence[str]) -> str:
    """Variables or outputs, by their headings."""
    return listed([*map(result.heading, names)])


def unanswered(result: "Result", question: str) -> Summary:
    """The summary of a study without a single result, which an answer then adds to."""
    counts, reason = result.status_counts, result.stop_reason
    total = counted(counts.total(), "trial")
    if set(counts) - {"ok"}:
        parts = [f"{n:,} {'with a result' if s == 'ok' else s}" for s, n in counts.most_common()]
        total += f": {listed(parts)}"
    for name, last in result.space.last_level.items() if counts else ():
        level = equation(result.heading(name), str(last))
        at_last = result.counted_trials["id"].nunique()
        total += f". The answer is for {level}, at which {at_last:,} of them ran"
    ending = _STOPS.get(reason, f"The study stopped ({reason}).")
    state = f"{total}. {'All are from elsewhere.' if result.is_log and not reason else ending}"
    why = "the first trials are still pending" if counts["pending"] else "the study has no results"
    if counts["ok"]:
        why = f"no trial {'at that level ' * bool(result.space.last_level)}has given every output"
    elif counts["failed"] or counts["lost"]:
        why = "no trial has succeeded"
    return Summary(question, state, f"There is no answer yet: {why}.", cautions=result.cautions)


def free_names(space: Space) -> list[str]:
    return [name for name, free in zip(space.names, space.free, strict=True) if free]


def settings(space: Space, params: Params, heading: Callable[[str], str] = str) -> str:
    """Such as "x=1 and y=2", without the variables that are inactive."""
    active = compress(space.names, space.active(space.encode_point(params)[None])[0])
    names = (name for name in active if not isinstance(space.variables[name], Fidelity))
    return listed([equation(heading(n), _setting(space.variables[n], params[n])) for n in names])


def recipe(result: "Result", params: Params) -> str:
    """The settings, or nothing if they are too many for a headline."""
    is_short = len(result.space.names) <= _MOST_IN_HEADLINE
    return settings(result.space, params, result.heading) if is_short else ""


def equation(name: str, value: str) -> str:
    return f"{name} = {value}" if " " in name else f"{name}={value}"


def settings_table(result: "Result", params: Params) -> Table:
    """With what the candidates say of that point, other than its outputs."""
    rows = [
        (result.heading(name), _setting(variable, params[name]), _extent(variable))
        for name, variable in result.space.variables.items()
        if not isinstance(variable, Fidelity)
    ]
    further = _described(result, pd.DataFrame([params], dtype=object))
    rows += [(name, cell, "") for name, (cell,) in further.items()]
    return Table(["Variable", "Setting", "Searched"], rows, [False] * 3)


def settings_columns(
    result: "Result", points: pd.DataFrame, names: Sequence[str]
) -> list[tuple[str, list[str], bool]]:
    """For `Table.of`, with the candidates' further columns. A wide table ends with these."""
    columns = []
    for name in names:
        variable = result.space.variables[name]
        cells = [shown(_without_residue(variable, value)) for value in points[name]]
        columns.append((result.heading(name), cells, not isinstance(variable, Choice)))
    return columns + [(name, cells, False) for name, cells in _described(result, points).items()]


def _described(result: "Result", points: pd.DataFrame) -> dict[str, list[str]]:
    """The first few columns of the candidates that are neither variables nor outputs."""
    table = candidate_columns(result.space, points)
    names = [name for name in table.columns if name not in getattr(result, "outputs", ())]
    return {name: [*map(shown, table[name])] for name in names[:_MOST_DESCRIBED]}


def ranges(result: "Result") -> str:
    each = result.space.variables.items()
    return "; ".join(f"{result.heading(name)}: {_extent(variable)}" for name, variable in each)


def at_an_edge(space: Space, params: Params) -> list[str]:
    """The numeric variables that a point sets to one of their bounds."""
    return [
        name
        for name in free_names(space)
        if not isinstance(variable := space.variables[name], Choice)
        and params[name] in (variable.low, variable.high)
    ]


def _setting(variable: Variable, value: object) -> str:
    if value is None and variable.when:
        return "not used"
    return str(value) if isinstance(variable, Choice) else shown(_without_residue(variable, value))


def _without_residue(variable: Variable, value: object) -> object:
    """A search that ends at zero may stop at 1e-15 of the range."""
    if type(variable) is Real and not variable.log and isinstance(value, float):
        return 0.0 if abs(value) < 1e-12 * (variable.high - variable.low) else value
    return value


def _extent(variable: Variable) -> str:
    if isinstance(variable, Choice):
        return listed([str(value) for value in variable.values], most=12)
    if isinstance(variable, Distributed):
        return repr(variable)
    if variable.low == variable.high:
        return f"fixed at {shown(variable.low)}"
    return f"{shown(variable.low)} to {shown(variable.high)}{', log scale' * variable.log}"
