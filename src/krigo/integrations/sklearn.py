"""`SearchCV`: scikit-learn's `RandomizedSearchCV`, with candidates chosen by a model."""

# scikit-learn has no type annotations.
# mypy: disable-error-code="import-untyped"

import re
import warnings
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from krigo.integrations.distributions import Settings
from krigo.integrations.versions import require
from krigo.optimize import Maximize
from krigo.space import Params, Space
from krigo.study import Study

require("sklearn")

from sklearn.exceptions import FitFailedWarning  # noqa: E402
from sklearn.model_selection._search import BaseSearchCV  # noqa: E402
from sklearn.utils._param_validation import Interval  # noqa: E402

Fit = dict[str, Any]  # scikit-learn's record of one candidate on one fold
Declared = dict[str, Any] | list[dict[str, Any]] | Space

_ALL_FAILED = re.compile(r"\nAll the \d+ fits failed.*?failures:\n(.*)", re.DOTALL)


class SearchCV(BaseSearchCV):  # type: ignore[misc]
    """Tune an estimator by cross-validation, choosing each candidate from the scores so far.

    Args:
        space: What `RandomizedSearchCV` takes as `param_distributions`, in which `Real`, `Integer`
            and `Choice` may stand too; or a `Space`.
        param_distributions: Another name for `space`. Give one of the two.
        n_iter: How many candidates to evaluate, at most.
        batch_size: How many are chosen at once. `n_jobs` shares out the fits of one batch.

    The other arguments, the methods and the fitted attributes are those of `RandomizedSearchCV`.
    Of several scorers, the search follows the one that `refit` names, or else the first.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseSearchCV._parameter_constraints,
        "space": [dict, list, Space, None],
        "param_distributions": [dict, list, Space, None],
        "n_iter": [Interval(Integral, 1, None, closed="left")],
        "batch_size": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any,
        space: Declared | None = None,
        *,
        param_distributions: Declared | None = None,
        n_iter: int = 10,
        batch_size: int = 1,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: int | np.random.RandomState | None = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.space, self.param_distributions = space, param_distributions
        self.n_iter, self.batch_size, self.random_state = n_iter, batch_size, random_state
        super().__init__(
            estimator=estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )

    def set_params(self, **params: Any) -> Self:
        """As for any estimator. A space under either name replaces one under the other."""
        names = ("space", "param_distributions")
        if any(params.get(name) is not None for name in names):
            params = dict.fromkeys(names) | params
        super().set_params(**params)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Earlier releases pickled no `param_distributions`.
        super().__setstate__({"param_distributions": None} | state)

    def _declared(self) -> Declared:
        given = [each for each in (self.space, self.param_distributions) if each is not None]
        if len(given) != 1:
            raise ValueError("give SearchCV exactly one of space and param_distributions")
        return given[0]

    def _run_search(self, evaluate_candidates: Callable[..., Any], *, callback_ctx: Any) -> None:
        settings, folds = Settings(self._declared()), _SameFolds(self._checked_cv_orig)
        goal = Maximize(deterministic=True)
        study = Study(settings.space, goal, budget=self.n_iter, seed=self._seed())
        candidates: list[Params] = []
        fits: list[Fit] = []
        results: dict[str, Any] = {}
        search = callback_ctx.subcontext(task_name="search", max_subtasks=None)
        search.call_on_fit_task_begin(estimator=self)
        while trials := study.ask(self.batch_size):
            batch = [settings.at(trial.params) for trial in trials]
            count = len(batch) * self.n_splits_
            step = search.subcontext("batch", max_subtasks=count, sequential_subtasks=False)
            step.call_on_fit_task_begin(estimator=self)
            try:
                results = evaluate_candidates(batch, cv=folds, callback_ctx=step)
                new = results["fits"][-count:]
            except ValueError as error:
                new = [self._failed_fit(error, batch) for _ in range(count)]
            step.call_on_fit_task_end(estimator=self)
            for k, trial in enumerate(trials):
                study.tell(trial, self._mean_score(new[k * self.n_splits_ :][: self.n_splits_]))
            candidates += batch
            fits += new
        search.call_on_fit_task_end(estimator=self)
        self._finish(results, candidates, fits)

    def _format_results(
        self, candidates: list[Params], n_splits: int, fits: list[Fit], more_results: Any = None
    ) -> dict[str, Any]:
        """Hand the search the bare fits, which alone show a failure whatever `error_score` is."""
        return {"fits": fits}

    def _finish(self, results: dict[str, Any], candidates: list[Params], fits: list[Fit]) -> None:
        """Turn `results`, which `fit` holds too, into the table of all candidates."""
        scores = next((fit["test_scores"] for fit in fits if fit["fit_error"] is None), None)
        if scores is None:
            raise ValueError(
                f"All the {len(fits)} fits failed. To debug them, set error_score='raise'. "
                f"The first failures:\n{fits[0]['fit_error']}"
            )
        failure = self.error_score
        failure = dict.fromkeys(scores, failure) if isinstance(scores, dict) else failure
        for fit in fits:
            fit.setdefault("test_scores", failure)
            fit.setdefault("train_scores", failure)
        columns = ("fit_time", "score_time", "test_scores", "train_scores")
        rows = [{column: fit[column] for column in columns} for fit in fits]
        results.clear()
        results.update(super()._format_results(candidates, self.n_splits_, rows))

    def _failed_fit(self, error: ValueError, batch: list[Params]) -> Fit:
        """scikit-learn takes a batch in which all fits fail for the whole search, and drops it."""
        failures = _ALL_FAILED.match(str(error))
        if failures is None or self.error_score == "raise":
            raise error
        message = f"Every fit failed for {batch}, so the score is {self.error_score}:\n"
        warnings.warn(message + failures[1], FitFailedWarning, stacklevel=1)
        return {"fit_error": failures[1], "fit_time": np.nan, "score_time": 0.0}

    def _mean_score(self, fits: list[Fit]) -> float:
        if any(fit["fit_error"] is not None for fit in fits):
            return np.nan
        scores = [fit["test_scores"] for fit in fits]
        if named := next((score for score in scores if isinstance(score, dict)), None):
            self._check_refit_for_multimetric(named)
            name = self.refit if isinstance(self.refit, str) else next(iter(named))
            scores = [score[name] if isinstance(score, dict) else score for score in scores]
        return sum(map(float, scores)) / len(scores)

    def _seed(self) -> int | None:
        state = self.random_state
        return int(state.randint(2**31 - 1)) if isinstance(state, np.random.RandomState) else state


class _SameFolds:
    """A splitter's first folds, every time: one that shuffles would give each batch its own."""

    def __init__(self, splitter: Any) -> None:
        self._splitter, self._folds = splitter, list[Any]()

    def split(self, *data: Any, **metadata: Any) -> list[Any]:
        self._folds = self._folds or list(self._splitter.split(*data, **metadata))
        return self._folds
