"""What each part of `rank` is worth: python -m benchmarks.rank.ablation [part ...]

Each part is switched off in turn, on the suites where it is meant to help. It stays only if it wins
on one of them by the rule of `benchmarks.ablation`, and a test fails without it. A part also
wins if, without it, the factor by which the stated loss is wrong rises by two standard errors.

The loss is the true one, and the coverage that of the 90% interval of the gap to the runner-up.
Under a tolerance they are the factor by which it is missed, and the share of runs that meet it.
"""

import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.stats import qmc

import krigo as kg
from benchmarks.ablation import STANDARD_ERRORS, compare
from benchmarks.harness import mean_and_error, over_seeds, print_header, print_row, print_setting
from benchmarks.rank import ablation_suite as problems
from krigo import gp
from krigo.gp.normal import NINETY
from krigo.ranking.strategy import RankStrategy

SUITES = {
    "smooth": (problems.smooth, 30),
    "multimodal": (problems.multimodal, 60),
    "badly scaled": (problems.badly_scaled, 30),
    "noisy": (problems.noisy, 30),
    "awkward": (problems.awkward, 42),
    "tolerance": (problems.rare_events, 24),
    "narrow": (problems.narrow, 48),
    "narrow, few samples": (problems.narrow_with_few_samples, 80),
    "beside a crossing": (problems.narrow_beside_a_crossing, 70),
    "among outsiders": (problems.narrow_among_outsiders, 90),
    "dear": (problems.dear_and_hopeless, 40),
    "too smooth": (problems.too_smooth_and_paired, 24),
    "wins": (problems.wins, 16),
    "rates": (problems.rates, 32),
    "waits": (problems.waits, 60),
    "jumps": (problems.jumps, 48),
    "jumps, to a tolerance": (problems.jumps_to_a_tolerance, 48),
    "quiet": (problems.quiet, 16),
    "shocks": (problems.shocks, 48),
    "wrong model": (problems.wrong_model, 16),
}
# Both are shares of the mean gap between the best two.
NEGLIGIBLE = 1e-3  # so that a problem with hardly any loss does not decide a mean of logarithms
TOLERANCE = 0.05
FIT = gp.fit


class Part(NamedTuple):
    suites: list[str]
    off: dict[str, object]  # what to put in place of each dotted name
    answer_only: bool = False  # whether it is judged on the whole strategy's trials


class Always(NamedTuple):
    """Stands in for a function, which has acted only if it returned something else."""

    value: object

    def __call__(self, *arguments, **options):
        return self.value


class Figures(NamedTuple):
    log_loss: float
    coverage: float
    seconds: float
    true: float
    stated: float


@contextmanager
def patched(replacements):
    with ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(patch(name, replacement))
        yield


def fit_with(replacements, *arguments, **options):
    with patched(replacements):
        return FIT(*arguments, **options)


def separate_fits_with(replacements):
    return {"krigo.gp.fit": partial(fit_with, replacements)}


def without_links(spec, sites, **options):
    return FIT(replace(spec, link="identity"), sites, **options)


def unpaired_checks(self, learner, trial, paired=RankStrategy._paired):
    return trial if trial.origin == "check" else paired(self, learner, trial)


def full_size(self, size):
    return size


def always_joint(self, data, count):
    return self.together.fit(data, count)


def one_variance(whole, sites):
    return whole


def as_normal(fit, prior, *estimates):
    return prior


def plain_least_samples(setup, snapshot):
    return setup.least_samples


SMOOTH, MULTIMODAL, _, _, AWKWARD, STOPPING, NARROW, *_ = ([name] for name in SUITES)
ROUND = "krigo.ranking.spot_checks._Round."
PARTS = {
    "allowances for few events": Part(
        STOPPING,
        {
            "krigo.ranking.stopping.least_samples": plain_least_samples,
            "krigo.ranking.spot_checks.least_samples": plain_least_samples,
            "krigo.ranking.stopping._ENOUGH_FREEDOM": 0.0,
        },
    ),
    "spot checks": Part(MULTIMODAL + AWKWARD, {ROUND + "due": Always(None)}),
    "checks of outliers": Part(NARROW, {ROUND + "_next_outlier": Always(None)}),
    "checks with few events": Part(AWKWARD + STOPPING, {ROUND + "_with_few_events": Always([])}),
    "checks without doubt": Part(
        ["narrow, few samples"], {ROUND + "_is_due_without_doubt": Always(False)}
    ),
    "checks with little doubt": Part(
        ["beside a crossing"], {ROUND + "_is_due_with_little_doubt": Always(False)}
    ),
    "checks' share of 8%": Part(["beside a crossing"], {ROUND + "_is_under_share": Always(False)}),
    "checks' smaller size": Part(["beside a crossing"], {ROUND + "_smaller": full_size}),
    "checks' regard for cost": Part(["dear"], {ROUND + "_spacing": 1.0}),
    "checks' regard for rank": Part(
        ["among outsiders"], {"krigo.ranking.spot_checks._OUTSIDER_SPARSITY": 1.0}
    ),
    "checks' pairing": Part(
        ["too smooth"], {"krigo.ranking.strategy.RankStrategy._paired": unpaired_checks}
    ),
    "refits on a surprise": Part(
        ["jumps, to a tolerance"], {"krigo.models.tracking.Tracker._is_surprised": Always(False)}
    ),
    "joint model": Part(SMOOTH, {"krigo.ranking.planning.MOST_JOINT": 0}),
    "joint link": Part(["wins", "waits"], {"krigo.gp.joint.fitting.suggested_link": Always(None)}),
    "joint widening": Part(
        SMOOTH, {"krigo.gp.joint.fitting.widening": Always(1.0)}, answer_only=True
    ),
    "separate models": Part(
        ["rates", "shocks", "jumps", "quiet"],
        {"krigo.models.learned.Learned.fit": always_joint},
    ),
    "squared exponential": Part(
        ["quiet"], separate_fits_with({"krigo.gp.fitting.SMOOTH_MARGIN": np.inf})
    ),
    "rough kernel": Part(
        MULTIMODAL, separate_fits_with({"krigo.gp.fitting._ROUGH_MARGIN": np.inf})
    ),
    "local variance": Part(["jumps, to a tolerance"], {"krigo.gp.LocalVariance.of": one_variance}),
    "separate links": Part(["rates"], {"krigo.gp.fit": without_links}),
    "heavy tails": Part(
        ["shocks"],
        separate_fits_with(
            {
                "krigo.gp.fitting._allowing_for_tails": as_normal,
                "krigo.gp.noise.HEAVY_KURTOSIS": np.inf,
            }
        ),
    ),
    "check's widening": Part(
        ["wrong model"], {"krigo.gp.Errors.is_too_large": Always(False)}, answer_only=True
    ),
}


class Case:
    """One problem of a suite, with its truth."""

    def __init__(self, suite, number):
        self.problem, self.seed = SUITES[suite][0](number), number
        x = qmc.Sobol(self.problem.dimension, seed=0).random(2**11).T
        self.points = dict(zip(self.problem.space, x, strict=True))
        self.truth = np.array([mean(x) for mean in self.problem.means])
        self.unit = np.diff(np.sort(self.truth, 0)[:2], axis=0).mean()
        self.tolerance = TOLERANCE * self.unit if [suite] == STOPPING else None

    def run(self):
        problem, names = self.problem, list(self.problem.simulators)
        costs = problem.costs and dict(zip(names, problem.costs, strict=True))
        ranking = kg.Rank(names, costs=costs, **{"tolerance": self.tolerance} | problem.options)
        study = kg.Study(problem.space, ranking, budget=problem.budget, seed=self.seed)
        start = time.process_time()
        study.run(problem.simulators, progress=False)
        return study, time.process_time() - start

    def judge(self, study, seconds):
        ranking, truth, at = study.result(), self.truth, np.arange(self.truth.shape[1])
        gap, sd = ranking.gaps(self.points).to_numpy().T.reshape(len(truth), 2, -1).swapaxes(0, 1)
        chosen, second = gap.argsort(0)[:2]
        error = truth[second, at] - truth[chosen, at] - gap[second, at]
        true = np.mean(truth[chosen, at] - truth.min(0)) / self.unit
        if self.tolerance:
            judged = np.log(max(true / TOLERANCE, 1)), true <= TOLERANCE
        else:
            judged = np.log(true + NEGLIGIBLE), np.mean(abs(error) <= NINETY * sd[second, at])
        return Figures(*judged, seconds, true, ranking.expected_loss / self.unit)


def watching(parts, acted):
    """The functions that these parts replace, made to note in `acted` which parts they call for."""

    def watch(function, name, *arguments, **options):
        result = function(*arguments, **options)
        for part, replacement in replacements[name].items():
            if not (isinstance(replacement, Always) and _is_same(result, replacement.value)):
                acted.add(part)
        return result

    replacements = {}
    for part, (_, off, *_) in parts.items():
        for name, replacement in off.items():
            if callable(resolve_name(name)):
                replacements.setdefault(name, {})[part] = replacement
            else:
                acted.add(part)
    # Unlike a partial, a lambda can be a method.
    spies = {name: partial(watch, resolve_name(name), name) for name in replacements}
    return {name: lambda *a, _spy=spy, **k: _spy(*a, **k) for name, spy in spies.items()}


def _is_same(a, b):
    return type(a) is type(b) and a == b


def ablate(parts, suite, number):
    """The whole strategy's figures, then those without each part, run again if it acted."""
    case, acted = Case(suite, number), set()
    with patched(watching(parts, acted)):
        trials = case.run()
        rows = [case.judge(*trials)]
    for name, part in parts.items():
        with patched(part.off):
            keeps_trials = part.answer_only or "rule" in case.problem.options
            rerun = name in acted and case.judge(*(trials if keeps_trials else case.run()))
        rows.append(rerun or rows[0])
    return rows


def misstatement(figures):
    """The log of the factor by which the stated loss is wrong, in either direction."""
    return abs(np.log((figures.true + NEGLIGIBLE) / (figures.stated + NEGLIGIBLE)))


def print_rows(parts, suite, figures):
    whole, *others = (Figures(*each) for each in figures.transpose(1, 2, 0))
    for name, without in zip(parts, others, strict=True):
        pair = (np.column_stack(f[:3]) for f in (whole, without))
        honesty = " to ".join(f"{f.true.sum() / f.stated.sum():.2f}" for f in (whole, without))
        loss, coverage, seconds, wins = compare(*pair)
        worse, error = mean_and_error(misstatement(without) - misstatement(whole))
        if worse > STANDARD_ERRORS * error:
            wins = "stated loss" if wins == "no" else f"{wins} and stated loss"
        wrong_by = f"{np.exp(worse):.2f} ({np.exp(worse) * error:.2f})"
        print_row(name, suite, loss, coverage, honesty, wrong_by, seconds, wins)


def main(names):
    figures = "loss", "coverage", "true / stated", "misstatement", "CPU"
    print_header("without", "suite", *figures, "the part wins")
    for suite, (_, count) in SUITES.items():
        if parts := {name: PARTS[name] for name in names if suite in PARTS[name].suites}:
            print_rows(parts, suite, over_seeds(partial(ablate, parts, suite), range(count)))
    print("\nRatios to the whole strategy: geometric means, with their standard errors.")
    print_setting()


if __name__ == "__main__":
    main(sys.argv[1:] or list(PARTS))
