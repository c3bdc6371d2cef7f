"""Semimetrics between curves, usable wherever scikit-fda takes a metric."""

from ._autoscaled import AutoscaledDistance
from ._band_weighted import BandWeightedDistance
from ._base import Semimetric
from ._derivative import DerivativeDistance
from ._dtw import DTWDistance
from ._foreign import AnyFormReader, CallableDistance
from ._hausdorff import HausdorffDistance
from ._joint import JointDistance
from ._l2 import L2Distance, SpectrumDistance
from ._multi_view import MultiViewDistance
from ._projection import FPCADistance, FPLSDistance
from ._wasserstein import WassersteinDistance
from .mixed._euclidean_sum import EuclideanSumDistance
from .mixed._weighted_sum import WeightedSumDistance
from .shapes._interval import IntervalDistance
from .shapes._moving_average import MovingAverageDistance
from .shapes._pattern import PatternDistance
from .shapes._shapelet import ShapeletDistance

# The base class reads only FData and arrays, so that it does not depend on
# this package's data readers. This reader adds tables and irregular curves.
Semimetric.reader = AnyFormReader()

__all__ = [
    "AutoscaledDistance",
    "BandWeightedDistance",
    "CallableDistance",
    "DTWDistance",
    "DerivativeDistance",
    "EuclideanSumDistance",
    "FPCADistance",
    "FPLSDistance",
    "HausdorffDistance",
    "IntervalDistance",
    "JointDistance",
    "L2Distance",
    "MovingAverageDistance",
    "MultiViewDistance",
    "PatternDistance",
    "Semimetric",
    "ShapeletDistance",
    "SpectrumDistance",
    "WassersteinDistance",
    "WeightedSumDistance",
]
