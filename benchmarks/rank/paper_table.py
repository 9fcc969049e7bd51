"""Rerun Table 1 of Hu and Ludkovski for every rule: python -m benchmarks.rank.paper_table [runs]"""

import sys
from functools import partial
from math import nan

import numpy as np

import krigo as kg
from benchmarks.harness import mean_and_error, over_seeds, print_header, print_row, print_setting
from krigo.models import minimum
from krigo.problems import toy
from krigo.ranking import pointwise

TOY = toy()
GRID = {"x": (np.arange(1000) + 0.5) / 1000}
FIXED = {
    "curve": kg.GP(lengthscale=0.18, variance=0.1, mean=0.5, noise_sd=0.2),
    "flat": kg.GP(lengthscale=1.0, variance=0.1, mean=0.5, noise_sd=0.1),
}
LEARNED = {name: kg.GP(bends=False, noise_sd=sd) for name, sd in TOY.noise_sd.items()}


def known_gap_ucb(candidates):
    true_gap = minimum.gaps(TOY.means(candidates.points).to_numpy().T)
    return candidates.gamma * candidates.sd - true_gap


def scores_by_probability(rule):
    return any(word in rule for word in ("entropy", "bvsb", "best"))


ROWS = {
    f"`{rule}`": {"rule": rule, "gamma": 5.0 if scores_by_probability(rule) else 1.0}
    for rule in ("uniform", "lhs", *pointwise.CRITERIA, "integrated")
}
ROWS["known-gap UCB"] = {"rule": known_gap_ucb}
# The paper's c and ε for these two rows are not known to us, so each has a second setting.
ROWS["known-gap UCB, c = 4"] = {"rule": known_gap_ucb, "gamma": 4.0}
ROWS["`concurrent-m-gap`, ε = 0.1"] = {"rule": "concurrent-m-gap", "epsilon": 0.1}
ROWS["`gap-sur`, kernels learned"] = {"rule": "gap-sur", "models": LEARNED}

# Mean and standard error of: expected loss ×10³, true loss ×10³, error probability in per cent.
# NaN stands for a cell that is not legible in our copy.
REFERENCES = [
    ("`uniform`", "the paper", (2.89, 2.64, 6.87), (0.12, 0.27, 0.25)),
    ("`lhs`", "the paper", (2.16, 1.91, 6.05), (0.10, 0.21, 0.22)),
    ("`entropy-ucb`", "the paper", (1.14, 1.33, 4.22), (0.06, 0.18, 0.18)),
    ("`gap-sur`, kernels learned", "the paper", (1.20, 1.69, 4.34), (0.06, 0.32, 0.37)),
    ("known-gap UCB", "the paper", (nan, nan, 5.61), (nan, nan, 0.23)),
    ("known-gap UCB, c = 4", "the paper", (nan, nan, 5.61), (nan, nan, 0.23)),
    ("`concurrent-m-gap`", "the paper", (1.36, nan, nan), (0.05, nan, nan)),
    ("`concurrent-m-gap`, ε = 0.1", "the paper", (1.36, nan, nan), (0.05, nan, nan)),
    ("`uniform`", "recomputed", (2.89, 2.75, 6.8), (0.09, 0.2, 0.2)),
    ("`gap-sur`", "recomputed", (1.07, 1.29, 4.2), (0.04, 0.1, 0.1)),
    ("`gap-ucb`", "recomputed", (1.22, 1.28, 4.2), (0.04, 0.1, 0.1)),
]


def run(row, seed):
    settings = {"models": FIXED, "initial": 10, "replicates": 1} | ROWS[row]
    ranking = kg.rank(TOY.simulators, TOY.space, budget=200, seed=seed, **settings)
    return (
        1e3 * ranking.local_loss(GRID).mean(),
        1e3 * TOY.grid_loss(ranking, GRID),
        100 * (1 - ranking.probabilities(GRID).max(axis=1)).mean(),
        (ranking.trials["alternative"] == "curve").sum(),
    )


def cells(mean, error):
    return [
        "" if np.isnan(m) else f"{m:.2f} ({e:.2f})"
        for m, e in zip(mean[:3], error[:3], strict=True)
    ]


def main(runs=100):
    columns = ("expected loss ×10³", "true loss ×10³", "error probability, %")
    print_header("rule", *columns, "samples of the curve")
    found = {}
    for row in ROWS:
        found[row] = mean, error = mean_and_error(over_seeds(partial(run, row), range(runs)))
        print_row(row, *cells(mean, error), f"{mean[3]:.0f}")
    print()
    print_header("rule", "source", *columns, "largest difference, in joint standard errors")
    for row, source, reference, reference_error in REFERENCES:
        mean, error = found[row]
        distance = np.abs(mean[:3] - reference) / np.hypot(error[:3], reference_error)
        print_row(row, source, *cells(reference, reference_error), f"{np.nanmax(distance):.1f}")
    print_setting()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
