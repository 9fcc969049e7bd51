"""Whether answers claim no more than their samples show: python -m benchmarks.truth [questions]

It exits with 1 unless, in every row, 90% intervals cover at least 80%, the mean true loss is 0.3 to
2 times the mean stated one, and what is called 95% sure is right at least 92% of the time.
"""

import argparse
import sys
from functools import partial
from itertools import chain

import numpy as np

from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from benchmarks.truth import selection
from benchmarks.truth.problems import NARROW, PROBLEMS
from benchmarks.truth.questions import QUESTIONS


def cases(name):
    """Half of the problems of each question, and of each kind, are the held-out ones."""
    question = QUESTIONS[name]
    for place, kind in enumerate(PROBLEMS, list(QUESTIONS).index(name)):
        budgets = question.of_30_variables if kind.startswith("30") else question.budgets
        if kind.endswith("exact"):
            budgets = [min(budget, 150) for budget in budgets] * question.takes_exact
        yield from ((kind, budget, place % 2) for budget in budgets)
    if name == "contexts":
        yield from ((kind, question.budgets[-1], 0) for kind in NARROW)


def figures(name, kind, half, budget, seed):
    question = QUESTIONS[name]((PROBLEMS | NARROW)[kind][half], seed)
    return question.judge(question.run(budget))


def rows(name, seeds, processes):
    if name == "selection":
        yield from selection.rows(seeds, processes=processes)
        return
    for kind, budget, is_held_out in cases(name):
        each = over_seeds(
            partial(figures, name, kind, is_held_out, budget), range(seeds), processes
        )
        coverage, true, stated, right = np.ma.masked_invalid(each).mean(0).filled(np.nan)
        yield name, kind, budget, is_held_out, coverage, true / stated, right


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="*", default=[*QUESTIONS, "selection"])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--processes", type=int)
    args, misses = parser.parse_args(), 0
    print_header("question", "problem", "budget", "held out", "cover", "true / stated", "right", "")
    for *case, is_held_out, coverage, ratio, right in chain.from_iterable(
        rows(name, args.seeds, args.processes) for name in args.questions
    ):
        is_miss = selection.misses(coverage, ratio, right)
        cells = f"{coverage:.0%}", f"{ratio:.2f}", f"{right:.0%}"
        cells = (cell * ("nan" not in cell) for cell in cells)
        print_row(*case, "yes" * is_held_out, *cells, "**miss**" * bool(is_miss))
        misses += is_miss
    print_setting()
    sys.exit(int(misses > 0))


if __name__ == "__main__":
    main()
