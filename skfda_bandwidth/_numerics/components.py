"""Principal components, and a test for points that differ only by rounding."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._validation import check_integer
from .arrays import Floats, Indices, Mask, in_batches, seeded_subset

# Rows truly differ if they are this many times as far apart as a change of
# their last digits moves them. The rounding of curves that were fitted in a
# basis reaches about 20 times.
_ROUNDING_MARGIN = 100
# That change is a random whole number of machine epsilons, up to this many.
_MOST_EPSILONS = 4
_EPSILON = 2.0**-52
# This many rows are tested first. They nearly always show a true difference,
# and the other rows then need no test.
_FIRST_ROWS = 8
# Components with less of the first one's variance are rounding noise.
_NEGLIGIBLE_VARIANCE = 1e-13
# Axes are estimated from a subset of the rows that holds this many numbers
# (64 MiB), but at least this many rows. Points with more coordinates than
# _AXES_ROWS get just that many rows, as the time grows with their cube.
_AXES_VALUES = 2**23
_AXES_ROWS = 1500
# Points are centred in batches, so that they are never copied whole.
_BATCH_ROWS = 2048


def count_components(
    n_components: int | None, shape: tuple[int, ...], default: int
) -> int:
    """Return the number of components for points of `shape` (rows, columns).

    A given `n_components` raises an error if the points cannot have that many.
    None stands for `default`, or as many as they can have.
    """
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
    """The principal directions of centred points, of shape (rows, columns).

    They come from the eigenvectors of X'X or of XX', whichever is smaller,
    which is many times faster than a singular value decomposition. The points
    are first divided by `largest`, their largest absolute value, so that no
    product overflows.
    """

    def __init__(self, centered: Floats) -> None:
        self.largest = max(centered.max(), -centered.min()) or 1
        is_wide = centered.shape[1] > len(centered)
        tall = (centered.T if is_wide else centered) / self.largest
        # Compute all eigenvectors: LAPACK's driver for a subset can fail on
        # the repeated eigenvalues that categories give.
        variances, vectors = np.linalg.eigh(tall.T @ tall)
        is_real = variances > _NEGLIGIBLE_VARIANCE * variances[-1]
        self._vectors = vectors[:, is_real][:, ::-1]
        self._transposed = tall if is_wide else None
        self._width = centered.shape[1]

    def directions(self, size: int) -> Floats:
        """Return up to `size` leading directions, as orthonormal columns.

        If the points do not vary, the result is one column of zeros.
        """
        vectors = self._vectors[:, :size]
        if vectors.size == 0:
            return np.zeros((self._width, 1))
        if self._transposed is None:
            return vectors.copy()
        # Turn eigenvectors of XX' into those of X'X.
        return np.linalg.qr(self._transposed @ vectors)[0]


class Projection(NamedTuple):
    """The linear map ``(points - center) @ directions``.

    `center` has the shape (columns,), and `directions` (columns, scores).
    """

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
    """The principal axes of points; of very many, those of a fixed subset."""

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
        """Return the projection on up to `size` leading axes.

        The scores are scaled to a size of about 1, so no product overflows.
        """
        directions = self._spectrum.directions(size)
        return Projection(self._center, directions / self._spectrum.largest)


def is_only_rounding(
    view: Callable[[Floats], Floats],
    values: Floats,
    part_of_column: Indices | None = None,
) -> Mask:
    """Mark the parts of a view in which the rows differ only by rounding.

    A view is a transform of the curves, such as a derivative, and a part is a
    run of its columns. Dividing such a part by its spread would turn rounding
    into signal, so callers check here first.

    No fixed tolerance would do, as a derivative can magnify rounding by any
    factor. So the last digits of the values are perturbed, and the differences
    between rows are compared with how far that moves them. See "Rounding" in
    docs/methods.md.

    Args:
        view: Maps any rows of `values` to points.
        values: The training rows.
        part_of_column: The part of each column, ascending from 0. By default
            they are all one part.

    Returns:
        A mask with an entry for each part.
    """
    starts = (
        [0]
        if part_of_column is None
        else np.unique(part_of_column, return_index=True)[1]
    )

    def lengths(differences: Floats) -> Floats:
        """Return the norm within each part, of shape (rows, parts)."""
        squares = differences.reshape(len(differences), -1) ** 2
        return np.sqrt(np.add.reduceat(squares, starts, axis=1))

    def is_rounding_among(rows: Floats) -> Mask:
        # Perturb towards 0, so that signs, zeros and bounds such as 1 hold.
        generator = np.random.RandomState(0)
        digits = generator.randint(1, _MOST_EPSILONS + 1, rows.shape)
        points = view(rows)
        moves = lengths(view(rows * (1 - digits * _EPSILON)) - points)
        # Compare all rows with the one that rounding affects least.
        steadiest = points[moves.sum(axis=1).argmin()]
        differences = lengths(points - steadiest)
        # A row near 0 has the rounding of the terms that cancelled in it.
        moves = np.maximum(moves, np.median(moves, axis=0))
        is_within = differences <= _ROUNDING_MARGIN * moves
        return np.asarray(is_within.all(axis=0))

    found = is_rounding_among(values[seeded_subset(len(values), _FIRST_ROWS)])
    return found & is_rounding_among(values) if found.any() else found
