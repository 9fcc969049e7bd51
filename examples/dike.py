"""How often a river tops its dike, and what that depends on.

The model is that of Iooss and Lemaître's review of sensitivity analysis (2015).
"""

import argparse

from scipy import stats

import krigo as kg

DIKE, LENGTH, WIDTH = 58.5, 5000, 300  # metres: the crest's level, and the stretch of river
INPUTS = {
    "flow": stats.gumbel_r(1013, 558),  # the year's greatest, in m³/s
    "friction": stats.lognorm(0.25, scale=29),  # Strickler's coefficient
    "bed_below": stats.triang(0.5, 49, 2),  # levels, in metres
    "bed_above": stats.triang(0.5, 54, 2),
}


def freeboard(flow, friction, bed_below, bed_above):
    slope = (bed_above - bed_below) / LENGTH
    return DIKE - bed_below - (max(flow, 0) / (WIDTH * friction * slope**0.5)) ** 0.6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report", help="an .html file to write")
    args = parser.parse_args()
    print(kg.explore(freeboard, INPUTS, budget=40, seed=0), end="\n\n")
    risk = kg.explore(freeboard, INPUTS, limits={"value": (0, None)}, tolerance=0.05, seed=0)
    print(risk)
    if args.report:
        risk.report(args.report)
    return risk


if __name__ == "__main__":
    main()
