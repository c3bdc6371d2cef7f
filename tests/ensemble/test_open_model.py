"""The automatic model is made of public parts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import skfda_bandwidth
from skfda_bandwidth import AutoKernelClassifier, AutoKernelRegressor
from skfda_bandwidth.metrics import FPCADistance, L2Distance
from tests.samples import mixed_frame, simulate

X, TARGET = simulate(70)
FRAME, FRAME_TARGET = mixed_frame(70)
CASES = [
    (AutoKernelRegressor(), X, TARGET),
    (AutoKernelClassifier(), X, TARGET > 0.3),
    (AutoKernelRegressor(), FRAME, FRAME_TARGET),
    (AutoKernelClassifier(), FRAME, FRAME_TARGET > 0.8),
]


def output(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("scored", [30, 1000])
@pytest.mark.parametrize(("model", "X", "y"), CASES)
def test_users_can_rebuild_it(model, X, y, scored, monkeypatch):
    for module in (
        "_dependence.training",
        "_ensemble.candidates",
    ):
        monkeypatch.setattr(f"skfda_bandwidth.{module}.SCORED_CURVES", scored)
    X, y, new = X[:60], y[:60], X[60:]
    model = clone(model).fit(X, y)
    expected = output(model, new)
    refits = [clone(each).fit(X, y) for each in model.estimators_]
    for members in model.estimators_, refits:
        parts = [output(each, new) for each in members]
        assert_allclose(
            np.tensordot(model.weights_, parts, 1), expected, atol=1e-9
        )
    again = clone(model).set_params(metrics=model.metrics_).fit(X, y)
    assert_allclose(output(again, new), expected, atol=1e-12)
    for each in model.estimators_:
        assert type(each).__name__ in skfda_bandwidth.__all__
        assert type(each.metric).__name__ in skfda_bandwidth.metrics.__all__


def test_extra_metrics_join_the_bank():
    bank = AutoKernelRegressor().fit(X, TARGET).metrics_
    extra = {"pca": FPCADistance(), "L2": L2Distance(intervals=[(0, 0.5)])}
    model = AutoKernelRegressor(extra_metrics=extra).fit(X, TARGET)
    assert list(model.metrics_) == [*bank, "pca", "L2 [extra]"]
    assert set(model.report_["metric"]) == set(model.metrics_)
