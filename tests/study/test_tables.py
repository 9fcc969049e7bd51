"""Which table is it, and what its columns mean."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import krigo as kg
from krigo.study import Conflict, Entry, Run

LINE = {"x": (0.0, 1.0)}
FIXTURES = Path(__file__).parent.parent / "fixtures"
LATE = {"limits": {"late": (None, 0.2)}}
sizes = pytest.mark.parametrize("rows", [60, 6000])


@pytest.fixture
def log(rng):
    """Two alternatives on each of 3,000 seeds, at three points."""
    x = np.repeat(rng.integers(3, size=3000) / 3, 2)
    columns = {"alternative": ["a", "b"] * 3000, "seed": np.arange(6000) // 2}
    return pd.DataFrame({"x": x, **columns, "value": rng.normal(x)})


def ranking(*tables, source=None, space=LINE, path=None, **options):
    study = kg.Study(space, kg.Rank(["a", "b"], **options), seed=0, path=path)
    for table in tables:
        study.add_table(table, source=source)
    return study


def through_a_file(table, digits):
    return pd.read_csv(io.StringIO(table.to_csv(index=False, float_format=f"%.{digits}g")))


def test_each_import_says_what_became_of_its_rows(log, caplog):
    study, table = ranking(log[:20]), log[:30].assign(status=["ok"] * 29 + ["skipped"])
    imported = study.add_table(table)
    assert (imported.added, imported.known, imported.skipped) == (9, 20, 1)
    assert caplog.messages == ["Rows: 9 added, 20 known already, 1 skipped."]


def test_two_days_of_rounded_values_all_count_under_their_own_dates(log):
    days = log[:600].assign(value=(5 * log.value).round(1), date=np.repeat(["Mon", "Tue"], 300))
    study = ranking(days[:300], days[300:])
    assert study.trials["date"].value_counts().to_dict() == {"Mon": 300, "Tue": 300}


@pytest.mark.parametrize("source", [None, "runs"])
def test_equal_results_on_another_date_are_not_the_same_rows(log, source):
    study = ranking(log[:1].assign(date="Mon"), source=source)
    with pytest.raises(Conflict, match="new=True"):
        study.add_table(log[:1].assign(date="Tue"), source=source)
    study.add_table(log[:1].assign(date="Tue"), source=source, new=True)
    assert study.add_table(log[:1].assign(date="Tue"), source=source).known == 1
    assert study.trials["date"].tolist() == ["Mon", "Tue"]


def test_dates_and_notes_are_known_again_from_the_file(log, tmp_path):
    table = log[:9].assign(when=pd.date_range("2020-01-01", periods=9), load=np.pi, what=object())
    for each in (table, table.round({"load": 4})):
        assert ranking(each, source="runs", path=tmp_path / "s.krigo").spent == 9


def test_means_that_agree_in_a_few_cells_all_count():
    cells = {"x": np.repeat([0, 0.5, 1], 2), "alternative": ["a", "b"] * 3, "replicates": 100}
    weeks = np.array([[3, 5, 0, 7, 2, 9], [4, 6, 0, 8, 2, 5]]) / 100
    assert ranking(*(cells | {"mean": p, "sd": np.sqrt(p * (1 - p))} for p in weeks)).spent == 1200


@sizes
@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(("source", "digits"), [(None, 10), (None, 6), ("runs", 3)])
def test_rows_are_compared_to_the_digits_written(log, rows, paired, source, digits):
    tables = log[:rows], through_a_file(log[:rows], digits)
    assert ranking(*tables, source=source, paired=paired).spent == rows


@sizes
def test_a_table_is_known_in_full_after_a_file_had_rounded_it(log, rows):
    assert ranking(through_a_file(log[:rows], 9), log[:rows]).spent == rows


@sizes
@pytest.mark.parametrize("digits", [0, 1])
def test_the_least_edit_of_rounded_values_is_no_rounding(log, rows, digits):
    table = log[:rows].assign(value=(50 + 9 * log.value).round(digits))
    study = ranking(table, source="runs")
    table.loc[7, "value"] += 10.0**-digits
    with pytest.raises(Conflict, match="'runs' was given before with other rows"):
        study.add_table(table, source="runs")


@sizes
@pytest.mark.parametrize("source", [None, "runs"])
def test_every_output_is_compared_and_corrected(log, rows, source):
    study = ranking(log[:rows].assign(late=0.0), source=source, **LATE)
    study.add_table(log[:rows].assign(late=1.0), source=source, correct=True)
    assert study.spent == rows
    assert set(study.trials.query("status == 'ok'")["late"]) == {1}


def test_two_logs_that_differ_only_in_a_limited_output_both_count(log, rng):
    logs = (log.assign(value=1.0, late=1.0 * (rng.random(6000) < rate)) for rate in (0.05, 0.7))
    assert ranking(*logs, **LATE).spent == 12_000


def test_rare_events_in_other_places_are_another_log(log):
    monday, tuesday = (log.assign(x=0.5, value=1.0 * (log.index == i)) for i in (100, 102))
    study = ranking(monday, monday)
    with pytest.raises(Conflict, match="cannot tell"):
        study.add_table(tuesday)
    assert study.add_table(tuesday, source="tuesday").added == 6000


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(
    "part",
    [
        lambda log: log[:3000],
        lambda log: log[1500:4500],
        lambda log: log[1000:1400],
        lambda log: log[3980:4000],
        lambda log: log.sort_values("value"),
        lambda log: log[:4000].drop(index=[4, 5]),
    ],
)
def test_much_of_a_long_log_is_refused_when_it_comes_again_unnamed(log, part, paired, tmp_path):
    ranking(log[:4000], paired=paired, path=tmp_path / "s.krigo")
    study = kg.load(tmp_path / "s.krigo")
    with pytest.raises(Conflict, match="source"):
        study.add_table(part(log))
    assert study.spent == 4000


def test_two_tables_that_are_joined_count_once(log):
    assert ranking(log[:30], log[30:60], log[:90], log[:90]).spent == 90
    wins = log.assign(value=1.0 * (log.value > 0))
    study = ranking(wins[:30])
    study.add_table(wins[30:60], source="tuesday")
    with pytest.raises(Conflict, match="cannot tell"):
        study.add_table(wins[:90])


def test_a_copy_under_another_source_counts_and_is_named(log, caplog):
    study = ranking(log[:30], source="runs")
    assert study.add_table(log[:30], source="copy").added == 30
    assert caplog.messages == ["'copy' begins with all the rows of 'runs'. Both count."]


def test_a_correction_of_a_source_takes_back_the_rows_that_it_lacks(log):
    study = ranking(log[:30], source="runs")
    with pytest.raises(Conflict, match="missing or edited"):
        study.add_table(log[10:30], source="runs")
    assert study.add_table(log[10:30], source="runs", correct=True).withdrawn == 10
    assert study.add_table(log[10:30], source="runs").known == study.spent == 20


def test_an_unnamed_correction_of_a_few_rows_spares_the_others(log):
    table = log[:30].assign(x=np.linspace(0, 1, 30))
    study = ranking(table)
    assert study.add_table(table[3:4].assign(value=9.0), correct=True).corrected == 1
    assert (study.spent, study.trials["value"][3]) == (30, 9)


def test_a_result_that_was_added_alone_is_no_row_of_a_table():
    study = ranking()
    study.add({"x": 0.5}, 1.0, "a")
    assert study.add_table({"x": [0.5], "alternative": "a", "value": 1.0}, source="past").added == 1


@pytest.mark.parametrize("replicates", [1, 4])
def test_a_studys_own_trials_are_known_by_their_ids(tmp_path, replicates):
    def run(budget, **options):
        options |= {"replicates": replicates, "seed": 0, "path": tmp_path / "s.krigo"}
        return kg.minimize(lambda x, rng: rng.normal(x), LINE, budget=budget, **options).trials

    first = run(8)
    assert (
        len(run(16, past=through_a_file(first, 10))) == len(run(16, past=first)) == 16 / replicates
    )
    with pytest.raises(Conflict, match="trial 1 already has"):
        run(16, past=first.assign(value=first.value + (first.id == 1)))


def test_another_studys_trials_are_known_again_although_their_ids_have_moved(tmp_path):
    other = kg.Study({"x": kg.Choice([0])}, kg.Minimize(), seed=0)
    for value in range(4):
        other.add({"x": 0}, value)
    other.withdraw(0)
    for _ in range(2):
        study = kg.Study({"x": kg.Choice([0])}, kg.Minimize(), seed=0, path=tmp_path / "s.krigo")
        study.add_table(other.trials, source="past")
        assert study.trials["value"].tolist() == [1, 2, 3]


def test_results_may_be_filled_into_the_table_of_trials():
    study = kg.Study(LINE, kg.Minimize(), seed=0)
    study.ask(3)
    study.add_table(study.trials.assign(value=[1.0, np.nan, 3.0]))
    assert study.trials["status"].tolist() == ["ok", "pending", "ok"]


@pytest.mark.parametrize("times", [1, 600])
def test_a_status_means_what_it_does_in_a_sheet(times):
    table = {
        "x": np.tile([0.1, 0.1, 0.3, 0.4, 0.5, 0.6], times),
        "value": np.tile([5, 0, 0, np.nan, 6, 7], times),
        "status": np.tile(["ok", "Failed", "skipped", "pending", "pending", None], times),
    }
    study = kg.Study(LINE, kg.Minimize())
    study.add_table(table)
    assert study.trials[["x", "status", "replicates"]].to_numpy().tolist() == [
        [x, status, times] for x, status in [(0.1, "ok"), (0.1, "failed"), (0.5, "ok"), (0.6, "ok")]
    ]
    assert study.add_table(table).added == 0
    with pytest.raises(ValueError, match=r"row 1 .* 'broken' is not one of"):
        study.add_table({"x": 0.5, "value": 1.0, "status": ["ok", "broken"]})


@sizes
@pytest.mark.parametrize("paired", [False, True])
def test_nan_is_not_measured_at_any_size_and_may_be_filled_in(log, rows, paired):
    late = log.x + 0.01 * log.value
    table = log.assign(late=late.mask(log.index % 3 == 0))[:rows]
    study = ranking(table, table, source="runs", paired=paired, **LATE)
    assert (study.spent, set(study.trials["status"])) == (rows, {"ok"})
    predicted = study.result().predict({"x": [1 / 3]}, "late")
    assert predicted["a", "mean"][0] == pytest.approx(1 / 3, abs=0.02)
    study.add_table(log.assign(late=late)[:rows], source="runs", correct=rows > 2000 or paired)
    assert study.spent == rows
    assert study.trials.query("status == 'ok'")["late"].notna().all()


def test_a_ranking_measures_the_limit_that_its_log_lacks(log):
    study = ranking(log.assign(late=np.nan), **LATE)
    assert not study.result().has_answer
    for trial in study.ask(30):
        study.tell(trial, dict.fromkeys(["value", "late"], trial.rng.random(trial.replicates) / 9))
    assert study.result().choose({"x": [0.5]})[0] is not None


def test_a_long_log_gains_an_output_that_now_has_a_limit(log, tmp_path):
    for options in ({}, LATE):
        study = ranking(log.assign(late=0.1), source="runs", path=tmp_path / "s.krigo", **options)
    assert study.spent == 6000
    assert set(study.trials.query("status == 'ok'")["late"]) == {0.1}


def test_a_long_table_of_means_is_pooled_as_its_samples_would_be(log):
    batches = log.groupby(["x", "alternative", log.index // 6])["value"]
    means = batches.agg(mean="mean", sd="std", replicates="size").reset_index(level=[0, 1])
    assert len(means) > 2000
    ours, theirs = (ranking(t).trials.set_index(["x", "alternative"]) for t in (means, log))
    columns = ["replicates", "value", "sd"]
    np.testing.assert_allclose(ours[columns].sort_index(), theirs[columns].sort_index())


@pytest.mark.parametrize("values", [[3, None], ["a", None]])
def test_a_nullable_columns_blank_is_the_choice_none(values):
    study = kg.Study({"depth": kg.Choice([3, "a", None])}, kg.Minimize())
    study.add_table(pd.DataFrame({"depth": values, "value": [True, False]}).convert_dtypes())
    assert study.trials[["depth", "value"]].to_numpy().tolist() == [[values[0], 1], [None, 0]]


def test_the_table_of_trials_does_not_show_what_identifies_a_log(log):
    assert list(ranking(log).trials) == list(ranking().trials)


@pytest.mark.parametrize("release", ["first", "second"])
def test_a_file_that_did_not_record_its_tables_knows_its_past_again(release, tmp_path):
    past = pd.DataFrame(
        {
            "x": [0.1, 0.1, 0.4, 0.7, 0.9],
            "value": [1.0, 1.0, 0.0, 0.0, 1.0],
            "load": [0.5, 0.5, np.nan, 0.2, 0.3],
            "status": ["ok", "ok", "ok", "failed", "ok"],
        }
    )
    study = kg.load(shutil.copy(FIXTURES / f"v1-past-{release}.krigo", tmp_path))
    for source in ("past", "past", None):
        assert study.add_table(past, source=source).known == 5
    assert study.trials["status"].tolist() == [*past.status, "ok", "ok"]
    with pytest.raises(Conflict, match="cannot tell"):
        study.add_table(past[:2], source="tuesday")
    grown = pd.concat([past, past[:1]])
    assert study.add_table(grown, source="past", correct=True).added == 1
    assert study.add_table(grown, source="past").known == 6
    assert study.spent == 8


def test_such_a_file_knows_each_of_its_long_logs_again(tmp_path):
    i = np.arange(2400)
    log = {"x": i % 3 / 2, "alternative": np.where(i % 2, "a", "b"), "value": 1.0 * (i * i % 7 < 2)}
    study = kg.load(shutil.copy(FIXTURES / "v1-log.krigo", tmp_path))
    assert study.add_table(log, source="past").known == 2400
    assert study.add_table(log | {"value": log["value"] + np.sqrt(i)}).known == 2400
    assert study.spent == 4800
    assert list(study.trials) == list(ranking().trials)


def told(study, values, **options):
    return study.add_table({"x": [0.5] * len(values), "value": values}, source="runs", **options)


def results(study):
    return sorted(study.trials.query("status == 'ok'")["value"])


def test_a_large_number_in_a_column_hides_no_edit_of_a_small_one():
    study = kg.Study({"x": kg.Real(1e-6, 1, log=True)}, kg.Minimize())
    told(study, [1200, 3.25, 40])
    with pytest.raises(Conflict):
        told(study, [1200, 7.5, 40])
    study.add_table({"x": [1e-5], "value": [1.0]})
    assert study.add_table({"x": [1e-3, 1], "value": [1.0, 2.0]}).added == 2


def test_an_older_result_takes_no_row_that_is_a_newer_ones():
    study = kg.Study(LINE, kg.Minimize())
    told(study, [5, 7])
    told(study, [6, 7], correct=True)
    told(study, [5, 6, 7])
    assert results(study) == [5, 6, 7]


def test_a_row_that_a_correction_took_out_does_not_return_unasked():
    study = kg.Study(LINE, kg.Minimize())
    told(study, [5, 99])
    told(study, [5], correct=True)
    with pytest.raises(Conflict, match="took this row out"):
        told(study, [5, 99])
    study.add_table({"x": [0.5], "value": 5, "status": "skipped"}, source="runs", correct=True)
    assert results(study) == []


def test_a_corrected_past_of_an_older_file_is_known_again(tmp_path):
    past = pd.DataFrame({"x": [0.1, 0.1, 0.4, 0.7, 0.9], "value": [1, 1, 0, 0, 8.0]})
    past["load"] = [0.5, 0.5, np.nan, 0.2, 0.3]
    study = kg.load(shutil.copy(FIXTURES / "v1-past-second.krigo", tmp_path))
    assert study.add_table(past, source="past", correct=True).corrected == 1
    for _ in range(2):
        study.add_table(past, source="past")
        study.add_table(past.assign(x=0.25), source="tuesday")
    assert study.spent == 12


def test_the_notes_of_an_entry_are_no_columns():
    study, notes = kg.Study(LINE, kg.Minimize()), {"status": "B", "replicates": 3, "seconds": "9 s"}
    study.enter([Entry(None, [Run({"x": 0.5}, {"value": 1.0}, notes=notes)])])
    assert notes.items() <= study.history.outcomes[0].notes.items()
    assert study.spent == 1
