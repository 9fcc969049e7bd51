import functools

import cloudpickle
import pytest

from krigo.space import Binding

EXTRAS = ("rng", "seed")


def test_only_named_extras_are_passed():
    binding = Binding(lambda a, rng, c=3, **rest: (a, rng, c, rest), ["a", "lambda"], "f", EXTRAS)
    binding = cloudpickle.loads(cloudpickle.dumps(binding))
    assert (binding.variables, binding.extras) == (("a", "lambda"), {"rng"})
    assert binding({"a": 1, "lambda": 2}, rng="r", seed=0) == (1, "r", 3, {"lambda": 2})


def test_an_extra_bound_by_partial_is_left_alone():
    binding = Binding(functools.partial(lambda a, seed: seed, seed=7), ["a"], "f", EXTRAS)
    assert binding({"a": 1}, seed=0) == 7


def test_partial_takes_some_variables():
    assert Binding(lambda b: b, ["a", "b"], "f", partial=True)({"a": 1, "b": 2}) == 2


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (3, "must be a function"),
        (lambda a, /, **rest: 0, "'a' by position only"),
        (lambda x: 0, "requires 'x'"),
        (lambda a: 0, "does not accept 'flow rate'"),
        (lambda *args: 0, "does not accept 'a'"),
        (lambda replicates, **rest: 0, "requires 'replicates'"),
    ],
)
def test_a_refusal_shows_a_signature_that_works(function, reason):
    with pytest.raises(TypeError, match=rf"^the objective .*{reason}.*def f\(a, \*\*others\)"):
        Binding(function, ["a", "flow rate"], "the objective", EXTRAS)
