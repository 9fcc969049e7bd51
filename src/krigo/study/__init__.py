"""`Study`: ask and tell, and results from elsewhere."""

from krigo.study.entries import Conflict, Entry, Run
from krigo.study.recorder import ImportStatus
from krigo.study.study import Finished, Study, TrialError
from krigo.study.tables import PAST, Imported

__all__ = [
    "PAST",
    "Conflict",
    "Entry",
    "Finished",
    "ImportStatus",
    "Imported",
    "Run",
    "Study",
    "TrialError",
]
