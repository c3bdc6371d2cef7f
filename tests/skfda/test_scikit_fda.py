"""Our metrics and selectors inside scikit-fda's own estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skfda import FDataGrid
from skfda.exploratory.depth import DistanceBasedDepth
from skfda.exploratory.outliers import LocalOutlierFactor
from skfda.misc.hat_matrix import NadarayaWatsonHatMatrix
from skfda.misc.kernels import epanechnikov
from skfda.misc.metrics import l2_distance
from skfda.ml.classification import (
    KNeighborsClassifier,
    NearestCentroid,
    RadiusNeighborsClassifier,
)
from skfda.ml.clustering import AgglomerativeClustering, KMeans
from skfda.ml.regression import KernelRegression, KNeighborsRegressor
from skfda.preprocessing.smoothing import KernelSmoother
from skfda.representation.basis import BSplineBasis
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_score

from skfda_bandwidth import (
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
    SelectorHatMatrix,
)
from skfda_bandwidth.metrics import (
    DerivativeDistance,
    FPLSDistance,
    HausdorffDistance,
    L2Distance,
    WassersteinDistance,
    WeightedSumDistance,
)
from skfda_bandwidth.selection import LeaveOneOutSelector
from tests.registry import SELECTORS
from tests.samples import mixed_frame, simulate

METRICS = [
    L2Distance(),
    DerivativeDistance(),
    HausdorffDistance(),
    HausdorffDistance(time_scale=0),
    WassersteinDistance(),
    WassersteinDistance(of="density"),
]


def two_groups(form="grid"):
    t = np.linspace(0, 1, 30)
    labels = np.arange(24) % 2
    slopes = 3 * labels + np.random.default_rng(0).normal(0, 0.1, 24)
    X = FDataGrid(2 + slopes[:, None] * t**2, t)
    return X if form == "grid" else X.to_basis(BSplineBasis(n_basis=5)), labels


@pytest.mark.parametrize("form", ["grid", "basis"])
@pytest.mark.parametrize("metric", METRICS)
def test_metrics_in_unmodified_estimators(metric, form):
    X, labels = two_groups(form)
    radius = metric(X[0], X[1]).item() / 2
    hat = NadarayaWatsonHatMatrix(bandwidth=radius, kernel=epanechnikov)
    for model in [
        KernelRegression(kernel_estimator=hat, metric=metric),
        KNeighborsClassifier(metric=metric),
        KNeighborsRegressor(metric=metric),
        RadiusNeighborsClassifier(radius=radius, metric=metric),
        NearestCentroid(metric=metric),
    ]:
        found = model.fit(X[:18], labels[:18]).predict(X[18:])
        assert_allclose(found, labels[18:])

    clusterers = [AgglomerativeClustering(2, metric=metric, linkage="average")]
    if form == "grid":  # scikit-fda's KMeans takes nothing else.
        clusterers.append(KMeans(n_clusters=2, metric=metric))
    for model in clusterers:
        assert adjusted_rand_score(model.fit_predict(X), labels) == 1

    with_outlier = X[[1, *range(0, 24, 2)]]
    detector = LocalOutlierFactor(n_neighbors=5, metric=metric)
    assert detector.fit_predict(with_outlier)[0] == -1
    assert DistanceBasedDepth(metric)(with_outlier).argmin() == 0


@pytest.mark.filterwarnings("ignore::skfda_bandwidth.EmptyNeighborhoodWarning")
@pytest.mark.parametrize("bandwidth", [None, 0.4, *SELECTORS])
@pytest.mark.parametrize("metric", [l2_distance, DerivativeDistance()])
def test_hat_matrix_equals_our_regressor(bandwidth, metric):
    X, y = simulate(50)
    hat = SelectorHatMatrix(bandwidth=bandwidth, metric=metric)
    theirs = KernelRegression(kernel_estimator=hat, metric=metric)
    ours = NadarayaWatsonRegressor(bandwidth=bandwidth, metric=metric)
    for target in y[:40], -(y[:40] ** 2):  # The second finds no stale state.
        assert_allclose(
            theirs.fit(X[:40], target).predict(X[40:]),
            ours.fit(X[:40], target).predict(X[40:]),
        )


def test_hat_matrix_under_cross_validation_and_curve_responses():
    X, y = simulate(50)
    theirs = KernelRegression(kernel_estimator=SelectorHatMatrix())
    ours = NadarayaWatsonRegressor(metric=l2_distance)
    assert_allclose(cross_val_score(theirs, X, y), cross_val_score(ours, X, y))
    assert_allclose(
        theirs.fit(X, X * 2).predict(X).data_matrix,
        ours.fit(X, X * 2).predict(X).data_matrix,
    )


def test_hat_matrix_refuses_what_it_cannot_honour():
    X, y = simulate()
    model = KernelRegression(
        kernel_estimator=SelectorHatMatrix(), metric=DerivativeDistance()
    )
    with pytest.raises(ValueError, match="same metric"):
        model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match="SelectorSmoother"):
        KernelSmoother(SelectorHatMatrix()).fit(X)


def test_a_selection_drives_the_neighbour_classifiers():
    X, y = simulate(150)
    labels, metric = y > 0.3, DerivativeDistance()
    ours = NadarayaWatsonClassifier(metric=metric).fit(X[:120], labels[:120])
    by_count = KNeighborsClassifier(
        n_neighbors=ours.selector_.n_neighbors_, metric=metric
    )
    ours.set_params(bandwidth=LeaveOneOutSelector()).fit(X[:120], labels[:120])
    by_radius = RadiusNeighborsClassifier(
        radius=ours.selector_.bandwidth_,
        metric=metric,
        outlier_label="most_frequent",
    )
    for model in by_count, by_radius:
        assert (
            model.fit(X[:120], labels[:120]).score(X[120:], labels[120:]) > 0.8
        )


def test_given_weights_in_scikit_fdas_estimators():
    frame, y = mixed_frame()
    metric = WeightedSumDistance(weights=[1, 2, 1, 0, 0])
    hat = SelectorHatMatrix(metric=metric)
    theirs = KernelRegression(kernel_estimator=hat, metric=metric)
    ours = NadarayaWatsonRegressor(metric=metric)
    assert_allclose(
        theirs.fit(frame[:50], y[:50]).predict(frame[50:]),
        ours.fit(frame[:50], y[:50]).predict(frame[50:]),
    )
    X, labels = two_groups()
    X = X.concatenate(X * 1000, as_coordinates=True)
    metric = WeightedSumDistance(weights=[1, 2])
    found = KNeighborsClassifier(metric=metric).fit(X, labels).predict(X)
    assert_array_equal(found, labels)
    found = KMeans(n_clusters=2, metric=metric.fit(X)).fit_predict(X)
    assert adjusted_rand_score(found, labels) == 1


@pytest.mark.parametrize("kind", [FPLSDistance, WeightedSumDistance])
def test_neighbours_keep_what_a_metric_learnt_from_y(kind):
    X, y = simulate()
    metric = kind().fit(X, y)
    before = metric.pairwise(X)
    KNeighborsRegressor(metric=metric).fit(X[:30], y[:30])
    assert_array_equal(metric.pairwise(X), before)
