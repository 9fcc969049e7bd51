"""`rank_log` beside trees: python -m benchmarks.rank.logs [development|held-out|names] [--seeds 2]

Each rival fits one regressor for each alternative. With --rows, it times a log of that length.
"""

import argparse
import resource
import time

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from threadpoolctl import threadpool_limits

import krigo as kg
from benchmarks.rank.logs_suite import DEVELOPMENT, HELD_OUT, Problem, router

HALVES = {"development": DEVELOPMENT, "held-out": HELD_OUT}


def log_of(problem, rng):
    x, _, results = problem.draw(rng, problem.instances)
    n, k = results.shape
    is_run = np.eye(k)[rng.integers(k, size=n)] if problem.is_routed else np.ones((n, k))
    point, task = np.nonzero(is_run)
    table = pd.DataFrame(x[point]).add_prefix("x")
    return table.assign(alternative=[f"a{i}" for i in task], value=results[point, task])


def rivals(rows):
    """Leaves grow with the log, as a forest of single noisy rows would be easy to beat."""
    leaf, drawn = max(1, round(rows**0.5 / 8)), min(1.0, 10_000 / rows)
    return [
        RandomForestRegressor(
            50, max_features=0.33, min_samples_leaf=leaf, max_samples=drawn, random_state=0
        ),
        HistGradientBoostingRegressor(early_stopping=True, random_state=0),
    ]


def run(problem, seed):
    """The rows, features, krigo's loss, each rival's, the stated loss, and krigo's seconds."""
    rng = np.random.default_rng(seed)
    log, (x, means, results) = log_of(problem, rng), problem.draw(rng, problem.tests)
    truth, new = results if means is None else means, pd.DataFrame(x).add_prefix("x")
    start = time.process_time()
    ranking = kg.rank_log(log)
    stated, seconds = ranking.expected_loss, time.process_time() - start
    choices = [[int(name[1:]) for name in ranking.choose(new)]]
    each = [rows for _, rows in log.groupby("alternative")]
    for model in rivals(len(each[0])):
        guesses = [model.fit(rows[list(new)], rows.value).predict(new) for rows in each]
        choices.append(np.argmin(guesses, 0))
    losses = [np.mean(truth[np.arange(len(x)), choice] - truth.min(1)) for choice in choices]
    return len(log), x.shape[1], *losses, np.nan if means is None else stated, seconds


def time_rows(rows):
    log = log_of(Problem(router, rows, is_routed=True), np.random.default_rng(0))
    start = time.process_time()
    ranking = kg.rank_log(log)
    read = time.process_time()
    str(ranking)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{read - start:.1f} s to read, {time.process_time() - read:.1f} s to rank, {peak} MB")


@threadpool_limits.wrap(1)
def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=list(HALVES))
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--rows", type=int)
    options = parser.parse_args()
    if options.rows:
        return time_rows(options.rows)
    print("| log | rows | features | loss | forest | boosted | ratio | stated/real | seconds |")
    ratios = []
    for name in (each for given in options.names for each in HALVES.get(given, [given])):
        runs = [run((DEVELOPMENT | HELD_OUT)[name], 100 + seed) for seed in range(options.seeds)]
        rows, features, ours, forest, boosted, stated, seconds = np.mean(runs, 0)
        ratios.append(ours / min(forest, boosted))
        cells = [
            name,
            f"{rows:,.0f}",
            f"{features:.0f}",
            *(f"{v:.3g}" for v in (ours, forest, boosted)),
        ]
        cells += [f"{ratios[-1]:.2f}", f"{stated / ours:.2f}", f"{seconds:.1f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    return print(f"Geometric mean: {gmean(ratios):.2f}")


if __name__ == "__main__":
    main()
