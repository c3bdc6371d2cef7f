"""BandwidthSearch, against scikit-fda's own estimators and refits."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skfda import FDataGrid
from skfda.misc.hat_matrix import (
    KNeighborsHatMatrix,
    LocalLinearRegressionHatMatrix,
    NadarayaWatsonHatMatrix,
)
from skfda.misc.kernels import epanechnikov, normal
from skfda.ml.classification import (
    KNeighborsClassifier,
    NearestCentroid,
    RadiusNeighborsClassifier,
)
from skfda.ml.regression import (
    KernelRegression,
    KNeighborsRegressor,
    RadiusNeighborsRegressor,
)
from skfda.preprocessing.smoothing import KernelSmoother
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline

from skfda_bandwidth import (
    BandwidthSearch,
    EmptyNeighborhoodWarning,
    NadarayaWatsonRegressor,
    SelectorSmoother,
)
from skfda_bandwidth.datasets import load_tecator
from skfda_bandwidth.metrics import (
    DerivativeDistance,
    FPLSDistance,
    L2Distance,
)
from skfda_bandwidth.selection import (
    KNeighborsSelector,
    LeaveOneOutSelector,
    LocalKNeighborsSelector,
    PenalizedSelector,
)
from tests.registry import SELECTORS
from tests.samples import simulate

pytestmark = pytest.mark.filterwarnings(
    "ignore::skfda_bandwidth.EmptyNeighborhoodWarning",
    "ignore:The criterion is still",
)
CURVES, TARGET = simulate(60, noise=0.4)
X, Y, NEW = CURVES[:40], TARGET[:40], CURVES[40:]
T = np.linspace(0, 1, 80)
NOISY = FDataGrid(
    np.sin(6 * T) + np.random.default_rng(0).normal(0, 0.3, (5, 80)), T
)


def decay(distances):
    if distances.dtype == object:  # The ragged rows of a radius.
        return np.fromiter(map(decay, distances), dtype=object)
    return np.exp(-3 * distances)


def regression(hat, metric=None):
    return KernelRegression(
        kernel_estimator=hat, metric=metric or L2Distance()
    )


PREDICTORS = [
    KernelRegression(),
    regression(NadarayaWatsonHatMatrix(kernel=epanechnikov)),
    regression(KNeighborsHatMatrix()),
    regression(KNeighborsHatMatrix(kernel=epanechnikov)),
    regression(KNeighborsHatMatrix(kernel=normal)),
    *(
        kind(weights=weights)
        for kind in (
            KNeighborsClassifier,
            KNeighborsRegressor,
            RadiusNeighborsClassifier,
            RadiusNeighborsRegressor,
        )
        for weights in ("uniform", "distance", decay)
    ),
]
HATS = [
    None,
    NadarayaWatsonHatMatrix(kernel=epanechnikov),
    KNeighborsHatMatrix(),
    KNeighborsHatMatrix(kernel=epanechnikov),
    LocalLinearRegressionHatMatrix(),
    LocalLinearRegressionHatMatrix(kernel=epanechnikov),
]


def target(estimator):
    return np.where(Y > 0.3, "high", "low") if is_classifier(estimator) else Y


def output(model, X):
    return (model.predict_proba if is_classifier(model) else model.predict)(X)


@pytest.mark.parametrize("estimator", PREDICTORS)
def test_the_criterion_is_that_of_refits_of_the_estimator(estimator):
    y = target(estimator)
    (name,) = BandwidthSearch(estimator).fit(X, y).best_params_
    if name.endswith("n_neighbors"):
        selector = KNeighborsSelector(n_neighbors=[3, 8, 20])
    else:
        selector = LeaveOneOutSelector(bandwidths=[0.8, 1.1, 1.5])
    search = BandwidthSearch(estimator, selector=selector).fit(X, y)
    truth = y[:, None] == search.classes_ if is_classifier(estimator) else y
    for value, found in zip(
        search.selector_.candidates_, search.selector_.criterion_, strict=True
    ):
        plain = clone(search.best_estimator_).set_params(
            **{name: value.item()}
        )
        fits = [
            output(plain.fit(X[rest], y[rest]), X[~rest])[0]
            for rest in ~np.eye(40, dtype=bool)
        ]
        assert found == pytest.approx(
            np.sum((np.array(fits) - truth) ** 2) / 40
        )


@pytest.mark.parametrize("estimator", PREDICTORS)
def test_the_best_estimator_is_plain_and_predicts_the_same(estimator):
    y = target(estimator)
    search = BandwidthSearch(estimator).fit(X, y)
    best, near = search.best_estimator_, X + 0.01
    assert type(best) is type(estimator)
    assert search.best_params_.items() <= best.get_params().items()
    assert b"_skfda" not in pickle.dumps(best)
    assert_allclose(output(search, near), output(best, near), atol=1e-9)
    assert search.score(near, y) == pytest.approx(best.score(near, y))
    assert (
        is_classifier(search)
        == is_classifier(estimator)
        != is_regressor(search)
    )
    assert not hasattr(search, "transform")
    assert_array_equal(
        pickle.loads(pickle.dumps(search)).predict(NEW), search.predict(NEW)
    )


def test_tied_neighbours_are_taken_as_scikit_fda_takes_them():
    spectra, contents = load_tecator(return_X_y=True)
    search = BandwidthSearch(KNeighborsRegressor()).fit(
        spectra[:160], contents[:160, 0]
    )
    assert_allclose(
        search.predict(spectra), search.best_estimator_.predict(spectra)
    )


@pytest.mark.parametrize("selector", SELECTORS)
def test_it_is_our_regressor(selector):
    rng, metric = np.random.default_rng(0), DerivativeDistance()
    groups, weights = rng.integers(15, size=40), rng.uniform(size=40).round(1)
    hat = NadarayaWatsonHatMatrix(kernel=epanechnikov)
    search = BandwidthSearch(regression(hat, metric), selector=selector)
    search.fit(X, Y, groups, sample_weight=weights)
    ours = NadarayaWatsonRegressor(metric=metric, bandwidth=selector)
    assert_allclose(
        search.predict(NEW), ours.fit(X, Y, weights, groups).predict(NEW)
    )
    assert hasattr(search, "best_estimator_") != selector.varies_by_curve


@pytest.mark.parametrize("estimator", PREDICTORS)
@pytest.mark.parametrize(
    "selector", [s for s in SELECTORS if s.varies_by_curve]
)
def test_a_bandwidth_for_each_curve(estimator, selector):
    y = target(estimator)
    search = BandwidthSearch(estimator, selector=selector).fit(X, y)
    assert search.score(X, y) > 0.3
    assert_allclose(output(search, NEW[3]), output(search, NEW)[[3]])


@pytest.mark.parametrize("estimator", PREDICTORS)
def test_a_far_curve_never_gets_0(estimator):
    y = target(estimator) if is_classifier(estimator) else Y + 50
    found = output(BandwidthSearch(estimator).fit(X, y), NEW * 1000)
    if is_classifier(estimator):
        assert_allclose(found.sum(axis=1), 1)
    else:
        assert y.min() <= found.min() <= found.max() <= y.max()


def test_an_empty_window_warns_or_takes_the_outlier_label():
    labels, far = Y > 0.3, NEW[:2] * 1000
    with pytest.warns(EmptyNeighborhoodWarning, match="2 of 2"):
        BandwidthSearch(RadiusNeighborsClassifier()).fit(X, labels).predict(
            far
        )
    search = BandwidthSearch(RadiusNeighborsClassifier(outlier_label=1))
    assert_array_equal(search.fit(X, labels * 1).predict(far), 1)


@pytest.mark.parametrize(
    "estimator",
    [KernelRegression(), KNeighborsRegressor(), RadiusNeighborsRegressor()],
)
def test_curve_responses_and_plain_vectors(estimator):
    search = BandwidthSearch(estimator).fit(X, X * 2)
    by_values = clone(search.best_estimator_).fit(X, 2 * X.data_matrix[..., 0])
    assert_allclose(
        search.predict(X).data_matrix[..., 0], by_values.predict(X)
    )
    assert search.score(NEW, NEW * 2) > 0.7
    values = X.data_matrix[..., 0]
    search.fit(values, Y)
    assert_allclose(
        search.predict(values), search.best_estimator_.predict(values)
    )


def test_a_learnt_metric_and_precomputed_distances():
    search = BandwidthSearch(regression(None, FPLSDistance())).fit(X, Y)
    assert_allclose(search.predict(NEW), search.best_estimator_.predict(NEW))
    on_curves, on_matrix = (
        BandwidthSearch(KNeighborsRegressor(metric=m))
        for m in (L2Distance(), "precomputed")
    )
    assert_allclose(
        cross_val_score(on_matrix, L2Distance().pairwise(X), Y),
        cross_val_score(on_curves, X, Y),
    )


@pytest.mark.parametrize("routed", [False, True])
def test_groups_follow_the_folds(routed):
    rows = np.arange(40).repeat(2)
    search, cv = BandwidthSearch(KNeighborsRegressor()), GroupKFold(3)
    groups = rows // 2
    with config_context(enable_metadata_routing=routed):
        result = cross_validate(
            search,
            X[rows],
            Y[rows],
            cv=cv,
            params={"groups": groups},
            return_estimator=True,
            return_indices=True,
            **({} if routed else {"groups": groups}),
        )
    for fit, train in zip(
        result["estimator"], result["indices"]["train"], strict=True
    ):
        assert_array_equal(
            fit.groups_, np.unique(groups[train], return_inverse=True)[1]
        )
        assert fit.best_params_["n_neighbors"] > 2


def test_a_pipeline_and_a_search_over_the_metric():
    model = BandwidthSearch(regression(None, DerivativeDistance()))
    pipeline = make_pipeline(BandwidthSearch(KernelSmoother()), model)
    grid = {"bandwidthsearch-2__estimator__metric__order": [0, 1, 2]}
    search = GridSearchCV(pipeline, grid, error_score="raise").fit(
        CURVES, TARGET
    )
    assert len(set(search.cv_results_["mean_test_score"])) == 3
    assert search.best_score_ > 0.3


@pytest.mark.parametrize("hat", HATS)
@pytest.mark.parametrize(
    ("curves", "options"),
    [
        (NOISY, {}),
        (NOISY, {"output_points": np.linspace(0.1, 0.9, 13)}),
        (NOISY, {"weights": 1 + T}),
        (FDataGrid([np.sin(6 * T) + 5], 850 + 200 * T), {}),
    ],
)
def test_the_best_smoother_smooths_the_same(hat, curves, options):
    search = BandwidthSearch(KernelSmoother(hat, **options))
    found, expected = (
        search.fit_transform(curves),
        search.best_estimator_.transform(curves),
    )
    assert_allclose(found.data_matrix, expected.data_matrix, atol=1e-8)
    assert_allclose(found.grid_points, expected.grid_points)
    assert not hasattr(search, "predict")
    if curves is NOISY:
        truth = np.sin(6 * found.grid_points[0])
        assert (
            np.mean((found.data_matrix[..., 0] - truth) ** 2) < 0.25 * 0.3**2
        )


@pytest.mark.parametrize("degree", [0, 1])
@pytest.mark.parametrize("selector", SELECTORS)
def test_it_is_our_smoother(selector, degree):
    hat = [NadarayaWatsonHatMatrix, LocalLinearRegressionHatMatrix][degree]
    search = BandwidthSearch(
        KernelSmoother(hat(kernel=epanechnikov)), selector=selector
    )
    ours = SelectorSmoother(bandwidth=selector, degree=degree).fit(NOISY)
    assert_allclose(
        search.fit_transform(NOISY).data_matrix,
        ours.transform(NOISY).data_matrix,
    )
    assert search.score(NOISY) == pytest.approx(ours.score(NOISY))


def test_a_point_of_weight_0_is_left_out():
    spoilt, weights = (
        NOISY.copy(data_matrix=NOISY.data_matrix.copy()),
        1.0 * (np.arange(80) != 9),
    )
    spoilt.data_matrix[:, 9] = 1000
    search = BandwidthSearch(KernelSmoother(weights=weights))
    assert_allclose(
        search.fit_transform(spoilt).data_matrix,
        search.fit_transform(NOISY).data_matrix,
    )


@pytest.mark.parametrize(
    ("estimator", "selector", "message"),
    [
        (KNeighborsRegressor(), PenalizedSelector(), "Use KNeighborsSelector"),
        (
            KernelSmoother(KNeighborsHatMatrix()),
            LeaveOneOutSelector(),
            "counts neighbours",
        ),
        (
            regression(LocalLinearRegressionHatMatrix()),
            None,
            "needs curves in a basis",
        ),
        (NearestCentroid(), None, "must be scikit-fda's KernelRegression"),
        (KernelRegression, None, "Add parentheses"),
        (KernelRegression(), LocalKNeighborsSelector, "Add parentheses"),
        (KernelRegression(), 0.5, "selector must be"),
        (KNeighborsRegressor(weights="far"), None, "weights must be"),
    ],
)
def test_pairings_without_a_meaning(estimator, selector, message):
    with pytest.raises((TypeError, ValueError), match=message):
        BandwidthSearch(estimator, selector=selector).fit(X, Y)


def test_before_fit():
    with pytest.raises(NotFittedError):
        BandwidthSearch(KernelRegression()).predict(X)
