"""Users' names and values as Matplotlib text."""

from collections.abc import Mapping
from textwrap import fill


def literal(text: object) -> str:
    """Text that shows as typed: Matplotlib would set what lies between two `$` as a formula."""
    return str(text).replace("$", r"\$")


def describe(values: Mapping[str, object], width: int = 70) -> str:
    """`a = 1, b = 0.25`, in lines of about `width` characters."""
    pairs = (
        f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in values.items()
    )
    # Lines break between pairs only, since `fill` does not break at a no-break space.
    text = ", ".join(pair.replace(" ", "\N{NO-BREAK SPACE}") for pair in pairs)
    wrapped = fill(text, width, break_long_words=False, break_on_hyphens=False)
    return literal(wrapped.replace("\N{NO-BREAK SPACE}", " "))
