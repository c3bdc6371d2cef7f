"""Smoothing along the domain."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from skfda import FDataGrid
from skfda.misc.hat_matrix import NadarayaWatsonHatMatrix
from skfda.misc.kernels import epanechnikov
from skfda.preprocessing.smoothing import KernelSmoother

from skfda_bandwidth import SelectorSmoother
from skfda_bandwidth.selection import (
    ChagnyRocheSelector,
    LocalCVSelector,
)
from tests.registry import SELECTORS
from tests.samples import simulate

SURFACES = FDataGrid(
    np.random.default_rng(0).normal(size=(3, 6, 7, 2)),
    [np.linspace(0, 1, 6), np.linspace(0, 1, 7)],
)


@pytest.mark.parametrize(
    ("X", "points"),
    [
        (simulate(5, uneven=True)[0], None),
        (simulate(5)[0], np.linspace(0.1, 0.9, 7)),
        (SURFACES, None),
    ],
)
def test_a_fixed_bandwidth_is_kernel_smoother(X, points):
    hat = NadarayaWatsonHatMatrix(bandwidth=0.3, kernel=epanechnikov)
    theirs = KernelSmoother(hat, output_points=points).fit(X)
    ours = SelectorSmoother(bandwidth=0.3, output_points=points).fit(X)
    assert_allclose(ours.hat_matrix_, theirs.hat_matrix_, atol=1e-12)
    assert_allclose(
        ours.transform(X).data_matrix, theirs.transform(X).data_matrix
    )


@pytest.mark.parametrize("selector", SELECTORS)
def test_every_selector_removes_noise(selector):
    t = np.linspace(0, 1, 200)
    truth = np.sin(6 * t) * np.arange(1, 4)[:, None]
    noisy = truth + np.random.default_rng(0).normal(0, 0.5, truth.shape)
    smoother = SelectorSmoother(bandwidth=selector).fit(noisy)
    smooth = smoother.transform(noisy)
    assert np.mean((smooth - truth) ** 2) < 0.4 * 0.5**2
    assert_allclose(smoother.transform(noisy[[1]]), smooth[[1]])


def test_a_descending_table_keeps_its_form():
    X, _ = simulate(4)
    table = pd.DataFrame(X.data_matrix[..., 0], list("abcd"), X.grid_points[0])
    table = table.iloc[:, ::-1]
    expected = SelectorSmoother().fit_transform(X).data_matrix[:, ::-1, 0]
    smoother = SelectorSmoother().fit(table)
    pd.testing.assert_frame_equal(
        smoother.transform(table), table * 0 + expected
    )
    assert_allclose(smoother.transform(table.to_numpy()), expected)


def test_the_score_is_the_leave_one_out_criterion():
    X, _ = simulate(4)
    smoother = SelectorSmoother().fit(X)
    assert_allclose(
        -4 * smoother.score(X), smoother.selector_.criterion_.min()
    )


@pytest.mark.parametrize(
    "selector",
    [LocalCVSelector(), ChagnyRocheSelector()],
)
def test_local_selectors_beat_any_single_bandwidth_on_doppler(selector):
    t = np.linspace(0, 1, 1024)
    truth = np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05))
    noisy = [truth + np.random.default_rng(0).normal(0, 0.1, len(t))]

    def error(bandwidth):
        smooth = SelectorSmoother(bandwidth=bandwidth).fit_transform(noisy)
        return np.mean((smooth - truth) ** 2)

    best = min(error(h) for h in np.geomspace(0.002, 0.05, 25))
    assert error(selector) < best


def test_pandas_output_names_the_points():
    values = simulate(4)[0].data_matrix[..., 0]
    table = pd.DataFrame(values).add_prefix("t")
    smoother = SelectorSmoother().set_output(transform="pandas")
    assert list(smoother.fit_transform(table)) == list(table)
    smoother.set_params(output_points=[0.25, 0.5])
    assert list(smoother.fit_transform(values)) == ["0.25", "0.5"]
