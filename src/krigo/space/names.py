"""Which names variables may have. They become the columns of tables that people edit."""

from collections.abc import Collection

RESERVED_NAMES = ("value", "status", "alternative", "replicates", "rng", "seed", "id")
MAX_VARIABLES = 200


def check_names(names: Collection[object]) -> None:
    if not 1 <= len(names) <= MAX_VARIABLES:
        raise ValueError(f"a space needs 1 to {MAX_VARIABLES} variables, got {len(names)}")
    seen: dict[str, str] = {}
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"a variable's name must be a string that is not blank, got {name!r}")
        folded = "".join(name.split()).casefold()
        if folded in RESERVED_NAMES:
            raise ValueError(
                f"variable {name!r} needs another name; these are reserved: "
                + ", ".join(RESERVED_NAMES)
            )
        if folded in seen:
            raise ValueError(
                f"variables {seen[folded]!r} and {name!r} differ only in case or spaces"
            )
        seen[folded] = name
