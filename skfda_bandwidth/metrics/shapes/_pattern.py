"""A distance based on random convolutions, as in ROCKET and MultiRocket.

A pattern is a random filter with a threshold. The filter reads `_TAPS` points
("taps") that lie `step` grid points apart. Its outputs along a curve are
pooled into features, such as the share that exceed the threshold. Throughout,
`values` has shape (curves, points, coordinates).
"""

import itertools
from typing import Literal, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from ..._numerics.arrays import Floats, Seed
from ..._numerics.compiled import compiled
from ..._validation import check_integer
from ._features import (
    CLEARANCE,
    FeatureDistance,
    batches,
    coordinate_masks,
    scale_steps,
    stride_at,
    tapped,
    typical_curves,
)

# It must be a multiple of 3, as `_shares` takes three taps at a time.
_TAPS = 9
# The number of thresholds of each filter.
_THRESHOLDS = 8
# Rich pooling uses fewer, as the three features of close thresholds would
# mostly repeat each other.
_RICH_THRESHOLDS = 2
_MOST_PATTERNS = 100_000
# Thresholds are random, so they need not come from every point of a curve.
_THRESHOLD_POINTS = 128
# The rounding error of a filter's output is far below this share of the offset
# that was subtracted from the curves.
_ROUNDING = 1e-13


class PatternBank(NamedTuple):
    """The patterns that share a dilation and an order of differences.

    Attributes:
        filters: The weights, of shape (filters, coordinates * _TAPS).
        step: The number of grid points from one tap to the next.
        thresholds: Of shape (levels, filters).
        order: 0 to filter the curve, 1 to filter its first differences.
    """

    filters: Floats
    step: int
    thresholds: Floats
    order: int


class PatternDistance(FeatureDistance):
    r"""The distance between how often curves show random local shapes.

    A pattern is a zero-sum filter of nine taps, stretched to some scale,
    and a threshold. With :math:`s_j(x)` the share of the domain where the
    filtered curve exceeds the threshold,

    .. math::
        d(x, z)^2 = \sum_j \big( s_j(x) - s_j(z) \big)^2 / v_j,

    where :math:`v_j` is the training variance of :math:`s_j`. It notices
    peaks, edges and roughness wherever they occur, which suits signals and
    outlines that are not aligned. The idea is that of the ROCKET family of
    classifiers. It must be fitted, but does not look at `y`.

    Args:
        n_patterns: About how many patterns to draw.
        pooling: ``"share"``, or ``"rich"`` to add two features for each
            pattern: its mean excess over the threshold and its longest
            stretch. Half of the filters then act on the curve's
            differences, as in MultiRocket.
        random_state: Seeds the patterns.

    Examples:
        >>> import numpy as np
        >>> t = np.linspace(0, 60, 200)
        >>> X = [np.sin(t), np.cos(t), np.sin(2 * t)]
        >>> _, shifted, faster = PatternDistance().fit(X).pairwise(X)[0]
        >>> bool(shifted < faster)
        True
    """

    def __init__(
        self,
        *,
        n_patterns: int = 3000,
        pooling: Literal["share", "rich"] = "share",
        random_state: Seed = 0,
    ) -> None:
        self.n_patterns = n_patterns
        self.pooling = pooling
        self.random_state = random_state

    def _draw(self, values: Floats) -> None:
        size = check_integer(
            self.n_patterns, "n_patterns", maximum=_MOST_PATTERNS
        )
        if self.pooling not in ("share", "rich"):
            raise ValueError(
                f"pooling must be 'share' or 'rich', got {self.pooling!r}."
            )
        self._is_rich = self.pooling == "rich"
        generator = check_random_state(self.random_state)
        examples = typical_curves(values)
        orders = (0, 1) if self._is_rich and values.shape[1] > 1 else (0,)
        kinds = list(
            itertools.product(orders, scale_steps(values.shape[1], _TAPS))
        )
        n_levels = _RICH_THRESHOLDS if self._is_rich else _THRESHOLDS
        n_filters = max(size // (n_levels * len(kinds)), 1)
        rounding = _ROUNDING * np.abs(self._origin / self._units).max()
        self._banks = []
        for order, step in kinds:
            # Draw zero-sum filters, each on a few of the coordinates.
            filters = generator.normal(
                size=(n_filters, values.shape[2], _TAPS)
            )
            filters -= filters.mean(axis=2, keepdims=True)
            filters[~coordinate_masks(generator, *filters.shape[:2])] = 0
            bank = PatternBank(
                filters.reshape(n_filters, -1), step, np.empty(0), order
            )
            # Draw their thresholds from their outputs on typical curves.
            stride = 1 + values.shape[1] // _THRESHOLD_POINTS
            outputs = _filtered(examples, bank, stride)
            levels = _draw_thresholds(generator, outputs, n_levels, rounding)
            self._banks.append(bank._replace(thresholds=levels))

    def _features(self, values: Floats) -> Floats:
        shape = self._banks[0].thresholds.shape
        n_kinds = 3 if self._is_rich else 1
        features = np.zeros((len(self._banks), len(values), n_kinds, *shape))
        if self._is_rich:
            for rows in batches(values, shape[1]):
                for bank, part in zip(self._banks, features, strict=True):
                    outputs = _filtered(values[rows], bank)
                    _pool_richly(outputs, bank.thresholds, part[rows])
        else:
            series = np.ascontiguousarray((values - values[:, :1]).mT)
            for bank, part in zip(self._banks, features, strict=True):
                stride = stride_at(values.shape[1], bank.step)
                _shares(
                    series,
                    bank.filters,
                    bank.step,
                    stride,
                    bank.thresholds,
                    part,
                )
        return features.transpose(1, 2, 0, 3, 4).reshape(
            len(values), n_kinds, -1
        )

    def _scales(self, features: Floats, n_points: int) -> Floats:
        scales = super()._scales(features, n_points)
        # A share moves in steps of 1 / n_points, so that is its least scale.
        scales[0] = np.maximum(features[:, 0].std(axis=0), 1 / n_points)
        return scales


def _draw_thresholds(
    generator: np.random.RandomState,
    outputs: Floats,
    n_levels: int,
    rounding: float,
) -> Floats:
    """Return random quantiles of each filter's outputs, as (levels, filters).

    One quantile is drawn from each of `n_levels` equal strata, and raised
    slightly so that it is not tied with an output.

    Args:
        generator: The source of randomness.
        outputs: The filtered curves, of shape (curves, points, filters).
        n_levels: The number of thresholds of each filter.
        rounding: Outputs below this size are rounding errors.
    """
    pooled = np.sort(np.ascontiguousarray(np.vstack(list(outputs)).T))
    n_filters, size = pooled.shape
    levels = generator.random_sample((n_filters, n_levels))
    levels = (levels + np.arange(n_levels)) / n_levels
    found = np.take_along_axis(pooled, (levels * size).astype(np.intp), axis=1)
    sizes = np.abs(pooled).mean(axis=1)
    clearance = CLEARANCE * sizes.clip(CLEARANCE)
    # On the slopes of straight curves a filter gives only rounding, which
    # must pass no threshold.
    clearance = np.maximum(clearance, rounding * (sizes < rounding))
    return np.ascontiguousarray(found.T + clearance)


def _filtered(values: Floats, bank: PatternBank, stride: int = 1) -> Floats:
    """Apply a bank's filters; the result is (curves, positions, filters)."""
    # Remove the offset, which the filters ignore but which costs precision.
    values = np.diff(values - values[:, :1], bank.order, axis=1)
    stride = max(stride, stride_at(values.shape[1], bank.step))
    windows = tapped(values, _TAPS, bank.step, slice(0, None, stride))
    return windows.reshape(*windows.shape[:2], -1) @ bank.filters.T


@compiled
def _shares(
    series: Floats,
    filters: Floats,
    step: int,
    stride: int,
    thresholds: Floats,
    out: Floats,
) -> None:
    """Compute the share of each filter's outputs above each threshold.

    Filtering and counting are done together, so that the outputs stay in the
    processor's cache.

    Args:
        series: The curves, of shape (curves, coordinates, points).
        filters: The weights, of shape (filters, coordinates * _TAPS).
        step: The number of grid points from one tap to the next.
        stride: The number of grid points from one position to the next.
        thresholds: Of shape (levels, filters).
        out: Receives the shares, of shape (curves, 1, levels, filters).
    """
    n, n_coordinates, length = series.shape
    m = (length - 1) // stride + 1
    taps = np.empty((n_coordinates * _TAPS, m))
    outputs = np.empty(m)
    for row in range(n):
        # 1. Gather what each tap reads at each position; the curve is extended
        # by its end values.
        for k in range(len(taps)):
            shift = (k % _TAPS - _TAPS // 2) * step
            for t in range(m):
                taps[k, t] = series[
                    row,
                    k // _TAPS,
                    min(max(t * stride + shift, 0), length - 1),
                ]
        # 2. Apply each filter, three taps at a time.
        for j in range(len(filters)):
            for t in range(m):
                outputs[t] = 0.0
            for k in range(0, len(taps), 3):
                a = filters[j, k]
                b = filters[j, k + 1]
                c = filters[j, k + 2]
                x = taps[k]
                y = taps[k + 1]
                z = taps[k + 2]
                if a != 0:  # Otherwise the filter skips this coordinate.
                    for t in range(m):
                        outputs[t] += a * x[t] + b * y[t] + c * z[t]
            # 3. Count the outputs above each threshold.
            for level in range(len(thresholds)):
                threshold = thresholds[level, j]
                count = 0
                for t in range(m):
                    count += outputs[t] > threshold
                out[row, 0, level, j] = count / m


@compiled
def _pool_richly(outputs: Floats, thresholds: Floats, out: Floats) -> None:
    """Reduce the outputs along each curve to three features a pattern.

    Args:
        outputs: The filtered curves, of shape (curves, positions, filters).
        thresholds: Of shape (levels, filters).
        out: Zeros of shape (curves, 3, levels, filters). It receives the share
            of the positions above the threshold, the mean excess at those
            positions, and their longest run as a share of all positions.
    """
    n, m, size = outputs.shape
    run = np.empty(size)
    for row in range(n):
        for level in range(len(thresholds)):
            threshold = thresholds[level]
            count = out[row, 0, level]
            excess = out[row, 1, level]
            longest = out[row, 2, level]
            for j in range(size):
                run[j] = 0.0
            # The inner loops run over the filters, so that they vectorise.
            for t in range(m):
                now = outputs[row, t]
                for j in range(size):
                    over = now[j] - threshold[j]
                    count[j] += 1.0 if over > 0 else 0.0
                    excess[j] += over if over > 0 else 0.0
                for j in range(size):
                    length = run[j] + 1 if now[j] > threshold[j] else 0.0
                    run[j] = length
                    longest[j] = length if length > longest[j] else longest[j]
            for j in range(size):
                if count[j] > 0:
                    excess[j] /= count[j]
                count[j] /= m
                longest[j] /= m
