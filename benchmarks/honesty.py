"""Whether stated uncertainties hold: python -m benchmarks.honesty"""

from dataclasses import replace
from functools import partial

import numpy as np

import krigo as kg
from benchmarks.harness import mean_and_error, over_seeds, print_header, print_row, print_setting
from krigo import problems

TOLERANCES = [
    (problems.toy, 2e-4, 40),
    (problems.five_surfaces, 2e-3, 12),
    (problems.epidemic, 0.05, 12),
]
NOISY = {
    "noisy Hartmann-3": problems.noisy_hartmann3(),
    "noisy Branin": replace(problems.branin(), noise_sd=2.0),
    "noisy Gramacy": replace(problems.gramacy(), noise_sd=0.05),
}
SEEDS = 30


def stopped(make, tolerance, seed):
    problem = make()
    options = {"tolerance": tolerance, "paired": False}  # the paper's noise is independent
    ranking = kg.rank(problem.simulators, problem.space, seed=seed, **options)
    return problem.true_loss(ranking), ranking.samples


def truth(problem, point):
    outputs = problem.truth(**point)
    return outputs["value"] if isinstance(outputs, dict) else outputs


def covered(name, seed):
    problem = NOISY[name]
    best = kg.minimize(
        problem.function, problem.space, budget=problem.budget, limits=problem.limits, seed=seed
    )
    rows = best.space.sample(200, np.random.default_rng(seed))
    points = [best.space.decode_point(row) for row in rows]
    values, prediction = [truth(problem, point) for point in points], best.predict(points)
    low, high = best.interval
    anywhere = np.mean((prediction["low"] <= values) & (prediction["high"] >= values))
    return anywhere, low <= truth(problem, best.params) <= high


def main():
    print_header("problem", "tolerance", "runs", "true loss", "samples")
    for make, tolerance, runs in TOLERANCES:
        mean, error = mean_and_error(over_seeds(partial(stopped, make, tolerance), range(runs)))
        print_row(
            make().name, tolerance, runs, f"{mean[0]:.2g} ({error[0]:.1g})", f"{mean[1]:,.0f}"
        )
    print()
    print_header("problem", "runs", "90% intervals cover, anywhere", "at the recommended point")
    for name in NOISY:
        mean, error = mean_and_error(100 * over_seeds(partial(covered, name), range(SEEDS)))
        print_row(name, SEEDS, *(f"{m:.0f}% ({e:.0f})" for m, e in zip(mean, error, strict=True)))
    print_setting()


if __name__ == "__main__":
    main()
