"""`krigo init`: write a commented study file to start from."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from krigo.cli.common import explained


class Aim(StrEnum):
    minimize = "minimize"
    maximize = "maximize"
    pareto = "pareto"
    rank = "rank"
    calibrate = "calibrate"
    explore = "explore"


@explained()
def init(
    study: Annotated[Path, typer.Argument(help="The file to write.")] = Path("study.toml"),
    goal: Annotated[Aim, typer.Option(help="What the study is to find.")] = Aim.minimize,
    lab: Annotated[
        bool, typer.Option("--lab", help="A reaction that people run, with no command.")
    ] = False,
) -> None:
    """Write a commented study file to start from."""
    from jinja2 import Template

    if study.suffix != ".toml":
        raise ValueError(f"a study file's name ends in .toml, as in {study.with_suffix('.toml')}")
    if study.exists():
        raise FileExistsError(f"{study} exists already; edit it, or choose another name")
    name = goal.value if goal in (Aim.calibrate, Aim.explore) else "lab" if lab else "study"
    if lab and name != "lab":
        raise ValueError(f"there is no --lab file for --goal {goal.value}: leave out --lab")
    template = Path(__file__).with_name(f"{name}.toml.jinja").read_text("utf-8")
    text = Template(template, trim_blocks=True, keep_trailing_newline=True).render(goal=goal.value)
    study.write_text(text, "utf-8")
    step = f"ask {study} -n 8 -o batch.csv" if lab else f"run {study} --dry-run"
    typer.echo(f"Wrote {study}. Edit it, then try: krigo {step}")
