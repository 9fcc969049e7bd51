"""Each descriptor of a choice has a learned weight, in one surface and in the joint model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import krigo as kg
from krigo import gp
from krigo.gp.metric import Derivatives
from krigo.space.descriptors import descriptor_rows


def score(table):
    return -((table[:, 0] - 0.8) ** 2) - (table[:, 1] + 0.5) ** 2


def library(table):
    return {"m": kg.Choice(range(len(table)), descriptors=table)}


@pytest.fixture
def space(rng):
    return kg.Space(
        {
            "a": kg.Choice(range(5), descriptors=rng.random((5, 3))),
            "x": (0.0, 1.0),
            "plain": kg.Choice(["on", "off"]),
            "b": kg.Choice(range(4), descriptors=rng.random((4, 40)), when={"plain": "on"}),
        }
    )


def test_the_metric_has_the_right_derivatives(space, rng):
    def metric(p):
        return gp.Metric(np.exp(p[:4]), space.categorical, p[4:8], space.descriptors, p[8:])

    x, p = space.sample(12, rng), rng.normal(0, 0.7, 16)
    weight, vector = rng.normal(size=(12, 12)), rng.normal(size=12)
    slopes = np.array([metric(p + h)(x, x) - metric(p - h)(x, x) for h in 1e-5 * np.eye(16)]) / 2e-5
    derivatives = Derivatives(metric(p), x)
    assert (x[:, 3] == -1).any()
    assert_allclose(derivatives.total(weight), (weight * slopes).sum((1, 2)), atol=1e-5)
    assert_allclose(derivatives.times(weight, vector), ((weight * slopes) @ vector).T, atol=1e-5)


def test_choices_are_one_length_scale_apart_on_average_whatever_the_weights(rng):
    space, x = kg.Space(library(rng.random((6, 3)))), np.arange(6.0)[:, None]
    metric = gp.Metric(np.ones(1), space.categorical, None, space.descriptors, rng.normal(0, 3, 4))
    assert metric(x, x).sum() / (6 * 5) == pytest.approx(1)


def test_the_search_finds_the_best_of_200_when_two_of_four_descriptors_decide(rng):
    table = rng.normal(size=(200, 4))
    y = score(table)
    options = {"budget": 25, "deterministic": True}
    results = [kg.maximize(lambda m: y[m], library(table), seed=s, **options) for s in range(3)]
    assert sum((y > result.value).sum() for result in results) <= 1


def error_on_untried(table, y):
    fitted = kg.GP(link="identity").fit({"m": range(40)}, y[:40], library(table))
    return np.std(fitted.predict({"m": range(40, len(y))}).mean - y[40:]) / y.std()


def test_hundreds_of_correlated_descriptors_predict_and_shuffled_ones_do_no_harm(rng):
    factors = rng.normal(size=(200, 4))
    table = factors @ rng.normal(size=(4, 500)) + rng.normal(0, 0.5, (200, 500))
    assert error_on_untried(table, score(factors)) < 0.5
    assert error_on_untried(rng.permutation(table), score(factors)) < 1.2


def test_a_ranking_learns_which_descriptor_decides(rng):
    table = rng.normal(size=(120, 8))
    lead, tried = np.sin(2 * table[:, 0]), np.arange(40)
    study = kg.Study(library(table), kg.Rank(["a", "b"]), seed=0)
    for name, sign in [("a", 1), ("b", -1)]:
        values = sign * lead[tried] + rng.normal(0, 0.05, 40)
        study.add_table(pd.DataFrame({"m": tried, "alternative": name, "value": values}))
    chosen = study.result().choose({"m": range(40, 120)})
    assert np.mean((np.asarray(chosen) == "b") == (lead[40:] > 0)) > 0.9


def test_a_measurement_that_is_headed_like_a_row_number_is_a_descriptor():
    table = pd.DataFrame({"ID": [12.5, 20.1, 33.0], "index": [0, 1, 2]}, list("abc"))
    assert descriptor_rows(kg.Choice(list("abc"), descriptors=table)).shape == (3, 1)
