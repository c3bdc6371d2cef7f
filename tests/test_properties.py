"""What must hold for every metric, selector and estimator in the registry."""

import copy
from functools import cache

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skfda import FDataBasis, FDataGrid
from skfda.misc import kernels
from skfda.misc.metrics import PairwiseMetric
from skfda.representation.basis import BSplineBasis
from sklearn import config_context
from sklearn.base import clone, is_classifier

from skfda_bandwidth import (
    AutoKernelClassifier,
    AutoKernelRegressor,
    KernelRidgeRegressor,
    LocalLinearRegressor,
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
    curves_from_long,
)
from skfda_bandwidth.metrics import HausdorffDistance
from tests.registry import METRICS, MODELS
from tests.samples import simulate

pytestmark = pytest.mark.filterwarnings(
    "ignore::skfda_bandwidth.EmptyNeighborhoodWarning"
)
every_metric = pytest.mark.parametrize("metric", METRICS)
every_model = pytest.mark.parametrize("model", MODELS)
seeds = st.integers(0, 2**31)
exponents = st.sampled_from([-100, -7, 3, 100])
samples = st.builds(
    simulate,
    n=st.integers(14, 36),
    m=st.integers(20, 30),
    seed=seeds,
    uneven=st.booleans(),
)


def fitted(model, X, y):
    """Fit a copy; a classifier learns the thirds of y."""
    if is_classifier(model):
        y = np.searchsorted(np.quantile(y, [0.3, 0.7], method="lower"), y)
    return clone(model).fit(X, y)


def output(model, X):
    return (model.predict_proba if is_classifier(model) else model.predict)(X)


def predictions(model, X, y):
    return output(fitted(model, X[5:], y[5:]), X[:5])


def reads_densities(model):
    return model.get_params().get("metric__of") == "density"


@every_metric
@given(samples, st.integers(1, 2))
def test_metric_axioms(metric, sample, n_coordinates):
    X, y = sample
    values = np.dstack([X.data_matrix, X.data_matrix[:, ::-1] ** 2])
    values = values[..., :n_coordinates].copy()
    values[-1] = values[0]
    X = FDataGrid(values, X.grid_points)
    metric = clone(metric).fit(X, y)
    D = PairwiseMetric(metric)(X, X)
    slack = 1e-10 * D.max()
    assert D.min() >= 0
    assert_allclose(D, D.T, atol=slack)
    assert_allclose(D, PairwiseMetric(metric)(X), atol=slack)
    assert D[0, -1] == D[-1, 0] == D.diagonal().max() == 0
    assert metric(X[0], X)[-1] == metric(X, X).max() == 0
    assert (D[:, None, :] <= D[:, :, None] + D[None] + slack).all()
    assert_allclose(metric(X, X[::-1]), D[:, ::-1].diagonal(), atol=slack)
    assert_allclose(metric(X, X[2]), D[:, 2], atol=slack)


@every_metric
@given(seeds)
def test_a_grid_and_a_basis_agree(metric, seed):
    coefficients = np.random.default_rng(seed).uniform(1, 2, (8, 5))
    basis = FDataBasis(BSplineBasis(n_basis=5, order=5), coefficients)
    if hasattr(metric, "weights"):  # Eight curves hardly determine them.
        metric = clone(metric).set_params(weights=[1])
    by_basis, by_grid = (
        clone(metric).fit(X, coefficients[:, 0]).pairwise(X)
        for X in (basis, basis.to_grid())
    )
    assert_allclose(by_basis, by_grid, atol=1e-2 * by_grid.max())


@every_model
@given(samples, exponents, exponents)
def test_units_change_nothing(model, sample, x_exponent, y_exponent):
    (X, y), x_unit, y_unit = sample, 10.0**x_exponent, 10.0**y_exponent
    expected, model = predictions(model, X, y), clone(model)
    if isinstance(getattr(model, "metric", None), HausdorffDistance):
        model.metric.time_scale *= x_unit
    found = predictions(model, X * x_unit, y * y_unit)
    unit = 1 if is_classifier(model) else y_unit
    assert_allclose(found / unit, expected, atol=1e-6)


@every_model
@given(samples)
def test_offsets_change_nothing(model, sample):
    X, y = sample
    X = X + 1e8 - 1e8  # Rounded, so that adding the offset loses nothing.
    y = y + 1e8 - 1e8
    offset = 0 if reads_densities(model) else 1e8
    found = predictions(model, X + offset, y + 1e8)
    found -= 0 if is_classifier(model) else 1e8
    assert_allclose(found, predictions(model, X, y), atol=3e-4)


@every_model
@given(samples, seeds)
def test_order_batch_and_block_size_change_nothing(model, sample, seed):
    X, y = sample
    expected = predictions(model, X, y)
    order = 5 + np.random.default_rng(seed).permutation(len(y) - 5)
    with config_context(working_memory=0.002):
        model = fitted(model, X[order], y[order])
    found = np.concatenate([output(model, X[i]) for i in range(5)])
    assert_allclose(found, expected, atol=1e-7)


@every_model
@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.uint8])
def test_narrow_types_change_nothing(model, dtype):
    X, y = simulate(25)
    values = (X.data_matrix[..., 0] * 35).astype(dtype)
    y = (y * 40 + 100).astype(dtype)
    expected = predictions(model, values.astype(float), y.astype(float))
    for form in values, FDataGrid(values):
        assert_allclose(predictions(model, form, y), expected, rtol=1e-11)


@every_model
def test_the_caller_and_the_model_keep_their_own_data(model):
    X, y = simulate(25)
    y, new, model = (y > 0.3) * 1.0, simulate(5, seed=1)[0], clone(model)

    def state():
        arrays = X.data_matrix, X.grid_points, y, new.data_matrix
        return joblib.hash(arrays), joblib.hash(model.get_params(deep=False))

    before = state()
    expected = output(model.fit(X, y), new)
    assert state() == before
    X.data_matrix[:] = X.grid_points[0][:] = y[:] = 7
    assert_array_equal(output(model, new), expected)


@every_model
@given(samples, st.booleans())
def test_predictions_are_plausible_even_far_away(model, sample, gaussian):
    X, y = sample
    if gaussian and hasattr(model, "kernel"):
        model = clone(model).set_params(kernel=kernels.normal)
    model, new = fitted(model, X[3:], y[3:]), X.concatenate(X[:3] * 10_000)
    found = output(model, new)
    assert np.isfinite(found).all()
    if is_classifier(model):
        assert found.min() >= 0
        assert_allclose(found.sum(axis=1), 1)
    elif hasattr(model, "predict_bandwidth"):
        assert y[3:].min() <= found.min() <= found.max() <= y[3:].max()
    if hasattr(model, "predict_bandwidth"):
        bandwidths = model.predict_bandwidth(new)
        assert 0 < bandwidths.min() <= bandwidths.max() < np.inf


def degenerate_cases():
    X, y = simulate(30)
    resample = np.random.default_rng(0).integers(9, size=30)
    outlier = copy.deepcopy(X)
    outlier.data_matrix[4] *= 1e9
    lines = FDataGrid(3 + np.outer(y, X.grid_points[0]), X.grid_points)
    return {
        "duplicates": (X[np.arange(30) // 2], y),
        "resample": (X[resample], y[resample]),
        "equal curves": (X[[0] * 30], y),
        "flat curves": (lines * 0 + 3 + y[:, None] / 3, y),
        "straight lines": (lines, y),
        "constant y": (X, np.full(30, 0.1)),
        "one differs": (X, np.arange(30) // 29),
        "two curves": (X[:2], y[:2]),
        "three curves": (X[:3], y[:3]),
        "outlier": (outlier, y),
    }


@every_model
@pytest.mark.parametrize("case", degenerate_cases())
def test_degenerate_data(model, case):
    X, y = degenerate_cases()[case]
    model, new = fitted(model, X, y), X.concatenate(simulate(3, seed=1)[0])
    found = output(model, new)
    assert np.isfinite(found).all()
    if hasattr(model, "predict_bandwidth"):
        assert model.predict_bandwidth(new).min() > 0
    if is_classifier(model):
        assert_allclose(found.sum(axis=1), 1)
        return
    assert np.isfinite(model.predict_interval(new, 0.5)).all()
    if case == "constant y":
        assert_allclose(found, 0.1)
    if case == "equal curves":
        assert_allclose(found, y.mean())
    if case == "outlier":
        ordinary = np.arange(30) != 4
        assert np.corrcoef(found[:30][ordinary], y[ordinary])[0, 1] > 0


@every_model
@given(seeds, exponents)
def test_ties_survive_a_change_of_units(model, seed, exponent):
    # Small whole numbers, so that many distances are exactly tied.
    rng = np.random.default_rng(seed)
    X = FDataGrid(rng.integers(1, 4, (30, 3)).repeat(8, axis=1))
    y, unit, other = rng.normal(size=30), 3.3 * 10.0**exponent, clone(model)
    if isinstance(getattr(model, "metric", None), HausdorffDistance):
        other.metric.time_scale *= unit
    found = predictions(other, X * unit, y)
    assert_allclose(found, predictions(model, X, y), atol=1e-6)


def study(seed, n=45):
    """Return a few visits of each subject, their covariates, and y.

    Under even seeds the curves are straight, and so are their completions.
    """
    rng = np.random.default_rng(seed)
    level, slope, dose = rng.normal(size=(3, n))
    who = np.repeat(np.arange(n), rng.integers(3, 7, n))
    t = rng.uniform(0, 2, len(who))
    shape = np.sin(3 * t) if seed % 2 else t - 1
    values = level[who] + slope[who] * shape + rng.normal(0, 0.2, len(t))
    visits = pd.DataFrame({"id": who, "t": t, "v": values})
    subjects = pd.DataFrame(
        {"dose": dose, "arm": rng.choice(["a", "b", "c"], n), "batch": 0.3}
    )
    y = level + slope + dose + (subjects["arm"] == "a").to_numpy()
    return visits, subjects, y + rng.normal(0, 0.3, n)


def as_input(form, visits, subjects):
    curves = curves_from_long(visits, id="id", time="t", values="v")
    if form == "sparse":
        return curves
    if form == "dense frame":
        ends = visits.sort_values("t").groupby("id")["v"]
        first, last = ends.first().to_numpy(), ends.last().to_numpy()
        grid = np.linspace(visits["t"].min(), visits["t"].max(), 20)
        t = (grid - grid[0]) / np.ptp(grid)
        curves = FDataGrid(np.outer(first, 1 - t) + np.outer(last, t), grid)
    return pd.DataFrame({"curve": curves, **subjects})


def other_units(visits, subjects):
    visits = visits.assign(t=visits["t"] * 3.15e7, v=visits["v"] * 1e-12)
    return visits, subjects.assign(dose=subjects["dose"] * 7e11, batch=3e-9)


def other_origins(visits, subjects):
    visits = visits.assign(t=visits["t"] + 2020, v=visits["v"] + 1e4)
    return visits, subjects.assign(dose=subjects["dose"] - 1e4, batch=0)


def other_names_and_last_digits(visits, subjects):
    shares = np.random.default_rng(0).uniform(1, 9, len(subjects))
    subjects = subjects.assign(
        arm=subjects["arm"].map({"a": "z", "b": "x", "c": "y"}),
        batch=(0.3 + shares) - shares,
    )
    visits = visits.assign(v=visits["v"] * 0.7 / 0.7)
    return visits.sample(frac=1, random_state=0), subjects


@cache
def as_given(model, form, seed):
    visits, subjects, y = study(seed)
    X = as_input(form, visits, subjects)
    model = fitted(model, X[5:], y[5:])
    return model, X, y, output(model, X[:5])


every_study = pytest.mark.parametrize(
    ("model", "form", "seed"),
    [
        (NadarayaWatsonRegressor(), "sparse", 0),
        (NadarayaWatsonRegressor(), "dense frame", 1),
        (NadarayaWatsonClassifier(), "sparse frame", 1),
        (LocalLinearRegressor(), "dense frame", 0),
        (KernelRidgeRegressor(), "sparse frame", 1),
        (AutoKernelRegressor(), "sparse", 1),
        (AutoKernelRegressor(), "sparse frame", 12),
        (AutoKernelClassifier(), "dense frame", 0),
    ],
)


@every_study
@pytest.mark.parametrize(
    "change", [other_units, other_origins, other_names_and_last_digits]
)
def test_how_a_study_is_recorded_changes_nothing(model, form, seed, change):
    visits, subjects, y = study(seed)
    X = as_input(form, *change(visits, subjects))
    found = predictions(model, X, 1e-9 * (y + 50))
    if not is_classifier(model):
        found = found / 1e-9 - 50
    assert_allclose(found, as_given(model, form, seed)[-1], atol=1e-5)


@every_study
def test_the_order_of_subjects_changes_nothing(model, form, seed):
    _, X, y, expected = as_given(model, form, seed)
    order = 5 + np.random.default_rng(seed).permutation(len(y) - 5)
    with config_context(working_memory=0.002):
        model = fitted(model, X.take(order), y[order])
    assert_allclose(output(model, X[:5]), expected, atol=1e-6)


@every_study
def test_a_subject_is_predicted_alike_alone(model, form, seed):
    model, X, _, expected = as_given(model, form, seed)
    alone = [output(model, X[i : i + 1])[0] for i in range(5)]
    assert_allclose(alone, expected, atol=1e-8)
    if not is_classifier(model):
        bounds = [model.predict_interval(X[i : i + 1])[0] for i in range(5)]
        assert_allclose(bounds, model.predict_interval(X[:5]), atol=1e-7)


@every_study
@pytest.mark.filterwarnings("ignore:.*unlike all the training")
def test_subjects_far_away_get_plausible_predictions(model, form, seed):
    model, (visits, subjects, y) = as_given(model, form, seed)[0], study(seed)
    visits["v"] *= 10_000
    subjects["dose"] *= 10_000
    found = output(model, as_input(form, visits, subjects))
    assert np.isfinite(found).all()
    if is_classifier(model):
        assert found.min() >= 0
        assert_allclose(found.sum(axis=1), 1)
    elif hasattr(model, "predict_bandwidth"):
        assert y[5:].min() <= found.min() <= found.max() <= y[5:].max()


@pytest.mark.parametrize("form", ["sparse", "sparse frame", "dense frame"])
def test_the_caller_and_the_model_keep_their_own_study(form):
    visits, subjects, y = study(1)
    X, new = as_input(form, visits, subjects), as_input(form, *study(1)[:2])
    model = KernelRidgeRegressor().fit(X, y)
    expected = model.predict(new)
    assert_array_equal(model.predict(X), expected)
    assert_array_equal(y, study(1)[2])
    y[:] = visits.loc[:, "v"] = 7
    if form != "sparse":
        X.loc[:, "dose"] = 7.0
    assert_array_equal(model.predict(new), expected)
