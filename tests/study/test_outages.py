"""A function that breaks down stops the run. One that fails in places does not."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import krigo as kg

SPACE = {"x": (0.0, 1.0)}


def breaking_after(count):
    calls = itertools.count()
    return lambda x, rng: rng.normal(x, 0.1) if next(calls) < count else 1 / 0


@pytest.mark.parametrize("workers", [1, 3])
def test_an_outage_costs_no_budget_and_the_study_goes_on_after_it(workers):
    with ThreadPoolExecutor(workers) as threads:
        options = {"workers": workers, "executor": threads} if workers > 1 else {}
        with pytest.raises(kg.TrialError, match=r"(?s)which had worked.*ZeroDivision") as caught:
            kg.minimize(breaking_after(6), SPACE, budget=20, seed=0, **options)
    study = caught.value.study
    assert set(study.trials["status"]) <= {"ok", "withdrawn", "pending"}
    assert study.spent - len(study.pending) == 6
    assert study.run(breaking_after(99)).status_counts["ok"] == 20


def test_one_alternative_may_break_down_while_the_other_works(lines):
    with pytest.raises(kg.TrialError, match="which had worked") as caught:
        kg.rank(lines | {"up": breaking_after(9)}, SPACE, budget=200, seed=0, on_error="drop")
    assert caught.value.study.result().dropped == 0


def test_failures_that_belong_to_their_points_are_kept():
    points, calls = [0.9, *(i / 100 for i in range(12))], []

    def narrow(x):
        calls.append(x)
        return x if x > 0.5 else None

    best = kg.minimize(narrow, SPACE, budget=13, initial_points={"x": points})
    assert best.trials["status"].tolist() == ["ok"] + ["failed"] * 12
    assert calls == [*points[:6], 0.9, *points[6:]]


def test_a_program_without_a_console_can_run(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert kg.minimize(lambda x: x, SPACE, budget=2).stop_reason == "budget"


def test_a_past_result_does_not_vouch_for_the_function():
    with pytest.raises(kg.TrialError, match="30 trials in a row"), pytest.warns(RuntimeWarning):
        kg.minimize(breaking_after(0), SPACE, budget=45, past={"x": [0.5], "value": [1.0]})


def test_no_probe_lies_outside_todays_bounds(tmp_path):
    path, seen = tmp_path / "study.krigo", []
    kg.minimize(lambda x: x, {"x": (5.0, 10.0)}, budget=2, path=path)
    with pytest.warns(RuntimeWarning):
        kg.minimize(lambda x: seen.append(x), SPACE, budget=9, path=path)
    assert max(seen) <= 1
