import gc
import signal

import matplotlib.pyplot as plt
import numpy as np
import pytest


def pytest_configure():
    # A shell starts its background jobs with Ctrl-C ignored, which our children would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    plt.switch_backend("agg")


def pytest_collection_finish():
    # Or every full collection of garbage would walk through all the imported libraries.
    gc.freeze()


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def finite_differences():
    """The gradient of a scalar function, by central differences."""

    def gradient(function, at, step=1e-5):
        steps = step * np.eye(len(at))
        return np.array([function(at + h) - function(at - h) for h in steps]) / (2 * step)

    return gradient


@pytest.fixture
def lines():
    """Two noisy lines over x in [0, 1]: "up" is the lower below 0.4, and "down" above it."""

    def up(x, rng, replicates):
        return rng.normal(x, 0.1, replicates)

    def down(x, rng, replicates):
        return rng.normal(0.8 - x, 0.1, replicates)

    return {"up": up, "down": down}
