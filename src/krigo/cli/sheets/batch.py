"""The sheet of trials that wait to be run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from krigo.cli.sheets.candidates import with_candidates
from krigo.cli.sheets.cells import Cell, SheetError
from krigo.cli.sheets.points import Labels, label_choices, labels_of
from krigo.cli.sheets.results import ResultReader, replicate_column, shares_seeds
from krigo.cli.sheets.writing import check_destination
from krigo.study import Study
from krigo.trials import Trial


def batch_table(trials: Sequence[Trial], study: Study[Any]) -> pd.DataFrame:
    """A row for each sample, with blank cells for its results."""
    spec, replicate = study.measured, replicate_column(study)
    ranking, labels = len(spec.alternatives) > 1, Labels(spec.alternatives)
    repeated = ranking or any(trial.replicates > 1 for trial in trials)
    rows = [
        {"id": trial.id, "alternative": labels.write(name), replicate: number, **trial.params}
        | {"seed": trial.seed_of(name, number - 1)}
        for trial in trials
        for number in range(1, trial.replicates + 1)
        for name in trial.alternatives
    ]
    keys = ["id", *["alternative"] * ranking, *[replicate] * repeated]
    keys += ["seed"] * shares_seeds(study)
    table = pd.DataFrame(rows, columns=[*keys, *study.space.names, *spec.outputs], dtype=object)
    return label_choices(with_candidates(table, study.space), study.space)


def drop_downs(study: Study[Any]) -> dict[str, Sequence[Cell]]:
    """What each column of choices or alternatives may hold."""
    labels, alternatives = labels_of(study.space), study.measured.alternatives
    if len(alternatives) > 1:
        labels.setdefault("alternative", Labels(alternatives))
    return {name: own.cells for name, own in labels.items()}


def check_replaceable(
    path: Path, study: Study[Any], headings: Mapping[str, str] | None = None, *, force: bool = False
) -> None:
    """Refuse to write over a file, unless the study has all that it holds."""
    check_destination(path)
    if force or not path.exists() or not path.stat().st_size:
        return
    try:
        results = ResultReader(path, study, headings=headings).read()
        told, imported = study.import_results(
            results.entries, results.past, source=path.name, dry_run=True
        )
    except ValueError as error:
        raise SheetError(
            f"{path} exists, and may hold results that the study lacks ({error}). "
            f"Choose another name, or pass --force to replace it"
        ) from None
    if results.incomplete or set(told) - {"known"} or set(imported.statuses) - {"known", "skipped"}:
        raise SheetError(
            f"{path} holds results that the study lacks: `krigo tell` them, or choose another name"
        )
    if results.edited:
        raise SheetError(
            f"{path} holds notes or settings that the study lacks: choose another name, "
            f"or pass --force to replace it"
        )
