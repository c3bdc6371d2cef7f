"""A part that is scaled by its spread tells rounding from signal."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from skfda import FDataGrid
from skfda.representation.basis import BSplineBasis
from sklearn.base import clone

from skfda_bandwidth import AutoKernelRegressor, PartiallyLinearRegressor
from skfda_bandwidth.metrics import (
    BandWeightedDistance,
    CallableDistance,
    DerivativeDistance,
    EuclideanSumDistance,
    FPCADistance,
    FPLSDistance,
    JointDistance,
    L2Distance,
    MultiViewDistance,
    PatternDistance,
    WassersteinDistance,
    WeightedSumDistance,
)

T = np.linspace(0, 1, 40)
A, B = np.random.default_rng(0).normal(size=(2, 30, 1))
Y = (A + B).ravel()
LINES = FDataGrid(A + B * T, T)
SECOND = DerivativeDistance(order=2)
every_sum = pytest.mark.parametrize(
    "total",
    [EuclideanSumDistance(), WeightedSumDistance(weights=[1, 1])],
)


def blurred(values):
    """Return the values with other last digits."""
    shares = np.random.default_rng(0).uniform(1, 9, np.shape(values))
    found = values + shares - shares
    assert (found != values).any()
    return found


def distances(metric, X):
    return clone(metric).fit(X, Y).pairwise(X)


def views_tried(X):
    return set(AutoKernelRegressor().fit(X, Y).report_["metric"])


@pytest.mark.parametrize(
    ("metric", "X"),
    [
        (SECOND, LINES),
        (SECOND, LINES * 1e-12),
        (SECOND, LINES + 1e8),
        (SECOND, LINES.to_basis(BSplineBasis(n_basis=8))),
        (DerivativeDistance(), FDataGrid(A + np.sin(6 * T), T)),
        (WassersteinDistance(of="values", p=2, order=2), LINES),
        (L2Distance(standardize=True), FDataGrid(A + np.exp(B) * T, T)),
    ],
)
def test_a_view_of_rounding_adds_nothing(metric, X):
    plain = distances(JointDistance(metrics=[L2Distance()]), X)
    joint = JointDistance(metrics=[L2Distance(), metric])
    assert_allclose(distances(joint, X), plain, atol=1e-9)
    for total in EuclideanSumDistance, WeightedSumDistance:
        assert not distances(total(metrics=metric), X).any()


@pytest.mark.parametrize(
    "metric",
    [
        BandWeightedDistance(whiten=True),
        MultiViewDistance(),
        FPCADistance(),
        FPLSDistance(),
        JointDistance(),
    ],
)
def test_curves_that_are_equal_but_for_rounding_are_equal(metric):
    X = blurred(np.tile(2 + np.sin(6 * T), (30, 1)))
    assert not distances(metric, X).any()


@every_sum
def test_a_number_that_is_constant_but_for_rounding_is_constant(total):
    exact = pd.DataFrame({"dose": Y, "batch": 0.3})
    frame = exact.assign(batch=blurred(exact["batch"]))
    assert_allclose(distances(total, frame), distances(total, exact))


def test_such_a_number_has_no_coefficient():
    frame = pd.DataFrame({"x": LINES, "batch": blurred(np.full(30, 0.3))})
    with pytest.raises(ValueError, match="'batch' is constant"):
        PartiallyLinearRegressor().fit(frame, Y)


@pytest.mark.parametrize(
    "metric", [MultiViewDistance(), PatternDistance(pooling="rich")]
)
def test_an_offset_gives_straight_curves_no_shape(metric):
    expected = distances(metric, LINES)
    found = distances(metric, LINES + 1e8)
    assert_allclose(found, expected, atol=1e-4 * expected.max())


@pytest.mark.parametrize(
    ("n_points", "order", "offset", "unit"),
    [
        (40, 0, 1e12, 1),
        (40, 2, 1, 1e-9),
        (40, 2, 0, 1e-12),
        (40, 2, 0, 1e-100),
        (2000, 2, 1e8, 1),
        (2000, 4, 0, 1),
    ],
)
def test_a_faint_signal_keeps_its_view(n_points, order, offset, unit):
    t = np.linspace(0, 1, n_points)
    X = FDataGrid(offset + unit * A * np.sin(6 * t), t)
    view = DerivativeDistance(order=order, n_knots=min(n_points // 4, 150))
    found = distances(JointDistance(metrics=[view]), X)
    assert_allclose(found, np.abs(A - A.T) / A.std(), atol=1e-2)


@pytest.mark.parametrize("row", range(0, 30, 6))
def test_one_bent_curve_keeps_the_view(row):
    X = LINES.copy(data_matrix=LINES.data_matrix.copy())
    X.data_matrix[row, :, 0] += 1e-6 * T**2
    found = distances(JointDistance(metrics=[SECOND]), X)
    assert found[row, row + 1] == pytest.approx(30 / 29**0.5, rel=1e-4)


def test_a_huge_flat_curve_hides_no_signal():
    values = A * np.sin(6 * T)
    values[0] = 1e30
    found = distances(JointDistance(metrics=[SECOND]), values)[1:, 1:]
    expected = np.abs(A - A.T)[1:, 1:]
    assert_allclose(found / found.max(), expected / expected.max(), atol=1e-9)


def test_a_metric_that_counts_mismatches_keeps_its_weight():
    mismatch = CallableDistance(function=lambda x, z: np.mean(x != z))
    frame = pd.DataFrame({"code": np.arange(30.0) % 3 + 1})
    total = WeightedSumDistance(metrics={"code": mismatch}, weights=[1])
    assert_allclose(distances(total, frame)[0, :4], [0, 1.45, 1.45, 0])


def test_the_automatic_model_tries_only_views_that_see_something():
    bent = FDataGrid(A + B * T + 1e-7 * A * np.sin(6 * T), T)
    lost = views_tried(bent) - views_tried(LINES)
    assert lost == {
        "derivative 1, normalized",
        "derivative 1, normalized, autoscaled",
        "derivative 2",
        "derivative 2, normalized",
    }


def test_the_automatic_model_predicts_the_mean_of_equal_curves():
    X = blurred(np.tile(2 + np.sin(6 * T), (30, 1)))
    assert_allclose(AutoKernelRegressor().fit(X, Y).predict(X), Y.mean())
