"""Stand in for the lab: fill a batch's blank results from a made-up reaction.

python bench.py batch.csv
"""

import sys

import numpy as np
import pandas as pd

SPEED = {"ethanol": 1.0, "toluene": 0.5, "water": 0.2}


def react(temperature, minutes, solvent, surfactant):
    """The yield and the impurity, in percent. Heat makes the product faster, and also spoils it."""
    speed = SPEED[solvent] * (1 + surfactant if solvent == "water" else 1)
    made = 1 - np.exp(-0.03 * speed * minutes * np.exp((temperature - 80) / 25))
    spoiled = 1 - np.exp(-0.0002 * minutes * np.exp((temperature - 80) / 12))
    return 100 * made * (1 - spoiled), 100 * made * spoiled


def main(path):
    batch = pd.read_csv(path)
    for index, run in batch[batch["yield"].isna()].iterrows():
        exact = react(run["temperature"], run["minutes"], run["solvent"], run["surfactant"])
        error = np.random.default_rng(run["id"]).normal(1, 0.01, 2)
        batch.loc[index, ["yield", "impurity"]] = (exact * error).round(2)
    batch.to_csv(path, index=False)


if __name__ == "__main__":
    main(sys.argv[1])
