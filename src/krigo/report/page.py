"""The report as one file."""

from datetime import date
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from krigo.optimize import Optimum
from krigo.optimize.summary import list_best_few
from krigo.ranking import Ranking
from krigo.ranking.summary import list_rules
from krigo.report.markup import TEMPLATES
from krigo.report.pictures import pictures_of
from krigo.report.trials import group_failures, list_latest, list_optimum
from krigo.study.result import Result
from krigo.study.summary import Table
from krigo.study.words import ranges


def write_report(
    result: Result, path: str | PathLike[str], title: str | None, *, details: bool
) -> None:
    path = Path(path)
    # A mistyped name must not replace a study or its file with a report.
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"a report's name must end in .html, and {str(path)!r} does not")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {str(path.parent)!r} to write the report in")

    summary = result.summary
    sections = pictures_of(result) if summary.check or result.has_answer else []
    trials, left_out = list_optimum(result) if isinstance(result, Optimum) else list_latest(result)
    page = TEMPLATES.get_template("page.html").render(
        title=title or path.stem,
        summary=summary,
        listing=_listing(result),
        sections=sections,
        failures=group_failures(result.trials, details=details),
        trials=trials,
        left_out=left_out,
        ranges=ranges(result),
        version=version("krigo"),
        today=date.today(),
    )
    # A program's output may hold bytes that were not text.
    path.write_text(page, encoding="utf-8", errors="replace")


def _listing(result: Result) -> tuple[str, Table, str] | None:
    """The title, table and note that follow the answer."""
    if isinstance(result, Optimum) and (few := list_best_few(result)):
        return "The best few settings", *few
    if isinstance(result, Ranking) and (rules := list_rules(result)):
        return "Which to choose, and when", *rules
    return None
