"""Say what is wrong in a study file: the key, and a likely fix."""

import json
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from krigo.cli.schema import ConstraintTable, LimitTable, StudyTable, Table, VariableTable

_TABLES: dict[str | int, type[Table]] = {
    "variables": VariableTable,
    "limits": LimitTable,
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
    "limits": "stress = { high = 250 }, under [limits]",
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


def suggestion(word: str, known: Iterable[str]) -> str:
    """A question to append to a message, if one of the known words is close."""
    folded = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), folded, n=1, cutoff=0.7)
    return f"; did you mean {folded[close[0]]}?" if close else ""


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
    if kind == "extra_forbidden" and place == ("time_limit",):
        return "only Python takes it; here `budget` ends a run, and `timeout` limits each trial"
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
