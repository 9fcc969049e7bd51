"""From a result's words to HTML. Nothing here needs Matplotlib."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

from krigo.control import Policy, Stopping
from krigo.optimize import Optimum
from krigo.ranking import Ranking
from krigo.report.content import Answer, Summary, Table
from krigo.report.optimum import summarize_optimum
from krigo.report.ranking import summarize_ranking
from krigo.report.words import counted, listed, shown
from krigo.study.result import Result

TEMPLATES = Environment(
    loader=PackageLoader("krigo.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["base64"] = lambda data: b64encode(data).decode()


def summarize_policy(policy: Policy) -> Summary:
    problem = policy.problem
    start = {name: own.tolist() for name, own in problem.columns(problem.origin[None]).items()}
    middle = problem.stages // 2
    extent = policy.extent(middle)
    rows = [
        (name, shown(value), " to ".join(dict.fromkeys(map(shown, extent.get(name, ())))))
        for name, (value,) in start.items()
        if not (isinstance(problem, Stopping) and name == "wait")
    ]
    return Summary(
        f"Which of {listed(problem.actions)} is best, over {counted(problem.dates, 'date')}?",
        f"Learned from {counted(policy.transitions, 'simulated transition')}.",
        Answer(
            f"At date 0, {policy.act(0, start)[0]}.",
            table=Table(["State", "At the start", f"Learned at date {middle}"], rows, [False] * 3),
            certainty="evaluate() gives its value on fresh paths, and plot() shows its choices.",
        ),
    )


def summarize(result: Result | Policy) -> Summary:
    if isinstance(result, Optimum):
        return summarize_optimum(result)
    if isinstance(result, Ranking):
        return summarize_ranking(result)
    assert isinstance(result, Policy)
    return summarize_policy(result)


def notebook_html(result: Result | Policy) -> str:
    """The answer and how sure it is, as a fragment for a notebook's cell."""
    return TEMPLATES.get_template("notebook.html").render(summary=summarize(result))
