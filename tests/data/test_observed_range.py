"""Arrays in doubt, values that would be invented, and grids with holes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from skfda import FDataGrid
from skfda.representation.interpolation import SplineInterpolation
from skfda.representation.irregular import FDataIrregular
from sklearn.base import clone

from skfda_bandwidth import AutoKernelRegressor, NadarayaWatsonRegressor
from skfda_bandwidth.metrics import (
    DerivativeDistance,
    L2Distance,
    PatternDistance,
    WassersteinDistance,
)
from tests.samples import simulate

X, Y = simulate(40, m=60)
T, VALUES = X.grid_points[0], X.data_matrix[..., 0]
HOLED = np.r_[:20, 40:60]


def on(points, X=X):
    return FDataGrid(X.data_matrix[:, points], T[points], domain_range=(0, 1))


def irregular(X):
    return FDataIrregular.from_fdatagrid(
        X, domain_range=X.domain_range, coordinate_names=X.coordinate_names
    )


def predictions(X, new):
    return NadarayaWatsonRegressor().fit(X, Y).predict(new)


@pytest.mark.parametrize("channels", [1, 3])
def test_channels_first_is_refused(channels):
    values = np.stack([VALUES] * channels, axis=1)
    for X in values, list(values):
        with pytest.raises(ValueError, match=r"transpose.*FDataGrid"):
            predictions(X, X)
    with pytest.raises(ValueError, match="in doubt"):
        predictions(values.mT, values)


def test_a_short_series_of_the_trained_width_is_in_no_doubt():
    series = [np.tile(x[: 3 + i % 9, None], 5) for i, x in enumerate(VALUES)]
    assert_allclose(
        predictions(series, series[:1]), predictions(series, series)[0]
    )


@pytest.mark.parametrize("axis", [1, 2])
def test_a_surface_one_point_wide_is_a_curve(axis):
    narrow = FDataGrid(np.expand_dims(VALUES, axis))
    model = AutoKernelRegressor().fit(narrow, Y)
    assert_allclose(model.predict(narrow), clone(model).fit(X, Y).predict(X))


FORMS = {
    "grid": lambda c: c,
    "column": lambda c: pd.DataFrame({"curve": c, "dose": Y}),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("points", "ends"),
    [
        (np.r_[:59], (58, 59)),
        (np.r_[5:60], (0, 5)),
        (HOLED, (19, 40)),
        (np.r_[:9, 10:60], (8, 10)),
    ],
)
def test_a_range_that_a_whole_grid_lacks_is_refused(form, points, ends):
    whole, part = FORMS[form](X), FORMS[form](on(points))
    message = f"between {T[ends[0]]:g} and {T[ends[1]]:g}.* cut it"
    with pytest.raises(ValueError, match=message):
        predictions(whole, part)
    assert_allclose(predictions(part, whole), predictions(part, part))


def test_a_metric_alone_invents_nothing():
    for metric in L2Distance(), PatternDistance(n_patterns=50).fit(X):
        with pytest.raises(ValueError, match="no values between"):
            metric.pairwise(on(np.r_[:59]), X)


def test_irregular_curves_may_lack_any_range():
    rng = np.random.default_rng(0)
    curves = [on(np.sort(rng.choice(60, 45, replace=False)), x) for x in X]
    model = NadarayaWatsonRegressor().fit(curves[:30], Y[:30])
    assert model.score(curves[30:], Y[30:]) > 0.5
    assert np.isfinite(model.predict([on(np.r_[:40], X[0]), curves[0]])).all()


def test_a_grid_within_a_wider_domain_takes_its_own_curves():
    part = X.to_grid(np.linspace(0.4, 0.6, 20))
    for new in (
        irregular(part),
        FDataGrid(part.data_matrix, part.grid_points),
    ):
        assert_allclose(predictions(part, new), predictions(part, part))


@pytest.mark.parametrize("kind", [L2Distance, DerivativeDistance])
def test_a_hole_is_left_out(kind):
    windows = kind(intervals=[(0, T[19]), (T[40], 1)])
    assert_allclose(kind().pairwise(on(HOLED)), windows.pairwise(X))


@pytest.mark.filterwarnings("error")
def test_every_view_takes_a_hole():
    model = AutoKernelRegressor().fit(on(HOLED), Y)
    assert model.metrics_.keys() == clone(model).fit(X, Y).metrics_.keys()
    assert model.score(on(HOLED), Y) > 0.9
    even = WassersteinDistance().pairwise(VALUES[:, HOLED])
    assert_allclose(WassersteinDistance().pairwise(on(HOLED)), even)


def test_a_list_keeps_names_and_interpolations():
    cubic = SplineInterpolation(3)
    coarse = X.to_grid(np.linspace(0, 1, 12))
    curves = [coarse[0], coarse[1].copy(interpolation=cubic)]
    found = NadarayaWatsonRegressor().fit(X, Y).conform(curves).data_matrix
    assert_allclose(found, np.vstack([curve(T) for curve in curves]))

    values = np.dstack([VALUES, VALUES**2])
    named = FDataGrid(values, T, coordinate_names=["u", "v"])
    swapped = FDataGrid(values[..., ::-1], T, coordinate_names=["v", "u"])
    for other in swapped[1], irregular(swapped[1]):
        assert_allclose(
            L2Distance()([named[0], other], named[:2]), 0, atol=1e-12
        )
