"""Noisy optimization beside its specialists: python -m benchmarks.minimize.simopt

It needs an environment of its own: pip install "simoptlib<1.3" mrg32k3a-core pybads -e .
"""

import argparse
import json
import time
import warnings
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from benchmarks.minimize.simopt_problems import DEVELOPMENT, HELD_OUT

CASES = {case.name: case for case in DEVELOPMENT + HELD_OUT}
HALVES = {"development": DEVELOPMENT, "held-out": HELD_OUT}
CACHE = Path(__file__).parents[1] / "cache" / "simopt.json"
BATCH = 25  # replications in one evaluation of a penalized objective
BADS_EVALUATIONS = 200
LEAST_GAP = 1e-4  # as a share of the start's gap: below this the judging cannot tell


def krigo(case, seed, paired=True):
    space = {f"x{i}": ends for i, ends in enumerate(case.box)}
    space = {k: (kg.Integer if isinstance(v[0], int) else kg.Real)(*v) for k, v in space.items()}

    def simulate(seed, replicates, **point):
        values, constraints = case.simulate([point[name] for name in space], 1 + seed, replicates)
        return {"value": values} | {f"g{i}": row for i, row in enumerate(constraints)}

    limits = {f"g{i}": (None, 0) for i in range(case.problem.n_stochastic_constraints)}
    start = [dict(zip(space, case.rounded(case.start), strict=True))]
    options = {"limits": limits, "initial_points": start, "paired": paired}
    best = kg.minimize(simulate, space, budget=case.budget, seed=seed, **options)
    return case.start if best.params is None else [best.params[name] for name in space]


def from_simopt(name, factors, case, seed):
    """One of SimOpt's own solvers, with its common random numbers."""
    from simopt.base import Objective, RepResult
    from simopt.directory import solver_directory
    from simopt.experiment.run_solver import _run_mrep

    inner = case.problem
    low, high = (tuple(map(float, ends)) for ends in zip(*case.box, strict=True))

    def simulate(solution, num_macroreps=1):
        batch = BATCH if case.penalty else 1
        for _ in range(num_macroreps):
            # It draws from the solution's own streams, and moves them on.
            samples = case.sample(solution.x, solution.rng_list, batch)
            solution.add_replicate_result(RepResult([Objective(case.penalize(*samples))]))

    def random_solution(rng):
        return tuple(rng.uniform(a, b) for a, b in zip(low, high, strict=True))

    budget = case.budget // (BATCH if case.penalty else 1)
    problem = SimpleNamespace(
        name=case.name,
        dim=inner.dim,
        model=inner.model,
        minmax=(-1,),
        lower_bounds=low,
        upper_bounds=high,
        gradient_available=False,
        factors={"budget": budget, "initial_solution": tuple(case.start)},
        simulate=simulate,
        get_random_solution=random_solution,
        vector_to_factor_dict=inner.vector_to_factor_dict,
    )
    steps, _ = _run_mrep(solver_directory[name](fixed_factors=factors), problem, seed)
    return steps["solution"].iloc[-1]


def pybads(case, seed):
    from pybads import BADS

    low, high = np.transpose(case.box).astype(float)
    streams, size = count(1 + seed * 10**6), case.budget // BADS_EVALUATIONS
    margin = 0.05 * (high - low)
    options = {"max_fun_evals": BADS_EVALUATIONS, "uncertainty_handling": True}
    with warnings.catch_warnings(action="ignore"):
        return BADS(
            lambda x: case.penalize(*case.simulate(np.ravel(x), next(streams), size)),
            *(case.start, low, high, low + margin, high - margin),
            options=options | {"display": "off", "random_seed": seed},
        ).optimize()["x"]


OURS = {"krigo": krigo, "krigo, unpaired": partial(krigo, paired=False)}
PEERS = {
    "ASTRO-DF": partial(from_simopt, "ASTRODF", {"use_gradients": False}),
    "Nelder-Mead": partial(from_simopt, "NELDMD", {}),
    "PyBADS": pybads,
}


def run(solver, name, seed):
    start = time.process_time()
    x = np.ravel((OURS | PEERS)[solver](CASES[name], seed))
    seconds = time.process_time() - start
    return CASES[name].judge(x), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(HALVES), help="names, or a half")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--ours", nargs="*", default=list(OURS))
    args = parser.parse_args()
    cache = json.loads(CACHE.read_text()) if CACHE.exists() else {}
    print_header("problem", "variables", "budget", "best known", *args.ours, *PEERS, "CPU, s")
    gaps = []
    for case in (case for name in args.problems for case in HALVES.get(name) or [CASES[name]]):
        if case.name not in cache:
            peers = {p: over_seeds(partial(run, p, case.name), range(5)) for p in PEERS}
            cache[case.name] = {peer: rows[:, 0].tolist() for peer, rows in peers.items()}
            CACHE.write_text(json.dumps(cache, indent=1) + "\n")
        ours = [over_seeds(partial(run, own, case.name), range(args.seeds)) for own in args.ours]
        values = [*(rows[:, 0] for rows in ours), *(cache[case.name][peer] for peer in PEERS)]
        best = min(map(min, values))
        floor = LEAST_GAP * (case.judge(case.start) - best)
        gaps.append([max(np.mean(own) - best, floor) for own in values])
        seconds = ", ".join(f"{rows[:, 1].mean():.0f}" for rows in ours)
        sizes = len(case.box), f"{case.budget:,}", f"{best:.6g}"
        print_row(case.name, *sizes, *(f"{gap:.2g}" for gap in gaps[-1]), seconds)
    print()
    print_header("solver", "peer", "our gap over theirs", "level or ahead")
    for i, own in enumerate(args.ours):
        for j, peer in enumerate(PEERS, len(args.ours)):
            ratio = np.array(gaps)[:, i] / np.array(gaps)[:, j]
            mean = np.exp(np.log(ratio).mean())
            print_row(own, peer, f"{mean:.2f}", f"{(ratio <= 1.25).sum()} of {len(ratio)}")
    print_setting("simoptlib", "pybads")


if __name__ == "__main__":
    main()
