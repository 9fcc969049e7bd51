"""What a report holds. Every string is plain text, which the templates escape."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool]  # for each column
    marked: int | None = None  # a row to draw the eye to


@dataclass(frozen=True)
class Figure:
    """One of the few numbers that a reader should take away."""

    label: str
    value: str
    detail: str


@dataclass(frozen=True)
class Answer:
    headline: str
    figures: Sequence[Figure] = ()
    table: Table | None = None
    certainty: str = ""
    cautions: Sequence[str] = ()


@dataclass(frozen=True)
class Verdict:
    word: str
    meaning: str
    evidence: str
    is_warning: bool = False


@dataclass(frozen=True)
class Summary:
    """All that a notebook shows, and the top of a report."""

    question: str
    state: str
    answer: Answer
    fit: Verdict | None = None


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
