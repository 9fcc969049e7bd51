"""Call the user's functions for a trial."""

import pickle
import time
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from krigo.execution.pool import WorkerFailure
from krigo.space import Binding
from krigo.trials.goal import TrialSpec
from krigo.trials.results import (
    OutputSamples,
    ResultError,
    describe,
    joined,
    outcome_of,
    raised,
    read_samples,
    refusal_to_drop,
)
from krigo.trials.trial import Name, Outcome, Retry, Trial

Simulate = Callable[[Trial], Outcome]
Functions = Callable[..., Any] | Mapping[Name, Callable[..., Any]]


class Simulators:
    """A function for each alternative, checked against the variables before anything runs."""

    def __init__(self, functions: Functions, variables: tuple[str, ...], spec: TrialSpec) -> None:
        if not isinstance(functions, Mapping):
            functions = {"": functions}
        if set(functions) != set(spec.alternatives):
            raise TypeError(f"the study needs a function for each of {spec.alternatives}")
        self._spec = spec
        self._bindings = {
            name: Binding(
                function,
                variables,
                f"the simulator of {name!r}" if name != "" else "the objective",
                extras=("rng", "seed", "replicates"),
            )
            for name, function in functions.items()
        }

    def __call__(self, trial: Trial) -> Outcome:
        start = time.perf_counter()
        samples = [self._sample(trial, name) for name in trial.alternatives]
        seconds = time.perf_counter() - start
        return outcome_of(trial, samples, self._spec)._replace(seconds=seconds)

    def _sample(self, trial: Trial, alternative: str) -> OutputSamples:
        takes = self._bindings[alternative].extras
        seed = trial.seed_of(alternative)
        extras: dict[str, Any] = {"seed": seed, "replicates": trial.replicates}
        if "rng" in takes:
            extras["rng"] = np.random.default_rng(seed)
        if "replicates" in takes:
            return self._call(trial, alternative, trial.replicates, extras)
        parts = []
        for replicate in range(trial.replicates):
            if replicate and (trial.paired or "seed" in takes):
                extras["seed"] = trial.seed_of(alternative, replicate)
                # A fresh stream each time, or unequal numbers of draws would break the pairing.
                if trial.paired and "rng" in takes:
                    extras["rng"] = np.random.default_rng(extras["seed"])
            parts.append(self._call(trial, alternative, 1, extras))
        return joined(parts)

    def _call(
        self, trial: Trial, alternative: str, count: int, extras: dict[str, Any]
    ) -> OutputSamples:
        stop = self._spec.on_error == "stop"

        def call() -> str:
            return describe(trial, alternative, extras["seed"])

        try:
            returned = self._bindings[alternative](trial.params, **extras)
        except Retry:
            raise
        except Exception as error:
            if stop:
                raise refusal_to_drop(call(), f"it raised {error!r}") from error
            return raised(error, count, self._spec.outputs)
        try:
            samples = read_samples(self._spec.read(returned), count, self._spec.outputs)
        except ResultError as error:
            raise ResultError(f"{call()}: {error}") from None
        if samples.error and stop:
            raise refusal_to_drop(call(), samples.error)
        return samples


def attempt(simulate: Simulate, trial: Trial) -> Outcome | WorkerFailure:
    try:
        return simulate(trial)
    except Retry as error:
        return WorkerFailure("retry", f"it raised {error!r}")
    except ResultError as error:
        return WorkerFailure("mistake", str(error), error.__cause__)


def attempt_remotely(
    simulate: Simulate, last_start: float, trial: Trial
) -> Outcome | WorkerFailure:
    """Unless it is later than `last_start`. The result is sure to survive the trip back."""
    if time.time() > last_start:
        return WorkerFailure("unstarted", "by its worker's clock, the time limit had passed")
    result = attempt(simulate, trial)
    if isinstance(result, Outcome):
        return result._replace(notes={name: _portable(n) for name, n in result.notes.items()})
    trace = "".join(traceback.format_exception(result.cause)) if result.cause else ""
    return WorkerFailure(result.kind, f"{result.message}\n{trace}".strip())


def _portable(value: Any) -> Any:
    """The value if it survives the trip back from a worker, and else its repr."""
    try:
        return pickle.loads(pickle.dumps(value))
    except Exception:  # pickling runs the object's own code, which may raise anything
        return repr(value)
