"""Principal components of points."""

import numpy as np

from .._typing import Floats
from .._validation import check_integer
from .euclidean import map_rows

# Components with less of the first one's variance are rounding noise.
_NEGLIGIBLE_VARIANCE = 1e-13


def count_components(
    n_components: int | None, shape: tuple[int, ...], default: int
) -> int:
    """Return `n_components` if points of `shape` have that many."""
    most = max(min(shape[0] - 1, shape[1]), 1)
    if n_components is None:
        return min(default, most)
    return check_integer(
        n_components,
        "n_components",
        maximum=most,
        because=f" for {shape[0]} curves of dimension {shape[1]}",
    )


def principal_directions(centered: Floats, size: int) -> Floats:
    """Return up to `size` leading directions, as orthonormal columns.

    They come from the smaller of the two matrices of inner products, which
    is many times faster than a singular value decomposition.
    """
    largest = np.abs(centered).max()
    if largest == 0:
        return np.zeros((centered.shape[1], 1))
    is_wide = centered.shape[1] > len(centered)
    tall = (centered.T if is_wide else centered) / largest
    # All of them: LAPACK's driver for a subset can fail on the repeated
    # eigenvalues that categories give.
    variances, vectors = np.linalg.eigh(tall.T @ tall)
    vectors = vectors[:, variances > _NEGLIGIBLE_VARIANCE * variances[-1]]
    vectors = vectors[:, ::-1][:, :size]
    return np.linalg.qr(tall @ vectors)[0] if is_wide else vectors.copy()


class Components:
    """Leading scores of size about 1, so that no product can overflow."""

    def __init__(self, points: Floats, size: int) -> None:
        self._center = points[0] + (points - points[0]).mean(axis=0)
        centered = points - self._center
        self._directions = principal_directions(centered, size)
        self._directions /= np.abs(centered).max() or 1
        self.scores = map_rows(centered, self._directions)

    def transform(self, points: Floats) -> Floats:
        """Return the scores of new points."""
        return map_rows(points - self._center, self._directions)
