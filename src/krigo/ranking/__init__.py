"""Ranking of response surfaces: which alternative is best, at every input."""

from krigo.ranking.api import rank
from krigo.ranking.goal import Rank
from krigo.ranking.model_check import ModelCheck
from krigo.ranking.result import Ranking
from krigo.ranking.rules import Candidates

__all__ = ["Candidates", "ModelCheck", "Rank", "Ranking", "rank"]
