"""Whether `minimize` tells the truth under noise: python -m benchmarks.minimize.noisy"""

import argparse
import time
from functools import partial

import numpy as np

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from benchmarks.minimize.noisy_suite import DEVELOPMENT, HELD_OUT

CASES = {case.name: case for case in DEVELOPMENT + HELD_OUT}
HALVES = {"development": DEVELOPMENT, "held-out": HELD_OUT}


def least_mean(case):
    """By a random search that closes in."""
    rng, best = np.random.default_rng(0), np.full((case.dimension, 1), 0.5)
    for scale in 0.5 ** np.arange(12):
        x = np.hstack([best, (best + rng.normal(0, scale, (case.dimension, 20_000))).clip(0, 1)])
        best = x[:, [np.where(case.holds(x), case.mean(x), np.inf).argmin()]]
    return case.mean(best).item()


def run(name, options, seed):
    case, start = CASES[name], time.process_time()
    options = {"limits": case.limits, "paired": case.paired, "budget": case.budget} | options
    best = kg.minimize(case.simulate, case.space, seed=seed, **options)
    if best.params is None:
        return [np.nan] * 7
    x, seconds = np.array(list(best.params.values())), time.process_time() - start
    truth, (low, high) = case.mean(x), best.interval
    error = (best.value - truth) / ((high - low) / 3.29 or 1)
    failed = best.model_check.verdict == "overconfident"
    return (
        truth,
        best.expected_loss,
        low - 1e-9 <= truth <= high + 1e-9,
        error,
        case.holds(x),
        failed,
        seconds,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(HALVES), help="names, or a half")
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--criterion", default="auto", help="any other goes unconfirmed")
    args = parser.parse_args()
    print_header(
        *("problem", "variables", "budget", "true loss", "stated", "90% interval covers"),
        *("bias, in sds", "limits hold", "answered", "check failed", "CPU, s"),
    )
    for case in (case for name in args.problems for case in HALVES.get(name) or [CASES[name]]):
        rows = over_seeds(partial(run, case.name, {"criterion": args.criterion}), range(args.seeds))
        truth, stated, covers, error, holds, failed, seconds = np.nanmean(rows, 0)
        print_row(
            *(case.name + ", paired" * case.paired, case.dimension, f"{case.budget:,}"),
            *(f"{truth - least_mean(case):.2g}", f"{stated:.2g}", f"{covers:.0%}", f"{error:+.2f}"),
            f"{holds:.0%}" * bool(case.limited),
            *(f"{np.isfinite(rows[:, 0]).mean():.0%}", f"{failed:.0%}", f"{seconds:.1f}"),
        )
    print_setting()


if __name__ == "__main__":
    main()
