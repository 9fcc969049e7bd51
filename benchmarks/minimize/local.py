"""Smooth fits and designs, beside the local solvers: python -m benchmarks.minimize.local

The peers' results are cached. To run them on further seeds, `pip install Py-BOBYQA`.
"""

import argparse
import json
import time
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import Bounds, NonlinearConstraint, minimize

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from benchmarks.minimize.local_suite import DEVELOPMENT, HELD_OUT

CASES = {case.name: case for case in DEVELOPMENT + HELD_OUT}
HALVES = {"development": DEVELOPMENT, "held-out": HELD_OUT}
CACHE = Path(__file__).parents[1] / "cache" / "local.json"
SOLVED = 1e-8  # a floor on the gap, as a share of a typical one
RADIUS = 0.1  # the peers' first, which is Py-BOBYQA's default in a unit cube


class Runs:
    """A function that counts each distinct point once, and stops its solver at the budget."""

    def __init__(self, function, budget, penalty):
        self.function, self.budget, self.penalty, self.seen = function, budget, penalty, {}

    def __call__(self, x):
        if (key := tuple(np.clip(x, 0, 1))) not in self.seen:
            if len(self.seen) >= self.budget:
                raise TimeoutError
            self.seen[key] = self.function(key)
        return self.seen[key]

    def merit(self, x):
        return merit(self(x), self.penalty)


def merit(outputs, penalty):
    return outputs[0] + outputs[1:].clip(0) @ penalty


def from_scipy(method, options, runs, start):
    limits = NonlinearConstraint(lambda x: runs(x)[1:], -np.inf, 0) if len(runs(start)) > 1 else ()
    settings = {"bounds": Bounds(0 * start, 0 * start + 1), "constraints": limits}
    return minimize(lambda x: runs(x)[0], start, method=method, options=options, **settings)


def py_bobyqa(runs, start):
    import pybobyqa

    bounds = 0 * start, 0 * start + 1
    pybobyqa.solve(runs.merit, start, bounds=bounds, rhobeg=RADIUS, maxfun=10**5, do_logging=False)


slsqp = partial(from_scipy, "SLSQP", {"ftol": 1e-12, "maxiter": 2000})
PEERS = {
    "COBYQA": partial(from_scipy, "COBYQA", {"initial_tr_radius": RADIUS}),
    "Py-BOBYQA": py_bobyqa,
    "SLSQP": slsqp,
}


def reference(case, seed):
    """The least value, a typical gap, and each limit's penalty, which exceeds its multiplier."""
    function, rng = case.on_cube(seed), np.random.default_rng(seed)
    starts = [np.full(case.dimension, 0.5), *rng.random((40 // case.dimension, case.dimension))]
    fits = [slsqp(Runs(function, np.inf, None), start) for start in starts]
    best = min((f for f in fits if (function(f.x)[1:] < 1e-6).all()), key=lambda fit: fit.fun)
    penalty = 2 * best.multipliers + 0.1 * best.multipliers.max(initial=0)
    values = [function(x)[0] for x in rng.random((101, case.dimension))]
    typical = np.median(np.abs(np.array(values) - best.fun))
    return {"least": best.fun, "typical": typical, "penalty": penalty.tolist()}


def peer_value(peer, case, seed, penalty):
    """It starts at the centre, and at a random point whenever it stops."""
    runs, rng = Runs(case.on_cube(seed), case.budget, penalty), np.random.default_rng(seed)
    with suppress(TimeoutError):
        PEERS[peer](runs, np.full(case.dimension, 0.5))
        while True:
            PEERS[peer](runs, rng.random(case.dimension))
    return min(merit(outputs, penalty) for outputs in runs.seen.values())


def known(case, seed):
    cache = json.loads(CACHE.read_text()) if CACHE.exists() else {}
    if (key := f"{case.name}, {seed}") not in cache:
        with warnings.catch_warnings(action="ignore"):
            facts = reference(case, seed)
            cache[key] = facts | {p: peer_value(p, case, seed, facts["penalty"]) for p in PEERS}
        rows = (f"{json.dumps(name)}: {json.dumps(row)}" for name, row in sorted(cache.items()))
        CACHE.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    return cache[key]


def log_gap(value, facts):
    return np.log(max((value - facts["least"]) / facts["typical"], SOLVED))


def ours(name, seed):
    case, start = CASES[name], time.process_time()
    function, facts = case.on_cube(seed), known(case, seed)
    limits = {f"g{i}": (None, 0) for i in range(len(facts["penalty"]))}
    space = {f"x{i}": (0.0, 1.0) for i in range(case.dimension)}

    def simulate(**point):
        return dict(zip(["value", *limits], function([*point.values()]), strict=True))

    best = kg.minimize(simulate, space, limits=limits, budget=case.budget, seed=seed)
    gap = 0.0 if best.params is None else log_gap(best.value, facts)
    return gap, time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(HALVES), help="names, or a half")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--processes", type=int)
    args = parser.parse_args()
    cases = [case for name in args.problems for case in HALVES.get(name) or [CASES[name]]]
    print_header("problem", "variables", "limits", "runs", "krigo", *PEERS, "CPU, s")
    gaps, seeds = [], range(args.seeds)
    for case in cases:
        facts = [known(case, seed) for seed in seeds]
        gap, seconds = over_seeds(partial(ours, case.name), seeds, args.processes).mean(0)
        gaps.append([gap, *(np.mean([log_gap(f[peer], f) for f in facts]) for peer in PEERS)])
        sizes = case.dimension, len(facts[0]["penalty"]) or "", case.budget
        print_row(case.name, *sizes, *(f"{g:.1e}" for g in np.exp(gaps[-1])), f"{seconds:.1f}")
    print()
    print_header("our gap over that of", *PEERS)
    ratios = np.array(gaps)[:, :1] - np.array(gaps)[:, 1:]
    for title, least in [("all", 0), ("40 variables or more", 40)]:
        if any(rows := [case.dimension >= least for case in cases]):
            print_row(title, *(f"{ratio:.2g}" for ratio in np.exp(ratios[rows].mean(0))))
    print_setting()


if __name__ == "__main__":
    main()
