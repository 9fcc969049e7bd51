"""The value of anything with a policy's `act` on the control problems, with little or no noise."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import ndtr

import krigo as kg
from benchmarks.solve.least_squares import Switching
from krigo.control import Estimate

REACH = 5.5  # standard deviations that a grid covers
SEED = 2**32  # no training run uses it


def value_of(policy, problem):
    if isinstance(problem, kg.Control):
        return (storage_value if "stock" in problem.start else plant_value)(policy, problem)
    return (option_value if len(problem.start) <= 2 else max_call_value)(policy, problem)


def option_value(policy, problem):
    """By recursion on a grid of log prices that moves with their drift."""
    market, d = problem.step, len(problem.start)
    nodes = 3001 if d == 1 else 401
    axis, spacing = np.linspace(-1, 1, nodes, retstep=True)
    reach = REACH * np.sqrt(problem.dates)  # in one date's standard deviations
    shocks = reach * np.stack(np.meshgrid(*[axis] * d), -1)
    distance = np.linalg.norm(shocks, axis=-1)

    values = np.zeros((problem.rights + 1, problem.wait, *[nodes] * d))  # by rights and wait left
    for t in range(problem.dates, 0, -1):
        near = distance <= REACH * np.sqrt(t)
        x = problem.start * np.exp(market.drift * t + market.sd * shocks[near])
        payoff, states = problem.payoff(t, x), dict(zip(problem.names[:d], x.T, strict=True))
        now = np.concatenate([values[1:, :1], values[1:, :-1]], axis=1)
        for left, free in enumerate(now[:, 0]):
            stop = policy.act(t, states | {"rights": left + 1}) == "stop"
            free[near] = np.where(stop, payoff + values[left, -1][near], free[near])
        values[1:] = gaussian_filter(now, [0, 0, *[1 / (reach * spacing)] * d], truncate=6)
    return Estimate(values[-1, 0, *[nodes // 2] * d], 0.0)


def max_call_value(policy, problem, paths=100_000):
    """On fresh paths, with the European value at the stopping time as a control variate."""
    rng, x = np.random.default_rng(SEED), np.tile(problem.start, (paths, 1))
    start, payoffs, controls = european_max_call(problem, 0, x[:1]), [], []
    for t in range(1, problem.dates + 1):
        x = problem.step(t - 1, x, rng)
        stop, last = policy.act(t, x) == "stop", t == problem.dates
        payoff = problem.payoff(t, x)
        payoffs.append(payoff * stop if last else payoff[stop])
        controls.append(payoff if last else european_max_call(problem, t, x[stop]))
        x = x[~stop]
    payoff, control = np.concatenate(payoffs), np.concatenate(controls) - start
    return Estimate.of(payoff - np.polyfit(control, payoff, 1)[0] * control)


def european_max_call(problem, t, x, strike=100):
    """Discounted to date 0, and so a martingale."""
    market, left = problem.step, problem.dates - t
    mean, sd = np.log(x / strike) + market.drift * left, market.sd * np.sqrt(left)
    top = np.maximum(mean.max(1), 0) + 7 * sd
    # E (max S − K)⁺ = K ∫ eʸ (1 − ∏ Φ((y − mean) / sd)) dy over y > 0
    integral = 0
    for node, weight in zip(*np.polynomial.legendre.leggauss(48), strict=True):
        y = top * (node + 1) / 2
        integral += weight * top / 2 * np.exp(y) * (1 - ndtr((y[:, None] - mean) / sd).prod(1))
    return market.discount(problem.dates) * strike * integral


def price_chances(model, prices, scale):
    """From each price (columns) to each (rows), if they are evenly spaced and normal in `scale`."""
    state, action = model.states(prices, model.modes[0]), model.problem.actions[0]
    mean, high = (scale(model.move(0, state, action, z)[1]["price"][: len(prices)]) for z in (0, 1))
    z = (scale(prices)[:, None] - mean) / (high - mean)
    density = np.exp(-(z**2) / 2) * (np.abs(z) < 8)
    return density / density.sum(0)


def plant_value(policy, problem):
    """By recursion on a grid of prices."""
    model, prices = Switching(problem, None), 10 + np.linspace(-REACH, REACH, 1101)
    chances, values = price_chances(model, prices, np.asarray), model.terminal(prices)[:, 0]
    for t in reversed(range(problem.dates)):
        later = values @ chances
        for own, mode in zip(values, model.modes, strict=True):
            state = model.states(prices, mode)
            chosen = policy.act(t, state)
            for action, rest in zip(problem.actions, later, strict=True):
                np.copyto(own, model.move(t, state, action)[0] + rest, where=chosen == action)
    return Estimate(values[0, len(prices) // 2], 0.0)


def storage_value(policy, problem, paths=2000):
    """The best value, less what each action on fresh paths gives up against the best action.

    Both come from a recursion on every stock that can be reached. That grid is too large to ask
    the policy about, at a hundred million states, but a sum of regrets has little noise.
    """
    model = Switching(problem, np.linspace(0, 8, 801))
    logs, spacing = np.linspace(-1.2, 1.2, 121, retstep=True)
    prices = problem.start["price"] * np.exp(logs)
    chances, values = price_chances(model, prices, np.log), model.terminal(prices)
    regret, everyone = np.zeros(paths), np.arange(paths)
    for t, state, chosen in reversed(list(follow(policy, model, paths))):
        fees = model.fees(t)
        outcomes = zip(model.outcomes(t, prices), values @ chances, strict=True)
        worth = np.array([now + later[level(stocks)] for (now, stocks), later in outcomes])
        values = np.array([(worth - fee[:, None, None]).max(0) for fee in fees.T])

        place = (np.log(state["price"] / prices[0]) / spacing).clip(0, len(prices) - 1.001)
        below, stock = place.astype(int), level(state["stock"])
        low, high = worth[:, stock, below], worth[:, stock, below + 1]
        mode = (state["mode"] == model.modes[:, None]).argmax(0)
        met = low + (place - below) * (high - low) - fees[:, mode]
        regret += met.max(0) - met[chosen, everyone]
    return Estimate.of(met.max(0) - regret)


def level(stocks):
    return np.rint(100 * stocks).astype(int)


def follow(policy, model, paths):
    """Each date, with the states of fresh paths and the numbers of their actions."""
    problem, rng = model.problem, np.random.default_rng(SEED)
    state = {name: value.repeat(paths) for name, value in model.origin.items()}
    for t in range(problem.dates):
        chosen = (policy.act(t, state) == np.array(problem.actions)[:, None]).argmax(0)
        yield t, state, chosen
        shock = problem.shocks(t, paths, rng)
        each = [problem.step(t, state, action, shock)[1] for action in problem.actions]
        state = {name: np.choose(chosen, [after[name] for after in each]) for name in state}
