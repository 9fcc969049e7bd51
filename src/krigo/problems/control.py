"""A dynamic programming problem whose best value is known."""

from dataclasses import dataclass, field

from krigo.control import Control, Stopping


@dataclass(frozen=True, eq=False)
class ControlProblem:
    """The argument of `krigo.solve`, with the value to judge its policy by.

    Attributes:
        name: What to call the problem in a table.
        problem: What to solve.
        reference: The best policy's value, or a published interval for it.
    """

    name: str
    problem: Control | Stopping = field(repr=False)
    reference: float | tuple[float, float]

    @property
    def interval(self) -> tuple[float, float]:
        """Where the best value lies. The ends are equal if it is known."""
        known = self.reference
        return known if isinstance(known, tuple) else (known, known)

    @property
    def value(self) -> float:
        """The best value, or the middle of its interval."""
        return sum(self.interval) / 2
