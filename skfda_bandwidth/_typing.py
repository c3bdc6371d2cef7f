"""What the package accepts and passes around, as types."""

from collections.abc import Callable, Hashable, Mapping
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from skfda import FData
from sklearn.frozen import FrozenEstimator

from ._fdata.curves import Curves, CurvesLike
from ._numerics.arrays import Floats

# A checked X: curves, a frame of covariates, or precomputed distances.
Data: TypeAlias = Curves | pd.DataFrame | Floats

# What users may pass.
DataLike: TypeAlias = CurvesLike | pd.DataFrame
Metric: TypeAlias = Callable[[FData, FData], Floats]
MetricLike: TypeAlias = Metric | FrozenEstimator | Literal["precomputed"]
ClassWeight: TypeAlias = Mapping[Hashable, float] | Literal["balanced"] | None

Labels: TypeAlias = NDArray[np.generic]
