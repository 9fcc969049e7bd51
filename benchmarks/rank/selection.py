"""Ranking without inputs, beside the classic procedures: python -m benchmarks.rank.selection"""

import argparse
import math
import resource
import time
from functools import partial

import numpy as np

import krigo as kg
from benchmarks.harness import mean_and_error, over_seeds, print_header, print_row, print_setting
from benchmarks.rank.flow_line import throughputs

ALPHA, DELTA, FIRST_STAGE = 0.05, 0.1, 20
FLOW_BUDGET, FLOW_NOISE = 65_000, 0.12


def on_the_margin(k):
    return np.append(np.full(k - 1, 1.0001 * DELTA), 0.0)


def normal(rng, n):
    return rng.normal(size=n)


def skewed(rng, n):
    return rng.exponential(size=n) - 1


# The means, the sd of each, and the law of the noise. The lowest mean wins.
DEVELOPMENT = {
    "12 on the margin": (on_the_margin(12), 0.3, normal),
    "2 on the margin": (on_the_margin(2), 1.0, normal),
    "12 on the margin, loud": (on_the_margin(12), 1.5, normal),
    "2 on the margin, quiet": (on_the_margin(2), 0.8, normal),
    "12 on the margin, quiet": (on_the_margin(12), 0.2, normal),
    "100 spread out": (np.linspace(0, 6, 100), 1.0, normal),
}
HELD_OUT = {
    "40 on the margin": (on_the_margin(40), 0.5, normal),
    "6 on the margin, the best loudest": (on_the_margin(6), np.linspace(0.2, 1, 6), normal),
    "8 on the margin, skewed": (on_the_margin(8), 0.6, skewed),
    "60 spread out, unequal noise": (
        4 * np.linspace(0, 1, 60) ** 0.7,
        np.resize([0.5, 1, 2], 60),
        normal,
    ),
}
FIELDS = DEVELOPMENT | HELD_OUT


def sample(mean, sd, noise, rng, replicates):
    return mean + sd * noise(rng, replicates)


def simulators(means, sds, noise):
    each = enumerate(zip(means, np.broadcast_to(sds, len(means)), strict=True))
    return {i: partial(sample, mean, sd, noise) for i, (mean, sd) in each}


def kim_nelson(means, sds, noise, rng):
    """The fully sequential procedure of Kim and Nelson (2001): its pick, and its samples."""
    k, sds = len(means), np.broadcast_to(sds, len(means))
    first = means[:, None] + sds[:, None] * noise(rng, (k, FIRST_STAGE))
    h2 = (FIRST_STAGE - 1) * ((2 * ALPHA / (k - 1)) ** (-2 / (FIRST_STAGE - 1)) - 1)
    reach = h2 * (first[:, None] - first).var(2, ddof=1) / (2 * DELTA)
    alive, total, count, spent = np.arange(k), first.sum(1), FIRST_STAGE, first.size
    while True:
        stays = (total[:, None] - total <= np.maximum(0, reach - count * DELTA / 2)).all(1)
        if not stays.all():
            alive, total, reach = alive[stays], total[stays], reach[np.ix_(stays, stays)]
        if len(alive) == 1:
            return alive[0], spent
        total += means[alive] + sds[alive] * noise(rng, len(alive))
        count, spent = count + 1, spent + len(alive)


def with_confidence(name, seed):
    means, options = FIELDS[name][0], {"confidence": 1 - ALPHA, "indifference": DELTA}
    pick = kg.rank(simulators(*FIELDS[name]), seed=seed, **options)
    theirs, spent = kim_nelson(*FIELDS[name], np.random.default_rng(seed))
    is_good = means <= means.min() + DELTA
    return is_good[pick.best], pick.samples, is_good[theirs], spent


def halving(means, sds, rng):
    """Sequential halving (Karnin, Koren and Somekh, 2013), keeping earlier rounds' samples."""
    alive, total, count = np.arange(len(means)), np.zeros(len(means)), 0
    rounds, left = math.ceil(math.log2(len(means))), FLOW_BUDGET
    for remaining in range(rounds, 0, -1):
        n = left // (remaining * len(alive))
        total[alive] += rng.normal(n * means[alive], math.sqrt(n) * sds[alive])
        count, left = count + n, left - n * len(alive)
        alive = alive[np.argsort(total[alive])[: math.ceil(len(alive) / 2)]]
    return alive[0]


def ocba(means, sds, rng, first=3, step=200):
    """Optimal computing budget allocation (Chen et al., 2000), told the true noise."""
    count = np.full(len(means), first)
    total = rng.normal(first * means, math.sqrt(first) * sds)
    while (left := FLOW_BUDGET - count.sum()) > 0:
        gap = total / count - (total / count).min()
        share = np.where(gap > 0, sds / np.maximum(gap, 1e-9), 0) ** 2
        share[gap.argmin()] = sds[gap.argmin()] * np.linalg.norm(share / sds)
        lacking = (share / share.sum() * (count.sum() + step) - count).clip(0)
        more = rng.multinomial(min(step, left), lacking / lacking.sum())
        total, count = total + rng.normal(more * means, np.sqrt(more) * sds), count + more
    return (total / count).argmin()


def on_the_flow_line(seed):
    means, start = -throughputs(), time.process_time()
    pick = kg.rank(simulators(means, -FLOW_NOISE * means, normal), budget=FLOW_BUDGET, seed=seed)
    best, stated, seconds = pick.best, pick.expected_loss, time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return means[best] - means.min(), stated, seconds, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fields", nargs="*", default=list(FIELDS))
    parser.add_argument("--runs", type=int, default=1000, help="of each field")
    parser.add_argument("--flow-runs", type=int, default=150)
    args = parser.parse_args()
    print_header("field", "right", "samples", "KN right", "KN samples", "ratio")
    for name in args.fields * bool(args.runs):
        right, ours, their_right, theirs = over_seeds(
            partial(with_confidence, name), range(args.runs)
        ).mean(0)
        figures = f"{right:.1%}", f"{ours:,.0f}", f"{their_right:.1%}", f"{theirs:,.0f}"
        print_row(name, *figures, f"{ours / theirs:.2f}")
    if args.flow_runs:
        means, rng = -throughputs(), np.random.default_rng(0)
        print(f"\nThe best of {len(means):,} designs has a throughput of {-means.min():.3f}.\n")
        print_header("method", "runs", "shortfall")
        rows = over_seeds(on_the_flow_line, range(1000, 1000 + args.flow_runs))
        shortfalls = {"krigo": rows[:, 0]}
        for name, method in [("OCBA", ocba), ("sequential halving", halving)]:
            picks = [method(means, -FLOW_NOISE * means, rng) for _ in range(400)]
            shortfalls[name] = means[picks] - means.min()
        for name, own in shortfalls.items():
            print_row(name, len(own), "{:.4f} ({:.4f})".format(*mean_and_error(own)))
        _, stated, seconds, _ = rows.mean(0)
        print(f"\nkrigo states {stated:.4f}, in {seconds:.1f} s and {rows[:, 3].max():.0f} MB.")
    print_setting()


if __name__ == "__main__":
    main()
