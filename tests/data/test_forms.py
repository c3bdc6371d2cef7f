"""Curves and responses in every form that users hold them."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skfda import FDataBasis, FDataGrid
from skfda.representation.basis import BSplineBasis, MonomialBasis
from skfda.representation.irregular import FDataIrregular
from sklearn.base import clone, is_regressor
from sklearn.model_selection import cross_val_score

from skfda_bandwidth import NadarayaWatsonClassifier, NadarayaWatsonRegressor
from skfda_bandwidth.metrics import L2Distance
from skfda_bandwidth.selection import KNeighborsSelector
from tests.registry import ESTIMATORS, SELECTORS
from tests.samples import simulate

pytestmark = pytest.mark.filterwarnings(
    "ignore::skfda_bandwidth.EmptyNeighborhoodWarning"
)
REGRESSORS = [model for model in ESTIMATORS if is_regressor(model)]
X, Y = simulate(40, uneven=True)
X = FDataGrid(X.data_matrix, (850 + 200 * X.grid_points[0]).round(1))
GRID, VALUES = X.grid_points[0], X.data_matrix[..., 0]
TABLE = pd.DataFrame(VALUES, columns=GRID)


def predictions(X, y=Y, new=None):
    model = NadarayaWatsonRegressor().fit(X, y)
    return model.predict(X if new is None else new)


def through_csv(table, **options):
    text = table.to_csv(index=False, **options)
    return pd.read_csv(io.StringIO(text), **options)


def through_excel(table):
    file = io.BytesIO()
    table.to_excel(file, index=False)
    return pd.read_excel(file)


FORMS = {
    "table": lambda: TABLE,
    "descending": lambda: TABLE.iloc[:, ::-1],
    "csv": lambda: through_csv(TABLE),
    "decimal comma": lambda: through_csv(TABLE, sep=";", decimal=","),
    "excel": lambda: through_excel(TABLE),
    "padded labels": lambda: TABLE.rename(columns=lambda t: f" {t} "),
    "nullable": lambda: TABLE.astype("Float64"),
    "arrow": lambda: TABLE.astype("float64[pyarrow]"),
    "objects": lambda: TABLE.astype(object),
    "column": lambda: pd.Series(X),
    "frame of a column": lambda: pd.DataFrame({"spectra": X}),
    "list of curves": lambda: list(X),
    "irregular": lambda: FDataIrregular.from_fdatagrid(X),
    "descending grid": lambda: FDataGrid(
        VALUES[:, ::-1], GRID[::-1], domain_range=X.domain_range
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_the_same_curves(form):
    other, expected = FORMS[form](), predictions(X)
    assert_allclose(predictions(other), expected)
    assert_allclose(predictions(X, new=other), expected)
    assert_allclose(predictions(other, new=X), expected)


@pytest.mark.parametrize(
    "other",
    [
        VALUES.tolist(),
        np.asfortranarray(VALUES),
        VALUES[..., None],
        pd.DataFrame(VALUES),
        pd.DataFrame(VALUES).add_prefix("V"),
        pd.Series(list(VALUES)),
    ],
)
def test_without_a_grid_it_is_even(other):
    assert_allclose(predictions(other), predictions(FDataGrid(VALUES)))
    assert_allclose(predictions(X, new=other), predictions(X))


def test_an_array_follows_a_descending_training_grid():
    found = predictions(FORMS["descending grid"](), new=VALUES[:, ::-1])
    assert_allclose(found, predictions(X))


def test_labels_and_domains_may_differ_by_a_little():
    rounded = TABLE.set_axis(GRID + 1e-5, axis=1)
    assert_allclose(predictions(TABLE, new=rounded), predictions(X))
    curves, y = simulate(40, m=101)
    shorter = FDataGrid(curves.data_matrix[:, ::2], curves.grid_points[0][::2])
    assert_allclose(
        predictions(curves, y, shorter), predictions(curves, y), atol=0.05
    )


def test_coordinates_are_matched_by_name():
    values = np.dstack([VALUES, VALUES[::-1]])
    first = FDataGrid(values, GRID, coordinate_names=["u", "v"])
    second = FDataGrid(values[..., ::-1], GRID, coordinate_names=["v", "u"])
    assert_allclose(predictions(first, new=second), predictions(first))
    named = TABLE.add_suffix(" nm")
    assert_array_equal(L2Distance()(named, named.iloc[:, ::-1]), 0)


def test_dates_as_labels():
    dates = pd.date_range("2020-01-08", periods=25).strftime("%b %d")
    assert_allclose(
        predictions(TABLE.set_axis(dates, axis=1)), predictions(VALUES)
    )


def test_columns_are_matched_by_name():
    expected = predictions(X)
    shuffled = TABLE.sample(frac=1, axis=1, random_state=0)
    assert_allclose(predictions(TABLE, new=through_csv(shuffled)), expected)
    assert_allclose(predictions(shuffled, new=shuffled.to_numpy()), expected)
    assert_allclose(
        predictions(TABLE.add_prefix("nm"), new=shuffled.add_prefix("nm")),
        expected,
    )


@pytest.mark.parametrize(
    "y",
    [
        Y.tolist(),
        Y[:, None],
        pd.Series(Y, index=range(99, 59, -1)),
        pd.Series(Y, dtype="Float64"),
        pd.Series(Y, dtype="float64[pyarrow]"),
        pd.DataFrame({"y": Y}),
    ],
)
def test_forms_of_y(y):
    found = predictions(TABLE, y)
    assert found.shape == np.shape(y)
    assert_array_equal(found.ravel(), predictions(TABLE))


@pytest.mark.parametrize(
    "dtype",
    ["Int64", "int64[pyarrow]", "category", "string", "boolean", object],
)
def test_forms_of_labels(dtype):
    labels = (Y > 0.3).astype(int)
    y = pd.Series(labels).astype(dtype)
    model = NadarayaWatsonClassifier().fit(X, y)
    plain = NadarayaWatsonClassifier().fit(X, labels)
    assert_array_equal(model.predict_proba(X), plain.predict_proba(X))
    assert model.score(X, y) == plain.score(X, labels)


def test_new_curves_on_another_grid_or_basis():
    coefficients = np.random.default_rng(0).normal(size=(50, 3))
    curves = FDataBasis(MonomialBasis(n_basis=3), coefficients)
    forms = [
        curves,
        curves.to_grid(np.linspace(0, 1, 150)),
        curves.to_grid(np.linspace(0, 1, 200) ** 2),
        curves.to_grid().to_basis(BSplineBasis(n_basis=6)),
    ]
    model = NadarayaWatsonRegressor(bandwidth=1.5)
    y = coefficients[:40, 0]
    expected = model.fit(curves[:40], y).predict(curves[40:])
    for training in forms:
        for new in forms:
            found = model.fit(training[:40], y).predict(new[40:])
            assert_allclose(found, expected, atol=1e-3)


def test_series_of_unequal_length():
    rng = np.random.default_rng(0)
    y = rng.uniform(1, 2, 60)
    grids = [np.linspace(0, 1, rng.integers(20, 50)) for _ in y]
    series = [np.sin(3 * a * t) for a, t in zip(y, grids, strict=True)]
    model = NadarayaWatsonRegressor().fit(series[:50], y[:50])
    found = model.predict(series[50:])
    assert_allclose(found, y[50:], atol=0.05)
    assert_allclose([model.predict([s])[0] for s in series[50:]], found)
    starts = np.cumsum([0, *map(len, grids[:-1])])
    irregular = FDataIrregular(starts, np.hstack(grids), np.hstack(series))
    frame = pd.DataFrame({"series": series, "one": 1})
    expected = cross_val_score(model, series, y)
    assert_allclose(cross_val_score(model, irregular, y), expected)
    assert_allclose(cross_val_score(model, frame, y), expected)


@pytest.mark.parametrize("form", ["grid", "basis"])
@pytest.mark.parametrize(
    "model",
    [*REGRESSORS, *(NadarayaWatsonRegressor(bandwidth=s) for s in SELECTORS)],
)
def test_a_curve_as_the_response(model, form):
    X, _ = simulate(100, uneven=True)
    y = X * X
    y = y.to_basis(BSplineBasis(n_basis=7)) if form == "basis" else y
    model = clone(model).fit(X[:80], y[:80])
    found = model.predict(X[80:])
    assert found.dtype == y.dtype
    error = (L2Distance()(found, y[80:]) ** 2).sum()
    spread = (L2Distance()(y[80:].mean(), y[80:]) ** 2).sum()
    assert model.score(X[80:], y[80:]) == pytest.approx(1 - error / spread)
    assert error < 0.3 * spread


def test_curve_responses_are_scored_in_l2():
    response = X * X
    roots = np.sqrt(np.trapezoid(np.eye(len(GRID)), GRID))
    assert predictions(X, list(response)).equals(predictions(X, response))
    found = NadarayaWatsonRegressor().fit(X, response).selector_
    points = response.data_matrix[..., 0] * roots
    expected = KNeighborsSelector().fit(L2Distance().pairwise(X), points)
    assert_allclose(found.criterion_, expected.criterion_)
