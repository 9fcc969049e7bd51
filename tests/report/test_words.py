import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, spearmanr

from krigo.report.optimum import judge, rank_correlation
from krigo.report.trials import group_failures
from krigo.report.words import percent, rounded

HONEST = norm.ppf(np.linspace(0.01, 0.99, 50))


@pytest.mark.parametrize(
    ("z", "agreement", "word"),
    [
        (HONEST, 0.9, "Good"),
        (HONEST, None, "Good"),
        (HONEST, 0.1, "Weak"),
        (2 * HONEST, 0.9, "Overconfident"),
        (np.append(HONEST, [9] * 4), 0.9, "Overconfident"),
        (HONEST[:9], 0.9, "Not possible"),
    ],
)
def test_the_verdict(z, agreement, word):
    assert judge(z, agreement).word == word


def test_an_honest_model_is_rarely_blamed(rng):
    words = [judge(z).word for z in rng.normal(size=(500, 30))]
    assert words.count("Overconfident") < 25


def test_rank_correlation_agrees_with_scipy(rng):
    first, second = rng.integers(5, size=(2, 30))
    assert rank_correlation(first, second) == pytest.approx(spearmanr(first, second).statistic)
    assert rank_correlation(np.ones(30), second) is None


@pytest.mark.parametrize(
    ("value", "margin", "text"),
    [
        (3.14159, 0.05, "3.142"),
        (123456.7, 2000, "123,500"),
        (-0.0001, 0.5, "0.00"),
        (1.23456e-9, 2e-11, "1.235e-09"),
        (2.5, 0, "2.5"),
    ],
)
def test_a_number_has_the_digits_that_its_margin_allows(value, margin, text):
    assert rounded(value, margin) == text


def test_a_small_chance_is_not_rounded_to_none():
    assert [*map(percent, (0, 1e-5, 0.032, 0.996, 1))] == [
        "0%",
        "under 0.1%",
        "3.2%",
        "99.6%",
        "100%",
    ]


def failures(errors):
    return group_failures(
        pd.DataFrame({"id": range(len(errors)), "status": "failed", "error": errors}),
        details=True,
    )


def test_failures_are_grouped_by_reason_whatever_their_numbers():
    def traceback(step):
        return f'Traceback (most recent call last):\n  File "a.py"\nValueError: step {step}\nhint'

    first, *others = failures(["exit code 2", traceback(1), traceback(2.5), "exit code 3"])
    assert (first.count, first.trials, first.example) == (
        "2 failed",
        "trials 1 and 2",
        traceback(1),
    )
    assert first.reason.startswith("ValueError: step 1")
    assert [failure.reason for failure in others] == ["exit code 2", "exit code 3"]


def test_rare_reasons_are_counted_together():
    assert failures(list("abcdefghijklmno"))[-1].reason == "3 other reasons"
