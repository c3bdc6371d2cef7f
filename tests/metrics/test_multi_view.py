"""The distance that is learnt over all views, and the fit with its kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.signal import savgol_filter
from scipy.spatial.distance import cdist

from skfda_bandwidth import AutoKernelRegressor, KernelRidgeRegressor
from skfda_bandwidth._numerics.likelihood import START
from skfda_bandwidth.metrics import MultiViewDistance
from skfda_bandwidth.metrics._multi_view import loss_gradient, weight_design
from skfda_bandwidth.metrics._views import views_on
from tests.metrics.test_bands import bumps
from tests.samples import simulate

LEARNT = {"metric": MultiViewDistance(), "bandwidth": "learnt"}


def test_the_views_are_the_usual_pretreatments():
    X = np.random.default_rng(0).normal(size=(3, 61)).cumsum(axis=1)
    views = views_on(61, 1)
    columns = views.of(X[..., np.newaxis])
    assert len(views.names) == 16
    for number, name in enumerate(views.names):
        own = views.part_of_column == number
        expected = stats.zscore(X, axis=1) if "standardized" in name else X
        if name.startswith("derivative"):
            _, order, _, width = name.split()[:4]
            expected = savgol_filter(expected, int(width), 2, int(order))
        expected = expected[:, (60 * views.places[own]).round().astype(int)]
        if "normalized" in name:
            expected = expected / np.linalg.norm(expected, axis=1)[:, None]
        found = columns[:, own]
        assert_allclose(
            found / found.std(), expected / expected.std(), atol=1e-9
        )


def test_the_gradient_is_that_of_the_likelihood():
    rng, views = np.random.default_rng(0), views_on(12, 2)
    design, points = (
        weight_design(12, 2),
        views.of(rng.normal(size=(9, 12, 2))),
    )
    y, noise, shares = (
        rng.normal(size=(9, 1)),
        rng.uniform(1, 2, 9),
        points.var(0),
    )

    def loss(logs):
        (a, c, g, s), weights = np.exp(logs[:4]), np.exp(design @ logs[4:])
        z = points * np.sqrt(weights / (weights @ shares))
        r = (3 * g) ** 0.5 * cdist(z, z)
        K = a * z @ z.T + c * (1 + r) * np.exp(-r) + 1 + s * np.diag(noise)
        prior = np.sum((logs - np.resize(START, len(logs)))[:3] ** 2) / 32
        return prior - stats.multivariate_normal(cov=K).logpdf(y[:, 0])

    logs = rng.normal(0, 0.3, 4 + design.shape[1])
    gradient, _ = loss_gradient(logs, design, shares, points, y, noise)
    assert_allclose(gradient, approx_fprime(logs, loss, 1e-6), atol=1e-4)


def test_the_learnt_fit_is_the_mean_of_a_gaussian_process():
    X, y = simulate(70)
    model = KernelRidgeRegressor(**LEARNT).fit(X[:60], y[:60])
    z, kernel = model.metric_.embed(X), model.metric_.covariance_
    r = cdist(z, z[:60])
    K = kernel.linear * z @ z[:60].T + kernel.smooth * (1 + r) * np.exp(-r)
    system = np.pad(K[:60] + np.eye(60), (0, 1), constant_values=1)
    system[-1, -1] = 0  # The intercept is free.
    *slopes, level = np.linalg.solve(system, np.append(y[:60], 0))
    assert_allclose(model.predict(X[60:]), K[60:] @ slopes + level, atol=1e-7)


@pytest.mark.parametrize("landmarks", [60, 1500])
def test_it_finds_the_band_that_matters(landmarks):
    (X, y), (new, truth) = bumps(120), bumps(200, seed=1)
    model = KernelRidgeRegressor(**LEARNT, max_landmarks=landmarks).fit(X, y)
    assert np.mean((model.predict(new) - truth) ** 2) < 0.06
    assert model.metric_.weights_.sum() == pytest.approx(1)


def test_an_idle_coordinate_costs_little():
    (X, y), idle = simulate(500), simulate(500, seed=1)[0].data_matrix
    errors = []
    for values in X.data_matrix, np.dstack([X.data_matrix, 100 * idle]):
        model = AutoKernelRegressor().fit(values[:120], y[:120])
        errors.append(1 - model.score(values[120:], y[120:]))
    assert errors[1] < 1.3 * errors[0]


def test_only_a_metric_with_a_kernel_can_give_one():
    with pytest.raises(ValueError, match="metric=MultiViewDistance"):
        KernelRidgeRegressor(bandwidth="learnt").fit(*simulate(20))
