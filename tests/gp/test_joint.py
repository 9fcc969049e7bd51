"""The joint Gaussian process, against its formulas written out with dense matrices."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.optimize import root
from scipy.special import expit
from scipy.stats import multivariate_normal, wishart

from krigo.gp import Link, Metric
from krigo.gp.joint import JointPosterior, JointPrior, JointSpec, TaskSites, solvers, widening
from krigo.gp.joint.likelihood import of_means, of_replicates
from krigo.gp.joint.noise import (
    LEAST_UNSHARED,
    Amplitude,
    Replicates,
    degrees_of_features,
    features,
)
from krigo.gp.joint.prior import Identity
from krigo.gp.priors import joint_beliefs, joint_noise_beliefs

# Four numbered tasks, out of order, over a number and a choice of three with two descriptors.
K = 4
DESCRIPTORS = {1: np.array([[-0.5, 0.1], [0.2, 0.5], [0.3, -0.6], [0, 0]])}
SPEC = JointSpec(np.array([False, True]), K, np.array([0, 2, 1, 3]) / 3, DESCRIPTORS, levels=(3,))
OF_KERNEL = joint_beliefs(SPEC, 1.0)
OF_NOISE = joint_noise_beliefs(SPEC, degrees_of_features(SPEC), is_shared=True, overdispersion=1.0)
# Each group's tasks and its number of samples.
GROUPS = [
    *[((0, 1, 2, 3), 7), ((1,), 1), ((0, 2), 4), ((3,), 5), ((1, 2, 3), 40), ((0, 3), 1)],
    *[((0, 1), 3), ((2,), 2), ((0, 1, 2, 3), 1), ((0, 1, 3), 6), ((0,), 9), ((2, 3), 12)],
]
LINKS = {
    "none": Identity(5.0, 2.0),
    "log": Link(0.0, 5.0),
    "ceiling": Link(12.0, -7.0),
    "logit": Link(0.0, 12.0, is_logit=True),
}


def points(n, rng):
    return np.column_stack([rng.random(n), rng.integers(3, size=n)])


def every_task(x):
    return x.repeat(K, 0), np.tile(np.arange(K), len(x))


def sites_of(groups, rng):
    rows = []
    for group, (x, (tasks, size)) in enumerate(zip(points(len(groups), rng), groups, strict=True)):
        noise = 0.5 * (rng.normal(size=size) + rng.normal(size=(len(tasks), size)))
        samples = 5 + np.sin(4 * x[0] + np.array(tasks)[:, None]) + noise
        deviations = samples - samples.mean(1, keepdims=True)
        scatter = np.full((len(tasks), K), np.nan)
        scatter[:, tasks] = deviations @ deviations.T
        each = zip(tasks, samples.mean(1), scatter, strict=True)
        rows += [(x, task, group, float(size), mean, row) for task, mean, row in each]
    return TaskSites(*map(np.array, zip(*rows, strict=True)))


@pytest.fixture
def sites(rng):
    return sites_of(GROUPS, rng)


@pytest.fixture
def prior(sites, rng):
    """Off the beliefs' centres, where many a wrong term would be 0 or 1 and so unseen."""
    values = {
        name: belief.centre + rng.normal(0, 0.2, len(belief.centre))
        for name, belief in (OF_KERNEL | OF_NOISE).items()
    }
    values["order"] = np.array([-0.5, 0.7])
    amplitude = Amplitude.of(SPEC, values, sites)
    return JointPrior(SPEC, 2.0, LINKS["none"], np.full(K, 0.3), values, amplitude, unshared=0.05)


@pytest.fixture(params=LINKS)
def linked(request, prior):
    return replace(prior, link=LINKS[request.param])


def matern52(r):
    return (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r)


def dense_kernel(prior, x, task):
    p, places = prior.values, SPEC.places[task]
    r0, r1, r2 = (
        np.sqrt(Metric(lengths, SPEC.categorical, p["bend"], DESCRIPTORS, p["relevance"])(x, x))
        for lengths in np.exp(p["length"]).reshape(3, -1)
    )
    v = np.exp(p["variance"])
    k0, k1, k2 = (
        constant
        + smooth * np.exp(-(r**2) / 2)
        + kinked * (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)
        + rough * np.exp(-r)
        for r, constant, smooth, kinked, rough in [
            (r0, *v[:3], 0),
            (r1, *v[3:7]),
            (r2, *v[7:], 0, 0),
        ]
    )
    w, apart = expit(p["order"][1]), abs(places[:, None] - places) / np.exp(p["order"][0])
    order = w * matern52(apart) + (1 - w) * (apart == 0)
    amplitude = np.exp(prior.amplitude(x)[task, np.arange(len(x))]) ** p["power"][:, None]
    common, own = p["loading"][task] * amplitude[0], np.exp(p["scale"])[task] * amplitude[1]
    return (
        1
        + np.outer(common, common) * k0
        + np.outer(own, own) * order * k1
        + np.outer(amplitude[2], amplitude[2]) * (order + np.exp(p["overlap"])) * k2
    )


def dense_noise(prior, x, task, group):
    """Between one sample of each row, in the user's units."""
    p, places, (of_sd, of_sharing, _) = prior.values, SPEC.places[task], features(SPEC, x, task)
    sd, t = prior.unit * np.exp(of_sd @ p["sd"]), of_sharing @ p["sharing"]
    near = np.exp(-abs(places[:, None] - places) / np.exp(p["reach"]))
    correlation = np.outer(np.tanh(t), np.tanh(t)) + near / np.outer(np.cosh(t), np.cosh(t))
    correlation = (1 - prior.unshared) * correlation + prior.unshared * np.eye(len(x))
    return (group[:, None] == group) * np.outer(sd, sd) * correlation


def noise_of_means(prior, sites):
    return dense_noise(prior, sites.x, sites.task, sites.group) / sites.size


def linearized(prior, sites):
    """The sites' working values less the prior mean, and their noise, at the mode."""
    eta = prior.mode(sites, prior.guess(sites))
    slope = prior.link.reach * prior.link.slope(eta)
    value = eta + (sites.mean - prior.link(eta)) / slope - prior.centre[0]
    return value, noise_of_means(prior, sites) / np.outer(slope, slope)


def dense_posterior(prior, sites, x, task):
    (value, noise), n = linearized(prior, sites), len(sites)
    k = dense_kernel(prior, np.vstack([sites.x, x]), np.append(sites.task, task))
    gain = np.linalg.solve(k[:n, :n] + noise, k[:n, n:]).T
    return prior.centre[0] + gain @ value, k[n:, n:] - gain @ k[:n, n:]


def as_vector(prior, names):
    """Some of the parameters, and the function that gives the prior for other values of them."""
    ends = np.cumsum([len(prior.values[name]) for name in names])

    def under(vector):
        values = dict(zip(names, np.split(vector, ends[:-1]), strict=True))
        return replace(prior, values=prior.values | values)

    return np.concatenate([prior.values[name] for name in names]), under


def likelihood_of_means(prior, sites, *, by_noise=True):
    noise = prior.noise(sites.x, sites.task)
    return of_means(prior.kernel, noise, sites, list(OF_KERNEL), by_noise=by_noise)


def likelihood_of_replicates(prior, sites):
    return of_replicates(prior.noise(sites.x, sites.task), list(Replicates.of(sites)))


def trusted(sites):
    """The share of each co-moment that the likelihood counts."""
    return np.where(sites.task[:, None] == np.arange(K), 1, 1 - LEAST_UNSHARED)


def dense_covariance(prior, sites):
    return dense_kernel(prior, sites.x, sites.task) + noise_of_means(prior, sites)


def test_the_kernel_is_its_formula(prior, sites, rng):
    x, n = points(3, rng), len(sites)
    rows = every_task(x)
    expected = dense_kernel(prior, np.vstack([sites.x, rows[0]]), np.append(sites.task, rows[1]))
    assert_allclose(prior.kernel(sites.x, sites.task, *rows), expected[:n, n:], rtol=1e-10)
    at_points = np.einsum("papb->abp", expected[n:, n:].reshape(3, K, 3, K))
    assert_allclose(prior.kernel.at_points(x), at_points, rtol=1e-10)


def test_the_amplitude_is_the_noises_sd_up_to_a_factor(prior, sites):
    sd = np.sqrt(prior.noise(sites.x, sites.task).variance)
    assert_allclose(np.exp(sites.at_rows(prior.amplitude)), sd / sd.mean(), rtol=1e-9)


def test_the_likelihood_of_the_means_is_a_normal_density(prior, sites):
    expected = -multivariate_normal(cov=dense_covariance(prior, sites)).logpdf(sites.mean)
    value = likelihood_of_means(prior, sites)[0]
    assert value + len(sites) * np.log(2 * np.pi) / 2 == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("by_noise", [False, True])
def test_the_derivatives_of_the_likelihood_of_the_means(prior, sites, by_noise, finite_differences):
    at, under = as_vector(prior, [*OF_KERNEL, *(OF_NOISE if by_noise else ())])
    _, gradient, curvature = likelihood_of_means(prior, sites, by_noise=by_noise)
    expected = finite_differences(lambda p: likelihood_of_means(under(p), sites)[0], at)
    assert_allclose(gradient, expected, rtol=1e-5, atol=1e-6)

    # The average information is ½ (∂C α)ᵀ C⁻¹ (∂C α).
    covariance = dense_covariance(prior, sites)
    alpha = np.linalg.solve(covariance, sites.mean)
    pushes = finite_differences(lambda p: dense_covariance(under(p), sites) @ alpha, at)
    assert_allclose(curvature, pushes @ np.linalg.solve(covariance, pushes.T) / 2, atol=1e-5)


def test_the_likelihood_of_replicates_is_a_tempered_wishart_density(prior, sites, rng):
    def expected(prior):
        noise, total = dense_noise(prior, sites.x, sites.task, sites.group), 0.0
        for group, (tasks, size) in enumerate(GROUPS):
            if size > 1:
                rows = sites.group == group
                law = wishart(size - 1, noise[np.ix_(rows, rows)])
                scatter = (sites.scatter * trusted(sites))[np.ix_(rows, tasks)]
                total -= law.logpdf(scatter) / (1 + (size - 1) / 30)
        return total

    # A difference between two priors leaves out the constant.
    at, under = as_vector(prior, OF_NOISE)
    other = under(at + rng.normal(0, 0.2, len(at)))
    first, second = (likelihood_of_replicates(each, sites)[0] for each in (prior, other))
    assert first - second == pytest.approx(expected(prior) - expected(other), rel=1e-9)


@pytest.mark.parametrize("has_comoments", [True, False])
def test_the_gradient_of_the_likelihood_of_replicates(
    prior, sites, has_comoments, finite_differences
):
    if not has_comoments:
        is_kept = (sites.task[:, None] == np.arange(K)) | (sites.group > 4)[:, None]
        sites = replace(sites, scatter=np.where(is_kept, sites.scatter, np.nan))
    at, under = as_vector(prior, OF_NOISE)
    expected = finite_differences(lambda p: likelihood_of_replicates(under(p), sites)[0], at)
    assert np.isfinite(expected).all()
    assert_allclose(likelihood_of_replicates(prior, sites)[1], expected, rtol=1e-5, atol=1e-6)


def test_the_replicates_curvature_is_the_hessian_where_they_scatter_as_expected(
    prior, sites, finite_differences
):
    scatter = dense_noise(prior, sites.x, sites.task, sites.group) * (sites.size - 1)
    sites = replace(sites, scatter=scatter @ np.eye(K)[sites.task] / trusted(sites))
    at, under = as_vector(prior, OF_NOISE)
    _, gradient, curvature = likelihood_of_replicates(prior, sites)
    assert_allclose(gradient, 0, atol=1e-8)
    expected = finite_differences(lambda p: likelihood_of_replicates(under(p), sites)[1], at)
    assert_allclose(curvature, expected, atol=1e-5)


def test_the_posterior_is_the_textbooks(linked, sites, rng):
    # More points than go into one block, and some that are sites.
    x = np.vstack([points(100, rng), sites.x[sites.first]])
    posterior, rows = JointPosterior.of(linked, sites), every_task(x)
    mean, covariance = dense_posterior(linked, sites, *rows)
    assert_allclose(posterior.mean(x), mean.reshape(-1, K).T, atol=1e-8)
    at_points = np.einsum("papb->abp", covariance.reshape(len(x), K, len(x), K))
    assert_allclose(posterior.predict(x)[0], posterior.mean(x), atol=1e-8)
    assert_allclose(posterior.predict(x)[1], at_points, atol=1e-8)
    view, some = posterior.at(*rows), np.array([7, 2, 400])
    assert_allclose(view.covariance(), covariance, atol=1e-8)
    assert_allclose(view.covariance(some), covariance[some], atol=1e-8)


def test_the_noise_of_a_run_is_on_the_scale_of_the_posterior(linked, sites, rng):
    posterior, x = JointPosterior.of(linked, sites), points(3, rng)
    runs = np.array([[0, 1], [3, 1], [2, 0]])
    rows = x.repeat(2, 0), runs.ravel()
    slope = linked.link.reach * linked.link.slope(dense_posterior(linked, sites, *rows)[0])
    expected = dense_noise(linked, *rows, np.arange(3).repeat(2)) / np.outer(slope, slope)
    assert_allclose(block_diag(*posterior.noise(x, runs)), expected, rtol=1e-7)


def test_updates_in_turn_equal_conditioning_on_all(prior, sites, rng):
    x, task = every_task(points(5, rng))
    view = JointPosterior.of(prior, sites).at(x, task)
    mean = dense_posterior(prior, sites, x, task)[0]
    for rows in map(np.array, [[4, 6], [13], [4, 5, 7]]):
        n, result = len(rows), rng.normal(5, 1, len(rows))
        group = np.full(n, sites.group[-1] + 1)
        new = TaskSites(x[rows], task[rows], group, np.full(n, 3.0), result, np.zeros((n, K)))
        noise = noise_of_means(prior, new) / prior.link.reach**2
        view, moves, whitening = view.updated(rows, noise)
        mean = mean + moves.T @ whitening @ (prior.link.rough_inverse(result) - mean[rows])

        names = "x", "task", "group", "size", "mean", "scatter"
        sites = TaskSites(*(np.concatenate([getattr(sites, n), getattr(new, n)]) for n in names))
        expected_mean, covariance = dense_posterior(prior, sites, x, task)
        assert_allclose(mean, expected_mean, atol=1e-8)
        assert_allclose(view.covariance(), covariance, atol=1e-8)


def given_the_others(covariance, row):
    """A row's regression on the others, with 0 for itself, and the variance that it leaves."""
    others, weights = np.arange(len(covariance)) != row, np.zeros(len(covariance))
    weights[others] = np.linalg.solve(covariance[np.ix_(others, others)], covariance[others, row])
    return weights, covariance[row, row] - weights @ covariance[row]


def test_leaving_one_out_equals_deleting_each_row(linked, sites):
    value, noise = linearized(linked, sites)
    covariance, expected = dense_kernel(linked, sites.x, sites.task) + noise, []
    for row in range(len(sites)):
        weights, variance = given_the_others(covariance, row)
        unshared = given_the_others(noise, row)[1] / noise[row, row]
        expected.append([value[row] - weights @ value, variance, noise[row, row], unshared])
    residual, variance, of_sample, unshared = JointPosterior.of(linked, sites).leave_one_out()
    answer = residual, variance, of_sample / sites.size, unshared
    assert_allclose(answer, np.transpose(expected), atol=1e-8)


def test_the_widening_is_that_of_finite_differences_in_the_hyperparameters(prior, sites, rng):
    x, names = sites.filling(prior.spec, 2 + widening._ROWS // sites.tasks), ["length", "variance"]
    ends = np.cumsum([len(prior.values[name]) for name in [*names, "sd"]])
    directions = rng.normal(0, 0.3, (4, ends[-1]))
    directions[:2, ends[1] :] = directions[2:, : ends[1]] = 0
    doubt = directions.T @ directions

    def moved(step):
        steps = zip([*names, "sd"], np.split(step, ends[:-1]), strict=True)
        values = prior.values | {name: prior.values[name] + by for name, by in steps}
        typical = sites.at_rows(Amplitude(SPEC, values["sd"])).mean()
        amplitude = Amplitude(SPEC, values["sd"], typical)
        return replace(prior, values=values, amplitude=amplitude, doubt=doubt[ends[1] :, ends[1] :])

    def mean(step):
        return JointPosterior.of(moved(step), sites).mean(x)

    slopes = np.array([(mean(1e-4 * each) - mean(-1e-4 * each)) / 2e-4 for each in directions])
    fitted = moved(np.zeros(ends[-1]))
    covariance = JointPosterior.of(fitted, sites).predict(x)[1]
    found = widening.widening(fitted, sites, names, doubt[: ends[1], : ends[1]])
    for a, b in np.ndindex(found.shape):
        contrast = np.eye(sites.tasks)[a] - (a != b) * np.eye(sites.tasks)[b]
        counted = slopes if a == b else slopes[:2]
        ratio = ((contrast @ counted) ** 2).sum(0) / (contrast @ (contrast @ covariance))
        assert found[a, b] - 1 == pytest.approx(2 * ratio.mean(), rel=1e-4)


@pytest.mark.parametrize("link", ["log", "ceiling", "logit"])
@pytest.mark.parametrize("offset", [0.0, -2.0, 3.0])
def test_the_mode_is_where_the_posterior_density_is_level(prior, sites, link, offset):
    prior = replace(prior, link=LINKS[link])
    kernel, noise = dense_kernel(prior, sites.x, sites.task), noise_of_means(prior, sites)

    def imbalance(eta):
        """K times the gradient of the log density."""
        pull = np.linalg.solve(noise, sites.mean - prior.link(eta))
        return kernel @ (prior.link.reach * prior.link.slope(eta) * pull) - (eta - prior.centre[0])

    expected = root(imbalance, prior.guess(sites))
    assert expected.success
    # The steps end once they are below 0.01.
    assert_allclose(prior.mode(sites, prior.guess(sites) + offset), expected.x, atol=0.01)


@pytest.fixture
def inducing(monkeypatch):
    """Makes the solver from then on one with so many inducing rows at most."""

    def use(rows):
        monkeypatch.setattr(solvers, "_MOST_EXACT", 0)
        monkeypatch.setattr(solvers, "_MOST_INDUCING", rows)

    return use


def answers(posterior, x):
    covariance = posterior.at(*every_task(x)).covariance()
    each = posterior.mean(x), posterior.predict(x)[1], covariance
    return [*each, *posterior.leave_one_out()]


def test_inducing_on_every_row_is_exact(linked, sites, inducing, rng):
    prior, x = linked, points(6, rng)
    expected = answers(JointPosterior.of(prior, sites), x)
    inducing(len(sites))
    for answer, exact in zip(answers(JointPosterior.of(prior, sites), x), expected, strict=True):
        assert_allclose(answer, exact, atol=1e-6)


def test_inducing_on_some_rows_is_the_textbooks_pitc(prior, sites, inducing, rng):
    inducing(12)
    (x, task), (value, noise), n = every_task(points(6, rng)), linearized(prior, sites), len(sites)
    z, posterior = solvers.solver_for(prior.kernel, sites).rows, JointPosterior.of(prior, sites)
    assert len(set(z)) == 12
    k = dense_kernel(prior, np.vstack([sites.x, x]), np.append(sites.task, task))
    q = k[:, z] @ np.linalg.solve(k[np.ix_(z, z)], k[z])
    covariance = np.where(sites.group[:, None] == sites.group, k[:n, :n], q[:n, :n]) + noise
    gain, inverse = np.linalg.solve(covariance, q[:n, n:]).T, np.linalg.inv(covariance)
    assert_allclose(posterior.mean(x[::K]).T.ravel(), prior.centre[0] + gain @ value, atol=1e-6)
    assert_allclose(posterior.at(x, task).covariance(), k[n:, n:] - gain @ q[:n, n:], atol=1e-6)
    expected = [inverse @ value, np.ones(n)] / inverse.diagonal()
    assert_allclose(posterior.leave_one_out()[:2], expected, atol=1e-6)


def test_inducing_on_half_of_many_rows_is_close_to_exact(prior, inducing, rng):
    sites, x = sites_of(GROUPS * 14, rng), points(50, rng)
    exact = JointPosterior.of(prior, sites)
    inducing(len(sites) // 2)
    close = JointPosterior.of(prior, sites)
    assert len(close.mean.x) == len(sites) // 2
    sd, close_sd = (np.sqrt(each.predict(x)[1].diagonal().T) for each in (exact, close))
    assert (abs(close.mean(x) - exact.mean(x)) < 0.25 * sd).all()
    assert_allclose(close_sd, sd, rtol=0.05)


def test_a_row_of_vast_noise_does_not_blur_the_others():
    covariance = np.array([[1.0, 0.999, 0.5], [0.999, 1.0, 0.5], [0.5, 0.5, 1e17]])
    assert_allclose(solvers.factor_of(covariance), np.linalg.cholesky(covariance), rtol=1e-9)
