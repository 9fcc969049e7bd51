"""Estimate the value that a pruned trial would have ended on."""

import math
from collections.abc import Sequence

import numpy as np
from optuna.trial import FrozenTrial, TrialState


def has_pruned_curve(trial: FrozenTrial) -> bool:
    return trial.state == TrialState.PRUNED and bool(trial.intermediate_values)


class FinalValues:
    """Quantile mapping from the completed trials' values at a step to their final values.

    A trial that ranked third of ten at its last step is given the third best final value. So the
    intermediate values may be in other units than the objective. `sign` is −1 to maximise.
    """

    def __init__(self, completed: Sequence[FrozenTrial], sign: float) -> None:
        self._sign = sign
        self._curves = [
            (sign * trial.values[0], *np.array(sorted(trial.intermediate_values.items())).T)
            for trial in completed
            if trial.intermediate_values
        ]

    def estimate(self, pruned: FrozenTrial) -> float:
        """NaN if there is nothing to go by."""
        if (step := pruned.last_step) is None:
            return math.nan
        value = self._sign * pruned.intermediate_values[step]
        pairs = np.reshape(
            [(self._sign * np.interp(step, *curve), final) for final, *curve in self._curves],
            (-1, 2),
        )
        then, finals = np.sort(pairs[np.isfinite(pairs).all(1)], axis=0).T
        if not len(finals) or not math.isfinite(value):
            return math.nan
        excess = max(value - then[-1], 0.0)
        if np.ptp(finals) and np.ptp(then):
            # Levelling off keeps the order, and keeps a diverging trial from setting the scale.
            excess = np.ptp(finals) * excess / (excess + np.ptp(then))
        return self._sign * float(np.interp(value, then, finals) + excess)
