"""Trials, their history, ask/tell, the store and the runner. Nothing here knows a model."""

from krigo.study.database import StoreError
from krigo.study.entries import Entry, Run
from krigo.study.goal import Goal, Strategy, Terms, check_sites, how_many, price
from krigo.study.history import Follower, History
from krigo.study.ledger import Conflict, Verdict
from krigo.study.options import RunOptions, as_callbacks, can_stop, split_options
from krigo.study.runner import TrialError
from krigo.study.study import Finished, Study
from krigo.study.table import index_of, trials_table, with_columns
from krigo.study.trial import Outcome, Proposal, Retry, Trial

__all__ = [
    "Conflict",
    "Entry",
    "Finished",
    "Follower",
    "Goal",
    "History",
    "Outcome",
    "Proposal",
    "Retry",
    "Run",
    "RunOptions",
    "StoreError",
    "Strategy",
    "Study",
    "Terms",
    "Trial",
    "TrialError",
    "Verdict",
    "as_callbacks",
    "can_stop",
    "check_sites",
    "how_many",
    "index_of",
    "price",
    "split_options",
    "trials_table",
    "with_columns",
]
