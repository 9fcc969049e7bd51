"""`GP`: a model stated in the user's units, which also fits and predicts by itself."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from krigo.arrays import Floats
from krigo.checks import ChecksOptions, check_choice, check_flag, check_positive
from krigo.gp.kernel import FAMILIES, Kernel
from krigo.gp.link import LinkedPosterior
from krigo.gp.linked_fitting import AnyPrior, fit
from krigo.gp.posterior import Constant, InputFunction, Posterior
from krigo.gp.sites import Sites
from krigo.gp.sparse import condition_sparsely, scattered
from krigo.gp.spec import ModelSpec
from krigo.gp.threads import single_threaded
from krigo.space import Binding, Space, SpaceLike, Table, as_space
from krigo.space.tables import is_named

_MOST_EXACT, _MOST_FITTED = 5000, 2000  # sites


@dataclass(frozen=True, kw_only=True)
class GP(ChecksOptions):
    """A Gaussian-process model of one surface. Whatever is left out is learned.

    Args:
        kernel: "matern52", "matern32", "matern12", "squared-exponential", or "auto", which is
            "matern52" unless the data clearly favour "matern12" or "squared-exponential".
        lengthscale: One for all variables, one for each in order, or some by name. That of a
            log variable is in units of its natural logarithm.
        bends: Whether a learned length scale may grow or shrink along its variable.
        variance: The variance of the surface about its trend.
        mean: The trend: "constant", "linear" or "quadratic" with unknown coefficients, a
            number, or a function of the variables.
        noise_sd: The sd of one sample: a number, a function of the variables, or "constant" or
            "varying" to learn it. "auto" lets it vary if the data show that it does.
        link: "log" for a positive mean, "logit" for a share, or "identity". "auto" takes a link
            to a floor or a ceiling that the data show, unless the variance, the mean or the
            noise is given.
    """

    kernel: str = "matern52"
    lengthscale: float | Sequence[float] | Mapping[str, float] | None = None
    bends: bool = True
    variance: float | None = None
    mean: float | Callable[..., float] | Literal["constant", "linear", "quadratic"] = "constant"
    noise_sd: float | Callable[..., float] | Literal["auto", "constant", "varying"] = "auto"
    link: Literal["auto", "identity", "log", "logit"] = "auto"

    def __post_init__(self) -> None:
        check_choice("kernel", self.kernel, [*FAMILIES, "auto"])
        check_flag("bends", self.bends)
        lengths = self.lengthscale
        if isinstance(lengths, Mapping):
            lengths = list(lengths.values())
        if lengths is not None and not all(_is_number(v) and v > 0 for v in np.ravel(lengths)):
            raise ValueError(f"lengthscale must be positive and finite, not {self.lengthscale!r}")
        if self.variance is not None:
            check_positive("variance", self.variance)
        _check_function("mean", self.mean, ("constant", "linear", "quadratic"), -math.inf)
        _check_function("noise_sd", self.noise_sd, ("auto", "constant", "varying"), 0)
        check_choice("link", self.link, ("auto", "identity", "log", "logit"))
        if self.link in ("log", "logit") and not self._allows_link():
            raise ValueError(
                f"link={self.link!r} learns its own variance, mean and noise_sd, so give none"
            )

    def fit(self, x: Table | ArrayLike, y: ArrayLike, space: SpaceLike | None = None) -> "FittedGP":
        """Fit to one value per row of x. Equal rows are replicates.

        Without a `space`, x is an array of real inputs, named x if there is one column and
        x0, x1, ... otherwise. With one, x may be a table with any kind of variable.
        """
        space = _enclosing_space(x) if space is None else as_space(space)
        sites = _read_sites(space, x, y)
        model = self.encoded(space)
        with single_threaded():
            return FittedGP(space, model, sites, _posterior(model, sites))

    def encoded(self, space: Space) -> ModelSpec:
        """The same model over the encoded columns of `space`."""
        mean, sd = self.mean, self.noise_sd
        return ModelSpec(
            space.categorical,
            self.kernel,
            None if self.lengthscale is None else self._lengthscales(space) / space.widths,
            self.bends,
            self.variance,
            mean if isinstance(mean, str) else _as_function(mean, space, "the GP's mean", 1),
            sd if isinstance(sd, str) else _as_function(sd, space, "the GP's noise_sd", 2),
            self.link if self._allows_link() else "identity",
            skewed=True,
            descriptors=space.descriptors,
        )

    def _allows_link(self) -> bool:
        """What is given is on the output's own scale."""
        return (
            self.variance is None
            and self.mean == "constant"
            and self.noise_sd in ("auto", "varying")
        )

    def _lengthscales(self, space: Space) -> Floats:
        given = self.lengthscale
        if isinstance(given, Mapping):
            if unknown := [name for name in given if name not in space.names]:
                raise ValueError(f"lengthscale names {unknown}, which are not in {space.names}")
            return np.array([given.get(name, np.nan) for name in space.names])
        lengths = np.asarray(given, dtype=float)
        if lengths.shape not in [(), (space.dimension,)]:
            raise ValueError(f"lengthscale needs one number, or one for each of {space.names}")
        return np.broadcast_to(lengths, space.dimension)


class Prediction(NamedTuple):
    mean: Floats
    sd: Floats


class LeaveOneOut(NamedTuple):
    """For each site: its inputs, its mean less the others' prediction, and the sd of that."""

    points: dict[str, Any]
    residual: Floats
    sd: Floats


@dataclass(frozen=True, eq=False, repr=False)
class FittedGP:
    """A `GP` conditioned on data."""

    space: Space
    model: ModelSpec
    sites: Sites
    posterior: Posterior | LinkedPosterior

    @property
    def link(self) -> str:
        """The link in use: "identity", "log" or "logit"."""
        if isinstance(self.posterior, Posterior):
            return "identity"
        return "logit" if self.posterior.prior.link.is_logit else "log"

    @property
    def lengthscale(self) -> dict[str, float]:
        lengths = self._kernel.metric.lengthscale * self.space.widths
        return dict(zip(self.space.names, lengths.tolist(), strict=True))

    @property
    def variance(self) -> float:
        """Of the surface about its trend; behind a link, on the link's scale."""
        return self._kernel.variance

    @property
    def _kernel(self) -> Kernel:
        posterior = self.posterior
        return (posterior if isinstance(posterior, Posterior) else posterior.latent).prior.kernel

    def noise_sd(self, x: Table | ArrayLike) -> Floats:
        """The sd of one sample at each point."""
        return np.sqrt(self.posterior.prior.noise(_encode(self.space, x)))

    def predict(self, x: Table | ArrayLike) -> Prediction:
        """The mean and sd of the noise-free surface at each point."""
        with single_threaded():
            mean, variance = self.posterior.predict(_encode(self.space, x))
        return Prediction(mean, np.sqrt(variance))

    def update(self, x: Table | ArrayLike, y: ArrayLike) -> Self:
        """A model with these samples too, under the same hyperparameters.

        A sample beyond the bound of a link calls for a new fit.
        """
        posterior, news = self.posterior, _read_sites(self.space, x, y)
        sites = self.sites.joined(news).merged()
        # Behind a link, every site's weight follows the new mean.
        if isinstance(posterior, LinkedPosterior) or len(sites.x) > _MOST_EXACT:
            is_within = isinstance(posterior, Posterior) or posterior.prior.link.allows(news.mean)
            with single_threaded():
                posterior = _posterior(self.model, sites, posterior.prior if is_within else None)
            return replace(self, sites=sites, posterior=posterior)
        for point, size, mean, _ in zip(*news, strict=True):
            posterior = posterior.updated(point, mean, size)
        return replace(self, sites=sites, posterior=posterior)

    def leave_one_out(self) -> LeaveOneOut:
        """If the model is right, residual/sd is standard normal."""
        posterior = self.posterior
        if len(posterior.x) > len(self.sites.x):  # an update left replicates in separate rows
            posterior = posterior.prior.condition(self.sites)
        residual, variance = posterior.leave_one_out()
        x = self.sites.x if len(self.sites.x) > _MOST_EXACT else posterior.x
        return LeaveOneOut(self.space.decode(x), residual, np.sqrt(variance))

    def __repr__(self) -> str:
        lengths = ", ".join(f"{name}={length:.3g}" for name, length in self.lengthscale.items())
        sites = len(self.sites.x)
        return f"<GP on {sites} sites: length scales {lengths}; variance {self.variance:.3g}>"


def _posterior(
    model: ModelSpec, sites: Sites, prior: AnyPrior | None = None
) -> Posterior | LinkedPosterior:
    if len(sites.x) <= _MOST_EXACT:
        return (prior or fit(model, sites)).condition(sites)
    extremes = sites.mean.argmin(), sites.mean.argmax()  # which a link must allow
    some = sites.take(np.union1d(scattered(len(sites.x), _MOST_FITTED), extremes))
    return condition_sparsely(prior or fit(model, some), sites)


def input_function(function: Callable[..., float], space: Space, label: str) -> InputFunction:
    """A user's function of some of the variables, as a function of encoded points."""
    binding = Binding(function, space.names, label, partial=True)

    def encoded(x: Floats) -> Floats:
        points = [space.decode_point(row) for row in x]
        values = [binding(point) for point in points]
        for point, value in zip(points, values, strict=True):
            if not _is_number(value):
                raise ValueError(f"{label} must be a finite number, but is {value!r} at {point}")
        return np.array(values, dtype=float)

    return encoded


def _as_function(
    given: float | Callable[..., float], space: Space, label: str, power: int
) -> InputFunction:
    if not callable(given):
        return Constant(float(given) ** power)
    function = input_function(given, space, label)
    return lambda x: function(x) ** power


def _is_number(value: object) -> bool:
    return isinstance(value, Real | np.bool_) and math.isfinite(value)


def _check_function(name: str, value: Any, words: tuple[str, ...], least: float) -> None:
    is_word = isinstance(value, str) and value in words
    if not (is_word or callable(value) or (_is_number(value) and value >= least)):
        number = "a number" if least < 0 else "a non-negative number"
        raise ValueError(f"{name} must be {number}, a function or one of {words}, not {value!r}")


def _matrix(x: Table | ArrayLike) -> Floats:
    if isinstance(x, Mapping):
        raise TypeError("to fit to named columns, give their space too: fit(x, y, space)")
    array = np.atleast_1d(np.asarray(x, dtype=float))
    if array.ndim > 2 or not array.size or not np.isfinite(array).all():
        raise ValueError("x must hold finite numbers, with one row for each point")
    return array.reshape(len(array), -1)


def _enclosing_space(x: Table | ArrayLike) -> Space:
    columns = _matrix(x).T
    default = ["x"] if len(columns) == 1 else [f"x{i}" for i in range(len(columns))]
    names = map(str, getattr(x, "columns", default))
    return Space({n: (float(c.min()), float(c.max())) for n, c in zip(names, columns, strict=True)})


def _encode(space: Space, x: Any) -> Floats:
    if is_named(x):
        return space.encode(x)
    matrix = _matrix(x)
    if matrix.shape[1] != space.dimension:
        raise ValueError(f"x needs a column for each of {space.names}, not shape {np.shape(x)}")
    return space.encode(dict(zip(space.names, matrix.T, strict=True)))


def _read_sites(space: Space, x: Table | ArrayLike, y: ArrayLike) -> Sites:
    encoded, values = _encode(space, x), np.atleast_1d(np.asarray(y, dtype=float))
    if values.shape != (len(encoded),):
        raise ValueError(f"y needs a value for each of {len(encoded)} points, not {values.shape}")
    if not np.isfinite(values).all():
        raise ValueError(f"y[{np.argmin(np.isfinite(values))}] is not a finite number")
    return Sites.from_samples(encoded, values)
