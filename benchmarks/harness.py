"""What the benchmarks share: seeded runs on one thread each, and Markdown tables."""

import os
import platform
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context

import numpy as np


def over_seeds(run, seeds, processes=None):
    """`run(seed)` for each seed, as the rows of an array."""
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(processes, get_context("fork")) as pool:
        return np.array(list(pool.map(run, seeds)))


def mean_and_error(values):
    return np.mean(values, 0), np.std(values, 0, ddof=1) / np.sqrt(len(values))


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_setting(*packages):
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", *packages))
    print(f"\nPython {platform.python_version()}, {versions}; {os.cpu_count()} cores")
