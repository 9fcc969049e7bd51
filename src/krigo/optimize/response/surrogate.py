"""The surrogate of an exploration, in which each way to fail has a limit of its own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import permutations

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.gp import priors
from krigo.gp.kernel import SMOOTH
from krigo.models.feasibility import Limit
from krigo.models.output import OutputModel
from krigo.models.refits import Refits, round_down
from krigo.models.surrogate import Surrogate, SurrogateFitter, noiseless_spec
from krigo.optimize.response.modes import Margin, Modes
from krigo.space import PointIndex

_BESIDE_A_PLANE = 0.1, 3.0  # a mode's signal, and the sd of its logarithm: it may be next to none


@dataclass(frozen=True, eq=False)
class ModalSurrogate(Surrogate):
    # By output, and by side: 1 for its low limit, and −1 for its high one. Few outputs have any.
    modes: Mapping[int, Mapping[int, list[Limit]]]

    def limits(self) -> list[Limit]:
        return [limit for _, group in self._groups() for limit in group]

    @property
    def limited_models(self) -> list[OutputModel]:
        return [model for model, group in self._groups() for _ in group]

    @property
    def rivals(self) -> list[tuple[int, int]]:
        """The pairs of `limits` of which a run shows only the lower."""
        group = [i for i, (_, limits) in enumerate(self._groups()) for _ in limits]
        return [(a, b) for a, b in permutations(range(len(group)), 2) if group[a] == group[b]]

    @property
    def rivalled(self) -> list[int]:
        """Those of the `limits` that are modes."""
        return sorted({own for own, _ in self.rivals})

    def by_modes(self, output: int, x: Floats, z: Floats) -> Floats:
        """The output at z sds from its mean, as (z, points). NaN where no modes speak for it."""
        own, values = self.outputs[output], np.full((len(z), len(x)), np.nan)
        for side, modes in self.modes.get(output, {}).items():
            if modes:
                mean, variance = np.swapaxes([mode.posterior.predict(x) for mode in modes], 0, 1)
                least = (mean + side * z[:, None, None] * np.sqrt(variance)).min(1)
                # Of two limits, each has the half of the values that is nearer to it.
                is_nearer = mean.min(0) < side * (own.low + own.high) / 2
                values[:, is_nearer] = side * least[:, is_nearer]
        return np.asarray(self.runs.unit[output] * values)

    def _groups(self) -> Iterator[tuple[OutputModel, list[Limit]]]:
        each = zip(super().limited_models, super().limits(), strict=True)
        for i, (model, whole) in enumerate(each):
            if i not in self.modes:
                yield model, [whole]
            one_sided = {1: whole._replace(high=np.inf), -1: whole._replace(low=-np.inf)}
            for side, modes in self.modes.get(i, {}).items():
                yield model, modes or [one_sided[side]]


class ModalFitter(SurrogateFitter):
    def surrogate(self, count: int | None = None) -> Surrogate | None:
        if (surrogate := super().surrogate(count)) is None:
            return None
        modes = {}
        for i, (output, model) in enumerate(zip(surrogate.outputs, surrogate.models, strict=True)):
            if i in surrogate.sides or model.common:
                continue
            found = partial(self._modes, len(surrogate.runs), model, i)
            sides = {
                side: [Limit(posterior, bound, np.inf) for posterior in found(side)]
                for side, bound in [(1, output.low), (-1, -output.high)]
                if np.isfinite(bound)
            }
            if any(sides.values()):
                modes[i] = sides
        return ModalSurrogate(**vars(surrogate), modes=modes)

    def _modes(self, count: int, model: OutputModel, output: int, side: int) -> list[gp.Posterior]:
        """There are none unless they explain the runs better than the output's own model does."""
        if (output, side) not in self._searches:
            search = partial(self._search, output, side)
            self._searches[output, side] = Refits(search, _previous_search)
        earlier = self._searches[output, side](_last_search(count))
        if earlier is None or (margin := self._margin(count, output, side)) is None:
            return []
        modes = margin.extended(earlier)
        whole = model.posterior.log_density() + np.log(model.warp.slope(model.data.mean)).sum()
        return margin.posteriors(modes) if modes.evidence > whole else []

    def _search(self, output: int, side: int, count: int, earlier: Modes | None) -> Modes | None:
        margin = self._margin(count, output, side)
        return None if margin is None else margin.search(earlier)

    def _margin(self, count: int, output: int, side: int) -> Margin | None:
        runs = self.runs(count)
        if runs.measured(output).sum() <= self._space.dimension + 2:
            return None
        sites = runs.sites(output)
        # In the order of their first runs, so that earlier labels keep their places.
        sites = sites.take(np.argsort(PointIndex(runs.x).find(sites.x)))
        if not sites.spread() or len(sites.x) > self._most_sites:
            return None
        spec = replace(
            noiseless_spec(self._space),
            trend="linear",
            length=priors.RESPONSE_LENGTH,
            signal=_BESIDE_A_PLANE,
            bends=False,
            family=SMOOTH,
        )
        if sites.scatter.any():
            spec = replace(spec, noise=gp.Constant(sites.scatter.sum() / (sites.size - 1).sum()))
        return Margin(sites._replace(mean=side * sites.mean), spec)

    @cached_property
    def _searches(self) -> dict[tuple[int, int], Refits[Modes | None]]:
        return {}


def _last_search(count: int) -> int:
    """Searches fall on fixed counts, so that a resumed study finds the same modes."""
    return round_down(min(count - count % 4, gp.MOST_FITTED_SITES), 4)


def _previous_search(count: int) -> int | None:
    return _last_search(max(count - 1, 0)) or None
