"""A distance based on the random dilated shapelet transform (RDST).

A shapelet is a snippet of a training curve: `_TAPS` points ("taps") that lie
`step` grid points apart. It is compared with a window of the same form at each
position of a curve. Throughout, `values` has shape (curves, points,
coordinates).
"""

import math
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from ..._numerics.arrays import Floats, Seed, squared_norms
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

_TAPS = 11
# Shapelets are cut from at most this many training curves.
_SOURCE_CURVES = 256
_MOST_SHAPELETS = 100_000
# The share of the shapelets that ignore level and size.
_NORMALIZED = 0.8
# A shapelet's threshold for a match is a quantile of its distances along one
# training curve. The level of that quantile is drawn from this range.
_MATCHES = (0.05, 0.1)
# A centred window with a smaller norm counts as flat, and is not scaled up to
# a norm of 1. The curves have a typical spread of 1.
_FLAT = 1e-4
# Added to a squared distance before its root is taken. The root would
# otherwise magnify the rounding error of a perfect match.
_ROOT_OFFSET = 1e-4


class ShapeletBank(NamedTuple):
    """The shapelets that share a dilation and a normalisation.

    Attributes:
        forms: A row for each shapelet. Its inner product with a row of
            `_windows` is the squared distance between shapelet and window.
        step: The number of grid points from one tap to the next.
        is_normalized: Whether shapelets and windows have mean 0 and norm 1.
        thresholds: For each shapelet, the squared distance below which a
            window matches it.
    """

    forms: Floats
    step: int
    is_normalized: bool
    thresholds: Floats


class ShapeletDistance(FeatureDistance):
    """The distance between how curves match snippets of the training curves.

    A shapelet is eleven points of a training curve, at some scale. Each gives
    two standardised features: the least distance at which it fits a curve,
    and how often it comes close. So one telling shape is
    noticed wherever it occurs. The idea is that of the random dilated shapelet
    transform. It must be fitted, but does not look at `y`.

    Args:
        n_shapelets: About how many shapelets to draw.
        random_state: Seeds the shapelets.

    Examples:
        >>> import numpy as np
        >>> t = np.linspace(0, 60, 200)
        >>> X = [np.sin(t), np.cos(t), np.sign(np.sin(t))]
        >>> _, shifted, square = ShapeletDistance().fit(X).pairwise(X)[0]
        >>> bool(shifted < square)
        True
    """

    def __init__(
        self, *, n_shapelets: int = 3000, random_state: Seed = 0
    ) -> None:
        self.n_shapelets = n_shapelets
        self.random_state = random_state

    def _draw(self, values: Floats) -> None:
        total = check_integer(
            self.n_shapelets, "n_shapelets", maximum=_MOST_SHAPELETS
        )
        generator = check_random_state(self.random_state)
        sources = typical_curves(values, _SOURCE_CURVES)
        steps = scale_steps(values.shape[1], _TAPS)
        self._banks = [
            _draw_bank(
                generator,
                sources,
                math.ceil(share * total / len(steps)),
                step,
                is_normalized,
            )
            for step in steps
            for is_normalized, share in (
                (True, _NORMALIZED),
                (False, 1 - _NORMALIZED),
            )
        ]

    def _features(self, values: Floats) -> Floats:
        parts = []
        for bank in self._banks:
            part = np.zeros((len(values), 2, len(bank.forms)))
            for rows in batches(values, len(bank.forms)):
                windows = _windows(values[rows], bank.step, bank.is_normalized)
                _pool(windows @ bank.forms.T, bank.thresholds, part[rows])
            parts.append(part)
        return np.concatenate(parts, axis=2)


def _windows(values: Floats, step: int, is_normalized: bool) -> Floats:
    """Return the window at each position of each curve.

    For each coordinate a window holds its taps x, their squared norm, and 1.
    The squared distance to a shapelet s, which is -2 s.x + |x|^2 + |s|^2, is
    linear in these, so one matrix product gives all distances.

    The result has shape (curves, positions, coordinates * (_TAPS + 2)).
    """
    m = values.shape[1]
    reach = min(step * (_TAPS // 2), (m - 1) // 2)
    taps = tapped(
        values, _TAPS, step, slice(reach, m - reach, stride_at(m, step))
    )
    windows = np.ones((*taps.shape[:3], _TAPS + 2))
    if is_normalized:
        taps = taps - taps @ np.full((_TAPS, 1), 1 / _TAPS)
        taps /= np.sqrt(squared_norms(taps)[..., np.newaxis]).clip(_FLAT)
    windows[..., :_TAPS] = taps
    windows[..., _TAPS] = squared_norms(taps)
    return windows.reshape(*taps.shape[:2], -1)


def _draw_bank(
    generator: np.random.RandomState,
    sources: Floats,
    size: int,
    step: int,
    is_normalized: bool,
) -> ShapeletBank:
    """Draw `size` shapelets, and a threshold for each.

    `sources` are training curves, of shape (curves, points, coordinates). Each
    shapelet is cut from a random one, and gets its threshold from another
    random draw.
    """
    # 1. Draw two curves for each shapelet, and compute their windows.
    cut_from, tested_on = generator.randint(len(sources), size=(2, size))
    used, places = np.unique([cut_from, tested_on], return_inverse=True)
    windows = _windows(sources[used], step, is_normalized)
    cut_from, tested_on = places.reshape(2, size)

    # 2. Cut each shapelet s at a random position, and store it as (-2 s, 1,
    # |s|^2). Only a few of its coordinates are kept.
    m = windows.shape[1]
    cut = windows[cut_from, generator.randint(m, size=size)].reshape(
        size, -1, _TAPS + 2
    )
    forms = np.concatenate([-2 * cut[..., :_TAPS], cut[..., [-1, -2]]], axis=2)
    forms[~coordinate_masks(generator, *forms.shape[:2])] = 0
    forms = forms.reshape(size, -1)

    # 3. Take a low quantile of its squared distances along the other curve.
    squares = np.sort(
        [windows[j] @ f for j, f in zip(tested_on, forms, strict=True)]
    )
    ranks = (m * generator.uniform(*_MATCHES, size)).astype(np.intp)
    thresholds = squares[np.arange(size), ranks] + CLEARANCE
    return ShapeletBank(forms, step, is_normalized, thresholds)


@compiled
def _pool(squares: Floats, thresholds: Floats, out: Floats) -> None:
    """Reduce the distances along each curve to two features a shapelet.

    Args:
        squares: Squared distances, of shape (curves, positions, shapelets).
        thresholds: The squared distance of a match, of shape (shapelets,).
        out: Zeros of shape (curves, 2, shapelets). It receives the least
            distance, and the share of the positions that match.
    """
    n, m, size = squares.shape
    for row in range(n):
        least = out[row, 0]
        count = out[row, 1]
        for j in range(size):
            least[j] = np.inf
        for t in range(m):
            now = squares[row, t]
            for j in range(size):
                least[j] = now[j] if now[j] < least[j] else least[j]
                count[j] += 1.0 if now[j] < thresholds[j] else 0.0
        for j in range(size):
            least[j] = np.sqrt(least[j] + _ROOT_OFFSET)
            count[j] /= m
