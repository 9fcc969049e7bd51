"""Tell other processes where a trial will run: Optuna stores a value only once it is suggested."""

from collections import ChainMap
from itertools import count, takewhile

import optuna
from optuna.trial import FrozenTrial

from krigo.integrations.optuna.parameters import Distributions
from krigo.space import Params

_KEY = "krigo:proposal"
_PART = 20  # parameters to an attribute, which some databases hold to 2,045 characters


def share(study: optuna.Study, trial: FrozenTrial, params: Params, laws: Distributions) -> None:
    coordinates = [(name, laws[name].to_internal_repr(params[name])) for name in params]
    for number, start in enumerate(range(0, len(params), _PART)):
        part = dict(coordinates[start : start + _PART])
        study._storage.set_trial_system_attr(trial._trial_id, f"{_KEY}:{number}", part)


def shared(trial: FrozenTrial) -> dict[str, float]:
    """The coordinates that were last proposed for it, by name."""
    parts = (trial.system_attrs.get(f"{_KEY}:{number}", {}) for number in count())
    return dict(ChainMap(*takewhile(bool, parts)))
