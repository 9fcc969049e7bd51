"""The options of a run."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, TypedDict, cast

from krigo.checks import check_takes

Callback = Callable[[Any], object]


class RunOptions(TypedDict, total=False):
    time_limit: float | None
    callback: Callback | Sequence[Callback] | None
    progress: bool | None
    workers: int | None
    executor: Executor | None
    timeout: float | None
    retries: int
    least_busy: int


def run_options(arguments: Mapping[str, Any]) -> RunOptions:
    """Those of a call's arguments that concern running."""
    return cast(RunOptions, {name: arguments[name] for name in RunOptions.__annotations__})


def can_stop(options: RunOptions) -> bool:
    """Whether they can end a run that has no budget."""
    return options.get("time_limit") is not None or bool(options.get("callback"))


def as_callbacks(given: Any) -> list[Callback]:
    callbacks = list(given) if isinstance(given, list | tuple) else [given] * (given is not None)
    for callback in callbacks:
        check_takes("callback", callback, "result")
    return callbacks
