"""A distance between how often curves show local shapes."""

from typing import NamedTuple

import numpy as np
from sklearn.utils import check_random_state, gen_batches
from typing_extensions import Self

from .._data.alignment import on_even_steps
from .._data.inputs import read_training
from .._typing import Data, DataLike, Floats, Indices, Seed
from .._validation import check_integer
from ._base import LearntSemimetric

_TAPS = 9
_MOST_SCALES = 12
_THRESHOLDS = 8
_EXAMPLES = 16
_CLEARANCE = 1e-5
_MIXED_COORDINATES = 3
_BATCH_VALUES = 2**17
_MOST_PATTERNS = 100_000


class _Bank(NamedTuple):
    """The patterns of one scale: `step` grid points lie between two taps."""

    filters: Floats
    step: int
    thresholds: Floats


class PatternDistance(LearntSemimetric):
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
        self, *, n_patterns: int = 3000, random_state: Seed = 0
    ) -> None:
        self.n_patterns = n_patterns
        self.random_state = random_state

    uses_response = False

    def fit(self, X: DataLike, y: DataLike | None = None) -> Self:
        """Draw the filters, and set their thresholds from the curves."""
        size = check_integer(
            self.n_patterns, "n_patterns", maximum=_MOST_PATTERNS
        )
        generator = check_random_state(self.random_state)
        curves, form = read_training(X)
        values = _values(curves)
        _, m, n_coordinates = values.shape
        spreads = np.median(values.std(axis=1), axis=0)
        spreads = np.where(spreads > 0, spreads, np.abs(values).max() or 1)
        examples = values[_typical_rows(values / spreads)]

        widest = max((m - 1) // (_TAPS - 1), 1)
        steps = np.unique(np.geomspace(1, widest, _MOST_SCALES).astype(int))
        n_filters = max(size // (_THRESHOLDS * len(steps)), 1)
        banks = []
        for step in steps.tolist():
            filters = _draw_filters(generator, n_filters, n_coordinates)
            filters /= np.repeat(spreads, _TAPS)
            outputs = _filtered(examples, filters, step)
            banks.append(
                _Bank(filters, step, _draw_thresholds(generator, outputs))
            )
        scales = np.maximum(_shares(values, banks).std(axis=0), 1 / m)
        self._form, self._banks, self.scales_ = form, banks, scales
        return self

    def embed(self, X: DataLike) -> Floats:
        """Return the standardised share of each pattern."""
        self._check_fitted()
        values = _values(self._form.conform(X, type(self).__name__))
        return np.asarray(_shares(values, self._banks) / self.scales_)


def _values(curves: Data) -> Floats:
    values = on_even_steps(curves, "PatternDistance")
    return values - values[:, :1]  # The filters ignore an offset anyway.


def _typical_rows(values: Floats) -> Indices:
    """Pick curves of every roughness, whatever the order of the rows."""
    steps = np.diff(values, axis=1).reshape(len(values), -1)
    # A slight irregular tilt keeps different curves from being tied.
    tilt = np.sin(np.arange(1, steps.shape[1] + 1) ** 2) / 100
    order = np.argsort(np.abs(steps).sum(axis=1) + steps @ tilt)
    ranks = (np.arange(_EXAMPLES) + 0.5) * len(values) / _EXAMPLES
    return np.asarray(order[np.unique(ranks.astype(np.intp))])


def _draw_filters(
    generator: np.random.RandomState, size: int, n_coordinates: int
) -> Floats:
    """Return zero-sum filters, as rows; each mixes a few coordinates."""
    filters: Floats = generator.normal(size=(size, n_coordinates, _TAPS))
    filters -= filters.mean(axis=2, keepdims=True)
    ranks = generator.random_sample((size, n_coordinates)).argsort(axis=1)
    filters[ranks > generator.randint(_MIXED_COORDINATES, size=(size, 1))] = 0
    return filters.reshape(size, -1)


def _draw_thresholds(
    generator: np.random.RandomState, outputs: Floats
) -> Floats:
    """Return random quantiles of each filter's outputs, spread evenly."""
    pooled = np.sort(np.hstack(list(outputs)))
    n_filters, size = pooled.shape
    levels = generator.random_sample((n_filters, _THRESHOLDS))
    levels = (levels + np.arange(_THRESHOLDS)) / _THRESHOLDS
    found = np.take_along_axis(pooled, (levels * size).astype(np.intp), axis=1)
    # Clear of the outputs themselves, so that rounding decides nothing.
    return np.asarray(found.T + _CLEARANCE * np.abs(pooled).mean(axis=1))


def _filtered(values: Floats, filters: Floats, step: int) -> Floats:
    """Return the outputs, of shape (curves, filters, points)."""
    reach = step * (_TAPS // 2)
    m = values.shape[1]
    taps = np.arange(m) + np.arange(-reach, reach + 1, step)[:, np.newaxis]
    windows = values.mT.take(taps, axis=2, mode="clip")
    return np.asarray(filters @ windows.reshape(len(values), -1, m))


def _shares(values: Floats, banks: list[_Bank]) -> Floats:
    n, m = values.shape[:2]
    counts = np.empty((n, len(banks), *banks[0].thresholds.shape))
    batch = max(1, _BATCH_VALUES // (m * len(banks[0].filters)))
    for rows in gen_batches(n, batch):
        for i, (filters, step, thresholds) in enumerate(banks):
            outputs = _filtered(values[rows], filters, step)
            above = outputs[:, np.newaxis] > thresholds[..., np.newaxis]
            counts[rows, i] = np.bitwise_count(np.packbits(above, -1)).sum(-1)
    counts /= m
    return counts.reshape(n, -1)
