"""Which parameters make a model match the data."""

from krigo.calibration.api import calibrate
from krigo.calibration.goal import Calibrate
from krigo.calibration.result import Fit

__all__ = ["Calibrate", "Fit", "calibrate"]
