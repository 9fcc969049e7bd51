import math

import numpy as np
import pytest

from krigo.space import RESERVED_NAMES, Choice, Integer, Real, Space, as_space


def test_short_forms():
    space = as_space({"x": (0, 1), "c": ["a", "b"], "n": 3, "r": 2.5, "s": "fixed", "b": True})
    assert space.variables["x"] == Real(0, 1)
    assert space.variables["c"] == Choice(["a", "b"])
    assert space.free.tolist() == [True, True, False, False, False, False]
    assert space.continuous.tolist() == [True, False, False, False, False, False]
    point = space.decode_point(np.zeros(6))
    assert repr(list(point.values())) == "[0.0, 'a', 3, 2.5, 'fixed', True]"
    assert as_space(space) is space


def test_a_list_of_two_numbers_names_both_cures():
    with pytest.raises(ValueError, match=r"'x'.*\(0, 1\).*Choice\(\[0, 1\]\)"):
        Space({"x": [0, 1]})


@pytest.mark.parametrize(
    "variable",
    [
        (1e-2, 1e-5),
        (0, math.inf),
        (math.nan, 1),
        (1, 2, 3),
        Real("0", 1),
        Real(0, 1, log=True),
        Real(0, 1, 0.1),
        Real(0, 1, step=0),
        Real(0, 1, step=1e-15),
        Integer(-1, 5, log=True),
        Integer(0.5, 5),
        Integer(0, 5, step=0.5),
        Choice([]),
        Choice("abc"),
        Choice({"a", "b"}),
        Choice(["a", "a"]),
        Choice([math.nan, 1]),
        Choice(["a", "b"], ordered=True),
        Choice([1, 1.0], ordered=True),
        Real(0, 1, when={"nobody": [1]}),
        Real(0, 1, when={"kind": ["c"]}),
        Real(0, 1, when={"kind": []}),
        Real(0, 1, when={"count": [9]}),
        Real(0, 1, when={"size": [0.5]}),
        Real(0, 1, when="kind"),
        Choice(["a"], when={"bad": ["a"]}),
    ],
    ids=lambda variable: type(variable).__name__,
)
def test_a_bad_variable_is_refused_by_name(variable):
    with pytest.raises(ValueError, match="'bad'"):
        Space({"kind": ["a", "b"], "count": Integer(1, 3), "size": (0, 1), "bad": variable})


def test_a_cycle_is_refused():
    with pytest.raises(ValueError, match="cycle"):
        Space({"a": Integer(0, 1, when={"b": [1]}), "b": Integer(0, 1, when={"a": [1]})})


@pytest.mark.parametrize("name", [*RESERVED_NAMES, "Value", " s eed"])
def test_reserved_names(name):
    with pytest.raises(ValueError, match="reserved"):
        Space({name: (0, 1)})


def test_other_names():
    with pytest.raises(ValueError, match="'flow rate' and 'FlowRate'"):
        Space({"flow rate": (0, 1), "FlowRate": (0, 1)})
    with pytest.raises(ValueError, match="string"):
        Space({1: (0, 1)})
    with pytest.raises(ValueError, match="at most 200"):
        Space({f"x{i}": (0, 1) for i in range(201)})
