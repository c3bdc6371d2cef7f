"""The test of no effect."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from skfda import FDataGrid
from sklearn.base import is_classifier

from skfda_bandwidth import (
    NadarayaWatsonRegressor,
    PartiallyLinearRegressor,
    no_effect_test,
)
from skfda_bandwidth.metrics import FPLSDistance, HausdorffDistance
from skfda_bandwidth.selection._local import geometric_counts
from tests import naive
from tests.registry import ESTIMATORS
from tests.samples import simulate

X, Y = simulate(60)


@pytest.mark.parametrize("n", [60, 150])
@pytest.mark.parametrize("seed", range(3))
def test_it_matches_a_plain_bootstrap(n, seed):
    curves, signal = simulate(n)
    rng = np.random.default_rng(seed)
    y = 0.2 * signal + np.exp(signal) * rng.normal(size=n)
    signs = np.random.RandomState(0).choice([-1.0, 1.0], (min(n, 128), 100))
    signs[:, 0] = 1
    signs, D = signs[np.arange(n) % 128], naive.l2(curves, curves)

    def window(k):
        radii = np.sort(D)[:, k : k + 2].mean(axis=1, keepdims=True)
        W = (1 - (D / radii) ** 2).clip(0) - np.eye(n)
        return W / W.sum(axis=1, keepdims=True)

    def largest(w):
        flipped = signs.T * (y - np.average(y, weights=w))
        samples = [w * (e - np.average(e, weights=w)) for e in flipped]
        windows = map(window, geometric_counts(4, n - 2, 6))
        T = np.array([[e @ W @ e for e in samples] for W in windows]).T
        return np.max((T - T.mean(axis=0)) / T.std(axis=0), axis=1)

    spreads = window((n - 2) // 2) @ np.abs(y - y.mean())
    plain, weighted = largest(np.ones(n)), largest(spreads**-2)
    pvalue = max(np.mean(t >= t[0]) for t in (plain, weighted))
    found = no_effect_test(
        NadarayaWatsonRegressor(gap=0), curves, y, n_resamples=99
    )
    assert_allclose(found, [plain[0], pvalue])


@pytest.mark.slow
def test_its_level_under_skewed_and_unequal_noise():
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(400):
        walks = lfilter([0.4], [1, -0.9], rng.normal(size=(60, 40)))[:, 20:]
        noise = rng.lognormal(size=60) - np.exp(0.5)
        y = np.exp(1.5 * walks.mean(axis=1)) * noise
        model = NadarayaWatsonRegressor()
        pvalues.append(no_effect_test(model, walks, y, n_resamples=99).pvalue)
    assert np.mean(np.less_equal(pvalues, 0.05)) <= 0.07


@pytest.mark.parametrize(
    "model",
    [
        *ESTIMATORS,
        NadarayaWatsonRegressor(metric=HausdorffDistance()),
        NadarayaWatsonRegressor(metric=FPLSDistance()),
    ],
)
def test_it_finds_an_effect(model):
    y = Y > 0.3 if is_classifier(model) else Y
    assert no_effect_test(model, X, y).pvalue < 0.01


def test_curve_responses():
    curves = FDataGrid(np.outer(Y, np.arange(5)))
    assert no_effect_test(NadarayaWatsonRegressor(), X, curves).pvalue < 0.01


@pytest.mark.parametrize(
    "case", ["unequal", "replicates", "learnt", "linear", "time order"]
)
def test_its_level(case):
    rng, pvalues = np.random.default_rng(0), []
    for seed in range(150):
        curves, signal = simulate(40, seed=seed)
        y, model = rng.normal(size=40), NadarayaWatsonRegressor()
        if case == "unequal":
            y *= np.exp(signal)
        elif case == "replicates":
            values = curves.data_matrix[..., 0].repeat(3, axis=0)
            curves, y = values + rng.normal(0, 0.01, values.shape), y.repeat(3)
        elif case == "time order":
            walks = lfilter([1], [1, -0.9], rng.normal(size=(3, 120)))
            curves, y = walks[:2].T @ rng.normal(size=(2, 20)), walks[2]
        elif case == "learnt":
            model.set_params(metric=FPLSDistance())
        else:
            dose = signal + rng.normal(0, 0.5, 40)
            curves, y = (
                pd.DataFrame({"curve": curves, "dose": dose}),
                y + 5 * dose,
            )
            model = PartiallyLinearRegressor()
        pvalues.append(
            no_effect_test(model, curves, y, n_resamples=199).pvalue
        )
    assert 0 < np.mean(np.less_equal(pvalues, 0.05)) < 0.1
    assert 0.42 < np.mean(pvalues) < 0.72  # The larger of two p-values.


@pytest.mark.parametrize("model", ESTIMATORS[:2])
def test_a_sorted_table_keeps_its_power(model):
    order = np.argsort(Y)
    y = Y[order] > 0.3 if is_classifier(model) else Y[order]
    assert no_effect_test(model, X[order], y).pvalue < 0.01
