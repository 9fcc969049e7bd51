"""The surfaces that an answer rests on: fitted afresh, checked, and as wide as they need to be."""

from collections.abc import Sequence

from krigo.models.check import ModelCheck, checked
from krigo.models.data import Dataset, Observation
from krigo.models.gaps import widening_of
from krigo.models.logs import LogModel
from krigo.models.recurring import allowing_for_seeds
from krigo.models.surface import Model, Surface


def fit_and_check(
    models: Sequence[Model], of_logs: Sequence[LogModel | None], observations: Sequence[Observation]
) -> tuple[list[Surface], ModelCheck]:
    """There is a model for each output, in order, and perhaps one for a log of it."""

    def fitted(model: Model, of_log: LogModel | None) -> Surface:
        if of_log and (surface := of_log.surface(observations)):
            return surface
        data = Dataset(model.layout, len(observations[0].x), observations)
        return model.condition(model.fit(data, len(data)), data, len(data))

    surfaces, check = checked([*map(fitted, models, of_logs)])
    for output, surface in enumerate(surfaces):
        factors = widening_of(observations, output, len(surface.samples))
        surfaces[output] = allowing_for_seeds(surface, output).widened(factors, factors.max())
    return surfaces, check
