"""Print pip constraints that hold each dependency at the floor that pyproject.toml declares."""

import re
import tomllib
from itertools import chain
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]

for requirement in chain(project["dependencies"], *project["optional-dependencies"].values()):
    if requirement.startswith("krigo["):
        continue
    floor = re.fullmatch(r"([\w.-]+)(?:\[.+\])?>=([\d.]+)", requirement)
    if floor is None:
        raise SystemExit(f"pyproject.toml: write {requirement!r} as name>=version")
    print(f"{floor[1]}=={floor[2]}")
