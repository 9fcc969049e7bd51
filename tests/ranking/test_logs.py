"""Past results as long logs, as means of replicates, and in pairs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import krigo as kg

LINE = {"x": (0.0, 1.0)}
POINTS = {"x": [0.2, 0.8]}


@pytest.fixture
def log(rng):
    """Two alternatives on each of 3,000 seeds, at ten points."""
    x, luck = np.repeat(rng.integers(10, size=3000) / 9, 2), np.repeat(rng.normal(size=3000), 2)
    value = np.where(np.arange(6000) % 2, 1 - x, x) + luck + rng.normal(0, 0.05, 6000)
    columns = {"alternative": ["up", "down"] * 3000, "seed": np.arange(6000) // 2}
    return pd.DataFrame({"x": x, **columns, "value": value})


def study_of(*tables, **options):
    study = kg.Study(LINE, kg.Rank(["up", "down"], **options), seed=0)
    for table in tables:
        study.add_table(table)
    return study


def test_a_long_log_is_reduced_to_its_sites(log):
    trials = study_of(log).trials.set_index(["x", "alternative"]).sort_index()
    expected = log.groupby(["x", "alternative"])["value"].agg(["size", "mean", "std"])
    assert_allclose(trials[["replicates", "value", "sd"]], expected)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("first", [200, 4000, 6000])
def test_a_log_that_has_grown_counts_once(log, first, paired):
    assert study_of(log[:first], log, log, paired=paired).spent == 6000


def test_a_log_of_new_samples_adds_to_the_old(log):
    assert study_of(log[:3000], log[3000:]).spent == 6000


def test_means_give_the_answer_of_their_samples(log):
    means = log.groupby(["x", "alternative"], sort=False)["value"]
    means = means.agg(mean="mean", sd="std", replicates="size").reset_index()
    tables = means, log.drop(columns="seed")
    ours, theirs = (study_of(table).result().predict(POINTS) for table in tables)
    assert_allclose(ours, theirs, rtol=1e-6)


def test_rows_that_share_a_seed_are_paired(log):
    shuffled = log.sample(frac=1, random_state=0)
    paired, apart = (study_of(shuffled, paired=flag).result() for flag in (True, False))
    assert list(paired.choose(POINTS)) == ["up", "down"]
    assert paired.expected_loss < apart.expected_loss / 20


def test_a_log_says_which_runs_to_add(log):
    trials = study_of(log).ask(20)
    assert np.median([abs(t.params["x"] - 0.5) for t in trials if t.origin == "model"]) < 0.15


@pytest.mark.parametrize("paired", [False, True])
def test_a_rankings_own_trials_give_its_answer_back(paired):
    def plan(sign):
        return lambda x, rng: {
            "value": rng.normal(sign * (x - 0.5), 1 + sign / 9),
            "load": rng.normal(x),
        }

    plans, options = {"up": plan(1), "down": plan(-1)}, {"limits": {"load": (None, 0.9)}, "seed": 0}
    first = kg.rank(plans, LINE, budget=1200, replicates=20, paired=paired, **options)
    again = kg.rank(plans, LINE, budget=1200, past=first.trials, paired=paired, **options)
    assert set(again.trials["origin"]) == {"added"}
    for ours, theirs in zip(
        again.gaps(POINTS).T.to_numpy(), first.gaps(POINTS).T.to_numpy(), strict=True
    ):
        assert_allclose(ours, theirs, rtol=0.01)
    assert_allclose(again.predict(POINTS, "load"), first.predict(POINTS, "load"), rtol=0.01)


def test_an_optimizations_own_trials_of_replicates_will_do():
    def run(x, rng):
        return {"cost": rng.normal((x - 0.3) ** 2, 0.3), "load": rng.normal(x)}

    options = {"objective": "cost", "limits": {"load": (None, 0.9)}, "budget": 750, "seed": 0}
    first = kg.minimize(run, LINE, replicates=50, **options)
    again = kg.minimize(run, LINE, replicates=50, past=first.trials, **options)
    columns = ["x", "replicates", "cost", "sd", "load", "load sd"]
    assert_allclose(again.trials[columns], first.trials[columns])


@pytest.mark.parametrize(
    ("change", "paired", "message"),
    [
        (lambda log: pd.concat([log, log[7:8]]), True, "row 6 .* at most one row of each"),
        (lambda log: log.drop(columns="seed"), True, "no column 'seed'"),
        (lambda log: log.replace({"down": "dwon"}), False, "row 1 .* 'dwon' must be one of"),
        (lambda log: log.assign(value=log.value.mask(log.index == 9)), False, "row 9 .* is nan"),
        (lambda log: log.assign(value="1,5"), False, "'1,5' must be a number"),
        (lambda log: log[:9].assign(replicates=5), False, "needs a column 'sd'"),
        (lambda log: log[:9].assign(replicates=2.5, sd=1), False, "whole number"),
        (lambda log: log[:9].assign(replicates=5, sd=-1), False, "0 or more"),
    ],
)
def test_a_bad_log_is_refused_whole(log, change, paired, message):
    study = study_of(paired=paired)
    with pytest.raises(ValueError, match=message):
        study.add_table(change(log))
    assert not study.spent


@pytest.mark.parametrize(
    "change", [lambda log: log.round({"value": 9}), lambda log: log.sort_values("value")]
)
def test_a_log_that_was_rounded_or_sorted_counts_once(log, change):
    assert study_of(log[:2500], log, change(log)).spent == 6000


def test_an_edited_log_is_refused_unless_it_is_a_correction(log):
    study = study_of(log)
    with pytest.raises(ValueError, match="correct=True"):
        study.add_table(log.drop(index=5))
    for _ in range(2):
        study.add_table(log.drop(index=5), correct=True)
    assert study.spent == 5999


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(
    "part",
    [
        lambda log: log[:4000],
        lambda log: log[2500:],
        lambda log: log[1000:1400],
        lambda log: log.tail(20),
        lambda log: log[log.seed % 2 == 0].round({"value": 9}),
    ],
)
def test_a_part_of_a_long_log_is_refused(log, part, paired):
    study = study_of(log, paired=paired)
    with pytest.raises(ValueError, match="cannot tell"):
        study.add_table(part(log))
    assert study.spent == 6000


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("first", [200, 4000])
def test_a_log_that_has_grown_and_been_sorted_can_only_replace_the_old(log, first, paired):
    study, grown = study_of(log[:first], paired=paired), log.sort_values("value")
    with pytest.raises(ValueError, match=r"cannot tell.*correct=True"):
        study.add_table(grown)
    study.add_table(grown, correct=True)
    study.add_table(grown)
    assert study.spent == 6000


@pytest.mark.parametrize("blur", [lambda value: value.clip(0.5), lambda value: value.round(4)])
def test_ties_hide_no_repeat_and_feign_none(log, blur):
    log = log.assign(value=blur(log.value))
    study = study_of(log[:3000], log[3000:])
    with pytest.raises(ValueError, match="cannot tell"):
        study.add_table(log[1500:4500])
    assert study.spent == 6000


@pytest.mark.parametrize("scale", [0.3, 3, 30, 300])
@pytest.mark.parametrize("first", [20, 200, 3000, 5900])
def test_a_new_log_of_counts_is_added_under_its_own_source(log, first, scale):
    counts = log.assign(value=(scale * log.value).round())
    study = study_of(counts[:first])
    study.add_table(counts[first:], source="later")
    assert study.spent == 6000


def test_each_of_two_logs_is_known_from_the_file(log, tmp_path):
    for _ in range(2):
        study = kg.Study(LINE, kg.Rank(["up", "down"]), seed=0, path=tmp_path / "study.db")
        study.add_table(log[:3000])
        study.add_table(log[3000:])
        assert study.spent == 6000


def log_on_few_seeds(seed, points, seeds, luck=0.5):
    """Each seed shifts both lines, and by `luck` their gap, alike at every point."""
    rng = np.random.default_rng(seed)
    x, label, side = np.reshape(
        np.meshgrid(np.linspace(0, 1, points), range(seeds), [1, -1]), (3, -1)
    )
    shift, gap = rng.normal(size=(2, seeds))[:, label.astype(int)]
    value = side * (x - 0.4 + luck * gap) + shift + rng.normal(0, 0.1, len(x))
    names = np.where(side > 0, "up", "down")
    return pd.DataFrame({"x": x, "alternative": names, "seed": 100 * label, "value": value})


def with_gaps(log):
    return log.sample(frac=0.9, random_state=0)


def as_means(log):
    """As if the replicates at every point had come from one seed."""
    means = log.groupby(["x", "alternative"]).value.agg(["mean", "std", "size"]).reset_index()
    return means.rename(columns={"std": "sd", "size": "replicates"}).assign(seed=42)


def errors_in_sds(logs, **options):
    """Of the gap, and of one line, in the middle."""
    for log in logs:
        result = study_of(log, **options).result()
        level, gaps = result.predict({"x": [0.5]}).iloc[0], result.gaps({"x": [0.5]}).iloc[0]
        gap, sd = gaps["up", "mean"] - gaps["down", "mean"], gaps["up", "sd"] + gaps["down", "sd"]
        yield (gap - 0.2) / sd, (level["up", "mean"] - 0.1) / level["up", "sd"]


@pytest.mark.parametrize(
    ("points", "seeds", "saved", "paired"),
    [
        (15, 10, pd.DataFrame, None),
        (15, 10, pd.DataFrame, True),
        (40, 30, with_gaps, None),
        (30, 10, as_means, None),
    ],
)
def test_luck_that_recurs_with_its_seed_at_every_point_is_not_taken_for_the_surface(
    points, seeds, saved, paired
):
    logs = (saved(log_on_few_seeds(seed, points, seeds)) for seed in range(8))
    assert (np.mean(np.square([*errors_in_sds(logs, paired=paired)]), 0) < 3).all()


def test_recurring_seeds_whose_luck_cancels_leave_the_gap_well_known():
    result = study_of(log_on_few_seeds(0, 15, 10, luck=0)).result()
    assert result.gaps({"x": [0.8]})["up", "sd"].item() < 0.05
    assert result.predict({"x": [0.8]})["up", "sd"].item() > 0.15


def test_a_log_of_one_seed_says_so():
    assert "of one seed" in str(study_of(log_on_few_seeds(0, 15, 1)).result())
    assert not study_of(log_on_few_seeds(0, 15, 3)).result().cautions
