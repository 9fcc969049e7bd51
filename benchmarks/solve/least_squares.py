"""Least-squares Monte Carlo with a cubic basis: the baseline of policies.py.

Its policies have the `act` and `transitions` of krigo's. A transition is one call of the problem's
`step` on one path, so on a switching problem each action at each level of stock counts as one.
"""

from itertools import combinations_with_replacement

import numpy as np

import krigo as kg

CHUNK = 20_000  # rows of the basis held at once
STOCKS = np.linspace(0, 8, 65)  # at the default budget, 33 levels do worse and 129 no better


class Cubic:
    """All monomials to degree 3 of the standardised x, and any further columns."""

    def __init__(self, x):
        self.centre, self.scale = x.mean(0), np.maximum(x.std(0), 1e-9)

    def __call__(self, x, *further):
        z, terms = ((x - self.centre) / self.scale).T.copy(), {(): np.ones(len(x))}
        for degree in (1, 2, 3):
            for factors in combinations_with_replacement(range(len(z)), degree):
                terms[factors] = terms[factors[:-1]] * z[factors[-1]]
        return np.array([*terms.values(), *further])

    def fit(self, targets, *columns):
        """Coefficients for each row of targets. A put's payoff is collinear with x, hence rcond."""
        gram = moments = 0
        for rows in chunks(targets.shape[1]):
            basis = self(*(column[rows] for column in columns))
            gram, moments = gram + basis @ basis.T, moments + basis @ targets[:, rows].T
        self.coefficients = np.linalg.lstsq(gram, moments, rcond=1e-12)[0].T
        return self

    def predict(self, *columns):
        parts = (self(*(column[rows] for column in columns)) for rows in chunks(len(columns[0])))
        return np.hstack([self.coefficients @ basis for basis in parts])


def chunks(count):
    return (slice(start, start + CHUNK) for start in range(0, count, CHUNK))


class StoppingRegression:
    """Longstaff and Schwartz on the paths in the money, with a regression per number of rights."""

    @staticmethod
    def cost_of_a_path(problem):
        """In transitions, and in bytes at the peak."""
        floats = (problem.dates + 4) * len(problem.start) + (problem.wait + 6) * problem.rights
        return problem.dates, 8 * (floats + problem.wait + 6)

    def __init__(self, problem, paths, rng):
        self.problem, self.transitions, self.fits = problem, paths * problem.dates, {}
        history = [np.tile(problem.start, (paths, 1))]
        for t in range(problem.dates):
            history.append(problem.step(t, history[-1], rng))
        # cash[k][r]: what each path goes on to earn with r rights, free to use in k + 1 dates
        cash = [np.zeros((problem.rights + 1, paths))] * problem.wait
        for t in range(problem.dates, 0, -1):
            x, now = history.pop(), cash[0].copy()
            payoff = problem.payoff(t, x)
            if len(money := np.flatnonzero(payoff > 0)):
                x, payoff = x[money], payoff[money]
                kept, left = cash[0][1:, money], cash[-1][:-1, money]
                self.fits[t] = Cubic(x).fit(kept - left, x, payoff)
                stop = payoff > self.fits[t].predict(x, payoff)
                now[1:, money] = np.where(stop, payoff + left, kept)
            cash = [now, *cash[:-1]]

    def act(self, t, states):
        matrix = self.problem.read(states)
        x, rights, wait = matrix[:, :-2], matrix[:, -2].astype(int), matrix[:, -1]
        payoff, stop = self.problem.payoff(t, x), np.zeros(len(x), dtype=bool)
        if t in self.fits and len(
            rows := np.flatnonzero((payoff > 0) & (rights > 0) & (wait == 0))
        ):
            given_up = self.fits[t].predict(x[rows], payoff[rows])
            stop[rows] = payoff[rows] > given_up[rights[rows] - 1, np.arange(len(rows))]
        return np.where(stop, "stop", "continue")


class Switching:
    """A problem whose state is a free price, perhaps a stock, and the last action as its mode."""

    def __init__(self, problem, stocks):
        self.problem, self.stocks = problem, stocks if "stock" in problem.start else np.zeros(1)
        self.origin = {name: np.array([value]) for name, value in problem.start.items()}
        self.modes = np.array([self.move(0, self.origin, a)[1]["mode"][0] for a in problem.actions])

    def move(self, t, state, action, shock=0.0):
        return self.problem.step(t, state, action, np.full(len(state["price"]), shock))

    def states(self, prices, mode):
        """Every stock with every price."""
        price = np.tile(prices, len(self.stocks))
        stock = self.stocks.repeat(len(prices))
        return {"price": price, "stock": stock, "mode": np.full(len(price), mode)}

    def terminal(self, prices):
        """By mode, stock and price."""
        shape, reward = (len(self.modes), len(self.stocks), len(prices)), self.problem.terminal
        if reward is None:
            return np.zeros(shape)
        return np.reshape([reward(self.states(prices, mode)) for mode in self.modes], shape)

    def fees(self, t):
        """What switching costs, by action and mode."""
        state = {name: value.repeat(len(self.modes)) for name, value in self.origin.items()}
        state["mode"] = self.modes
        rewards = np.array([self.move(t, state, action)[0] for action in self.problem.actions])
        return rewards.diagonal()[:, None] - rewards

    def outcomes(self, t, prices):
        """For each action, its reward before fees by stock and price, and the stocks it leaves."""
        for mode, action in zip(self.modes, self.problem.actions, strict=True):
            reward, after = self.move(t, self.states(prices, mode), action)
            stocks = after["stock"][:: len(prices)] if "stock" in after else self.stocks
            yield reward.reshape(-1, len(prices)), stocks

    def between(self, table, stocks):
        """The rows of a table by stock, interpolated."""
        place = np.interp(stocks, self.stocks, np.arange(len(self.stocks)))
        below = place.astype(int)
        above = np.minimum(below + 1, len(self.stocks) - 1)
        return table[below] + (place - below)[:, None] * (table[above] - table[below])


class SwitchingRegression:
    """Realised cash, regressed on the price for each mode and level of stock."""

    @staticmethod
    def cost_of_a_path(problem):
        """In transitions, and in bytes at the peak."""
        levels = len(problem.actions) * len(Switching(problem, STOCKS).stocks)
        return problem.dates * (1 + levels), 8 * (problem.dates + 12 * levels)

    def __init__(self, problem, paths, rng):
        self.model = model = Switching(problem, STOCKS)
        self.transitions, self.fits = paths * self.cost_of_a_path(problem)[0], {}
        state = {name: value.repeat(paths) for name, value in model.origin.items()}
        history = [state["price"]]
        for t in range(problem.dates):
            state = problem.step(t, state, problem.actions[0], problem.shocks(t, paths, rng))[1]
            history.append(state["price"])
        cash = model.terminal(history.pop())
        for t in reversed(range(problem.dates)):
            x = history.pop()[:, None]
            cubic = Cubic(x).fit(cash.reshape(-1, paths), x)
            basis, coefficients = cubic(x), cubic.coefficients.reshape(len(cash), -1, 4)
            self.fits[t] = cubic, coefficients
            best, now = np.full(cash.shape, -np.inf), np.empty(cash.shape)
            fees = model.fees(t)[:, :, None, None]
            for a, (reward, stocks) in enumerate(model.outcomes(t, x[:, 0])):
                expected = reward + model.between(coefficients[a], stocks) @ basis - fees[a]
                realised = reward + model.between(cash[a], stocks) - fees[a]
                now, best = np.where(expected > best, realised, now), np.maximum(expected, best)
            cash = now

    def act(self, t, states):
        model, (cubic, coefficients), worth = self.model, self.fits[t], []
        basis = cubic(states["price"][:, None]).T
        for own, action in zip(coefficients, model.problem.actions, strict=True):
            reward, after = model.move(t, states, action)
            later = model.between(own, after.get("stock", np.zeros(len(reward))))
            worth.append(reward + (later * basis).sum(1))
        return np.take(model.problem.actions, np.argmax(worth, 0))


def method_for(problem):
    return StoppingRegression if isinstance(problem, kg.Stopping) else SwitchingRegression


def largest_budget(problem, memory):
    transitions, size = method_for(problem).cost_of_a_path(problem)
    return transitions * int(memory // size)


def solve(problem, budget, seed):
    method = method_for(problem)
    paths = budget // method.cost_of_a_path(problem)[0]
    return method(problem, paths, np.random.default_rng(seed))
