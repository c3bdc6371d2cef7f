"""Everything that the shared suites cover: add a line for a new piece."""

import numpy as np

from skfda_bandwidth import (
    AutoKernelClassifier,
    AutoKernelRegressor,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    LocalLinearClassifier,
    LocalLinearRegressor,
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
    metrics,
    selection,
)


def largest_gap(x, z):
    return np.abs(x - z).max()


METRICS = [
    metrics.L2Distance(),
    metrics.L2Distance(intervals=[(0, 0.4), (0.5, 1)]),
    metrics.DerivativeDistance(),
    metrics.DerivativeDistance(order=2, n_nodes=6),
    metrics.HausdorffDistance(),
    metrics.HausdorffDistance(time_scale=0),
    metrics.WassersteinDistance(),
    metrics.WassersteinDistance(p=2, order=1),
    metrics.WassersteinDistance(p=5),
    metrics.WassersteinDistance(of="density"),
    metrics.DerivativeDistance(normalize=True),
    metrics.SpectrumDistance(),
    metrics.PatternDistance(n_patterns=200),
    metrics.PatternDistance(n_patterns=200, pooling="rich"),
    metrics.ShapeletDistance(n_shapelets=50),
    metrics.IntervalDistance(),
    metrics.JointDistance(
        metrics=[metrics.L2Distance(), metrics.FPLSDistance()]
    ),
    metrics.L2Distance(standardize=True),
    metrics.BandWeightedDistance(),
    metrics.BandWeightedDistance(
        metric=metrics.DerivativeDistance(), whiten=True
    ),
    metrics.MultiViewDistance(),
    metrics.MovingAverageDistance(),
    metrics.MovingAverageDistance(learn_weights=False),
    metrics.AutoscaledDistance(metric=metrics.DerivativeDistance()),
    metrics.FPCADistance(),
    metrics.FPLSDistance(),
    metrics.CallableDistance(function=largest_gap),
    metrics.WeightedSumDistance(),
    metrics.EuclideanSumDistance(),
]
SELECTORS = [
    selection.LeaveOneOutSelector(),
    selection.PenalizedSelector(),
    selection.KNeighborsSelector(),
    selection.LocalKNeighborsSelector(),
    selection.LocalCVSelector(),
    selection.ChagnyRocheSelector(),
    selection.ChagnyRocheSelector(quantile_range=(0.05, 0.5)),
    selection.BootstrapSelector(),
]
ESTIMATORS = [
    NadarayaWatsonRegressor(),
    NadarayaWatsonClassifier(),
    LocalLinearRegressor(),
    LocalLinearClassifier(),
    KernelRidgeRegressor(),
    KernelRidgeClassifier(),
    AutoKernelRegressor(),
    AutoKernelClassifier(),
]
MODELS = [
    *ESTIMATORS,
    # Not among the metrics, whose axioms it does not obey.
    NadarayaWatsonRegressor(metric=metrics.DTWDistance(window=0.2)),
    *(NadarayaWatsonRegressor(metric=metric) for metric in METRICS),
    *(NadarayaWatsonRegressor(bandwidth=selector) for selector in SELECTORS),
    *(NadarayaWatsonClassifier(bandwidth=selector) for selector in SELECTORS),
]
