"""Turn a `bandwidth` argument into a fitted selector."""

from typing import Any

import numpy as np
from sklearn.base import clone

from .._core.checks import check_not_class, check_number
from .._core.distances import DistanceRows
from .._core.typing import Floats, Kernel
from ._base import BandwidthSelector, BlockSelector
from ._neighbors import KNeighborsSelector


class FixedBandwidth(BandwidthSelector):
    """The same given bandwidth for every curve."""

    def __init__(self, *, bandwidth: float) -> None:
        self.bandwidth = bandwidth

    @property
    def bandwidth_(self) -> float:
        return self.bandwidth

    def predict(self, distances: Any) -> Floats:
        return np.full(len(distances), self.bandwidth)


def as_selector(bandwidth: Any) -> BandwidthSelector:
    """Return an unfitted copy of a selector, the default, or a number's."""
    check_not_class(bandwidth, "bandwidth")
    if bandwidth is None:
        return KNeighborsSelector()
    if isinstance(bandwidth, BandwidthSelector):
        selector: BandwidthSelector = clone(bandwidth)
        return selector
    if not isinstance(bandwidth, int | float | np.number):
        raise TypeError(
            "bandwidth must be a positive number or a BandwidthSelector such "
            f"as LeaveOneOutSelector(), got {bandwidth!r}."
        )
    return FixedBandwidth(bandwidth=check_number(bandwidth, "bandwidth"))


def fit_selector(
    selector: BandwidthSelector,
    distances: DistanceRows,
    y: Floats,
    kernel: Kernel,
) -> None:
    """Fit `selector`, on a plain array if it is a user's own."""
    fit = type(selector).fit
    if fit is BlockSelector.fit:
        selector.fit(distances, y, kernel=kernel)
    elif fit is not BandwidthSelector.fit:
        matrix = distances.to_array(
            "Use a built-in selector, or one with no fit method"
        )
        selector.fit(matrix, y.copy(), kernel=kernel)
