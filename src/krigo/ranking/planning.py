"""From a ranking's checked settings to its models and the sizes of its trials."""

import math
from collections.abc import Collection, Mapping
from itertools import combinations

import numpy as np

from krigo.gp import GP
from krigo.models.paired import Paired
from krigo.models.shared import MOST_SHARED, SharedComponent
from krigo.models.structure import Structure
from krigo.ranking.setup import LEAST_SITES, LimitedOutput, ReplicationSchedule
from krigo.space import Space
from krigo.trials import TrialSpec, check_sites

_LEAST_TO_STOP = 1000  # samples, in which a chance of 0.3% shows 95 times in a hundred


def objective_structure(
    space: Space, spec: TrialSpec, models: Collection[GP], default: GP, sign: float
) -> Structure:
    if not spec.paired:
        is_limited = len(spec.outputs) > 1
        are_default = all(_is_same_model(model, default) for model in models)
        may_share = are_default and len(models) <= MOST_SHARED and not is_limited
        kind = SharedComponent if may_share else Structure
        return kind([model.encoded(space) for model in models], sign)
    shared, *others = models
    if not all(_is_same_model(model, shared) for model in others):
        raise ValueError("with paired=True, models is one GP: that of each difference")
    if shared.link in ("log", "logit"):
        raise ValueError(
            f"with paired=True, models describes differences, which cannot have "
            f"link={shared.link!r}"
        )
    pairs = list(combinations(range(len(models)), 2))
    of_pairs = [shared.encoded(space)] * len(pairs)
    return Paired(of_pairs, sign, len(models), pairs, level=default.encoded(space))


def limited_outputs(
    space: Space, spec: TrialSpec, limits: Mapping[str, tuple[float, float]], model: GP
) -> tuple[LimitedOutput, ...]:
    specs = [model.encoded(space)] * len(spec.costs)
    return tuple(
        LimitedOutput(name, *band, Structure(specs, 1.0, output=i))
        for i, (name, band) in enumerate(limits.items(), 1)
    )


def samples_to_confirm(
    spec: TrialSpec, models: Collection[GP], replicates: int | None
) -> tuple[int, ...]:
    """Enough for a rare event to show, unless the noise is given and so rules one out."""
    least = _LEAST_TO_STOP
    if replicates:  # leave half of the sites to the rule
        least = min(least, replicates * spec.most_sites // len(models) // 2)
    return tuple(least * isinstance(model.noise_sd, str) for model in models)


def replication_schedule(
    space: Space,
    spec: TrialSpec,
    budget: int | None,
    *,
    initial: int | None,
    replicates: int | None,
    may_stop_early: bool,
) -> ReplicationSchedule:
    costs = np.array(list(spec.costs.values()), dtype=float)
    k = len(costs)
    if initial is not None and initial < k * (replicates or 1):
        raise ValueError(
            f"initial={initial} is too small to sample each of {k} alternatives: "
            f"it must be at least {k * (replicates or 1)}"
        )
    samples = None if budget is None else budget / costs.mean()
    if may_stop_early and samples is not None:
        # The budget is then only a ceiling: start small, in case little is needed.
        samples = min(samples, 500 * k)
    if replicates and budget is not None:
        check_sites(budget / costs.mean() / replicates / (k if spec.paired else 1), space, spec)
    dimension = int(space.free.sum())
    schedule = ReplicationSchedule.plan(
        k, dimension, samples, initial, replicates, paired=spec.paired
    )
    needed = math.ceil(schedule.initial_sites * schedule.initial_replicates * costs.sum())
    if budget is not None and budget < needed:
        cause = f"initial={initial}" if initial else f"{LEAST_SITES} trials of each"
        raise ValueError(
            f"a budget of {budget} is too small to start ranking {k} alternatives: "
            f"it takes at least {needed}, for {cause}"
        )
    return schedule


def _is_same_model(a: GP, b: GP) -> bool:
    """Unlike ==, this takes an array of length scales."""
    return all(map(np.array_equal, vars(a).values(), vars(b).values()))
