"""`past=`, `add_table` and `enter` are one importer."""

import io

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
    with pytest.raises(Conflict, match="an edit of trial 7"):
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


def test_a_value_that_recurs_elsewhere_is_no_edit():
    study = kg.Study({"x": (0.0, 1.0)}, kg.Minimize(), seed=0)
    study.add_table({"x": [0.1, 0.2], "value": [3.2, 0.95]})
    study.add_table({"x": [0.1, 0.9], "value": [3.2, 0.95]})
    assert study.trials["x"].tolist() == [0.1, 0.2, 0.9]


def test_a_withdrawn_row_stays_out_and_its_repeat_is_new(study, record, table):
    study.withdraw([1, 2])
    table.loc[2, "value"] = 0.5
    record(study, table)
    table.loc[7, "value"] = 0.25
    record(study, table, correct=True)
    assert study.trials.query("status != 'ok'")["id"].tolist() == [1, 2]
    assert study.trials["value"][[7, 40]].tolist() == [0.25, 0.5]
