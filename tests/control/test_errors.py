import numpy as np
import pytest

import krigo as kg

STATE = r"the state \{'price': \d\.0, 'stock': \d\}"


def at_date_2(wrong):
    return lambda t, state, action, shock: wrong(state) if t == 2 else (0.0, state)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"allowed": lambda t, s, a: t != 2}, f"at date 2, no action is allowed in {STATE}"),
        ({"allowed": lambda t, s, a: s["stock"]}, r"at date 0, allowed must give \d+ booleans"),
        ({"shocks": lambda t, paths, rng: np.ones((2, paths))}, r"at date 0, shocks must have \d+"),
        ({"step": at_date_2(lambda s: (np.nan, s))}, f"at date 2, the reward .* is nan in {STATE}"),
        ({"step": at_date_2(lambda s: (s["price"][:, None], s))}, "at date 2, the reward .* shape"),
        ({"step": at_date_2(lambda s: s)}, r"at date 2, step must give \(reward, next state"),
        ({"step": at_date_2(lambda s: (0, {"price": 1}))}, "at date 2, the next state must have"),
        (
            {"step": at_date_2(lambda s: (0, s | {"price": np.inf}))},
            f"at date 2, 'price' after 'inject' is inf in {STATE}",
        ),
        ({"step": at_date_2(lambda s: (0, s | {"stock": "full"}))}, "'stock' .* must be numbers"),
        ({"terminal": lambda s: np.nan}, f"at date 5, the terminal reward is nan in {STATE}"),
        ({"start": {"price": [1, 2]}}, r"start\['price'\] must be one number"),
        ({"start": {0: 1.0}}, "names in start must be strings"),
        ({"start": [5.0, 1]}, "start must be a dict"),
        ({"actions": ["hold", "hold"]}, "distinct names"),
        ({"dates": 0}, "dates must be a whole number"),
    ],
)
def test_a_faulty_control(storage, changes, message):
    with pytest.raises(ValueError, match=message):
        kg.solve(storage(**changes), budget=20_000, seed=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"step": lambda t, x, rng: x[:, 0]}, r"at date 0, step must give x of shape \(\d+, 1\)"),
        (
            {"step": lambda t, x, rng: x * (np.nan if t == 2 else 1)},
            r"at date 2, step gives \[nan\] from the state \{'x': 38.0",
        ),
        ({"payoff": lambda t, x: x}, "at date 1, the payoff must have shape"),
        (
            {"payoff": lambda t, x: np.where(x[:, 0] < 33, np.nan, 1)},
            r"at date 2, the payoff is nan in the state \{'x': 32.5",
        ),
        ({"start": [np.nan]}, "start must be 1 to 50 finite numbers"),
        ({"rights": 0}, "rights must be"),
        ({"wait": 0}, "wait must be"),
    ],
)
def test_a_faulty_stopping(put, changes, message):
    with pytest.raises(ValueError, match=message):
        kg.solve(put(**changes), budget=20_000, seed=0)


def test_a_wrong_signature_is_refused_at_once(put, storage):
    with pytest.raises(TypeError, match=r"payoff must be a function such as f\(t, x\)"):
        put(payoff=lambda x: x)
    with pytest.raises(TypeError, match=r"terminal must be a function such as f\(state\)"):
        storage(terminal=lambda t, state: 0)
