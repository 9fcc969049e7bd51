"""`minimize` beside Optuna's and MATLAB's figures: python -m benchmarks.minimize.reference"""

import argparse
import warnings
from functools import partial

import numpy as np

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from krigo import problems

# The median regret of Optuna 5.1's GPSampler over 10 seeds.
OPTUNA = {
    problems.branin: 9.1e-5,
    problems.hartmann6: 2.0e-4,
    problems.rosenbrock4: 179,
    problems.ackley5: 4.3,
    problems.noisy_hartmann3: 0.025,
    problems.gramacy: 1.7e-5,
}
NEGLIGIBLE = 1e-4
# Hartmann-6's second basin bottoms out at a regret of 0.119.
BEST_BASIN = 0.1
ACQUISITIONS = ("auto", "expected-improvement-plus")


def solve(problem, seed, **options):
    options = {"budget": problem.budget, "limits": problem.limits} | options
    return kg.minimize(problem.function, problem.space, seed=seed, **options)


def regret(make, seed):
    return make().regret(solve(make(), seed).params)


def rosenbrock_example(acquisition, seed):
    problem = problems.rosenbrock2()
    first = solve(problem, seed, acquisition=acquisition)
    second = solve(
        problem, seed, acquisition=acquisition, budget=60, deterministic=True, past=first.trials
    )
    return problem.regret(first.params), problem.regret(second.params)


def disc_example(acquisition, seed):
    problem = problems.failing_disc()
    warnings.filterwarnings("ignore", "nothing has succeeded yet")
    best = solve(problem, seed, acquisition=acquisition)
    diagonal = np.linspace(-5, 5, 21)
    predicted = best.predict_failure({"x": diagonal, "y": diagonal}) > 0.5
    return problem.regret(best.params), np.sum(predicted == (2 * diagonal**2 > 4))


def print_optuna_table(repeat):
    print_header("problem", "budget", "median regret", "Optuna GP", "ratio")
    regrets = {}
    for make, theirs in OPTUNA.items():
        regrets[make] = repeat(partial(regret, make))
        ours = np.median(regrets[make])
        ratio = max(ours, NEGLIGIBLE) / max(theirs, NEGLIGIBLE)
        print_row(make().name, make().budget, f"{ours:.2g}", f"{theirs:.3g}", f"{ratio:.2g}")
    found = regrets[problems.hartmann6] < BEST_BASIN
    print(f"\nIn the ratio, regrets below {NEGLIGIBLE} count as equal.")
    print(f"Hartmann-6 ends in the best basin in {found.sum()} of {len(found)} runs", end=" ")
    print("(Optuna GP: 9 of 10).\n")


def print_matlab_table(repeat):
    print_header(
        "acquisition",
        "Rosenbrock, 30 runs",
        "30 more, deterministic",
        "failing disc, regret",
        "right signs of 21",
    )
    for acquisition in ACQUISITIONS:
        examples = [repeat(partial(run, acquisition)) for run in (rosenbrock_example, disc_example)]
        print_row(f"`{acquisition}`", *(f"{m:.2g}" for m in np.median(np.hstack(examples), 0)))
    print_row("MATLAB's documentation, one run", 0.075, 0.003, "", 18)


def main():
    tables = {"optuna": print_optuna_table, "matlab": print_matlab_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--processes", type=int)
    args = parser.parse_args()
    for name in args.tables:
        tables[name](partial(over_seeds, seeds=range(args.seeds), processes=args.processes))
    print(f"\nMedians of {args.seeds} seeds.")
    print_setting()


if __name__ == "__main__":
    main()
