"""The CPU of a tell and an ask in six variables: python -m benchmarks.minimize.speed

Everyone starts from the same random observations of Hartmann-6, on one thread. The peers need
`pip install -e ".[benchmark]"`; `--peers` with no names leaves them out.
"""

import argparse
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import krigo as kg
from benchmarks.harness import print_header, print_row, print_setting
from benchmarks.peers import PEERS, botorch_proposal, optuna_study, use_one_thread

PROBLEM = kg.problems.hartmann6()
# A peer that is this many times slower than the fastest peer is left out at larger sizes.
HOPELESS = 5


def named(point):
    return dict(zip(PROBLEM.space, map(float, point), strict=True))


def observations(count):
    x = np.random.default_rng(0).random((count, len(PROBLEM.space)))
    return x, np.array([PROBLEM.truth(**named(point)) for point in x])


def krigo_step(x, y):
    study = kg.Study(PROBLEM.space, kg.Minimize(), seed=0)
    study.add_table(dict(zip(PROBLEM.space, x.T, strict=True)) | {"value": y})

    def step():
        trial = study.ask()
        study.tell(trial, PROBLEM.truth(**trial.params))

    return step


def optuna_step(x, y):
    import optuna

    study = optuna_study("GPSampler", seed=0)
    space = dict.fromkeys(PROBLEM.space, optuna.distributions.FloatDistribution(0, 1))
    for point, value in zip(x, y, strict=True):
        study.add_trial(optuna.create_trial(params=named(point), distributions=space, value=value))

    def step():
        trial = study.ask(space)
        study.tell(trial, PROBLEM.truth(**trial.params))

    return step


def stateless_step(propose, x, y):
    points, values = list(x), list(y)

    def step():
        points.append(propose(np.array(points), np.array(values)[:, None]))
        values.append(PROBLEM.truth(**named(points[-1])))

    return step


def egobox_step(x, y):
    import egobox as egx

    optimizer = egx.Egor([[0.0, 1.0]] * x.shape[1], seed=0)
    return stateless_step(lambda x, y: optimizer.suggest(x, y)[0], x, y)


def botorch_step(x, y):
    return stateless_step(botorch_proposal, x, y)


STEPS = {"optuna-gp": optuna_step, "egobox": egobox_step, "botorch": botorch_step}


def mean_seconds(step, count):
    start = time.process_time()
    for _ in range(count):
        step()
    return (time.process_time() - start) / count


def our_seconds(size):
    # The costliest refits come four times in each doubling. One whole period between them, the one
    # that holds this size, counts every kind of step at its true frequency.
    period = 2 ** (size.bit_length() - 3)
    # A long period is cut to the steps that end in that refit, which can only overstate its share.
    steps = min(period, 128)
    step = krigo_step(*observations((size // period + 1) * period - steps))
    step()
    return mean_seconds(step, steps)


def peer_seconds(peer, size):
    STEPS[peer](*observations(20))()  # imports and other first-call costs
    step = STEPS[peer](*observations(size))
    if peer == "optuna-gp":
        step()  # its later fits start from this one
    return mean_seconds(step, 3 if size <= 300 else 1)


def our_seconds_and_megabytes(size):
    return our_seconds(size), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def print_table(sizes, peers):
    print_header("observations", "krigo", *(PEERS[p].title for p in peers), "fastest peer / krigo")
    running = peers
    for size in sizes:
        ours = our_seconds(size)
        with warnings.catch_warnings(action="ignore"):
            theirs = {peer: peer_seconds(peer, size) for peer in running}
        fastest = min(theirs.values(), default=0)
        cells = [f"{theirs[peer]:.3g}" if peer in theirs else "not run" for peer in peers]
        print_row(f"{size:,}", f"{ours:.3g}", *cells, f"{fastest / ours:.1f}" if theirs else "")
        running = [peer for peer in running if size < 300 or theirs[peer] < HOPELESS * fastest]
    print("\nCPU seconds for one tell and ask. egobox's is `suggest`, which keeps no state.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="*", type=int, default=[50, 300, 1000])
    parser.add_argument("--peers", nargs="*", choices=STEPS, default=list(STEPS))
    parser.add_argument("--large", type=int, default=5000, help="krigo's own size; 0 skips it")
    args = parser.parse_args()
    use_one_thread()
    if args.large:
        # First, and in a process of its own, so that the peak memory owes nothing to the peers.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, peak = pool.submit(our_seconds_and_megabytes, args.large).result()
        print(f"At {args.large:,} observations: {seconds:.3g} s a step, {peak:.0f} MB at most.\n")
    print_table(args.sizes, args.peers)
    print_setting(*sorted({package for peer in args.peers for package in PEERS[peer].packages}))


if __name__ == "__main__":
    main()
