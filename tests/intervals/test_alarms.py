"""Alarms and intervals follow the real error, and rare classes are found."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from skfda import FDataGrid
from skfda.misc.kernels import epanechnikov
from sklearn.base import clone, is_regressor

from skfda_bandwidth import (
    AutoKernelClassifier,
    AutoKernelRegressor,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    LocalLinearClassifier,
    NadarayaWatsonClassifier,
    OutOfDomainWarning,
)
from skfda_bandwidth.datasets import load_tecator
from tests import naive
from tests.registry import ESTIMATORS
from tests.samples import real_data, simulate

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("model", [*filter(is_regressor, ESTIMATORS)])
def test_intervals_are_ranges_of_the_distribution(model):
    X, y = simulate(150, noise=0.3)
    model = clone(model).fit(X[:100], y[:100])
    assert_allclose(
        model.predict_interval(X[100:]),
        model.predict_quantiles(X[100:], [0.05, 0.95]),
    )


def test_intervals_grow_without_a_jump():
    X, y = simulate(100)
    values = X.data_matrix[..., 0]
    model = KernelRidgeRegressor().fit(values, y)
    spikes = np.outer(np.geomspace(1e-3, 1, 200), np.arange(25) == 9)
    with pytest.warns(OutOfDomainWarning):
        widths = np.diff(model.predict_interval(values[0] + spikes)).ravel()
    assert widths[-1] > np.ptp(y) > 3 * widths[0]
    assert (widths[1:] < 1.2 * widths[:-1]).all()


def test_a_coarser_grid_is_no_alarm_but_wrong_units_are():
    X, y = load_tecator(return_X_y=True)
    model = AutoKernelRegressor().fit(X[:160], y[:160, 0])
    kept = np.r_[0:100:2, 99]
    coarse = FDataGrid(X.data_matrix[160:, kept], X.grid_points[0][kept])
    assert model.score(coarse, y[160:, 0]) > 0.99
    with pytest.warns(OutOfDomainWarning, match="55 of 55"):
        model.predict(100 * X[160:])


@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("regression/corn", ["X_mp5", "X_mp6"]),
        ("transfer/wheat_idrc2016", ["X_B2", "X_B_test"]),
        ("transfer/rice_kernel_powder", ["X_powder"]),
    ],
)
def test_another_instrument_draws_a_warning(name, others):
    data = real_data(name)
    train = np.arange(len(data["X"])) % 4 != 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = AutoKernelRegressor().fit(
            data["X"][train], data["y"][train, 0]
        )
    for other in others:
        with pytest.warns(OutOfDomainWarning):
            model.predict(data[other][~train])


def with_rare_class(n, height):
    X, y = simulate(n, noise=0.3)
    is_rare = np.arange(n) % 80 == 7
    values = X.data_matrix[..., 0] + np.outer(
        is_rare, height * (np.arange(25) == 9)
    )
    return values, np.where(is_rare, 2, y > 0.3)


@pytest.mark.parametrize("kind", [AutoKernelClassifier, KernelRidgeClassifier])
@pytest.mark.slow
def test_a_clearly_marked_rare_class_is_found(kind):
    X, y = with_rare_class(3000, 0.12)
    model, new, truth = kind().fit(X[:500], y[:500]), X[500:], y[500:]
    warnings.simplefilter("ignore", OutOfDomainWarning)
    assert_allclose(model.predict_proba(new).sum(axis=1), 1)
    assert np.mean(model.predict(new)[truth == 2] == 2) > 0.8
    assert np.mean(model.predict(new)[truth < 2] == 2) < 0.005
    assert model.predict_set(new)[truth == 2, 2].mean() > 0.8


def test_sets_by_class_hold_even_an_unmarked_rare_class():
    X, y = with_rare_class(4000, 0)
    model = LocalLinearClassifier().fit(X[:1600], y[:1600])
    sets, truth = model.predict_set(X[1600:], by_class=True), y[1600:]
    assert all(sets[truth == c, c].mean() > 0.75 for c in range(3))
    assert not sets[truth == 0, 1].all()
    assert model.predict_set(X[1600:])[truth == 2, 2].mean() < 0.2


def test_a_class_that_was_never_trained_is_atypical():
    X, y = with_rare_class(1000, 0.3)
    model = AutoKernelClassifier().fit(X[y < 2][:150], y[y < 2][:150])
    assert model.typicality(X[y == 2]).max() < 0.05


def test_plain_vote_shares():
    X, y = simulate(60)
    model = NadarayaWatsonClassifier(bandwidth=0.6, calibrate=False)
    model.fit(X[:40], y[:40] > 0.3)
    votes = np.eye(2)[(y[:40] > 0.3).astype(int)]
    expected = [
        naive.estimate(d, votes, 0.6, epanechnikov)
        for d in naive.l2(X[40:], X[:40])
    ]
    assert_allclose(model.predict_proba(X[40:]), expected, atol=1e-9)
