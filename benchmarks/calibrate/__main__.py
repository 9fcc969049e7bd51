"""`calibrate` beside the least-squares solvers: python -m benchmarks.calibrate [problems]

The peers' results are cached. With --speed, it times a step on a large problem.
"""

import argparse
import time
from functools import partial

import numpy as np
from scipy.stats import gmean

import krigo as kg
from benchmarks.calibrate.peers import CASES, Instance, known, noise_of
from benchmarks.calibrate.suite import DEVELOPMENT, HELD_OUT
from benchmarks.harness import over_seeds, print_header, print_row, print_setting

HALVES = {"development": DEVELOPMENT, "held-out": HELD_OUT}


def calibrated(instance, seed):
    """The estimates and the ends of their intervals. The data's sd is learned."""
    space = {f"x{i}": (0.0, 1.0) for i in range(instance.case.dimension)}
    fit = kg.calibrate(
        lambda **point: instance.simulate(np.array([*point.values()])),
        space,
        instance.data,
        budget=instance.budget,
        seed=seed,
    )
    return fit.intervals.to_numpy().T


def exactly(name, seed):
    instance, facts, start = Instance(name, seed), known(name, seed), time.process_time()
    _, low, high = calibrated(instance, seed)
    covered = np.mean((low <= instance.truth) & (instance.truth <= high))
    runs = instance.runs_to(facts["least"]), facts["DFO-LS"], facts["SciPy"]
    return *runs, gmean((high - low) / facts["widths"]), covered, time.process_time() - start


def under_noise(name, seed):
    instance, facts = Instance(name, seed, noise_of(name, seed)), known(name, seed)
    estimate, low, high = calibrated(instance, seed)
    gaps = instance.sum_of_squares(estimate) - facts["least"], facts["noisy gap"]
    return *np.maximum(gaps, 1e-3), np.mean((low <= instance.truth) & (instance.truth <= high))


def time_steps():
    """With 1,000 outputs and 10 parameters, around the 200th run."""
    rng = np.random.default_rng(0)
    mix, truth = rng.normal(size=(1000, 10)), rng.uniform(0.3, 0.7, 10)
    for noise in (0, 0.02):
        goal = kg.Calibrate(rng.normal(np.tanh(mix @ (truth - 0.5)), 0.02))
        study, seconds = kg.Study({f"x{i}": (0.0, 1.0) for i in range(10)}, goal, seed=0), []
        for _ in range(210):
            start, trial = time.process_time(), study.ask()
            x = np.array([*trial.params.values()])
            study.tell(trial, rng.normal(np.tanh(mix @ (x - 0.5)), noise))
            seconds.append(time.process_time() - start)
        print(f"noise of {noise}: {1000 * np.mean(seconds[190:]):.0f} ms a step")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(HALVES), help="names, or a half")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--processes", type=int)
    parser.add_argument("--speed", action="store_true")
    args = parser.parse_args()
    if args.speed:
        return time_steps()
    exact = "runs", "DFO-LS", "SciPy", "width over a chain's", "cover", "CPU, s"
    print_header("problem", "parameters", *exact, "noisy: gap", "DFO-LS", "cover")
    rows = []
    for name in (each for given in args.problems for each in HALVES.get(given, [given])):
        [known(name, seed) for seed in range(args.seeds)]
        a, b = (
            over_seeds(partial(run, name), range(args.seeds), args.processes)
            for run in (exactly, under_noise)
        )
        rows.append([*gmean(a[:, :4]), *a[:, 4:].mean(0), *gmean(b[:, :2]), b[:, 2].mean()])
        print_row(name, CASES[name].dimension, *cells(rows[-1]))
    print_row("geometric mean", "", *cells(gmean(rows)))
    return print_setting()


def cells(row):
    return map(format, row, [".1f", ".1f", ".1f", ".2f", ".0%", ".1f", ".3g", ".3g", ".0%"])


if __name__ == "__main__":
    main()
