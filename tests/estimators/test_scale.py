"""Work that is shared or put off gives the results of work that is not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from skfda_bandwidth import (
    AutoKernelClassifier,
    AutoKernelRegressor,
    KernelRidgeRegressor,
    LocalLinearRegressor,
    SelectorSmoother,
)
from skfda_bandwidth._smoothers import base, embedding
from skfda_bandwidth.metrics import PatternDistance
from skfda_bandwidth.metrics.shapes import _features
from tests.samples import simulate

X, Y = simulate(90)


@pytest.mark.parametrize(
    ("model", "n_targets"),
    [
        (KernelRidgeRegressor(), 12),
        (KernelRidgeRegressor(max_landmarks=40), 12),
        (LocalLinearRegressor(), 12),
        (AutoKernelRegressor(), 4),
    ],
)
def test_each_target_is_fitted_as_if_alone(model, n_targets, monkeypatch):
    monkeypatch.setattr(base, "_TARGETS_AT_ONCE", 5)
    noise = np.random.default_rng(0).normal(size=(90, n_targets))
    y = Y[:, np.newaxis] + noise * np.geomspace(0.01, 10, n_targets)
    y[3, 1] = np.nan
    together = clone(model).fit(X[:80], y[:80]).predict(X[80:])
    alone = [
        clone(model).fit(X[:80], t[:80], np.isfinite(t[:80])).predict(X[80:])
        for t in y.T
    ]
    assert_allclose(together.T, alone, atol=1e-7)


def test_curves_embedded_on_demand(monkeypatch):
    model = KernelRidgeRegressor(max_landmarks=20)
    expected = clone(model).fit(X, Y).diagnose()["predicted"]
    monkeypatch.setattr(embedding, "_BATCH_CURVES", 30)
    assert_allclose(model.fit(X, Y).diagnose()["predicted"], expected)


def test_windows_that_skip_points_still_find_a_shape(monkeypatch):
    monkeypatch.setattr(_features, "_PLACES", 30)
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    u = (np.linspace(0, 1, 200) - rng.uniform(0.15, 0.85, (80, 1))) / 0.03
    curves = np.exp(-(u**2)) * np.where(labels[:, None], u, -u)
    curves += rng.normal(0, 0.05, curves.shape)
    for metrics in None, PatternDistance():
        model = AutoKernelClassifier(metrics=metrics).fit(
            curves[:30], labels[:30]
        )
        assert model.score(curves[30:], labels[30:]) > 0.9


@pytest.mark.parametrize("degree", [0, 2])
def test_smoothing_by_stretches_is_the_hat_matrix(degree):
    curves = simulate(3, m=700)[0]
    smoother = SelectorSmoother(bandwidth=0.02, degree=degree).fit(curves)
    assert_allclose(
        smoother.transform(curves).data_matrix,
        smoother.hat_matrix() @ curves.data_matrix,
        atol=1e-10,
    )
