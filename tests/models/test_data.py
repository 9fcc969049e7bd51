"""A dataset of several outputs and alternatives, against the samples themselves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from krigo.models.data import Dataset, Layout, Observation, Series
from krigo.space import PointIndex


def test_each_series_has_the_summaries_of_its_own_samples(rng):
    samples = rng.normal(size=(40, 2, 3, 5))  # trials, outputs, alternatives, replicates
    x = (np.arange(40) % 4 / 4)[:, None]
    data = Dataset(Layout([Series(1, 2), Series(0, 1), Series(0, 0)]), 1)
    for point, trial in zip(x, samples, strict=True):
        results = [(each[1:].mean(1), 4 * np.cov(each[1:])) for each in trial]
        data.add(Observation(point, (1, 2), 5, results=results))
    data.add(Observation(x[0], (0, 2), 5))  # a failure

    assert data.successes == [40, 40, 0]
    assert [len(data.rows(surface, 0, 41).x) for surface in range(3)] == [41, 40, 1]
    expected = samples[:, 1, 2], samples[:, 0, 1]
    for surface, values in enumerate(expected):
        sites, at_site = data.rows(surface, 4, 24).sites().merged(), values[5:24:4]
        assert sites.size[1] == at_site.size
        assert sites.mean[1] == pytest.approx(at_site.mean())
        assert_allclose(sites.sample_variance()[1], at_site.var(ddof=1))


def test_an_index_finds_its_points_among_very_many_categories(rng):
    x = np.column_stack([rng.random((300, 3)), rng.integers(0, 100_000, 300)])
    index = PointIndex(x)
    assert [index.find(point[None]).item() for point in x] == list(range(300))
    assert not index(x + np.array([1e-6, 0, 0, 0])).any()
