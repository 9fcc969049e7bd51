import pytest

import krigo as kg


def test_runs_from_before_a_limit_was_added_still_inform_the_objective(tmp_path):
    space, path = {"x": (0.0, 1.0)}, tmp_path / "study.krigo"
    kg.minimize(lambda x: x, space, budget=3, seed=0, path=path)
    study = kg.Study(space, kg.Minimize(limits={"load": (None, 0.5)}), budget=8, path=path)
    assert "no answer yet" in study.result()._repr_html_()

    best = study.run(lambda x: {"value": x, "load": 1 - x})
    assert list(best.trace["id"]) == list(range(8))
    assert not best.trace["feasible"][:3].any()
    assert best.params["x"] >= 0.5
    best.report(tmp_path / "report.html")
    assert "load" in (tmp_path / "report.html").read_text("utf-8")


def test_an_output_with_limits_cannot_take_the_objectives_column():
    with pytest.raises(ValueError, match="cannot be named 'value'"):
        kg.Study({"x": (0.0, 1.0)}, kg.Minimize(objective="cost", limits={"value": (None, 2)}))
