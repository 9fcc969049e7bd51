"""A Bermudan and a swing, beside QuantLib: python -m benchmarks.solve.quantlib

It fails if QuantLib's value lies outside krigo's two bounds, give or take three standard errors,
or if a policy falls short of it by more than that and half a per cent.
"""

import math
import sys

import numpy as np
import QuantLib as ql

import krigo as kg
from benchmarks.harness import print_header, print_row, print_setting
from krigo.problems.options import Market

STRIKE, DATES, DAYS_APART = 40.0, 12, 30
MARKET = Market(rate=0.06, volatility=0.3, dt=DAYS_APART / 360, dividend=0.02)
CONTRACTS = {"Bermudan put": (38.0, 1), "swing put, four rights": (40.0, 4)}  # spot and rights
PATHS, SEEDS = 1_000_000, range(3)
TODAY = ql.Date(15, 1, 2025)


def quantlib_value(spot, rights):
    """By finite differences."""
    ql.Settings.instance().evaluationDate = TODAY
    count = ql.Actual360()
    rate, dividend = (
        ql.YieldTermStructureHandle(ql.FlatForward(TODAY, own, count))
        for own in (MARKET.rate, MARKET.dividend)
    )
    volatility = ql.BlackConstantVol(TODAY, ql.NullCalendar(), MARKET.volatility, count)
    process = ql.BlackScholesMertonProcess(
        ql.QuoteHandle(ql.SimpleQuote(spot)),
        dividend,
        rate,
        ql.BlackVolTermStructureHandle(volatility),
    )
    dates = [TODAY + DAYS_APART * t for t in range(1, DATES + 1)]
    payoff = ql.PlainVanillaPayoff(ql.Option.Put, STRIKE)
    if rights == 1:
        option = ql.VanillaOption(payoff, ql.BermudanExercise(dates))
        option.setPricingEngine(ql.FdBlackScholesVanillaEngine(process, 2400, 1200))
    else:
        option = ql.VanillaSwingOption(payoff, ql.SwingExercise(dates), 0, rights)
        option.setPricingEngine(ql.FdSimpleBSSwingEngine(process, 2400, 1200))
    return option.NPV()


def stopping(spot, rights):
    def payoff(t, x):
        return MARKET.discount(t) * np.maximum(STRIKE - x[:, 0], 0)

    return kg.Stopping(start={"spot": spot}, dates=DATES, step=MARKET, payoff=payoff, rights=rights)


def main():
    print_header(
        "contract", "QuantLib", "its delta", "seed", "policy's value", "duality gap", "delta"
    )
    missed = []
    for name, (spot, rights) in CONTRACTS.items():
        exact = quantlib_value(spot, rights)
        slope = (quantlib_value(spot + 0.1, rights) - quantlib_value(spot - 0.1, rights)) / 0.2
        for seed in SEEDS:
            policy = kg.solve(stopping(spot, rights), seed=seed)
            lower, gap = policy.evaluate(PATHS, seed), policy.duality_gap(seed=seed)
            delta = policy.sensitivities(seed=seed).loc["spot", ["delta", "delta_error"]]
            estimates = ("{:.4f} ± {:.4f}".format(*own) for own in (lower, gap, delta))
            print_row(name, f"{exact:.4f}", f"{slope:.4f}", seed, *estimates)
            noise = 3 * math.hypot(lower.standard_error, gap.standard_error)
            if not -noise < exact - lower.value < min(gap.value, 0.005 * exact) + noise:
                missed.append(f"{name}, seed {seed}")
    print_setting("QuantLib")
    if missed:
        sys.exit(f"krigo and QuantLib disagree on: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
