"""What may change when a study is resumed, and what a changed space must still hold."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from krigo.plain import unpack
from krigo.space import Choice, Exclude, Params, Space
from krigo.space.columns import Categories
from krigo.space.data import variable_from_data
from krigo.space.descriptors import descriptor_rows
from krigo.space.variables import Fidelity
from krigo.storage.format import Settings
from krigo.trials.trial import Trial


def check_same_study(stored: Settings, given: Settings, where: object) -> None:
    """A study's identity is its variables' names and its goal."""
    before, now = ({v["name"] for v in each["space"]["variables"]} for each in (stored, given))
    differences = [
        f"it has the variable {name!r}, which is now missing" for name in sorted(before - now)
    ]
    levels = {v["name"] for v in given["space"]["variables"] if v["type"] == "fidelity"}
    differences += [
        f"its runs have no level of {name!r} (as past results, they need a column for that)"
        if name in levels
        else f"it has no variable {name!r} (to add one, give the value that its runs had as "
        f"`earlier`)"
        for name in sorted(now - before - earlier_values([given]).keys())
    ]
    absent = dict.fromkeys(given["goal"] | stored["goal"], False)  # what is not stated is off
    old, new = absent | stored["goal"], absent | given["goal"]
    if old["kind"] != new["kind"]:
        differences.append(f"its goal is to {old['kind']}, not to {new['kind']}")
    else:
        differences += [f"it has {k}={old[k]!r}, not {new[k]!r}" for k in old if old[k] != new[k]]
    if differences:
        raise ValueError(
            f"{where} holds another study: {'; '.join(differences)}. It is unchanged. Use another "
            f"path, or carry its results over as past ones."
        )


def earlier_values(settings: Iterable[Settings]) -> Params:
    """Of the variables that were added to a study under way. The last word on each holds."""
    variables = (variable for each in settings for variable in each["space"]["variables"])
    return {own["name"]: unpack(own["earlier"]) for own in variables if "earlier" in own}


def with_dropped_choices(space: Space, stored: Settings, trials: Collection[Trial]) -> Space:
    """A choice that was tried stays in the model, and is excluded."""
    variables, exclusions = dict(space.variables), []
    for data in stored["space"]["variables"]:
        name, old = data["name"], variable_from_data(data)
        new, column = variables[name], space.columns[space.names.index(name)]
        if not isinstance(old, Choice) or not isinstance(new, Choice) or isinstance(new, Fidelity):
            continue
        accepts = column.accepts if isinstance(column, Categories) else new.values.__contains__
        tried = {repr(trial.params[name]) for trial in trials}
        dropped = [v for v in old.values if repr(v) in tried and not accepts(v)]
        if not dropped:
            continue
        rows = None if new.descriptors is None else descriptor_rows(new)
        if rows is not None:
            was = np.empty((0, 0)) if old.descriptors is None else descriptor_rows(old)
            more = np.full((len(dropped), rows.shape[1]), np.nan)
            if was.shape[1] == rows.shape[1]:
                more = was[[old.values.index(value) for value in dropped]]
            rows = np.vstack([rows, more])
        variables[name] = replace(new, values=[*new.values, *dropped], descriptors=rows)
        exclusions.append(Exclude({name: dropped}))
    return space.changed(variables, [*space.constraints, *exclusions]) if exclusions else space


def check_still_fits(trials: Iterable[Trial], space: Space, where: object) -> None:
    """Past points may lie outside new bounds, but must still have a place in the model."""
    for trial in trials:
        try:
            space.check(trial.params)
        except ValueError as error:
            raise ValueError(
                f"trial {trial.id} in {where} does not fit the space as now given: {error}. The "
                f"file is unchanged."
            ) from None
