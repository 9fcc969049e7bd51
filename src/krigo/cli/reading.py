"""Open a study's answer from either of its files."""

from pathlib import Path
from typing import Any

from krigo.loading import load
from krigo.study import Study


def read_answer(path: Path) -> tuple[Study[Any], Any]:
    """The study, and its result under the headings of its sheets."""
    if path.suffix.lower() != ".toml":  # which spares loading the reader of study files
        study = load(path)
        return study, study.result()
    from krigo.cli.studyfile import read_with_headings

    study, headings = read_with_headings(path)
    result = study.result()
    result.headings = headings
    return study, result
