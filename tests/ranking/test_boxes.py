"""A ranking's map as rules, and the gaps between its alternatives."""

import numpy as np
import pandas as pd
import pytest

import krigo as kg


def ranked(space, means, sites=60, budget=None):
    space = space if isinstance(space, kg.Space) else kg.Space(space)
    rng = np.random.default_rng(0)
    study = kg.Study(space, kg.Rank(list(means)), seed=0, budget=budget)
    points = pd.DataFrame(space.decode(space.spread(sites, rng)))
    for name, mean in means.items():
        study.add_table(
            points.assign(alternative=name, value=rng.normal(mean(points), 0.003, sites))
        )
    return study.result(), pd.DataFrame(space.decode(space.sample(4000, rng)))


def applied(rules, points):
    """The first box that holds each point, as another system would find it."""
    chosen, holders = np.full(len(points), None), np.zeros(len(points))
    for rule in reversed(rules.to_dict("records")):
        inside = np.all(
            [
                own.isin(rule[name])
                if name in rule
                else own.between(rule[f"{name} low"], rule[f"{name} high"])
                for name, own in points.items()
            ],
            axis=0,
        )
        chosen[inside], holders = rule["alternative"], holders + inside
    assert (holders == 1).all()
    return chosen


def test_in_one_input_the_rules_are_the_thresholds():
    ranking, _ = ranked({"x": (0.0, 10.0)}, {"wave": lambda p: np.sin(p.x), "flat": lambda p: 0})
    rules = ranking.rules()
    assert list(rules["alternative"]) == ["flat", "wave"] * 2
    assert list(rules["x high"]) == pytest.approx([np.pi, 2 * np.pi, 3 * np.pi, 10], abs=0.02)
    assert rules["added loss"].sum() == 0


@pytest.mark.parametrize("most", [1, 4, 12])
def test_the_added_loss_is_what_following_the_boxes_costs(most):
    space = {"x": (0.0, 1.0), "y": kg.Real(1.0, 100.0, log=True)}
    means = {0: lambda p: p.x, 1: lambda p: np.log10(p.y) / 2}
    ranking, points = ranked(space, means, budget=1000)  # so that all inputs matter alike
    rules, gap = ranking.rules(most), (points.x - np.log10(points.y) / 2).to_numpy()
    loss = np.abs(gap) @ (applied(rules, points) != (gap > 0)) / len(points)
    assert len(rules) <= most
    assert rules["added loss"].sum() == pytest.approx(loss, rel=0.15)
    assert loss < 0.2 / most
    assert rules["share"].sum() == pytest.approx(1)


def test_choices_are_sets_and_whole_numbers_do_not_overlap():
    space = {"n": kg.Integer(1, 9), "c": ["red", "green", "blue"]}
    means = {"a": lambda p: p.n - 3.5 - 4 * (p.c == "green"), "b": lambda p: 0}
    ranking, points = ranked(space, means, 27)
    rules = ranking.rules()
    assert len(rules) == 4
    assert {"red", "blue"} in list(rules["c"])
    assert (applied(rules, points) == ranking.choose(points)).all()


def test_a_distant_loser_does_not_squash_the_plot_of_gaps():
    means = {"up": lambda p: p.x, "down": lambda p: 1 - p.x, "loser": lambda p: 1000 + p.x}
    ranking, _ = ranked({"x": (0.0, 1.0)}, means, 20)
    gaps = ranking.gaps({"x": [0.2]}).xs("mean", axis=1, level=1).iloc[0]
    assert list(gaps) == pytest.approx([0, 0.6, 1000], abs=0.02)
    assert 0.5 < ranking.plot("gap").axes[0].get_ylim()[1] < 2


def test_a_variable_is_split_only_where_it_applies():
    space = {"k": ["p", "q"], "d": kg.Real(0.0, 1.0, when={"k": ["p"]})}
    means = {"a": lambda p: p.d.astype(float).fillna(0.9) - 0.45, "b": lambda p: 0}
    rules = ranked(space, means, 20)[0].rules()
    assert [rule["alternative"] for rule in rules.to_dict("records") if "q" in rule["k"]] == ["b"]


def test_a_wide_range_of_whole_numbers_has_no_holes():
    means = {"a": lambda p: p.n / 1e7 - 0.4, "b": lambda p: 0}
    rules = ranked({"n": kg.Integer(0, 10**7)}, means, 20)[0].rules()
    assert rules["n low"][1] == rules["n high"][0] + 1


def test_the_rules_name_only_the_conditions_that_matter_and_round_them():
    space = dict.fromkeys("abcdefg", (0.0, 1.0))
    ranking, _ = ranked(space, {"low": lambda p: p.f - 0.3 + p.a / 300, "high": lambda p: 0})
    rules = ranking.rules().set_index("alternative")
    assert rules["when"].to_dict() == {"low": "f ≤ 0.3", "high": "f > 0.3"}


def test_the_rules_leave_out_a_choice_that_is_ruled_out():
    space = kg.Space({"x": (0.0, 1.0), "kind": list("abc")}, [kg.Exclude({"kind": "c"})])
    ranking, _ = ranked(space, {"one": lambda p: p.x - 0.5, "two": lambda p: 0})
    assert [*ranking.rules()["kind"]] == [{"a", "b"}] * 2
