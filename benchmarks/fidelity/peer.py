"""The regret of BoTorch's multi-fidelity search with the useful level, beside krigo's.

    python -m benchmarks.fidelity.peer [--seeds 3]

On the held-out problems. BoTorch has no loop of its own. This one starts from d + 1 Sobol points
at the last level and 5d at the cheap one, and then takes the best of 1,024 candidates at each level
by multi-fidelity max-value entropy (GIBBON) for its cost. Half of those lie near the best mean.
`SingleTaskMultiFidelityGP` is refitted whenever the runs have grown by a tenth. As in krigo, a
cheap run is weighed at no less than a twentieth. The last run is where the posterior mean is least,
and the answer is the best run at the last level, or under noise that point.
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np
from scipy.stats import qmc

from benchmarks.fidelity.__main__ import regret, typical
from benchmarks.fidelity.suite import PROBLEMS
from benchmarks.harness import over_seeds, print_header, print_row, print_setting


def botorch_regret(problem, seed):
    import torch
    from botorch.acquisition import FixedFeatureAcquisitionFunction, PosteriorMean
    from botorch.acquisition.cost_aware import InverseCostWeightedUtility
    from botorch.acquisition.max_value_entropy_search import qMultiFidelityLowerBoundMaxValueEntropy
    from botorch.acquisition.utils import project_to_target_fidelity
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import AffineFidelityCostModel, SingleTaskMultiFidelityGP
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    truth, d, rng = problem.instance(seed), problem.dimension, np.random.default_rng(seed)
    x, y, cheap = [], [], max(1 / problem.ratio, 0.05)
    utility = InverseCostWeightedUtility(AffineFidelityCostModel({d: 1 - cheap}, cheap))
    project = partial(project_to_target_fidelity, target_fidelities={d: 1.0}, d=d + 1)

    def run(point, level):
        x.append(np.append(point, level))
        y.append([-truth(point, bool(level)) - problem.noise * rng.normal()])

    def least_mean():
        mean = FixedFeatureAcquisitionFunction(PosteriorMean(model), d + 1, [d], [1.0])
        cube = torch.tensor([[0.0] * d, [1.0] * d], dtype=torch.double)
        return optimize_acqf(mean, cube, q=1, num_restarts=5, raw_samples=512)[0][0].numpy()

    for i, point in enumerate(qmc.Sobol(d, seed=seed).random(6 * d + 1)):
        run(point, i <= d)
    fitted, parameters = 0, {}
    while True:
        room = problem.runs - 1 - sum(1 if row[d] else 1 / problem.ratio for row in x)
        data = torch.tensor(np.array(x)), torch.tensor(y)
        model = SingleTaskMultiFidelityGP(*data, data_fidelities=[d])
        model.load_state_dict(parameters, strict=False)
        if len(x) > 1.1 * fitted or room < 1:
            fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
            fitted, parameters, leader = len(x), dict(model.named_parameters()), least_mean()
        if room < 1:
            break
        near = leader + rng.normal(size=(512, d)) * np.geomspace(0.003, 0.3, 512)[:, None]
        points = np.vstack([rng.random((512, d)), near.clip(0, 1)])
        both = torch.tensor(np.vstack([np.insert(points, d, level, 1) for level in (1, 0)]))
        score = qMultiFidelityLowerBoundMaxValueEntropy(
            model.eval(), both[:1024], cost_aware_utility=utility, project=project, num_fantasies=1
        )
        with torch.no_grad():
            *point, level = both[score(both[:, None]).argmax()].numpy()
        run(np.array(point), level)
    run(leader, 1)
    answers = [leader] if problem.noise else [row[:d] for row in x if row[d]]
    return min(truth(each, True) for each in answers) - problem.least


def timed(search, seed):
    start = time.process_time()
    return np.ravel(search(seed))[0], time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    print_header("problem", "krigo", "BoTorch", "krigo's seconds", "BoTorch's")
    for problem in (each for each in PROBLEMS if each.is_held_out):
        searches = partial(regret, problem, "useful level"), partial(botorch_regret, problem)
        seeds = range(arguments.seeds)
        both = [over_seeds(partial(timed, each), seeds, arguments.processes) for each in searches]
        regrets = (f"{typical(each[:, 0]):.2g}" for each in both)
        print_row(problem.name, *regrets, *(f"{each[:, 1].mean():.1f}" for each in both))
    print_setting("botorch")


if __name__ == "__main__":
    main()
