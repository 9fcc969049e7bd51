"""Variables, known constraints, and the encoding and sampling of points."""

from krigo.space.binding import Binding
from krigo.space.constraints import Linear
from krigo.space.exclusion import Exclude
from krigo.space.index import PointIndex
from krigo.space.space import Space, SpaceLike, as_space
from krigo.space.sparsity import AtMost
from krigo.space.tables import Table
from krigo.space.validation import RESERVED_NAMES
from krigo.space.variables import Choice, Integer, Params, Real

__all__ = [
    "RESERVED_NAMES",
    "AtMost",
    "Binding",
    "Choice",
    "Exclude",
    "Integer",
    "Linear",
    "Params",
    "PointIndex",
    "Real",
    "Space",
    "SpaceLike",
    "Table",
    "as_space",
]
