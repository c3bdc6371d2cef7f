"""Principal components of points."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._validation import check_integer
from .arrays import Floats, Indices, Mask, in_batches, seeded_subset

# Rows differ in earnest by this many times what a nudge of their last digits
# moves them. The rounding of curves fitted in a basis reaches about 20.
_NUDGES = 100
# So few rows nearly always show that, and spare the work on the others.
_FIRST_ROWS = 8
# Components with less of the first one's variance are rounding noise.
_NEGLIGIBLE_VARIANCE = 1e-13
# The sample that axes come from has 64 MiB. Where points have more
# coordinates than these rows, the time grows with the cube of the rows.
_AXES_VALUES = 2**23
_AXES_ROWS = 1500
_BATCH_ROWS = 2048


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
    """Return up to `size` leading directions, as orthonormal columns."""
    return _Spectrum(centered).directions(size)


class _Spectrum:
    """The eigenvectors of the smaller of the two matrices of inner products.

    That is many times faster than a singular value decomposition.
    """

    def __init__(self, centered: Floats) -> None:
        self.largest = max(centered.max(), -centered.min()) or 1
        is_wide = centered.shape[1] > len(centered)
        tall = (centered.T if is_wide else centered) / self.largest
        # All of them: LAPACK's driver for a subset can fail on the repeated
        # eigenvalues that categories give.
        variances, vectors = np.linalg.eigh(tall.T @ tall)
        is_real = variances > _NEGLIGIBLE_VARIANCE * variances[-1]
        self._vectors = vectors[:, is_real][:, ::-1]
        self._lift = tall if is_wide else None
        self._width = centered.shape[1]

    def directions(self, size: int) -> Floats:
        vectors = self._vectors[:, :size]
        if vectors.size == 0:
            return np.zeros((self._width, 1))
        if self._lift is None:
            return vectors.copy()
        return np.linalg.qr(self._lift @ vectors)[0]


class Projection(NamedTuple):
    """Gives leading scores of size about 1, so that no product overflows."""

    center: Floats
    directions: Floats

    def scores(self, points: Floats) -> Floats:
        """Return the scores of points."""
        return np.vstack(
            [
                (points[rows] - self.center) @ self.directions
                for rows in in_batches(len(points), _BATCH_ROWS)
            ]
        )


class PrincipalAxes:
    """The axes of some points; of very many, those of a seeded sample."""

    def __init__(self, points: Floats) -> None:
        size = max(_AXES_VALUES // points.shape[1], _AXES_ROWS)
        if points.shape[1] > _AXES_ROWS:
            size = _AXES_ROWS
        centered = points[seeded_subset(len(points), size)] - points[0]
        shift = centered.mean(axis=0)
        centered -= shift
        self._center = points[0] + shift
        self._spectrum = _Spectrum(centered)

    def leading(self, size: int) -> Projection:
        """Return the projection on up to `size` of them."""
        directions = self._spectrum.directions(size)
        return Projection(self._center, directions / self._spectrum.largest)


def is_only_rounding(
    view: Callable[[Floats], Floats],
    values: Floats,
    part_of_column: Indices | None = None,
) -> Mask:
    """Tell the parts of a view in which the rows differ only by rounding.

    Whatever scales a part by its spread asks here first. No share of the
    values' size could tell, as a derivative magnifies rounding by any factor.
    So the last digits of the values are nudged, to see how far the rows move.

    Args:
        view: Maps any rows of `values` to points.
        values: The training rows.
        part_of_column: The part of each column, ascending from 0. By
            default they are all one part.
    """
    starts = (
        [0]
        if part_of_column is None
        else np.unique(part_of_column, return_index=True)[1]
    )

    def lengths(gaps: Floats) -> Floats:
        squares = gaps.reshape(len(gaps), -1) ** 2
        return np.sqrt(np.add.reduceat(squares, starts, axis=1))

    def among(rows: Floats) -> Mask:
        # Towards 0, so that signs, zeros and bounds such as 1 still hold.
        digits = np.random.RandomState(0).randint(1, 5, rows.shape)
        points = view(rows)
        moves = lengths(view(rows * (1 - digits * 2.0**-52)) - points)
        gaps = lengths(points - points[moves.sum(axis=1).argmin()])
        # A row near 0 has the rounding of the terms that cancelled in it.
        moves = np.maximum(moves, np.median(moves, axis=0))
        return np.asarray((gaps <= _NUDGES * moves).all(axis=0))

    found = among(values[seeded_subset(len(values), _FIRST_ROWS)])
    return found & among(values) if found.any() else found
