"""A table that shares rows with an earlier one doubles none and loses none, or says it may."""

import io

import numpy as np
import pandas as pd
import pytest

import krigo as kg
from krigo.study import Conflict, Entry, Run
from krigo.study.fingerprints import repeats_rows


@pytest.fixture
def log(rng):
    """Two alternatives on each of 3,000 seeds, at three points."""
    x = np.repeat(rng.integers(3, size=3000) / 3, 2)
    columns = {"alternative": ["a", "b"] * 3000, "seed": np.arange(6000) // 2}
    return pd.DataFrame({"x": x, **columns, "value": rng.normal(x)})


@pytest.fixture
def wins(log):
    return log.assign(value=1.0 * (log.value > 0.5))


def study_of(*tables, path=None, **options):
    space = {"x": (0.0, 1.0)} if "x" in tables[0] else None
    study = kg.Study(space, kg.Rank(["a", "b"], **options), seed=0, path=path)
    for table in tables:
        study.add_table(table)
    return study


def through_a_file(table):
    return pd.read_csv(io.StringIO(table.to_csv(index=False, float_format="%.15g")))


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("new", [0, 10, 2500])
def test_two_old_rows_from_the_middle_are_found_and_named(log, new, paired, tmp_path):
    study_of(log[:3000], path=tmp_path / "study.krigo", paired=paired)
    study = kg.load(tmp_path / "study.krigo")
    with pytest.raises(Conflict, match=rf"row {new} .*only new rows"):
        study.add_table(pd.concat([log[3000 : 3000 + new], log[1234:1236]]))
    assert study.spent == 3000


def test_a_row_of_a_long_log_cannot_be_entered_again(log):
    study, row = study_of(log), log.iloc[1234]
    run = Run({"x": row.x}, {"value": row.value}, row.alternative)
    with pytest.raises(ValueError, match="part of a long log"):
        study.enter([Entry(None, [run])])


def test_a_correction_spares_the_sites_and_logs_that_it_does_not_repeat(log):
    study = study_of(log[:3000], log[3000:])
    study.add_table(pd.concat([log[:1], log[1:2].assign(value=0.123)]), correct=True)
    first_site = ((log.x == log.x[0]) & (log.alternative == "a"))[:3000].sum()
    assert study.spent == 6000 - first_site + 2


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("part", [slice(1000, 1400), slice(2000, None)])
def test_tied_values_are_recognised_by_their_order(wins, part, paired):
    study = study_of(wins[:4000], paired=paired)
    with pytest.raises(Conflict, match="added before"):
        study.add_table(wins[part])
    assert study.spent == 4000


def test_each_of_two_logs_of_tied_values_counts_once(wins):
    first, second = wins[:2500], wins[2500:]
    with pytest.warns(RuntimeWarning, match="count twice"):
        study = study_of(first, second)
    study.add_table(first)
    study.add_table(second)
    assert study.spent == 6000


def test_a_log_is_known_after_a_few_rows_were_added_to_it(log):
    assert study_of(log[:-1], log[-1:], log[:-1], log[-1:], log).spent == 6000


def test_a_log_is_known_after_a_file_has_rounded_its_points(log):
    assert study_of(log, through_a_file(log)).spent == 6000


def test_rows_that_may_be_equal_by_chance_are_not_skipped_in_silence(wins):
    assert study_of(wins[:100], wins[:100], wins[:110]).spent == 110
    study = study_of(wins[:100])
    with pytest.raises(ValueError, match="earlier rows followed by the new ones"):
        study.add_table(wins[100:110])
    assert study.spent == 100
    study.add_table(wins[:110])
    assert study.spent == 110
    none = wins.assign(value=0.0)
    with pytest.warns(RuntimeWarning, match="earlier rows followed by these"):
        assert study_of(none[:2500], none).spent == 6000


def test_without_inputs_seeds_tell_tied_rows_apart(wins):
    rows = wins.drop(columns="x")
    again = rows[50:130].astype({"seed": float})
    assert study_of(rows[:100], rows[100:120], again, paired=True).spent == 130


def test_without_inputs_rows_that_a_file_has_rounded_count_once(log):
    rows = log[:40].drop(columns="x")
    assert study_of(rows, through_a_file(rows)).spent == 40


def test_the_table_of_trials_does_not_show_the_samples(log):
    assert list(study_of(log).trials) == list(study_of(log[:2]).trials)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.normal(1e6, 1, n),
        lambda rng, n: rng.normal(size=n).round(3),
        lambda rng, n: rng.normal(size=n).clip(1),
        lambda rng, n: rng.poisson(200, n) / 7,
        lambda rng, n: np.sort(rng.poisson(3, n)) * 1.0,
        lambda rng, n: (rng.random(n) < 0.03).cumsum() % 2.0,
    ],
    ids=["offset", "rounded", "clipped", "sevenths", "sorted", "in bursts"],
)
def test_new_samples_never_pass_for_old_nor_old_ones_for_new(rng, draw):
    for sites, size, part in [(1, 3000, 5), (4, 500, 1), (4, 500, 200), (20, 6, 3)] * 3:
        held = [draw(rng, size) for _ in range(sites)]
        assert repeats_rows([(own, draw(rng, part)) for own in held]) is not True
        assert repeats_rows([(own, own[size // 3 :][:part]) for own in held]) is not False
