"""A stored study answers as the live one did, and looking at it changes nothing."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

import krigo as kg
from krigo.storage.database import Database, uri_of

SQUARE = {"x": (0.0, 1.0), "y": (0.0, 1.0)}
CORNER = kg.Space(SQUARE, [lambda x, y: x + y <= 0.8])


@pytest.mark.parametrize("weights", [None, {"x": np.linspace(0, 1, 99), "y": 0.1}])
def test_a_ranking_under_a_function_constraint(path, weights):
    simulators = {"a": lambda x, y, rng: rng.normal(x, 0.02), "b": lambda x, y: 0.4}
    live = kg.rank(simulators, CORNER, budget=80, seed=0, path=path, weights=weights)
    loaded = kg.load(path).result()
    assert live.shares["a"] > 0.55  # and 0.4 of the whole square
    assert loaded.shares["a"] == pytest.approx(live.shares["a"], abs=0.025)
    assert loaded.expected_loss == pytest.approx(live.expected_loss, rel=0.3)


def test_an_optimization_recommends_no_point_that_a_function_rules_out(path):
    past = {"x": [0.9, 0.1], "y": [0.9, 0.2], "value": [1.8, 0.3]}
    live = kg.maximize(lambda x, y: x + y, CORNER, budget=8, seed=0, path=path, past=past)
    loaded = kg.load(path)
    loaded.add({"x": 0.7, "y": 0.7}, 1.4)  # which it cannot check
    for result in (loaded.result(), kg.load(path).result()):
        assert result.params == live.params
        assert result.best("mean").value <= 0.8
        assert "cannot be the answer: 0, 8." in repr(result)


def test_an_answer_says_that_a_model_has_lost_its_functions(task):
    option = "models" if task.kind == "rank" else "model"
    live = task.run(8, goal=task.goal(**{option: kg.GP(noise_sd=lambda x: 0.05)}))
    assert "may differ" not in repr(live)
    assert "noise_sd, so they were learned" in repr(kg.load(task.path).result())


def test_opening_a_study_with_other_settings_writes_nothing_until_it_changes(path):
    kg.Study(SQUARE, kg.Minimize(limits={"load": (None, 1)}), budget=9, path=path).ask()
    before = path.read_bytes()
    look = kg.Study(SQUARE, kg.Minimize(), path=path)
    assert len(look.result().trials) == 1
    assert path.read_bytes() == before
    look.ask()
    look.ask()
    assert [settings["budget"] for _, settings in look.settings] == [9, None]


@pytest.mark.parametrize("is_renamed", [True, False])
def test_a_run_stops_with_its_results_when_its_file_goes(task, is_renamed):
    moved = task.path.with_name("moved.krigo")

    def hook(call):
        if call == 4:
            task.path.rename(moved) if is_renamed else task.path.unlink()

    with pytest.raises(kg.TrialError, match=r"moved, replaced or deleted.*not saved") as caught:
        task.run(12, hook)
    assert task.calls == 4
    for study in [caught.value.study] + [kg.load(moved) for _ in range(is_renamed)]:
        assert study.trials["status"].tolist()[:3] == ["ok"] * 3


def test_a_reader_who_may_not_write_makes_no_side_files(task, monkeypatch):
    task.run(6)
    # Tests may run as root, who may write anything.
    monkeypatch.setattr(os, "access", lambda place, mode: place != task.path)
    with Database(task.path, 1).transaction() as connection:
        assert connection.execute("SELECT count(*) FROM trials").fetchone() == (6,)
        assert list(task.path.parent.iterdir()) == [task.path]


@pytest.fixture
def reader(path, monkeypatch):
    """A table of two rows, and a `Database` on it that may not write."""
    Database(path, 1).create(["CREATE TABLE t (a)", "INSERT INTO t VALUES (0), (1)"])
    monkeypatch.setattr(os, "access", lambda place, mode: place != path)
    return Database(path, 1)


def rows(connection):
    return connection.execute("SELECT count(*) FROM t").fetchone()[0]


def test_a_reader_sees_the_log_and_leaves_none_when_the_owner_closes(reader, path):
    with closing(sqlite3.connect(path, isolation_level=None)) as owner:
        owner.execute("INSERT INTO t VALUES (2)")
        with reader.connected() as connection:
            owner.close()
            assert rows(connection) == 3
    assert list(path.parent.iterdir()) == [path]


def test_a_reader_never_mixes_two_commits(reader, path, monkeypatch):
    def half_before_and_half_after(file, read=Path.read_bytes):
        monkeypatch.setattr(Path, "read_bytes", read)
        before = read(file)
        with closing(sqlite3.connect(path, isolation_level=None)) as owner:
            owner.execute("INSERT INTO t VALUES (zeroblob(50000))")
        return before[:4096] + read(file)[4096:]

    monkeypatch.setattr(Path, "read_bytes", half_before_and_half_after)
    reader.check()
    with reader.transaction() as connection:
        assert rows(connection) == 3


def test_a_readers_write_is_refused_and_not_lost_in_its_copy(reader):
    with pytest.raises(OSError, match="readonly"), reader.transaction(write=True) as connection:
        connection.execute("INSERT INTO t VALUES (2)")


def test_a_backup_during_a_run_has_the_results_so_far(task, tmp_path):
    def back_up(call):
        with closing(sqlite3.connect(task.path)) as live, closing(sqlite3.connect(copy)) as other:
            live.backup(other)

    copy = tmp_path / "copy.krigo"
    task.run(6, back_up)
    assert kg.load(copy).trials["status"].tolist() == ["ok"] * 5 + ["pending"]


def test_a_copy_without_the_log_has_every_result_that_was_told(task, tmp_path):
    study = task.study()
    with closing(sqlite3.connect(task.path)) as other:  # which keeps the log from being removed
        other.execute("SELECT * FROM trials").fetchall()
        study.tell(study.ask(), 1.5)
        copy = shutil.copy(task.path, tmp_path / "copy.krigo")
    assert kg.load(copy).trials["value"].tolist() == [1.5]


def test_nobody_can_commit_during_a_checkpoint_and_syncs_are_full(task):
    task.study()
    database, seen = Database(task.path, 1), []

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(task.path, timeout=0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                except sqlite3.OperationalError as error:
                    seen.append(str(error))

    with database.transaction(write=True) as connection:
        connection.set_trace_callback(try_to_write)
        assert connection.execute("PRAGMA fullfsync").fetchone() == (1,)
        assert connection.execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)
    assert seen == ["database is locked"]


@pytest.mark.parametrize(
    ("name", "uri"),
    [
        (r"\\lab\share\a b.krigo", "file:////lab/share/a%20b.krigo"),
        (r"C:\a?.krigo", "file:///C:/a%3F.krigo"),
    ],
)
def test_windows_paths_give_uris_without_a_host(name, uri):
    assert uri_of(PureWindowsPath(name)) == uri


def test_settings_that_are_saved_late_keep_the_points_ruled_out_meanwhile(path):
    first = kg.Study(CORNER, kg.Maximize(deterministic=True), path=path)
    second = kg.Study(CORNER, kg.Maximize(deterministic=True), budget=9, path=path)
    first.add_table({"x": [0.9, 0.1], "y": [0.9, 0.2], "value": [1.8, 0.3]})
    second.ask()
    assert kg.load(path).result().value == 0.3


def test_a_run_stops_when_its_file_is_replaced_by_a_copy(task):
    def hook(call):
        if call == 4:
            shutil.copy(task.path, task.path.with_name("copy")).replace(task.path)

    with pytest.raises(kg.TrialError, match="replaced"):
        task.run(12, hook)
    assert task.calls == 4
