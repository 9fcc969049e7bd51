"""Price a Bermudan call on the better of two assets, from below and from above.

The contract is Andersen and Broadie's, and is worth 13.90.

    python examples/bermudan_option.py
"""

import argparse

import numpy as np

import krigo as kg

SPOTS, STRIKE = [100.0, 100.0], 100.0
RATE, DIVIDEND, VOLATILITY = 0.05, 0.10, 0.20
YEARS, DATES = 3, 9
DT = YEARS / DATES


def step(t, prices, rng):
    drift = (RATE - DIVIDEND - VOLATILITY**2 / 2) * DT
    return prices * np.exp(drift + VOLATILITY * np.sqrt(DT) * rng.standard_normal(prices.shape))


def payoff(t, prices):
    return np.exp(-RATE * t * DT) * np.maximum(prices.max(axis=1) - STRIKE, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--budget", type=int, help="how many transitions to learn from")
    parser.add_argument("--paths", type=int, default=500_000, help="how many paths to price on")
    parser.add_argument("--plot", metavar="FILE", help="save a picture of the exercise regions")
    arguments = parser.parse_args()

    option = kg.Stopping(start=SPOTS, dates=DATES, step=step, payoff=payoff)
    policy = kg.solve(option, budget=arguments.budget, seed=0)

    lower = policy.evaluate(paths=arguments.paths)
    upper = policy.upper_bound(paths=max(2, arguments.paths // 1000), inner=1000)
    print(f"Lower bound {lower.value:.2f} ± {lower.standard_error:.2f}")
    print(f"Upper bound {upper.value:.2f} ± {upper.standard_error:.2f}")

    # With both assets high it pays to wait, and see which ends higher.
    prices = [[140, 80], [140, 140], [105, 95]]
    for pair, action in zip(prices, policy.act(6, prices), strict=True):
        print(f"After two years, at {pair}: {action}")

    if arguments.plot:
        policy.plot().savefig(arguments.plot)
    return lower, upper


if __name__ == "__main__":
    main()
