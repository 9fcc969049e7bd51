"""A policy in plain words. Its value takes fresh paths, which only the user should ask for."""

from typing import TYPE_CHECKING

from krigo.control.stopping import Stopping
from krigo.study.summary import Summary, Table
from krigo.study.words import counted, listed, shown

if TYPE_CHECKING:
    from krigo.control.policy import Policy


def summarize_policy(policy: "Policy") -> Summary:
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
        f"At date 0, {policy.act(0, start)[0]}.",
        table=Table(["State", "At the start", f"Learned at date {middle}"], rows, [False] * 3),
        certainty="evaluate() gives its value on fresh paths, and plot() shows its choices.",
    )
