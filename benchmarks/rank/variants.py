"""`rank` on variants of one system: python -m benchmarks.rank.variants [development|held-out|names]

Its loss is compared with those of the previous release and of two plain tools, which are kept in
cache/variants.json. `--record plain` measures the tools again. `--record release` measures the
default of whichever krigo is imported, so run it with commit f45648b installed.
"""

import argparse
import json
import time
from functools import cache, partial, wraps
from inspect import signature
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
from scipy.special import eval_legendre
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import TweedieRegressor
from threadpoolctl import threadpool_limits

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from benchmarks.rank.variants_suite import CASES, DEVELOPMENT, HELD_OUT, rows

CACHE = Path(__file__).parents[1] / "cache" / "variants.json"
HALVES = {"development": DEVELOPMENT, "held-out": HELD_OUT}
PAIRING = {"default": {}, "true": {"paired": True}, "false": {"paired": False}}
FOLDS = 4
MOST_TERMS = 700


def timed(simulate, seconds):
    @wraps(simulate)
    def call(**arguments):
        start = time.process_time()
        samples = simulate(**arguments)
        seconds.append(time.process_time() - start)
        return samples

    return call


def means_and_sds(frame):
    return (frame.xs(part, axis=1, level=1).to_numpy() for part in ("mean", "sd"))


@threadpool_limits.wrap(1)
def run(name, options, seed):
    case, simulating, start = CASES[name], [], time.process_time()
    simulators = {key: timed(simulate, simulating) for key, simulate in case.simulators.items()}
    ranking = kg.rank(simulators, case.space, seed=seed, **options)
    stated, seconds = ranking.expected_loss, time.process_time() - start - sum(simulating)
    truth, each = case.truth, np.arange(len(case.truth))
    chosen = np.array([*map(list(case.plans).index, ranking.choose(case.points))])
    mean, sd = means_and_sds(ranking.predict(case.points))
    # An alternative without noise has an sd of 0, and a mean that is right but for rounding.
    covered = (abs(mean - truth) <= 1.645 * sd + 1e-9)[each, chosen]
    gap, sd = means_and_sds(ranking.gaps(case.points))
    second = np.where(np.arange(len(case.plans)) == chosen[:, None], np.inf, gap).argmin(1)
    gap_covered = (abs(gap - truth + truth[each, chosen, None]) <= 1.645 * sd)[each, second]
    return case.loss(chosen), stated, covered.mean(), gap_covered.mean(), ranking.samples, seconds


def even_design(case, seed):
    """Sobol points, with one sample of every alternative at each, on one seed."""
    points = case.design(case.budget // len(case.plans), seed)
    seeds = np.random.default_rng(seed).integers(2**31, size=case.budget // len(case.plans))
    takes = signature(case.simulate).parameters

    def sample(simulate, point, seed):
        extras = {"rng": np.random.default_rng(seed), "seed": seed, "replicates": 1}
        return np.ravel(simulate(**point, **{k: v for k, v in extras.items() if k in takes}))[0]

    runs = zip(rows(points), seeds.tolist(), strict=True)
    return points, np.array([[sample(f, *run) for f in case.simulators.values()] for run in runs])


def encoded(case, points):
    """The inputs in [−1, 1], with a column for each choice but the first."""
    columns = []
    for name, span in case.space.items():
        if isinstance(span, kg.Choice):
            columns += [points[name] == value for value in span.values[1:]]
        else:
            columns.append((points[name] - span[0]) / (span[1] - span[0]))
    return 2.0 * np.column_stack(columns) - 1


def stacked(x, count):
    """A row for each point and alternative, with the alternative's place in the last column."""
    return np.column_stack([x.repeat(count, 0), np.tile(np.arange(count), len(x))])


def centred(y):
    return y - y.mean(-1, keepdims=True)


def polynomial(x, degree, decay):
    """Products of Legendre polynomials, scaled so that a penalty bears most on high degrees."""
    each = [(2 * n + 1) ** 0.5 * decay**n * eval_legendre(n, x.T) for n in range(degree + 1)]
    terms = [np.ones(len(x))]
    for total in range(1, degree + 1):
        for inputs in combinations_with_replacement(range(x.shape[1]), total):
            terms.append(np.prod([each[inputs.count(j)][j] for j in set(inputs)], 0))
    return np.column_stack(terms)


def regression(x, y, new, terms, penalty, decay, power):
    """A log link on terms common to all plus each one's own, or with the number as an input.

    `terms` gives the two degrees. A number enters as its place in the list. A `power` of 1 is
    Poisson's, and 1.9 is nearly a gamma regression that allows zeros.
    """
    count, (common, own) = y.shape[1], terms

    def features(x):
        if own == "number":
            table = stacked(x, count)
            table[:, -1] = 2 * table[:, -1] / (count - 1) - 1
            return polynomial(table, common, decay)
        shared = polynomial(x, common, decay).repeat(count, 0)
        return np.hstack([shared, np.kron(polynomial(x, own, decay), centred(np.eye(count)))])

    if features(x[:1]).shape[1] > MOST_TERMS:
        return np.full((1, len(new), count), np.inf)
    model = TweedieRegressor(power=power, link="log", alpha=penalty, solver="newton-cholesky")
    model.fit(features(x), y.ravel() / y.mean())
    return y.mean() * model.predict(features(new)).reshape(1, -1, count)


def trees(x, y, new, form, leaves, least):
    """Boosted trees, after every tenth round. All forms but "levels" fit differences."""
    count = y.shape[1]
    boost = partial(
        HistGradientBoostingRegressor,
        learning_rate=0.1,
        max_iter=200,
        max_leaf_nodes=leaves,
        min_samples_leaf=least,
        max_bins=64,
        early_stopping=False,
    )

    def stages(model, new):
        return np.array(list(model.staged_predict(new))[9::10])

    if form == "apart":
        return np.stack([stages(boost().fit(x, column), new) for column in centred(y).T], -1)
    model = boost(
        loss="poisson" if form == "levels" else "squared_error",
        categorical_features=None if form == "number" else [x.shape[1]],
    )
    model.fit(stacked(x, count), (y if form == "levels" else centred(y)).ravel())
    return stages(model, stacked(new, count)).reshape(-1, len(new), count)


def tuned(tool, x, y, new, **grid):
    """The tool's choices at `new`, with each setting in turn chosen by cross-validation.

    A tool predicts at one or more stages. The score is the squared relative error of the
    differences between alternatives, since only those decide, and costly ones count for less.
    """
    (first,) = regression(x, y, x, (2, 2), 1e-3, 0.3, 1.9)
    weights = first.min(1, keepdims=True) ** 2 / first**4
    folds = np.array_split(np.arange(len(x)), FOLDS)

    @cache
    def errors(settings):
        fit = partial(tool, **dict(zip(grid, settings, strict=True)))
        held = np.hstack([fit(np.delete(x, f, 0), np.delete(y, f, 0), x[f]) for f in folds])
        if not np.isfinite(held).all():
            return [np.inf]
        shared = (weights * (held - y)).sum(2, keepdims=True) / weights.sum(1, keepdims=True)
        return (weights * (held - y - shared) ** 2).mean((1, 2))

    best = tuple(values[0] for values in grid.values())
    for i, values in 2 * list(enumerate(grid.values())):
        tried = [(*best[:i], value, *best[i + 1 :]) for value in values]
        best = min(tried, key=lambda settings: min(errors(settings)))
    stages = tool(x, y, new, **dict(zip(grid, best, strict=True)))
    return stages[np.argmin(errors(best))].argmin(1)


@threadpool_limits.wrap(1)
def run_plain(name, seed):
    case = CASES[name]
    points, y = even_design(case, seed)
    data = encoded(case, points), y, encoded(case, case.points)
    numbered = not isinstance(next(iter(case.plans)), str)
    terms = [(2, 2), (1, 1), (2, 1), (3, 1), (3, 2), (3, 3), (4, 4)]
    terms += [(degree, "number") for degree in (2, 3, 4, 5)] * numbered
    penalties = [1e-3, 1e-5, 1e-4, 3e-4, 3e-3, 0.01, 0.03, 0.1]
    linear = {"terms": terms, "penalty": penalties, "decay": [0.3, 0.15, 0.6], "power": [1.9, 1]}
    forms = ["together", "apart", "levels"] + ["number"] * numbered
    boosted = {"form": forms, "leaves": [8, 4, 24], "least": [20, 60]}
    return case.loss(tuned(regression, *data, **linear)), case.loss(tuned(trees, *data, **boosted))


def recorded():
    return json.loads(CACHE.read_text()) if CACHE.exists() else {}


def record(what, cases, repeat):
    for case in cases:
        if what == "plain":
            results = repeat(partial(run_plain, case.name))
            losses = {"regression": results[:, 0], "trees": results[:, 1]}
        else:
            losses = {"release": repeat(partial(run, case.name, {"budget": case.budget}))[:, 0]}
        kept = recorded()
        for tool, each in losses.items():
            kept.setdefault(case.name, {})[tool] = [float(f"{loss:.4g}") for loss in each]
            print(f"{case.name}, {tool}: {each.mean():.3g}", flush=True)
        CACHE.write_text(json.dumps(kept, indent=1, sort_keys=True) + "\n")


def yardsticks(case, stop):
    """What to divide the loss by. The others were measured at the budget only."""
    if stop == "tolerance":
        return {"tolerance": case.tolerance}
    kept = recorded().get(case.name, {})
    release, *plain = (np.mean(kept.get(k, np.nan)) for k in ("release", "regression", "trees"))
    return {"release": release, "best plain tool": min(plain)}


def report(stop, options, cases, repeat):
    def show(name, true, honesty, covered, gap_covered, samples, seconds, *ratios):
        print_row(
            *(name, f"{true:.3g}", f"{honesty:.2f}", f"{covered:.0%}", f"{gap_covered:.0%}"),
            *(f"{samples:,.0f}", f"{seconds:.1f}", *(f"{ratio:.2f}" for ratio in ratios)),
        )

    print(f"\nStopping at the {stop}\n")
    print_header(
        *("problem", "true loss", "true / stated", "90% intervals cover", "of the gap"),
        *("samples", "CPU, s", *(f"loss / {name}" for name in yardsticks(cases[0], stop))),
    )
    table = []
    for case in cases:
        results = repeat(partial(run, case.name, options | {stop: getattr(case, stop)}))
        true, stated, *rest = results.mean(0)
        ratios = [true / loss for loss in yardsticks(case, stop).values()]
        table.append([true, true / stated, *rest, *ratios])
        show(case.name, *table[-1])
    show("geometric mean", *gmean(table))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=["development"], help="names, or a half")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--stops", nargs="+", choices=["budget", "tolerance"], default=["budget"])
    parser.add_argument("--paired", choices=PAIRING, default="default")
    parser.add_argument("--record", choices=["plain", "release"])
    parser.add_argument("--processes", type=int, help="by default one for each core")
    args = parser.parse_args()
    cases = [case for name in args.problems for case in HALVES.get(name) or [CASES[name]]]
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    repeat = partial(over_seeds, seeds=seeds, processes=args.processes)
    if args.record:
        record(args.record, cases, repeat)
        return
    for stop in args.stops:
        report(stop, PAIRING[args.paired], cases, repeat)
    print_setting("simpy", "scikit-learn")


if __name__ == "__main__":
    main()
