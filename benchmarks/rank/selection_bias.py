"""The winner's curse in a selection: python -m benchmarks.rank.selection_bias [runs]

The errors are those of the winner's stated mean, in its stated sds. Below 0 they flatter it.
"""

import sys
from functools import partial

import numpy as np

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from benchmarks.rank.selection import normal, simulators, skewed

# The means, the sd of each, and the law of the noise. The budget is 25 samples for each.
FIELDS = {
    "40 equal": (np.zeros(40), 1.0, normal),
    "40 close": (np.linspace(0, 0.3, 40), 1.0, normal),
    "40 spread out": (np.linspace(0, 5, 40), 1.0, normal),
    "one ahead of 19 equal": (np.append(np.full(19, 0.5), 0), 1.0, normal),
    "8 equal, far ahead of 12": (np.append(np.linspace(1, 10, 12), np.zeros(8)), 1.0, normal),
    "20 equal, skewed, unequal noise": (np.zeros(20), np.resize([0.5, 1, 2], 20), skewed),
}


def errors(field, seed):
    means = field[0]
    pick = kg.rank(simulators(*field), budget=25 * len(means), seed=seed)
    row, truth = pick.predict().loc[pick.best], means[pick.best]
    is_covered = row["low"] <= truth <= row["high"]
    return row["raw mean"] - truth, row["mean"] - truth, row["sd"], is_covered


if __name__ == "__main__":
    seeds = range(1000, 1000 + int(sys.argv[1] if sys.argv[1:] else 400))
    print_header("field", "raw bias", "corrected", "raw rms error", "corrected", "90% interval")
    for name, field in FIELDS.items():
        *both, sd, is_covered = over_seeds(partial(errors, field), seeds, 1).T
        error = np.array(both) / sd.mean()
        figures = (f"{value:.2f}" for value in [*error.mean(1), *np.sqrt((error**2).mean(1))])
        print_row(name, *figures, f"{is_covered.mean():.0%}")
    print_setting()
