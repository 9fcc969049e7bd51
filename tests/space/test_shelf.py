"""Candidates, descriptors, exclusions and blends of a few parts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import krigo as kg

SQUARE = {"x": (0.0, 1.0), "y": (0.0, 1.0)}
PARTS = list("abcdefgh")


def bowl(x, y):
    return (x - 0.3) ** 2 + (y - 0.6) ** 2


def shelf(rows, seed=0):
    table = pd.DataFrame(np.random.default_rng(seed).random((rows, 2)).round(4), columns=["x", "y"])
    return table.assign(price=table["x"] + table["y"])


def is_listed(trials, table):
    return len(trials[["x", "y"]].merge(table)) == len(trials)


@pytest.mark.parametrize("rows", [200, 20_000])
def test_only_rows_are_proposed_and_the_best_is_found(rows):
    table = shelf(rows)
    space = kg.Space({"x": (-0.1, 1.3), "y": (0.0, 1.0)}, candidates=table)
    best = kg.minimize(bowl, space, budget=20, seed=0, deterministic=True)
    assert is_listed(best.trials, table)
    assert not best.trials.duplicated(["x", "y"]).any()
    assert best.value == bowl(table["x"], table["y"]).min()


def test_a_short_table_is_exhausted():
    best = kg.minimize(bowl, kg.Space(SQUARE, candidates=shelf(6)), deterministic=True)
    assert (len(best.trials), best.stop_reason) == (6, "exhausted")


def test_every_goal_keeps_to_the_table():
    table = shelf(60)
    space = kg.Space(SQUARE, [lambda x: x < 0.9], candidates=table)

    def noisy(x, y, rng, z=0.0):
        return {"value": rng.normal(bowl(x - z, y), 0.02), "load": rng.normal(x, 0.02)}

    results = [
        kg.minimize(noisy, space, limits={"load": (None, 0.25)}, budget=30, seed=0),
        kg.minimize(noisy, space, context={"z": (0.0, 0.5)}, budget=14, seed=0),
        kg.pareto(noisy, space, objectives={"value": "min", "load": "max"}, budget=14, seed=0),
        kg.rank({"a": noisy, "b": lambda x, y: 0.1}, space, budget=40, seed=0),
    ]
    assert all(is_listed(own.trials, table.query("x < 0.9")) for own in results)
    assert is_listed(results[1].choose({"z": [0.1, 0.4]}), table)


def test_variables_that_the_table_lacks_are_free():
    table, variables = shelf(30), SQUARE | {"heat": (0.0, 1.0)}
    space = kg.Space(variables, candidates=table)
    best = kg.minimize(lambda x, y, heat: bowl(x, y) + (heat - 0.7) ** 2, space, seed=0)
    assert is_listed(best.trials, table)
    assert best.value < bowl(table["x"], table["y"]).min() + 1e-3


def test_a_known_price_limits_the_rows_and_need_not_be_measured():
    table = shelf(200)
    options = {"limits": {"price": (None, 0.7)}, "budget": 15, "seed": 0}
    best = kg.minimize(bowl, kg.Space(SQUARE, candidates=table), **options)
    cheap = table.query("price <= 0.7")
    assert is_listed(best.trials, cheap)
    assert_allclose(best.trials["price"], best.trials["x"] + best.trials["y"])
    assert best.value == bowl(cheap["x"], cheap["y"]).min()


@pytest.mark.parametrize(("search", "sign"), [(kg.minimize, 1), (kg.maximize, -1)])
def test_a_known_objective_under_a_measured_limit(search, sign, tmp_path):
    table = shelf(200)
    space = kg.Space(SQUARE, candidates=table.assign(price=sign * table["price"]))
    options = {"objective": "price", "limits": {"miss": (None, 0.05)}, "budget": 20, "seed": 0}
    best = search(lambda x, y: {"miss": bowl(x, y)}, space, **options)
    assert sign * best.value == table["price"][bowl(table["x"], table["y"]) <= 0.05].min()
    best.report(tmp_path / "r.html")


def test_the_table_may_change_and_earlier_results_still_count(tmp_path):
    def study(table):
        goal = kg.Pareto(objectives={"miss": "min", "price": "min"}, deterministic=True)
        return kg.Study(kg.Space(SQUARE, candidates=table), goal, seed=0, path=tmp_path / "s")

    first, later = study(shelf(50)), shelf(50, seed=1)
    for trial in first.ask(8):
        first.tell(trial, {"miss": bowl(**trial.params)})
    before = first.result().points
    second = study(later)
    pd.testing.assert_frame_equal(second.result().points, before)
    assert is_listed(pd.DataFrame(trial.params for trial in second.ask(4)), later)
    assert is_listed(pd.DataFrame([kg.load(tmp_path / "s").ask().params]), later)
    dearer = study(shelf(50).assign(price=lambda rows: 2 * rows["price"]))
    assert_allclose(dearer.result().points["price"], 2 * before["price"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"z": [1]}, "needs a column"),
        ({"x": [0.5], "Y": [0.5]}, "no column 'y'; did you mean Y"),
        ({"x": [2.0], "y": [0.5]}, "no candidate lies"),
        ({"x": [0.5, None], "y": [0.5, 0.1]}, "in the candidates, variable 'x'"),
        ({"x": [0.5], "y": [0.5], "value": [1]}, "nothing to measure"),
        ({"x": [0.5], "y": [0.5], "price": [2]}, "no candidate meets the limits on price"),
        ({"x": [0.5], "y": [0.5], "price": [np.nan]}, "row 0 of the candidates has no 'price'"),
        ({"x": [0.5, 0.5], "y": [0.5, 0.5], "price": [0, 1]}, "two values of 'price'"),
    ],
)
def test_a_bad_table_is_refused_by_name(table, message):
    limits = {"price": (None, 1)} if "price" in table else None
    with pytest.raises(ValueError, match=message):
        kg.minimize(bowl, kg.Space(SQUARE, candidates=table), limits=limits)


def errors_on_untried_choices(descriptors, rng):
    names, size = [f"m{i}" for i in range(30)], np.linspace(0, 1, 30)
    table = None if descriptors is None else pd.DataFrame(descriptors(size), names)
    space = {"molecule": kg.Choice(names, descriptors=table)}
    study = kg.Study(space, kg.Minimize(deterministic=True), seed=0)
    study.add_table({"molecule": names[::2], "value": np.sin(5 * size[::2])})
    predicted = study.result().predict({"molecule": names[1::2]})["mean"]
    return np.abs(predicted - np.sin(5 * size[1::2])).mean()


def test_descriptors_predict_untried_choices_and_idle_ones_do_no_harm(rng):
    def telling(size):
        return {"size": 1e6 * size, "square": size**2, "constant": 3.0, "blank": np.nan}

    plain = errors_on_untried_choices(None, rng)
    assert errors_on_untried_choices(telling, rng) < 0.3 * plain
    assert errors_on_untried_choices(lambda _: rng.normal(size=(30, 300)), rng) < 1.15 * plain


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"m": [1, 2]}, list("ab")), "no row for 'c'"),
        (pd.DataFrame({"m": [1, 2, 3, 4]}, list("abcc")), "two rows for 'c'"),
        (pd.DataFrame({"smiles": ["C", "CC", "O"]}, list("abc")), "must all be numbers"),
    ],
)
def test_bad_descriptors_are_refused_by_name(table, message):
    with pytest.raises(ValueError, match=f"variable 'k'.*{message}"):
        kg.Space({"k": kg.Choice(list("abc"), descriptors=table)})


def test_a_screen_tries_a_choice_again_after_a_bad_partner():
    space, found = {name: kg.Choice(range(6)) for name in "abcd"}, []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        table = sum(rng.normal(size=np.roll([6, 1, 1, 1], j)) for j in range(4))
        table = table + 0.3 * rng.normal(size=table.shape)
        best = kg.maximize(lambda t=table, **at: t[(*at.values(),)], space, budget=40, seed=seed)
        found.append((table > best.value).sum())
    assert np.mean(found) < 2


def test_an_excluded_choice_or_combination_is_never_proposed(rng):
    constraints = [kg.Exclude({"k": "a"}), kg.Exclude({"k": ["b", "c"], "n": 2})]
    space = kg.Space({"k": list("abcd"), "n": kg.Integer(1, 2)}, constraints)
    for own in (space, kg.Space.from_data(space.to_data())):
        points = {*zip(*own.decode(own.sample(200, rng)).values(), strict=True)}
        assert points == {("b", 1), ("c", 1), ("d", 1), ("d", 2)}
    with pytest.raises(ValueError, match="must be one of"):
        kg.Space({"k": list("abc")}, [kg.Exclude({"k": "z"})])


def test_a_tried_choice_may_be_dropped_and_a_variable_added(tmp_path):
    def run(k, x, heat=20.0):
        return "abcd".index(k) + x + abs(heat - 50) / 100

    def choice(names):
        return kg.Choice(list(names), descriptors={name: [ord(name)] for name in names})

    options = {"path": tmp_path / "s", "seed": 0}
    first = kg.minimize(run, {"k": choice("abcd"), "x": (0.0, 1.0)}, budget=10, **options)
    space = {"k": choice("bcd"), "x": (0.0, 1.0)}
    with pytest.raises(ValueError, match="`earlier`"):
        kg.minimize(run, space | {"heat": (0.0, 99.0)}, budget=20, **options)
    more = kg.minimize(run, space | {"heat": kg.Real(0, 99, earlier=20)}, budget=20, **options)
    assert more.trials["k"][:10].equals(first.trials["k"])
    assert "a" not in set(more.trials["k"][10:])
    assert more.params["k"] == "b"
    assert (more.trials["heat"][:10] == 20).all()
    for again in (
        kg.load(tmp_path / "s"),
        kg.Study(space | {"heat": (0.0, 99.0)}, kg.Minimize(), **options),
    ):
        assert again.trials[["k", "heat"]].equals(more.trials[["k", "heat"]])


@pytest.mark.parametrize("part", [kg.Real(0, 100), kg.Integer(0, 60, step=5)])
@pytest.mark.parametrize("total", [{"equals": 100}, {"high": 100}])
def test_blends_have_few_parts_and_keep_their_total(part, total, rng):
    constraints = [kg.AtMost(3, PARTS), kg.Linear(dict.fromkeys(PARTS, 1), **total)]
    space = kg.Space(dict.fromkeys(PARTS, part), constraints)
    x = space.sample(500, rng)
    moved = space.perturb(x, 0.1, rng)
    for amounts in (pd.DataFrame(space.decode(own)) for own in (x, moved)):
        assert ((amounts > 0).sum(axis=1) <= 3).all()
        assert amounts.sum(axis=1).between(total.get("equals", 0) - 1e-8, 100 + 1e-8).all()
        assert len((amounts > 0).drop_duplicates()) > 50
    assert (moved != x).any(1).mean() > 0.5


def test_the_best_blend_of_a_few_parts_is_found(tmp_path):
    ideal = dict.fromkeys(PARTS, 0.0) | {"b": 0.5, "e": 0.3, "g": 0.2}
    constraints = [kg.AtMost(3, PARTS), kg.Linear(dict.fromkeys(PARTS, 1), equals=1)]
    best = kg.minimize(
        lambda **parts: sum((parts[name] - ideal[name]) ** 2 for name in PARTS),
        kg.Space(dict.fromkeys(PARTS, (0.0, 1.0)), constraints),
        budget=45,
        seed=0,
        path=tmp_path / "s",
    )
    assert best.params == pytest.approx(ideal, abs=0.02)
    assert ((best.trials[PARTS] > 0).sum(axis=1) <= 3).all()
    assert kg.load(tmp_path / "s").space.constraints[1] == kg.AtMost(3, PARTS)


def test_a_function_may_allow_only_points_with_a_part_at_zero():
    space = kg.Space(SQUARE, [lambda x, y: (x > 0) + (y > 0) <= 1])
    best = kg.minimize(bowl, space, budget=16, seed=0)
    assert best.params == pytest.approx({"x": 0, "y": 0.6}, abs=0.03)


def test_a_part_must_start_at_zero():
    with pytest.raises(ValueError, match="'x', which must be a number that starts at 0"):
        kg.Space({"x": (1.0, 2.0), "y": (0.0, 1.0)}, [kg.AtMost(1, ["x", "y"])])


def test_a_known_price_goes_with_a_free_real_variable():
    space = kg.Space(SQUARE | {"heat": (0.0, 1.0)}, candidates=shelf(30))
    options = {"objectives": {"miss": "min", "price": "min"}, "budget": 16, "seed": 0}
    front = kg.pareto(lambda x, y, heat: {"miss": bowl(x, y) + heat}, space, **options)
    assert front.points["heat"].median() < 0.05


def test_a_pending_row_that_left_the_table_keeps_its_price(tmp_path):
    def study(table):
        goal = kg.Pareto(objectives={"miss": "min", "price": "min"})
        return kg.Study(kg.Space(SQUARE, candidates=table), goal, seed=0, path=tmp_path / "s")

    batch, later = study(shelf(50)).ask(4), study(shelf(50, seed=1))
    for trial in batch:
        later.tell(trial, bowl(**trial.params))
    tried = later.result().tried
    assert_allclose(tried["price"], [sum(trial.params.values()) for trial in batch])


def test_a_dropped_ordered_choice_is_not_the_answer_and_old_tables_still_do(tmp_path):
    past = {"size": [1, 2, 5, 10], "value": [4.0, 3.0, 0.0, 5.0]}
    options = {"past": past, "path": tmp_path / "s", "budget": 4, "deterministic": True}
    kg.minimize(lambda size: 9, {"size": kg.Choice([1, 2, 5, 10], ordered=True)}, **options)
    space = {"size": kg.Choice([1, 2, 10], ordered=True), "heat": kg.Real(0, 99, earlier=20)}
    best = kg.minimize(lambda size, heat: 9, space, **options)
    assert (best.params, len(best.trials)) == ({"size": 2, "heat": 20}, 4)


def test_a_blend_may_have_a_band_for_its_total(rng):
    constraints = [kg.AtMost(2, PARTS), kg.Linear(dict.fromkeys(PARTS, 1), low=0.99, high=1.01)]
    x = kg.Space(dict.fromkeys(PARTS, (0.0, 1.0)), constraints).sample(200, rng)
    assert_allclose(x.sum(1), 1, atol=0.0101)
    assert ((x > 0).sum(1) <= 2).all()


def test_short_floats_are_read_by_their_decimals():
    table = {"x": np.array([0.1, 0.2, 0.3], np.float32)}
    assert len(kg.Space({"x": kg.Real(0, 1, step=0.1)}, candidates=table).grid(9)) == 3
