"""The estimators within scikit-learn's tools."""

import pickle

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from skfda_bandwidth import NadarayaWatsonRegressor, SelectorSmoother
from skfda_bandwidth.metrics import DerivativeDistance, L2Distance
from skfda_bandwidth.selection import ChagnyRocheSelector
from tests.registry import ESTIMATORS
from tests.samples import mixed_frame, simulate


@parametrize_with_checks(
    [
        *ESTIMATORS,
        NadarayaWatsonRegressor(metric="precomputed"),
        SelectorSmoother(),
    ]
)
def test_conventions(estimator, check):
    check(estimator)


def test_nested_parameters_in_a_pipeline_search():
    X, y = simulate(60)
    model = NadarayaWatsonRegressor(
        metric=DerivativeDistance(), bandwidth=ChagnyRocheSelector()
    )
    grid = {
        "nadarayawatsonregressor__metric__order": [0, 2],
        "nadarayawatsonregressor__bandwidth__kappa": [0.1, 100],
    }
    pipeline = make_pipeline(SelectorSmoother(), model)
    search = GridSearchCV(pipeline, grid, error_score="raise").fit(X, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 4
    assert search.best_score_ > 0.6
    restored = pickle.loads(pickle.dumps(search))
    assert_array_equal(restored.predict(X), search.predict(X))


def test_cross_validation_slices_precomputed_distances():
    X, y = simulate(50)
    model = NadarayaWatsonRegressor(metric="precomputed")
    assert_allclose(
        cross_val_score(model, L2Distance().pairwise(X), y),
        cross_val_score(NadarayaWatsonRegressor(), X, y),
    )


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_cross_validation_of_a_mixed_frame(estimator):
    frame, y = mixed_frame(90)
    y = y > 0.8 if hasattr(estimator, "predict_proba") else y
    scores = cross_val_score(clone(estimator), frame, y, cv=3)
    assert scores.mean() > 0.55
