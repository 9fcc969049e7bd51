"""Whether `rank` tells the truth on awkward outputs: python -m benchmarks.rank.awkward"""

import argparse
import time
from functools import partial

import numpy as np

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from benchmarks.rank.awkward_suite import DEVELOPMENT, HELD_OUT

CASES = {case.problem.name: case for case in DEVELOPMENT + HELD_OUT}
HALVES = {"development": DEVELOPMENT, "held-out": HELD_OUT}


def points_of(problem):
    if problem.grid is not None:
        return problem.grid
    ((name, (low, high)),) = problem.space.items()
    return {name: np.linspace(low, high, 4001)}


def run(name, options, seed):
    problem, start = CASES[name].problem, time.process_time()
    paired = CASES[name].paired  # never None, under which much of this noise would cancel
    ranking = kg.rank(problem.simulators, problem.space, paired=paired, seed=seed, **options)
    stated, seconds = ranking.expected_loss, time.process_time() - start
    points = points_of(problem)
    truth, chances = problem.means(points).to_numpy(), ranking.probabilities(points).to_numpy()
    chosen = np.arange(len(truth)), [*map(ranking.alternatives.index, ranking.choose(points))]
    mean, sd = (ranking.predict(points).xs(part, axis=1, level=1) for part in ("mean", "sd"))
    covered = (abs(mean - truth) <= 1.645 * sd).to_numpy()[chosen]
    sure, wrong = chances[chosen] >= 0.99, truth[chosen] > truth.min(1)
    failed = ranking.model_check.verdict == "overconfident"
    shares = covered.mean(), sure.mean(), (sure & wrong).mean(), failed
    return problem.true_loss(ranking), stated, *shares, ranking.samples, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(HALVES), help="names, or a half")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--stops", nargs="*", default=["budget", "tolerance"])
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    print_header(
        *("problem", "stop", "true loss", "true / stated", "90% intervals cover"),
        *("called 99% sure", "of which wrong", "check failed", "samples", "CPU, s"),
    )
    for case in (case for name in args.problems for case in HALVES.get(name) or [CASES[name]]):
        name, budget = case.problem.name, case.problem.budget
        case.problem.means(points_of(case.problem))  # brute force runs once, before the fork
        stops = [{"budget": budget}, {"budget": 10 * budget}, {"tolerance": case.tolerance}]
        for options in (stop for stop in stops if stop.keys() <= set(args.stops)):
            rows = over_seeds(partial(run, name, options), seeds)
            true, stated, covered, sure, wrong, failed, samples, seconds = rows.mean(0)
            print_row(
                name + ", paired" * case.paired,
                "budget" if "budget" in options else f"tolerance {case.tolerance:g}",
                *(f"{true:.2g}", f"{true / stated:.2f}", f"{covered:.0%}"),
                *(
                    f"{sure:.0%}",
                    f"{wrong / (sure or 1):.2%}",
                    f"{failed:.0%}",
                    f"{samples:,.0f}",
                    f"{seconds:.1f}",
                ),
            )
    print_setting("simpy")


if __name__ == "__main__":
    main()
