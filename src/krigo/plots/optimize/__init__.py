"""Pictures of an optimization."""

from krigo.plots.optimize.api import plot_optimum

__all__ = ["plot_optimum"]
