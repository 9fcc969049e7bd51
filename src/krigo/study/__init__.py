"""`Study`: ask and tell, and results from elsewhere."""

from krigo.study.entries import Conflict, Entry, Run
from krigo.study.recorder import ImportStatus
from krigo.study.study import Finished, Study

__all__ = ["Conflict", "Entry", "Finished", "ImportStatus", "Run", "Study"]
