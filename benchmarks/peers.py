"""Other optimizers, each at its defaults, behind one interface: `peer(runs, seed)`.

Each is imported only when it runs, so that cached results can be read without installing it.
"""

import math
import os
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import krigo as kg

NOTES = """\
Every evaluation counts, the initial design included. Nobody is told whether a problem is noisy.

- Optuna takes integers, choices, log scales and constraints itself. It ignores a failed trial, so
  its GP can ask for the same failing point again.
- egobox takes integers, choices and constraints itself, and may stop before the budget. It is
  scored by its best point that meets the limits exactly, though it allows itself 1e-4. It models
  where runs fail (`VIABILITY`), which by default it would ignore.
- BoTorch has no loop of its own. This one starts from 2d + 2 Sobol points (at most half the
  budget), then uses `SingleTaskGP` and log expected improvement, constrained where there are
  limits, with 10 restarts from 512 samples. Integers and one-hot choices are rounded, and a failed
  run takes the worst value seen.
- egobox and BoTorch are given the logarithm of a variable on a log scale. Their initial designs
  go on until three runs have succeeded.
- Optuna and egobox recommend their best observation. On noisy problems BoTorch recommends the
  visited point with the best posterior mean."""


class Runs:
    """A problem's evaluations, counted and scored in the same way for every optimizer."""

    def __init__(self, problem, seed):
        self.problem = problem
        self.variables = {
            name: kg.Real(*variable) if isinstance(variable, tuple) else variable
            for name, variable in problem.space.items()
        }
        # How many columns each variable takes, with choices one-hot.
        self.widths = [
            len(v.values) if isinstance(v, kg.Choice) else 1 for v in self.variables.values()
        ]
        self._rng = np.random.default_rng([seed, 1])
        self._lowest, self._regret = math.inf, problem.penalty
        self._regrets = []

    def __call__(self, /, **params):
        outputs = self.problem.run(self._rng, **params)
        if self.problem.feasible(outputs) and outputs["value"] < self._lowest:
            self._lowest, self._regret = outputs["value"], self.problem.regret(params)
        self._regrets.append(self._regret)
        return outputs

    def row(self, params):
        """Run a point: its value, then its excess over each limit, which must not be positive."""
        outputs = self(**params)
        row = [outputs["value"]]
        for name, (low, high) in self.problem.limits.items():
            row += [] if low is None else [low - outputs[name]]
            row += [] if high is None else [outputs[name] - high]
        return row

    def curve(self):
        """The true regret of the best feasible observation, after each run of the budget."""
        budget = self.problem.budget
        return (self._regrets + [self._regret] * budget)[:budget]


def use_one_thread():
    """Limit the libraries already loaded, and those that the peers will load."""
    threadpool_limits(1)
    for library in ("OMP", "MKL", "OPENBLAS", "RAYON"):
        os.environ[f"{library}_NUM_THREADS"] = "1"


def successes(rows):
    return sum(math.isfinite(row[0]) for row in rows)


def interval(variable):
    """The range in which a number is searched, by a peer that knows no log scale."""
    ends = [variable.low, variable.high]
    return np.log(ends).tolist() if variable.log else ends


def decode(variable, number):
    if isinstance(variable, kg.Choice):
        return variable.values[round(number)]
    value = min(max(math.exp(number) if variable.log else number, variable.low), variable.high)
    return round(value) if isinstance(variable, kg.Integer) else float(value)


def optuna_sampler(name, seed):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return getattr(optuna.samplers, name)(seed=seed)


def optuna_study(sampler, seed):
    import optuna

    return optuna.create_study(sampler=optuna_sampler(sampler, seed))


def run_optuna(sampler, runs, seed):
    def suggest(trial, name, variable):
        if isinstance(variable, kg.Choice):
            return trial.suggest_categorical(name, variable.values)
        number = trial.suggest_int if isinstance(variable, kg.Integer) else trial.suggest_float
        return number(name, variable.low, variable.high, log=variable.log)

    def objective(trial):
        value, *excesses = runs.row({n: suggest(trial, n, v) for n, v in runs.variables.items()})
        for number, excess in enumerate(excesses):
            trial.set_constraint(str(number), excess)
        return value

    optuna_study(sampler, seed).optimize(objective, n_trials=runs.problem.budget)


def run_egobox(runs, seed):
    import egobox as egx

    def specification(variable):
        if isinstance(variable, kg.Choice):
            return egx.XSpec(egx.XType.ENUM, [len(variable.values)])
        whole = isinstance(variable, kg.Integer)
        return egx.XSpec(egx.XType.INT if whole else egx.XType.FLOAT, interval(variable))

    def objective(points):
        values = (map(decode, runs.variables.values(), point) for point in points)
        return np.array([runs.row(dict(zip(runs.variables, v, strict=True))) for v in values])

    specifications = [specification(variable) for variable in runs.variables.values()]
    sides = sum(side is not None for band in runs.problem.limits.values() for side in band)
    build = partial(
        egx.Egor, specifications, n_cstr=sides, failsafe_strategy=egx.FailsafeStrategy.VIABILITY
    )
    budget, initial = runs.problem.budget, max(sum(runs.widths) + 1, 5)
    if max(runs.widths) > 1:
        # Version 1.0 crashes when it is handed a design that has choices.
        build().minimize(objective, max_iters=budget - initial, seed=seed)
        return
    # A design of its default size, drawn here so that it can be repeated while runs fail.
    x, rows, rng = [], [], np.random.default_rng(seed)
    while successes(rows) < 3 and len(x) < budget:
        design = egx.lhs(specifications, initial, seed=int(rng.integers(2**31)))
        x.extend(design)
        rows.extend(objective(design))
    if len(x) < budget:
        optimizer = build(x_doe=np.array(x), y_doe=np.array(rows))
        optimizer.minimize(objective, max_iters=budget - len(x), seed=seed)


def botorch_model(x, rows):
    """A GP of minus the value, since BoTorch maximizes, and of each excess."""
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    y = torch.tensor(np.where(np.isnan(rows), np.nanmax(rows, axis=0), rows))
    y[:, 0] *= -1
    model = SingleTaskGP(torch.tensor(x), y)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model, y


def botorch_proposal(x, rows):
    """The next point in the unit cube."""
    import torch
    from botorch.acquisition import analytic
    from botorch.optim import optimize_acqf

    model, y = botorch_model(x, rows)
    limits = dict.fromkeys(range(1, y.shape[1]), (None, 0.0))
    feasible = y[(y[:, 1:] <= 0).all(dim=1), 0]
    if not limits:
        score = analytic.LogExpectedImprovement(model, feasible.max())
    elif len(feasible):
        score = analytic.LogConstrainedExpectedImprovement(model, feasible.max(), 0, limits)
    else:
        score = analytic.LogProbabilityOfFeasibility(model, limits)
    cube = torch.tensor([[0.0], [1.0]], dtype=torch.double).repeat(1, x.shape[1])
    return optimize_acqf(score, cube, q=1, num_restarts=10, raw_samples=512)[0][0].numpy()


def run_botorch(runs, seed):
    import torch

    def params(point):
        parts = zip(runs.variables.items(), np.split(point, np.cumsum(widths)[:-1]), strict=True)
        return {name: decode(v, number(v, part)) for (name, v), part in parts}

    def number(variable, part):
        if isinstance(variable, kg.Choice):
            return part.argmax()
        return np.interp(part[0], [0, 1], interval(variable))

    torch.manual_seed(seed)
    widths = runs.widths
    sobol = torch.quasirandom.SobolEngine(sum(widths), scramble=True, seed=seed)
    initial = min(2 * len(widths) + 2, runs.problem.budget // 2)
    x, rows = [], []
    while len(x) < runs.problem.budget:
        if len(x) < initial or successes(rows) < 3:
            x.append(sobol.draw(dtype=torch.double)[0].numpy())
        else:
            x.append(botorch_proposal(np.array(x), np.array(rows)))
        rows.append(runs.row(params(x[-1])))
    if not runs.problem.noise_sd:
        return None
    model, _ = botorch_model(np.array(x), np.array(rows))
    return params(x[model.posterior(torch.tensor(np.array(x))).mean[:, 0].argmax()])


class Peer(NamedTuple):
    title: str
    packages: tuple[str, ...]
    # It returns its recommendation, or None if that is its best observation.
    run: Callable[[Runs, int], dict | None]

    def curve(self, problem, seed):
        """The regret after each run. The last is that of the peer's own recommendation."""
        runs = Runs(problem, seed)
        with warnings.catch_warnings(action="ignore"):
            params = self.run(runs, seed)
        return runs.curve() if params is None else [*runs.curve()[:-1], problem.regret(params)]


PEERS = {
    "tpe": Peer("Optuna TPE", ("optuna",), partial(run_optuna, "TPESampler")),
    "egobox": Peer("egobox", ("egobox",), run_egobox),
    "optuna-gp": Peer("Optuna GP", ("optuna", "torch"), partial(run_optuna, "GPSampler")),
    "botorch": Peer("BoTorch", ("botorch", "gpytorch", "torch"), run_botorch),
}
