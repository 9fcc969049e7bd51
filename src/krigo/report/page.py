"""The report as one file."""

from datetime import date
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from krigo.optimize import Decisions, Optimum
from krigo.ranking import Ranking, Selection
from krigo.report.markup import TEMPLATES, summarize
from krigo.report.pictures import (
    picture_decisions,
    picture_optimum,
    picture_ranking,
    picture_selection,
)
from krigo.report.trials import group_failures, list_latest, list_optimum
from krigo.report.words import ranges
from krigo.study.result import Result


def write_report(
    result: Result, path: str | PathLike[str], title: str | None, *, details: bool
) -> None:
    path = Path(path)
    # A slip of the hand must not replace a study or its file with a report.
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"a report's name must end in .html, and {str(path)!r} does not")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {str(path.parent)!r} to write the report in")

    summary = summarize(result)
    has_model = summary.fit is not None
    if isinstance(result, Optimum):
        sections = picture_optimum(result) if has_model else []
        trials, left_out = list_optimum(result, result.recommended and result.recommended.trial)
    elif isinstance(result, Decisions):
        sections = picture_decisions(result) if has_model else []
        trials, left_out = list_latest(result)
    elif isinstance(result, Selection):
        sections = picture_selection(result) if result.has_answer else []
        trials, left_out = list_latest(result)
    else:
        assert isinstance(result, Ranking)
        sections = picture_ranking(result) if has_model else []
        trials, left_out = list_latest(result)
    page = TEMPLATES.get_template("page.html").render(
        title=title or path.stem,
        summary=summary,
        sections=sections,
        failures=group_failures(result.trials, details=details),
        trials=trials,
        left_out=left_out,
        ranges=ranges(result.space),
        version=version("krigo"),
        today=date.today(),
    )
    # A program's output may hold bytes that were not text.
    path.write_text(page, encoding="utf-8", errors="replace")
