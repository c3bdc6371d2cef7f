"""Users' own metrics and selectors, and what they declare."""

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from skfda_bandwidth import (
    AutoKernelRegressor,
    LocalLinearRegressor,
    NadarayaWatsonRegressor,
)
from skfda_bandwidth.metrics import FPCADistance, FPLSDistance, L2Distance
from skfda_bandwidth.selection import KNeighborsSelector
from skfda_bandwidth.selection._distances import DistanceRows
from tests.samples import simulate

X, Y = simulate(50)


def test_overriding_a_selectors_fit_keeps_the_blocks():
    class Logged(KNeighborsSelector):
        def fit(self, distances, y, *, kernel):
            assert isinstance(distances, DistanceRows)
            return super().fit(distances, y, kernel=kernel)

    assert_array_equal(
        NadarayaWatsonRegressor(bandwidth=Logged()).fit(X, Y).predict(X),
        NadarayaWatsonRegressor().fit(X, Y).predict(X),
    )


def test_a_declaration_does_not_pass_to_a_new_method():
    class Learning(FPCADistance):
        def fit(self, X, y=None):
            return super().fit(X, y)

    class Declared(Learning):
        uses_response = False

    class Mixin:
        def compare(self, a, b):
            return cdist(a, b, "cityblock")

    class Manhattan(Mixin, L2Distance):
        pass

    assert Learning.uses_response
    assert not Declared.uses_response
    assert not Manhattan.is_euclidean
    points = L2Distance().embed(X)
    assert_allclose(
        Manhattan().pairwise(X), cdist(points, points, "cityblock")
    )


@pytest.mark.parametrize(
    "kind", [NadarayaWatsonRegressor, LocalLinearRegressor]
)
def test_a_frozen_metric_keeps_its_fit(kind):
    metric = FPLSDistance().fit(*simulate(30, seed=1))
    model = clone(kind(metric=FrozenEstimator(metric))).fit(X, Y)
    assert_allclose(model.distances(X), metric.pairwise(X), atol=1e-12)
    auto = AutoKernelRegressor(metrics=[FrozenEstimator(metric)]).fit(X, Y)
    assert set(auto.report_["validation"]) == {"leave-one-out"}
