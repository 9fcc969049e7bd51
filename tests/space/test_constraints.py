import numpy as np
import pytest

from krigo.space import Choice, Integer, Linear, Real, Space

VARIABLES = {"a": (0, 1), "n": Integer(0, 9), "kind": ["x", "y"]}


@pytest.mark.parametrize(
    ("constraint", "reason"),
    [
        (Linear({"z": 1}, high=1), "'z', which is not a variable"),
        (Linear({"kind": 1}, high=1), "unordered"),
        (Linear({"a": np.nan}, high=1), "finite coefficient"),
        (Linear({"a": 0}, high=1), "not zero"),
        (Linear({"a": 1}), "needs either"),
        (Linear({"a": 1}, high=1, equals=1), "needs either"),
        (Linear({"a": 1}, low=1, high=0), "above"),
        (Linear({"a": 1, "n": 1}, low=10.5), "no point"),
        (Linear({"n": 2}, equals=7), "no point"),
    ],
)
def test_bad_linear_constraints(constraint, reason):
    with pytest.raises(ValueError, match=reason):
        Space(VARIABLES, [constraint])


@pytest.mark.parametrize("function", [lambda z: True, lambda: True, lambda *a: True, "a < 1"])
def test_bad_signatures(function):
    with pytest.raises(TypeError, match=r"^constraint 1"):
        Space(VARIABLES, [function])


def test_a_signed_number_is_refused():
    with pytest.raises(TypeError, match="True or False"):
        Space(VARIABLES, [lambda a: a - 0.5]).sample(1, np.random.default_rng(0))


def test_an_empty_set_is_an_error():
    with pytest.raises(ValueError, match="no point"):
        Space({"a": (0, 1)}, [lambda a: a > 2]).sample(1, np.random.default_rng(0))


def test_functions_get_plain_types_and_skip_inactive_variables():
    seen = set()

    def record(**point):
        seen.add(tuple(map(type, point.values())))
        return True

    variables = VARIABLES | {"m": Integer(0, 9, when={"kind": ["y"]})}
    space = Space(variables, [record, lambda m, n: m > n])
    points = space.decode(space.sample(300, np.random.default_rng(0)))
    on = points["kind"] == "y"
    assert (points["m"][on] > points["n"][on]).all()
    assert points["n"][~on].max() == 9
    assert seen == {(float, int, str, int), (float, int, str, type(None))}


def test_the_linear_system_agrees_with_the_users_units():
    variables = {
        "a": (2, 7),
        "n": Integer(1, 9, step=2),
        "o": Choice([1, 2, 8], ordered=True),
        "c": 3,
        "r": Real(1, 10, log=True),
    }
    flat = Linear({"a": 2, "n": -1, "o": 1, "c": 4}, high=20)
    curved = Linear({"a": 1, "r": 1}, high=9)
    space = Space(variables, [flat, curved])
    x = space.sample(20, np.random.default_rng(0))
    v = space.decode(x)
    a, low, high = space.linear_system()
    assert (high - x @ a.T).ravel() == pytest.approx(20 - (2 * v["a"] - v["n"] + v["o"] + 12))
    assert low.tolist() == [-np.inf]
    assert Space(variables, [curved]).linear_system() is None
    assert Space(variables).linear_system() is None
