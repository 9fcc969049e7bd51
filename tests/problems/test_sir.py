import tracemalloc

import numpy as np
import pytest
from scipy.stats import ks_2samp

from krigo.problems import epidemic


def new_infections(contact_rate, s, i, rng):
    """One outbreak, an event at a time."""
    start = s
    while i > 0:
        infection, recovery = contact_rate * s * i / 2000, 0.5 * i
        if rng.random() * (infection + recovery) < infection:
            s, i = s - 1, i + 1
        else:
            i -= 1
    return start - s


def test_the_exact_costs_match_the_reference():
    means = epidemic().means({"s": [1200, 1500, 1800], "i": [10, 100, 10]})
    assert means["wait"].tolist() == pytest.approx([59.94, 628.23, 803.32], abs=0.005)
    assert means["act"].tolist() == pytest.approx([314.65, 597.55, 515.13], abs=0.005)


@pytest.mark.parametrize("name", ["wait", "act"])
@pytest.mark.parametrize(("s", "i"), [(1200, 1), (1800, 10), (1800, 200), (2, 200)])
def test_simulated_costs_average_to_the_exact_ones(name, s, i):
    problem = epidemic()
    costs = problem.simulators[name](s, i, np.random.default_rng(0), 2000)
    exact = problem.means({"s": [s], "i": [i]})[name].item()
    assert costs.mean() == pytest.approx(exact, abs=5 * costs.std() / np.sqrt(2000))


@pytest.mark.parametrize(("name", "contact_rate", "fee"), [("wait", 0.75, 0), ("act", 0.5, 400)])
def test_outbreaks_are_distributed_as_when_simulated_event_by_event(name, contact_rate, fee):
    rng = np.random.default_rng(0)
    plain = [new_infections(contact_rate, 1600, 3, rng) + fee for _ in range(1000)]
    costs = epidemic().simulators[name](1600, 3, rng, 3000)
    assert ks_2samp(plain, costs).pvalue > 1e-4


def test_nothing_spreads_when_nobody_is_infected():
    wait, act = epidemic().simulators.values()
    rng = np.random.default_rng(0)
    assert wait(1400, 0, rng, 70).tolist() == [0] * 70
    assert act(1400, 0, rng, 70).tolist() == [350] * 70


def test_memory_does_not_grow_with_the_replicates():
    wait = epidemic().simulators["wait"]
    tracemalloc.start()
    wait(1800, 50, np.random.default_rng(0), 5000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6  # all at once, a single array would take 72 MB


@pytest.mark.parametrize("i", [-1, 2.5, 201])
def test_exact_costs_are_refused_outside_the_table(i):
    with pytest.raises(ValueError, match="'i' must be a whole number"):
        epidemic().means({"s": [1500], "i": [i]})
