"""Smoothing along the domain."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from skfda import FDataGrid
from skfda.misc.hat_matrix import NadarayaWatsonHatMatrix
from skfda.misc.kernels import epanechnikov, normal
from skfda.preprocessing.smoothing import KernelSmoother

from skfda_bandwidth import SelectorSmoother
from skfda_bandwidth.selection import (
    ChagnyRocheSelector,
    LeaveOneOutSelector,
    LocalCVSelector,
    PenalizedSelector,
)
from tests.registry import SELECTORS
from tests.samples import reference, simulate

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


@pytest.mark.parametrize("degree", [0, 2])
@pytest.mark.parametrize("noise", [0.003, 0.01])
@pytest.mark.parametrize(
    "selector", [LocalCVSelector(), ChagnyRocheSelector()]
)
def test_local_selectors_keep_the_detail_of_a_clean_doppler(
    selector, noise, degree
):
    t = np.linspace(0, 1, 1024)
    truth = np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05))
    noisy = [truth + np.random.default_rng(0).normal(0, noise, len(t))]
    local, single = (
        SelectorSmoother(bandwidth=b, degree=degree).fit_transform(noisy)
        - truth
        for b in (selector, None)
    )
    assert np.mean(local**2) < np.mean(single**2)


@pytest.mark.parametrize(
    ("degree", "derivative"), [(1, 0), (1, 1), (2, 0), (2, 1), (2, 2)]
)
def test_local_polynomials_match_r(degree, derivative):
    table = reference("r_polynomials")
    smoother = SelectorSmoother(
        bandwidth=0.1, kernel=normal, degree=degree, derivative=derivative
    )
    found = smoother.fit_transform(FDataGrid([table["y"]], table["t"]))
    expected = table[f"d{degree}_{derivative}"]
    assert_allclose(found.data_matrix.ravel(), expected, rtol=1e-7)
    assert_allclose(smoother.hat_matrix_ @ table["y"], expected, rtol=1e-7)


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("bandwidth", [*SELECTORS, 1e-9, 1e9])
def test_a_polynomial_is_reproduced_edges_included(bandwidth, degree):
    X, _ = simulate(3, uneven=True)
    at, truth = (
        np.linspace(0, 1, 40),
        np.polynomial.Polynomial([5, -2, 3, 1][: degree + 1]),
    )
    exact = FDataGrid([truth(X.grid_points[0])], X.grid_points)
    for order in 0, degree:
        smoother = SelectorSmoother(
            bandwidth=bandwidth,
            degree=degree,
            derivative=order,
            output_points=at,
        )
        found = smoother.fit(X).transform(exact).data_matrix.ravel()
        assert_allclose(found, truth.deriv(order)(at), rtol=1e-5)


def test_a_local_plane_reproduces_a_plane():
    s, t = np.meshgrid(*SURFACES.grid_points, indexing="ij")
    plane = FDataGrid([1 + 2 * s - t], SURFACES.grid_points)
    found = SelectorSmoother(degree=1).fit_transform(plane)
    assert_allclose(found.data_matrix, plane.data_matrix, atol=1e-9)


@pytest.mark.parametrize("penalized", [False, True])
def test_selectors_score_the_polynomial_itself(penalized):
    t, y = reference("r_polynomials")[["t", "y"]].to_numpy().T

    def weights(i, h, seen):
        roots = np.sqrt(epanechnikov((t - t[i]) / h) * seen)
        terms = np.vander(t - t[i], 3, increasing=True) * roots[:, None]
        return np.linalg.pinv(terms)[0] * roots

    def error(i, h):
        w = weights(i, h, penalized | (t != t[i]))
        return (y[i] - w @ y) ** 2 * np.exp(2 * w[i])

    widths = [0.3, 0.45, 3]
    kind = PenalizedSelector if penalized else LeaveOneOutSelector
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        smoother = SelectorSmoother(
            bandwidth=kind(bandwidths=widths), degree=2
        )
        smoother.fit(FDataGrid([y], t))
    expected = [np.mean([error(i, h) for i in range(30)]) for h in widths]
    assert_allclose(smoother.selector_.criterion_, expected)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"degree": 4}, SURFACES, "at most 3"),
        ({"derivative": 1}, [[1, 2, 3]], "too large for degree=0"),
        ({"degree": 1, "derivative": 1}, SURFACES, "holds surfaces"),
        ({"degree": 2}, [[1, 2, 3]], "at least 4 grid points"),
    ],
)
def test_impossible_degrees(options, X, message):
    with pytest.raises(ValueError, match=message):
        SelectorSmoother(**options).fit(X)


@pytest.mark.parametrize("shared", [1, 2, 4])
def test_noise_that_adjacent_points_share_is_removed(shared):
    rng, t = np.random.default_rng(1), np.linspace(0, 1, 300)
    clean = rng.normal(size=(20, 2)) @ np.sin(np.outer([3, 7], t))
    white = rng.normal(0, 0.15, (20, 299 + shared))
    noise = sum(white[:, k : k + 300] for k in range(shared))
    smoother = SelectorSmoother().fit(clean + noise)
    assert smoother.gap_ == shared - 1
    assert (
        np.var(smoother.transform(clean + noise) - clean) < 0.3 * noise.var()
    )


@pytest.mark.parametrize("detail", ["peaks", "waves", "walk"])
def test_fine_detail_is_not_taken_for_shared_noise(detail):
    rng, t = np.random.default_rng(0), np.arange(400)
    peaks = np.exp(-(((t - np.arange(20, 400, 40)[:, None]) / 2) ** 2))
    X = {
        "peaks": rng.random((20, 10)) @ peaks + np.sin(t / 80),
        "waves": np.sin(t * 0.6 + rng.normal(size=(20, 1))),
        "walk": rng.normal(size=(20, 400)).cumsum(axis=1),
    }[detail]
    assert SelectorSmoother().fit(X + rng.normal(0, 0.01, X.shape)).gap_ == 0
