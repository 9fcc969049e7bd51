"""Surrogates that use the cheap levels of an output only while those help to predict the last."""

from dataclasses import replace

import numpy as np

from krigo import gp
from krigo.models.choice import apart
from krigo.models.feasibility import Output
from krigo.models.output import OutputModel
from krigo.models.refits import round_down
from krigo.models.runs import TrialArrays
from krigo.models.surrogate import Surrogate, SurrogateFitter
from krigo.models.warp import LinkScale
from krigo.space import Space

_MARGIN = 3.0  # in log likelihood. Unrelated levels come within it by chance.


class FidelityFitter(SurrogateFitter):
    def __init__(
        self,
        space: Space,
        outputs: tuple[Output, ...],
        most_sites: int,
        paired: bool,
        tasks: gp.Tasks,
    ) -> None:
        super().__init__(space, outputs, most_sites, paired, tasks)
        others = gp.Tasks({j: n for j, n in tasks.labels.items() if j != space.fidelity})
        self._alone = SurrogateFitter(space, outputs, most_sites, paired, others or None)

    def surrogate(self, count: int | None = None) -> Surrogate | None:
        return _likelier(super().surrogate(count), self._alone.surrogate(self._at_last(count)))

    def final(self, count: int | None = None) -> Surrogate | None:
        joint = self._to_report(super().surrogate(count))
        return _likelier(joint, self._alone.final(self._at_last(count)))

    def _last_refit(self, runs: TrialArrays) -> int:
        """Each of the few runs at the last level says more than many others."""
        counts = np.append(0, 1 + np.flatnonzero(runs.at_last_level))
        return max(super()._last_refit(runs), int(counts[round_down(len(counts) - 1, 4)]))

    def _at_last(self, count: int | None) -> int:
        """How many of so many runs were at the last level. The other fitter is given those."""
        rows = np.flatnonzero(self.runs(count).at_last_level)
        for row in rows[len(self._alone.data) :]:
            self._alone.data.add(self.data.observations[row])
        return len(rows)


def _likelier(joint: Surrogate | None, alone: Surrogate | None) -> Surrogate | None:
    if joint is None or alone is None:  # cheap levels alone give no answer
        return None
    if (joint.runs.unit != alone.runs.unit).any():
        return joint
    each = zip(joint.models, alone.models, strict=True)
    return replace(joint, models=[one if _misleads(both, one) else both for both, one in each])


def _misleads(joint: OutputModel, alone: OutputModel) -> bool:
    """Whether the other levels fail to make the last one's results clearly likelier."""
    column = joint.spec.fidelity
    if column is None or any(isinstance(model.warp, LinkScale) for model in (joint, alone)):
        return False  # behind a link, the two have no common measure
    if not joint.data.x[:, column].any():
        return True
    joint, alone = (model.take(apart(model.data.x)) for model in (joint, alone))
    given = joint.evidence - joint.take(joint.data.x[:, column] > 0).evidence
    return given < alone.evidence + _MARGIN
