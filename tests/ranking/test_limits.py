"""Rankings under limits on other outputs."""

from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import krigo as kg
from krigo.models.minimum import feasible_probabilities

LINE = {"x": (0.0, 1.0)}
GRID = {"x": np.linspace(0, 1, 1001)}
OPTIONS = {"objective": "cost", "limits": {"load": (None, 0.3)}, "budget": 3000}


def desk(agents, x, rng, replicates):
    return {
        "cost": rng.normal(agents, 0.5, replicates),
        "load": rng.normal(x / agents, 0.2, replicates),
    }


PLANS = {agents: partial(desk, agents) for agents in (1, 2, 3)}


def wrong_share(ranking):
    """Each agent carries a further 0.3 of x, so that none will do beyond 0.9."""
    best = np.array([1, 2, 3, None])[np.searchsorted([0.3, 0.6, 0.9], GRID["x"])]
    return np.mean(ranking.choose(GRID) != best)


@cache
def ranked(paired, rule, seed):
    return kg.rank(PLANS, LINE, paired=paired, rule=rule, seed=seed, **OPTIONS)


@pytest.fixture(params=[False, True], ids=["apart", "paired"])
def ranking(request):
    return ranked(request.param, "integrated", 0)


def test_it_chooses_the_cheapest_that_is_sure_to_meet_the_limit(ranking):
    assert list(ranking.choose({"x": [0.1, 0.45, 0.75, 1.0]})) == [1, 2, 3, None]
    chances, chosen = ranking.predict_feasible(GRID), ranking.choose(GRID)
    assert all(chances[plan][chosen == plan].min() >= 0.95 for plan in PLANS)
    assert ranking.shares.to_numpy() == pytest.approx([0.3, 0.3, 0.3, 0.1], abs=0.07)


def test_its_stated_figures_are_those_of_its_predictions(ranking):
    chosen, rows = ranking.choose(GRID), np.arange(1001)
    column = np.array([3 if plan is None else plan - 1 for plan in chosen])
    best, feasible = (f(GRID).to_numpy() for f in (ranking.probabilities, ranking.predict_feasible))
    right = np.column_stack([best, 1 - best.sum(1)])[rows, column]
    breaks = np.column_stack([1 - feasible, np.zeros(1001)])[rows, column]
    assert ranking.error_probability == pytest.approx(1 - right.mean(), rel=0.1)
    assert ranking.break_probability == pytest.approx(breaks.mean(), rel=0.2)
    assert ranking.expected_loss == pytest.approx(ranking.local_loss(GRID).mean(), rel=0.1)
    # Passing over a plan costs one agent.
    is_passed_over = (1 - right - breaks)[column < 3].sum() / 1001
    assert ranking.expected_loss == pytest.approx(is_passed_over, rel=0.1)


def test_it_predicts_a_limited_output(ranking):
    loads = ranking.predict({"x": [0.6]}, output="load").xs("mean", axis=1, level=1)
    assert_allclose(loads.iloc[0], [0.6, 0.3, 0.2], atol=0.06)
    with pytest.raises(ValueError, match="output"):
        ranking.predict(GRID, output="lode")


def test_the_summary_the_map_and_the_report_say_where_none_will_do(ranking, tmp_path):
    assert "  none  " in str(ranking)
    assert "Chance of breaking a limit" in str(ranking)
    assert ranking.plot().findobj(lambda artist: artist.get_gid() == "none meets the limits")
    ranking.report(tmp_path / "r.html")
    assert "with load at most 0.3?" in (tmp_path / "r.html").read_text("utf-8")


def test_samples_go_where_a_limit_is_in_doubt():
    ours, even = (
        np.mean([wrong_share(ranked(False, rule, seed)) for seed in range(4)])
        for rule in ("integrated", "uniform")
    )
    assert ours < 0.8 * even


def test_a_paired_ranking_samples_a_limit_without_the_rivals():
    ranking = ranked(True, "integrated", 0)
    trials = ranking.trials
    is_alone = trials.groupby("id")["id"].transform("size") == 1
    assert "initial" not in set(trials["origin"][is_alone])
    assert trials["replicates"][is_alone].sum() > 0.7 * OPTIONS["budget"]
    # The noise of the costs cancels but for rounding, which is no rare event to check for.
    assert trials["replicates"][trials["origin"] == "check"].sum() < 0.12 * OPTIONS["budget"]
    again = kg.rank(PLANS, LINE, paired=True, seed=0, past=trials, **OPTIONS)
    assert np.mean(again.choose(GRID) != ranking.choose(GRID)) < 0.01
    scores = ranked(False, "integrated", 0).scores({"x": [0.3, 0.6, 0.9]})
    assert scores.idxmax(axis=1).tolist() == [1, 2, 3]


@pytest.mark.parametrize(("replicates", "limit"), [(None, 9.0), (10, 9.0)])
def test_trials_stay_paired_for_a_contest(replicates, limit):
    def plan(sign, x, rng):
        return {"cost": sign * (x - 0.5) + rng.normal(), "load": rng.normal(x, 0.2)}

    plans = {sign: partial(plan, sign) for sign in (-1, 1)}
    options = OPTIONS | {"limits": {"load": (None, limit)}, "budget": 600, "replicates": replicates}
    trials = kg.rank(plans, LINE, paired=True, seed=0, **options).trials
    assert set(trials.groupby("id").size()) == {2}


def test_a_paired_ranking_under_limits_resumes_as_if_unbroken(tmp_path):
    options = OPTIONS | {"paired": True, "seed": 0, "budget": 450}
    path = tmp_path / "study.db"
    kg.rank(PLANS, LINE, path=path, callback=lambda so_far: so_far.samples > 300, **options)
    resumed, unbroken = kg.rank(PLANS, LINE, path=path, **options), kg.rank(PLANS, LINE, **options)
    columns = ["x", "alternative", "replicates", "cost"]
    assert_allclose(*(own.trials[columns].astype(float) for own in (resumed, unbroken)))


def test_the_chances_of_being_the_best_feasible_agree_with_monte_carlo(rng):
    mean, sd, chance = np.array([[0, 0.3, 0.5], [0.4, 0.2, 0.6], [0.4, 0.9, 0.7]])
    draws = np.where(rng.random((200_000, 3)) < chance, rng.normal(mean, sd, (200_000, 3)), np.inf)
    wins = [np.mean((draws.argmin(1) == i) & np.isfinite(draws[:, i])) for i in range(3)]
    ours = feasible_probabilities(mean[:, None], sd[:, None] ** 2, chance[:, None])
    assert_allclose(ours[:, 0], wins, atol=0.005)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "gap-sur"}, "only the rules"),
        ({"limits": {"cost": (0, 1)}}, "is the objective"),
        ({"confidence": 0.9, "indifference": 1}, "limits take no confidence"),
    ],
)
def test_what_does_not_go_with_limits_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        kg.rank(PLANS, LINE, **OPTIONS | options)


@pytest.mark.parametrize("sides", [(0, 0.2), (None, 0)])
def test_an_output_that_stays_on_its_limit_meets_it(sides):
    plans = {n: lambda x, rng, n=n: {"value": rng.normal(n + x), "late": 0.0} for n in (0, 3)}
    ranking = kg.rank(plans, LINE, limits={"late": sides}, budget=60, seed=0)
    assert set(ranking.choose(GRID)) == {0}


def true_loss(ranking):
    """The agents beyond the fewest that will do."""
    fewest = np.searchsorted([0.3, 0.6, 0.9], GRID["x"]) + 1
    chosen = np.array([plan or 0 for plan in ranking.choose(GRID)])
    return (chosen - fewest).clip(0).mean()


def test_a_tolerance_is_met_under_limits():
    options = OPTIONS | {"budget": 10**6, "tolerance": 0.04}
    rankings = [kg.rank(PLANS, LINE, seed=seed, **options) for seed in range(2)]
    assert {ranking.stop_reason for ranking in rankings} == {"tolerance"}
    assert np.mean([*map(true_loss, rankings)]) < 0.06


def test_having_no_choice_yet_does_not_pass_for_having_no_loss():
    def on_the_limit(agents, x, rng, replicates):
        return desk(agents, 0.3 * agents, rng, replicates)

    plans = {agents: partial(on_the_limit, agents) for agents in (1, 2)}
    ranking = kg.rank(plans, LINE, seed=0, **OPTIONS | {"budget": 6000, "tolerance": 0.01})
    assert ranking.stop_reason == "budget"


@pytest.mark.parametrize("paired", [False, True])
def test_without_inputs_the_samples_go_to_the_limit_that_decides(paired):
    # The loads are 2/agents, so seven are the fewest that will do, by 0.014.
    plans = {agents: partial(desk, agents, 2.0) for agents in range(1, 21)}
    found = [kg.rank(plans, paired=paired, seed=seed, **OPTIONS) for seed in range(10)]
    assert all(selection.best in (7, 8) for selection in found)
    assert sum(selection.best == 7 for selection in found) >= 7
    assert np.mean([selection.sample_counts[7] for selection in found]) > 1200


def test_a_selection_states_its_limits_and_the_chance_of_meeting_them():
    plans = {agents: partial(desk, agents, 0.5) for agents in (1, 2, 3)}
    selection = kg.rank(plans, seed=0, **OPTIONS)
    assert selection.best == 2
    assert_allclose(selection.predict_feasible(), [0, 1, 1], atol=0.01)
    assert_allclose(selection.probabilities(), [0, 1, 0], atol=0.01)
    assert_allclose(selection.predict("load")["mean"], [0.5, 0.25, 0.5 / 3], atol=0.05)
    assert "Chance of breaking a limit" in str(selection)


def test_a_selection_may_have_no_feasible_alternative(tmp_path):
    selection = kg.rank({n: partial(desk, n, 2.0) for n in (1, 2)}, seed=0, **OPTIONS)
    assert selection.best is None
    assert selection.error_probability < 0.01
    selection.report(tmp_path / "report.html")
    assert "No alternative is sure" in (tmp_path / "report.html").read_text()
