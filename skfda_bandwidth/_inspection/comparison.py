"""A cross-validated comparison of selectors.

The default folds follow the estimator's held-out rule: a test row's group, and
the rows within `gap` positions of it, are kept out of training.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.model_selection import (
    BaseCrossValidator,
    KFold,
    StratifiedKFold,
    check_cv,
    cross_validate,
)

from .._data.responses import Response
from .._data.rows import matched
from .._estimators.nadaraya_watson import NadarayaWatson
from .._numerics.arrays import Indices, squared_norms
from .._skfda.search import BandwidthSearch
from .._skfda.windows import Window
from .._typing import DataLike
from .._validation import check_candidates, check_not_class
from ..selection import (
    BandwidthSelector,
    BootstrapSelector,
    ChagnyRocheSelector,
    KNeighborsSelector,
    LeaveOneOutSelector,
    LocalCVSelector,
    LocalKNeighborsSelector,
    PenalizedSelector,
)
from ..selection._argument import Bandwidth, as_selector
from ..selection._held_out import HeldOutRule
from ..selection._splits import N_FOLDS, make_folds

_Selectors: TypeAlias = Sequence[Bandwidth] | Mapping[str, Bandwidth]
_Folds: TypeAlias = (
    int | BaseCrossValidator | Iterable[tuple[Indices, Indices]] | None
)
_SELECTORS: tuple[Callable[[], BandwidthSelector], ...] = (
    LeaveOneOutSelector,
    PenalizedSelector,
    KNeighborsSelector,
    LocalKNeighborsSelector,
    LocalCVSelector,
    ChagnyRocheSelector,
    BootstrapSelector,
)


def compare_selectors(
    estimator: BaseEstimator,
    X: DataLike,
    y: DataLike | None = None,
    *,
    selectors: _Selectors | None = None,
    cv: _Folds = None,
    groups: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Cross-validate an estimator with each selector, on the same splits.

    Args:
        estimator: A Nadaraya-Watson estimator or a :class:`BandwidthSearch`,
            or a pipeline that ends in one. Its selector is replaced.
        X: The curves.
        y: The responses. The search of a smoother needs none: its error is
            that at held-out points of held-out curves.
        selectors: Selectors or numbers, as a list or a dict by name. By
            default all seven selectors, or those that the search can use.
        cv: As in :func:`sklearn.model_selection.cross_validate`. By default
            five shuffled folds, stratified for a classifier. Unless it is a
            splitter, the folds respect the groups and the gap.
        groups: As in the estimator's ``fit``; by default inferred.
        n_jobs: The number of splits to run in parallel.

    Returns:
        A row for each selector: ``error``, the mean over the splits of the
        mean squared error or of the share of wrong labels; ``error_std``,
        its standard deviation; and ``time``, the seconds that one split
        takes to fit and predict.

    Examples:
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> table = compare_selectors(
        ...     NadarayaWatsonRegressor(), X, y[:, 0], selectors=[5.0, 50.0]
        ... )
        >>> table["error"].idxmin()
        '5.0'
    """
    check_not_class(estimator, "estimator")
    last = _last_step(estimator)
    if not isinstance(last, NadarayaWatson | BandwidthSearch):
        raise TypeError(
            "estimator must be a NadarayaWatsonRegressor or Classifier, a "
            "BandwidthSearch, or a pipeline that ends in one; got "
            f"{type(last).__name__}."
        )
    # Align y and groups with X first, as scikit-learn splits by position.
    y = matched(X, y)
    groups = matched(X, groups, "groups")
    params = _group_params(estimator, groups)
    splits = _splits(estimator, X, y, cv, groups)

    rows = {}
    for name, selector in _by_name(selectors, last).items():
        result = cross_validate(
            _with_selector(estimator, selector),
            X,
            y,
            cv=splits,
            scoring=_error,
            params=params,
            n_jobs=n_jobs,
            error_score="raise",
        )
        rows[name] = {
            "error": result["test_score"].mean(),
            "error_std": result["test_score"].std(),
            "time": (result["fit_time"] + result["score_time"]).mean(),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("selector")


def _with_selector(
    estimator: BaseEstimator, selector: Bandwidth
) -> BaseEstimator:
    """Return a copy of the estimator that uses this selector or number."""
    model = clone(estimator)
    last = _last_step(model)
    if isinstance(last, BandwidthSearch):
        last.set_params(
            selector=None if selector is None else as_selector(selector)
        )
    else:
        last.set_params(bandwidth=selector)
    return model


def _splits(
    estimator: BaseEstimator,
    X: DataLike,
    y: DataLike | None,
    cv: _Folds,
    groups: ArrayLike | None,
) -> list[tuple[Indices, Indices]]:
    """Return the training and test rows of each split.

    Unless `cv` is a splitter or a list of splits, a pilot fit finds the groups
    and the gap, and the folds respect them.
    """
    classifies = is_classifier(estimator)
    last = _last_step(estimator)
    is_count = cv is None or isinstance(cv, int | np.integer)
    if is_count and hasattr(last, "predict"):
        # The pilot only finds the groups and the gap, so any bandwidth does.
        is_search = isinstance(last, BandwidthSearch)
        pilot = _with_selector(estimator, None if is_search else 1.0)
        found = _last_step(pilot.fit(X, y, **_group_params(pilot, groups)))
        n = len(found.groups_)
        rule = replace(
            HeldOutRule.leave_one_out(n), groups=found.groups_, gap=found.gap_
        )
        if not rule.is_leave_one_out:
            order = np.random.default_rng(0).permutation(n)
            n_folds = int(cv) if isinstance(cv, int | np.integer) else N_FOLDS
            return make_folds(rule, order, n_folds)
    if cv is None:
        kind = StratifiedKFold if classifies else KFold
        cv = kind(N_FOLDS, shuffle=True, random_state=0)
    return list(check_cv(cv, y, classifier=classifies).split(X, y, groups))


def _group_params(
    estimator: BaseEstimator, groups: ArrayLike | None
) -> dict[str, ArrayLike]:
    """Return the keyword arguments that pass `groups` to the estimator's fit.

    Without metadata routing, a pipeline needs the name of its last step.
    """
    if groups is None:
        return {}
    if (
        hasattr(estimator, "steps")
        and not get_config()["enable_metadata_routing"]
    ):
        return {f"{estimator.steps[-1][0]}__groups": groups}
    return {"groups": groups}


def _last_step(estimator: BaseEstimator) -> BaseEstimator:
    """Return the last step of a pipeline, or the estimator itself."""
    return estimator[-1] if hasattr(estimator, "steps") else estimator


def _by_name(
    selectors: _Selectors | None, estimator: BaseEstimator
) -> Mapping[str, Bandwidth]:
    """Return the selectors to compare, by their names in the result.

    By default they are all the selectors that `estimator` can use.
    """
    if selectors is None:
        usable = [kind() for kind in _SELECTORS]
        if isinstance(estimator, BandwidthSearch):
            usable = list(
                filter(Window.of(estimator.estimator).accepts, usable)
            )
        selectors = usable
    if isinstance(selectors, Mapping):
        return selectors
    return {
        repr(selector).removesuffix("()")
        if isinstance(selector, BandwidthSelector)
        else str(selector): cast(Bandwidth, selector)
        for selector in check_candidates(selectors, "selectors")
    }


def _error(
    model: BaseEstimator, X: DataLike, y: DataLike | None = None
) -> float:
    """Return the mean squared error, or the share of wrong labels.

    A smoother has no responses, so its error is that at held-out grid points.
    """
    if not hasattr(model, "predict"):
        return float(-model.score(X))
    if is_classifier(model):
        return float(1 - model.score(X, y))
    predicted = model.predict(X)
    true = Response.from_targets(y, len(predicted))
    found = Response.from_targets(predicted, len(predicted))
    errors = squared_norms(true.matrix - found.matrix)
    # As in scikit-learn, several targets are averaged.
    n_targets = true.values.shape[1] if true.template is None else 1
    return float(np.mean(errors) / n_targets)
