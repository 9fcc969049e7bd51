"""Trials gathered into groups on one seed, against the samples themselves."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from krigo.models.data import Observation
from krigo.models.seeds import by_seed, task_sites
from krigo.trials.trial import Moments

OUTPUTS = "value", "load"


def draw(alternatives, size, rng):
    """Samples by alternative, output and replicate, which share most of their noise."""
    return rng.normal(size=(2, size)) + 0.5 * rng.normal(size=(alternatives, 2, size))


def trial(x, alternatives, samples, seed, *, paired=True, in_batches=True):
    size, is_alone = samples.shape[-1], len(alternatives) == 1
    moments = Moments.of(OUTPUTS, samples.reshape(-1, size), in_batches=in_batches and is_alone)
    return Observation(
        np.array([x]),
        alternatives,
        size,
        results=[moments.select(output) for output in OUTPUTS],
        seed=seed,
        paired=paired,
        batches=[moments.batches_of(output) for output in OUTPUTS],
    )


def one_by_one(x, alternatives, samples, seed, **options):
    each = zip(alternatives, samples, strict=True)
    return [trial(x, (alternative,), rows, seed, **options) for alternative, rows in each]


def groups_of(sites):
    return [tuple(sites.task[sites.group == group]) for group in np.unique(sites.group)]


def assert_summarizes(sites, group, samples):
    """`samples` has a row for each of the group's tasks, in ascending order."""
    rows = sites.take(sites.group == group)
    assert_array_equal(rows.size, samples.shape[1])
    assert_allclose(rows.mean, samples.mean(1))
    assert_allclose(rows.scatter[:, rows.task], samples.shape[1] * np.cov(samples, bias=True))
    assert np.isnan(np.delete(rows.scatter, rows.task, axis=1)).all()


@pytest.mark.parametrize("output", [0, 1])
def test_trials_at_one_point_pool_however_they_were_asked_for(output, rng):
    # Up to 16 replicates, each is a batch of its own, and so the co-moments are exact.
    samples = [draw(2, size, rng) for size in (5, 1, 16, 2, 1, 30)]
    trials = [
        trial(0.5, (0, 2), samples[0], 0),
        *one_by_one(0.5, (0, 2), samples[1], 1),
        *one_by_one(0.5, (2, 0), samples[2][::-1], 2),
        *one_by_one(0.5, (0, 2), samples[3], 3),
        trial(0.5, (0, 2), samples[4], 4),
        trial(0.5, (2, 0), samples[5][::-1], 5),
    ]
    sites = task_sites([trials[i] for i in rng.permutation(len(trials))], output, 3)
    assert groups_of(sites) == [(0, 2)]
    assert_summarizes(sites, 0, np.concatenate(samples, axis=2)[:, output])


def test_other_points_and_other_company_make_other_groups(rng):
    runs = [(0.2, (0, 1)), (0.2, (0, 1, 2)), (0.2, (1,)), (0.7, (0, 1))]
    samples = [draw(len(alternatives), 4, rng) for _, alternatives in runs]
    trials = [trial(*run, samples[seed], seed) for seed, run in enumerate(runs)]
    sites = task_sites(trials[::-1], 0, 3)
    assert list(zip(sites.x[sites.first, 0], groups_of(sites), strict=True)) == runs
    for group, each in enumerate(samples):
        assert_summarizes(sites, group, each[:, 0])


@pytest.mark.parametrize(
    "change",
    [{"seed": 8}, {"x": np.array([0.6])}, {"size": 5}, {"paired": False}, {"alternatives": (0,)}],
    ids=lambda change: next(iter(change)),
)
def test_only_rivals_with_one_point_seed_and_size_share_their_numbers(change, rng):
    first, second = one_by_one(0.5, (0, 1), draw(2, 4, rng), 7)
    assert [*map(len, by_seed([first, second]))] == [2]
    assert [*map(len, by_seed([first, second._replace(**change)]))] == [1, 1]


def test_an_unpaired_trial_of_several_alternatives_is_a_group_for_each(rng):
    samples = draw(2, 6, rng), draw(1, 3, rng)
    trials = [trial(0.5, (0, 1), samples[0], 0, paired=False), trial(0.5, (1,), samples[1], 1)]
    sites = task_sites(trials, 0, 2)
    assert groups_of(sites) == [(0,), (1,)]
    assert_summarizes(sites, 0, samples[0][:1, 0])
    assert_summarizes(sites, 1, np.hstack([samples[0][1:, 0], samples[1][:, 0]]))


def test_batches_of_many_replicates_give_the_correlation_of_their_means(rng):
    samples = draw(3, 160, rng)
    sites, values = task_sites(one_by_one(0.5, (0, 1, 2), samples, 0), 1, 3), samples[:, 1]
    sd, correlation = values.std(1), np.corrcoef(values.reshape(3, 16, 10).mean(2))
    assert_allclose(sites.scatter, 160 * correlation * np.outer(sd, sd))


def test_without_batches_only_the_comoments_are_unknown(rng):
    samples = draw(2, 6, rng)
    sites = task_sites(one_by_one(0.5, (0, 1), samples, 0, in_batches=False), 0, 2)
    assert groups_of(sites) == [(0, 1)]
    assert_allclose(sites.scatter, np.where(np.eye(2), 5 * np.cov(samples[:, 0]), np.nan))


def test_a_constant_alternative_has_comoments_of_zero(rng):
    samples = draw(2, 6, rng)
    samples[1] = 3.0
    assert_summarizes(task_sites(one_by_one(0.5, (0, 1), samples, 0), 0, 2), 0, samples[:, 0])


def test_failed_trials_and_unmeasured_outputs_leave_the_rest_of_their_group(rng):
    samples = draw(4, 5, rng)
    samples[1, 1] = np.nan
    trials = one_by_one(0.5, (0, 1, 2, 3), samples, 0)
    trials[2] = trials[2]._replace(results=(), batches=())
    for output, left in enumerate([(0, 1, 3), (0, 3)]):
        sites = task_sites(trials, output, 4)
        assert groups_of(sites) == [left]
        assert_summarizes(sites, 0, samples[left, output])


def test_a_huge_offset_does_not_cancel_the_comoments(rng):
    samples = [draw(2, size, rng) for size in (1, 4, 1, 7)]
    trials = [trial(0.5, (0, 1), 1e10 + each, seed) for seed, each in enumerate(samples)]
    sites, values = task_sites(trials, 0, 2), np.concatenate(samples, axis=2)[:, 0]
    assert_allclose(sites.mean - 1e10, values.mean(1), atol=1e-5)
    assert_allclose(sites.scatter, 12 * np.cov(values), rtol=1e-5)
