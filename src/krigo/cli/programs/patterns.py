"""A study file's `[patterns]`: find outputs in a program's plain text."""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from krigo.checks import suggestion
from krigo.cli.programs.output import NUMBER, NoResult, brief, to_number

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_SEPARATOR = re.compile(r"[\s=:]*")
# What shows that a number goes on: 1,5 and 1,234.5, a time of 1:30, or two that ran together.
_CONTINUED = re.compile(r"[.,:+-]\d|[ed][+-]", re.I)
_CUT_START = re.compile(r"([\d\N{MINUS SIGN}-]|(?<!\.)\.)$")
_EXPONENT_MARK = re.compile(r"\d\.?[ed]\+?$", re.I)


def compiled(pattern: str) -> re.Pattern[str]:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise ValueError(
            f"it is not a regular expression: {error}. Put a backslash before a bracket or other "
            f"sign that stands for itself, and the pattern in single quotes"
        ) from None
    if expression.groups > 1:
        raise ValueError(
            f"it has {expression.groups} groups, and only the number may be one; "
            f"write the others as (?:...), or as \\( \\) if the text has brackets"
        )
    if not pattern:
        raise ValueError("it is empty; give the text that comes before the number")
    return expression


def check_patterns(patterns: Mapping[str, str], outputs: Sequence[str]) -> None:
    for name in outputs if patterns else ():
        if name not in patterns:
            hint = suggestion(name, patterns.keys() - set(outputs))
            raise ValueError(
                f"patterns: there is none for the output {name!r}; each objective and limited "
                f"output needs one{hint}"
            )


def matched_result(
    path: Path, patterns: Mapping[str, str], required: Sequence[str], samples: int | None
) -> dict[str, float | list[float]]:
    """Each output at its last match, or at every match if a run gives a number of `samples`.

    An output that is not required is left out if it cannot be read.
    """
    if not path.is_file():
        raise NoResult(f"it wrote no {path.name}")
    result: dict[str, float | list[float]] = {}
    for name, pattern in patterns.items():
        try:
            result[name] = _output(path, compiled(pattern), samples)
        except ValueError as error:
            if name in required:
                raise NoResult(f"the pattern for {name}, '{pattern}', {error}") from None
    return result


def _output(path: Path, pattern: re.Pattern[str], samples: int | None) -> float | list[float]:
    # Line by line, since a log may have gigabytes.
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        plain = (_COLOUR_CODE.sub("", line.rstrip("\n")) for line in lines)
        every = (match for line in plain for match in pattern.finditer(line))
        last = deque(enumerate(every, 1), samples or 1)
    if not last:
        hint = "; if the text has brackets, write \\( and \\)" * pattern.groups
        raise ValueError(f"matches no line of {path.name}{hint}")
    count, match = last[-1]
    if samples is None:
        return _number(match)
    if count != samples:
        raise ValueError(f"must match once for each of {samples} replicates, but has {count}")
    return [_number(match) for _, match in last]


def _number(match: re.Match[str]) -> float:
    """The whole number at which the group starts, or else the one that follows the match."""
    line, has_group = match.string, bool(match.re.groups)
    start = match.start(1) if has_group else match.end()
    gap = _SEPARATOR.match(line, start) if start >= 0 else None
    number = gap and NUMBER.match(line, gap.end())
    shown = repr(brief(line.strip()))
    if not number or (number[0][-1].isalpha() and line[number.end() :][:1].isalpha()):
        raise ValueError(f"finds no number in {shown}")
    before, after = line[: number.start()], line[number.end() :]
    is_signed = number[0][0] in "+-"
    starts_inside = _EXPONENT_MARK.search(before) or (not is_signed and _CUT_START.search(before))
    # A pattern that goes on after its group says what follows the number, such as a column.
    is_delimited = has_group and match.end(1) == number.end() < match.end()
    if starts_inside or (_CONTINUED.match(after) and not is_delimited):
        raise ValueError(f"finds {number[0]}, which may be only part of a number, in {shown}")
    return to_number(number[0])
