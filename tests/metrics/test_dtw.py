"""Dynamic time warping, against its recursion and against dtaidistance."""

import numpy as np
import pandas as pd
import pytest
from dtaidistance import dtw_ndim
from numpy.testing import assert_allclose
from skfda import FDataGrid

from skfda_bandwidth import NadarayaWatsonRegressor
from skfda_bandwidth.metrics import DTWDistance, WeightedSumDistance

RNG = np.random.default_rng(0)
SERIES = [RNG.normal(size=(RNG.integers(3, 25), 2)) for _ in range(37)]
Y = np.array([len(x) + x.mean() for x in SERIES])


def warp(x, z, reach):
    table = np.full((len(x) + 1, len(z) + 1), np.inf)
    table[0, 0], extra = 0, len(z) - len(x)
    for i, j in np.ndindex(len(x), len(z)):
        if min(extra, 0) - reach <= j - i <= max(extra, 0) + reach:
            before = min(table[i, j], table[i, j + 1], table[i + 1, j])
            table[i + 1, j + 1] = np.sum((x[i] - z[j]) ** 2) + before
    return table[-1, -1] ** 0.5


@pytest.mark.parametrize("share", [0.0, 0.2, 1.0])
def test_the_recursion(share):
    expected = [
        [warp(x, z, int(share * max(len(x), len(z)) + 1e-9)) for z in SERIES]
        for x in SERIES[:4]
    ]
    assert_allclose(
        DTWDistance(window=share).pairwise(SERIES[:4], SERIES), expected
    )


@pytest.mark.parametrize("window", [None, 1, 4])
def test_dtaidistance(window):
    expected = dtw_ndim.distance_matrix(SERIES, window=window)
    assert_allclose(
        DTWDistance(window=window).pairwise(SERIES), expected, atol=1e-10
    )


@pytest.mark.filterwarnings("ignore::skfda_bandwidth.OutOfDomainWarning")
@pytest.mark.parametrize(
    "form", ["list", "irregular", "column", "equal at first"]
)
def test_estimators_see_the_series_as_they_are(form):
    series, metric = SERIES, DTWDistance()
    if form == "equal at first":
        series = [x[:3] for x in SERIES[:30]] + SERIES[30:]
    X, D = series, metric.pairwise(series)
    if form == "irregular":
        X = [FDataGrid([x], np.arange(len(x))) for x in series]
    elif form == "column":
        X = pd.DataFrame({"series": series, "one": 1})
        metric = WeightedSumDistance(metrics=metric, weights=[1, 0])
    fitted = NadarayaWatsonRegressor(metric=metric).fit(X[:30], Y[:30])
    plain = NadarayaWatsonRegressor(metric="precomputed").fit(
        D[:30, :30], Y[:30]
    )
    assert_allclose(fitted.predict(X[30:]), plain.predict(D[30:, :30]))
    assert_allclose(fitted.predict(X[31:32]), plain.predict(D[31:32, :30]))


def test_dropped_rows_take_their_series_along():
    model, weights = (
        NadarayaWatsonRegressor(metric=DTWDistance()),
        np.arange(37) % 3,
    )
    D = DTWDistance().pairwise(SERIES)
    assert_allclose(
        model.fit(SERIES, Y, weights).distances(SERIES), D[:, weights > 0]
    )
