"""Value a year's lease of a gas store, traded weekly against a mean-reverting price.

The state is the price, which is random, and the stock, which the actions move.

    python examples/gas_storage.py
"""

import argparse

import numpy as np

import krigo as kg

WEEKS, RATE = 52, 0.06
DT = 1 / 52
LEVEL, REVERSION, VOLATILITY = 3.0, 17.1, 1.33  # of the price, whose logarithm reverts
CAPACITY, OPENING_STOCK = 8.0, 4.0
FLOWS = {"inject": 0.5, "hold": 0.0, "withdraw": -1.0}  # in a week
HANDLING = 0.05  # for each unit moved


def shocks(t, paths, rng):
    return rng.standard_normal(paths)


def allowed(t, state, action):
    stock = state["stock"] + FLOWS[action]
    return (stock >= 0) & (stock <= CAPACITY)


def step(t, state, action, shock):
    flow, price = FLOWS[action], state["price"]
    cash = -flow * price - HANDLING * abs(flow)

    decay = np.exp(-REVERSION * DT)
    sd = VOLATILITY * np.sqrt((1 - decay**2) / (2 * REVERSION))
    next_price = LEVEL * (price / LEVEL) ** decay * np.exp(sd * shock)
    return np.exp(-RATE * t * DT) * cash, {"price": next_price, "stock": state["stock"] + flow}


def terminal(state):
    """Gas short of the opening stock is charged at twice its price."""
    shortage = np.maximum(OPENING_STOCK - state["stock"], 0)
    return -np.exp(-RATE * WEEKS * DT) * 2 * state["price"] * shortage


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--budget", type=int, help="how many transitions to learn from")
    parser.add_argument("--paths", type=int, default=50_000, help="how many paths to value on")
    parser.add_argument("--plot", metavar="FILE", help="save a picture of the trading rule")
    arguments = parser.parse_args()

    lease = kg.Control(
        start={"price": LEVEL, "stock": OPENING_STOCK},
        dates=WEEKS,
        actions=list(FLOWS),
        shocks=shocks,
        step=step,
        allowed=allowed,
        terminal=terminal,
    )
    policy = kg.solve(lease, budget=arguments.budget, seed=0)

    estimate = policy.evaluate(paths=arguments.paths)
    print(f"The lease is worth at least {estimate.value:.2f} ± {estimate.standard_error:.2f}")

    prices = [2.0, 3.0, 4.5]
    actions = policy.act(WEEKS // 2, {"price": prices, "stock": CAPACITY / 2})
    for price, action in zip(prices, actions, strict=True):
        print(f"Midway, half full, at a price of {price}: {action}")

    print("The first weeks of one year:")
    print(policy.simulate(paths=1).head(8).round(2).to_string(index=False))

    if arguments.plot:
        policy.plot().savefig(arguments.plot)
    return estimate


if __name__ == "__main__":
    main()
