"""The selectors' errors on fresh data, under scikit-fda's own defaults."""

import numpy as np
import pandas as pd
import pytest
from skfda import FDataGrid
from skfda.datasets import make_sinusoidal_process
from skfda.misc.hat_matrix import (
    KNeighborsHatMatrix,
    LocalLinearRegressionHatMatrix,
    NadarayaWatsonHatMatrix,
)
from skfda.misc.kernels import epanechnikov, normal
from skfda.ml.classification import RadiusNeighborsClassifier
from skfda.ml.regression import KernelRegression
from skfda.preprocessing.smoothing import KernelSmoother
from skfda.representation.basis import FourierBasis
from sklearn.model_selection import GridSearchCV, train_test_split

from examples.benchmarks.stock_estimators import (
    SELECTORS,
    classification,
    noisy_curves,
    regression,
    smoothing,
)
from skfda_bandwidth import BandwidthSearch, LocalLinearRegressor
from skfda_bandwidth.datasets import load_tecator
from skfda_bandwidth.kernels import exponential, matern
from skfda_bandwidth.metrics import DerivativeDistance
from tests.samples import real_data, simulate

pytestmark = pytest.mark.filterwarnings(
    "ignore::skfda_bandwidth.EmptyNeighborhoodWarning"
)
SPECTRA, CONTENTS = load_tecator(return_X_y=True)
FAT = CONTENTS[:, 0]
QUICK = ["normal", "exponential", "epanechnikov", "cosine"]


def test_regression_is_near_the_best_in_hindsight():
    X, y = simulate(240, noise=0.3)
    table = pd.DataFrame(regression(X, y, np.arange(240) >= 120, QUICK))
    assert table.count().sum() == 148
    assert table.max(axis=None) < 1.5


def test_classification_is_near_the_best_in_hindsight():
    X, y = simulate(400, noise=0.3)
    table = pd.DataFrame(classification(X, y > 0.3, np.arange(400) >= 200))
    assert table.max(axis=None) < 1.5


@pytest.mark.parametrize("shared", [1, 2])
def test_smoothing_is_near_the_best_in_hindsight(shared):
    curves = noisy_curves("peaks", 0.3, shared)
    table = pd.DataFrame(smoothing(*curves, QUICK))
    assert table.loc["Leave-one-out"].max() < 1.4
    assert table.max(axis=None) < 2.5


@pytest.mark.parametrize("kernel", [normal, exponential, matern])
@pytest.mark.parametrize("selector", SELECTORS.values())
def test_no_kernel_costs_a_selector_much(selector, kernel):
    def error(kernel, order, y):
        theirs = KernelRegression(
            kernel_estimator=NadarayaWatsonHatMatrix(kernel=kernel),
            metric=DerivativeDistance(order=order),
        )
        search = BandwidthSearch(theirs, selector=selector)
        found = search.fit(SPECTRA[:160], y[:160]).predict(SPECTRA[160:])
        return np.mean((found - y[160:]) ** 2)

    ratios = [
        error(kernel, order, y) / error(epanechnikov, order, y)
        for order in (1, 2)
        for y in CONTENTS.T
    ]
    assert np.exp(np.log(ratios).mean()) < 1.25


def test_nor_our_local_linear_fit():
    X, y = simulate(400, noise=0.02)
    errors = [
        1
        - LocalLinearRegressor(kernel=k)
        .fit(X[:200], y[:200])
        .score(X[200:], y[200:])
        for k in (normal, epanechnikov)
    ]
    assert errors[0] < 1.2 * errors[1]


@pytest.mark.slow
@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("hat", ["neighbours", "mean", "line"])
def test_it_can_replace_the_grid_searches_of_their_gallery(hat, order):
    X = SPECTRA.derivative() if order else SPECTRA
    kind, name, values = {
        "neighbours": (KNeighborsHatMatrix, "n_neighbors", range(1, 30)),
        "mean": (
            NadarayaWatsonHatMatrix,
            "bandwidth",
            np.geomspace(1e-3, 1, 30),
        ),
        "line": (
            LocalLinearRegressionHatMatrix,
            "bandwidth",
            np.geomspace(2, 10, 10) / 100**order,
        ),
    }[hat]
    X = X.to_basis(FourierBasis(n_basis=10)) if hat == "line" else X
    known, new, y, truth = train_test_split(
        X, FAT, test_size=0.2, random_state=1
    )
    theirs = KernelRegression(kernel_estimator=kind())
    grid = GridSearchCV(theirs, {f"kernel_estimator__{name}": values})
    search = BandwidthSearch(theirs).fit(known, y)
    score = search.score(new, truth)
    assert score > grid.fit(known, y).score(new, truth) - 0.05
    assert search.best_estimator_.score(new, truth) == pytest.approx(
        score, abs=0.01
    )


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("seed", range(4))
def test_of_tied_radii_the_widest_wins(seed, weights):
    first, second = (
        make_sinusoidal_process(
            30,
            error_std=0,
            phase_std=0.3,
            phase_mean=mean,
            random_state=seed + k,
        )
        for k, mean in ((0, 0), (10, 2.8))
    )
    X, y = first.concatenate(second), np.repeat([0, 1], 30)
    is_known = np.arange(60) % 3 > 0
    theirs = RadiusNeighborsClassifier(weights=weights, outlier_label=2)
    search = BandwidthSearch(theirs).fit(X[is_known], y[is_known])
    assert search.best_estimator_.score(X[~is_known], y[~is_known]) >= 0.95


@pytest.mark.parametrize(
    "hat", [None, KNeighborsHatMatrix(), LocalLinearRegressionHatMatrix()]
)
def test_phonemes_are_smoothed(hat):
    data = real_data("phoneme")
    X = FDataGrid(data["X"][:300], data["grid"])
    smooth = BandwidthSearch(KernelSmoother(hat)).fit_transform(X)
    before, after = (np.diff(c.data_matrix, axis=1).std() for c in (X, smooth))
    assert after < before / 3
