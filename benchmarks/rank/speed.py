"""The time and memory of ranking the toy on one core: python -m benchmarks.rank.speed"""

import resource
import time

import numpy as np

import krigo as kg
from benchmarks.harness import print_header, print_row, print_setting
from benchmarks.rank.paper_table import FIXED, TOY
from krigo.gp import single_threaded

PAPER = {"budget": 200, "models": FIXED, "initial": 10, "replicates": 1}
CASES = {
    "200 samples, fixed models, `gap-sur`": PAPER | {"rule": "gap-sur"},
    "200 samples, fixed models": PAPER,
    "200 samples": {"budget": 200},
    "100,000 samples": {"budget": 100_000},
    "1,000,000 samples": {"budget": 1_000_000},
}


def run(settings, seed):
    start = time.process_time()
    ranking = kg.rank(TOY.simulators, TOY.space, seed=seed, **settings)
    sampled = time.process_time()
    expected_loss = ranking.expected_loss
    return sampled - start, time.process_time() - start, TOY.true_loss(ranking), expected_loss


def main():
    print_header("run", "CPU, s", "with the expected loss, s", "true loss", "expected loss")
    for name, settings in CASES.items():
        medians = np.median([run(settings, seed) for seed in range(21)], axis=0)
        print_row(name, *(f"{figure:.3g}" for figure in medians))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"\nMedians of 21 seeds. Peak memory of the whole process: {peak:.0f} MB")
    print_setting()


if __name__ == "__main__":
    with single_threaded():
        main()
