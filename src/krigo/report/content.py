"""What a report adds to a summary. Every string is plain text, which the templates escape."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Picture:
    caption: str
    svg: bytes


@dataclass(frozen=True)
class Section:
    title: str
    pictures: Sequence[Picture]
    notes: Sequence[str]
    shows_fit: bool


@dataclass(frozen=True)
class Failure:
    """The trials that went wrong for one reason."""

    reason: str
    count: str
    trials: str
    example: str  # the first one's whole message, if that says more than the reason
