"""What a user would otherwise pick. The results are cached, and new seeds need `openturns`."""

import json
import time
import warnings
from pathlib import Path

import numpy as np
from scipy.special import ndtr
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

CACHE = Path(__file__).parents[1] / "cache" / "explore.json"
MOST_RUNS = 250


def cached(key, compute):
    cache = json.loads(CACHE.read_text()) if CACHE.exists() else {}
    if key not in cache:
        cache[key] = compute()
        rows = (f"{json.dumps(name)}: {json.dumps(row)}" for name, row in sorted(cache.items()))
        CACHE.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    return cache[key]


def active_learning(case, seed):
    """OpenTURNS' U rule on subset sampling, in normal scores: its runs, its error and its CPU.

    It stops once the chances at two sds each side of its model are within 10% of each other.
    """
    import openturns as ot
    from openturns import experimental

    ot.TBB.Disable()
    ot.Log.Show(ot.Log.NONE)
    ot.RandomGenerator.SetSeed(seed)
    d, rng, runs, start = len(case.laws), np.random.default_rng(seed), [], time.process_time()

    def margin(z):
        runs.append(z)
        return [case.function(case.at(ndtr([z]))[:, 0]) + case.noise * rng.normal()]

    function, normal = ot.PythonFunction(d, 1, margin), ot.Normal(d)
    design = ot.LHSExperiment(ot.Normal([0] * d, [2] * d), max(12, 2 * d + 2)).generate()
    kernel = ot.MaternModel([3.0] * d, 2.5)
    kernel.activateNuggetFactor(bool(case.noise))
    basis = ot.ConstantBasisFactory(d).build()
    fitter = ot.GaussianProcessFitter(design, function(design), kernel, basis)
    output = ot.CompositeRandomVector(function, ot.RandomVector(normal))
    sampler = ot.SubsetSampling(ot.ThresholdEvent(output, ot.Less(), 0.0))
    sampler.setMaximumOuterSampling(10)
    sampler.setBlockSize(500)
    rule = experimental.ActiveLearningUFunction(0.0, 2.0)
    search = experimental.ActiveLearningReliabilityAlgorithm(fitter, sampler, rule)
    search.setConvergenceCriterion(search.PROBABILITY_UNCERTAINTY)
    search.setConvergenceCriterionThreshold(0.1)
    search.setMaximumIterations(100)
    try:
        search.run()
    except TypeError:  # its sampler can fail on a variance below 0
        return len(runs), 1.0, round(time.process_time() - start, 1)
    error = search.getResult().getProbabilityEstimate() / case.chance - 1
    return len(runs), round(error, 3), round(time.process_time() - start, 1)


def plain_surface(case, budget, seed, x):
    """A Latin hypercube, and the likelier of two of scikit-learn's GPs: its values at x."""
    rng = np.random.default_rng(seed)
    sites = case.at(qmc.LatinHypercube(len(case.laws), seed=rng).random(budget)).T
    values = case.function(sites.T) + case.noise * rng.normal(size=budget)
    centre, scale, fits = sites.mean(0), sites.std(0), []
    for kind in (RBF, lambda length: Matern(length, nu=2.5)):
        kernel = ConstantKernel() * kind(
            np.full(len(centre), 0.5 * len(centre) ** 0.5)
        ) + WhiteKernel(1e-3, (1e-10, 1))
        with warnings.catch_warnings(action="ignore"):
            model = GaussianProcessRegressor(
                kernel, n_restarts_optimizer=1, normalize_y=True, random_state=seed
            )
            fits.append(model.fit((sites - centre) / scale, values))
    return max(fits, key=lambda fit: fit.log_marginal_likelihood_value_).predict(
        (x.T - centre) / scale
    )


def total_indices(case, base, seed, noise):
    """By Saltelli's scheme on Sobol's points, which takes base·(d + 2) runs."""
    d, rng = len(case.laws), np.random.default_rng(seed)
    a, b = map(case.at, np.hsplit(qmc.Sobol(2 * d, seed=rng).random(base), 2))
    inputs = [a, b, *(np.where(np.arange(d)[:, None] == j, b, a) for j in range(d))]
    y = np.array([case.function(x) + noise * rng.normal(size=base) for x in inputs])
    return np.mean((y[2:] - y[0]) ** 2, 1) / 2 / y[:2].var()


def saltelli_runs(case, exact):
    """Until every total index is within 0.02 on nine seeds of ten."""
    for base in 2 ** np.arange(4, 15):
        errors = [abs(total_indices(case, base, s, case.noise) - exact).max() for s in range(10)]
        if sorted(errors)[-2] < 0.02:
            break
    return int(base * (len(case.laws) + 2))
