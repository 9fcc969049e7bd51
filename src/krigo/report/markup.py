"""From a result's words to HTML. Nothing here needs Matplotlib."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from krigo.control import Policy
from krigo.optimize import Decisions, Front, Optimum
from krigo.ranking import Ranking, Selection
from krigo.report.content import Summary
from krigo.report.decisions import summarize_decisions
from krigo.report.front import summarize_front
from krigo.report.optimum import summarize_optimum
from krigo.report.policy import summarize_policy
from krigo.report.ranking import summarize_ranking
from krigo.report.selection import summarize_selection
from krigo.study.result import Result

TEMPLATES = Environment(
    loader=PackageLoader("krigo.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["base64"] = lambda data: b64encode(data).decode()


def summarize(result: Result | Policy) -> Summary:
    if isinstance(result, Optimum):
        return summarize_optimum(result)
    if isinstance(result, Decisions):
        return summarize_decisions(result)
    if isinstance(result, Front):
        return summarize_front(result)
    if isinstance(result, Ranking):
        return summarize_ranking(result)
    if isinstance(result, Selection):
        return summarize_selection(result)
    assert isinstance(result, Policy)
    return summarize_policy(result)


def notebook_html(result: Result | Policy) -> str:
    """The answer and how sure it is, as a fragment for a notebook's cell."""
    return TEMPLATES.get_template("notebook.html").render(summary=summarize(result))
