"""A study file's `[columns]`: the headings that outputs have in a sheet."""

import re
from collections.abc import Mapping, Sequence

from krigo.checks import suggestion
from krigo.cli.sheets.cells import Cell, folded

_RESERVED = ("id", "status", "alternative", "replicate", "replicates", "seed")


def bare(heading: Cell) -> str:
    """What is left without letter case, spaces, hyphens and underscores."""
    return re.sub("[_-]", "", folded(heading))


def check_headings(
    headings: Mapping[str, str], outputs: Sequence[str], variables: Sequence[str]
) -> None:
    taken = {bare(name): name for name in [*_RESERVED, *variables, *outputs]}
    for output, heading in headings.items():
        if output not in outputs:
            hint = suggestion(output, outputs) or f"; the outputs are {', '.join(outputs)}"
            raise ValueError(f"columns.{output}: it is not an objective or a limited output{hint}")
        if not bare(heading):
            raise ValueError(f'columns.{output}: it is blank; give a heading, such as "Yield (%)"')
        if (owner := taken.setdefault(bare(heading), output)) != output:
            raise ValueError(
                f"columns.{output}: {heading!r} would be taken for the column of {owner}; "
                f"choose another heading"
            )
