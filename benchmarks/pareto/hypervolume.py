"""The hypervolume that `pareto` and its peers reach: python -m benchmarks.pareto.hypervolume

krigo runs afresh, and the peers and the true fronts are read from benchmarks/cache. With --fill,
the runs that the cache lacks are made instead, which needs `pip install -e ".[benchmark]"`.
"""

import argparse
import json
import time
import warnings
from functools import partial
from importlib.metadata import version
from pathlib import Path

import moocore
import numpy as np

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from benchmarks.pareto.suite import DEVELOPMENT, HELD_OUT
from benchmarks.peers import optuna_sampler, use_one_thread

CASES = {case.name: case for case in DEVELOPMENT + HELD_OUT}
HALVES = {"development": DEVELOPMENT, "held-out": HELD_OUT}
CACHE = Path(__file__).parents[1] / "cache" / "pareto.json"
REFERENCE, LEVEL = 1.1, 1.25


def undominated(case, y):
    """Which rows of outputs meet the limits, and are beaten by no other such."""
    kept = (y[:, case.objectives :] <= 0).all(1)
    if kept.any():
        kept[kept] = moocore.is_nondominated(y[kept, : case.objectives])
    return kept


def true_front(case):
    """Its ideal and worst values and its hypervolume, by an evolution of 100,000 points."""
    rng = np.random.default_rng(0)
    x, y = np.empty((0, case.dimension)), np.empty((0, len(case(np.full(case.dimension, 0.5)))))
    new = rng.random((20_000, case.dimension))
    for _ in range(81):
        x, y = np.vstack([x, new]), np.vstack([y, [case(row) for row in new]])
        x, y = x[kept := undominated(case, y)], y[kept]
        ends = y[:, : case.objectives].argmin(0)
        parents = np.where(
            rng.random(1000) < 0.2, rng.choice(ends, 1000), rng.integers(len(x), size=1000)
        )
        along = x[rng.integers(len(x), size=1000)] - x[parents]
        steps = np.where(rng.random((1000, 1)) < 0.3, along, rng.normal(size=along.shape))
        new = (x[parents] + 10 ** rng.uniform(-3.5, -0.3, (1000, 1)) * steps).clip(0, 1)
    y = y[:, : case.objectives]
    truth = {"ideal": y.min(0).tolist(), "worst": y.max(0).tolist()}
    return truth | {"volume": volume(y, truth)}


def volume(y, truth):
    scaled = (y - truth["ideal"]) / np.subtract(truth["worst"], truth["ideal"])
    return moocore.hypervolume(scaled, ref=REFERENCE) if len(y) else 0.0


def shortfall(case, x, truth):
    """The share of the true hypervolume that some points lack, by their true outputs."""
    y = np.array([case(row) for row in x]).reshape(len(x), -1) if len(x) else np.ones((0, 9))
    return 1 - volume(y[undominated(case, y), : case.objectives], truth) / truth["volume"]


def sampler(case, seed):
    rng = np.random.default_rng([seed, 1])
    return lambda x: rng.normal(case(x), case.noise)


def by_krigo(case, seed):
    sample, count = sampler(case, seed), len(case(np.full(case.dimension, 0.5)))
    space, names = (
        {f"x{i}": (0.0, 1.0) for i in range(case.dimension)},
        [f"y{i}" for i in range(count)],
    )
    return kg.pareto(
        lambda **point: dict(zip(names, sample([*point.values()]), strict=True)),
        space,
        objectives=dict.fromkeys(names[: case.objectives], "min"),
        limits=dict.fromkeys(names[case.objectives :], (None, 0)),
        budget=case.budget,
        seed=seed,
    )


def by_optuna(name, case, run, seed):
    import optuna

    def objective(trial):
        y = run([trial.suggest_float(f"x{i}", 0, 1) for i in range(case.dimension)])
        for number, excess in enumerate(y[case.objectives :]):
            trial.set_constraint(str(number), excess)
        return y[: case.objectives].tolist()

    directions = ["minimize"] * case.objectives
    study = optuna.create_study(sampler=optuna_sampler(name, seed), directions=directions)
    study.optimize(objective, n_trials=case.budget)


def by_egobox(case, run, seed):
    import egobox

    limits, initial = (
        len(case(np.full(case.dimension, 0.5))) - case.objectives,
        max(case.dimension + 1, 5),
    )
    optimizer = egobox.Belfegor(
        [[0.0, 1.0]] * case.dimension, n_obj=case.objectives, n_cstr=limits, n_doe=initial
    )
    optimizer.minimize(
        lambda x: np.array([*map(run, x)]), max_iters=case.budget - initial, seed=seed
    )


PEERS = {
    "Optuna GP": partial(by_optuna, "GPSampler"),
    "Optuna TPE": partial(by_optuna, "TPESampler"),
    "egobox": by_egobox,
}


def run_peer(peer, case, truth, seed):
    """The shortfall of its undominated observations, and its seconds for each run."""
    sample, x, y = sampler(case, seed), [], []

    def run(point):
        x.append(np.array(point))
        y.append(sample(point))
        return y[-1]

    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        PEERS[peer](case, run, seed)
    seconds = (time.process_time() - start) / len(x)
    return shortfall(case, np.array(x)[undominated(case, np.array(y))], truth), seconds


def run_krigo(name, truth, seed):
    """The same, and the share of the intervals that hold the true value."""
    case, start = CASES[name], time.process_time()
    points = by_krigo(case, seed).points
    seconds, x = (
        (time.process_time() - start) / case.budget,
        points.iloc[:, : case.dimension].to_numpy(),
    )
    covered = [
        points[f"y{j} low"].iloc[i] <= case(row)[j] <= points[f"y{j} high"].iloc[i]
        for i, row in enumerate(x)
        for j in range(case.objectives)
        if f"y{j} low" in points
    ]
    return shortfall(case, x, truth), seconds, np.mean(covered) if covered else np.nan


def fill(cache, cases, seeds):
    cache["versions"] = {name: version(name) for name in ("optuna", "torch", "egobox")}
    for seed, case, peer in ((s, c, p) for s in seeds for c in cases for p in PEERS):
        if case.name not in cache:
            cache[case.name] = {"truth": true_front(case)}
        if len(runs := cache[case.name].setdefault(peer, [])) == seed:
            found = run_peer(peer, case, cache[case.name]["truth"], seed)
            runs.append([float(f"{each:.4g}") for each in found])
            CACHE.write_text(json.dumps(cache, separators=(",", ":")) + "\n")
            print_row(case.name, peer, seed, *runs[-1])


def compare(cache, cases, seeds):
    print_header("problem", "variables", "objectives", "runs", "krigo", *PEERS, "intervals cover")
    table = []
    for case in cases:
        *ours, covered = over_seeds(
            partial(run_krigo, case.name, cache[case.name]["truth"]), seeds
        ).T
        rows = [np.transpose(ours), *(cache[case.name][peer][: len(seeds)] for peer in PEERS)]
        table.append([np.median(own, 0) for own in rows])
        sizes = case.dimension, case.objectives, case.budget
        shown = f"{np.nanmean(covered):.0%}" if np.isfinite(covered).any() else ""
        print_row(case.name, *sizes, *(f"{own[0]:.2g}" for own in table[-1]), shown)
    ratios = np.array(table)[:, :1] / np.array(table)[:, 1:]
    print()
    print_header("krigo over", "shortfall", "level or ahead on", "CPU")
    for peer, own in zip(PEERS, ratios.swapaxes(0, 1), strict=True):
        lack, cpu = np.exp(np.log(own).mean(0))
        print_row(peer, f"{lack:.2f}", f"{(own[:, 0] <= LEVEL).sum()} of {len(own)}", f"{cpu:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(HALVES), help="names, or a half")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--fill", action="store_true")
    args = parser.parse_args()
    use_one_thread()
    cases = [case for name in args.problems for case in HALVES.get(name) or [CASES[name]]]
    cache = json.loads(CACHE.read_text()) if CACHE.exists() else {}
    (fill if args.fill else compare)(cache, cases, range(args.seeds))
    print_setting()


if __name__ == "__main__":
    main()
