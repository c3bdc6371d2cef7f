"""Learnt weights for the bands of the domain."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from skfda import FDataGrid

from skfda_bandwidth import (
    AutoKernelRegressor,
    KernelRidgeRegressor,
    WeightsDisplay,
)
from skfda_bandwidth.kernels import matern
from skfda_bandwidth.metrics import (
    BandWeightedDistance,
    DerivativeDistance,
    L2Distance,
    SpectrumDistance,
)
from skfda_bandwidth.metrics._band_weighted import neg_log_posterior
from tests.samples import simulate


def bumps(n, seed=0):
    rng, t = np.random.default_rng(seed), np.linspace(1000, 2000, 200)
    heights = rng.uniform(-1.5, 1.5, (n, 20))
    shapes = np.exp(-(((t - np.arange(1025, 2000, 50)[:, None]) / 15) ** 2))
    y = np.sin(2 * heights[:, 7]) + rng.normal(0, 0.1, n)
    return FDataGrid(heights @ shapes, t), y


def test_the_posterior_and_its_gradient():
    rng = np.random.default_rng(0)
    parts, y = rng.normal(size=(3, 15, 2)), rng.normal(size=(15, 2))
    logs, noise = rng.normal(size=7), rng.uniform(0.5, 2, 15)
    arguments = (parts @ parts.mT)[:, np.tri(15, dtype=bool)], y, noise
    a, c, g, s = np.exp(logs[:4])
    points = np.hstack(list(parts * np.exp(logs[4:] / 2)[:, None, None]))
    K = a * points @ points.T + 4 * c * matern(
        cdist(points, points) * (3 * g) ** 0.5
    )
    likelihood = (
        stats.multivariate_normal(cov=K + 1 + s * np.diag(noise))
        .logpdf(y.T)
        .sum()
    )
    value, gradient = neg_log_posterior(logs, *arguments)
    prior = logs[4:] @ logs[4:] / 8 + np.sum((logs[:3] - [0, 0, -2]) ** 2) / 32
    assert_allclose(value, prior - likelihood - 15 * np.log(2 * np.pi))
    numeric = approx_fprime(
        logs, lambda t: neg_log_posterior(t, *arguments)[0]
    )
    assert_allclose(gradient, numeric, atol=1e-4)


def test_the_distance_follows_its_formula():
    X, y = bumps(40)
    metric = BandWeightedDistance(n_bands=4).fit(X, y)
    parts = np.split(L2Distance().embed(X), 4, axis=1)
    variances = np.array([part.var(axis=0).sum() for part in parts])
    factors = metric.weights_ / np.sqrt(variances * variances.mean()) / 4
    squares = [cdist(part, part, "sqeuclidean") for part in parts]
    assert_allclose(metric.pairwise(X) ** 2, np.tensordot(factors, squares, 1))


@pytest.mark.parametrize("inner", [None, DerivativeDistance(n_knots=60)])
@pytest.mark.parametrize("scans", [1, 3])
def test_the_band_that_matters_gets_the_weight(inner, scans):
    (X, y), (new, truth) = bumps(100), bumps(200, seed=1)
    X, y = X[np.repeat(range(100), scans)], y.repeat(scans)
    X.data_matrix += np.random.default_rng(0).normal(
        0, 0.01, X.data_matrix.shape
    )
    model = KernelRidgeRegressor(
        metric=BandWeightedDistance(metric=inner)
    ).fit(X, y)
    assert 1375 in model.metric_.weights_.idxmax()
    assert np.mean((model.predict(new) - truth) ** 2) < 0.03
    bars = WeightsDisplay.from_estimator(model).ax_.patches
    assert (bars[0].get_x(), len(bars)) == (1000, 20)
    plt.close("all")


def test_the_automatic_model_finds_it_but_gains_nothing_on_noise():
    (X, y), (new, truth) = bumps(100), bumps(200, seed=1)
    assert (
        np.mean((AutoKernelRegressor().fit(X, y).predict(new) - truth) ** 2)
        < 0.05
    )
    noise = np.random.default_rng(1).normal(size=40)
    report = AutoKernelRegressor().fit(X[:40], noise).report_
    assert (
        report.query("fit == 'kernel ridge'")["error"].min()
        > 0.8 * noise.var()
    )


def test_standardized_l2_is_the_standard_normal_variate():
    X, _ = simulate(5, m=500)
    values = X.data_matrix[..., 0]
    scores = stats.zscore(values, axis=1) / 500**0.5
    found = L2Distance(standardize=True).pairwise(
        values * [[1], [2], [3], [4], [5]] + 7
    )
    assert_allclose(found, cdist(scores, scores), atol=0.01)


def test_only_metrics_along_the_domain_have_bands():
    with pytest.raises(TypeError, match="L2Distance or a DerivativeDistance"):
        BandWeightedDistance(metric=SpectrumDistance()).fit(*bumps(20))
