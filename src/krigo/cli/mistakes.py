"""What to say when a study file's keys are wrong."""

import json
from collections.abc import Sequence

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from krigo.checks import suggestion
from krigo.cli.schema import (
    EXAMPLES,
    ConstraintTable,
    LimitTable,
    StudyTable,
    TomlTable,
    VariableTable,
)

_TABLES: dict[str | int, type[TomlTable]] = {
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
    if len(place) > 1 and kind != "missing" and _suits_the_top(place[-1], given):
        return "this key belongs at the top of the file; move it above the first [heading]"
    if kind == "extra_forbidden":
        keys = (_TABLES[place[0]] if len(place) > 1 else StudyTable).model_fields
        word = _OTHER_WORDS.get(str(place[-1]), str(place[-1]))
        return "unknown key" + (suggestion(word, keys) or f"; the keys are {', '.join(keys)}")
    example = f"; for example, {EXAMPLES[place[0]]}" if place[0] in EXAMPLES else ""
    if kind == "missing":
        return f"it is missing{example}"
    wanted = f"it should be {_FORMS[kind]}" if kind in _FORMS else details["msg"]
    found = json.dumps(given, default=str, ensure_ascii=False)
    fix = example if kind in ("list_type", "dict_type", "model_type") else ""
    return f"{wanted.replace('Input', 'it', 1)}, but is {found}{fix}"


def _suits_the_top(key: str | int, value: object) -> bool:
    """`workers = 4` does, while `workers = [1, 8]` is a variable that is written wrongly."""
    try:
        StudyTable.model_validate({str(key): value})
    except ValidationError as error:
        return all(details["loc"][:1] != (str(key),) for details in error.errors())
    return True
