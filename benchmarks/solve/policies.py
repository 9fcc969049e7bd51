"""Policies, beside least-squares Monte Carlo: python -m benchmarks.solve.policies [names]"""

import argparse
import math
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import krigo as kg
from benchmarks.harness import print_header, print_row, print_setting
from benchmarks.solve import least_squares
from benchmarks.solve.value import value_of
from krigo import problems
from krigo.control import Estimate

CASES = {
    name: case
    for name in problems.__all__
    if isinstance(case := getattr(problems, name), problems.ControlProblem)
}
SMALL_BUDGET = 1_000_000
PATH_MEMORY = 1.7e9  # bytes; with the interpreter's own, within 2 GB
INNER_PATHS = 1000


class Run(NamedTuple):
    transitions: int
    seconds: float
    megabytes: float
    estimate: Estimate
    bound: Estimate | None


def measure(solve, name, budget, seed, bounded):
    problem = CASES[name].problem
    with threadpool_limits(1):
        start = time.process_time()
        policy = solve(problem, budget=budget, seed=seed)
        seconds = time.process_time() - start
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        estimate = value_of(policy, problem)
        bound = upper_bound(policy, estimate) if bounded else None
    return Run(policy.transitions, seconds, megabytes, estimate, bound)


def run(solve, name, budget, seed, bounded=False):
    """In a process of its own, so that the peak memory is this run's."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(measure, solve, name, budget, seed, bounded).result()


def upper_bound(policy, estimate):
    """The duality gap, added to a sharper estimate of the policy's value than `evaluate` gives."""
    problem = policy.problem
    dates, assets = problem.dates, len(problem.start)
    paths = max(20, round(400_000 / (dates * (dates + 10) * assets**2)))
    gap = policy.duality_gap(paths, INNER_PATHS)
    error = math.hypot(estimate.standard_error, gap.standard_error)
    return Estimate(estimate.value + gap.value, error)


def shortfall(case, result):
    value, error = result.estimate
    low, middle = (100 * (1 - value / best) for best in (case.interval[0], case.value))
    noise = f" ± {100 * error / case.value:.3f}" if error else ""
    return f"{middle:.3f}{noise}" + (f" ({low:.3f})" if low != middle else "")


def solve_all(names, budget, seed):
    print_header(
        "problem", "reference", "transitions", "solve, s", "peak, MB", "shortfall, %", "upper bound"
    )
    for name in names:
        case = CASES[name]
        own = run(kg.solve, name, budget, seed, bounded=True)
        print_row(
            case.name,
            " to ".join(map(str, dict.fromkeys(case.interval))),
            f"{own.transitions:,}",
            f"{own.seconds:.1f}",
            f"{own.megabytes:.0f}",
            shortfall(case, own),
            "{:.4f} ± {:.4f}".format(*own.bound) if own.bound else "",
        )


def compare(name, budget, seeds):
    """Both methods' mean shortfalls at equal time."""
    case, problem, rows = CASES[name], CASES[name].problem, []
    most = least_squares.largest_budget(problem, PATH_MEMORY)
    for seed in seeds:
        own = run(kg.solve, name, budget, seed)
        equal = run(least_squares.solve, name, min(own.transitions, most), seed)
        affordable = round(equal.transitions * own.seconds / equal.seconds)
        rows.append([own, run(least_squares.solve, name, min(affordable, most), seed)])
    cells = []
    for runs in zip(*rows, strict=True):
        lack = 100 * (1 - np.mean([each.estimate.value for each in runs]) / case.value)
        cells.append(f"{lack:z.3f} in {np.mean([each.seconds for each in runs]):.1f} s")
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(CASES)}")
    parser.add_argument("--budget", type=int, help="transitions, instead of the default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alone", action="store_true", help="leave out least squares")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in CASES]:
        parser.error(f"no problem is called {unknown[0]}; there are {', '.join(CASES)}")

    names = arguments.names or CASES
    solve_all(names, arguments.budget, arguments.seed)
    if not arguments.alone:
        print("\nShortfall in per cent, beside least-squares Monte Carlo (LSM) at equal time:\n")
        print_header("problem", "krigo", "LSM", f"krigo at {SMALL_BUDGET:,}", "LSM")
        seeds = range(arguments.seed, arguments.seed + 3)
        for name in names:
            is_stopping = isinstance(CASES[name].problem, kg.Stopping)
            usual = compare(name, arguments.budget, seeds)
            small = compare(name, SMALL_BUDGET, seeds) if is_stopping else ["", ""]
            print_row(CASES[name].name, *usual, *small)
    print_setting()


if __name__ == "__main__":
    main()
