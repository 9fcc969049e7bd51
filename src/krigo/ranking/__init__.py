"""Ranking of response surfaces: which alternative is best, at every input."""

from krigo.models.check import ModelCheck
from krigo.ranking.api import rank
from krigo.ranking.from_log import rank_log
from krigo.ranking.goal import Rank
from krigo.ranking.pointwise import Candidates
from krigo.ranking.result import Ranking
from krigo.ranking.selection.result import Selection

__all__ = ["Candidates", "ModelCheck", "Rank", "Ranking", "Selection", "rank", "rank_log"]
