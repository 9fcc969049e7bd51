"""What must hold for every goal, any two options and any seed.

To put an option under the laws, add a row to `SETTINGS`. Each pair that it makes with another row
is then run in some case, unless `REFUSALS` lists it.
"""

import math
import pickle
import random
import re
import shutil
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (so that its own BLAS is loaded, and watched too)
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from threadpoolctl import ThreadpoolController

import krigo as kg

# On some seeds, a failing simulator fails in its first trial.
pytestmark = pytest.mark.filterwarnings("ignore:nothing has succeeded yet:RuntimeWarning")

SPACE = {"x": (0.0, 1.0)}
MIXED = SPACE | {"kind": kg.Choice(["a", "b"])}
CONTEXT = {"z": (0.0, 1.0)}
POINTS = {"x": np.linspace(0, 1, 21), "kind": "b", "z": 0.5, "mesh": "fine"}
LIMITS = {"load": (None, 0.8)}
MEDIAN = {"value": kg.Quantile(0.5)}  # which takes 4 samples at a time
FIDELITY = {"mesh": {"coarse": 0.25, "fine": 1}}
MOST_SETTINGS = 8  # in a case: with more, some hide what the others do

# These describe the problem. All other keys of a setting are options of the goal.
PROBLEM = {"goal": None, "space": SPACE, "names": (), "noise": 0.0, "fails": False, "level": 0.0}

# Two settings that give one key different values are a choice, and make no pair. Defaults have
# rows where they take a path of their own, or the other settings would crowd them out.
SETTINGS = {
    "rank": {
        "shared seeds": {"paired": None, "rule": "integrated", "models": None},
        "contenders": {"paired": True, "rule": "integrated", "models": None},
        "paired": {"paired": True},
        "unpaired": {"paired": False},
        "maximize": {"maximize": True},
        "limits": {"limits": LIMITS},
        "tolerance": {"tolerance": 0.02},
        "weights": {"weights": lambda x, kind="a": 0.2 + x},
        "costs": {"costs": lambda names: {names[0]: 2.5}},
        "one model": {"models": kg.GP(noise_sd=0.1)},
        "own models": {"models": lambda names: {names[1]: kg.GP(kernel="matern32")}},
        "gap-sur": {"rule": "gap-sur"},
        "concurrent": {"rule": "concurrent-best"},
        "lhs": {"rule": "lhs"},
        "replicates": {"replicates": 150},  # enough for a tolerance to be confirmed
        "initial": {"initial": 2},  # trials of each
        "epsilon": {"epsilon": 0.2},
        "drop": {"on_error": "drop", "fails": True},
        "numbered": {"names": (4, 1, 2)},
        "categorical": {"space": MIXED},
        "measures": {"measures": MEDIAN},
        "fidelity": {"fidelity": FIDELITY},
        "no inputs": {"space": None, "confidence": None},
        "confidence": {"space": None, "confidence": 0.9, "indifference": 0.05},
    },
    "minimize": {
        "defaults": {"goal": kg.Minimize, "acquisition": "auto", "context": None},
        "maximize": {"goal": kg.Maximize},
        "two objectives": {"goal": kg.Pareto, "objectives": {"value": "min", "load": "min"}},
        "limits": {"limits": LIMITS},
        "paired": {"paired": True},
        "noise": {"noise": 0.2},
        "no noise": {"noise": 0.0},
        "deterministic": {"deterministic": True, "noise": 0.0},
        "context": {"context": CONTEXT},
        "acquisition": {"acquisition": "expected-improvement-plus"},
        "criterion": {"criterion": "bound"},
        "model": {"model": kg.GP(noise_sd=0.2)},
        "link": {"model": kg.GP(link="log"), "level": 5.0},
        "tolerance": {"tolerance": 0.02},
        "initial": {"initial": 4},
        "initial points": {"initial_points": {"x": 0.5}},
        "replicates": {"replicates": 3},
        "failures": {"fails": True},
        "measures": {"measures": MEDIAN},
        "fidelity": {"fidelity": FIDELITY},
        "categorical": {"space": MIXED},
    },
}

NO_INPUTS = ["no inputs", "confidence"]
# Each of the first settings is refused with each of the second, by this error and these words.
REFUSALS = [
    ("rank", ["limits"], ["gap-sur", "concurrent"], ValueError, "only the rules integrated, "),
    ("rank", ["paired"], ["lhs"], ValueError, "'lhs' shares samples out unequally"),
    ("rank", ["paired"], ["own models"], ValueError, "with paired=True, models is one GP"),
    ("rank", ["confidence"], ["limits"], ValueError, "limits take no confidence"),
    ("rank", NO_INPUTS, ["tolerance"], ValueError, "tolerance needs a ranking with inputs"),
    ("rank", NO_INPUTS, ["weights"], ValueError, "weights needs a ranking with inputs"),
    ("rank", NO_INPUTS, ["epsilon"], ValueError, "epsilon needs a ranking with inputs"),
    ("rank", NO_INPUTS, ["one model", "own models"], ValueError, "models needs a ranking with"),
    ("rank", NO_INPUTS, ["gap-sur", "concurrent", "lhs"], ValueError, "rule needs a ranking with"),
    ("rank", NO_INPUTS, ["fidelity"], ValueError, "fidelity needs a ranking with inputs"),
    ("rank", ["fidelity"], ["gap-sur", "concurrent", "lhs"], ValueError, "only the default rule"),
    ("rank", ["fidelity"], ["one model", "own models"], ValueError, "default rule and models"),
    ("minimize", ["fidelity"], ["paired"], ValueError, "paired=True does not go with a fidelity"),
    ("minimize", ["fidelity"], ["model", "link"], ValueError, "model does not go with a fidelity"),
    ("minimize", ["measures"], ["deterministic"], ValueError, "so it has no tail to measure"),
    ("minimize", ["measures"], ["replicates"], ValueError, "takes at least 4 samples at a time"),
    ("minimize", ["deterministic"], ["paired"], ValueError, "paired=True shares random numbers"),
    ("minimize", ["deterministic"], ["model"], ValueError, "deterministic and have a noise_sd"),
    ("minimize", ["context"], ["acquisition"], ValueError, "acquisition does not go with a"),
    ("minimize", ["context"], ["criterion"], ValueError, "criterion does not go with a context"),
    ("minimize", ["two objectives"], ["context"], TypeError, "no option 'context'"),
    ("minimize", ["two objectives"], ["acquisition"], TypeError, "no option 'acquisition'"),
    ("minimize", ["two objectives"], ["criterion"], TypeError, "no option 'criterion'"),
    ("minimize", ["two objectives"], ["model", "link"], TypeError, "no option 'model'"),
]
REFUSED = [
    (family, pair, error, words)
    for family, firsts, seconds, error, words in REFUSALS
    for pair in product(firsts, seconds)
]


def line(place, options, rng, replicates, x=0.3, kind="a", mesh="fine"):
    """Each of three alternatives is the lowest somewhere. On one seed, they share most noise."""
    shared, separate = rng.normal(0, 0.1, replicates), rng.normal(0, 0.03, (3, replicates))
    value = [x, 0.8 - x, 0.35][place] + 0.1 * place * (kind == "b") + shared + separate[place]
    value += 0.1 * x * (mesh == "coarse")
    if options["fails"]:  # whole trials, and single samples
        value[(rng.random() < 0.1) | (rng.random(replicates) < 0.1)] = math.nan
    load = rng.normal([0.5, x + 0.1, 0.6][place], 0.05, replicates)
    return {"value": value, "load": load} if "limits" in options else value


def wave(options, rng, replicates, x, kind="a", z=0.5, mesh="fine"):
    mean = math.sin(17 * x) + x + 4 * (z - 0.5) * x + 0.3 * (kind == "b")
    mean += 0.1 * x * (mesh == "coarse")
    value = rng.normal(options["level"] + mean, options["noise"], replicates)
    if options["fails"] and x < 0.2:
        value[:] = math.nan
    has_load = "limits" in options or "objectives" in options
    return {"value": value, "load": np.full(replicates, x)} if has_load else value


@dataclass(frozen=True)
class Case:
    family: str
    settings: tuple = ()
    seed: int = 3

    def __str__(self):
        return ", ".join([self.family, *self.settings, f"seed {self.seed}"])

    @property
    def options(self):
        options = dict(PROBLEM)
        for name in self.settings:
            options |= SETTINGS[self.family][name]
        return options

    @property
    def functions(self):
        options = self.options
        if self.family == "minimize":
            return {"": partial(wave, options)}
        names = options["names"] or ("up", "down", "flat")
        return {name: partial(line, place, options) for place, name in enumerate(names)}

    @property
    def size(self):
        return self.options.get("replicates", 4 if "measures" in self.settings else 1)

    @property
    def budget(self):
        """Not a whole number of trials, so that the last one must be cut to fit."""
        size = self.size
        trials = 21 if self.family == "minimize" else 50 if size == 1 else 32
        return int((trials + 0.5) * size * (1.5 if "costs" in self.settings else 1))

    def goal(self):
        options = {key: value for key, value in self.options.items() if key not in PROBLEM}
        if self.family == "minimize":
            if "initial_points" in options:
                point = {"kind": "b"} if "categorical" in self.settings else {}
                point |= {"z": 0.5} if "context" in self.settings else {}
                options["initial_points"] = options["initial_points"] | point
            return (self.options["goal"] or kg.Minimize)(**options)
        names = list(self.functions)
        options |= {k: options[k](names) for k in ("costs", "models") if callable(options.get(k))}
        if "initial" in options:
            options["initial"] *= len(names) * self.size
        return kg.Rank(names, **options)

    def study(self, seed=None, path=None):
        seed = self.seed if seed is None else seed
        return kg.Study(
            self.options["space"], self.goal(), budget=self.budget, seed=seed, path=path
        )

    def simulate(self, trial):
        def result(name):
            rng = np.random.default_rng(trial.seed_of(name))
            return self.functions[name](rng, trial.replicates, **trial.params)

        results = {name: result(name) for name in trial.alternatives}
        return results if len(results) > 1 else results[trial.alternative]

    def wrapped(self, wrap):
        return {name: wrap(function) for name, function in self.functions.items()}


def pairs(names):
    return {frozenset(pair) for pair in combinations(names, 2)}


def covered_pairs(settings):
    """A ranking without inputs has its own engine, and vouches for no pair in the other."""
    engine = set(settings) & set(NO_INPUTS)
    return {pair for pair in pairs(settings) if pair & engine or not engine}


def possible_pairs(family):
    def agree(a, b):
        return all(a[key] == b[key] for key in a.keys() & b.keys())

    settings = SETTINGS[family]
    return {pair for pair in pairs(settings) if agree(*(settings[name] for name in pair))}


def refused_pairs(family):
    return {frozenset(pair) for of, pair, *_ in REFUSED if of == family}


def covering(family):
    """Few lists of settings that hold every allowed pair. Ties go by the order of the table."""
    names, allowed = list(SETTINGS[family]), possible_pairs(family) - refused_pairs(family)

    def grown(chosen):
        while len(chosen) < MOST_SETTINGS:
            fitting = [n for n in names if n not in chosen and pairs([*chosen, n]) <= allowed]
            best = max(fitting, key=lambda n: gain([*chosen, n]), default=None)
            if best is None or gain([*chosen, best]) == gain(chosen):
                break
            chosen = [*chosen, best]
        return tuple(sorted(chosen, key=names.index))

    def gain(chosen):
        return len(covered_pairs(chosen) & left)

    left = set(allowed)
    while left:
        starts = [pair for pair in combinations(names, 2) if frozenset(pair) in left]
        yield (chosen := max(map(grown, starts[:10]), key=gain))
        left -= covered_pairs(chosen)


CASES = [
    Case(family, settings, seed)
    for family in SETTINGS
    for seed, settings in enumerate([(), *covering(family)])
]
# For the laws that run a case many times over.
PLAIN = {
    "rank": Case("rank"),
    "rank, paired": Case("rank", ("paired",)),
    "rank, gap-sur": Case("rank", ("gap-sur", "epsilon")),
    "minimize": Case("minimize"),
}


@pytest.mark.parametrize("family", SETTINGS)
def test_every_pair_of_settings_is_either_refused_or_in_a_case(family):
    covered = {p for case in CASES if case.family == family for p in covered_pairs(case.settings)}
    refused = refused_pairs(family)
    assert covered | refused == possible_pairs(family)
    assert not covered & refused
    assert len(refused) == sum(of == family for of, *_ in REFUSED)  # none is listed twice


@pytest.mark.parametrize(
    ("family", "pair", "error", "words"),
    REFUSED,
    ids=[", ".join([family, *pair]) for family, pair, *_ in REFUSED],
)
def test_a_refusal_says_why_and_leaves_no_file(family, pair, error, words, tmp_path):
    for name in pair:  # it is the pair that is refused, and neither half
        Case(family, (name,)).study()
    with pytest.raises(error, match=re.escape(words)):
        Case(family, pair).study(path=tmp_path / "study.krigo")
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module", params=CASES, ids=str)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def finished(case):
    """A study that ran undisturbed, and its result."""
    study = case.study()
    return study, study.run(case.functions)


def points_of(result):
    return {name: POINTS[name] for name in result.space.names}


def predictions(result):
    return result.predict(points_of(result)) if result.space.names else result.predict()


def assert_same(a, b):
    tables = (result.trials.drop(columns="seconds") for result in (a, b))
    assert_frame_equal(*tables, check_exact=True)
    assert_frame_equal(predictions(a), predictions(b), check_exact=True)
    assert repr(a) == repr(b)


def assert_within_budget(case, study):
    # Counted from the table, so that a slip in the study's own sums shows.
    trials, costs = study.trials, getattr(study.goal, "costs", None) or {}
    cost = np.array([costs.get(name, 1.0) for name in trials["alternative"]] if costs else 1.0)
    cost = cost * (trials["mesh"].map(FIDELITY["mesh"]) if "mesh" in trials else 1)
    assert (trials["replicates"] * cost).sum() <= study.spent <= case.budget


def test_ask_and_tell_equal_a_run_and_so_does_a_study_resumed_on_the_way(case, finished, tmp_path):
    seeds = [trial.seed for trial in finished[0].history.trials.values()]
    # Late, so that earlier fits must be rebuilt, and if possible amid the trials on one seed.
    late = range(len(seeds) // 2, len(seeds) - 1)
    stop_after = max(late, key=lambda i: (seeds[i - 1] == seeds[i], i))
    study = case.study(path=tmp_path / "study.krigo")
    while not study.stop_reason:
        trial = study.ask()
        study.tell(trial, case.simulate(trial))
        if trial.id + 3 == stop_after:
            so_far = study.result()
            if isinstance(so_far, kg.Ranking):
                so_far.loss_trace()
            assert len(getattr(so_far, "trace", repr(so_far)))
        if trial.id + 1 == stop_after:
            resumed = case.study(path=shutil.copy(study.path, tmp_path / "copy.krigo"))
    assert_same(study.result(), finished[1])
    assert resumed.stop_reason is None
    assert_same(resumed.run(case.functions), finished[1])


def test_neither_the_order_of_tells_nor_a_look_between_them_matters(case):
    def run(order, look):
        study = case.study()
        while batch := study.ask(5):
            for trial in order(batch):
                study.tell(trial, case.simulate(trial))
                look(study)
        assert_within_budget(case, study)
        return study.result()

    assert_same(run(list, id), run(reversed, lambda study: study.stop_reason))


def test_a_run_keeps_to_its_budget_and_stops_for_a_reason_that_it_was_given(case, finished):
    study, result = finished
    assert_within_budget(case, study)
    assert result.stop_reason in {"budget", *case.options.keys() & {"tolerance", "confidence"}}
    assert result.stop_reason != "budget" or study.spent > 0.9 * case.budget


def test_the_result_is_finite_and_usable(case, finished):
    result = finished[1]
    assert result.has_answer
    # Or the case would say nothing of its rule.
    assert {trial.origin for trial in finished[0].history.trials.values()} & {"model", "random"}
    assert np.isfinite(predictions(result)).all(axis=None)
    assert not re.search(r"\b(nan|inf)\b", repr(result).replace("value is nan", ""))
    if isinstance(result, kg.Front):
        assert np.isfinite(result.points[["x", "value", "load"]]).all(axis=None)
        assert 0 < result.hypervolume < math.inf
        return
    assert 0 <= result.expected_loss < math.inf
    if case.family == "minimize":
        chosen = result.choose({"z": [0.5]}) if "context" in case.settings else result.params
        assert np.all((chosen["x"] >= 0) & (chosen["x"] <= 1))
        assert math.isfinite(result.value)
        return
    if result.space.names:
        chosen, chances = result.choose(points_of(result)), result.probabilities(points_of(result))
    else:
        chosen, chances = [result.best], result.probabilities()
    total = np.asarray(chances).sum(axis=-1)
    assert np.min(chances) >= 0
    assert 0 <= result.error_probability <= 1
    if "limits" in case.settings:  # perhaps none meets them
        assert set(chosen) - {None}
        assert set(chosen) <= {*case.functions, None}
        assert total.max() <= 1 + 1e-6
    else:
        assert set(chosen) <= set(case.functions)
        assert_allclose(total, 1, atol=1e-6)


def test_seeds_are_shared_only_as_paired_allows(case, finished):
    trials, paired = finished[0].history.trials.values(), finished[0].goal.paired
    points = {}
    for trial in trials:
        seeds = [trial.seed_of(name) for name in trial.alternatives]
        assert len(set(seeds)) == (1 if paired else len(seeds))
        for seed in seeds:
            points.setdefault(seed, []).append(trial.params)
    if paired is None:
        assert all(point == same[0] for same in points.values() for point in same)
    elif not paired:
        assert all(len(same) == 1 for same in points.values())


def test_seeds_differ(case, finished):
    other, trials = case.study(seed=case.seed + 1).ask(3)[-1], finished[0].history.trials.values()
    assert other.seed not in {trial.seed for trial in trials}
    assert not other.params or other.params["x"] not in {trial.params["x"] for trial in trials}


@pytest.mark.parametrize("name", ["rank", "rank, paired", "rank, gap-sur", "minimize"])
def test_units_do_not_matter(name):
    def points(x_shift, scale, shift):
        def converted(f):
            return lambda x, rng, replicates: scale * f(rng, replicates, x - x_shift) + shift

        # An optimization's later steps magnify the rounding in its earlier ones.
        budget = 40 if case.family == "rank" else 6
        study = kg.Study({"x": (x_shift, x_shift + 1.0)}, case.goal(), budget=budget, seed=4)
        return study.run(case.wrapped(converted)).trials["x"] - x_shift

    case = PLAIN[name]
    expected = points(0, 1, 0)
    for units in [(0, 1e-12, 0), (0, 1, 1e6), (1e6, 1e20, 0)]:
        assert_allclose(points(*units), expected, atol=2e-3, err_msg=str(units))


def put(step, scale=1.0):
    return kg.Stopping(
        start=1.0, dates=4, step=step, payoff=lambda t, x: scale * 0.9**t * (1.1 - x[:, 0])
    )


def random_walk(t, x, rng):
    return x + rng.normal(0, 0.2, x.shape)


def test_units_do_not_matter_to_a_policy():
    a, b = (kg.solve(put(random_walk, scale), budget=20_000, seed=0) for scale in (1, 2**-40))
    assert list(a.act(2, POINTS["x"])) == list(b.act(2, POINTS["x"]))


def run_watched(name, watch):
    """Run a case, or solve a problem, calling `watch` wherever the user's function is called."""

    def watched(function):
        return lambda x, rng, replicates: watch() or function(rng, replicates, x)

    if name == "solve":
        problem = put(lambda t, x, rng: watch() or random_walk(t, x, rng))
        return kg.solve(problem, budget=20_000, seed=0).evaluate(100)
    return repr(PLAIN[name].study().run(PLAIN[name].wrapped(watched)))


@pytest.mark.parametrize("name", ["rank", "rank, gap-sur", "minimize", "solve"])
def test_global_generators_and_the_users_blas_threads_are_left_alone(name):
    def states():
        return pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002

    def threads():
        return {pool["num_threads"] for pool in blas.info()}

    blas, seen, untouched = ThreadpoolController().select(user_api="blas"), set(), states()
    with blas.limit(limits=1):
        expected = run_watched(name, lambda: None)
    with blas.limit(limits=2):
        before = threads()
        assert run_watched(name, lambda: seen.update(threads())) == expected
        assert seen == threads() == before
    assert states() == untouched
