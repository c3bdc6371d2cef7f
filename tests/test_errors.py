"""Bad input gets an error that names the cause."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from skfda import FDataGrid
from skfda.representation.basis import BSplineBasis, FourierBasis
from skfda.representation.irregular import FDataIrregular
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

from skfda_bandwidth import (
    AutoKernelRegressor,
    LocalLinearRegressor,
    NadarayaWatsonClassifier,
    SelectorSmoother,
    metrics,
    selection,
)
from skfda_bandwidth import NadarayaWatsonRegressor as Regressor
from tests.registry import ESTIMATORS
from tests.samples import mixed_frame, simulate

X, TARGET = simulate(30)
Y = (TARGET > 0.3) * 1.0
VALUES = X.data_matrix[..., 0]
TABLE = pd.DataFrame(VALUES, columns=850 + 2 * np.arange(25))
FRAME = mixed_frame(30)[0]
IDS = [f"s{i}" for i in range(30)]
every_estimator = pytest.mark.parametrize("model", ESTIMATORS)


def spoiled(values, value):
    values = values.copy()
    (values.iloc if hasattr(values, "iloc") else values)[
        (3, 1)[: values.ndim]
    ] = value
    return values


def with_decimal_commas(table):
    text = table.to_csv(sep=";", decimal=",", index=False)
    return pd.read_csv(io.StringIO(text), sep=";")


class Returning(selection.BandwidthSelector):
    def __init__(self, function=None):
        self.function = function

    def predict(self, distances):
        return self.function(distances)


class Comparing(metrics.L2Distance):
    def __init__(self, function=None):
        super().__init__()
        self.function = function

    def compare(self, a, b):
        return self.function(super().compare(a, b))


BAD_X = [
    (VALUES * np.where(np.arange(30) == 3, np.nan, 1)[:, None], "Row 3 of X"),
    (VALUES[0], r"pass \[X\] for one curve"),
    (FDataGrid(spoiled(VALUES, -np.inf)), "X contains infinity at row 3"),
    (VALUES * 1e200, "Rescale"),
    (VALUES * 1e-200, "Rescale"),
    (X[:0], "X is empty"),
    (TABLE[:0], "X is empty"),
    (X[:29], "X has 29 and y has 30"),
    (FDataGrid(VALUES[:, :3], [0, 0, 1]), "repeated"),
    ([*VALUES[:29], []], "Row 29 of X has no values"),
    ([*VALUES[:29], [1, np.inf]], "infinity.* at row 29"),
    (TABLE.assign(sample=IDS), "column 'sample'"),
    (TABLE.assign(batch=["a", "b"] * 15), "column 'batch'"),
    (TABLE.assign(fat=TARGET), "column 'fat'"),
    (TABLE.reset_index(), "column 'index'"),
    (TABLE.add_prefix("V").assign(number=range(30)), "column 'number'"),
    (TABLE.add_prefix("V").assign(batch=["a", "b"] * 15), "column 'batch'"),
    (pd.read_csv(io.StringIO(TABLE.to_csv())), "column 'Unnamed: 0'"),
    (with_decimal_commas(TABLE), "Column '850' holds numbers as text"),
    (with_decimal_commas(TABLE.add_prefix("V")), "'V850' holds numbers as"),
    (spoiled(TABLE.astype(object), "n.d."), "Column 852 .* 'n.d.'"),
    (TABLE.iloc[:, [0, 0, 1]], "more than one column 850"),
    (spoiled(FRAME, np.nan), "Column 'dose' of X contains NaN at row 3"),
    (FRAME.assign(group=[None, *"a" * 29]), "Column 'group' .* row 0"),
    (FRAME.assign(name=IDS), "Column 'name' .* identifier"),
    (FRAME.assign(dose=["1,5", "2,5"] * 15), "'dose' holds numbers as text"),
    (FRAME.assign(day=pd.Timestamp(0)), "Column 'day' .* Convert"),
]
BAD_NEW_X = [
    (X, VALUES[:, :20], "20 features, but .* 25"),
    (X, FDataGrid(VALUES, np.linspace(0, 2, 25)), "domain"),
    (X, X.concatenate(X, as_coordinates=True), "2 coordinate"),
    (
        X,
        FDataGrid(VALUES, np.linspace(0, 0.5, 25), domain_range=(0, 1)),
        "covers",
    ),
    (X, FDataIrregular([0], [0, 50, 90.0], [1, 2, 3.0]), "outside the domain"),
    (X, [[1, 2, 3], [1, 2]], "unequal length"),
    (X.to_basis(FourierBasis(n_basis=9)), X.to_grid([0, 0.5, 1]), "too few"),
    (TABLE, TABLE.drop(columns=852), "between 850 and 854"),
    (TABLE, TABLE.rename(columns={852: "a"}), r"\['a'\] are new"),
    (FRAME, FRAME.drop(columns="dose"), r"\['dose'\] are missing"),
    (
        FRAME,
        FRAME.assign(group=1),
        "'group' of X holds numbers, but held text",
    ),
    (
        FRAME,
        FRAME.assign(dose="x"),
        "'dose' of X holds text, but held numbers",
    ),
    (X, TABLE.add_suffix(" nm"), "outside the domain"),
    (VALUES, TABLE.iloc[:, ::-1], "not the order"),
    (FRAME, X, "fitted on a DataFrame"),
]
BAD_MODELS = [
    *(
        (Regressor(bandwidth=h), "bandwidth must")
        for h in (0, -1, np.nan, "cv")
    ),
    (Regressor(bandwidth=selection.LeaveOneOutSelector), "Add parentheses"),
    (Regressor(metric=metrics.L2Distance), "Add parentheses"),
    (Regressor(metric="euclidean"), "metric must be a metric object"),
    (Regressor(metric="precomputed"), "precomputed distances, got curves"),
    (Regressor(kernel="normal"), "kernel must be a function"),
    (Regressor(kernel=lambda u: 1 - u), "kernel returned -"),
    (Regressor(kernel=lambda u: u * np.nan), "kernel returned NaN"),
    (Regressor(kernel=lambda u: 1.0), "kernel returned shape"),
    (Regressor(kernel=np.zeros_like), "only zeros"),
    (Regressor(kernel=lambda u: max(1 - u, 0)), "numpy.vectorize"),
    (Regressor(metric=lambda a, b: (a - b).max()), "CallableDistance"),
    (Regressor(n_jobs=0), "n_jobs"),
    (Regressor(metric=Comparing(np.negative)), "metric returned -"),
    (Regressor(metric=Comparing(lambda d: d * np.nan)), "metric returned NaN"),
    (Regressor(metric=Comparing(np.ravel)), "metric returned shape"),
    (Regressor(metric=lambda a, b: -np.ones(len(a))), "metric returned -1"),
    (Regressor(metric=lambda a, b: np.ones(2)), "CallableDistance"),
    (Regressor(bandwidth=Returning(np.sum)), "selector returned shape"),
    (
        Regressor(bandwidth=Returning(lambda d: d.min(1))),
        "selector returned 0",
    ),
    (LocalLinearRegressor(metric=metrics.HausdorffDistance()), "Euclidean"),
    (LocalLinearRegressor(n_neighbors=31), "n_neighbors=31 is too large"),
    (LocalLinearRegressor(n_components=26), "n_components=26 is too large"),
    (LocalLinearRegressor(alpha=-1), "alpha must"),
    (AutoKernelRegressor(metrics=[]), "at least one metric"),
    (AutoKernelRegressor(metrics=[metrics.L2Distance]), "Add parentheses"),
    (SelectorSmoother(output_points=[0, 2]), "output_points"),
]
BAD_METRICS = [
    (metrics.DerivativeDistance(order=-1), "order must"),
    (metrics.DerivativeDistance(order=1.5), "order must"),
    (metrics.DerivativeDistance(order=23), "order=23 needs at least 26"),
    (metrics.DerivativeDistance(n_knots=22), "n_knots=22 .* at most 21"),
    (metrics.DerivativeDistance(n_nodes=0), "n_nodes"),
    (metrics.L2Distance(intervals=[(0.5, 0.2)]), "start < stop"),
    (metrics.L2Distance(intervals=[(2, 3)]), "outside the domain"),
    (metrics.L2Distance(intervals=[(0.01, 0.02)]), "fewer than 2"),
    (metrics.HausdorffDistance(time_scale=-1), "time_scale"),
    (metrics.WassersteinDistance(p=0.5), "p must"),
    (metrics.WassersteinDistance(of="shape"), "of must"),
    (metrics.WassersteinDistance(of="density", order=1), "row 0 .* negative"),
    (metrics.FPCADistance(n_components=26), "n_components=26 is too large"),
    (metrics.FPLSDistance(n_components=0), "n_components"),
    (metrics.CallableDistance(function=np.subtract), "returned shape"),
    (metrics.CallableDistance(function=lambda x, z: -1), "returned -1"),
    (metrics.WeightedSumDistance(weights=[1, 2]), "one number for each"),
    (metrics.WeightedSumDistance(weights=[-1]), "weights must"),
    (metrics.WeightedSumDistance(weights=[0]), "all 0"),
    (metrics.WeightedSumDistance(metrics={"x": None}), "names 'x'"),
]
BAD_SELECTORS = [
    (selection.LeaveOneOutSelector(bandwidths=[]), "at least one candidate"),
    (selection.LeaveOneOutSelector(bandwidths=[1, np.nan]), "bandwidths must"),
    (selection.LeaveOneOutSelector(quantile_range=(5, 50)), "quantile_range"),
    (selection.LeaveOneOutSelector(n_candidates=10**10), "at most 10000"),
    (selection.LeaveOneOutSelector(max_samples=0), "max_samples"),
    (selection.PenalizedSelector(penalty="bic"), "penalty must"),
    (selection.PenalizedSelector(penalty=np.negative), "penalty returned -"),
    (selection.KNeighborsSelector(n_neighbors=29), "at most 28"),
    (
        selection.KNeighborsSelector(n_neighbors=range(10**10)),
        "limit of 10000",
    ),
    (selection.LocalKNeighborsSelector(n_neighbors=[2.5]), "n_neighbors must"),
    (selection.LocalCVSelector(min_neighbors=0), "min_neighbors"),
    (selection.LocalCVSelector(normalize="no"), "normalize"),
    (selection.ChagnyRocheSelector(kappa=-1), "kappa"),
    (selection.ChagnyRocheSelector(noise_variance=np.nan), "noise_variance"),
    (selection.BootstrapSelector(oversmoothing=0.5), "oversmoothing"),
]


@every_estimator
@pytest.mark.parametrize(("X", "message"), BAD_X)
def test_bad_curves(model, X, message):
    with pytest.raises(ValueError, match=message):
        clone(model).fit(X, Y)


@every_estimator
@pytest.mark.parametrize(("X", "new", "message"), BAD_NEW_X)
def test_bad_new_curves(model, X, new, message):
    model = clone(model).fit(X, Y)
    with pytest.raises(ValueError, match=message):
        model.predict(new)


@every_estimator
@pytest.mark.parametrize(
    "y",
    [
        spoiled(Y, np.nan),
        spoiled(Y, np.inf),
        spoiled(pd.Series(Y, dtype="Int64"), pd.NA),
        [1, 0, 1, None, *Y[4:]],
    ],
)
def test_missing_responses(model, y):
    if is_classifier(model) or not pd.isna(y[3]):
        with pytest.raises(ValueError, match=r"y contains .* at row 3"):
            clone(model).fit(X, y)
    else:
        with pytest.warns(UserWarning, match="rows 3, which were left out"):
            assert 3 not in clone(model).fit(X, y).support_


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (Regressor(), IDS, "use a classifier"),
        (NadarayaWatsonClassifier(), TARGET, "continuous"),
        (NadarayaWatsonClassifier(), ["a", 1] * 15, "mixes text"),
    ],
)
def test_responses_of_the_wrong_kind(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        *BAD_MODELS,
        *((Regressor(metric=m), message) for m, message in BAD_METRICS),
        *((Regressor(bandwidth=s), message) for s, message in BAD_SELECTORS),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(X, TARGET).predict(X)


def test_a_basis_too_rough_for_the_derivative():
    linear = X.to_basis(BSplineBasis(n_basis=6, order=2))
    with pytest.raises(ValueError, match="order=2 is too high"):
        metrics.DerivativeDistance(order=2).pairwise(linear)


def test_a_curve_metric_on_a_mixed_frame():
    with pytest.raises(ValueError, match="wrap the metric"):
        Regressor(metric=metrics.L2Distance()).fit(FRAME, Y)
    metric = metrics.DerivativeDistance(order=30)
    with pytest.raises(ValueError, match="covariate 'curve': order=30"):
        metrics.WeightedSumDistance(metrics=metric).fit(FRAME, Y)


def test_one_curve_gives_no_scales():
    with pytest.raises(NotFittedError):
        metrics.WeightedSumDistance(weights=[1]).pairwise(X, X[0])


def test_half_a_distance_matrix():
    lower = np.tril(metrics.L2Distance().pairwise(X))
    with pytest.raises(ValueError, match="one triangle"):
        Regressor(metric="precomputed").fit(lower, Y)


def test_similarities_are_not_distances():
    similarities = np.exp(-metrics.L2Distance().pairwise(X))
    with pytest.raises(ValueError, match="not similarities"):
        Regressor(metric="precomputed").fit(similarities, Y)


@pytest.mark.parametrize("level", [0, 1, 90, np.nan])
def test_a_bad_confidence_level(level):
    with pytest.raises(ValueError, match="confidence_level"):
        Regressor().fit(X, Y).predict_interval(X, level)


@every_estimator
def test_every_prediction_before_fit(model):
    for name in dir(model):
        if name.startswith("predict"):
            values = [0] * name.endswith(("cdf", "density"))
            with pytest.raises(NotFittedError):
                getattr(model, name)(X, *values)


OVERSIZED = """
import resource, numpy as np, pytest
from skfda_bandwidth import NadarayaWatsonRegressor, metrics, selection
resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2)
X = np.random.default_rng(0).normal(size=(100_000, 5))
with pytest.raises(ValueError, match="74.5 GiB .* limit of 2 GiB"):
    metrics.L2Distance().pairwise(X)
selector = selection.LocalCVSelector(n_candidates=10_000)
with pytest.raises(ValueError, match="7.5 GiB .* limit of 2 GiB"):
    NadarayaWatsonRegressor(bandwidth=selector).fit(X, X[:, 0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Needs Linux's limits.")
@pytest.mark.slow
def test_oversized_requests_are_refused_under_a_memory_cap():
    subprocess.run([sys.executable, "-c", OVERSIZED], check=True)
