"""The model of a log: single results at many distinct points, which nobody chose for a model."""

from krigo.models.logs.log import Log, is_log
from krigo.models.logs.model import LogModel
from krigo.models.logs.overlap import Unrun, unrun_regions
from krigo.models.logs.surface import LogSurface

__all__ = ["Log", "LogModel", "LogSurface", "Unrun", "is_log", "unrun_regions"]
