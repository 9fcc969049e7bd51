"""A file that cannot be used gets a clear error, and is left as it was."""

import sqlite3
from contextlib import closing

import pytest

import krigo as kg
from krigo.storage.database import StorageError

# A file is refused before its goal matters.
pytestmark = pytest.mark.parametrize("task", ["minimize"], indirect=True)


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(statement)


def assert_refused(task, message):
    before = task.path.read_bytes()
    for opening in (task.study, lambda: kg.load(task.path)):
        with pytest.raises(StorageError, match=f"study.krigo.*({message})"):
            opening()
    assert task.path.read_bytes() == before
    assert list(task.path.parent.iterdir()) == [task.path]


def test_a_truncated_file(task):
    study = task.study()
    for trial in study.ask(4):
        study.tell(trial, {"value": 1.0, "log": "x" * 3000})
    whole = task.path.read_bytes()
    for length in [1, 15, 16, 99, 100, *range(512, len(whole), 512), len(whole) - 1]:
        task.path.write_bytes(whole[:length])
        assert_refused(task, "cut short|not a krigo file")


@pytest.mark.parametrize("content", [b"\n", b"x,value\n0.5,1\n", b"x" * 4096, bytes(4096)], ids=len)
def test_a_file_of_another_kind(task, content):
    task.path.write_bytes(content)
    assert_refused(task, "not a krigo file")


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_another_programs_database(task, journal):
    execute(task.path, f"PRAGMA journal_mode = {journal}; CREATE TABLE trials (id)")
    assert_refused(task, "not a krigo file")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 2", "version 2.*upgrade"),
        ("UPDATE trials SET params = '{'", "damaged"),
    ],
)
def test_a_newer_or_garbled_file(task, statement, message):
    task.study().ask()
    execute(task.path, statement)
    assert_refused(task, message)


def test_an_option_from_a_later_release(task):
    task.study()
    execute(task.path, "UPDATE settings SET data = json_set(data, '$.options.fields.novel', 1)")
    with pytest.raises(StorageError, match=r"novel.*upgrade"):
        kg.load(task.path)


def test_a_missing_file_or_folder(task):
    with pytest.raises(FileNotFoundError, match=r"study\.krigo"):
        kg.load(task.path)
    for path in (task.path / "inner.krigo", task.path.parent):
        with pytest.raises(StorageError, match="cannot be opened"):
            task.study(path=path)
    assert not task.path.exists()


def test_a_file_replaced_under_an_open_study(task):
    study = task.study()
    older = task.path.read_bytes()
    trial = study.ask()
    task.path.write_bytes(older)
    with pytest.raises(StorageError, match="older copy"):
        study.tell(trial, 1.0)
    task.path.unlink()
    task.study().ask()
    with pytest.raises(StorageError, match="another study"):
        study.tell(trial, 1.0)
