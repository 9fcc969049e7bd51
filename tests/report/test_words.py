import pandas as pd
import pytest

from krigo.percentages import percent
from krigo.report.trials import group_failures
from krigo.study.words import rounded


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


def test_shares_that_make_up_the_whole_are_all_of_it():
    assert percent(sum([0.1] * 7 + [0.3]) - 1e-16) == "100%"
