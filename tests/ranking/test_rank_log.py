"""From a table to a ranking, with the space taken from the table."""

import io

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import krigo as kg
from krigo.cli import app
from krigo.space.inferred import variable_of

NEW = pd.DataFrame({"size": [2.0, 500.0, np.nan], "cuts": 3, "kind": ["lp", None, "mip"]})
BEST = ["dive", "cut", "cut"]


@pytest.fixture
def log(rng):
    """`cut` wins on large instances, and on those whose size is not known."""
    size = np.where(rng.random(120) < 0.2, np.nan, 10 ** rng.uniform(0, 3, 120))
    kind = rng.choice(np.array(["lp", "mip", None]), 120)
    cases = pd.DataFrame({"size": size, "cuts": rng.integers(9, size=120), "kind": kind})
    cases = cases.assign(name=[f"case {i}" for i in range(120)])
    luck, lead = rng.normal(5, 1, 120), np.nan_to_num(np.log10(size) - 1.5, nan=1)
    times = {"dive": luck + lead, "cut": luck + rng.normal(0, 0.1, 120)}
    return pd.concat(cases.assign(alternative=name, time=t) for name, t in times.items())


def test_the_space_is_taken_from_the_table_and_blanks_are_values(log, tmp_path):
    ranking = kg.rank_log(log, objective="time", path=tmp_path / "log.krigo")
    assert ranking.space.names == ("size", "cuts", "kind")
    assert ranking.space.variables["size"].log
    assert list(ranking.choose(NEW)) == BEST
    assert ranking.importance["size"] > 0.9
    study = kg.load(tmp_path / "log.krigo")
    assert study.add_table(log.drop(columns="name"), source="log").known == 240
    assert study.result().expected_loss == pytest.approx(ranking.expected_loss)


def test_the_command_ranks_a_sheet_and_keeps_it_for_predictions(log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log.assign(time=-log.time).to_csv("log.csv", index=False, sep=";", decimal=",")
    NEW.to_csv("new.csv", index=False)
    command = ["rank", "log.csv", "--objective", "time", "--maximize", "-o", "log.krigo"]
    assert "depending on size, cuts and kind?" in CliRunner().invoke(app, command).output
    predicted = CliRunner().invoke(app, ["predict", "log.krigo", "new.csv"]).stdout
    assert list(pd.read_csv(io.StringIO(predicted))["best"]) == BEST
    assert "exists already" in CliRunner().invoke(app, command).output


@pytest.mark.parametrize(
    ("change", "inputs", "message"),
    [
        (lambda log: log.drop(columns="time"), None, "no column 'time'"),
        (lambda log: log, ["sise"], "no column 'sise'"),
        (lambda log: log, [], "no inputs"),
        (lambda log: log.assign(size=np.inf), None, "'size' has an infinite value"),
        (lambda log: log.assign(time="slow"), None, "'slow' must be a number"),
        (lambda log: log[:120], None, "two or more alternatives"),
    ],
)
def test_a_bad_log_is_refused_and_leaves_no_file(log, tmp_path, change, inputs, message):
    with pytest.raises(ValueError, match=message):
        kg.rank_log(change(log), inputs, objective="time", path=tmp_path / "log.krigo")
    assert not list(tmp_path.iterdir())


def test_a_uniform_column_is_not_put_on_a_log_scale(rng):
    assert not variable_of("x", rng.random(1000)).log


def test_a_blank_needs_a_number_to_stand_for_it():
    with pytest.raises(ValueError, match="missing must be"):
        kg.Space({"x": kg.Real(1.0, 2.0, log=True, missing=0.0)})
    with pytest.raises(ValueError, match="finite number"):
        kg.Space({"x": (1.0, 2.0)}).encode({"x": [np.nan]})


@pytest.mark.parametrize(
    "as_day", [str, lambda day: day.date(), lambda day: day.tz_localize("UTC")]
)
def test_row_numbers_and_dates_are_no_inputs_but_an_origin_and_a_huge_count_are(as_day, rng):
    origin, days = rng.choice(["EU", "US"], 40), pd.date_range("2020-01-01", periods=4).repeat(10)
    cases = pd.DataFrame({"origin": origin, "bytes": rng.integers(1, 10**15, 40)})
    cases["day"] = [as_day(day) for day in days]
    costs = {"a": rng.normal(origin == "EU", 0.1), "b": rng.normal(origin == "US", 0.1)}
    each = (cases.assign(alternative=name, value=cost) for name, cost in costs.items())
    ranking = kg.rank_log(pd.concat(each, ignore_index=True).reset_index())
    assert ranking.space.names == ("origin", "bytes")
    assert list(ranking.choose({"origin": ["EU", "US"], "bytes": 10**12})) == ["b", "a"]


def test_the_command_takes_a_setting_of_numbers_and_words_for_choices(log, tmp_path):
    log = log.assign(threads=np.resize(["1", "2", "4", "auto"], len(log)))
    log.to_csv(path := tmp_path / "log.csv", index=False)
    shown = CliRunner().invoke(app, ["rank", str(path), "--objective", "time"]).output
    assert "depending on size, cuts, kind and threads?" in shown
