"""Dynamic programming, beside least-squares Monte Carlo: python benchmarks/control.py [names]"""

import argparse
import math
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import least_squares
from control_value import value_of
from harness import print_header, print_row, print_setting
from threadpoolctl import threadpool_limits

import krigo as kg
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
    results = {}
    for name in names:
        case = CASES[name]
        bounded = isinstance(case.problem, kg.Stopping) and case.problem.rights == 1
        results[name] = own = run(kg.solve, name, budget, seed, bounded)
        print_row(
            case.name,
            " to ".join(map(str, dict.fromkeys(case.interval))),
            f"{own.transitions:,}",
            f"{own.seconds:.1f}",
            f"{own.megabytes:.0f}",
            shortfall(case, own),
            "{:.4f} ± {:.4f}".format(*own.bound) if own.bound else "",
        )
    return results


def compare(name, own, seed):
    """A row of the second table."""
    case, problem = CASES[name], CASES[name].problem
    most = least_squares.largest_budget(problem, PATH_MEMORY)

    def rival(budget):
        result = run(least_squares.solve, name, min(round(budget), most), seed)
        return result, shortfall(case, result) + " †" * (budget > most)

    equal, equal_text = rival(own.transitions)
    timed, timed_text = rival(equal.transitions * own.seconds / equal.seconds)
    small = ["", ""]
    if isinstance(problem, kg.Stopping):
        small = [shortfall(case, run(kg.solve, name, SMALL_BUDGET, seed)), rival(SMALL_BUDGET)[1]]
    print_row(
        case.name,
        f"{shortfall(case, own)} in {own.seconds:.1f} s",
        f"{equal_text} in {equal.seconds:.1f} s",
        f"{timed_text} in {timed.seconds:.1f} s",
        f"{timed.transitions:,}; {timed.megabytes:.0f} MB",
        *small,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(CASES)}")
    parser.add_argument("--budget", type=int, help="transitions, instead of the default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alone", action="store_true", help="leave out least squares")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in CASES]:
        parser.error(f"no problem is called {unknown[0]}; there are {', '.join(CASES)}")

    results = solve_all(arguments.names or CASES, arguments.budget, arguments.seed)
    if not arguments.alone:
        print("\nShortfall in per cent, beside least-squares Monte Carlo (LSM):\n")
        print_header(
            "problem",
            "krigo",
            "LSM, equal transitions",
            "LSM, equal time",
            "its transitions and peak",
            f"krigo at {SMALL_BUDGET:,}",
            f"LSM at {SMALL_BUDGET:,}",
        )
        for name, own in results.items():
            compare(name, own, arguments.seed)
        print("\n† Fewer paths than that, to stay within 2 GB.")
    print(
        "\nOne seed. Times are CPU seconds on one thread. A shortfall with no standard error comes"
        "\nfrom a grid recursion. Against an interval it is from the middle (and the lower end)."
    )
    print_setting()


if __name__ == "__main__":
    main()
