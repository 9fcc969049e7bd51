"""`explore` beside OpenTURNS, scikit-learn and Saltelli's scheme: python -m benchmarks.explore"""

import argparse
import time
from functools import partial

import numpy as np
from scipy.stats import gmean, qmc

import krigo as kg
from benchmarks.explore import peers
from benchmarks.explore.suite import CHANCES, SERIES, SURFACES
from benchmarks.harness import over_seeds, print_header, print_row, print_setting

PEER_SEEDS, SERIES_BUDGET = 3, 150


def chance(half, name, seed):
    case, start = CHANCES[half][name], time.process_time()
    options = {"limits": {"value": (0, None)}, "tolerance": 0.05, "budget": peers.MOST_RUNS}
    risk = kg.explore(case.simulate, case.space, seed=seed, **options)
    error, (low, high) = risk.break_probability / case.chance - 1, risk.break_interval
    return (
        len(risk.trials),
        abs(error) < 0.05,
        low <= case.chance <= high,
        time.process_time() - start,
    )


def system(half, name, seed):
    case = SERIES[half][name]
    options = {"limits": {"value": (0, None)}, "tolerance": 0.05, "budget": SERIES_BUDGET}
    risk = kg.explore(case.simulate, case.space, seed=seed, **options)
    error, (low, high) = abs(risk.break_probability / case.chance - 1), risk.break_interval
    return len(risk.trials), risk.stop_reason == "tolerance", error, low <= case.chance <= high


def surface(half, name, exact, seed):
    case, budget = SURFACES[half][name]
    response = kg.explore(case.simulate, case.space, budget=budget, seed=seed)
    x = case.at(qmc.Sobol(len(case.laws), seed=0).random(2048))
    truth, indices = case.function(x), response.sobol()
    ours = response.predict(dict(zip(case.space, x, strict=True)))["mean"]
    guesses = np.array([ours, peers.plain_surface(case, budget, seed, x)])
    errors = np.sqrt(np.mean((guesses - truth) ** 2, 1))
    slack = 0.002  # for the error of the reference
    covered = indices["total low"].sub(slack).le(exact) & indices["total high"].add(slack).ge(exact)
    worst = abs(indices["total"] - exact).max()
    return *errors / truth.std(), errors[0] / response.error, worst, covered.mean()


def print_chances(halves, seeds, processes):
    ours = "runs", "within 5%", "cover", "CPU, s"
    print_header("problem", "inputs", "chance", *ours, "OpenTURNS: runs", "within 5%", "CPU, s")
    for half in halves:
        for name, case in CHANCES[half].items():
            runs, *shares, cpu = over_seeds(partial(chance, half, name), seeds, processes).mean(0)
            each = (
                peers.cached(f"{name}, {seed}", partial(peers.active_learning, case, seed))
                for seed in range(PEER_SEEDS)
            )
            their_runs, errors, their_cpu = np.transpose(list(each))
            cells = f"{runs:.0f}", *(f"{share:.0%}" for share in shares), f"{cpu:.1f}"
            close = f"{(abs(errors) < 0.05).sum()} of {PEER_SEEDS}"
            theirs = f"{their_runs.mean():.0f}", close, f"{their_cpu.mean():.1f}"
            print_row(name, len(case.laws), f"{case.chance:.2g}", *cells, *theirs)


def print_series(halves, seeds, processes):
    stops = "stops", "stops over 5% off"
    print_header("problem", "inputs", "chance", "runs", *stops, "worst error", "cover")
    for half in halves:
        for name, case in SERIES[half].items():
            rows = over_seeds(partial(system, half, name), seeds, processes)
            runs, stopped, error, covered = rows.T
            stops = f"{stopped.sum():.0f}", f"{stopped @ (error > 0.05):.0f}"
            cells = f"{runs.mean():.0f}", *stops, f"{error.max():.0%}", f"{covered.mean():.0%}"
            print_row(name, len(case.laws), f"{case.chance:.2g}", *cells)


def print_surfaces(halves, seeds, processes):
    errors = "error / sd", "scikit-learn's", "ratio", "true / stated"
    print_header("problem", "inputs", "runs", *errors, "worst index", "cover", "Saltelli's runs")
    for half in halves:
        for name, (case, budget) in SURFACES[half].items():
            exact = peers.total_indices(case, 2**15, 99, 0.0)
            rows = over_seeds(partial(surface, half, name, exact), seeds, processes)
            (ours, theirs, honesty), (worst, covered) = gmean(rows[:, :3]), rows[:, 3:].mean(0)
            cells = f"{ours:.2g}", f"{theirs:.2g}", f"{ours / theirs:.2f}", f"{honesty:.2f}"
            indices = f"{worst:.3f}", f"{covered:.0%}", f"{peers.saltelli_runs(case, exact):,}"
            print_row(name, len(case.laws), budget, *cells, *indices)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["chances", "series", "surfaces"])
    parser.add_argument("--halves", nargs="+", default=["held-out", "development"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--processes", type=int)
    args = parser.parse_args()
    for table in args.tables:
        show = {"chances": print_chances, "series": print_series, "surfaces": print_surfaces}[table]
        show(args.halves, range(args.seeds), args.processes)
    print_setting("scikit-learn")


if __name__ == "__main__":
    main()
