"""What went wrong, grouped by reason."""

import re
from collections import defaultdict

import pandas as pd

from krigo.report.content import Failure
from krigo.report.trials import detail
from krigo.report.words import counted, listed

_MOST_GROUPS = 12
_LONGEST_REASON = 300
_LONGEST_MESSAGE = 4000
_FATES = {"failed": "failed", "lost": "lost", "ok": "with dropped samples"}
# Messages that differ only in their numbers share a reason, unless the number is an exit code.
_NUMBER = re.compile(r"((?:code|status|signal) -?\d+)|[-+]?\d[\d.]*(?:e[-+]?\d+)?")
_TRACEBACK = "Traceback (most recent call last):"


def group_failures(trials: pd.DataFrame) -> list[Failure]:
    """The commonest reasons first, and then the rest as one."""
    trials = trials.drop_duplicates("id")
    groups: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    errors = trials[detail(trials, "error")]
    for number, status, error in zip(trials["id"], trials["status"], errors, strict=True):
        if status in _FATES and (error or status != "ok"):
            pattern = _NUMBER.sub(lambda match: match[1] or "#", _reason(error))
            groups[status, pattern][number] = error
    ordered = sorted(groups.items(), key=lambda group: -len(group[1]))
    failures = [_failure(status, messages) for (status, _), messages in ordered[:_MOST_GROUPS]]
    if rest := ordered[_MOST_GROUPS:]:
        numbers = sorted(number for _, messages in rest for number in messages)
        reason = counted(len(rest), "other reason")
        failures.append(Failure(reason, f"{len(numbers):,} more", _named(numbers), ""))
    return failures


def _failure(status: str, messages: dict[int, str]) -> Failure:
    first = next(iter(messages.values())).strip()
    reason = _reason(first)
    example = "" if first in ("", reason) else first
    if len(example) > _LONGEST_MESSAGE:
        example = f"{example[: _LONGEST_MESSAGE // 2]}\n…\n{example[-_LONGEST_MESSAGE // 2 :]}"
    if any(_reason(message) != reason for message in messages.values()):
        reason += " (and the same with other numbers)"
    return Failure(reason, f"{len(messages):,} {_FATES[status]}", _named([*messages]), example)


def _reason(message: str) -> str:
    """A message's first line; for a traceback, the line that names the exception."""
    if message.startswith(_TRACEBACK):
        lines = message.rpartition(_TRACEBACK)[2].splitlines()
        message = next((line for line in lines if line[:1].strip()), message)
    return message.strip().partition("\n")[0][:_LONGEST_REASON] or "No reason was given"


def _named(numbers: list[int]) -> str:
    return f"trial{'s' * (len(numbers) > 1)} {listed([str(n) for n in numbers], most=10)}"
