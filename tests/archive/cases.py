"""Fitted models that between them hold every kind of the saved format.

``python -m tests.archive.cases FOLDER [NAME ...]`` saves them, and adds what
they give for new data to the folder's ``expected.json``. A committed file is
never written again.
"""

import datetime
import decimal
import json
import sys
import uuid
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from skfda import FDataBasis, FDataGrid
from skfda.misc.metrics import (
    angular_distance,
    fisher_rao_distance,
    l1_distance,
)
from skfda.representation import basis
from skfda.representation.basis import BSplineBasis, FourierBasis
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

import skfda_bandwidth as sb
from skfda_bandwidth import metrics, selection

VERSION_1 = Path(__file__).with_name("version_1")
VERSION_2 = Path(__file__).with_name("version_2")
GRID = np.linspace(0, 1, 16)


def recipe(name, n, seed):
    """Return an X of the form that a case takes, and numbers as y."""
    rng = np.random.RandomState(seed)  # NumPy keeps this stream for good.
    scores = rng.normal(size=(n, 3))
    values = scores @ np.sin(np.outer([2, 5, 9], GRID))
    values += rng.normal(0, 0.02, values.shape)
    y = scores[:, 0] + np.sin(scores[:, 1]) + rng.normal(0, 0.1, n)
    if "everything" in name:
        return everything(values, scores), y
    if "effect" in name:
        rough = rng.normal(size=values.shape).cumsum(axis=1)
        rough *= rng.uniform(0.2, 2, (n, 1))
        steps = np.abs(np.diff(rough)).mean(axis=1)
        hidden = rough.argmax(axis=1) / 4 if "peak" in name else 3 * steps
        dose = hidden + rng.normal(size=n)
        frame = pd.DataFrame({"curve": FDataGrid(rough, GRID), "dose": dose})
        return frame, dose + hidden + y / 10
    if "varieties" in name:  # Their principal axes have tied variances.
        kinds = [f"v{i % 12}" for i in range(n)]
        return pd.DataFrame({"variety": kinds}), y + np.arange(n) % 12
    if "alike" in name and seed == 0:
        values = values[np.arange(n) // 2] + rng.normal(0, 1e-3, values.shape)
        y = y[np.arange(n) // 2] + rng.normal(0, 0.02, n)
    if "gaps" in name:
        values[::2, 5:9] = np.nan
    if "frame" in name:
        dose, site = rng.normal(size=n), rng.choice(["north", "south"], n)
        frame = pd.DataFrame({"curve": FDataGrid(values, GRID), "dose": dose})
        return frame.assign(site=site), y + dose + (site == "north")
    if "visits" in name:
        seen = np.sort(rng.random_sample((n, 16)).argsort()[:, :4])
        return [
            pd.Series(x[s], GRID[s]) for x, s in zip(values, seen, strict=True)
        ], y
    if "series" in name:
        return [x[: 14 + i % 3] for i, x in enumerate(values)], y
    if "basis" in name:
        return FDataGrid(values, GRID).to_basis(BSplineBasis(n_basis=6)), y
    if "distances" in name:
        known = recipe("", 30, 0)[0].to_numpy()
        return np.linalg.norm(values[:, np.newaxis] - known, axis=2), y
    labels = [f"{850 + 2 * j} nm" for j in range(16)]
    return pd.DataFrame(values, [f"S{i}" for i in range(n)], labels), y


def everything(values, scores):
    """Return a frame with each basis, extrapolation and type of label."""
    n = len(values)
    bases = [
        basis.TensorBasis(
            [basis.MonomialBasis(n_basis=3), basis.ConstantBasis()]
        ),
        basis.VectorValuedBasis(
            [FourierBasis(n_basis=1), BSplineBasis(n_basis=2, order=2)]
        ),
        basis.CustomBasis(
            fdata=FDataGrid(np.sin(np.outer([2, 5, 9], GRID)), GRID)
        ),
        basis.FiniteElementBasis([[0, 0], [0, 1], [1, 0]], [[0, 1, 2]]),
    ]
    columns = [FDataBasis(each, scores) for each in bases]
    columns += [
        FDataGrid(values[:, :3], GRID[:3], extrapolation=each)
        for each in ("bounds", "exception", "periodic", "zeros")
    ]
    day = pd.Timestamp("2020-03-20", tz="Europe/Prague")
    labels = [
        ("a", 1),
        b"b",
        Path("scans/1.csv"),
        uuid.UUID(int=1),
        decimal.Decimal("0.1"),
        day,
        day.date(),
        day.time(),
        datetime.datetime(2020, 3, 20),
        datetime.timedelta(1),
        pd.Timedelta(1),
        pd.Period("2020-03", "M"),
        pd.Interval(0, 1),
        *range(n),
    ]
    names = pd.MultiIndex.from_product([["curve"], range(len(columns))])
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1)
    return frame.set_axis(pd.Index(labels[:n], object, tupleize_cols=False))


def fitted(name, model, n=30):
    X, y = recipe(name, n, 0)
    if "classifier" in name:
        y = np.where(y > 0, "high", "low")
    if "rare" in name:
        y[:3] = "odd"
    if "targets" in name:
        y = pd.DataFrame(
            {"fat": y, "water": np.where(y > 1, np.nan, y**2)}, X.index
        )
    if "curves" in name:
        y = FDataGrid(np.outer(y, GRID), GRID).to_basis(
            FourierBasis(n_basis=3)
        )
    options = {"groups": np.arange(n) % 3} if "batches" in name else {}
    model = clone(model).fit(X, y, **options)
    if "adapted" in name:
        new, y = recipe(name, 6, 2)
        return model.adapt(1.1 * new + 0.2, y)
    return model


def results(model, X):
    """Return what a model gives for new data, as lists by method."""
    methods = [
        "predict",
        "predict_proba",
        "predict_interval",
        "predict_set",
        "typicality",
        "transform",
    ]
    found = {m: getattr(model, m)(X) for m in methods if hasattr(model, m)}
    return {method: _as_list(value) for method, value in found.items()}


def assert_same_results(found, expected, **tolerances):
    for method, values in expected.items():
        if np.asarray(values).dtype.kind in "Ub":
            assert found[method] == values
        else:
            assert_allclose(
                found[method], values, **tolerances, err_msg=method
            )


def _as_list(value):
    if isinstance(value, tuple):
        return [_as_list(each) for each in value]
    value = getattr(
        value, "data_matrix", getattr(value, "coefficients", value)
    )
    return np.asarray(value).tolist()


def _local(metric=None, bandwidth=None):
    return sb.NadarayaWatsonRegressor(metric=metric, bandwidth=bandwidth)


_SHAPES = [
    metrics.IntervalDistance(depth=1),
    metrics.ShapeletDistance(n_shapelets=8),
    metrics.PatternDistance(n_patterns=16, pooling="rich"),
    metrics.SpectrumDistance(),
    metrics.FPCADistance(),
]
CASES = {
    "automatic": sb.AutoKernelRegressor(),
    "automatic_classifier": sb.AutoKernelClassifier(
        metrics=[metrics.JointDistance(metrics=_SHAPES), metrics.L2Distance()]
    ),
    "ridge_adapted": sb.KernelRidgeRegressor(
        metric=metrics.MultiViewDistance(), bandwidth="learnt"
    ),
    "linear_adapted": sb.LocalLinearRegressor(n_neighbors="all"),
    "ridge_rare_classifier": sb.KernelRidgeClassifier(),
    "ridge_basis_curves": sb.KernelRidgeRegressor(
        metric=metrics.DerivativeDistance()
    ),
    "linear_targets": sb.LocalLinearRegressor(
        metric=metrics.BandWeightedDistance(), n_neighbors=10
    ),
    "linear_batches_classifier": sb.LocalLinearClassifier(
        metric=metrics.FPLSDistance(), n_neighbors="all"
    ),
    "linear_frame": sb.LocalLinearRegressor(),
    "partially_linear_frame": sb.PartiallyLinearRegressor(),
    "local_classifier": sb.NadarayaWatsonClassifier(
        metric=metrics.HausdorffDistance(),
        bandwidth=selection.LocalKNeighborsSelector(),
    ),
    "local_frame": sb.NadarayaWatsonRegressor(
        kernel=sb.kernels.exponential, bandwidth=1
    ),
    "local_visits": _local(
        metrics.WassersteinDistance(), selection.PenalizedSelector()
    ),
    "local_series": _local(metrics.DTWDistance(), selection.LocalCVSelector()),
    "local_distances": _local("precomputed", selection.ChagnyRocheSelector()),
    "local_l1": _local(l1_distance, selection.BootstrapSelector()),
    "local_frame_l1": _local(metrics.WeightedSumDistance(metrics=l1_distance)),
    "smoother": sb.SelectorSmoother(degree=1),
    "completer_visits": sb.CurveCompleter(),
    "completer_gaps": sb.CurveCompleter(),
    "ridge_gaps": sb.KernelRidgeRegressor(
        metric=metrics.MovingAverageDistance(), bandwidth="learnt"
    ),
    "linear_alike": sb.LocalLinearRegressor(
        metric=metrics.AutoscaledDistance()
    ),
    "linear_varieties": sb.LocalLinearRegressor(
        n_components=5, n_neighbors=20
    ),
    "linear_basis": sb.LocalLinearRegressor(
        metric=metrics.DerivativeDistance(order=2), n_neighbors="all"
    ),
    "linear_basis_components": sb.LocalLinearRegressor(
        metric=metrics.FPCADistance(), n_neighbors="all"
    ),
    "effect_of_steps": sb.PartiallyLinearRegressor(),
    "effect_of_peaks": sb.PartiallyLinearRegressor(),
    "ridge_everything": sb.KernelRidgeRegressor(),
    "local_angle": _local(angular_distance, selection.LeaveOneOutSelector()),
    "local_elastic": _local(
        fisher_rao_distance, selection.KNeighborsSelector()
    ),
    "local_frozen": _local(
        FrozenEstimator(
            metrics.PatternDistance(
                n_patterns=16, random_state=np.random.RandomState(0)
            ).fit(recipe("", 30, 3)[0])
        )
    ),
}


def case(name):
    """Return a fitted model."""
    is_large = any(word in name for word in ("rare", "effect", "varieties"))
    return fitted(name, CASES[name], 60 if is_large else 30)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    record = folder / "expected.json"
    expected = json.loads(record.read_text()) if record.exists() else {}
    for name in sys.argv[2:] or CASES:
        sb.save(model := case(name), folder / f"{name}.zip")
        expected[name] = results(model, recipe(name, 3, 1)[0])
    record.write_text(json.dumps(expected) + "\n")
