import signal
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import pytest

import krigo as kg
from krigo.execution.batching import Batching
from krigo.trials import Outcome

SPACE = {"x": (0.0, 1.0)}


class AtOnce(Executor):
    """Runs each task as it is submitted, and notes the size of its chunk."""

    def __init__(self):
        self.sizes = []

    def submit(self, work, simulate, name, chunk, ticket):
        self.sizes.append(len(chunk))
        future = Future()
        future.set_result(work(simulate, name, chunk, ticket))
        return future


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(("refusals", "lost"), [(2, 0), (3, 1)])
def test_retry_runs_the_same_trial_a_bounded_number_of_times(run, note, workers, refusals, lost):
    def function(x, seed):
        note(seed)
        if seed == note()[0] and note().count(seed) <= refusals:
            raise kg.Retry("no licence")
        return x

    with ThreadPoolExecutor(2) as threads:
        options = {"executor": threads, "workers": 2} if workers > 1 else {}
        trials = run(function, retries=2, **options).trials
    assert note().count(note()[0]) == 3
    assert sorted(trials["status"]) == ["lost"] * lost + ["ok"] * 8
    assert trials["error"].str.contains("no licence").sum() == lost


def test_a_run_in_which_all_is_lost_ends(run):
    def function(x, seed):
        raise kg.Retry("no licence")

    with pytest.raises(kg.TrialError, match=r"in a row were lost.*no licence"):
        run(function)


def test_the_first_failure_is_reported_at_the_users_line():
    with pytest.warns(RuntimeWarning, match="ZeroDivisionError") as caught:
        kg.minimize(lambda x: 1 / 0, SPACE, budget=2)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_warning_made_an_error_still_keeps_its_trial():
    with pytest.raises(kg.TrialError, match="ZeroDivisionError") as caught:
        kg.minimize(lambda x: 1 / 0, SPACE, budget=2)
    assert caught.value.study.trials["status"].tolist() == ["failed"]


def test_ctrl_c_between_trials_waits_for_the_result_to_be_kept(run):
    result = run(lambda x, seed: x, callback=lambda _: signal.raise_signal(signal.SIGINT))
    assert (result.stop_reason, result.trials["status"].tolist()) == ("interrupted", ["ok"])
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_second_ctrl_c_does_not_wait(run):
    with pytest.raises(KeyboardInterrupt):
        run(lambda x, seed: x, callback=lambda _: [signal.raise_signal(2) for _ in range(2)])


@pytest.mark.parametrize(("least_busy", "origin"), [(0, "model"), (3, "random")])
def test_least_busy_gives_random_trials_to_workers_that_outrun_the_model(run, least_busy, origin):
    trials = run(lambda x, seed: x, 30, executor=AtOnce(), workers=4, least_busy=least_busy).trials
    assert ("random" in set(trials["origin"])) == (origin == "random")
    assert trials["status"].tolist() == ["ok"] * 30


@pytest.mark.parametrize(("timeout", "chunked"), [(None, True), (3000, False)])
def test_cheap_trials_go_in_chunks_unless_each_has_a_limit(lines, monkeypatch, timeout, chunked):
    monkeypatch.setattr("krigo.execution.batching._CHEAP", 1e3)
    executor = AtOnce()
    options = {"executor": executor, "workers": 2, "timeout": timeout}
    ranking = kg.rank(lines, SPACE, budget=100, seed=0, replicates=1, **options)
    assert ranking.samples == sum(executor.sizes) == 100
    assert (max(executor.sizes) > 1) == chunked


def test_trials_asked_for_ahead_are_all_run(run, monkeypatch, note):
    monkeypatch.setattr(Batching, "prefetch", lambda self: 3)
    monkeypatch.setattr(Batching, "batch", lambda self: 2)
    with ThreadPoolExecutor(2) as threads:
        trials = run(lambda x, seed: x + 0 * note(seed), 15, executor=threads, workers=2).trials
    assert trials["status"].tolist() == ["ok"] * 15
    assert sorted(note()) == sorted(trials["seed"])


@pytest.mark.parametrize(
    ("workers", "seconds", "prefetch"), [(16, 1.0, 11), (2, 1.0, 1), (16, 600.0, 0), (1, 1.0, 0)]
)
def test_trials_are_kept_ready_only_if_workers_would_wait(workers, seconds, prefetch):
    batching = Batching(workers, chunks=True, ahead=True)
    batching.proposed(1, 0.05)
    assert batching.must_sync([Outcome("ok", seconds=seconds)] * 500)
    assert (batching.prefetch(), batching.chunk_size()) == (prefetch, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "workers"),
        ({"timeout": -1}, "timeout"),
        ({"retries": -1}, "retries"),
        ({"workers": 2, "least_busy": 3}, "least_busy"),
        ({"executor": AtOnce()}, "workers"),
        ({"executor": "dask", "workers": 2}, "Executor"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        kg.minimize(lambda x: x, SPACE, **options)
