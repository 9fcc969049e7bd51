"""A study as a TOML file, and the `.krigo` file beside it that holds its trials."""

import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import typer
from pydantic import ValidationError

from krigo.cli.mistakes import mistakes
from krigo.cli.programs.patterns import check_patterns
from krigo.cli.schema import StudyGoal, StudyTable
from krigo.cli.sheets.headings import check_headings
from krigo.loading import load
from krigo.space import Space
from krigo.study import Study
from krigo.trials import TrialSpec


@dataclass(frozen=True)
class StudyFile:
    path: Path
    settings: StudyTable
    space: Space
    goal: StudyGoal
    remarks: list[str]  # on how its tables were read

    @property
    def store(self) -> Path:
        return self.path.with_suffix(".krigo")

    @cached_property
    def measured(self) -> TrialSpec:
        return self.goal.trial_spec.measured_in(self.space)

    def open(self) -> Study[Any]:
        """The study in the store, under the file's settings."""
        return self.study(self.store)

    def study(self, store: Path | None = None) -> Study[Any]:
        """The study that the file describes; in memory only, without a store."""
        budget, seed = self.settings.budget, self.settings.seed
        return Study[Any](self.space, self.goal, budget=budget, seed=seed, path=store)


def read_study_file(path: Path) -> StudyFile:
    """Read and check a study file. A mistake is a ValueError that names the file and the key."""
    if path.suffix == ".krigo":
        raise ValueError(f"this needs the study file, such as {path.with_suffix('.toml')}")
    if path.suffix.lower() in (".csv", ".xlsx"):
        raise ValueError(f"{path} is a sheet; the study's .toml file comes first")
    if not path.exists():
        raise FileNotFoundError(f"there is no file {path}; `krigo init` writes a study file")
    try:
        settings = StudyTable.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
        remarks: list[str] = []
        space = settings.to_space(path.parent, remarks)
        goal = settings.to_goal(path.parent)
        if levels := goal.trial_spec.fidelities:  # the program is told the level too
            space = levels.added_to(space)
        file = StudyFile(path, settings, space, goal, remarks)
        file.study()  # checks the space and the goal against each other
        check_headings(settings.columns, [*file.goal.trial_spec.outputs, *file.space.names])
        check_patterns(settings.patterns, file.measured.outputs)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(
            f"{path} is not valid TOML: {error}. Text goes in quotes, true and false are in lower "
            f"case, and a number below 1 starts with 0. A backslash needs single quotes."
        ) from None
    except ValidationError as error:
        found = mistakes(error)
        raise ValueError(("\n  " if found[1:] else " ").join([f"{path}:", *found])) from None
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None
    return file


def read_study(path: Path) -> Study[Any]:
    """The study in a `.krigo` file, or under a study file's settings. Nothing is written."""
    return read_with_headings(path)[0]


def read_with_headings(path: Path) -> tuple[Study[Any], dict[str, str]]:
    """As `read_study`, with the headings that a study file gives its columns."""
    if path.suffix.lower() != ".toml":
        return load(path), {}
    store = path.with_suffix(".krigo")
    if path.exists() and not store.exists():
        raise FileNotFoundError(
            f"{path} has no trials yet: `krigo run` or `krigo ask` starts it, in {store}"
        )
    if not path.exists():
        return load(store if store.exists() else path), {}
    try:
        file = read_study_file(path)
        return file.open(), file.settings.columns
    except ValueError as mistake:
        typer.echo(f"{mistake}\nSo these are the settings that the study last ran with.", err=True)
        return load(store), {}
