import json
import math

import cloudpickle
import numpy as np
import pandas as pd
import polars as pl
import pytest

from krigo.space import Choice, Integer, Linear, Real, Space

NUMERIC = [
    Real(0.1, 0.7),
    Real(3e-5, 0.7, log=True),
    Real(1e-18, 1e-13, log=True),
    Real(1e9, 1e9 + 1),
    Real(-0.3, 0.9, step=0.1),
    Real(0, 1, step=1 / 3),
    Real(0.01, 5.01, log=True, step=0.25),
    Real(1e9, 1e9 + 1, step=0.1),
    Real(3, 3),
    Real(3, 3, log=True),
    Integer(1, 2, log=True),
    Integer(0, 1000, log=True),
    Integer(-4, 20, step=3),
    Integer(0, 2**32),
]
ODD = [(8,), (8, 8), None, True, 1, 1.0, "1", [8], {"a": (1,)}, math.inf]


@pytest.fixture
def model():
    return Space(
        {
            "shift": Real(0, 1, when={"degree": [4, 5]}),
            "rate": Real(1e-5, 1, log=True),
            "kernel": ["rbf", "poly"],
            "degree": Integer(2, 5, when={"kernel": "poly"}),
            "norm": Choice(["l1", None], when={"kernel": ["rbf"]}),
            "batch": Choice([64, 16, 32], ordered=True),
        }
    )


@pytest.mark.parametrize("variable", NUMERIC, ids=repr)
def test_numbers_stay_in_bounds_and_survive_a_round_trip(variable):
    space = Space({"v": variable})
    x = np.r_[0, 1, -3, 4, 1e-17, 1 - 1e-16, np.random.default_rng(0).random(200)][:, None]
    values = space.decode(x)["v"]
    assert values[:4].tolist() == [variable.low, variable.high] * 2
    assert ((variable.low <= values) & (values <= variable.high)).all()
    snapped = space.snap(x)
    assert (space.snap(snapped) == snapped).all()
    encoded = space.encode({"v": values})
    assert encoded == pytest.approx(snapped, abs=2e-7 if variable.low == 1e9 else 1e-14)
    assert space.feasible(encoded).all()
    for row, value, again in zip(x, values, encoded, strict=True):
        point = space.decode_point(row)
        assert point == space.check(point) == {"v": value}
        assert type(point["v"]) is (int if isinstance(variable, Integer) else float)
        assert space.encode_point(point) == again


def test_steps_are_clean_decimals():
    space = Space({"v": Real(-0.2, 0.75, step=0.1)})
    values = space.decode(space.grid(100))["v"].tolist()
    assert repr(values) == "[-0.2, -0.1, 0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]"


def test_encoded_positions_and_widths():
    space = Space(
        {
            "a": (20, 80),
            "b": Real(1, 100, log=True),
            "c": Integer(1, 4),
            "d": Choice([1, 2, 5], ordered=True),
            "e": ["x", "y", "z"],
            "f": 200,
        }
    )
    point = {"a": 35, "b": 10, "c": 1, "d": 2, "e": "z", "f": 200}
    assert space.encode_point(point) == pytest.approx([0.25, 0.5, 0.125, 0.25, 2, 0.5])
    assert space.widths == pytest.approx([60, math.log(100), 4, 4, 1, 200])
    outside = space.encode(space.check(point | {"a": 86, "b": 0.1, "c": 5, "f": 220}))
    assert outside[0] == pytest.approx([1.1, -0.5, 1.125, 0.25, 2, 0.6])
    assert not space.feasible(outside)


def test_a_log_integer_keeps_a_past_zero():
    space = Space({"n": Integer(1, 100, log=True)})
    assert -1 < space.encode({"n": [0]})[0, 0] == space.encode_point({"n": 0})[0] < 0


def test_choices_keep_their_types_through_json():
    space = Space({"c": ODD, "x": Real(0, 1, when={"c": [(8, 8), True]})})
    restored = Space.from_data(json.loads(json.dumps(space.to_data(), allow_nan=False)))
    assert restored.variables == space.variables
    for k, choice in enumerate(ODD):
        x = restored.encode({"c": choice, "x": 0.25})
        assert x.tolist() == [[k, 0.25 if k in (1, 3) else 0.5]]
        assert repr(restored.decode_point(x[0])["c"]) == repr(choice)
        assert repr(restored.decode(x)["c"][0]) == repr(choice)


def test_choices_are_recognised_after_a_table_changed_their_types():
    space = Space({"n": Choice([1, 2, None]), "layers": [(8,), (8, 8)]})
    frame = pd.DataFrame({"n": [2, None], "layers": [[8, 8], [8]]})
    assert space.encode(frame).tolist() == [[1, 1], [2, 0]]
    with pytest.raises(ValueError, match="'n' must be one of"):
        space.check({"n": True, "layers": (8,)})


def test_objects_are_choices_in_memory_only():
    space = Space({"f": [np.sin, object(), np.ones(2)]})
    copy = cloudpickle.loads(cloudpickle.dumps(space))
    assert [copy.encode_point(copy.decode_point(x))[0] for x in copy.grid(9)] == [0, 1, 2]
    with pytest.raises(TypeError, match=r"'f'.*cannot be stored"):
        space.to_data()


def test_only_the_number_of_functions_is_stored():
    linear = Linear({"a": np.int64(1), "b": 1}, high=1)
    space = Space({"b": (0, 1), "a": (np.float32(0), 1)}, [linear, lambda a: a < 0.1])
    restored = Space.from_data(json.loads(json.dumps(space.to_data(), sort_keys=True)))
    assert (restored.names, restored.constraints) == (("b", "a"), (linear,))
    assert (space.missing_constraints, restored.missing_constraints) == (0, 1)
    assert restored.to_data() == space.to_data()
    assert restored.feasible(np.array([[0.2, 0.5], [0.6, 0.5]])).tolist() == [True, False]


def test_conditions_chain(model):
    x = model.snap(np.array([[0.9, 0, 0, 1, 1, 0], [0.9, 0, 1, 1, 1, 0], [0.9, 0, 1, 0, 1, 0]]))
    assert x[:, [0, 3, 4]].tolist() == [[0.5, 0.5, 1], [0.9, 0.875, -1], [0.5, 0.125, -1]]
    assert model.active(x)[:, 0].tolist() == [False, True, False]
    assert model.decode(x)["degree"].tolist() == [None, 5, 2]
    assert [model.decode_point(row)["shift"] for row in x] == [None, 0.9, None]
    given = {"rate": np.float32(1), "kernel": np.str_("rbf"), "degree": 3, "norm": None}
    point = model.check(given | {"batch": 16.0})
    assert repr(list(point.values())) == "[None, 1.0, 'rbf', None, None, 16]"


@pytest.mark.parametrize("table", [list, pd.DataFrame, pl.DataFrame])
def test_tables(model, table):
    x = model.sample(40, np.random.default_rng(0))
    points = [model.decode_point(row) | {"note": "ignored"} for row in x]
    assert model.encode(table(points)) == pytest.approx(x)
    assert model.encode(model.decode(x)) == pytest.approx(x)


def test_scalars_broadcast_and_columns_must_match():
    space = Space({"a": (0, 10), "b": (0, 10)})
    assert space.encode({"a": range(2), "b": 5}).tolist() == [[0, 0.5], [0.1, 0.5]]
    assert space.encode([]).shape == (0, 2)
    with pytest.raises(ValueError, match="differ in length"):
        space.encode({"a": [1, 2], "b": [1, 2, 3]})
    with pytest.raises(TypeError, match="dict of columns"):
        space.encode(np.zeros((3, 2)))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rate", math.nan),
        ("rate", None),
        ("rate", "0.1"),
        ("rate", True),
        ("rate", 0.0),
        ("degree", 2.5),
        ("degree", pd.NA),
        ("kernel", "linear"),
    ],
)
def test_bad_values_are_named(model, name, value):
    point = {"rate": 0.1, "kernel": "poly", "degree": 2, "batch": 16}
    for read in (model.check, model.encode_point, model.encode):
        with pytest.raises(ValueError, match=f"'{name}'"):
            read(point | {name: value})
        with pytest.raises(ValueError, match=f"'{name}' is missing"):
            read({key: v for key, v in point.items() if key != name})
    with pytest.raises(ValueError, match="unknown variable 'rat'"):
        model.check(point | {"rat": 1})


def test_axis(model):
    assert model.axis("rate", 3).tolist() == [0, 0.5, 1]
    assert model.axis("degree", 50).tolist() == [0.125, 0.375, 0.625, 0.875]
    assert model.axis("degree", 2).tolist() == [0.125, 0.875]
    assert model.axis("kernel", 50).tolist() == [0, 1]
