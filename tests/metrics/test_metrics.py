"""The distances, against formulas, SciPy and fda.usc."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.interpolate import LSQUnivariateSpline
from scipy.spatial.distance import cdist, directed_hausdorff
from scipy.stats import wasserstein_distance
from skfda import FDataBasis, FDataGrid
from skfda.misc.metrics import PairwiseMetric, l2_distance
from skfda.representation.basis import (
    BSplineBasis,
    FourierBasis,
    MonomialBasis,
    VectorValuedBasis,
)
from skfda.representation.irregular import FDataIrregular
from sklearn.cross_decomposition import PLSRegression
from sklearn.exceptions import NotFittedError

from skfda_bandwidth.metrics import (
    CallableDistance,
    DerivativeDistance,
    FPCADistance,
    FPLSDistance,
    HausdorffDistance,
    L2Distance,
    WassersteinDistance,
)
from tests import naive
from tests.samples import real_data, reference, simulate

BASES = [
    BSplineBasis((0, 2), n_basis=8, order=5),
    FourierBasis((0, 2), n_basis=7),
    MonomialBasis(domain_range=(0, 2), n_basis=5),
    VectorValuedBasis([FourierBasis((0, 2), 3), BSplineBasis((0, 2), 6)]),
]


def pairs(function, rows):
    return np.array([[function(a, b) for b in rows] for a in rows])


def hausdorff(a, b):
    return max(directed_hausdorff(a, b)[0], directed_hausdorff(b, a)[0])


@pytest.mark.parametrize("uneven", [False, True])
def test_l2_is_the_trapezoid_rule(uneven):
    X, _ = simulate(uneven=uneven)
    assert_allclose(L2Distance().pairwise(X), naive.l2(X, X), rtol=1e-11)


def test_l2_in_large_blocks():
    X, Y = simulate(130, m=5)[0], simulate(5000, m=5, seed=1)[0]
    assert_allclose(L2Distance().pairwise(X, Y), naive.l2(X, Y), rtol=1e-10)


def test_l2_keeps_the_digits_of_close_curves():
    X, _ = simulate()
    Y = X + 1e-9
    assert_allclose(L2Distance().pairwise(X, Y).diagonal(), 1e-9, rtol=1e-5)


@pytest.mark.parametrize("order", [0, 1, 2, 3])
def test_derivative_integrates_the_splines_exactly(order):
    X, _ = simulate(2, m=40, uneven=True)
    t = X.grid_points[0]
    knots = np.quantile(t, np.linspace(0, 1, 10))[1:-1]
    gap = np.diff(X.data_matrix[..., 0], axis=0)[0]
    spline = LSQUnivariateSpline(t, gap, knots, k=order + 2)
    squared = quad(lambda s: spline(s, order) ** 2, 0, 1, points=knots)[0]
    distance = DerivativeDistance(order=order)(X[0], X[1])
    assert_allclose(distance, squared**0.5, rtol=1e-8)


@pytest.mark.parametrize("basis", BASES, ids=lambda b: type(b).__name__)
@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("window", [None, (0.3, 1.1)])
def test_a_basis_is_integrated_exactly(basis, order, window):
    coefficients = np.random.default_rng(0).normal(size=(2, basis.n_basis))
    X = FDataBasis(basis, coefficients)
    gap = (X[0] - X[1]).derivative(order=order) if order else X[0] - X[1]
    t = np.linspace(*(window or (0, 2)), 20001)
    expected = np.trapezoid((gap(t)[0] ** 2).sum(axis=1), t) ** 0.5
    metric = DerivativeDistance(order=order, intervals=window)
    metric = metric if order else L2Distance(intervals=window)
    assert_allclose(metric(X[0], X[1]), expected, rtol=1e-6)


@pytest.mark.parametrize("time_scale", [0, 0.01, 1, 7, 1e3])
@pytest.mark.parametrize("coordinates", [1, 3])
@pytest.mark.parametrize("rough", [False, True])
def test_hausdorff_matches_scipy(time_scale, coordinates, rough):
    rng = np.random.default_rng(0)
    t = np.sort(rng.random(30))
    values = rng.normal(size=(15, 30, coordinates))
    values = values.round(1) if rough else values.cumsum(axis=1)
    graphs = [np.column_stack([time_scale * t, x]) for x in values]
    found = HausdorffDistance(time_scale=time_scale).pairwise(
        FDataGrid(values, t)
    )
    assert_allclose(found, pairs(hausdorff, graphs), atol=1e-12)


def test_parallel_curves_have_derivatives_at_distance_0():
    X, _ = simulate()
    found = DerivativeDistance(order=2).pairwise(X + 0.3, X).diagonal()
    assert_array_equal(found, 0)


def test_a_normalized_derivative_ignores_scatter():
    X, _ = simulate()
    metric = DerivativeDistance(normalize=True)
    assert_allclose(metric(X, 2.5 * X + 1), 0, atol=1e-12)
    assert_allclose(metric(X, -X), 2)
    assert_allclose(metric(X, 0 * X + 0.1), 1)


def test_hausdorff_matches_fda_usc():
    curves = real_data("birdchicken")["X"][:6]
    expected = reference("fdausc_hausdorff_birdchicken", header=None)
    assert_allclose(HausdorffDistance().pairwise(curves), expected, atol=1e-10)


@pytest.mark.parametrize("uneven", [False, True])
@pytest.mark.parametrize("of", ["values", "density"])
def test_wasserstein_matches_scipy(uneven, of):
    X, _ = simulate(8, uneven=uneven)
    t, w = X.grid_points[0], np.gradient(X.grid_points[0])

    def distance(x, z):
        if of == "values":
            return wasserstein_distance(x, z, w, w)
        return wasserstein_distance(t, t, x * w, z * w)

    expected = pairs(distance, X.data_matrix[..., 0])
    assert_allclose(
        WassersteinDistance(of=of).pairwise(X), expected, atol=1e-12
    )


@pytest.mark.parametrize("p", [1, 2, 3.5])
def test_wasserstein_of_any_order(p):
    # Whole-number cells, so that repeating the values is exact.
    t = np.array([0, 2, 4, 8, 10, 16.0])
    values = np.random.default_rng(0).normal(size=(5, 6, 2))
    repeated = np.repeat(values, np.gradient(t).astype(int), axis=1)
    expected = pairs(
        lambda x, z: (abs(x - z) ** p).mean(axis=0).sum() ** (1 / p),
        np.sort(repeated, axis=1),
    )
    metric = WassersteinDistance(p=p)
    assert_allclose(metric.pairwise(FDataGrid(values, t)), expected)
    assert_allclose(metric.pairwise(repeated), expected)


def test_wasserstein_of_a_derivative():
    t = np.linspace(0, 1, 30)
    metric = WassersteinDistance(order=1)
    found = metric.pairwise([t**2, (1 - t) * (t - 1), t**2 + 3 * t])[0]
    assert_allclose(found, [0, 0, 3], atol=1e-12)


@pytest.mark.parametrize(("uneven", "rtol"), [(False, 1e-10), (True, 0.1)])
def test_wasserstein_coordinates(uneven, rtol):
    X, _ = simulate(8, m=100, uneven=uneven)
    metric = WassersteinDistance(p=2)
    points = metric.coordinates(metric.embed(X))
    assert_allclose(cdist(points, points), metric.pairwise(X), rtol=rtol)
    binned = WassersteinDistance(p=2, of="values", binned=True).pairwise(X)
    assert_allclose(binned, cdist(points, points))


def test_projections_match_their_decompositions():
    X, y = simulate(uneven=True)
    t = X.grid_points[0]
    roots = np.sqrt(np.trapezoid(np.eye(len(t)), t))
    points = (X - X.mean()).data_matrix[..., 0] * roots
    scores = points @ np.linalg.svd(points)[2][:2].T
    found = FPCADistance(n_components=2).fit(X).pairwise(X)
    assert_allclose(found, cdist(scores, scores), atol=1e-10)
    scores = PLSRegression(2, scale=False).fit(points, y).transform(points)
    found = FPLSDistance(n_components=2).fit(X, y).pairwise(X)
    assert_allclose(found, cdist(scores, scores), atol=1e-10)


def test_a_metric_that_learns_asks_to_be_fitted():
    with pytest.raises(NotFittedError, match="fit"):
        FPCADistance().pairwise(simulate()[0])


def test_callable_distance_cannot_harm_the_data():
    def destructive(x, z):
        x -= z
        return abs(x).sum()

    values = simulate(6)[0].data_matrix[..., 0]
    found = CallableDistance(function=destructive).pairwise(values)
    assert_allclose(found, cdist(values, values, "cityblock"))


@pytest.mark.parametrize(
    "metric",
    [
        L2Distance(),
        DerivativeDistance(),
        HausdorffDistance(),
        WassersteinDistance(),
    ],
)
@pytest.mark.filterwarnings("ignore:These curves look like densities")
def test_one_line_on_two_grids(metric):
    three = np.array([0, 0.2, 1])
    seven = np.array([0, 0.05, 0.1, 0.45, 0.5, 0.93, 1])
    a, b = FDataGrid([three], three), FDataGrid([seven], seven)
    assert metric(a, b) < 1e-14
    both = FDataIrregular([0, 3], *[np.append(three, seven)] * 2)
    assert metric.pairwise(both).max() < 1e-14


@pytest.mark.parametrize("kind", [L2Distance, DerivativeDistance])
def test_intervals_hide_the_rest(kind):
    X, _ = simulate(3, m=101)
    t, values = X.grid_points[0], X.data_matrix.copy()
    values[:, ((t > 0.305) & (t < 0.595)) | (t > 0.905)] += 5
    Y = X.copy(data_matrix=values)
    assert_array_equal(kind(intervals=[(0.6, 0.9), (0, 0.3)])(X, Y), 0)
    assert (kind(intervals=[(0, 0.4)])(X, Y) > 0.1).all()


def test_overlapping_intervals_count_once():
    X, _ = simulate(3, m=101)
    assert_allclose(
        L2Distance(intervals=[(0, 0.6), (0.4, 1)]).pairwise(X),
        L2Distance().pairwise(X),
    )


def test_a_derivative_across_a_band_cut_out():
    t = np.append(np.linspace(0, 1, 50), np.linspace(4, 5, 50))
    X = FDataGrid([t**2, 0 * t], t)
    assert_allclose(DerivativeDistance(order=2)(X[0], X[1]), 2 * 2**0.5)


def test_surfaces():
    rng = np.random.default_rng(0)
    s, t = np.sort(rng.random(5)), np.sort(rng.random(6))
    values = rng.normal(size=(4, 5, 6))
    X = FDataGrid(values, [s, t])
    expected = pairs(
        lambda x, z: np.trapezoid(np.trapezoid((x - z) ** 2, t), s), values
    )
    assert_allclose(L2Distance().pairwise(X) ** 2, expected)
    where = [(a, b) for a in s for b in t]
    graphs = [np.column_stack([where, x.ravel()]) for x in values]
    assert_allclose(HausdorffDistance().pairwise(X), pairs(hausdorff, graphs))
    w = np.outer(np.gradient(s), np.gradient(t)).ravel()
    expected = pairs(
        lambda x, z: wasserstein_distance(x, z, w, w), values.reshape(4, -1)
    )
    assert_allclose(WassersteinDistance().pairwise(X), expected, atol=1e-14)
    for metric in DerivativeDistance(), WassersteinDistance(of="density"):
        with pytest.raises(ValueError, match=r"surfaces\. Use"):
            metric.pairwise(X)


def test_the_hook_leaves_scikit_fdas_own_metrics_alone():
    X, _ = simulate(5, m=201)
    assert_allclose(
        PairwiseMetric(l2_distance)(X),
        PairwiseMetric(L2Distance())(X),
        atol=1e-2,
    )


@pytest.mark.filterwarnings("error")
def test_densities_must_be_read_one_way_or_the_other():
    t = np.linspace(0, 1, 101)
    X = np.exp(-(((t - np.array([[0.3], [0.5], [0.6]])) / 0.05) ** 2))
    with pytest.warns(UserWarning, match="of='density'"):
        WassersteinDistance().pairwise(X)
    found = WassersteinDistance(of="density").pairwise(X)[0]
    assert_allclose(found, [0, 0.2, 0.3], atol=1e-9)
    WassersteinDistance(of="values").pairwise(X)
    WassersteinDistance().pairwise(X * [[1], [2], [3]])
