"""A distance between the quantiles of curves within dyadic intervals.

The features follow the QUANT classifier. The base class scales the curves, and
passes them as `values` of shape (curves, points, coordinates).
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..._numerics.arrays import Floats
from ..._validation import check_integer
from ._features import FeatureDistance

# One quantile for this many points of an interval, up to a limit.
_POINTS_PER_QUANTILE = 4
_MOST_QUANTILES = 64
# The width of the moving average that smooths the first differences.
_SMOOTHING_POINTS = 5
# Quantiles have long tails, so a tanh bounds the standardised features at this
# many standard deviations.
_LIMIT = 2


class IntervalDistance(FeatureDistance):
    """The distance between the quantiles of curves within intervals.

    The intervals are the domain, its halves, its quarters and so on, and the
    same shifted by half their length. The quantiles are those of the curve,
    its first two differences and its Fourier amplitudes; every other one is
    taken from the interval's mean. Each is standardised and bounded. So it
    allows for small shifts and large ones at once. The idea is that of the
    QUANT classifier. It must be fitted, but does not look at `y`.

    Args:
        depth: The number of interval lengths.

    Examples:
        >>> import numpy as np
        >>> t = np.arange(64)
        >>> X = [np.exp(-((t - peak) ** 2) / 4) for peak in (10, 13, 50)]
        >>> _, near, far = IntervalDistance().fit(X).pairwise(X)[0]
        >>> bool(near < far)
        True
    """

    def __init__(self, *, depth: int = 6) -> None:
        self.depth = depth

    def _draw(self, values: Floats) -> None:
        """Check `depth`; the intervals are fixed, so nothing is drawn."""
        self._depth = check_integer(self.depth, "depth")

    def _features(self, values: Floats) -> Floats:
        """Return the quantiles, of shape (curves, coordinates, features)."""
        values = np.ascontiguousarray(values.mT)
        slopes = uniform_filter1d(
            np.diff(values), _SMOOTHING_POINTS, mode="nearest"
        )
        amplitudes = np.abs(
            np.fft.rfft(values - values[..., :1], norm="ortho")
        )[..., 1:]
        parts = [
            _quantiles(series[..., start:stop])
            for series in (values, slopes, np.diff(values, 2), amplitudes)
            for start, stop in _intervals(series.shape[-1], self._depth)
        ]
        return np.concatenate(parts, axis=2)

    def _standardized(self, features: Floats) -> Floats:
        scores = super()._standardized(features)
        return _LIMIT * np.tanh(scores / _LIMIT)


def _intervals(length: int, depth: int) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of dyadic intervals over `length` points.

    Level k cuts the points into 2**k intervals. If these have more than two
    points on average, it adds the intervals shifted by half their length.
    """
    for level in range(min(depth, length.bit_length())):
        halves = 2 ** (level + 1)
        is_shifted = length > halves
        for first in range(0, halves - 1, 1 if is_shifted else 2):
            yield first * length // halves, (first + 2) * length // halves


def _quantiles(values: Floats) -> Floats:
    """Return evenly spaced quantiles along the last axis.

    The mean is subtracted from every second quantile. An interval too short
    for two quantiles gives its median.
    """
    m = values.shape[-1]
    size = min(1 + (m - 1) // _POINTS_PER_QUANTILE, _MOST_QUANTILES)
    ranks = (
        np.linspace(0, m - 1, size) if size > 1 else np.array([(m - 1) / 2])
    )
    ordered = np.sort(values)
    below = ranks.astype(np.intp)
    above = np.minimum(below + 1, m - 1)
    # Interpolate linearly between the order statistics.
    rise = ordered[..., above] - ordered[..., below]
    found: Floats = ordered[..., below] + (ranks - below) * rise
    found[..., 1::2] -= values.mean(axis=-1, keepdims=True)
    return found
