"""The cheapest low-pass filter that passes its test in 99 builds of 100.

Two RC stages must keep 1 kHz and cut 20 kHz. Each resistor and capacitor lies anywhere within its
tolerance, and tighter parts cost more. One sample is one build.
"""

import argparse

import numpy as np

import krigo as kg

SPACE = {
    "r1": kg.Real(1e3, 1e4, log=True),  # ohms, before 10 nF
    "r2": kg.Real(1e4, 1e5, log=True),  # ohms, before 1 nF
    "r_tolerance": (0.005, 0.1),
    "c_tolerance": (0.01, 0.2),
}


def gain(hertz, r1, c1, r2, c2):
    s = 2j * np.pi * hertz
    return 1 / abs(1 + s * (r1 * c1 + r2 * c2 + r1 * c2) + s * s * r1 * c1 * r2 * c2)


def build(r1, r2, r_tolerance, c_tolerance, rng, replicates):
    nominal = np.array([[r1], [10e-9], [r2], [1e-9]])
    tolerance = np.array([[r_tolerance], [c_tolerance]] * 2)
    parts = nominal * (1 + tolerance * rng.uniform(-1, 1, (4, replicates)))
    passes = (gain(1e3, *parts) > 0.91) & (gain(20e3, *parts) < 0.05)
    cents = 2 * (0.05 / r_tolerance**0.5 + 0.8 / c_tolerance**0.5)
    return {"cents": np.full(replicates, cents), "bad": 1.0 - passes}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=int, default=100_000, help="builds to simulate")
    budget, limits = parser.parse_args().budget, {"bad": (None, 0.01)}
    best = kg.minimize(build, SPACE, objective="cents", limits=limits, budget=budget, seed=0)
    print(best)
    if best.params is not None:
        more = build(**best.params, rng=np.random.default_rng(1), replicates=1_000_000)
        print(f"Bad builds in a million more: {more['bad'].mean():.2%}")


if __name__ == "__main__":
    main()
