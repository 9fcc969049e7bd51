"""The words with which a table or a sheet says what became of a run."""

from typing import Any, Literal

MARKS: dict[str, Literal["failed", "skipped"]] = {
    **dict.fromkeys(["failed", "fail", "nan", "inf", "-inf"], "failed"),
    **dict.fromkeys(["skipped", "skip", "withdrawn"], "skipped"),
}
# These leave it to the row's results.
_NEUTRAL = ("", "ok", "done", "pending", "lost")


def read_status(cell: Any) -> str:
    if (word := str(cell).strip().casefold()) not in (*_NEUTRAL, *MARKS):
        raise ValueError(
            f"{cell!r} is not one of ok, failed, skipped and pending; "
            f"to keep this column as a note, rename it"
        )
    return word
