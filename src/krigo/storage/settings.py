"""A study's space, goal, budget and seed as plain data, and which of them may change."""

from collections.abc import Iterable
from typing import Any

from krigo.plain import pack, unpack
from krigo.space import Space
from krigo.trials.goal import Goal
from krigo.trials.trial import Trial

Settings = dict[str, Any]


def settings_of(space: Space, goal: Goal[Any], budget: int | None, seed: int) -> Settings:
    functions: list[str] = []

    def without_functions(value: Any, name: str) -> Any:
        if not isinstance(value, dict):
            return value
        functions.extend(f"{name}{key}" for key, item in value.items() if callable(item))
        kept = {key: item for key, item in value.items() if not callable(item)}
        return {key: without_functions(item, f"{name}{key}.") for key, item in kept.items()}

    options = pack(without_functions(goal.to_data(space), ""), _plain_option)
    return {
        "space": space.to_data(),
        "goal": {name: pack(value, _plain_option) for name, value in goal.identity.items()},
        "options": options,
        "functions": functions,
        "budget": budget,
        "seed": seed,
    }


def goal_data(settings: Settings) -> tuple[str, dict[str, Any]]:
    """The goal's kind and its options, less those that were functions."""
    return settings["goal"]["kind"], unpack(settings["options"])


def missing_functions(settings: Settings) -> list[str]:
    return [*settings["functions"], *["a known constraint"] * settings["space"]["functions"]]


def check_same_study(stored: Settings, given: Settings, where: object) -> None:
    """A study's identity is its variables' names and its goal."""
    before, now = ({v["name"] for v in each["space"]["variables"]} for each in (stored, given))
    differences = [
        f"it has the variable {name!r}, which is now missing" for name in sorted(before - now)
    ]
    differences += [f"it has no variable {name!r}" for name in sorted(now - before)]
    new = given["goal"]
    old = dict.fromkeys(new, False) | stored["goal"]  # a flag that a file predates was off
    if old["kind"] != new["kind"]:
        differences.append(f"its goal is to {old['kind']}, not to {new['kind']}")
    else:
        differences += [f"it has {k}={old[k]!r}, not {new[k]!r}" for k in old if old[k] != new[k]]
    if differences:
        raise ValueError(
            f"{where} holds another study: {'; '.join(differences)}. It is unchanged. Use another "
            f"path, or carry its results over as past ones."
        )


def check_still_fits(trials: Iterable[Trial], space: Space, where: object) -> None:
    """Past points may lie outside new bounds, but must still have a place in the model."""
    for trial in trials:
        try:
            space.check(trial.params)
        except ValueError as error:
            raise ValueError(
                f"trial {trial.id} in {where} does not fit the space as now given: {error}. The "
                f"file is unchanged. To avoid a value, keep it but rule it out with a constraint."
            ) from None


def _plain_option(value: Any) -> Any:
    """Options may come in any mapping or sequence, and names as members of a string enum."""
    if isinstance(value, str):
        return str.__str__(value)
    if hasattr(value, "items"):
        return pack(dict(value.items()), _plain_option)
    return pack(list(value), _plain_option) if isinstance(value, Iterable) else float(value)
