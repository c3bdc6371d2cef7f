"""The Nadaraya-Watson engine, under regressors and classifiers alike."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._core.checks import check_memory, check_returned, warn
from .._core.distances import DistanceRows
from .._core.neighbors import TIE
from .._core.responses import Response
from .._core.typing import Floats, Kernel
from .._core.windows import (
    EmptyNeighborhoodWarning,
    check_kernel,
    window_weights,
)
from ..selection._argument import as_selector, fit_selector
from .fits import Fit
from .space import MetricSpace


class Windows:
    """A fitted selector and its kernel: from distances to weights."""

    def __init__(
        self,
        bandwidth: Any,
        kernel: Kernel,
        distances: DistanceRows,
        y: Floats,
    ) -> None:
        check_kernel(kernel)
        self.kernel = kernel
        self.selector = as_selector(bandwidth)
        fit_selector(self.selector, distances, y, kernel)

    def bandwidths(self, distances: DistanceRows) -> Floats:
        """Return the bandwidth of each row."""
        work = partial(self._select, distances.own)
        return distances.stack(work, "Bandwidths")

    def reduce(
        self,
        distances: DistanceRows,
        function: Callable[[Floats], Floats],
        label: str,
    ) -> Floats:
        """Join ``function(weights)`` over the blocks; warn of empty ones."""
        work = partial(self._reduce_block, distances.own, function)
        result = distances.stack(work, label)
        n_empty = int(result[:, 0].sum())
        if n_empty and distances.own is None:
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
            len(distances) * distances.n_columns,
            f"A dense {len(distances)} x {distances.n_columns} weight matrix",
            "Ask for fewer rows at a time",
        )
        return self.reduce(distances, np.asarray, "Weights")

    def average(self, distances: DistanceRows, values: Floats) -> Floats:
        """Return the weighted means of `values`."""
        offset = np.median(values, axis=0)
        mean = partial(_weighted_mean, values - offset)
        means = self.reduce(distances, mean, "Predicting") + offset
        # Rounding must not carry a mean outside the range of the values.
        return np.asarray(means.clip(values.min(axis=0), values.max(axis=0)))

    def _select(self, own: Any, block: Floats, rows: slice) -> Floats:
        visible = block.copy()  # A user's selector may work in place.
        if own is not None:
            # To the selector, a curve that is left out is the farthest one.
            left_out = (np.arange(len(block)), own[rows])
            visible[left_out] = 0
            visible[left_out] = visible.max(axis=1)
        bandwidths = self.selector.predict(visible)
        return check_returned(
            bandwidths, (len(block),), "selector", positive=True
        )

    def _reduce_block(
        self,
        own: Any,
        function: Callable[[Floats], Floats],
        block: Floats,
        rows: slice,
    ) -> Floats:
        bandwidths = self._select(own, block, rows)
        weights, empty = window_weights(block, bandwidths, self.kernel)
        if not hasattr(self.selector, "bandwidth_"):
            # Tied neighbours put a radius right on them: nothing is amiss.
            empty[empty] = block[empty].min(1) > bandwidths[empty] * (1 + TIE)
        return np.column_stack([empty, function(weights)])


class LocalConstantFit(Fit):
    """The kernel-weighted mean of the responses."""

    def __init__(
        self,
        space: MetricSpace,
        response: Response,
        scored: DistanceRows,
        *,
        bandwidth: Any,
        kernel: Kernel,
    ) -> None:
        self.space, self.response = space, response
        self.windows = Windows(bandwidth, kernel, scored, response.matrix)

    def predict(self, distances: DistanceRows) -> Floats:
        """Return the weighted means."""
        return self.windows.average(distances, self.response.values)


def _weighted_mean(values: Floats, weights: Floats) -> Floats:
    return weights @ values
