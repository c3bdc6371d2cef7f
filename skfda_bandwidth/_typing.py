"""Type aliases for what the package accepts and passes around."""

from collections.abc import Callable, Hashable, Mapping
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from skfda import FData
from sklearn.frozen import FrozenEstimator

from ._fdata.curves import Curves, CurvesLike
from ._numerics.arrays import Floats


class Precomputed(np.ndarray[tuple[int, ...], np.dtype[np.float64]]):
    """Distances from some curves to the training curves, in place of X."""


# A checked X: curves, a frame of covariates, `Precomputed` distances, or the
# plain vectors that some metrics of scikit-fda take.
Data: TypeAlias = Curves | pd.DataFrame | Floats

# What users may pass.
DataLike: TypeAlias = CurvesLike | pd.DataFrame
Metric: TypeAlias = Callable[[FData, FData], Floats]
MetricLike: TypeAlias = Metric | FrozenEstimator | Literal["precomputed"]
ClassWeight: TypeAlias = Mapping[Hashable, float] | Literal["balanced"] | None

# Class labels, of any dtype.
Labels: TypeAlias = NDArray[np.generic]
