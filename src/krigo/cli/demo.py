"""`krigo demo`: learn when an intervention in an epidemic is worth its cost."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from krigo.problems import RankingProblem
    from krigo.ranking import Ranking

_FORMATS = (".png", ".pdf", ".svg")
_INFECTED = (5, 10, 25, 50, 100, 200)
_INTRODUCTION = """\
An outbreak spreads among 2,000 people. Waiting costs the number of new infections.
Acting slows the spread, but costs a further 0.25 for each susceptible person.
Simulating {budget:,} outbreaks to learn which is cheaper where...
"""


def _check_output(path: Path) -> Path:
    if path.suffix.lower() not in _FORMATS:
        raise typer.BadParameter(f"{path} must end in one of {', '.join(_FORMATS)}")
    if not path.parent.is_dir():
        raise typer.BadParameter(f"there is no folder {path.parent}")
    return path


def demo(
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", dir_okay=False, callback=_check_output, help="Where to save the map."
        ),
    ] = Path("epidemic.png"),
    seed: Annotated[int, typer.Option(min=0, help="Seed of the simulations.")] = 0,
    budget: Annotated[int, typer.Option(min=100, help="Outbreaks to simulate.")] = 20_000,
) -> None:
    """Learn when to act in a simulated epidemic. The exact answer is shown beside it."""
    typer.echo(_INTRODUCTION.format(budget=budget))

    import krigo as kg
    from krigo.problems import epidemic

    problem = epidemic()
    ranking = kg.rank(problem.simulators, problem.space, budget=budget, seed=seed)
    _print_thresholds(ranking, problem)
    typer.echo("\nThe cost of wrong choices, in infections, averaged over all states:")
    typer.echo(f"  expected loss  {ranking.expected_loss:<8.3g} (krigo's own estimate)")
    typer.echo(f"  true loss      {problem.true_loss(ranking):<8.3g} (from the exact costs)")
    _save_map(ranking, problem, output)
    typer.echo(f"\nSaved the map to {output}")


def _print_thresholds(ranking: Ranking, problem: RankingProblem) -> None:
    susceptible = range(problem.space["s"].low, problem.space["s"].high + 1)

    def threshold(choices: list[str]) -> str:
        """The least s from which every choice is to act."""
        waits = [s for s, name in zip(susceptible, choices, strict=True) if name == "wait"]
        least = max(waits, default=susceptible[0] - 1) + 1
        return f"{least:,}" if least in susceptible else "never"

    typer.echo("Acting pays once this many people are susceptible:")
    typer.echo(f"{'infected':>10}{'learned':>10}{'true':>10}")
    for infected in _INFECTED:
        states = {"s": list(susceptible), "i": [infected] * len(susceptible)}
        learned = threshold(ranking.choose(states).tolist())
        true = threshold([str(name) for name in problem.means(states).idxmin(axis=1)])
        typer.echo(f"{infected:>10}{learned:>10}{true:>10}")


def _save_map(ranking: Ranking, problem: RankingProblem, path: Path) -> None:
    import matplotlib.pyplot as plt

    from krigo.plots.ranking.maps import plot_against_truth

    figure = plot_against_truth(ranking, problem.means)
    ax = figure.axes[0]
    ax.set(xlabel="susceptible people, s", ylabel="infected people, i")
    ax.set_title(f"Wait or act? Learned from {ranking.samples:,} simulated outbreaks", loc="left")
    try:
        figure.savefig(path, dpi=140)
    except OSError as error:
        raise typer.BadParameter(str(error), param_hint="--output") from None
    finally:
        plt.close(figure)
