"""An output that is a column of the candidates, as a model that has nothing to learn."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.gp.posterior import Scaled
from krigo.models.data import Observation, values_at
from krigo.models.feasibility import Output
from krigo.space import Space


def as_known(output: Output, space: Space) -> Output:
    """Its mean is the table's value, and NaN at a point that the table lacks."""
    assert space.listing is not None
    values = space.listing.candidates.numbers(output.name)
    doubt = (1e-9 * (float(np.abs(values).max()) or 1.0)) ** 2
    trend = Scaled(partial(space.listing.known, output.name), output.sign or 1.0)
    lengths = np.full(space.dimension, 1e-3)
    spec = gp.ModelSpec(
        space.categorical,
        lengthscale=lengths,
        variance=doubt,
        trend=trend,
        noise=gp.Constant(doubt),
    )
    return output._replace(deterministic=True, spec=spec, is_known=True)


def with_sites(spec: gp.ModelSpec, sites: gp.Sites) -> gp.ModelSpec:
    """A point that has left the table keeps the value on record."""
    return replace(spec, trend=partial(_or_recorded, spec.trend, sites))


def _or_recorded(listed: Any, sites: gp.Sites, x: Floats) -> Floats:
    values = listed(x)
    return np.where(np.isnan(values), values_at(sites, x), values)


def with_known(observation: Observation, outputs: Sequence[Output]) -> Observation:
    """Today's table counts, and not a price as it was."""
    results = list(observation.results)
    for i, output in enumerate(outputs if results else ()):
        if output.is_known and output.spec and callable(listed := output.spec.trend):
            value = (output.sign or 1.0) * listed(observation.x[None])
            results[i] = np.where(np.isnan(value), results[i][0], value), np.zeros((1, 1))
    return observation._replace(results=results)
