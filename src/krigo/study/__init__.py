"""Trials, their history, ask/tell and the runner. Nothing here knows a model."""

from krigo.study.goal import Goal, Strategy, Terms, how_many, price
from krigo.study.history import History
from krigo.study.runner import TrialError
from krigo.study.study import Finished, Study
from krigo.study.table import trials_table, with_columns
from krigo.study.trial import Outcome, Proposal, Trial

__all__ = [
    "Finished",
    "Goal",
    "History",
    "Outcome",
    "Proposal",
    "Strategy",
    "Study",
    "Terms",
    "Trial",
    "TrialError",
    "how_many",
    "price",
    "trials_table",
    "with_columns",
]
