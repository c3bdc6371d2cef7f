"""BandwidthSearch where it meets weights, outliers, tools and displays."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skfda import FDataGrid
from skfda.misc import kernels
from skfda.misc.hat_matrix import (
    KNeighborsHatMatrix,
    LocalLinearRegressionHatMatrix,
    NadarayaWatsonHatMatrix,
)
from skfda.misc.metrics import PairwiseMetric, l1_distance, l2_distance
from skfda.ml.classification import (
    KNeighborsClassifier,
    RadiusNeighborsClassifier,
)
from skfda.ml.regression import (
    KernelRegression,
    KNeighborsRegressor,
    RadiusNeighborsRegressor,
)
from skfda.preprocessing.dim_reduction import FPCA
from skfda.preprocessing.smoothing import KernelSmoother
from skfda.representation.basis import BSplineBasis, FourierBasis
from sklearn.base import clone, is_classifier
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline

from examples.benchmarks.stock_estimators import noisy_curves
from skfda_bandwidth import (
    BandwidthDisplay,
    BandwidthSearch,
    CurveCompleter,
    GrossErrorWarning,
    NadarayaWatsonRegressor,
    SelectorSmoother,
    compare_selectors,
    load,
    save,
    validate,
)
from skfda_bandwidth.datasets import load_tecator
from skfda_bandwidth.metrics import (
    DerivativeDistance,
    FPLSDistance,
    L2Distance,
)
from skfda_bandwidth.metrics._foreign import as_semimetric
from skfda_bandwidth.selection import (
    ChagnyRocheSelector,
    KNeighborsSelector,
    LeaveOneOutSelector,
    LocalKNeighborsSelector,
    PenalizedSelector,
)
from tests.registry import SELECTORS
from tests.samples import simulate

pytestmark = pytest.mark.filterwarnings(
    "ignore::skfda_bandwidth.EmptyNeighborhoodWarning",
    "ignore:The criterion is still",
)
CURVES, TARGET = simulate(70, noise=0.3)
X, Y, NEW = CURVES[:50], TARGET[:50], CURVES[50:]
VALUES = X.data_matrix[..., 0]
IN_BASIS = CURVES.to_basis(BSplineBasis(n_basis=4))
SPECTRA, CONTENTS = load_tecator(return_X_y=True)
NOISY, CLEAN = noisy_curves("waves", 0.3, 2)
LOCAL = [s for s in SELECTORS if s.varies_by_curve]
HATS = (
    NadarayaWatsonHatMatrix,
    KNeighborsHatMatrix,
    LocalLinearRegressionHatMatrix,
)


def line(kernel=kernels.normal, **options):
    hat = LocalLinearRegressionHatMatrix(kernel=kernel, **options)
    return KernelRegression(kernel_estimator=hat)


def left_out(estimator, X, y):
    fits = [
        clone(estimator).fit(X[rest], y[rest]).predict(X[~rest])[0]
        for rest in ~np.eye(len(X), dtype=bool)
    ]
    return np.array(fits)


@pytest.mark.parametrize(
    "data",
    [
        *(simulate(5, m)[0] for m in (2, 3, 24, 25, 129, 130, 131, 262)),
        simulate(5, uneven=True)[0],
        FDataGrid(np.eye(5, 301), np.linspace(1, 2, 301) ** 2),
        X[:5].concatenate(X[5:10], as_coordinates=True),
        IN_BASIS[:5],
        VALUES[:5],
    ],
)
def test_their_default_metric_keeps_its_values_on_our_fast_route(data):
    metric = as_semimetric(l2_distance)
    points = metric.embed(data)
    found = metric.measure_to(points)(points, slice(None))
    expected = PairwiseMetric(l2_distance)(data)
    assert_allclose(found, expected * (1 - np.eye(5)), rtol=1e-9, atol=1e-7)


@pytest.mark.parametrize(
    ("kernel", "widths"),
    [(kernels.normal, [0.3, 0.5, 2]), (kernels.epanechnikov, [1.3, 2, 4])],
)
def test_the_local_linear_criterion_is_that_of_refits(kernel, widths):
    known, new = IN_BASIS[:50], IN_BASIS[50:]
    selector = LeaveOneOutSelector(bandwidths=widths)
    search = BandwidthSearch(line(kernel), selector=selector).fit(known, Y)
    expected = [
        np.mean((left_out(line(kernel, bandwidth=h), known, Y) - Y) ** 2)
        for h in widths
    ]
    assert_allclose(search.selector_.criterion_, expected, rtol=1e-6)
    assert_allclose(
        search.predict(new), search.best_estimator_.predict(new), atol=1e-7
    )


@pytest.mark.parametrize("kernel", [kernels.normal, kernels.epanechnikov])
@pytest.mark.parametrize("selector", SELECTORS)
def test_local_lines_recover_a_plane_even_far_away(selector, kernel):
    known, far = IN_BASIS[np.arange(100) % 50], IN_BASIS[50:] * 3
    slopes = np.arange(4)
    search = BandwidthSearch(line(kernel), selector=selector)
    search.fit(known, known.coefficients @ slopes, groups=np.arange(100) % 50)
    assert_allclose(search.predict(far), far.coefficients @ slopes, rtol=1e-4)


def test_local_lines_need_more_curves_than_coefficients():
    with pytest.raises(ValueError, match="smaller basis"):
        BandwidthSearch(line()).fit(IN_BASIS[:4], Y[:4])


@pytest.mark.parametrize("metric", [l2_distance, DerivativeDistance(order=2)])
@pytest.mark.parametrize("selector", [None, PenalizedSelector()])
@pytest.mark.parametrize("kind", [RadiusNeighborsRegressor, KernelRegression])
def test_the_best_estimator_predicts_all_new_spectra(kind, selector, metric):
    search = BandwidthSearch(kind(metric=metric), selector=selector)
    search.fit(SPECTRA[:160], CONTENTS[:160, 0])
    assert_allclose(
        search.best_estimator_.predict(SPECTRA[160:]),
        search.predict(SPECTRA[160:]),
    )


def test_one_stray_curve_does_not_set_the_radius():
    spoilt = X.copy(data_matrix=X.data_matrix + 9 * np.eye(50, 1)[..., None])
    clean, found = (
        BandwidthSearch(RadiusNeighborsRegressor()).fit(curves, Y).best_params_
        for curves in (X, spoilt)
    )
    assert found["radius"] < 1.5 * clean["radius"]


def by_rank(d):
    return np.broadcast_to(1 / np.arange(1, d.shape[1] + 1), d.shape)


def to_the_last(d):
    return 1 - d / d.max(axis=1, keepdims=True)


@pytest.mark.parametrize("weights", [by_rank, to_the_last])
def test_a_weights_function_sees_only_the_sorted_neighbours(weights):
    theirs = KNeighborsRegressor(n_neighbors=7, weights=weights)
    search = BandwidthSearch(
        theirs, selector=KNeighborsSelector(n_neighbors=7)
    )
    fits = left_out(theirs, X, Y)
    assert_allclose(
        search.fit(X, Y).selector_.criterion_, np.mean((fits - Y) ** 2)
    )
    assert search.best_score_ == pytest.approx(r2_score(Y, fits))
    expected = theirs.fit(X, Y).predict(NEW)
    assert_allclose(search.predict(NEW), expected)
    search.set_params(selector=LocalKNeighborsSelector(n_neighbors=7))
    assert_allclose(search.fit(X, Y).predict(NEW), expected)


def test_a_last_neighbour_without_weight_is_never_the_only_one():
    search = BandwidthSearch(KNeighborsRegressor(weights=to_the_last))
    search.fit(
        X[np.arange(50) // 2] + np.arange(50) / 1e3,
        Y[np.arange(50) // 2],
        range(50),
    )
    assert search.selector_.n_neighbors_ == 1
    assert np.isfinite(search.best_estimator_.predict(NEW)).all()


@pytest.mark.parametrize("in_basis", [False, True])
@pytest.mark.parametrize("weights", ["distance", lambda d: 1.1 - d / d.max()])
def test_curve_responses_are_scored_as_scikit_fda_does(weights, in_basis):
    y = CURVES * CURVES
    y = y.to_basis(FourierBasis(n_basis=5)) if in_basis else y
    search = BandwidthSearch(KNeighborsRegressor(weights=weights)).fit(
        X, y[:50]
    )
    assert search.score(NEW, y[50:]) == pytest.approx(
        search.best_estimator_.score(NEW, y[50:])
    )
    assert 0.5 < search.best_score_ < 1


@pytest.mark.filterwarnings("ignore:Outlier label")
@pytest.mark.parametrize(("label", "given"), [(7, 7), ("most_frequent", 1)])
@pytest.mark.parametrize("selector", SELECTORS)
def test_a_far_curve_takes_the_outlier_label(selector, label, given):
    theirs = RadiusNeighborsClassifier(outlier_label=label)
    search = BandwidthSearch(theirs, selector=selector).fit(X, 1 * (Y > -0.2))
    both = X.concatenate(NEW[:2] * 100)
    assert_array_equal(search.predict(both)[50:], given)
    assert 7 not in search.predict(both)[:50]
    shares = search.predict_proba(both).sum(axis=1)
    assert_allclose(shares, [1] * 50 + [given == 1] * 2)


@pytest.mark.parametrize("hat", HATS)
def test_the_cosine_kernel(hat):
    search = BandwidthSearch(KernelSmoother(hat(kernel=kernels.cosine)))
    smooth = search.fit_transform(NOISY).data_matrix
    assert_allclose(
        smooth, search.best_estimator_.transform(NOISY).data_matrix
    )
    assert np.var(smooth[..., 0] - CLEAN) < 0.3 * 0.3**2
    theirs = KernelRegression(kernel_estimator=hat(kernel=kernels.cosine))
    search = BandwidthSearch(theirs).fit(IN_BASIS, TARGET)
    assert_allclose(
        search.predict(IN_BASIS), search.best_estimator_.predict(IN_BASIS)
    )
    assert theirs.kernel_estimator.kernel is kernels.cosine


@pytest.mark.parametrize("gap", [None, 0, 3])
@pytest.mark.parametrize("selector", [None, *SELECTORS])
def test_the_search_of_a_smoother_is_our_smoother(selector, gap):
    values = NOISY.data_matrix.copy()
    values[3, 50] = 100
    spiked = NOISY.copy(data_matrix=values)
    search = BandwidthSearch(KernelSmoother(), selector=selector, gap=gap)
    ours = SelectorSmoother(bandwidth=selector, kernel=kernels.normal, gap=gap)
    for model in search, ours:
        with pytest.warns(GrossErrorWarning):
            model.fit(spiked)
    assert search.gap_ == ours.gap_ == (1 if gap is None else gap)
    assert search.gross_errors_ == [3]
    assert_allclose(search.bandwidths_, ours.bandwidths_)
    assert_allclose(
        search.transform(NOISY).data_matrix, ours.transform(NOISY).data_matrix
    )
    assert search.best_score_ == pytest.approx(ours.score(spiked))


def test_a_smoothers_neighbours_include_those_in_the_gap():
    selector = KNeighborsSelector(n_neighbors=6)
    theirs = KernelSmoother(KNeighborsHatMatrix(), metric=l1_distance)
    search = BandwidthSearch(theirs, selector=selector, gap=2).fit(NOISY)
    assert search.best_params_ == {"kernel_estimator__n_neighbors": 11}


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsRegressor(),
        KNeighborsRegressor(metric="precomputed"),
        RadiusNeighborsRegressor(),
        line(),
    ],
)
def test_whole_weights_repeat_the_curves(estimator):
    counts = np.random.default_rng(0).multinomial(50, np.full(50, 1 / 50))
    rows = np.arange(50).repeat(counts)
    known, new = IN_BASIS[:50], IN_BASIS[50:]
    repeated, new_to_repeated = known[rows], new
    if estimator.metric == "precomputed":
        known, new = np.vsplit(L2Distance().pairwise(IN_BASIS, known), [50])
        repeated, new_to_repeated = known[np.ix_(rows, rows)], new[:, rows]
    search = BandwidthSearch(estimator)
    expected = clone(search).fit(repeated, Y[rows], groups=rows)
    search.fit(known, Y, sample_weight=counts)
    assert search.best_params_ == pytest.approx(expected.best_params_)
    assert_allclose(search.predict(new), expected.predict(new_to_repeated))
    with pytest.raises(ValueError, match="whole numbers"):
        search.fit(known, Y, sample_weight=counts / 2)


@pytest.mark.parametrize(
    "estimator",
    [
        KernelRegression(),
        KNeighborsRegressor(),
        RadiusNeighborsRegressor(weights="distance"),
        KNeighborsClassifier(),
        RadiusNeighborsClassifier(outlier_label="most_frequent"),
    ],
)
def test_bagging(estimator):
    kind, y = BaggingRegressor, TARGET
    if is_classifier(estimator):
        # Some bags lack the class of the largest response.
        kind, y = BaggingClassifier, np.digitize(y, [0.3, Y.max()])
    bag = kind(BandwidthSearch(estimator), n_estimators=6, random_state=0)
    assert bag.fit(VALUES, y[:50]).score(NEW.data_matrix[..., 0], y[50:]) > 0.4


@pytest.mark.parametrize("container", ["pandas", "polars"])
@pytest.mark.parametrize(
    "step", [BandwidthSearch(KernelSmoother()), CurveCompleter()]
)
def test_set_output_in_a_pipeline(step, container):
    last = BandwidthSearch(KernelRegression(metric=L2Distance()))
    plain = make_pipeline(step, last)
    tabled = clone(clone(plain).set_output(transform=container))
    for data in X, pd.DataFrame(VALUES, columns=X.grid_points[0]):
        expected = clone(plain).fit(data, Y).predict(data)
        assert_allclose(tabled.fit(data, Y).predict(data), expected)
    assert container in type(tabled[0].transform(data)).__module__
    assert isinstance(tabled[0].transform(X), FDataGrid)


@pytest.mark.parametrize("selector", SELECTORS)
def test_bandwidths_and_scores_are_those_of_our_regressor(selector):
    theirs = KernelRegression(metric=L2Distance())
    search = BandwidthSearch(theirs, selector=selector).fit(X, Y)
    ours = NadarayaWatsonRegressor(kernel=kernels.normal, bandwidth=selector)
    ours.fit(X, Y)
    assert_allclose(search.predict_bandwidth(NEW), ours.predict_bandwidth(NEW))
    assert search.best_score_ == pytest.approx(validate(ours).scores["r2"])
    again = pickle.loads(pickle.dumps(search))
    assert_array_equal(again.predict(NEW), search.predict(NEW))


def test_the_best_score_is_that_of_the_last_fit():
    search = BandwidthSearch(KNeighborsClassifier())
    assert not hasattr(search, "best_score_")
    for labels in Y > 0, Y > 0.6:
        fits = left_out(search.fit(X, labels).best_estimator_, X, labels)
        assert search.best_score_ == pytest.approx(np.mean(fits == labels))
    last = search.best_estimator_.kneighbors(NEW)[0][:, -1]
    assert_allclose(search.predict_bandwidth(NEW), last)


def test_a_learnt_metric_does_not_flatter_the_best_score():
    noise = np.random.default_rng(0).normal(size=(60, 101))
    search = BandwidthSearch(KernelRegression(metric=FPLSDistance()))
    search.fit(noise[:, 1:], noise[:, 0])
    assert search.selector_.criterion_.min() < 0.5 * noise[:, 0].var()
    assert search.best_score_ < 0.1


@pytest.mark.parametrize(
    ("data", "size"), [(X, 25), (VALUES, 25), (IN_BASIS[:50], 4)]
)
def test_the_number_of_features(data, size):
    assert (
        BandwidthSearch(KernelRegression()).fit(data, Y).n_features_in_ == size
    )


@pytest.mark.parametrize("selector", [None, *LOCAL])
@pytest.mark.parametrize(
    "estimator",
    [
        KernelRegression(),
        line(),
        KNeighborsRegressor(weights="distance"),
        KernelSmoother(),
    ],
)
def test_the_display_takes_it(estimator, selector):
    data = X if isinstance(estimator, KernelSmoother) else IN_BASIS[:50]
    search = BandwidthSearch(estimator, selector=selector).fit(data, Y)
    whole = BandwidthDisplay.from_estimator(search)
    one = BandwidthDisplay.from_estimator(search, data[:1])
    plt.close("all")
    if hasattr(search.selector_, "criterion_"):
        assert_array_equal(
            whole.series["criterion"], search.selector_.criterion_
        )
    elif hasattr(search, "predict"):
        assert_allclose(whole.x, search.predict_bandwidth(data))
        assert one.chosen == pytest.approx(whole.x[0])
    else:
        assert_allclose(whole.x, search.bandwidths_)


def test_compare_selectors_takes_it():
    theirs = KernelRegression(metric=L2Distance())
    ours = NadarayaWatsonRegressor(kernel=kernels.normal)
    for selectors in None, [0.2, ChagnyRocheSelector()]:
        found, expected = (
            compare_selectors(model, X, Y, selectors=selectors)["error"]
            for model in (BandwidthSearch(theirs), ours)
        )
        pd.testing.assert_series_equal(found, expected)
    counting = compare_selectors(
        BandwidthSearch(KNeighborsClassifier()), X, Y > 0
    )
    assert len(counting) == 5
    assert counting["error"].max() < 0.4
    smoothing = compare_selectors(BandwidthSearch(KernelSmoother()), NOISY)
    assert smoothing["error"].between(0.08, 0.2).all()


def test_refusals_advise_what_works(tmp_path):
    search = BandwidthSearch(KernelRegression()).fit(X, Y)
    for model in search, search.best_estimator_:
        with pytest.raises(TypeError, match="fit NadarayaWatsonRegressor"):
            validate(model)
        with pytest.raises(TypeError, match="can only be pickled"):
            save(model, tmp_path / "model.zip")
    advised = NadarayaWatsonRegressor(
        metric=l2_distance,
        kernel=kernels.normal,
        bandwidth=LeaveOneOutSelector(),
    )
    save(advised.fit(X, Y), tmp_path / "model.zip")
    assert_allclose(
        load(tmp_path / "model.zip").predict(NEW), search.predict(NEW)
    )


def visits(jitter):
    rng = np.random.default_rng(0)
    dates = np.array([0, 1, 2, 6, 12])
    times = dates + rng.uniform(-jitter, jitter, (40, 5))
    lines = rng.normal(size=(40, 1)) + rng.normal(size=(40, 1)) * times / 6
    return list(map(pd.Series, lines, times))


@pytest.mark.parametrize(("jitter", "size"), [(0, 13), (0.1, 201)])
def test_completed_curves_lie_on_an_even_grid(jitter, size, tmp_path):
    completer = CurveCompleter()
    curves = completer.fit_transform(visits(jitter))
    (grid,) = curves.grid_points
    assert_allclose(grid, np.linspace(grid[0], grid[-1], size))
    shares = FPCA(n_components=2).fit(curves).explained_variance_ratio_
    assert shares.sum() == pytest.approx(1, abs=1e-3)
    save(completer, tmp_path / "model.zip")
    again = load(tmp_path / "model.zip").transform(visits(jitter))
    assert_allclose(again.data_matrix, curves.data_matrix, atol=1e-9)


def test_a_completer_takes_a_grid():
    given = visits(0.1)
    curves = CurveCompleter(grid_points=[-0.5, 3, 9]).fit_transform(given)
    truth = [np.interp([3, 9], s.index, s) for s in given]
    assert_allclose(curves.data_matrix[:, 1:, 0], truth, atol=0.02)
    with pytest.raises(ValueError, match="grid_points must"):
        CurveCompleter(grid_points=[0, 365]).fit(given)
