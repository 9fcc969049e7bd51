import numpy as np
import pytest

from krigo.problems import gas_storage, plant


def best_value(problem, prices, scale, levels, discount):
    """By recursion on every level of the controlled state, and on prices evenly spaced in `scale`.

    Rewards are tabulated once, since they depend on the date only through the discount.
    """
    grids = np.meshgrid(*levels.values(), prices, indexing="ij")
    state = {name: grid.ravel() for name, grid in zip([*levels, "price"], grids, strict=True)}
    shape, calm = (-1, len(prices)), np.zeros(grids[0].size)

    def level_of(state):
        index = [np.searchsorted(own, np.asarray(state[n]) - 1e-9) for n, own in levels.items()]
        return np.ravel_multi_index(index, grids[0].shape[:-1])

    moves = []
    for action in problem.actions:
        reward, after = problem.step(0, state, action, calm)
        assert np.allclose(problem.step(99, state, action, calm)[0], discount**99 * reward)
        moves.append((reward.reshape(shape), level_of(after)[:: len(prices)]))

    mean, high = (
        scale(problem.step(0, state, action, calm + shock)[1]["price"][: len(prices)])
        for shock in (0, 1)
    )
    chances = np.exp(-0.5 * ((scale(prices)[:, None] - mean) / (high - mean)) ** 2)
    chances[chances < 1e-15] = 0
    chances /= chances.sum(0)

    last = problem.terminal(state) if problem.terminal else calm
    values = last.reshape(shape) / discount**problem.dates
    for _ in range(problem.dates):
        later = values @ (discount * chances)
        values = np.full(later.shape, -np.inf)
        for reward, level in moves:
            np.maximum(values, reward + later[level], out=values)
    return np.interp(problem.start["price"], prices, values[level_of(problem.start)])


def test_a_grid_recursion_gives_the_value_of_the_plant():
    value = best_value(plant.problem, np.linspace(4, 16, 601), np.asarray, {"mode": [0, 1]}, 1)
    assert value == pytest.approx(plant.reference, abs=5e-4)


def test_a_grid_recursion_gives_the_value_of_the_gas_storage():
    prices = 3 * np.exp(np.linspace(-1.1, 1.1, 61))
    levels = {"mode": [-1, 0, 1], "stock": np.linspace(0, 8, 801)}
    value = best_value(gas_storage.problem, prices, np.log, levels, np.exp(-0.06 / 365))
    assert value == pytest.approx(gas_storage.reference, abs=5e-3)


@pytest.mark.parametrize("case", [plant, gas_storage], ids=lambda case: case.name)
def test_shocks_are_standard_normal(case):
    shocks = case.problem.shocks(0, 10_000, np.random.default_rng(0))
    assert [shocks.mean(), shocks.std()] == pytest.approx([0, 1], abs=0.05)
