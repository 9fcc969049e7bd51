"""What the ablations share: the paired runs, the table, and the rule for keeping a part.

A part stays only if, on some suite, the strategy without it is worse by two standard errors: in
its log loss, or in how often its 90% interval holds the truth. Coverage above 90% is no gain.
"""

import time
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.harness import mean_and_error, over_seeds, print_header, print_row, print_setting

STANDARD_ERRORS = 2
NOMINAL = 0.9


class Part(NamedTuple):
    suites: list[str]  # those on which it can act
    off: dict[str, object]  # what to put in place of each dotted name


def measure(run, count, off=None, processes=None):
    """A row for each problem: its log loss, its coverage or NaN, and its CPU seconds."""
    with ExitStack() as stack:
        for name, replacement in (off or {}).items():
            stack.enter_context(patch(name, replacement))
        return over_seeds(partial(_timed, run), range(count), processes)


def _timed(run, number):
    start = time.process_time()
    loss, coverage, *_ = np.append(run(number), np.nan)
    return loss, coverage, time.process_time() - start


def compare(whole, without):
    """The cells of a row: the ratio of losses, both coverages, the ratio of CPU, and any win."""
    (loss, fall, _), (loss_error, fall_error, _) = mean_and_error((without - whole) * [1, -1, 1])
    covered, still_covered = whole[:, 1].mean(), without[:, 1].mean()
    wins = {
        "loss": loss > STANDARD_ERRORS * loss_error,
        "coverage": fall > STANDARD_ERRORS * fall_error and still_covered < NOMINAL,
    }
    coverage = f"{covered:.0%} to {still_covered:.0%} ({100 * fall_error:.1f})"
    return (
        f"{np.exp(loss):.2f} ({np.exp(loss) * loss_error:.2f})",
        "" if np.isnan(covered) else coverage,
        f"{without[:, 2].sum() / whole[:, 2].sum():.2f}",
        " and ".join(name for name, has_won in wins.items() if has_won) or "no",
    )


def print_ablation(suites, parts, processes=None):
    """A suite is `(run, count)`. `run(number)` gives a log loss, or that and a coverage."""
    print_header("without", "suite", "loss", "coverage", "CPU", "the part wins")
    whole = {}
    for name, part in parts.items():
        for suite in part.suites:
            if suite not in whole:
                whole[suite] = measure(*suites[suite], None, processes)
            without = measure(*suites[suite], part.off, processes)
            print_row(name, suite, *compare(whole[suite], without))
    print("\nRatios to the whole strategy: geometric means, with their standard errors.")
    print_setting()
