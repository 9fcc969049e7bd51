"""The loss of `rank` with a cheap level or an earlier study, over that of the last level alone.

    python -m benchmarks.fidelity.ranking [--seeds 10]

Each seed draws three smooth surfaces. The useful level adds a constant and a tenth of another such
draw to each. The misleading one also gives each alternative the next one's surface. A cheap sample
costs a twentieth, and an earlier study has ten times the samples.
"""

import argparse
from functools import partial

import numpy as np

import krigo as kg
from benchmarks.fidelity.__main__ import WAYS, typical
from benchmarks.harness import over_seeds, print_header, print_row, print_setting

NAMES = ["a", "b", "c"]
# The inputs, the noise's sd, and the samples that the budget would buy at the last level.
PROBLEMS = [(2, 0.5, 150), (2, 2.0, 3000), (5, 0.3, 200)]


def surfaces(rng, dimension):
    waves = rng.normal(0, 5 / dimension**0.5, (len(NAMES), dimension, 40))
    phases = rng.uniform(0, 2 * np.pi, (len(NAMES), 1, 40))
    return lambda x: np.cos(x @ waves + phases).sum(2) / 20**0.5


def loss(dimension, noise, samples, way, seed):
    """With the stated loss, and the share of the intervals that hold the means."""
    rng, names = np.random.default_rng([seed, 3]), [f"x{i}" for i in range(dimension)]
    truth, error = surfaces(rng, dimension), surfaces(rng, dimension)

    def simulate(i, rng, replicates, level="fine", **point):
        x = np.array([[point[name] for name in names]])
        mean = truth(x)[i]
        if level == "coarse":
            mean = truth(x)[i - way.startswith("misleading")] + 0.5 + 0.1 * error(x)[i]
        return mean + noise * rng.normal(size=(len(NAMES), replicates))[i]

    def simulators(**fixed):
        return {name: partial(simulate, i, **fixed) for i, name in enumerate(NAMES)}

    space, options = dict.fromkeys(names, (0.0, 1.0)), {"budget": samples}
    if way.endswith("level"):
        options = {"budget": 20 * samples, "fidelity": {"level": {"coarse": 1, "fine": 20}}}
    elif way.endswith("study"):
        earlier = kg.rank(simulators(level="coarse"), space, budget=10 * samples, seed=seed + 1000)
        options["past"] = earlier.trials.drop(columns="id").assign(level="coarse")
        options["fidelity"] = {"level": {"coarse": None, "fine": 1}}
    ranking = kg.rank(simulators(), space, seed=seed, **options)
    x = rng.random((4000, dimension))
    points, means = dict(zip(names, x.T, strict=True)), truth(x)
    chosen = np.searchsorted(NAMES, ranking.choose(points))
    mean, sd = ranking.predict(points).to_numpy().reshape(len(x), -1, 2).T
    real = np.mean(means[chosen, np.arange(len(x))] - means.min(0))
    return real, ranking.expected_loss, np.mean(abs(mean - means) < 1.645 * sd)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    run = partial(over_seeds, seeds=range(arguments.seeds), processes=arguments.processes)
    print_header("inputs, noise, samples", "way", "loss", "true/stated", "intervals cover")
    for problem in PROBLEMS:
        alone = run(partial(loss, *problem, "alone"))
        for way in ["alone", *WAYS]:
            real, stated, cover = (alone if way == "alone" else run(partial(loss, *problem, way))).T
            ratio, truth = typical(real) / typical(alone[:, 0]), real.sum() / stated.sum()
            print_row(problem, way, f"{ratio:.2f}", f"{truth:.2f}", f"{cover.mean():.0%}")
    print_setting()


if __name__ == "__main__":
    main()
