import os
import time
from contextlib import suppress

import psutil
import pytest

import krigo as kg

SPACE = {"x": (0.0, 1.0)}


@pytest.fixture(params=["minimize", "rank"])
def task(request):
    return request.param


@pytest.fixture
def run(task):
    """Run a function of x and seed, as the objective or as both of two alternatives."""

    def run(function, budget=8, **options):
        if task == "minimize":
            return kg.minimize(function, SPACE, budget=budget, seed=0, **options)
        simulators = {"a": function, "b": lambda x, seed: function(1 - x, seed)}
        options |= {"replicates": 1, "paired": False}  # so that a seed names one trial
        return kg.rank(simulators, SPACE, budget=budget, seed=0, **options)

    return run


@pytest.fixture
def until():
    def until(condition):
        deadline = time.monotonic() + 120
        while not (found := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.01)
        return found

    return until


@pytest.fixture
def first(tmp_path):
    """True for only the first caller with each name, in whatever process."""

    def first(name):
        with suppress(FileExistsError):
            (tmp_path / name).touch(exist_ok=False)
            return True
        return False

    return first


@pytest.fixture
def note(tmp_path):
    """Add a number to a list that all processes share, or read that list."""
    file = tmp_path / "notes"
    file.touch()

    def note(number=None):
        if number is None:
            return [int(line) for line in file.read_text().split()]
        with file.open("a") as stream:
            return stream.write(f"{number}{os.linesep}")

    return note


@pytest.fixture
def gone():
    def gone(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return gone
