"""A study file's `[columns]`: the headings that columns have in a sheet."""

import re
from collections.abc import Mapping, Sequence

from krigo.checks import suggestion
from krigo.cli.sheets.cells import Cell, folded

RESERVED = ("id", "status", "alternative", "replicate", "replicates", "seed", "sd")


def bare(heading: Cell) -> str:
    """What is left without letter case, spaces, hyphens and underscores."""
    return re.sub("[_-]", "", folded(heading))


def check_headings(headings: Mapping[str, str], names: Sequence[str]) -> None:
    """`names` are those of the variables and the outputs."""
    taken = {bare(name): name for name in [*RESERVED, *names]}
    for name, heading in headings.items():
        if name not in taken.values():
            known = [*names, *RESERVED]
            hint = suggestion(name, known) or f"; the columns are {', '.join(known)}"
            raise ValueError(f"columns.{name}: it is not a column of this study's sheets{hint}")
        if not bare(heading):
            raise ValueError(f'columns.{name}: it is blank; give a heading, such as "Yield (%)"')
        if (owner := taken.setdefault(bare(heading), name)) != name:
            raise ValueError(
                f"columns.{name}: {heading!r} would be taken for the column of {owner}; "
                f"choose another heading"
            )
