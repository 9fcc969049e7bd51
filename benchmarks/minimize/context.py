"""Decisions in contexts, beside two plainer ways: python -m benchmarks.minimize.context"""

import argparse
import time
from functools import cache, partial
from itertools import product

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from scipy.stats import qmc

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from benchmarks.minimize.context_suite import DEVELOPMENT, HELD_OUT

CASES = {case.name: case for case in DEVELOPMENT + HELD_OUT}
HALVES = {"development": DEVELOPMENT, "held-out": HELD_OUT}
SIDES = {1: 5, 2: 3, 3: 2}  # of the grid of separate searches, by the number of contexts


@cache
def truth(name):
    """Contexts, and the least mean in each, by a random search that closes in."""
    case, rng = CASES[name], np.random.default_rng(0)
    z = qmc.Sobol(case.contexts, seed=0).random(256).T
    least = np.full(256, np.inf)
    for start in qmc.Halton(case.decisions, seed=0).random(8):
        best = np.tile(start[:, None, None], (1, 256, 1))
        for scale in 0.2 * 0.75 ** np.arange(50):
            moved = (best + rng.normal(0, scale, (case.decisions, 1, 60))).clip(0, 1)
            x = np.concatenate([best, moved], axis=2)
            best = np.take_along_axis(x, case.mean(x, z[..., None]).argmin(1)[None, :, None], 2)
        least = np.minimum(least, case.mean(best[..., 0], z))
    return z, least


def loss(case, choose):
    z, least = truth(case.name)
    return (case.mean(np.transpose(choose(z)), z) - least).mean()


def loss_of(case, best):
    return loss(case, lambda z: best.choose(dict(zip(case.context, z, strict=True))).to_numpy())


def together(name, seed):
    case, start = CASES[name], time.process_time()
    best = kg.minimize(
        case.simulate, case.space, context=case.context, budget=case.budget, seed=seed
    )
    stated, seconds = best.expected_loss, time.process_time() - start
    return loss_of(case, best), stated, seconds, len(best.trials)


def separately(name, seed):
    """A search at the middle of each cell of a grid, and straight lines between and beyond."""
    case, side = CASES[name], SIDES[CASES[name].contexts]
    axes, found = [(np.arange(side) + 0.5) / side] * case.contexts, []
    for number, z in enumerate(product(*axes)):
        simulate = partial(case.simulate, **dict(zip(case.context, z, strict=True)))
        budget = case.budget // side**case.contexts
        best = kg.minimize(simulate, case.space, budget=budget, seed=100 * seed + number)
        found.append([*best.params.values()])
    table = np.reshape(found, [side] * case.contexts + [-1])
    lines = RegularGridInterpolator(axes, table, bounds_error=False, fill_value=None)
    return loss(case, lambda z: lines(z.T).clip(0, 1))


def evenly(name, trials, seed):
    """As many trials, spread out, for the same model."""
    case = CASES[name]
    goal = kg.Minimize(context=case.context, initial=trials, replicates=case.budget // trials)
    study = kg.Study(case.space, goal, budget=case.budget, seed=seed)
    for trial in study.ask(trials):
        study.tell(trial, case.simulate(trial.rng, trial.replicates, **trial.params))
    return loss_of(case, study.result())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(HALVES), help="names, or a half")
    parser.add_argument("--seeds", type=int, default=8)
    args = parser.parse_args()
    print_header(
        *("problem", "decisions", "contexts", "budget", "true loss", "over stated"),
        *("over separate searches", "over an even design", "CPU, s"),
    )
    for case in (case for name in args.problems for case in HALVES.get(name) or [CASES[name]]):
        seeds = range(args.seeds)
        true, stated, seconds, trials = over_seeds(partial(together, case.name), seeds).mean(0)
        apart = over_seeds(partial(separately, case.name), seeds).mean()
        even = over_seeds(partial(evenly, case.name, int(trials)), seeds).mean()
        print_row(
            *(case.name, case.decisions, case.contexts, f"{case.budget:,}", f"{true:.2g}"),
            *(f"{true / other:.2g}" for other in (stated, apart, even)),
            f"{seconds:.1f}",
        )
    print_setting()


if __name__ == "__main__":
    main()
