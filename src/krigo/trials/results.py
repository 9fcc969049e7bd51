"""Turn what a function returned, or a user told, into an outcome."""

import math
import reprlib
import subprocess
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from typing import Any

import numpy as np

from krigo.arrays import Floats
from krigo.trials.goal import TrialSpec
from krigo.trials.trial import GAPS, Moments, Outcome, Trial

# The square of a sample, and sums of them, must not overflow.
_LARGEST = 1e100


class ResultError(ValueError):
    """A result that the study cannot take."""


@dataclass
class OutputSamples:
    """One alternative's samples at one point. A sample that went wrong is NaN."""

    outputs: dict[str, Floats]
    notes: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    everywhere: bool = False  # the error cannot depend on the point


def describe(trial: Trial, alternative: str, seed: int | None = None) -> str:
    """Enough to run it again by hand."""
    seed = trial.seed_of(alternative) if seed is None else seed
    who = f"alternative {alternative!r}" if alternative != "" else "the objective"
    return f"{who} at {trial.params}" + f" (trial {trial.id}, seed {seed})" * (trial.id >= 0)


def read_samples(returned: Any, count: int, required: tuple[str, ...]) -> OutputSamples:
    """Read `count` samples of each output. A wrong form is a ResultError."""
    if returned is None:
        return _failed(count, required, "the result is None")
    if not isinstance(returned, Mapping):
        if len(required) > 1:
            bare = _numbers(returned, count)
            if bare is not None and not np.isfinite(bare).any():
                return _failed(count, required, f"the result is {np.ravel(returned)[0]}")
            raise _wrong_form(reprlib.repr(returned), count, required)
        returned = {required[0]: returned}
    if missing := [name for name in required if name not in returned]:
        raise _wrong_form(f"a dict without {missing[0]!r}, only {list(returned)}", count, required)

    samples = OutputSamples({})
    for name in required:
        value = returned[name]
        numbers = _numbers(value, count)
        if numbers is None:
            shape = getattr(value, "shape", None)
            got = f"an array of shape {shape}" if shape else reprlib.repr(value)
            raise _wrong_form(f"the tuple {got}" if type(value) is tuple else got, count, required)
        samples.outputs[name] = numbers
        if not (samples.error or _largest(numbers) < math.inf):
            samples.error = f"{name} is {np.ravel(value)[np.isfinite(numbers).argmin()]}"
    for name, value in returned.items():
        if name not in required:
            is_note = value is None or isinstance(value, bool | np.bool_ | complex)
            numbers = None if is_note else _numbers(value, count)
            if numbers is None:
                samples.notes[str(name)] = value
            else:
                samples.outputs[str(name)] = numbers
    return samples


def _failed(count: int, required: tuple[str, ...], error: str) -> OutputSamples:
    return OutputSamples({name: np.full(count, np.nan) for name in required}, error=error)


def raised(error: BaseException, count: int, required: tuple[str, ...]) -> OutputSamples:
    samples = _failed(count, required, "".join(traceback.format_exception(error)).strip())
    frames = traceback.extract_tb(error.__traceback__)
    in_launch = bool(frames) and frames[-1].filename == subprocess.__file__
    # An unbound local is a NameError too, but one that a branch on the point may cause.
    samples.everywhere = (
        type(error) is NameError
        or isinstance(error, ImportError)
        or (isinstance(error, FileNotFoundError | PermissionError) and in_launch)
    )
    return samples


def joined(parts: Sequence[OutputSamples]) -> OutputSamples:
    """Single samples, end to end."""
    if len(parts) == 1:
        return parts[0]
    absent = np.array([np.nan])
    names = dict.fromkeys(name for part in parts for name in part.outputs)
    return OutputSamples(
        {name: np.concatenate([p.outputs.get(name, absent) for p in parts]) for name in names},
        {name: note for part in parts for name, note in part.notes.items()},
        next((part.error for part in parts if part.error), ""),
        all(part.everywhere for part in parts),
    )


def outcome_of(trial: Trial, samples: Sequence[OutputSamples], spec: TrialSpec) -> Outcome:
    """Reduce the samples of the trial's alternatives, and deal with any that went wrong."""
    names = tuple(dict.fromkeys(name for part in samples for name in part.outputs))
    absent = np.full(trial.replicates, np.nan)
    table = np.array([part.outputs.get(name, absent) for part in samples for name in names])
    notes = {name: note for part in samples for name, note in part.notes.items()}
    if spec.possible:
        _refuse_impossible(trial, samples, spec)
    if spec.on_error != "fail":
        _refuse_overflow(trial, samples, spec.outputs[0])
    culprit = next((i for i, part in enumerate(samples) if part.error), None)
    if culprit is None:
        if spec.tails:
            _refuse_too_few(trial, spec)
        is_alone = trial.paired and len(samples) == 1 and len(spec.costs) > 1
        in_batches = is_alone and not _may_be_sorted(table)
        moments = Moments.of(*_with_tails(names, table, spec), in_batches=in_batches)
        return Outcome("ok", moments, notes=notes | _gaps(names, table, spec))

    error = samples[culprit].error
    if spec.on_error == "stop":
        raise refusal_to_drop(describe(trial, trial.alternatives[culprit]), error)
    sound = np.isfinite([part.outputs[name] for part in samples for name in spec.outputs]).all(0)
    # Replicates that krigo chose must not make one mishap cost many samples.
    is_ours = spec.chooses_replicates and not trial.is_external
    # Without its worst samples, a tail would look harmless.
    is_cut = any(np.isinf(part.outputs[name]).any() for part in samples for name in spec.tails)
    is_lost = is_cut or sound.sum() < spec.least_left
    if (spec.on_error == "fail" and not (is_ours and sound.mean() > 0.5)) or is_lost:
        # An exit code or a residual is what one debugs with.
        notes |= {
            n: float(v.mean())
            for n, v in samples[culprit].outputs.items()
            if n != spec.outputs[0] and np.isfinite(v).all()
        }
        dropped = trial.replicates * (spec.on_error == "drop")
        return Outcome(
            "failed", None, error, dropped, notes, everywhere=samples[culprit].everywhere
        )
    moments = Moments.of(*_with_tails(names, table[:, sound], spec))
    notes |= _gaps(names, table[:, sound], spec)
    return Outcome("ok", moments, error, int((~sound).sum()), notes)


def _with_tails(
    names: tuple[str, ...], table: Floats, spec: TrialSpec
) -> tuple[tuple[str, ...], Floats]:
    """With a further output for each measure."""
    if not (tails := [tail for tail in spec.tails.values() if tail.output in names]):
        return names, table
    rows: list[Floats] = []
    for outputs in table.reshape(-1, len(names), table.shape[1]):
        rows += [*outputs, *(t.pseudo_values(outputs[names.index(t.output)]) for t in tails)]
    return (*names, *(tail.column for tail in tails)), np.array(rows)


def _gaps(names: tuple[str, ...], table: Floats, spec: TrialSpec) -> dict[str, list[str]]:
    """A note of the outputs whose samples leap near their quantile."""
    rows = zip(cycle(names), table)
    found = {name for name, row in rows if name in spec.tails and spec.tails[name].is_at_gap(row)}
    return {GAPS: sorted(found)} if found else {}


def _refuse_too_few(trial: Trial, spec: TrialSpec) -> None:
    try:
        if trial.replicates < spec.least_left:
            spec.check_replicates(trial.replicates, describe(trial, trial.alternatives[0]))
    except ValueError as error:
        raise ResultError(error) from None


def _refuse_impossible(trial: Trial, samples: Sequence[OutputSamples], spec: TrialSpec) -> None:
    for alternative, part in zip(trial.alternatives, samples, strict=True):
        for name in spec.possible.keys() & part.outputs.keys():
            values, (low, high) = part.outputs[name], spec.possible[name]
            if len(wrong := values[np.isfinite(values) & ((values < low) | (values > high))]):
                raise ResultError(
                    f"{describe(trial, alternative)}: {name} is {wrong[0]:g}, but only {low:g} to "
                    f"{high:g} is possible"
                )


def _refuse_overflow(trial: Trial, samples: Sequence[OutputSamples], objective: str) -> None:
    for alternative, part in zip(trial.alternatives, samples, strict=True):
        values = part.outputs[objective]
        if not _largest(values) <= _LARGEST and np.isfinite(values[abs(values) > _LARGEST]).any():
            raise ResultError(f"{describe(trial, alternative)}: a sample is beyond ±{_LARGEST:g}")


def refusal_to_drop(call: str, error: str) -> ResultError:
    return ResultError(
        f"{call}: {error}. Dropping the sample would bias the mean, so "
        'fix the cause and go on, or pass on_error="drop" to have such samples dropped and counted.'
    )


def failure(trial: Trial, error: str, spec: TrialSpec) -> Outcome:
    """The outcome of a trial that gave no sample at all."""
    samples = _failed(trial.replicates, spec.outputs, error)
    return outcome_of(trial, [samples] * len(trial.alternatives), spec)


def read_told(trial: Trial, told: Any, spec: TrialSpec) -> Outcome:
    """The outcome for a value given to `tell`."""
    objective = told.get(spec.outputs[0]) if isinstance(told, Mapping) else told
    if spec.chooses_replicates and _numbers(objective, 1) is not None:
        trial = replace(trial, replicates=1)
    is_by_name = spec.paired and isinstance(told, Mapping) and set(told) == set(trial.alternatives)
    if len(trial.alternatives) == 1 and not is_by_name:
        told = {trial.alternative: told}
    elif not isinstance(told, Mapping) or set(told) != set(trial.alternatives):
        raise ResultError(
            f"trial {trial.id} needs a dict with the results of each of {trial.alternatives}"
        )
    samples = []
    for alternative in trial.alternatives:
        value = told[alternative]
        try:
            if isinstance(value, BaseException):
                samples.append(raised(value, trial.replicates, spec.outputs))
            else:
                samples.append(read_samples(spec.read(value), trial.replicates, spec.outputs))
        except ResultError as error:
            raise ResultError(f"{describe(trial, alternative)}: {error}") from None
    return outcome_of(trial, samples, spec)


def _numbers(value: Any, count: int) -> Floats | None:
    """`count` floats, with NaN for None and for complex values; None if the form is wrong."""
    if isinstance(value, float) and count == 1:
        return np.array([value])
    if isinstance(value, tuple | str | bytes):
        return None
    try:
        array = np.asarray(value)
        if array.dtype.kind == "c":
            array = np.where(array.imag == 0, array.real, np.nan)
        if array.dtype.kind not in "biufO" or array.size != count or array.squeeze().ndim > 1:
            return None
        return array.astype(float).reshape(count)
    except (TypeError, ValueError, OverflowError):
        return None


def _largest(values: Floats) -> float:
    """NaN if any is. Most trials have one sample, for which NumPy's reductions are slow."""
    return abs(values.item()) if len(values) == 1 else float(abs(values).max())


def _wrong_form(got: str, count: int, required: tuple[str, ...]) -> ResultError:
    each = "a number" if count == 1 else f"an array of {count} numbers, one for each replicate"
    keys = ", ".join(f'"{name}": ...' for name in required)  # which suits JSON too
    form = f"a dict such as {{{keys}}} whose values are each {each}"
    if len(required) == 1:
        form = f"{each}, or a dict of named outputs such as {{{keys}}}"
    return ResultError(f"the result must be {form}, but is {got}")


def _may_be_sorted(table: Floats) -> bool:
    """Then samples rise with those of any other sorted trial, whatever their random numbers."""
    steps = np.diff(table)
    return bool(((steps > 0).any(1) != (steps < 0).any(1)).any())
