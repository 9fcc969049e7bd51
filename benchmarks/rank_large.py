"""Rankings of long logs and of many alternatives: python benchmarks/rank_large.py"""

import time
from functools import partial

import numpy as np
import pandas as pd
from harness import print_header, print_row, print_setting

import krigo as kg


def long_log(rng, rows=1_000_000, sites=500):
    x, which = rng.random((sites, 2))[rng.integers(sites, size=rows)].T, rng.integers(3, size=rows)
    value = rng.normal(np.choose(which, [*x, 0.4]))
    log = pd.DataFrame({"x": x[0], "y": x[1], "alternative": which, "value": value})
    start = time.process_time()
    study = kg.Study(dict.fromkeys("xy", (0.0, 1.0)), kg.Rank([0, 1, 2]), seed=0)
    study.add_table(log)
    str(study.result())
    return time.process_time() - start


def wave(level, height, x, rng, replicates):
    return rng.normal(0.5 * (level + height * np.sin(3 * x + level)), 0.3, replicates)


def many_alternatives(rng):
    simulators = {i: partial(wave, *shape) for i, shape in enumerate(rng.normal(size=(100, 2)))}
    ranking = kg.rank(simulators, {"x": (0.0, 1.0)}, budget=10_000, seed=0)
    start = time.process_time()
    str(ranking)
    return time.process_time() - start


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print_header("task", "CPU, s")
    print_row("a log of a million rows at 500 sites, to its summary", f"{long_log(rng):.1f}")
    print_row("the summary of 100 alternatives over one input", f"{many_alternatives(rng):.1f}")
    print_setting()
