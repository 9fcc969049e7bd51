import multiprocessing
import warnings

import pytest

import krigo as kg


class Task:
    """A tiny ranking or optimization in one file, whose function calls `hook` first."""

    def __init__(self, kind, path):
        self.kind, self.path, self.calls = kind, path, 0
        self.space = {"x": (0.0, 1.0)}

    def goal(self, **options):
        if self.kind == "rank":
            return kg.Rank(["a", "b"], **{"replicates": 1, "initial": 6} | options)
        return kg.Minimize(**options)

    def study(self, goal=None, space=None, **options):
        options = {"seed": 0, "path": self.path} | options
        return kg.Study(space or self.space, goal or self.goal(), **options)

    def run(self, budget, hook=lambda call: None, **options):
        def simulate(x, rng, **others):
            self.calls += 1
            hook(self.calls)
            return (x - 0.3) ** 2 + rng.normal(0, 0.05)

        functions = dict.fromkeys("ab", simulate) if self.kind == "rank" else simulate
        return self.study(budget=budget, **options).run(functions)

    def statuses(self):
        return kg.load(self.path).trials["status"].tolist()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.krigo"


@pytest.fixture(params=["rank", "minimize"])
def task(request, path):
    return Task(request.param, path)


@pytest.fixture
def forking():
    """Forked children start at once, and may run closures."""
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("needs fork")
    return multiprocessing.get_context("fork")


@pytest.fixture
def start(forking):
    """Runs a function in a process of its own, which does not outlive the test."""
    children = []

    def start(function, *arguments):
        children.append(forking.Process(target=function, args=arguments))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
            children[-1].start()
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.join()


@pytest.fixture
def exit_code(start):
    def exit_code(function, *arguments):
        child = start(function, *arguments)
        child.join(120)
        return child.exitcode

    return exit_code
