"""`past=`, `add_table` and `enter` are one importer."""

import io
from functools import partial

import numpy as np
import pandas as pd
import pytest

import krigo as kg
from krigo.study import Conflict, Entry, Run

SPACE = {"x": (0.0, 1.0), "y": (0.0, 1.0)}


def enter(study, table, **options):
    rows = table.to_dict("records")
    runs = [Run({"x": row["x"], "y": row["y"]}, {"value": row["value"]}) for row in rows]
    study.enter([Entry(None, [run]) for run in runs], **options)


@pytest.fixture(params=[kg.Study.add_table, enter], ids=["add_table", "enter"])
def record(request):
    return request.param


@pytest.fixture
def table(rng):
    return pd.DataFrame(rng.random((40, 3)), columns=["x", "y", "value"])


@pytest.fixture
def study(record, table):
    study = kg.Study(SPACE, kg.Minimize(), seed=0)
    record(study, table)
    return study


@pytest.mark.parametrize("digits", ["%.15g", None])
def test_rows_that_a_file_has_rounded_count_once(study, record, table, digits):
    record(study, pd.read_csv(io.StringIO(table.to_csv(float_format=digits)))[::-1])
    assert len(study.trials) == 40


@pytest.mark.parametrize("column", ["value", "y"])
def test_a_mended_typo_is_refused_until_it_is_called_a_correction(study, record, table, column):
    table.loc[7, column] = 0.25
    with pytest.raises(Conflict, match="same results or new ones"):
        record(study, table)
    assert len(study.trials) == 40
    record(study, table, correct=True)
    record(study, table)
    kept = study.trials.query("status == 'ok'")[list(table)]
    assert sorted(kept.to_numpy().tolist()) == sorted(table.to_numpy().tolist())


def test_new_rows_and_replicates_all_count(study, record, table):
    record(study, pd.concat([table, table[:2], table[:1].assign(value=5.0)]))
    assert len(study.trials) == 43


def test_a_second_table_at_the_same_few_settings_is_added(record, rng):
    study = kg.Study(SPACE, kg.Minimize(), seed=0)
    for _ in range(2):
        record(
            study, pd.DataFrame({"x": np.arange(400) % 4 / 4, "y": 0.5, "value": rng.random(400)})
        )
    assert len(study.trials) == 800


def test_a_withdrawn_row_stays_out_also_after_another_is_corrected(record, table):
    study, record = kg.Study(SPACE, kg.Minimize(), seed=0), partial(record, source="runs")
    record(study, table)
    study.withdraw([1, 2])
    record(study, table.drop(index=2))
    with pytest.raises(Conflict, match="trial 2 is on record as withdrawn"):
        record(study, table.assign(value=table.value.mask(table.index == 2, 0.5)))
    table.loc[7, "value"] = 0.25
    record(study, table, correct=True)
    assert study.trials.query("status != 'ok'")["id"].tolist() == [1, 2]
    assert study.trials["value"][7] == 0.25


def test_an_output_that_was_not_measured_is_no_failure():
    x = np.linspace(0, 1, 11)
    impurity = np.where(abs(x - 0.5) < 0.15, np.nan, 1 + 0.1 * x)
    study = kg.Study({"x": (0.0, 1.0)}, kg.Maximize(limits={"impurity": (None, 5)}), seed=0)
    study.add_table({"x": x, "value": 90 - 200 * (x - 0.5) ** 2, "impurity": impurity})
    best = study.result()
    assert (best.params, best.value) == ({"x": 0.5}, 90)
    assert best.limited_outputs["impurity"][0] == pytest.approx(1.05, abs=0.01)
    assert best.predict_failure({"x": 0.5}) == 0


def test_other_columns_are_kept_and_count_under_a_later_limit(tmp_path, table):
    path = tmp_path / "study.krigo"
    kg.Study(SPACE, kg.Minimize(), path=path).add_table(table.assign(value=table.y, cost=-table.y))
    best = kg.Study(SPACE, kg.Minimize(limits={"cost": (None, -0.5)}), path=path).result()
    assert best.value == table.y[table.y > 0.5].min()


def test_a_mixture_counts_to_the_precision_written_and_others_are_named():
    whole = kg.Linear(dict.fromkeys("abc", 1), equals=100)
    study = kg.Study(kg.Space(dict.fromkeys("abc", (0.0, 100.0)), [whole]), kg.Maximize())
    rows = [(50, 50, 0, 40), (33.3, 33.3, 33.3, 90), (33.3, 33.3, 33.0, 95), (50, 40, 0, 99)]
    study.add_table(pd.DataFrame(rows, columns=[*"abc", "value"]))
    assert study.result().best("observed").value == 90
    assert "cannot be the answer: 2, 3." in repr(study.result())


def test_under_given_models_one_alternative_cannot_take_the_sites_of_all():
    study = kg.Study({"x": (0.0, 1.0)}, kg.Rank(["a", "b"], models=kg.GP(kernel="matern52")))
    with pytest.raises(ValueError, match="'a' would have 2,501 sites"):
        study.add_table({"x": np.linspace(0, 1, 2501), "alternative": "a", "value": 0.0})
    assert study.trials.empty
