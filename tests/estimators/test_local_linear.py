"""Local linear regression, against the normal equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from skfda.misc.kernels import epanechnikov, normal

from skfda_bandwidth import LocalLinearRegressor
from skfda_bandwidth.datasets import load_tecator
from skfda_bandwidth.metrics import DerivativeDistance, L2Distance
from tests import naive
from tests.samples import simulate

ALPHAS = [1e-6, 1e-2, 1]


def principal_scores(X, n_training, size):
    points = L2Distance().embed(X)
    points = points - points[:n_training].mean(axis=0)
    return points @ np.linalg.svd(points[:n_training])[2][:size].T


@pytest.mark.parametrize("kernel", [epanechnikov, normal])
@pytest.mark.parametrize("size", [3, 19])
def test_criterion_and_predictions(kernel, size):
    X, y = simulate(25)
    D, scores = naive.l2(X, X), principal_scores(X, 20, size)

    def estimate(i, k, alpha):
        rows = [j for j in range(20) if j != i]
        return naive.local_linear(
            scores[i], D[i, rows], scores[rows], y[rows], k, alpha, kernel
        )

    model = LocalLinearRegressor(
        kernel=kernel,
        n_neighbors=[5, 12, "all"],
        alpha=ALPHAS,
        n_components=size,
    ).fit(X[:20], y[:20])
    expected = [
        [
            np.mean([(y[i] - estimate(i, k, a)) ** 2 for i in range(20)])
            for a in ALPHAS
        ]
        for k in (5, 12, None)
    ]
    assert_allclose(model.criterion_, expected, rtol=1e-6)
    chosen = model.criterion_.loc[model.n_neighbors_, model.alpha_]
    assert chosen == model.criterion_.min(axis=None)
    for k in 5, None:
        model.set_params(n_neighbors=k or "all", alpha=1e-3).fit(
            X[:20], y[:20]
        )
        expected = [estimate(i, k, 1e-3) for i in range(20, 25)]
        assert_allclose(model.predict(X[20:]), expected, rtol=1e-7)


@pytest.mark.filterwarnings("ignore::skfda_bandwidth.GrossErrorWarning")
def test_an_outlier_does_not_break_the_leave_one_out_shortcut():
    X, y = simulate(12)
    X.data_matrix[0] *= 3000
    scores = principal_scores(X, 12, 3)
    errors = []
    for i in range(12):
        rest = np.arange(12) != i
        found = naive.local_linear(
            scores[i], y[rest], scores[rest], y[rest], None, 1e-7, None
        )
        errors.append((y[i] - found) ** 2)
    model = LocalLinearRegressor(
        n_neighbors="all", alpha=1e-7, n_components=3, drop_gross_errors=False
    )
    assert_allclose(model.fit(X, y).criterion_, np.mean(errors), rtol=1e-4)


def test_linear_responses_are_recovered_beyond_their_range():
    X = simulate(60)[0].data_matrix[..., 0]
    slopes = np.random.default_rng(0).normal(size=(25, 2))
    model = LocalLinearRegressor().fit(X, X @ slopes)
    far = X.mean(axis=0) + 5 * (X[:5] - X.mean(axis=0))
    assert_allclose(model.predict(far), far @ slopes, atol=0.02)


def test_tecator():
    X, y = load_tecator(return_X_y=True)
    model = LocalLinearRegressor(metric=DerivativeDistance(order=2))
    found = model.fit(X[:160], y[:160, 0]).predict(X[160:])
    assert np.mean((found - y[160:, 0]) ** 2) < 0.4
