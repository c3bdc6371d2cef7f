"""From a fitted selector and its kernel to weights and weighted means.

These are the Nadaraya-Watson weights with which curves are predicted. A curve
whose window holds no training curve takes its nearest ones instead.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._numerics.arrays import TIE, Floats, Indices, Mask
from .._validation import check_memory, check_returned, warn
from ._base import BandwidthSelector
from ._distances import DistanceRows
from ._held_out import HeldOutRule
from ._kernels import Kernel, raw_weights
from ._windows import nearest_ties


class EmptyNeighborhoodWarning(UserWarning):
    """Some curves had no training curve within their bandwidth.

    Each of them took the mean response of its nearest training curves.

    Examples:
        >>> import warnings
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> model = NadarayaWatsonRegressor(bandwidth=1.0)
        >>> model = model.fit([[0, 0], [1, 1]], [10, 20])
        >>> with warnings.catch_warnings():
        ...     warnings.simplefilter("ignore", EmptyNeighborhoodWarning)
        ...     model.predict([[9, 9]])
        array([20.])
    """


@dataclass(frozen=True, eq=False)
class Weighting:
    """Weighs the training curves for each row of distances.

    Attributes:
        selector: Gives the bandwidths.
        kernel: Gives the weights within them.
    """

    selector: BandwidthSelector
    kernel: Kernel

    def bandwidths(self, distances: DistanceRows) -> Floats:
        """Return the bandwidth of each row."""
        return distances.stack(self._select, "Bandwidths")

    def reduce(
        self,
        distances: DistanceRows,
        function: Callable[[Floats], Floats],
        label: str,
        *,
        warns: bool = True,
    ) -> Floats:
        """Join the results of `function` on the weights of each block.

        `function` maps weights of shape (rows, n), which sum to 1 in each row,
        to an array with as many rows. If `warns`, one warning tells how many
        new curves had an empty window.
        """
        result = distances.stack(
            partial(self._reduce_block, function, distances.rule), label
        )
        n_empty = int(result[:, 0].sum())
        if warns and n_empty and distances.own is None:
            warn(
                f"{n_empty} of {len(distances)} curves have no training curve "
                "within their bandwidth, and take the mean response of their "
                "nearest ones. Check them for outliers, or use a bandwidth "
                "that follows the density, such as KNeighborsSelector().",
                EmptyNeighborhoodWarning,
            )
        return np.ascontiguousarray(result[:, 1:])

    def weights(self, distances: DistanceRows) -> Floats:
        """Return the whole matrix of weights."""
        check_memory(
            len(distances) * len(distances.rule),
            f"A dense {len(distances)} x {len(distances.rule)} weight matrix",
            "Ask for fewer rows at a time",
        )
        return self.reduce(distances, np.asarray, "Weights")

    def average(
        self, distances: DistanceRows, values: Floats, *, warns: bool = True
    ) -> Floats:
        """Return each row's weighted mean of `values`, of shape (n, q)."""
        offset = np.median(values, axis=0)
        centered = values - offset
        means = offset + self.reduce(
            distances, lambda w: w @ centered, "Predicting", warns=warns
        )
        # Rounding must not carry a mean outside the range of the values.
        return means.clip(values.min(axis=0), values.max(axis=0))

    def _select(self, block: Floats, rows: slice) -> Floats:
        """Return the selector's bandwidth for each row of a block."""
        visible = block.copy()  # A user's selector may work in place.
        # Hidden curves are at an infinite distance, which a selector need not
        # accept. Give them the largest finite distance of their row.
        hidden = np.divmod(np.flatnonzero(block == np.inf), block.shape[1])
        if len(hidden[0]):
            visible[hidden] = 0
            visible[hidden] = visible.max(axis=1)[hidden[0]]
        bandwidths = self.selector.predict(visible)
        return check_returned(
            bandwidths, (len(block),), "selector", positive=True
        )

    def _shares(
        self, block: Floats, rows: slice, bandwidths: Floats, weights: Floats
    ) -> tuple[Floats, Mask]:
        """Return the weights of a block, and which windows were empty."""
        return window_weights(block, bandwidths, self.kernel, weights)

    def _reduce_block(
        self,
        function: Callable[[Floats], Floats],
        rule: HeldOutRule,
        block: Floats,
        rows: slice,
    ) -> Floats:
        """Return a column that flags empty windows, then the results."""
        bandwidths = self._select(block, rows)
        weights, empty = self._shares(block, rows, bandwidths, rule.weights)
        if self.selector.varies_by_curve:
            # If the nearest curves are tied, a neighbour radius may fall right
            # on them. Their mean is then what was meant, so do not warn.
            empty[empty] = block[empty].min(1) > bandwidths[empty] * (1 + TIE)
        return np.column_stack([empty, function(weights)])


def window_weights(
    distances: Floats, bandwidths: Floats, kernel: Kernel, row_weights: Floats
) -> tuple[Floats, Mask]:
    """Return weights that sum to 1 by row, and which windows were empty.

    An empty window falls back on the nearest training curves.

    Args:
        distances: Of shape (rows, n). An infinite one gets no weight.
        bandwidths: Of shape (rows,).
        kernel: The kernel.
        row_weights: How much each training curve counts, of shape (n,) or
            (rows, n).
    """
    weights = raw_weights(distances, bandwidths[:, np.newaxis], kernel)
    weights *= row_weights
    totals = weights.sum(axis=1)
    empty = totals == 0
    if empty.any():
        fallback = np.broadcast_to(row_weights, weights.shape)[empty]
        weights[empty] = nearest_ties(distances[empty]) * fallback
        totals[empty] = weights[empty].sum(axis=1)
    weights /= totals[:, np.newaxis]
    return weights, empty


def nearest_first(distances: Floats, count: int) -> Indices:
    """Return the columns of each row's nearest curves, nearest first.

    The result holds the `count` nearest, any that are tied with the last of
    them, and the next one, as far as these exist. It holds all the columns if
    that is about half of them or more.
    """
    if 2 * count < distances.shape[1]:
        last = np.partition(distances, count - 1, axis=1)[:, [count - 1]]
        count = int((distances <= last * (1 + TIE)).sum(axis=1).max()) + 1
    if 2 * count >= distances.shape[1]:
        return np.argsort(distances, axis=1)
    near = np.argpartition(distances, count - 1, axis=1)[:, :count]
    order = np.take_along_axis(distances, near, axis=1).argsort(axis=1)
    return np.take_along_axis(near, order, axis=1)
