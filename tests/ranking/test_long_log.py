"""A log that is too long to make each row a trial gets the same answer."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import krigo as kg
from krigo.models.logs import log as logs
from krigo.ranking import from_log

POINTS = {"x": np.linspace(0.05, 0.95, 19), "z": np.full(19, 0.5)}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x, z, name = rng.random(6000), rng.random(6000), rng.choice(["a", "b"], 6000)
    value = rng.normal(np.where(name == "a", x, 0.5) + z, 0.3)
    columns = {"x": x, "z": z, "alternative": name, "value": value, "wait": rng.normal(z, 0.1)}
    return pd.DataFrame(columns).assign(status=np.where(np.arange(6000) < 7, "failed", "ok"))


@pytest.fixture
def as_if_long(monkeypatch):
    def rank(table, **options):
        with monkeypatch.context() as patch:
            patch.setattr(from_log, "MOST_TRIALS", 1000)
            return kg.rank_log(table, ["x", "z"], **options)

    monkeypatch.setattr(logs, "MOST_JUDGED", 500)
    return rank


@pytest.mark.parametrize("limits", [None, {"wait": (None, 0.8)}], ids=str)
def test_the_answer_rests_on_every_row(table, as_if_long, limits, tmp_path):
    long, whole = as_if_long(table, limits=limits), kg.rank_log(table, ["x", "z"], limits=limits)
    assert len(long.trials) < 600
    assert (long.sample_counts, long.status_counts) == (whole.sample_counts, whole.status_counts)
    assert_frame_equal(long.predict(POINTS), whole.predict(POINTS))
    assert str(long) == str(whole)
    long.report(tmp_path / "report.html")
    assert "5,993" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_slip_is_noticed_wherever_it_is(table, as_if_long):
    table.loc[4321, "value"] = 250.0
    assert any(
        "250" in caution and f"x={table.x[4321]:.3f}"[:5] in caution
        for caution in as_if_long(table).cautions
    )


def test_a_bad_cell_is_named(table, as_if_long):
    table.loc[4321, "alternative"] = None
    with pytest.raises(ValueError, match="row 4321"):
        as_if_long(table)


def test_a_missing_result_is_treated_as_in_a_short_log(table, as_if_long):
    table.loc[4321, "value"] = np.nan
    with pytest.raises(ValueError, match="row 4321"):
        as_if_long(table)
    assert as_if_long(table, on_error="drop").dropped == 8


def test_many_rows_at_few_points_are_replicates(table, as_if_long):
    table = table.assign(x=table.x.round(), z=table.z.round())
    assert str(as_if_long(table)) == str(kg.rank_log(table, ["x", "z"]))
    assert as_if_long(table).predict(table[:1]).xs("sd", axis=1, level=1).max(axis=None) < 0.03
