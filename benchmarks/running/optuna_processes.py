"""Optuna studies that several processes share: python -m benchmarks.running.optuna_processes"""

import multiprocessing
import sys
import tempfile
from pathlib import Path

import numpy as np
import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from scipy.stats import mannwhitneyu

from benchmarks.harness import print_header, print_row, print_setting
from krigo.integrations.optuna import Sampler

WORKERS, ROUNDS = 8, 5


def branin(trial):
    """Less its minimum."""
    x, y = 15 * trial.suggest_float("x", 0, 1) - 5, 15 * trial.suggest_float("y", 0, 1)
    valley = y - 5.1 * (x / (2 * np.pi)) ** 2 + 5 * x / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10 - 5 / (4 * np.pi)


def one_sampler(seed):
    study = optuna.create_study(sampler=Sampler(seed=WORKERS * seed))
    for _ in range(ROUNDS):
        trials = [study.ask() for _ in range(WORKERS)]
        for trial, value in zip(trials, list(map(branin, trials)), strict=True):
            study.tell(trial, value)
    return study.trials


def processes(seed):
    """They start each round together, so all eight propose at once from the same results."""
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(WORKERS, timeout=300)

    def opened(sampler=None):
        storage = JournalStorage(JournalFileBackend(str(Path(folder, "journal"))))
        options = {"study_name": "branin", "load_if_exists": True}
        return optuna.create_study(storage=storage, sampler=sampler, **options)

    def objective(trial):
        value = branin(trial)
        barrier.wait()
        return value

    def work(number):
        study = opened(Sampler(seed=WORKERS * seed + number))
        study.optimize(objective, ROUNDS, callbacks=[lambda *_: barrier.wait()])

    with tempfile.TemporaryDirectory() as folder:
        study = opened()
        workers = [context.Process(target=work, args=[number]) for number in range(WORKERS)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        return study.trials


def repeats(trials):
    """How many trials lie within 0.0001 of an earlier one of their round."""
    x = np.reshape([list(trial.params.values()) for trial in trials], (ROUNDS, WORKERS, -1))
    return np.tril(abs(x[:, :, None] - x[:, None]).max(3) < 1e-4, -1).any(2).sum()


def main(seeds=16):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print_header("proposed by", "regret", "repeats in a study", "p")
    regrets = []
    for label, run in {"one sampler": one_sampler, "eight processes": processes}.items():
        studies = [run(seed) for seed in range(seeds)]
        regrets.append([min(trial.value for trial in trials) for trials in studies])
        low, median, high = np.quantile(regrets[-1], [0.25, 0.5, 0.75])
        p = f"{mannwhitneyu(*regrets).pvalue:.2g}" if len(regrets) > 1 else ""
        repeated = np.mean(list(map(repeats, studies)))
        print_row(label, f"{median:.2g} ({low:.2g} to {high:.2g})", f"{repeated:.1f}", p)
    print_setting("optuna")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
