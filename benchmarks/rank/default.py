"""The true and expected loss of `rank` with nothing given: python -m benchmarks.rank.default"""

from functools import partial

import krigo as kg
from benchmarks.harness import mean_and_error, over_seeds, print_header, print_row, print_setting
from krigo import problems

RUNS = {problems.toy: 400, problems.five_surfaces: 40, problems.epidemic: 30}


def run(make, seed):
    problem = make()
    options = {"budget": problem.budget, "paired": False}  # the paper's noise is independent
    ranking = kg.rank(problem.simulators, problem.space, seed=seed, **options)
    return problem.true_loss(ranking), ranking.expected_loss


def main():
    print_header("problem", "budget", "runs", "true loss", "expected loss")
    for make, runs in RUNS.items():
        mean, error = mean_and_error(over_seeds(partial(run, make), range(runs)))
        losses = [f"{m:.3g} ({e:.1g})" for m, e in zip(mean, error, strict=True)]
        print_row(make().name, f"{make().budget:,}", runs, *losses)
    print_setting()


if __name__ == "__main__":
    main()
