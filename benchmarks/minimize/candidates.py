"""A batch from a long table of candidates: python -m benchmarks.minimize.candidates"""

import resource
import time

import numpy as np
import pandas as pd

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting

COLUMNS, RESULTS, BATCH = 50, 60, 12


def run(rows):
    table = pd.DataFrame(np.random.default_rng(0).random((rows, COLUMNS))).add_prefix("x")
    start = time.process_time()
    space = kg.Space(dict.fromkeys(table, (0.0, 1.0)), candidates=table)
    study = kg.Study(space, kg.Minimize(deterministic=True, initial=RESULTS), seed=0)
    built, past = time.process_time(), table[:RESULTS]
    study.add_table(past.assign(value=((past.iloc[:, :5] - 0.3) ** 2).sum(axis=1)))
    assert {trial.origin for trial in study.ask(BATCH)} == {"model"}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return built - start, time.process_time() - built, peak


def main():
    print_header("rows", "the space, s", f"a batch of {BATCH}, s", "MB")
    for rows in (25_000, 100_000, 400_000):
        ((space, batch, peak),) = over_seeds(run, [rows])
        print_row(f"{rows:,}", f"{space:.1f}", f"{batch:.1f}", f"{peak:.0f}")
    print_setting()


if __name__ == "__main__":
    main()
