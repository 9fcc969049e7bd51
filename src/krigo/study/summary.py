"""`Summary`: a result's facts and their wording, which the text, the JSON and the page all show."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from krigo.models.check import ModelCheck

_WIDTH = 88


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[bool]  # for each column
    marked: int | None = None  # a row to draw the eye to
    caption: str = ""

    @classmethod
    def of(
        cls, columns: Sequence[tuple[str, Sequence[str], bool]], marked: int | None = None
    ) -> Self:
        """From each column's heading, its cells, and whether it holds numbers."""
        header, cells, numeric = zip(*columns, strict=True)
        return cls(header, list(zip(*cells, strict=True)), numeric, marked)

    def __str__(self) -> str:
        rows = [self.header, *self.rows]
        columns = [
            [(cell.rjust if is_number else cell.ljust)(max(map(len, cells))) for cell in cells]
            for is_number, *cells in zip(self.numeric, *rows, strict=True)
        ]
        return "\n".join("  ".join(["", *row]).rstrip() for row in zip(*columns, strict=True))


@dataclass(frozen=True)
class Figure:
    """One of the few numbers that a reader should take away."""

    label: str
    value: float
    text: str  # the value in words
    detail: str


@dataclass(frozen=True)
class Summary:
    """Every string is plain text. `data` holds plain values by their keys in the JSON."""

    question: str
    state: str
    headline: str
    table: Table | None = None
    figures: Sequence[Figure] = ()
    certainty: str = ""
    check: ModelCheck | None = None
    cautions: Sequence[str] = ()
    data: Mapping[str, Any] = field(default_factory=dict)

    def with_data(self, **data: Any) -> Self:
        return replace(self, data={**self.data, **data})

    def with_check(self, check: ModelCheck | None) -> Self:
        """For a result that has models, with None until they are fitted."""
        return replace(self, check=check).with_data(model_check=check and asdict(check))

    def __str__(self) -> str:
        notes = [textwrap.fill(str(note), _WIDTH) for note in (self.certainty, self.check) if note]
        paragraphs = [
            [self.question, self.state],
            [self.headline],
            [*filter(None, [self.table.caption, str(self.table)])] if self.table else [],
            [f"{figure.label}: {figure.text} ({figure.detail})" for figure in self.figures],
            [*notes, *self.cautions],
        ]
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)
