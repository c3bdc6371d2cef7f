"""Fitted models that between them hold every kind of the saved format.

``python -m tests.archive.cases FOLDER`` saves them, with new data and the
results. The files of a released version are never written again.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from skfda import FDataGrid
from skfda.misc.metrics import l1_distance
from skfda.representation.basis import BSplineBasis, FourierBasis
from sklearn.base import clone

import skfda_bandwidth as sb
from skfda_bandwidth import metrics, selection

RELEASED = Path(__file__).with_name("version_1")
GRID = np.linspace(0, 1, 16)


def recipe(name, n, seed):
    """Return an X of the form that a case takes, and numbers as y."""
    rng = np.random.RandomState(seed)  # NumPy keeps this stream for good.
    scores = rng.normal(size=(n, 3))
    values = scores @ np.sin(np.outer([2, 5, 9], GRID))
    values += rng.normal(0, 0.02, values.shape)
    y = scores[:, 0] + np.sin(scores[:, 1]) + rng.normal(0, 0.1, n)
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
    methods = "predict", "predict_proba", "transform"
    found = {m: getattr(model, m)(X) for m in methods if hasattr(model, m)}
    plain = (
        getattr(v, "data_matrix", getattr(v, "coefficients", v))
        for v in found.values()
    )
    return {
        m: np.asarray(v).tolist() for m, v in zip(found, plain, strict=True)
    }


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
}


def case(name):
    """Return a fitted model."""
    return fitted(name, CASES[name], 60 if "rare" in name else 30)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, expected = Path(sys.argv[1]), {}
    for name in CASES:
        sb.save(model := case(name), folder / f"{name}.zip")
        expected[name] = results(model, recipe(name, 3, 1)[0])
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
