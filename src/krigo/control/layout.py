"""Whether a problem can be tabulated within its budget, and on which nodes and how many shocks."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from krigo.arrays import Bools, Floats
from krigo.control.approximation import FEW_VALUES
from krigo.control.probe import Survey, smooth_columns
from krigo.control.stratified import exogenous_columns

_MOST_SMOOTH = 2
_FEWEST_NODES, _USUAL_NODES, _MOST_NODES = 20, 30, 400  # on a smooth axis
# Actions spread a column such as a stock far wider than shocks do, so it takes more nodes.
_STEERED = 12
# By the number of smooth axes: the power of a surplus that goes to each one's nodes, and the most
# shocks that are of use, as a multiple of the fewest.
_SURPLUS_POWER, _MOST_SHOCKS = (0, 1 / 2, 1 / 7), (256, 32, 256)


class Layout(NamedTuple):
    axes: list[Floats]
    is_smooth: Bools  # where states fall between the nodes
    shocks: int  # at each node


@dataclass(frozen=True, eq=False)
class Tables:
    survey: Survey
    share: float  # the most transitions that one date takes

    @classmethod
    def within(cls, survey: Survey, share: float) -> Self | None:
        tables = cls(survey, share)
        return tables if all(map(tables._layout, range(len(survey.pilot)))) else None

    def layout(self, t: int, effort: float = 1.0) -> Layout:
        """For that part of the share, or the least above it that will do."""
        layout = replace(self, share=self.share * min(effort, 1))._layout(t)
        return layout or self.layout(t, 1.5 * effort)

    def cost(self, t: int) -> int:
        process, (axes, _, shocks) = self.survey.process, self.layout(t)
        return (
            math.prod(map(len, axes[: exogenous_columns(process) or None])) * shocks * process.arms
        )

    def _layout(self, t: int) -> Layout | None:
        survey, values = self.survey, self.survey.values(t)
        process, least_shocks = survey.process, 2 * math.ceil(survey.shocks / 2)
        is_smooth = np.array([len(column) > FEW_VALUES for column in values])
        is_steered = survey.is_steered
        if (smooth := int(is_smooth.sum())) > _MOST_SMOOTH or process.labelled[is_smooth].any():
            return None
        sizes = np.where(is_smooth, np.where(is_steered, _STEERED, 1.0), [*map(len, values)])
        # Columns that share a step cost no transitions, but they take time.
        simulated = sizes[: exogenous_columns(process) or None].prod() * process.arms
        room = self.share / max(simulated, sizes.prod() / 4)
        surplus = room / least_shocks / _USUAL_NODES**smooth
        nodes = _USUAL_NODES * max(surplus, 0) ** (
            _SURPLUS_POWER[smooth] if surplus > 1 else 1 / max(smooth, 1)
        )
        if nodes < _FEWEST_NODES or (surplus < 1 and not smooth):
            return None
        counts = np.minimum(nodes * sizes, _MOST_NODES)
        for j in np.flatnonzero(is_smooth & is_steered).tolist():
            values[j] = even_axis(values[j], counts[j], survey.move[j])
            counts[~is_steered] *= min(counts[j] / len(values[j]), 1.5)
        for j in np.flatnonzero(is_smooth & ~is_steered).tolist():
            values[j] = _axis(values[j], counts[j])
        room /= (np.array([*map(len, values)]) / sizes)[is_smooth].prod()
        shocks = 2 * int(min(room, _MOST_SHOCKS[smooth] * least_shocks) / 2 + 1e-9)
        return Layout(values, is_smooth, shocks)


def fills_a_small_box(states: Floats) -> bool:
    """Whether the smooth columns are few, and are low, middling and high in every combination."""
    smooth = states[:, smooth_columns(states)].T
    if len(smooth) != _MOST_SMOOTH:
        return len(smooth) < _MOST_SMOOTH
    first, second = (
        np.quantile(np.unique(own), [1 / 3, 2 / 3]).searchsorted(own) for own in smooth
    )
    return len(np.unique(3 * first + second)) == 9


def _axis(values: Floats, count: float) -> Floats:
    """Up to so many nodes among a column's values, half by their rank and half evenly."""
    share = (np.linspace(0, 1, len(values)) + (values - values[0]) / np.ptp(values)) / 2
    return _like(values, np.interp(np.linspace(0, 1, int(count)), share, values))


def even_axis(values: Floats, count: float, move: float, most: float = math.inf) -> Floats:
    """If it can, a common move goes from node to node, which spares an interpolation."""
    spacing = float(np.ptp(values)) / (int(count) - 1)
    if move >= spacing:
        finer = move / (move // spacing + 1)
        spacing = finer if np.ptp(values) / finer < most < math.inf else move / (move // spacing)
    inner = np.arange(values[0], values[-1] - 1e-6 * spacing, spacing)
    return _like(values, np.append(inner, values[-1]))


def _like(values: Floats, nodes: Floats) -> Floats:
    """A column of whole numbers keeps to those that it has had."""
    if (values == values.round()).all():
        nodes = values[values.searchsorted(nodes - 1e-9).clip(0, len(values) - 1)]
    return np.unique(nodes)
