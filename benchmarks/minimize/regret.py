"""The regret of `minimize` beside its peers': python -m benchmarks.minimize.regret

krigo runs afresh, and the peers' regrets are read from benchmarks/cache. With --fill, the runs
that the cache lacks are made instead, which needs `pip install -e ".[benchmark]"`.
"""

import argparse
import json
import math
import time
import warnings
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from benchmarks.minimize.suite import KINDS, SUITE
from benchmarks.peers import NOTES, PEERS, Runs, use_one_thread

CACHE = Path(__file__).parents[1] / "cache"
IMAGE = Path(__file__).parents[2] / "docs" / "images" / "optimize-convergence.png"
FLOOR = 1e-6
LEVEL = 1.25


def read_cache(peer):
    """The versions used, and by problem and seed, the [run, regret] pairs where regret changes."""
    path = CACHE / f"{peer}.json"
    return json.loads(path.read_text()) if path.exists() else {"versions": {}, "curves": {}}


def write_cache(peer, cache):
    CACHE.mkdir(exist_ok=True)
    draft = CACHE / f"{peer}.draft"
    draft.write_text(json.dumps(cache, separators=(",", ":")) + "\n")
    draft.replace(CACHE / f"{peer}.json")


def pack(curve):
    rounded = [float(f"{regret:.4g}") for regret in curve]
    return [[run, r] for run, r in enumerate(rounded) if run == 0 or r != rounded[run - 1]]


def unpack(changes, budget):
    runs, regrets = zip(*changes, strict=True)
    return np.repeat(regrets, np.diff([*runs, budget]))


def fill(peers, names, seeds):
    caches = {peer: read_cache(peer) for peer in peers}
    for peer, cache in caches.items():
        versions = {package: version(package) for package in PEERS[peer].packages}
        if cache["curves"] and cache["versions"] != versions:
            raise SystemExit(
                f"{peer}.json is from {cache['versions']}: delete it to use {versions}"
            )
        cache["versions"] = versions
    for seed, peer, name in ((s, p, n) for s in seeds for p in peers for n in names):
        curves = caches[peer]["curves"].setdefault(name, {})
        if str(seed) not in curves:
            start = time.process_time()
            curve = PEERS[peer].curve(SUITE[name], seed)
            curves[str(seed)] = pack(curve)
            write_cache(peer, caches[peer])
            print_row(peer, name, seed, f"{curve[-1]:.2g}", f"{time.process_time() - start:.1f} s")


def cached_curves(peer, names):
    curves = read_cache(peer)["curves"]
    return {
        name: np.array([unpack(changes, SUITE[name].budget) for changes in curves[name].values()])
        for name in names
        if curves.get(name)
    }


def our_curve(name, seed):
    problem = SUITE[name]
    runs = Runs(problem, seed)
    warnings.filterwarnings("ignore", "nothing has succeeded yet")
    best = kg.minimize(runs, problem.space, budget=problem.budget, limits=problem.limits, seed=seed)
    return [*runs.curve()[:-1], problem.regret(best.params)]


def median_curve(curves):
    return np.maximum(np.median(curves, axis=0), FLOOR)


def print_regrets(results):
    seeds = {who: max(map(len, curves.values())) for who, curves in results.items()}

    def cell(who, name):
        if (curves := results[who].get(name)) is None:
            return ""
        return f"{median_curve(curves)[-1]:.2g}" + f" ({len(curves)})" * (len(curves) < seeds[who])

    print_header("problem", "kind", "variables", "budget", *(f"{w} ({seeds[w]})" for w in results))
    for kind, group in KINDS.items():
        for problem in group:
            if problem.name in results["krigo"]:
                cells = [cell(who, problem.name) for who in results]
                print_row(problem.name, kind, len(problem.space), problem.budget, *cells)
    print(f"\nMedian final regret, floored at {FLOOR}, with the number of seeds in brackets.\n")


def print_comparison(ours, theirs):
    print_header("peer", "problems", "our regret over theirs", "level or ahead")
    for who, curves in theirs.items():
        ratios = np.array([median_curve(ours[n])[-1] / median_curve(curves[n])[-1] for n in curves])
        mean = np.exp(np.log(ratios).mean())
        print_row(who, len(ratios), f"{mean:.2g}", f"{np.mean(ratios <= LEVEL):.0%}")
    print(f"\nA geometric mean over problems. Level means within a factor of {LEVEL}.\n")


def save_plot(results, path):
    names = list(results["krigo"])
    columns = min(5, len(names))
    rows = math.ceil(len(names) / columns)
    figure = Figure(figsize=(max(7, 3 * columns), 2.4 * rows + 0.6), layout="constrained")
    lines = {}
    for place, name in enumerate(names, start=1):
        ax = figure.add_subplot(rows, columns, place, title=name, yscale="log")
        for colour, (who, curves) in enumerate(results.items()):
            if name in curves:
                regret = median_curve(curves[name])
                style = {"color": f"C{colour}", "linewidth": 2.2 if who == "krigo" else 1.1}
                (lines[who],) = ax.step(np.arange(len(regret)) + 1, regret, where="post", **style)
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=len(lines))
    figure.supxlabel("runs")
    figure.supylabel("median regret")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--problems", nargs="+", choices=[*KINDS, *SUITE], metavar="NAME", help="names or kinds")
    add("--most-variables", type=int, default=math.inf, help="leave out larger problems")
    add("--seeds", type=int, default=5, help="how many")
    add("--first-seed", type=int, default=0)
    add("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    add("--processes", type=int, help="for krigo's runs")
    add("--plot", nargs="?", type=Path, const=IMAGE, help="save the convergence plots")
    add("--fill", action="store_true", help="run the peers, and not krigo")
    return parser.parse_args()


def main():
    args = parse_arguments()
    use_one_thread()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    names = [
        problem.name
        for kind, group in KINDS.items()
        for problem in group
        if {kind, problem.name} & set(args.problems or KINDS)
        and len(problem.space) <= args.most_variables
    ]
    if args.fill:
        fill(args.peers, names, seeds)
        return
    ours = {name: over_seeds(partial(our_curve, name), seeds, args.processes) for name in names}
    theirs = {PEERS[p].title: curves for p in args.peers if (curves := cached_curves(p, names))}
    print_regrets({"krigo": ours} | theirs)
    print_comparison(ours, theirs)
    print(NOTES)
    versions = {f"{n} {v}" for peer in args.peers for n, v in read_cache(peer)["versions"].items()}
    print(f"\nCached with {', '.join(sorted(versions))}.")
    print_setting("scikit-learn")
    if args.plot:
        save_plot({"krigo": ours} | theirs, args.plot)


if __name__ == "__main__":
    main()
