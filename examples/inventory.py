"""When to reorder and how much, for any rate of demand and any lead time.

A shop orders up to a level whenever its stock, with what is on order, falls to the reorder point.
One sample is the average daily cost over half a year.
"""

import argparse

import numpy as np

import krigo as kg

DAYS, WARM_UP = 180, 30
HOLDING, BACKORDER, DELIVERY = 0.1, 2.0, 40.0  # for a unit and a day, and for an order

DECISIONS = {"reorder_point": (0.0, 250.0), "up_to": (40.0, 450.0)}
CONTEXT = {"demand": (5.0, 25.0), "lead_time": kg.Integer(1, 7)}  # units a day, and days
SPACE = kg.Space(DECISIONS, [kg.Linear({"up_to": 1, "reorder_point": -1}, low=20)])


def daily_cost(reorder_point, up_to, demand, lead_time, rng, replicates):
    arriving = np.zeros((WARM_UP + DAYS + lead_time, replicates))
    stock = rng.uniform(reorder_point, up_to, replicates)
    position, cost = stock.copy(), np.zeros(replicates)
    for day, sold in enumerate(rng.gamma(2, demand / 2, (WARM_UP + DAYS, replicates))):
        stock += arriving[day] - sold
        position -= sold
        order = np.where(position <= reorder_point, up_to - position, 0)
        arriving[day + lead_time] = order
        position += order
        if day >= WARM_UP:
            cost += np.maximum(HOLDING * stock, -BACKORDER * stock) + DELIVERY * (order > 0)
    return cost / DAYS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=int, default=20_000, help="half years to simulate")
    parser.add_argument("--plot", help="a file for the picture")
    args = parser.parse_args()
    best = kg.minimize(daily_cost, SPACE, context=CONTEXT, budget=args.budget, seed=0)
    print(best)
    if args.plot:
        best.plot().savefig(args.plot)
    return best


if __name__ == "__main__":
    main()
