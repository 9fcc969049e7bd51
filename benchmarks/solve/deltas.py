"""Deltas, beside a recursion on a grid: python -m benchmarks.solve.deltas [names]"""

import argparse
import time

import numpy as np
from scipy.ndimage import gaussian_filter

import krigo as kg
from benchmarks.harness import print_header, print_row, print_setting
from krigo import problems

NAMES = ["put36", "max_call2", "basket_put"]
REACH = 5.5  # standard deviations that the grid covers


def grid_deltas(problem):
    """Of the best policy with one right, on a grid of log prices that moves with their drift."""
    market, d = problem.step, len(problem.start)
    nodes, reach = 4001 if d == 1 else 601, REACH * np.sqrt(problem.dates)
    axis, spacing = np.linspace(-reach, reach, nodes, retstep=True)
    shocks = np.stack(np.meshgrid(*[axis] * d, indexing="ij"), -1)
    values = np.zeros([nodes] * d)
    for t in range(problem.dates, 0, -1):
        x = problem.start * np.exp(market.drift * t + market.sd * shocks)
        payoff = problem.payoff(t, x.reshape(-1, d)).reshape(values.shape)
        values = gaussian_filter(np.maximum(values, payoff), 1 / spacing, truncate=6)
    slopes = [np.gradient(values, spacing, axis=j)[(nodes // 2,) * d] for j in range(d)]
    return np.array(slopes) / (market.sd * problem.start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    print_header("problem", "by", "grid", "each seed", "standard error", "largest miss", "CPU s")
    for name in arguments.names:
        case, tables, seconds = getattr(problems, name), [], []
        for seed in range(arguments.seeds):
            policy = kg.solve(case.problem, seed=seed)
            start = time.process_time()
            tables.append(policy.sensitivities(seed=seed))
            seconds.append(time.process_time() - start)
        for part, exact in zip(tables[0].index, grid_deltas(case.problem), strict=True):
            deltas, errors = np.array([t.loc[part, ["delta", "delta_error"]] for t in tables]).T
            print_row(
                case.name,
                part,
                f"{exact:.4f}",
                ", ".join(f"{delta:.4f}" for delta in deltas),
                f"{errors.mean():.4f}",
                f"{np.abs(deltas - exact).max():.4f}",
                f"{np.mean(seconds):.0f}",
            )
    print_setting()


if __name__ == "__main__":
    main()
