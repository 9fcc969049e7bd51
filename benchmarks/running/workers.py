"""How busy workers are kept, and what a file costs: python -m benchmarks.running.workers"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np

import krigo as kg
from benchmarks.harness import print_header, print_row, print_setting

WORKERS, BUDGET = 16, 200
SPACE = {"x": (-5.0, 10.0), "y": (0.0, 15.0)}


def busy_shares(seed):
    """The share of their time that workers spend in the objective, and the model's proposals."""

    def objective(x, y):
        began = time.time()
        time.sleep(1)
        valley = y - 5.1 * (x / (2 * np.pi)) ** 2 + 5 * x / np.pi - 6
        value = valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10  # Branin's function
        return {"value": value, "began": began, "ended": time.time(), "worker": os.getpid()}

    called = time.time()
    trials = kg.minimize(objective, SPACE, budget=BUDGET, workers=WORKERS, seed=seed).trials
    whole = called, time.time()
    # From when every worker has started until no trial is left to give out.
    steady = trials.groupby("worker")["began"].min().max(), trials["began"].max()

    def share(start, end):
        inside = trials["ended"].clip(start, end) - trials["began"].clip(start, end)
        return inside.sum() / (WORKERS * (end - start))

    return share(*steady), share(*whole), (trials["origin"] == "model").sum()


def ranking_seconds(seed, path):
    toy, start = kg.problems.toy(), time.perf_counter()
    kg.rank(toy.simulators, toy.space, budget=1_000_000, seed=seed, path=path)
    return time.perf_counter() - start


def load():
    return f"{os.getloadavg()[0]:.1f}"


def main():
    print_header("seed", "busy, all started", "busy, whole call", "from the model", "load")
    for seed in range(3):
        steady, whole, modelled = busy_shares(seed)
        print_row(str(seed), f"{steady:.1%}", f"{whole:.1%}", f"{modelled} of {BUDGET}", load())

    with tempfile.TemporaryDirectory() as folder:
        pairs = [
            [ranking_seconds(seed, path) for path in (None, Path(folder, f"{seed}.krigo"))]
            for seed in range(7)
        ]
    without, with_file = np.median(pairs, axis=0)
    print()
    print_header("a million samples, s", "with a file, s", "ratio", "load")
    print_row(f"{without:.2f}", f"{with_file:.2f}", f"{with_file / without:.2f}", load())
    print_setting()


if __name__ == "__main__":
    main()
