"""A calibration by hand, in a file, on workers, from the command, and with bad input."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from typer.testing import CliRunner

import krigo as kg
from krigo.cli import app

T = np.arange(12.0)
SPACE = {"size": stats.lognorm(1, scale=3), "rate": (0.01, 1.0)}


def model(size, rate):
    return {"left": size * np.exp(-rate * T), "gone": size * -np.expm1(-rate * T)}


DATA = {name: np.random.default_rng(0).normal(y, 0.05) for name, y in model(5, 0.3).items()}


def study_of(data=DATA, budget=20, path=None, **options):
    return kg.Study(SPACE, kg.Calibrate(data, **options), budget=budget, seed=0, path=path)


def test_ask_and_tell_equal_a_run_and_so_does_a_resumed_study(tmp_path):
    study = study_of(path=tmp_path / "fit.krigo", sd={"left": 0.05, "gone": np.full(12, 0.05)})
    for _ in range(9):
        trial = study.ask()
        study.tell(trial, model(**trial.params))
    resumed, whole = kg.load(study.path).run(model), study_of(sd=0.05).run(model)
    assert_frame_equal(resumed.intervals, whole.intervals, check_exact=True)
    assert_allclose(resumed.outputs(0)["left"], model(3, 0.505)["left"])


def test_batches_have_distinct_points_and_their_order_does_not_matter():
    def run(order):
        study = study_of(budget=40)
        while batch := study.ask(5):
            assert len({repr(trial.params) for trial in batch}) == len(batch)
            for trial in order(batch):
                study.tell(trial, model(**trial.params))
        return study.result().params

    assert run(list) == run(reversed) == pytest.approx({"size": 5, "rate": 0.3}, rel=0.03)


def test_it_runs_on_workers():
    def left(size, rate):
        return {"left": size * np.exp(-rate * np.arange(12))}

    fit = kg.calibrate(left, SPACE, pd.DataFrame(DATA)[["left"]], budget=30, workers=2, seed=0)
    assert fit.params == pytest.approx({"size": 5, "rate": 0.3}, rel=0.03)


def test_the_runs_in_a_file_serve_corrected_data(tmp_path):
    study_of(path=(path := tmp_path / "fit.krigo")).run(model)
    corrected = {name: 1.02 * y for name, y in reversed(DATA.items())}
    before, after = (study_of(data, path=path).result() for data in (DATA, corrected))
    assert after.params["size"] == pytest.approx(1.02 * before.params["size"], rel=5e-3)
    with pytest.raises(ValueError, match="holds another study"):
        study_of({"left": DATA["left"]}, path=path)


def test_the_search_starts_from_a_given_or_a_past_run():
    start = {"size": 4.0, "rate": 0.25}
    given, added = study_of(initial_points=[start]), study_of()
    given.tell(given.ask(), model(**start))
    added.add(start, model(**start))
    assert [study.ask().params["rate"] for study in (given, added)] == pytest.approx([0.25] * 2)


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (
            {"left": T[:5], "gone": T},
            r"result\['left'\] has shape \(5,\), but its data have \(12,\)",
        ),
        ({"left": T}, "must be a dict with the series"),
        (T, "must be a dict with the series"),
        ({"left": "text", "gone": T}, "must be real numbers"),
    ],
)
def test_a_result_of_the_wrong_shape_stops_the_run_and_loses_nothing(wrong, words):
    study, calls = study_of(), iter(range(99))
    with pytest.raises(kg.TrialError, match=words):
        study.run(lambda **point: model(**point) if next(calls) < 4 else wrong)
    assert study.run(model).status_counts == {"ok": 20}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"observed": [np.nan, np.nan]}, "needs finite numbers"),
        ({"observed": np.zeros(10_001)}, "the limit is 10,000"),
        ({"observed": [1.0, 2.0]}, "give their sd"),
        ({"sd": 0}, "must be positive"),
        ({"sd": {"lost": 1}}, "sd has the series"),
        ({"sd": [1, 2]}, "must be a number, or have the shape"),
        ({"space": SPACE | {"n": kg.Integer(1, 5)}}, "'n' must be a range of real numbers"),
        ({"space": kg.Space(SPACE, [lambda size: size > 1])}, "takes no constraints"),
        ({"space": {f"x{i}": (0.0, 1.0) for i in range(31)}}, "1 to 30 parameters"),
        ({"budget": None}, "would never stop"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(change, words, tmp_path):
    with pytest.raises(ValueError, match=words):
        kg.calibrate(
            model, **{"space": SPACE, "observed": DATA} | change, path=tmp_path / "a.krigo"
        )
    assert not list(tmp_path.iterdir())


def test_the_report_has_the_fit_and_the_pairs(tmp_path):
    study = study_of()
    assert "no answer yet" in repr(study.result())
    study.run(model).report(tmp_path / "fit.html")
    assert (tmp_path / "fit.html").read_text("utf-8").count("<img") == 3


@pytest.mark.skipif(sys.platform == "win32", reason="`krigo run` needs POSIX")
@pytest.mark.parametrize("where", ['result = "out.csv"', ""])
def test_a_program_is_fitted_to_a_table(where, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"day": T, **DATA}).to_csv("measured.csv", sep=";", decimal=",", index=False)
    script = (
        'BEGIN { print "day,left,gone"; for (t = 0; t < 12; t++) '
        "print t, ARGV[1] * exp(-ARGV[2] * t), ARGV[1] * (1 - exp(-ARGV[2] * t)) }"
    )
    Path("model.sh").write_text(f"#!/bin/sh\nawk -v OFS=, '{script}' $1 $2 | tee out.csv\n")
    Path("model.sh").chmod(0o755)
    Path("fit.toml").write_text(f"""
        goal = "calibrate"
        observed = "measured.csv"
        series = ["left", "gone"]
        command = ["./model.sh", "{{size}}", "{{rate}}"]
        {where}
        budget = 16
        seed = 0
        [variables]
        size = {{ distribution = "lognorm", parameters = {{ s = 1, scale = 3 }} }}
        rate = {{ low = 0.01, high = 1.0 }}
    """)
    answer = json.loads(CliRunner().invoke(app, ["run", "fit.toml", "--json"]).stdout)
    assert answer["params"] == pytest.approx({"size": 5, "rate": 0.3}, rel=0.03)
    assert "whole curves" in CliRunner().invoke(app, ["ask", "fit.toml"]).output
