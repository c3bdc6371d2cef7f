"""Conformal prediction intervals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_regressor

from skfda_bandwidth import NadarayaWatsonRegressor
from skfda_bandwidth.metrics import FPLSDistance
from tests.registry import ESTIMATORS, SELECTORS
from tests.samples import simulate

pytestmark = pytest.mark.filterwarnings(
    "ignore::skfda_bandwidth.EmptyNeighborhoodWarning"
)


def coverage(bounds, y):
    return np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1]))


@pytest.mark.parametrize("varying", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        *filter(is_regressor, ESTIMATORS),
        *(NadarayaWatsonRegressor(bandwidth=s) for s in SELECTORS),
    ],
)
@pytest.mark.slow
def test_coverage(model, varying):
    X, y = simulate(2800, noise=0)
    noisy = X.data_matrix[:, 6, 0] > 4
    spread = np.where(noisy, 1, 0.2) if varying else 0.5
    y += spread * np.random.default_rng(1).normal(size=len(y))
    bounds = clone(model).fit(X[:800], y[:800]).predict_interval(X[800:])
    assert 0.87 < coverage(bounds, y[800:]) < 0.93
    widths, noisy = np.diff(bounds).ravel(), noisy[800:]
    assert (widths[noisy].mean() > 2 * widths[~noisy].mean()) == varying


def test_a_metric_that_saw_y_still_covers():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1200, 300)), rng.normal(size=1200)
    model = NadarayaWatsonRegressor(metric=FPLSDistance()).fit(
        X[:200], y[:200]
    )
    assert coverage(model.predict_interval(X[200:]), y[200:]) > 0.83


def test_several_targets_have_their_own_widths():
    X, y = simulate(100)
    model = NadarayaWatsonRegressor()
    single = model.fit(X, y).predict_interval(X, 0.8)
    both = model.fit(X, np.column_stack([y, 100 * y])).predict_interval(X, 0.8)
    assert_allclose(both, np.stack([single, 100 * single], axis=1))


def test_the_fewest_curves_for_a_level():
    X, y = simulate(9)
    model = NadarayaWatsonRegressor()
    assert np.isfinite(model.fit(X, y).predict_interval(X)).all()
    with pytest.warns(UserWarning, match="at least 9 training curves"):
        bounds = model.fit(X[:8], y[:8]).predict_interval(X)
    assert (bounds == [-np.inf, np.inf]).all()
