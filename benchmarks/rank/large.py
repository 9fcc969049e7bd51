"""Rankings with long logs, many alternatives or many points: python -m benchmarks.rank.large"""

import time
from functools import partial

import numpy as np
import pandas as pd

import krigo as kg
from benchmarks.harness import print_header, print_row, print_setting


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


def ripple(i, common, rng, replicates, **point):
    x = np.array(list(point.values()))
    mean = np.sin((2 + i + np.arange(len(x))) * x + i).sum() / 2 + common * np.sin(9 * x.sum())
    return rng.normal(mean, 0.3, replicates)


def many_points(rng, inputs, common):
    """The seconds and the worst error of `predict`, in sds, and then those of `probabilities`."""
    space = {f"x{j}": (0.0, 1.0) for j in range(inputs)}
    simulators = {i: partial(ripple, i, common) for i in range(4)}
    ranking = kg.rank(
        simulators, space, budget=1000, replicates=1, paired=None if common else False, seed=0
    )
    points = pd.DataFrame(rng.random((1_000_000, inputs)), columns=list(space))
    few = points[::50]  # these are answered exactly
    sd = ranking.predict(few).xs("sd", axis=1, level=1).to_numpy().repeat(2, axis=1)
    for method, unit in [(ranking.predict, sd), (ranking.probabilities, 1)]:
        start = time.process_time()
        answer = method(points)
        yield f"{time.process_time() - start:.1f}"
        yield f"{(abs(answer[::50] - method(few)) / unit).max(axis=None):.4f}"


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print_header("task", "CPU, s")
    print_row("a log of a million rows at 500 sites, to its summary", f"{long_log(rng):.1f}")
    print_row("the summary of 100 alternatives over one input", f"{many_alternatives(rng):.1f}")
    print("\nA million points, after 1,000 trials of 4 alternatives:\n")
    print_header("inputs", "`predict`, s", "worst error, sds", "`probabilities`, s", "worst error")
    for inputs, common in [(1, 0), (2, 0), (2, 3), (3, 0), (5, 0)]:
        label = f"{inputs}, with a common part" if common else inputs
        print_row(label, *many_points(rng, inputs, common))
    print_setting()
