"""Small problems on lattices, whose exact values come from plain recursions."""

from functools import cache

import numpy as np
import pytest

import krigo as kg

UP = 1.08


def binomial_step(t, x, rng):
    return x * UP ** rng.choice([-1.0, 1.0], x.shape)


def put_payoff(t, x):
    return 0.97**t * np.maximum(40 - x[:, 0], 0)


@pytest.fixture(scope="session")
def put():
    def build(**changes):
        return kg.Stopping(
            **{"start": 38.0, "dates": 5, "step": binomial_step, "payoff": put_payoff} | changes
        )

    return build


@pytest.fixture(scope="session")
def put_policy(put):
    return kg.solve(put(), budget=100_000, seed=0)


@pytest.fixture(scope="session")
def best_stopping():
    """The value of a `Stopping` in one x, which is multiplied by one of `moves` at each date."""

    def best(problem, moves=(UP, 1 / UP)):
        @cache
        def value(t, x, rights, earliest):
            if t > problem.dates or not rights:
                return 0.0

            def later(*rest):
                return np.mean([value(t + 1, round(x * move, 9), *rest) for move in moves])

            keep = later(rights, max(earliest, t + 1))
            if t < earliest:
                return keep
            now = problem.payoff(t, np.array([[x]]))[0]
            return max(keep, now + later(rights - 1, t + problem.wait))

        return value(0, problem.start[0], problem.rights, 1)

    return best


@pytest.fixture(scope="session")
def best_control():
    """The value of a `Control` whose shocks are equally likely to be each of `outcomes`."""

    def best(problem, outcomes):
        def columns(state):
            return {name: np.array([v]) for name, v in zip(problem.start, state, strict=True)}

        def after(t, state, action, shock):
            reward, moved = problem.step(t, columns(state), action, np.array([shock]))
            following = tuple(np.ravel(moved[name]).tolist()[0] for name in problem.start)
            return np.ravel(reward)[0] + value(t + 1, following)

        @cache
        def value(t, state):
            if t == problem.dates:
                return problem.terminal(columns(state))[0] if problem.terminal else 0.0
            return max(
                np.mean([after(t, state, action, shock) for shock in outcomes])
                for action in problem.actions
                if problem.allowed is None or np.all(problem.allowed(t, columns(state), action))
            )

        return value(0, tuple(problem.start.values()))

    return best


FLOW = {"inject": 1, "hold": 0, "withdraw": -1}


def storage_step(t, state, action, shock):
    price = state["price"] + np.sin(t)
    reward = -FLOW[action] * price - 0.05 * abs(FLOW[action])
    moved = np.clip(state["price"] + shock, 3, 7)
    return reward, {"price": moved, "stock": state["stock"] + FLOW[action]}


@pytest.fixture(scope="session")
def storage():
    def build(**changes):
        parts = {
            "start": {"price": 5.0, "stock": 1},
            "dates": 5,
            "actions": list(FLOW),
            "shocks": lambda t, paths, rng: rng.choice([-1.0, 1.0], paths),
            "step": storage_step,
            "allowed": lambda t, state, action: abs(state["stock"] + FLOW[action] - 1.5) < 2,
            "terminal": lambda state: 4.0 * state["stock"],
        }
        return kg.Control(**parts | changes)

    return build


@pytest.fixture(scope="session")
def storage_policy(storage):
    return kg.solve(storage(), budget=200_000, seed=0)
