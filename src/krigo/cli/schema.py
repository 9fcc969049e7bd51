"""The keys of a study file and their types, and what to say when they are wrong."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from krigo.checks import suggestion
from krigo.cli.programs.patterns import compiled
from krigo.optimize import Maximize, Minimize, Pareto
from krigo.ranking import Rank
from krigo.space import Choice, Integer, Linear, Real, Space

StudyGoal = Minimize | Maximize | Pareto | Rank
Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]

_SHARED = {"initial", "replicates", "possible", "limits", "paired"}
_SINGLE = _SHARED | {"objective", "tolerance"}
_OPTIMIZING = _SINGLE | {"deterministic", "acquisition", "context"}
_RANKING = {"alternatives", "maximize", "confidence", "indifference", "costs", "rule", "on_error"}
# Each goal's class, and the keys that it takes.
_GOALS: dict[str, tuple[type[StudyGoal], set[str]]] = {
    "minimize": (Minimize, _OPTIMIZING),
    "maximize": (Maximize, _OPTIMIZING),
    "pareto": (Pareto, _SHARED | {"objectives", "deterministic"}),
    "rank": (Rank, _SINGLE | _RANKING),
}
_OF_GOALS = set.union(*(keys for _, keys in _GOALS.values()))
_RUNNING = {
    "templates",
    "result",
    "patterns",
    "workers",
    "timeout",
    "time_limit",
    "retry_codes",
    "retries",
    "retry_wait",
}


def _simple(value: Any) -> Any:
    if not isinstance(value, str | int | float):
        raise ValueError("a choice is text in quotes, a number, true or false")
    return value


def _name(value: Any) -> Any:
    if type(value) not in (str, int, float):
        raise ValueError("an alternative is text in quotes, or a number")
    return value


def _pattern(text: str) -> str:
    return compiled(text).pattern


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class VariableTable(Table):
    low: float | None = None
    high: float | None = None
    type: Literal["real", "integer"] = "real"
    log: bool = False
    step: float | None = None
    choices: list[Annotated[Any, AfterValidator(_simple)]] | None = None
    ordered: bool = False
    when: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        given = self.model_fields_set
        if self.choices is None and not {"low", "high"} <= given:
            raise ValueError("give both `low` and `high`, or `choices`")
        if self.choices is None and "ordered" in given:
            raise ValueError("`ordered` goes with `choices`: remove it")
        if "choices" in given and (stray := given - {"choices", "ordered", "when"}):
            raise ValueError(f"`{min(stray)}` does not go with `choices`: remove one of them")
        return self

    def variable(self) -> Real | Integer | Choice:
        if self.choices is not None:
            return Choice(self.choices, self.ordered, self.when)
        kind = Integer if self.type == "integer" else Real
        return kind(**self.model_dump(exclude={"type"}, exclude_unset=True))


class LimitTable(Table):
    low: float | None = None
    high: float | None = None


class ConstraintTable(LimitTable):
    coefficients: dict[str, float]
    equals: float | None = None


class StudyTable(Table):
    """The whole file. An option of the goal that is left out takes the goal's own default."""

    goal: Literal["minimize", "maximize", "pareto", "rank"]
    variables: dict[str, VariableTable] = {}
    context: dict[str, VariableTable] = {}
    constraints: list[ConstraintTable] = []
    budget: Count | None = None
    seed: Annotated[int, Field(ge=0)] | None = None

    objective: str | None = None
    objectives: dict[str, Literal["min", "max"]] | None = None
    initial: Count | None = None
    replicates: Count | None = None
    paired: bool | None = None
    tolerance: float | None = None
    possible: dict[str, LimitTable] = {}
    columns: dict[str, str] = {}

    limits: dict[str, LimitTable] = {}
    deterministic: bool | None = None
    acquisition: str | None = None

    alternatives: list[Annotated[Any, AfterValidator(_name)]] | None = None
    confidence: float | None = None
    indifference: float | None = None
    maximize: bool | None = None
    costs: dict[str, float] | None = None
    rule: str | None = None
    on_error: Literal["stop", "drop"] | None = None

    command: Annotated[list[str], Field(min_length=1)] | None = None
    templates: list[str] = []
    result: str | None = None
    patterns: dict[str, Annotated[str, AfterValidator(_pattern)]] = {}
    workers: Count = 1
    timeout: Seconds | None = None
    time_limit: Seconds | None = None
    retry_codes: list[Annotated[int, Field(ge=1, le=255)]] = []
    retries: Annotated[int, Field(ge=0)] = 3
    retry_wait: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 10.0

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        given, ranking = self.model_fields_set, self.goal == "rank"
        if stray := given & (_OF_GOALS - _GOALS[self.goal][1]):
            raise ValueError(f'{min(stray)}: it does not go with goal = "{self.goal}"; remove it')
        if not ranking and not self.variables:
            raise ValueError(f"variables: it is missing; for example, {_EXAMPLES['variables']}")
        if shared := self.variables.keys() & self.context.keys():
            raise ValueError(f"context.{min(shared)}: it is among the variables too; remove one")
        if self.goal == "pareto" and self.objectives is None:
            raise ValueError(f"objectives: it is missing; for example, {_EXAMPLES['objectives']}")
        if ranking and self.alternatives is None:
            raise ValueError('alternatives: a ranking needs them, as in alternatives = ["a", "b"]')
        if self.command is None and (stray := given & _RUNNING):
            raise ValueError(f"{min(stray)}: it needs a `command`; add one, or remove this key")
        if self.command is not None and not given & {
            "budget",
            "tolerance",
            "confidence",
            "time_limit",
        }:
            raise ValueError("budget: a study with a command needs one, as in budget = 40")
        return self

    def to_space(self) -> Space:
        tables = self.variables | self.context
        variables = {name: table.variable() for name, table in tables.items()}
        return Space(variables, [Linear(**table.model_dump()) for table in self.constraints])

    def to_goal(self) -> StudyGoal:
        options = self.model_dump(include=_OF_GOALS, exclude_unset=True)
        for key in {"limits", "possible"} & options.keys():
            options[key] = {
                name: (r["low"], r["high"]) for name, r in self.model_dump()[key].items()
            }
        if "context" in options:
            options["context"] = list(self.context)
        if self.costs and self.alternatives:  # TOML's keys are text
            names = {str(name): name for name in self.alternatives}
            options["costs"] = {names.get(key, key): cost for key, cost in self.costs.items()}
        return _GOALS[self.goal][0](**options)


_TABLES: dict[str | int, type[Table]] = {
    "variables": VariableTable,
    "context": VariableTable,
    "limits": LimitTable,
    "possible": LimitTable,
    "constraints": ConstraintTable,
}
_OTHER_WORDS = {
    "min": "low",
    "max": "high",
    "values": "choices",
    "parameters": "variables",
    "trials": "budget",
}
_EXAMPLES: dict[str | int, str] = {
    "goal": 'goal = "minimize"',
    "command": 'command = ["./solver", "--angle", "{angle}"]',
    "variables": 'angle = { low = 0.0, high = 15.0 } or model = { choices = ["a", "b"] }, '
    "under [variables]",
    "context": "demand = { low = 20.0, high = 70.0 }, under [context]",
    "objectives": 'objectives = { yield = "max", cost = "min" }',
    "limits": "stress = { high = 250 }, under [limits]",
    "possible": "value = { low = 0, high = 100 }, under [possible]",
    "columns": 'value = "Yield (%)", under [columns]',
    "patterns": "value = 'Total drag', under [patterns]",
    "constraints": "coefficients = { a = 1, b = 1 } and high = 10, under [[constraints]]",
}
_FORMS = {
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "string_type": "text in quotes",
    "list_type": "a list in [ ]",
    "dict_type": "a table",
    "model_type": "a table",
}


def mistakes(error: ValidationError) -> list[str]:
    return [
        f"{_key(details['loc'])}: {_fault(details)}" if details["loc"] else _fault(details)
        for details in error.errors()
    ]


def _key(place: Sequence[str | int]) -> str:
    parts = (f" (item {part + 1})" if isinstance(part, int) else f".{part}" for part in place)
    return "".join(parts).removeprefix(".")


def _fault(details: ErrorDetails) -> str:
    kind, place, given = details["type"], details["loc"], details["input"]
    if kind == "value_error":
        return str(details["ctx"]["error"])
    # TOML puts a key in the table whose heading came last, which is easily overlooked.
    if len(place) > 1 and place[-1] in StudyTable.model_fields and kind != "missing":
        return "this key belongs at the top of the file; move it above the first [heading]"
    if kind == "extra_forbidden":
        keys = (_TABLES[place[0]] if len(place) > 1 else StudyTable).model_fields
        word = _OTHER_WORDS.get(str(place[-1]), str(place[-1]))
        return "unknown key" + (suggestion(word, keys) or f"; the keys are {', '.join(keys)}")
    example = f"; for example, {_EXAMPLES[place[0]]}" if place[0] in _EXAMPLES else ""
    if kind == "missing":
        return f"it is missing{example}"
    wanted = f"it should be {_FORMS[kind]}" if kind in _FORMS else details["msg"]
    found = json.dumps(given, default=str, ensure_ascii=False)
    fix = example if kind in ("list_type", "dict_type", "model_type") else ""
    return f"{wanted.replace('Input', 'it', 1)}, but is {found}{fix}"
