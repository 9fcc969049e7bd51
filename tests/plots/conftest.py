import pytest

import krigo as kg
from krigo.problems import five_surfaces, toy


@pytest.fixture(scope="session")
def line():
    problem = toy()
    return kg.rank(problem.simulators, problem.space, budget=60, rule="gap-sur", seed=0)


@pytest.fixture(scope="session")
def plane():
    problem = five_surfaces()
    simulators = {name: problem.simulators[name] for name in ("dome", "bowl", "wave")}
    return kg.rank(simulators, problem.space, budget=120, rule="gap-sur", seed=0)


@pytest.fixture(scope="session")
def mixed():
    """Every kind of variable, and names that Matplotlib would misread."""
    space = {
        "rate $r$": kg.Real(1e-4, 1.0, log=True),
        "depth": kg.Integer(1, 6),
        "kernel": ["rbf", r"$\poly$"],
        "degree": kg.Integer(2, 5, when={"kernel": [r"$\poly$"]}),
        "fixed": 3.0,
    }
    simulators = {
        "_x": lambda rng, **v: v["depth"] + rng.normal(0, 0.1),
        r"cost $\a$": lambda rng, **v: 3.5 + v["rate $r$"] + rng.normal(0, 0.1),
    }
    return kg.rank(simulators, space, budget=80, rule="gap-sur", seed=0)
