"""Read a result from what a program left behind."""

import json
import mmap
import re
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from krigo.cli.tables import read_series

# Fortran writes 1.5D-03, and drops the letter before an exponent of three digits: 0.15-102.
NUMBER = re.compile(
    r"[+-]?(\d*\.\d+[+-]\d{3}(?![\d.])|(\d+\.?\d*|\.\d+)([ed][+-]?\d+)?|nan|infinity|inf)",
    re.I | re.A,
)


class NoResult(Exception):
    """A run gave no result, for the reason in the message."""


def last_line(path: Path) -> str:
    """The last line that is not blank, without reading a log of gigabytes to find it."""
    if not path.stat().st_size:
        return ""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as log:
        end = len(log)
        while end and log[end - 1 : end].isspace():
            end -= 1
        start = log.rfind(b"\n", 0, end) + 1
        start = max(start, log.rfind(b"\r", start, end) + 1)  # as after a progress bar
        return log[start:end].decode("utf-8-sig", "replace").strip()


def printed_result(log: Path) -> Any:
    line = last_line(log)
    if not line:
        raise NoResult("it printed nothing")
    try:
        return _parse(line)
    except ValueError:
        hint = "; print the JSON on one line" if line in ("}", "]") else ""
        raise NoResult(
            f"its last line is not a number or a JSON object: {brief(line)!r}{hint}"
        ) from None


def filed_result(path: Path) -> Any:
    if not path.is_file():
        raise NoResult(f"it wrote no {path.name}")
    try:
        return _parse(path.read_text("utf-8-sig", "replace").strip())
    except ValueError as error:
        raise NoResult(f"{path.name} holds no number or JSON object ({error})") from None


def tabled_result(path: Path, series: Sequence[str]) -> Any:
    if not path.is_file():
        raise NoResult(f"it wrote no {path.name}")
    try:
        return read_series(path, series)
    except ValueError as error:
        raise NoResult(str(error)) from None


def exit_reason(code: int, errors: Path) -> str:
    how = f"exit code {code}" if code > 0 else f"signal {-code} ({signal.strsignal(-code)})"
    said = last_line(errors)
    return f"it ended with {how}" + f": {brief(said)}" * bool(said)


def brief(line: str) -> str:
    return line if len(line) <= 200 else f"{line[:200]}..."


def to_number(text: str) -> float:
    """The value of text that `NUMBER` matches."""
    return float(re.sub(r"[dD]|(?<=\d)(?=[+-])", "e", text))


def _parse(text: str) -> Any:
    if NUMBER.fullmatch(text):
        return to_number(text)
    parsed = json.loads(text)
    if not isinstance(parsed, dict | list):
        raise ValueError(f"it is {brief(text)}")
    return parsed
