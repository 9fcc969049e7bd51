import pytest

import krigo as kg


@pytest.fixture
def bowl():
    """Over the unit square, lowest at (0.3, 0.6), where it is 0."""
    return lambda x, y: (x - 0.3) ** 2 + 2 * (y - 0.6) ** 2


@pytest.fixture
def study_of():
    """A study of x in [0, 1] that holds these results."""

    def build(x, values, *, goal=kg.Minimize, space=None, seconds=None, **options):
        study = kg.Study(space or {"x": (0.0, 1.0)}, goal(**options), seed=0)
        for i, (point, value) in enumerate(zip(x, values, strict=True)):
            study.add({"x": float(point)}, value, seconds=None if seconds is None else seconds[i])
        return study

    return build
