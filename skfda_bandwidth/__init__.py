"""Kernel regression and classification on curves, for scikit-fda."""

from . import datasets, kernels, metrics, selection
from ._core.windows import EmptyNeighborhoodWarning
from ._estimators.local_linear_regressor import LocalLinearRegressor
from ._estimators.nadaraya_watson import (
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
)
from ._hat_matrix import SelectorHatMatrix
from ._smoother import SelectorSmoother

__all__ = [
    "EmptyNeighborhoodWarning",
    "LocalLinearRegressor",
    "NadarayaWatsonClassifier",
    "NadarayaWatsonRegressor",
    "SelectorHatMatrix",
    "SelectorSmoother",
    "datasets",
    "kernels",
    "metrics",
    "selection",
]
