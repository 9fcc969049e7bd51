"""Trials, their results and their history. Nothing here knows a model or a file."""

from krigo.trials.goal import (
    Goal,
    Strategy,
    TrialSpec,
    affordable,
    check_added,
    check_sites,
    total_cost,
)
from krigo.trials.history import History, HistoryCursor
from krigo.trials.measures import CVaR, Quantile
from krigo.trials.table import index_of, trials_table, with_columns
from krigo.trials.trial import Moments, Name, Outcome, Proposal, Retry, Trial

__all__ = [
    "CVaR",
    "Goal",
    "History",
    "HistoryCursor",
    "Moments",
    "Name",
    "Outcome",
    "Proposal",
    "Quantile",
    "Retry",
    "Strategy",
    "Trial",
    "TrialSpec",
    "affordable",
    "check_added",
    "check_sites",
    "index_of",
    "total_cost",
    "trials_table",
    "with_columns",
]
