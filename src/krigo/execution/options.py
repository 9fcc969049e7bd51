"""The options of a run, as the one-call functions pass them on."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, TypedDict, cast

from krigo.checks import check_takes

Callback = Callable[[Any], object]


class RunOptions(TypedDict, total=False):
    time_limit: float | None  # start no trial after this many seconds
    callback: Callback | Sequence[Callback] | None  # gets the result so far; True stops the run
    progress: bool | None  # whether to show a progress bar; by default, only on a terminal
    workers: int | None  # how many trials run at once; in local processes, without an executor
    executor: Executor | None  # where to run them instead
    timeout: float | None  # seconds after which a trial has failed
    retries: int  # further attempts at a trial whose worker died, or that raised Retry
    least_busy: int  # random trials bring the number of busy workers back up towards this


def split_options(options: dict[str, Any]) -> tuple[RunOptions, dict[str, Any]]:
    """The options that concern running, and the rest."""
    running = {name: options[name] for name in RunOptions.__optional_keys__ & options.keys()}
    return cast(RunOptions, running), {n: v for n, v in options.items() if n not in running}


def can_stop(options: RunOptions) -> bool:
    """Whether they can end a run that has no budget."""
    return options.get("time_limit") is not None or bool(options.get("callback"))


def as_callbacks(given: Any) -> list[Callback]:
    callbacks = list(given) if isinstance(given, list | tuple) else [given] * (given is not None)
    for callback in callbacks:
        check_takes("callback", callback, "result")
    return callbacks
