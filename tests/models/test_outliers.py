"""Slips of the hand, and true extremes that look like them."""

import numpy as np
import pytest

from krigo import gp
from krigo.models.outliers import outliers


def alarms(values):
    """In how many of ten tables."""
    tables = np.random.default_rng(0).random((10, 2, 16))
    sites = (gp.Sites.from_samples(table.T, values(*table)) for table in tables)
    return sum(bool(outliers(each, np.ones(16, bool), np.zeros(2, bool))) for each in sites)


@pytest.mark.parametrize(("level", "sign"), [(0, -1), (10, -1), (2000, -1), (-10, 1)])
def test_steep_growth_from_any_level_is_no_slip(level, sign):
    assert alarms(lambda x, y: level + sign * np.exp(7 * x * y)) <= 2


def test_a_misplaced_point_among_negative_values_is_a_slip():
    assert alarms(lambda x, y: (-3 - np.sin(3 * x) - y) * np.append(10, np.ones(15))) >= 9
