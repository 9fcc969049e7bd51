"""The default rule beside others: python -m benchmarks.rank.rules"""

import argparse
import time
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

import krigo as kg
from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from benchmarks.rank.suite import SUITE
from krigo.models.stakes import shortfall


def levi(candidates):
    """Pearce and Branke's local expected value of information."""
    change = np.sqrt(candidates.variance - candidates.next_variance) + 1e-150
    return shortfall(candidates.gap, change)


class ContextualOCBA:
    """GP-C-OCBA of Cakmak, Wang, Gao and Zhou. It watches the simulators to know the samples."""

    def __init__(self, problem):
        space = kg.Space(problem.space)
        self.sites = [([], []) for _ in problem.simulators]

        def watched(simulator, x, sizes):
            def simulate(rng, replicates, **point):
                x.append(space.encode_point(point))
                sizes.append(replicates)
                return simulator(**point, rng=rng, replicates=replicates)

            return simulate

        each = zip(problem.simulators.items(), self.sites, strict=True)
        self.simulators = {name: watched(simulator, *own) for (name, simulator), own in each}

    def __call__(self, candidates):
        mean, variance = candidates.mean, candidates.variance + 1e-300
        leaders, points = mean.argmin(0), np.arange(mean.shape[1])
        rate = (mean - mean.min(0)) ** 2 / (variance + variance[leaders, points])
        rate[leaders, points] = np.inf
        rival, point = np.unravel_index(rate.argmin(), rate.shape)
        near = [np.exp(-2 * cdist(candidates.x[[point]], x)[0]) @ n for x, n in self.sites]
        psi, leader = near / variance[:, point], leaders[point]
        score = np.zeros(mean.shape)
        score[leader if 2 * psi[leader] < psi.sum() else rival, point] = 1
        return score


RULES = {
    "krigo": "integrated",
    "Gap-SUR": "gap-sur",
    "LEVI": levi,
    "GP-C-OCBA": None,
    "uniform": "uniform",
    "Gap-SUR, plain GP": "gap-sur",
}
# Every other rule runs on krigo's default models.
MODELS = {"Gap-SUR, plain GP": kg.GP(bends=False, link="identity")}


def run(name, rule, seed):
    problem = SUITE[name][0]
    chosen = RULES[rule] or ContextualOCBA(problem)
    simulators = getattr(chosen, "simulators", problem.simulators)
    start = time.process_time()
    # On one seed, most of these problems' noise would cancel altogether.
    options = {"rule": chosen, "models": MODELS.get(rule), "paired": False}
    ranking = kg.rank(simulators, problem.space, budget=problem.budget, seed=seed, **options)
    expected = ranking.expected_loss
    seconds = time.process_time() - start
    return problem.true_loss(ranking), expected, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=SUITE, default=list(SUITE))
    parser.add_argument("--rules", nargs="*", choices=list(RULES)[1:], default=list(RULES)[1:])
    parser.add_argument("--processes", type=int)
    args = parser.parse_args()
    rules, losses = ["krigo", *args.rules], []
    print_header(
        "problem", "alternatives", "inputs", "budget", "seeds", *rules, "true / expected", "CPU, s"
    )
    for name in args.problems:
        problem, seeds = SUITE[name]
        means = [
            over_seeds(partial(run, name, rule), range(seeds), args.processes).mean(0)
            for rule in rules
        ]
        losses.append([mean[0] for mean in means])
        true, expected, seconds = means[0]
        size = len(problem.simulators), len(problem.space), f"{problem.budget:,}", seeds
        print_row(
            name,
            *size,
            *(f"{loss:.3g}" for loss in losses[-1]),
            f"{true / expected:.2f}",
            f"{seconds:.2g}",
        )
    logs = np.log(losses).mean(0)
    print_row(
        "ours over theirs",
        *[""] * 5,
        *(f"{np.exp(logs[0] - other):.2f}" for other in logs[1:]),
        "",
        "",
    )
    print(
        "\nMean true loss. The last row is a geometric mean, and the last two columns are krigo's."
    )
    print_setting()


if __name__ == "__main__":
    main()
