import pickle
import warnings
from collections import Counter
from functools import partial

import numpy as np
import pytest
from joblib import parallel_config
from scipy import stats
from sklearn.base import BaseEstimator, clone
from sklearn.callback import FitCallback
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import estimator_checks_generator

import krigo as kg
from krigo.integrations.sklearn import SearchCV

X, Y = load_iris(return_X_y=True)
failures_expected = pytest.mark.filterwarnings(
    "ignore:One or more of the", "ignore::sklearn.exceptions.FitFailedWarning"
)


class Hill(BaseEstimator):
    """Scores best at x = 0.3, and cannot be fitted beyond `cliff`."""

    def __init__(self, x=0.0, cliff=np.inf, seed=None, alternative="kept", X=None):
        self.x, self.cliff, self.seed, self.alternative, self.X = x, cliff, seed, alternative, X

    def fit(self, X, y):
        if self.x > self.cliff:
            raise ValueError("over the cliff")
        return self

    def score(self, X, y):
        return -((self.x - 0.3) ** 2)


def search(space, estimator=None, **options):
    options = {"n_iter": 4, "cv": 2, "random_state": 0} | options
    return SearchCV(estimator or Hill(), space, **options).fit(X, Y)


def tried(space, **options):
    return search(space, **options).cv_results_["params"]


def two_scores(hill, X, y):
    return {"low": -hill.x, "hill": hill.score(X, y)}


@pytest.mark.parametrize(
    ("estimator", "name"), [(Ridge(), "alpha"), (LogisticRegression(max_iter=3), "C")]
)
def test_it_passes_the_estimator_checks_that_randomized_search_passes(estimator, name):
    def checks(kind):
        own = kind(estimator, {name: [0.1, 1.0]}, n_iter=1, cv=2, error_score="raise")
        each = estimator_checks_generator(own.set_params(random_state=0))
        return [(check.func.__name__, partial(check, own)) for own, check in each]

    def fails(check):
        try:
            check()
        except Exception:
            return True
        return False

    with warnings.catch_warnings(action="ignore"):
        theirs, ours = checks(RandomizedSearchCV), checks(SearchCV)
        passed = Counter(name for name, check in ours if not fails(check))
        doubtful = Counter(name for name, _ in theirs) - passed
        wanted = Counter(name for name, check in theirs if name in doubtful and not fails(check))
    assert len(theirs) - doubtful.total() > 40
    assert not wanted - passed


@failures_expected
@pytest.mark.parametrize(("batch_size", "error_score"), [(1, np.nan), (1, 0), (3, np.nan)])
def test_the_results_equal_a_grid_search_of_the_same_candidates(batch_size, error_score):
    pipeline, groups = make_pipeline(StandardScaler(), SVC()), np.arange(len(Y)) % 5
    options = {"cv": GroupKFold(2), "scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"}
    options |= {"error_score": error_score, "return_train_score": True}
    space = {"svc__C": [-1.0, 0.01, 1.0], "svc__kernel": ["rbf", "linear"]}
    ours = SearchCV(pipeline, space, batch_size=batch_size, random_state=0, **options)
    ours.fit(X, Y, groups=groups)
    grid = [{name: [v] for name, v in params.items()} for params in ours.cv_results_["params"]]
    theirs = GridSearchCV(pipeline, grid, **options).fit(X, Y, groups=groups)

    assert len(grid) == len(set(map(str, grid))) == 6
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for column, values in theirs.cv_results_.items():
        if not column.endswith("_time"):
            np.testing.assert_array_equal(ours.cv_results_[column], values)
    assert (ours.best_params_, ours.best_score_) == (theirs.best_params_, theirs.best_score_)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    ("options", "best"),
    [
        ({}, 0.3),
        ({"scoring": two_scores, "refit": "hill"}, 0.3),
        ({"scoring": two_scores, "refit": False}, -2.0),
    ],
)
def test_it_homes_in_on_the_score_that_counts(options, best):
    points = tried({"x": stats.uniform(-2, 4)}, n_iter=9, **options)
    assert min(abs(point["x"] - best) for point in points) < 0.02


def test_a_shuffling_splitter_gives_every_candidate_the_same_folds():
    cv = KFold(2, shuffle=True, random_state=np.random.RandomState(0))
    found = search({"x": (0.0, 1.0)}, cv=cv, scoring=lambda hill, X, y: X.sum())
    assert len(set(found.cv_results_["split0_test_score"])) == 1


def test_a_clone_repeats_the_search_whatever_the_jobs():
    first = search({"x": stats.loguniform(0.01, 1)})
    with parallel_config("threading"):
        second = clone(first).set_params(n_jobs=2).fit(X, Y)
    assert second.cv_results_["params"] == first.cv_results_["params"]
    other = tried(first.space, random_state=np.random.RandomState(1))
    assert other != first.cv_results_["params"]


def test_reserved_names_and_distributions_reach_the_estimator():
    space = {"seed": stats.randint(3, 5), "alternative": [None, (1, 2), {"a": 1}]}
    points = tried(space | {"x": stats.expon(scale=2), "X": stats.poisson(3)})
    assert {point["seed"] for point in points} == {3, 4}
    assert all(point["alternative"] in space["alternative"] for point in points)
    assert all(0 < point["x"] < 14 and type(point["X"]) is int for point in points)


def test_a_list_of_dicts_chooses_between_estimators_and_leaves_them_unfitted():
    svc = SVC()
    space = [{"svc": [svc], "svc__C": [1, 10]}, {"svc": [DummyClassifier()]}]
    found = search(space, make_pipeline(SVC()))
    assert sorted(map(len, found.cv_results_["params"])) == [1, 2, 2]
    assert isinstance(found.best_estimator_[-1], SVC)
    assert not hasattr(svc, "support_")


def test_an_inactive_parameter_is_not_set():
    space = {"seed": kg.Choice([None, 1]), "x": kg.Integer(0, 1, when={"seed": [1]})}
    expected = [{"seed": None}, {"seed": 1, "x": 0}, {"seed": 1, "x": 1}]
    assert sorted(tried(space), key=lambda point: point.get("x", -1)) == expected


def test_a_space_keeps_its_constraints_in_a_clone():
    space = kg.Space({"x": kg.Integer(0, 9)}, constraints=[lambda x: x > 7])
    found = clone(SearchCV(Hill(), space, cv=2)).fit(X, Y)
    assert sorted(found.cv_results_["param_x"]) == [8, 9]


def test_an_empty_space_is_one_candidate():
    assert tried({}) == [{}]


@pytest.mark.filterwarnings("ignore:One or more of the")
def test_a_failed_candidate_warns_and_the_search_goes_on():
    with pytest.warns(FitFailedWarning, match="over the cliff"):
        found = search({"x": [0, 1]}, Hill(cliff=0.5), scoring=two_scores, refit="hill")
    assert found.best_params_ == {"x": 0}
    assert np.isnan(found.cv_results_["mean_test_low"]).sum() == 1


@failures_expected
@pytest.mark.parametrize(
    ("error_score", "message"), [("raise", "^over the cliff$"), (0, "(?s)All the 4 .*the cliff")]
)
def test_nothing_but_failures_is_an_error(error_score, message):
    with pytest.raises(ValueError, match=message):
        search({"x": [1, 2]}, Hill(cliff=0), error_score=error_score)


def test_callbacks_hear_of_every_fit():
    ended = []

    class Listener(FitCallback):
        def setup(self, estimator, context): ...
        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...
        def on_fit_task_end(self, estimator, context):
            ended.append(context.task_name)

    SearchCV(Hill(), {"x": [0, 1, 2]}, cv=2).set_callbacks(Listener()).fit(X, Y)
    assert ended.count("candidate-split-evaluation") == 6
    assert ended.count("search") == 1


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ((1, 5), "ambiguous"),
        ([], "at least one value"),
        ("abc", "expected a list"),
        (stats.uniform(0, -1), "invalid arguments"),
        (kg.Real(1, 0), "reversed"),
        (kg.Real(0, 1, when={"y": [1]}), "depends on 'y'"),
    ],
)
def test_a_bad_parameter_is_named(values, message):
    with pytest.raises((TypeError, ValueError), match=f"'x.*{message}"):
        search({"x": values})


def test_no_value_of_a_discrete_distribution_is_scored_twice():
    search = SearchCV(Ridge(), {"alpha": stats.binom(4, 0.5)}, n_iter=12, cv=2, random_state=0)
    search.fit(np.arange(8.0)[:, None], np.arange(8.0))
    assert sorted(search.cv_results_["param_alpha"]) == [0, 1, 2, 3, 4]


def test_the_space_may_be_given_as_param_distributions():
    space = {"x": stats.uniform(0, 1)}
    named = SearchCV(Hill(), param_distributions=space, n_iter=4, cv=2, random_state=0)
    assert named.get_params()["param_distributions"] is space
    assert clone(named).fit(X, Y).cv_results_["params"] == tried(space)
    assert clone(SearchCV(Hill(), space={"x": [1]})).fit(X, Y).best_params_ == {"x": 1}


def test_a_space_under_one_name_replaces_one_under_the_other():
    found = SearchCV(Hill(), {"x": [1]}, cv=2).set_params(param_distributions={"x": [2]})
    assert found.fit(X, Y).best_params_ == {"x": 2}
    assert found.set_params(space={"x": [3]}).fit(X, Y).best_params_ == {"x": 3}


@pytest.mark.parametrize("space", [None, {"x": [1]}])
def test_two_spaces_or_none_are_refused(space):
    with pytest.raises(ValueError, match="exactly one of space and param_distributions"):
        SearchCV(Hill(), space, param_distributions=space).fit(X, Y)


def test_a_search_as_the_first_release_pickled_it_opens_whole():
    search = SearchCV(Ridge(), {"alpha": [0.1, 1.0]})
    del search.param_distributions
    assert pickle.loads(pickle.dumps(search)).get_params()["param_distributions"] is None
