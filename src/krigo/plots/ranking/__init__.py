"""Pictures of a ranking."""

from krigo.plots.ranking.api import plot_ranking
from krigo.plots.ranking.truth import plot_against_truth

__all__ = ["plot_against_truth", "plot_ranking"]
