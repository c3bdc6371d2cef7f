"""Arguments that are valid, or plainly wrong, in a form that few tests use."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from skfda.ml.regression import KNeighborsRegressor

from skfda_bandwidth import NadarayaWatsonRegressor
from skfda_bandwidth.metrics import EuclideanSumDistance, FPLSDistance
from skfda_bandwidth.selection import PenalizedSelector
from tests.samples import simulate

X, Y = simulate(40)


@pytest.mark.parametrize("kind", [np.asarray, pd.Series, pd.DataFrame])
@pytest.mark.parametrize("lengths", [(5, 5), (4, 5)])
def test_complex_recordings_are_refused(kind, lengths):
    series = [kind(1 + 1j * np.arange(n)) for n in 10 * lengths]
    with pytest.raises(ValueError, match="Complex data"):
        NadarayaWatsonRegressor().fit(series, Y[:20])


def test_a_range_of_quantiles_may_be_an_array():
    given, expected = (
        NadarayaWatsonRegressor(
            bandwidth=PenalizedSelector(quantile_range=kind([0.05, 0.5]))
        )
        .fit(X, Y)
        .predict(X)
        for kind in (np.array, tuple)
    )
    assert_allclose(given, expected)


def test_a_sum_keeps_its_learnt_terms_in_scikit_fdas_estimators():
    metric = EuclideanSumDistance(metrics=FPLSDistance()).fit(X, Y)
    model = KNeighborsRegressor(n_neighbors=3, metric=metric).fit(X[5:], Y[5:])
    nearest = metric.pairwise(X[:5], X[5:]).argsort()[:, :3]
    assert_allclose(model.predict(X[:5]), Y[5:][nearest].mean(axis=1))
