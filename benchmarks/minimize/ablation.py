"""What each part of `minimize` is worth: python -m benchmarks.minimize.ablation [parts]

It needs `pip install coco-experiment`. A part's suites are those on which it can act, the likeliest
first, and one win is enough. One that leads by between one and two standard errors is judged once
more, on two or three times the problems: `--times 2`.
"""

import argparse
from functools import partial

import numpy as np

from benchmarks.ablation import Part, print_ablation
from benchmarks.minimize import ablation_suite as suite
from krigo import gp
from krigo.gp.normal import NINETY
from krigo.models import surrogate
from krigo.optimize import acquisitions

SUITES = {
    "smooth": (partial(suite.regret, suite.smooth), 48),
    "multimodal": (partial(suite.regret, suite.multimodal), 48),
    "badly scaled": (partial(suite.regret, suite.badly_scaled), 48),
    "many variables": (partial(suite.regret, suite.many_variables), 24),
    "noisy": (partial(suite.regret, suite.noisy), 48),
    "awkward": (partial(suite.regret, suite.awkward), 40),
    "failures": (suite.failures, 32),
    "wide ranges": (suite.wide_ranges, 27),
    "limits": (partial(suite.limits, False), 20),
    "noisy limits": (partial(suite.limits, True), 27),
    "screens": (suite.screens, 67),
    "fronts": (partial(suite.fronts, False), 20),
    "noisy fronts": (partial(suite.fronts, True), 27),
    "unconfirmed": (suite.unconfirmed, 67),
    "predictions": (suite.predictions, 67),
    "contexts": (suite.contexts, 16),
    "decisions": (suite.decisions, 14),
    "valleys": (suite.valleys, 16),
    "slips": (suite.slips, 53),
    "hidden wells": (suite.hidden_wells, 32),
    "hidden valleys": (suite.hidden_valleys, 32),
    "crowded": (suite.crowded, 24),
    "awkward tables": (suite.awkward_tables, 48),
    "awkward intervals": (partial(suite.awkward_tables, judge=suite.interval_score), 144),
    "skewed tables": (suite.skewed_tables, 40),
}


def nothing(*arguments, **options):
    return None


def first_of(function):
    return lambda *arguments, **options: function(*arguments, **options)[:1]


def unanchored(leader, model):
    return model.score(acquisitions.expected_improvement(model.posterior.mean(leader[None]).item()))


def uncorrected(winners, x):
    return winners._model.quantiles(x, [-NINETY, NINETY])


def usual_prior(space):
    return gp.ModelSpec(space.categorical, descriptors=space.descriptors)


def part(suites, name, replacement=nothing):
    return Part(suites.split(", "), {f"krigo.{name}": replacement})


NOISELESS, NOISY = "smooth, badly scaled, multimodal", "noisy, awkward"
PARTS = {
    "local steps": part("badly scaled, smooth", "optimize.default.DefaultRule.propose_locally"),
    "their metric": part("badly scaled, smooth", "models.neighbourhood._RATE", 0.0),
    "probes": part("many variables", "optimize.default.probe"),
    "polishing at the end": part(NOISELESS, "optimize.default._is_ending"),
    "restarts": part("hidden wells, multimodal", "optimize.default.restart_step"),
    "warps": part(
        "badly scaled, smooth, noisy",
        "models.surrogate.objective_warps",
        first_of(surrogate.objective_warps),
    ),
    "judging warps on sites apart": part("crowded, smooth", "models.choice._CELL", 1e-12),
    "no warp under loud noise": part(
        "skewed tables, awkward", "models.choice._MOST_LOG_NOISE", np.inf
    ),
    "warps of limited outputs": part(
        "limits", "models.surrogate.limit_warps", first_of(surrogate.limit_warps)
    ),
    "log inputs": part("wide ranges", "models.surrogate._log_bends"),
    "choice of kernel": part("decisions, smooth", "gp.likeliest_kernel", lambda *given: given[-1]),
    "a quadratic trend": part("valleys", "models.choice.ModelChoice._rivals", lambda self: []),
    "links by evidence": part("awkward intervals", "models.choice.ModelChoice._linked"),
    "evident links": Part(
        ["noisy limits", "awkward"],
        {f"krigo.gp.link_choice.{name}": nothing for name in ("_of_events", "_beside_limit")},
    ),
    "penalties as failures": part("failures", "models.runs._PENALTY", np.inf),
    "repeats": part(
        NOISY, "optimize.batch.points_to_repeat", lambda surrogate, *_: surrogate.runs.x[:0]
    ),
    "rivals nearby": part(NOISY, "search.maximize.Search.nearby"),
    "runs beyond the rival": part(NOISY, "optimize.noisy._REACH", np.ones(2)),
    "improvement on the leader": part("noisy", "optimize.noisy.improvement_on", unanchored),
    "spot checks": part(
        "hidden valleys, noisy", "optimize.strategy.OptimizeStrategy.checks_itself"
    ),
    "confirmation": part(NOISY, "optimize.schedule.Schedule.confirming", lambda self, total: 0),
    "correction for luck": Part(
        ["unconfirmed"], {"krigo.optimize.winners.Winners.interval": uncorrected}
    ),
    "a noisier model": part(
        "unconfirmed", "optimize.winners._with_more_noise", lambda model: [(model, 1.0)]
    ),
    "one length scale": part("unconfirmed", "optimize.winners._even", lambda model: []),
    "widening after a failed check": part("predictions", "gp.Errors.is_too_large"),
    "doubt above all runs": part("predictions", "models.output.OutputModel._is_exact", True),
    "a last fit as if noisy": part(
        "predictions", "models.surrogate.SurrogateFitter.final", surrogate.SurrogateFitter.surrogate
    ),
    "recent errors": part("contexts", "models.output.OutputModel.recent_error", lambda self: 1.0),
    "a screen's prior": part("screens", "models.surrogate._spec", usual_prior),
    "outliers": part("slips", "models.outliers._FEWEST", np.inf),
    "outliers on a log scale": part("slips", "models.outliers._fits_as_logarithm"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--times", type=int, default=1, help="a factor on each suite's size")
    parser.add_argument("--processes", type=int)
    args = parser.parse_args()
    suites = {name: (run, args.times * count) for name, (run, count) in SUITES.items()}
    print_ablation(suites, {name: PARTS[name] for name in args.parts}, args.processes)


if __name__ == "__main__":
    main()
