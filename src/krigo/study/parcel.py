"""Send the user's functions to another process."""

import pickle
import traceback
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import cloudpickle

from krigo.study.crew import Simulate
from krigo.study.reading import ResultError
from krigo.study.trial import Outcome, Trial


class Unsendable(TypeError):
    """A function that cannot be pickled."""


@dataclass(frozen=True, eq=False)
class Parcel:
    """The simulators, wrapped so that lambdas and a notebook's functions pickle too."""

    simulate: Simulate

    @cached_property
    def packed(self) -> bytes:
        """A pickle that always loads: if the simulators do not, as a function that says why."""
        return pickle.dumps(self)

    def __call__(self, trial: Trial) -> Outcome:
        return self.simulate(trial)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self._contents,)

    @cached_property
    def _contents(self) -> bytes:
        try:
            return bytes(cloudpickle.dumps(self.simulate))
        except Exception as error:
            raise Unsendable(
                f"the function cannot be sent to a worker ({error}): open files, locks and "
                f"connections must be made inside it"
            ) from error


def _unpack(contents: bytes) -> Simulate:
    # An error here would pass for the worker's death, and break some executors for good.
    try:
        simulate: Simulate = pickle.loads(contents)
    except Exception:
        return partial(_refuse, traceback.format_exc())
    return simulate


def _refuse(trace: str, trial: Trial) -> Outcome:
    raise ResultError(f"a worker cannot load the function:\n{trace}")
