"""Turn an estimator's `bandwidth` argument into a fitted selector.

The argument is a selector, a number, or None for the default selector.
"""

from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._numerics.arrays import Floats
from .._validation import check_not_class, check_number
from ._base import BandwidthSelector
from ._distances import DistanceRows
from ._kernels import Kernel, check_kernel
from ._local_neighbors import LocalKNeighborsSelector
from ._neighbors import KNeighborsSelector
from ._splits import as_published

Bandwidth: TypeAlias = BandwidthSelector | float | None


class FixedBandwidth(BandwidthSelector):
    """A selector that gives every curve the bandwidth that the user set."""

    varies_by_curve = False

    def __init__(self, *, bandwidth: float) -> None:
        self.bandwidth = bandwidth

    @property
    def bandwidth_(self) -> float:
        return self.bandwidth

    def predict(self, distances: ArrayLike) -> Floats:
        return np.full(np.shape(distances)[0], self.bandwidth)


def as_selector(bandwidth: Bandwidth) -> BandwidthSelector:
    """Return an unfitted selector for a `bandwidth` argument.

    A selector is cloned, a number is wrapped in `FixedBandwidth`, and None
    gives the default selector.
    """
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


def fitted_selector(
    bandwidth: Bandwidth, distances: DistanceRows, y: Floats, kernel: Kernel
) -> BandwidthSelector:
    """Return a new selector, fitted on the training curves.

    The selector's `fits_on` says whether it gets the distances in blocks of
    rows, gets them as one dense matrix, or needs no fit.

    Args:
        bandwidth: A selector, a number or None.
        distances: Between the n training curves.
        y: Their responses, of shape (n, q).
        kernel: The kernel that the bandwidths are for.
    """
    check_kernel(kernel)
    selector = as_selector(bandwidth)
    if isinstance(selector, LocalKNeighborsSelector):
        # This selector must reproduce R's npfda, which leaves out single rows.
        distances = replace(distances, rule=as_published(distances.rule))
    if selector.fits_on == "blocks":
        selector.fit(distances, y, kernel=kernel)
    elif selector.fits_on == "matrix":
        matrix = distances.to_array(
            "Use a built-in selector, or one with no fit method"
        )
        # A user's selector knows nothing of the held-out rule. So give the
        # largest distance to the pairs that the rule hides from each other.
        matrix[distances.rule.hidden(np.arange(len(matrix)))] = matrix.max()
        np.fill_diagonal(matrix, 0)
        selector.fit(matrix, y.copy(), kernel=kernel)
    return selector
