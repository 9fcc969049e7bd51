"""From a ranking's checked settings to its models and the sizes of its trials."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from krigo.gp import GP, ModelSpec, Tasks
from krigo.gp.joint import JointSpec
from krigo.models.joint import Joint
from krigo.models.learned import Learned
from krigo.models.levels import Levels
from krigo.models.logs import LogModel
from krigo.models.separate import Separate
from krigo.models.surface import Model
from krigo.ranking.setup import LEAST_SITES, ReplicationSchedule
from krigo.space import Space
from krigo.space.columns import Categories
from krigo.trials import TrialSpec, check_sites

MOST_JOINT = 20  # alternatives, beyond which each has a model of its own
_LEAST_TO_STOP = 1000  # samples, in which a chance of 0.3% shows 95 times in a hundred
_TRIALS_TO_STOP = 50  # of the smallest that show a tail


def objective_model(
    space: Space, spec: TrialSpec, models: Collection[GP], default: GP, sign: float
) -> Model:
    given, *others = models
    if are_default(models, default):
        return _learned(space, spec, default, sign, 0)
    if not spec.paired:
        return Separate([_encoded(model, space, spec, 0) for model in models], sign)
    if not all(_is_same_model(model, given) for model in others):
        raise ValueError("with paired=True, models is one GP: that of each difference")
    if given.link in ("log", "logit"):
        raise ValueError(
            f"with paired=True, models describes differences, which cannot have link={given.link!r}"
        )
    return Joint(
        replace(_joint_spec(space, spec), places=None, difference=given.encoded(space)), sign
    )


def are_default(models: Collection[GP], default: GP) -> bool:
    distinct = {repr(model): model for model in models}  # of thousands, perhaps
    return all(_is_same_model(model, default) for model in distinct.values())


def log_models(space: Space, spec: TrialSpec, sign: float) -> tuple[LogModel | None, ...]:
    """For each output. A model that the user has given is kept."""
    is_plain = _joint_spec(space, spec).places is None and not space.descriptors
    return tuple(
        LogModel(1.0 if output else sign, output, len(spec.costs), space.categorical, is_plain)
        if spec.most_added
        else None
        for output in range(len(spec.outputs))
    )


def limited_models(space: Space, spec: TrialSpec, default: GP) -> list[Model]:
    return [_learned(space, spec, default, 1.0, output) for output in range(1, len(spec.outputs))]


def _learned(space: Space, spec: TrialSpec, default: GP, sign: float, output: int) -> Model:
    each = _encoded(default, space, spec, output)
    apart = Separate([each] * len(spec.costs), sign, output)
    if len(spec.costs) > MOST_JOINT:
        return apart
    together = replace(_joint_spec(space, spec), possible=each.possible)
    return Learned(Joint(together, sign, output), apart)


def _encoded(model: GP, space: Space, spec: TrialSpec, output: int) -> ModelSpec:
    possible = spec.possible.get(spec.outputs[output], (-math.inf, math.inf))
    tasks = Tasks(levels.labels) if (levels := Levels.of(space, spec)) else None
    return replace(model.encoded(space), possible=possible, tasks=tasks, fidelity=space.fidelity)


def _joint_spec(space: Space, spec: TrialSpec) -> JointSpec:
    names, places = spec.alternatives, None
    if len(names) > 2 and not any(isinstance(name, str) for name in names):
        # By rank, which suits sizes that double as well as those at even steps.
        places = np.argsort(np.argsort(names)) / (len(names) - 1)
    levels = tuple(column.count for column in space.columns if isinstance(column, Categories))
    return JointSpec(
        space.categorical, len(names), places, space.descriptors, levels, fidelity=space.fidelity
    )


def samples_to_confirm(
    spec: TrialSpec, models: Collection[GP], replicates: int | None
) -> tuple[int, ...]:
    """Enough for a rare event to show, unless the noise is given and so rules one out."""
    least = max(_LEAST_TO_STOP, _TRIALS_TO_STOP * spec.fewest_replicates)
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
    joint: bool,
) -> ReplicationSchedule:
    costs = spec.costs_at_last_level
    k = len(costs)
    if initial is not None and initial < k * (size := replicates or spec.fewest_replicates):
        raise ValueError(
            f"initial={initial} is too small to sample each of {k} alternatives: "
            f"it must be at least {k * size}"
        )
    samples = None if budget is None else budget / costs.mean()
    least = spec.least_replicates(samples or math.inf, max(100, 10 * k))
    if may_stop_early and samples is not None:
        # The budget is then only a ceiling: start small, in case little is needed.
        samples = min(samples, 500 * k * least)
    if replicates and budget is not None:
        check_sites(budget / costs.mean() / replicates / (1 + spec.paired), space, spec)
    dimension = int(space.free.sum())
    schedule = ReplicationSchedule.plan(
        k, dimension, samples, initial, replicates, joint=joint, smallest=least
    )
    needed = math.ceil(schedule.initial_sites * schedule.initial_replicates * costs.sum())
    if budget is not None and budget < needed:
        cause = f"initial={initial}" if initial else f"{LEAST_SITES} trials of each"
        cause += "".join(f", each large enough to show {tail}" for tail in spec.tails.values())
        raise ValueError(
            f"a budget of {budget} is too small to start ranking {k} alternatives: "
            f"it takes at least {needed}, for {cause}"
        )
    return schedule


def _is_same_model(a: GP, b: GP) -> bool:
    """Unlike ==, this takes an array of length scales."""
    return all(map(np.array_equal, vars(a).values(), vars(b).values()))
