"""Site summaries, factors and updates, against dense algebra on the raw samples."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import RBF, Matern

from krigo.gp import Constant, Prior, Sites
from krigo.gp.kernel import FAMILIES, Kernel
from krigo.gp.likelihood import Likelihood
from krigo.gp.metric import Metric
from krigo.gp.normal import normal_draws
from krigo.gp.tasks import ByTask, Tasks
from krigo.gp.views import FullPosterior
from krigo.models.lookahead import score

CORRELATIONS = {
    "matern52": Matern(nu=2.5),
    "matern32": Matern(nu=1.5),
    "matern12": Matern(nu=0.5),
    "squared-exponential": RBF(),
}
TRENDS = {"given": (0.0, 0.0), "constant": (2.0, 0.0), "linear": (2.0, 5.0)}
LENGTHS, VARIANCE = np.array([0.3, 0.7, 1.2]), 1.7


def trend(x):
    return 3 + x[:, 0] ** 2


def noise(x):
    return 0.02 + 0.1 * x[:, 0]


def bent(column, bend):
    return np.log(1 + (np.exp(bend) - 1) * column) / bend if bend else column


@dataclass
class Case:
    family: str
    level: float
    slope: float
    categorical: bool
    bend: np.ndarray

    def __post_init__(self):
        rng = np.random.default_rng(1)
        self.x = rng.permutation(self.draw(12, rng).repeat(rng.integers(1, 5, 12), axis=0))
        self.y = trend(self.x) + np.sin(5 * self.x[:, 1]) + rng.normal(0, 0.2, len(self.x))
        self.points = self.draw(9, rng)
        metric = Metric(LENGTHS, np.array([False, False, self.categorical]), self.bend)
        self.kernel = Kernel(FAMILIES[self.family], metric, VARIANCE, self.level, self.slope)
        self.sites = Sites.from_samples(self.x, self.y)
        self.posterior = Prior(self.kernel, trend, noise).condition(self.sites)

    def draw(self, n, rng):
        x = rng.random((n, 3))
        if self.categorical:
            x[:, 2] = rng.integers(3, size=n)
        return x

    def covariance(self, a, b, lengths=LENGTHS, variance=VARIANCE, bend=None):
        def embedded(x):
            x = np.column_stack(list(map(bent, x.T, self.bend if bend is None else bend)))
            if not self.categorical:
                return x / lengths
            # Distinct corners of this simplex are one unit apart.
            corners = np.eye(3)[x[:, 2].astype(int)] / np.sqrt(2)
            return np.column_stack([x[:, :2] / lengths[:2], corners / lengths[2]])

        numeric = slice(2 if self.categorical else 3)
        linear = (a[:, numeric] - 0.5) @ (b[:, numeric] - 0.5).T
        correlation = CORRELATIONS[self.family](embedded(a), embedded(b))
        return variance * correlation + self.level + self.slope * linear

    def dense(self, x, y, points):
        cross = self.covariance(x, points)
        gain = np.linalg.solve(self.covariance(x, x) + np.diag(noise(x)), cross).T
        return trend(points) + gain @ (y - trend(x)), self.covariance(points, points) - gain @ cross

    def likelihood(self):
        likelihood = Likelihood(self.kernel, self.sites, noise(self.sites.x))
        return lambda p: likelihood(named(p, length=3, bend=3, variance=1, noise=1))


def named(vector, **sizes):
    return dict(zip(sizes, np.split(vector, np.cumsum([*sizes.values()])[:-1]), strict=True))


@pytest.fixture(
    scope="module",
    params=list(itertools.product(FAMILIES, TRENDS, ["real", "mixed"])),
    ids="-".join,
)
def case(request):
    """Mixed columns are two that are bent and one of categories."""
    family, kind, columns = request.param
    mixed = columns == "mixed"
    return Case(family, *TRENDS[kind], mixed, mixed * np.array([1.5, -0.8, 0]))


def assert_matches(views, mean, covariance):
    for view in views:
        joint = view if isinstance(view, FullPosterior) else view.joint()
        assert_allclose(view.mean, mean, atol=1e-8)
        assert_allclose(view.variance, covariance.diagonal(), atol=1e-8)
        assert_allclose(joint.covariance, covariance, atol=1e-8)


def views_of(posterior, points):
    return [posterior.at(points), posterior.at(points).joint()]


def test_posterior(case):
    assert_matches(views_of(case.posterior, case.points), *case.dense(case.x, case.y, case.points))


def test_prediction_in_blocks(case, rng):
    points = case.draw(12_000, rng)
    mean, variance = case.posterior.predict(points)
    expected, covariance = case.dense(case.x, case.y, points[::-500])
    assert_allclose(mean[::-500], expected, atol=1e-8)
    assert_allclose(variance[::-500], covariance.diagonal(), atol=1e-8)


def test_residuals_at_sites_that_fill_several_blocks(case, rng):
    x = case.draw(300, rng)
    sites = Sites.from_samples(x, trend(x) + rng.normal(size=len(x)))
    residuals = case.posterior.prior.condition(sites).residuals()
    assert_allclose(sites.mean - residuals, case.dense(sites.x, sites.mean, sites.x)[0], atol=1e-6)


def test_updates_at_new_and_old_sites(case, rng):
    x, y, posterior = case.x, case.y, case.posterior
    points = np.vstack([x[0], case.points])
    views = views_of(posterior, points)
    for i, size in [(1, 1), (0, 3), (2, 2), (1, 1)]:
        samples = rng.normal(3, 1, size)
        x, y = np.vstack([x, [points[i]] * size]), np.append(y, samples)
        posterior = posterior.updated(points[i], samples.mean(), size)
        views = [view.updated(i, samples.mean(), noise(points)[i] / size) for view in views]
        assert_matches([*views, posterior.at(points)], *case.dense(x, y, points))


def test_a_stand_in_lowers_variances_and_keeps_means(case):
    points, site = case.points, case.points[0]
    mean, _ = case.dense(case.x, case.y, points)
    _, covariance = case.dense(np.vstack([case.x, site, site]), np.r_[case.y, 0, 0], points)
    views = [v.updated(0, np.nan, noise(points)[0] / 2) for v in views_of(case.posterior, points)]
    assert_matches([*views, case.posterior.updated(site, np.nan, 2).at(points)], mean, covariance)


def test_an_update_leaves_the_original_alone(case):
    views = views_of(case.posterior, case.points)
    for view in views:
        view.updated(0, 100.0, 0.1)
    case.posterior.updated(case.points[0], 100.0)
    expected = case.dense(case.x, case.y, case.points)
    assert_matches([*views, case.posterior.at(case.points)], *expected)


def test_variance_reduction_equals_refits(case, rng):
    weight = rng.random(len(case.points))
    _, before = case.dense(case.x, case.y, case.points)
    after = [case.dense(np.vstack([case.x, p]), np.r_[case.y, 0], case.points) for p in case.points]
    expected = [weight @ (before - covariance).diagonal() for _, covariance in after]
    view = case.posterior.at(case.points).joint()
    assert_allclose(
        score(view.covariance, view.variance + noise(case.points), weight), expected, rtol=1e-6
    )
    with_runs = case.posterior.with_runs(
        case.posterior.at(case.points), case.points, noise(case.points)
    )
    assert_allclose(score(*with_runs, weight), expected, rtol=1e-6)


def test_leave_one_out_equals_refits(case):
    for site, residual, variance in zip(case.sites.x, *case.posterior.leave_one_out(), strict=True):
        own = (case.x == site).all(1)
        mean, covariance = case.dense(case.x[~own], case.y[~own], site[None])
        assert residual == pytest.approx(case.y[own].mean() - mean[0], abs=1e-8)
        assert variance == pytest.approx(covariance[0, 0] + noise(site[None])[0] / own.sum())


def test_likelihood_of_summaries_is_that_of_the_samples_up_to_a_constant(case, rng):
    def dense(p):
        covariance = case.covariance(case.x, case.x, np.exp(p[:3]), np.exp(p[6]), p[3:6])
        covariance += np.diag(np.exp(p[7]) * noise(case.x))
        return -multivariate_normal(cov=covariance).logpdf(case.y)

    parameters = rng.normal(0, 0.7, (4, 8))
    parameters[:, 5] *= not case.categorical
    differences = [case.likelihood()(p)[0] - dense(p) for p in parameters]
    assert np.ptp(differences) < 1e-6


def test_likelihood_gradient(case, rng, finite_differences):
    likelihood, p = case.likelihood(), rng.normal(-0.5, 0.5, 8)
    p[3:6] = 2.0, -1.0, 0.0
    expected = finite_differences(lambda p: likelihood(p)[0], p, step=1e-4)
    assert_allclose(likelihood(p)[1], expected, rtol=1e-4, atol=1e-4)


def test_tasks_have_their_own_level_scale_and_noise(rng, finite_differences):
    x = np.column_stack([rng.random(12), rng.integers(2, size=12)]).repeat(2, 0)
    y, task = rng.normal(size=24), x[:, 1].astype(int)
    sites, amplitude = Sites.from_samples(x, y), ByTask(Tasks({1: 2}), np.zeros(2))
    metric = Metric(np.ones(2), np.array([False, True]))
    kernel = Kernel(FAMILIES["squared-exponential"], metric, 1.0, 1.0, amplitude=amplitude)
    sizes = {"length": 2, "bend": 2, "variance": 1, "scale": 2, "noise": 1, "loudness": 2}

    def likelihood(vector):
        return Likelihood(kernel, sites, np.ones(12))(named(vector, **sizes))

    def dense(vector):
        p, same = named(np.exp(vector), **sizes), task[:, None] == task
        q = (x[:, :1] - x[:, 0]) ** 2 / p["length"][0] ** 2 + ~same / p["length"][1] ** 2
        signal = p["variance"] * np.outer(p["scale"][task], p["scale"][task]) * np.exp(-q / 2)
        covariance = signal + 1 + same + np.diag(p["noise"] * p["loudness"][task])
        return -multivariate_normal(cov=covariance).logpdf(y)

    vectors = rng.normal(0, 0.7, (4, 10)) * (np.arange(10) // 2 != 1)
    assert np.ptp([likelihood(p)[0] - dense(p) for p in vectors]) < 1e-6
    expected = finite_differences(lambda p: likelihood(p)[0], vectors[0], step=1e-4)
    assert_allclose(likelihood(vectors[0])[1], expected, rtol=1e-3, atol=1e-3)
    assert_allclose(kernel.diagonal(x), kernel(x, x).diagonal())


def test_a_discrepancy_joins_only_the_points_of_one_level(rng, finite_differences):
    a, b = (np.column_stack([rng.random(n), np.arange(n) % 2]) for n in (4, 7))
    smooth, is_label = FAMILIES["squared-exponential"], np.array([False, True])
    shared = Kernel(smooth, Metric(np.array([0.5, 1e9]), is_label), 2.0)
    amplitude = ByTask(Tasks({1: 2}), np.zeros(2))
    apart = Kernel(smooth, Metric(np.array([0.2, 1e9]), is_label), 0.3, amplitude=amplitude)
    kernel, weight = replace(shared, discrepancy=apart), rng.normal(size=(4, 7))

    dense = 2 * RBF(0.5)(a[:, :1], b[:, :1])
    dense += 0.3 * RBF(0.2)(a[:, :1], b[:, :1]) * (a[:, 1:] == b[:, 1])
    covariance, gradient = kernel.with_gradient(a, b)
    assert_allclose([kernel(a, b), covariance], [dense, dense])
    assert_allclose(kernel.diagonal(a), 2.3)
    slopes = finite_differences(lambda x: (weight * kernel(np.c_[x, a[:, 1]], b)).sum(), a[:, 0])
    assert_allclose(gradient(weight)[:, 0], slopes, rtol=1e-4)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_merged_summaries_equal_those_of_the_raw_samples(offset, rng):
    x, y = rng.integers(3, size=(200, 2)).astype(float), offset + rng.normal(size=200)
    halves = Sites.from_samples(x[:70], y[:70]), Sites.from_samples(x[70:], y[70:])
    sites = Sites(*map(np.concatenate, zip(*halves, strict=True))).merged()
    assert len(sites.x) == 9
    for site, size, mean, scatter in zip(*sites, strict=True):
        own = y[(x == site).all(1)] - offset
        assert size == len(own)
        assert mean - offset == pytest.approx(own.mean(), abs=1e-6)
        assert scatter == pytest.approx(len(own) * own.var(), rel=1e-6)


def test_draws_leave_out_what_is_only_rounding():
    rng, line = np.random.default_rng(0), np.linspace(-1, 1, 50)
    errors = rng.normal(0, 1e-8, (50, 50))
    draws = normal_draws(np.outer(line, line) + errors + errors.T, 2000, rng)
    assert np.abs(np.diff(draws, 2)).max() < 1e-6
    assert draws[:, 0].std() == pytest.approx(1, abs=0.1)


def test_the_rounding_of_a_mean_is_as_stated():
    x = np.random.default_rng(0).random((60, 2))
    kernel = Kernel(FAMILIES["squared-exponential"], Metric(np.full(2, 2.0), x[0] < 0), 1e4)
    sites = Sites.from_samples(x, 1 / (0.1 + x.sum(1)))
    posterior = Prior(kernel, Constant(0.0), Constant(0.0)).condition(sites)
    # Over so short a distance, the mean itself hardly changes.
    spread = np.ptp(posterior.at(0.5 + 1e-12 * x).mean)
    assert 0.1 < spread / posterior.rounding() < 2
