"""The Optuna sampler beside TPE and random draws, on conditional, pruned and constrained studies.

The sampler was developed on the first study of each kind, and the second was held out.
"""

import argparse
import math
import time
from functools import cache, partial

import numpy as np
import optuna
from scipy.stats import mannwhitneyu
from sklearn.datasets import load_digits, make_friedman1
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from benchmarks.harness import over_seeds, print_header, print_row, print_setting
from krigo.integrations.optuna import Sampler

TRIALS = 50
SAMPLERS = {
    "krigo": Sampler,
    "TPE": optuna.samplers.TPESampler,
    "random": optuna.samplers.RandomSampler,
}


@cache
def friedman():
    x, y = make_friedman1(600, 8, noise=1.0, random_state=0)
    x, y = (x - x.mean(0)) / x.std(0), (y - y.mean()) / y.std()
    return x[:256], y[:256], x[256:], y[256:]


@cache
def digits():
    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    train, test = order[:250], order[250:1250]
    return x[train] / 16, y[train], x[test] / 16, y[test]


def rmse(predicted, y):
    return float(np.sqrt(np.mean((predicted - y) ** 2)))


def regressors(trial):
    """The validation RMSE of one of four regressors on Friedman's first function."""
    kind = trial.suggest_categorical("model", ["ridge", "neighbours", "tree", "kernel ridge"])
    if kind == "ridge":
        model = Ridge(trial.suggest_float("penalty", 1e-4, 1e3, log=True))
    elif kind == "neighbours":
        count = trial.suggest_int("neighbours", 1, 50, log=True)
        weights = trial.suggest_categorical("weights", ["uniform", "distance"])
        model = KNeighborsRegressor(count, weights=weights, algorithm="brute")
    elif kind == "tree":
        depth, leaf = trial.suggest_int("depth", 1, 12), trial.suggest_int("leaf", 1, 40, log=True)
        model = DecisionTreeRegressor(max_depth=depth, min_samples_leaf=leaf, random_state=0)
    else:
        kernel = trial.suggest_categorical("kernel", ["rbf", "laplacian", "poly"])
        model = KernelRidge(
            trial.suggest_float("alpha", 1e-6, 1e2, log=True),
            kernel=kernel,
            gamma=trial.suggest_float("gamma", 1e-4, 10, log=True),
            degree=trial.suggest_int("degree", 2, 4) if kernel == "poly" else 3,
        )
    x, y, x_test, y_test = friedman()
    return rmse(model.fit(x, y).predict(x_test), y_test)


def classifiers(trial):
    """The validation error rate of one of four classifiers on scikit-learn's digits."""
    kind = trial.suggest_categorical("model", ["svc", "neighbours", "tree", "discriminant"])
    if kind == "svc":
        kernel = trial.suggest_categorical("kernel", ["linear", "rbf", "sigmoid"])
        model = SVC(C=trial.suggest_float("C", 1e-3, 1e3, log=True), kernel=kernel)
        if kernel != "linear":
            model.set_params(gamma=trial.suggest_float("gamma", 1e-5, 10, log=True))
    elif kind == "neighbours":
        count = trial.suggest_int("neighbours", 1, 50, log=True)
        weights = trial.suggest_categorical("weights", ["uniform", "distance"])
        model = KNeighborsClassifier(count, weights=weights, algorithm="brute")
    elif kind == "tree":
        depth, leaf = trial.suggest_int("depth", 2, 20), trial.suggest_int("leaf", 1, 20, log=True)
        model = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=leaf, random_state=0)
    else:
        shrinkage = trial.suggest_float("shrinkage", 1e-4, 1, log=True)
        model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage)
    x, y, x_test, y_test = digits()
    return float(np.mean(model.fit(x, y).predict(x_test) != y_test))


def report(trial, value, step):
    trial.report(value, step)
    if trial.should_prune():
        raise optuna.TrialPruned


def network(trial):
    """The validation RMSE of a network with one hidden layer, reported after each of 30 epochs."""
    rate = trial.suggest_float("rate", 1e-4, 1, log=True)
    momentum = trial.suggest_float("momentum", 0, 0.98)
    decay = trial.suggest_float("decay", 1e-6, 1e-1, log=True)
    scale = trial.suggest_float("scale", 1e-2, 3, log=True)
    width = trial.suggest_int("width", 4, 64, log=True)
    batch = trial.suggest_int("batch", 16, 128, log=True)
    x, y, x_test, y_test = friedman()
    x, x_test = (np.column_stack([each, np.ones(len(each))]) for each in (x, x_test))
    rng = np.random.default_rng(trial.number)
    inner = rng.normal(0, scale / 3, (x.shape[1], width))
    outer = rng.normal(0, scale / math.sqrt(width), width)
    inner_speed, outer_speed = 0.0, 0.0
    for epoch in range(30):
        with np.errstate(all="ignore"):
            for rows in np.array_split(rng.permutation(len(y)), len(y) // batch):
                hidden = np.maximum(x[rows] @ inner, 0)
                error = (hidden @ outer - y[rows]) / len(rows)
                slope = x[rows].T @ (np.outer(error, outer) * (hidden > 0))
                inner_speed = momentum * inner_speed - rate * (slope + decay * inner)
                outer_speed = momentum * outer_speed - rate * (error @ hidden + decay * outer)
                inner, outer = inner + inner_speed, outer + outer_speed
            value = rmse(np.maximum(x_test @ inner, 0) @ outer, y_test)
        report(trial, value, epoch)
    return value


def boosting(trial):
    """The validation RMSE of 60 boosted trees, reported after every fifth."""
    rate = trial.suggest_float("rate", 1e-2, 1, log=True)
    share = trial.suggest_float("rows", 0.2, 1)
    tree = DecisionTreeRegressor(
        max_depth=trial.suggest_int("depth", 1, 8),
        min_samples_leaf=trial.suggest_int("leaf", 1, 50, log=True),
        max_features=trial.suggest_float("features", 0.2, 1),
        random_state=np.random.RandomState(0),
    )
    x, y, x_test, y_test = friedman()
    x, x_test = x.astype(np.float32), x_test.astype(np.float32)
    rng, fitted, predicted = np.random.default_rng(0), np.zeros(len(y)), np.zeros(len(y_test))
    for count in range(1, 61):
        rows = rng.permutation(len(y))[: int(share * len(y))]
        tree.fit(x[rows], (y - fitted)[rows], check_input=False)
        fitted += rate * tree.predict(x, check_input=False)
        predicted += rate * tree.predict(x_test, check_input=False)
        if count % 5 == 0:
            report(trial, rmse(predicted, y_test), count // 5 - 1)
    return rmse(predicted, y_test)


def vessel(trial):
    """The cost of a pressure vessel, whose plates come in sixteenths of an inch."""
    shell, head = (trial.suggest_int(name, 1, 32) / 16 for name in ("shell", "head"))
    radius, length = trial.suggest_float("radius", 10, 100), trial.suggest_float("length", 10, 200)
    volume = math.pi * radius**2 * (length + 4 / 3 * radius)
    trial.set_constraint("shell", 0.0193 * radius - shell)
    trial.set_constraint("head", 0.00954 * radius - head)
    trial.set_constraint("volume", 1 - volume / 1_296_000)
    material = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    return material + shell**2 * (3.1661 * length + 19.84 * radius)


def beam(trial):
    """The cost of a welded cantilever, 14 inches long, that bears 6,000 pounds."""
    weld, width = (trial.suggest_float(name, 0.1, 2) for name in ("weld", "width"))
    length, height = (trial.suggest_float(name, 0.1, 10) for name in ("length", "height"))
    direct = 6000 / (math.sqrt(2) * weld * length)
    radius = math.hypot(length, weld + height) / 2
    inertia = 2 * math.sqrt(2) * weld * length * (length**2 / 12 + (weld + height) ** 2 / 4)
    torsion = 6000 * (14 + length / 2) * radius / inertia
    shear = math.sqrt(direct**2 + direct * torsion * length / radius + torsion**2)
    trial.set_constraint("shear", shear / 13_600 - 1)
    trial.set_constraint("bending", 504_000 / (width * height**2) / 30_000 - 1)
    trial.set_constraint("deflection", 2.1952 / (width * height**3) - 0.25)
    trial.set_constraint("buckling", 1 - 17.062 * (1 - 0.028235 * height) * height * width**3)
    trial.set_constraint("weld", weld - width)
    return 1.10471 * weld**2 * length + 0.04811 * height * width * (14 + length)


STUDIES = {
    "regressors": (regressors, "conditional"),
    "network": (network, "pruned"),
    "vessel": (vessel, "constrained"),
    "classifiers": (classifiers, "conditional, held out"),
    "boosting": (boosting, "pruned, held out"),
    "beam": (beam, "constrained, held out"),
}


def run(objective, sampler, seed):
    """The best value of a completed, feasible trial, and the CPU seconds of the whole study."""
    study = optuna.create_study(sampler=sampler(seed=seed), pruner=optuna.pruners.MedianPruner())
    start = time.process_time()
    with threadpool_limits(1):
        study.optimize(objective, TRIALS)
    completed = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    values = [t.value for t in completed if all(c <= 0 for c in t.constraints.values())]
    return min(values, default=math.inf), time.process_time() - start


def quartiles(values):
    low, high = np.quantile(values, [0.25, 0.75], method="nearest")
    return f"{np.median(values):.4g} ({low:.4g} to {high:.4g})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES))
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print_header("study", "kind", *SAMPLERS, "ahead, level, behind", "p", "CPU, s")
    for name in options.studies:
        objective, kind = STUDIES[name]
        runs = [
            over_seeds(partial(run, objective, sampler), range(options.seeds), options.processes)
            for sampler in SAMPLERS.values()
        ]
        (ours, our_seconds), (tpe, tpe_seconds) = runs[0].T, runs[1].T
        print_row(
            name,
            kind,
            *(quartiles(each[:, 0]) for each in runs),
            f"{sum(ours < tpe)}, {sum(ours == tpe)}, {sum(ours > tpe)}",
            f"{mannwhitneyu(ours, tpe).pvalue:.1g}",
            f"{our_seconds.mean():.1f} and {tpe_seconds.mean():.1f}",
        )
    print_setting("optuna", "scikit-learn")


if __name__ == "__main__":
    main()
