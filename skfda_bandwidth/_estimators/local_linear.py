"""The local linear engine."""

from functools import partial
from typing import Any

import numpy as np

from .._core.checks import (
    check_candidates,
    check_integer,
    check_number,
    check_several,
)
from .._core.components import count_components, principal_directions
from .._core.distances import DistanceRows
from .._core.euclidean import map_rows, squared_norms
from .._core.neighbors import (
    first_minimum,
    geometric_counts,
    largest_count,
    neighbor_radii,
)
from .._core.responses import Response, centered
from .._core.typing import Floats, Indices, Kernel
from .._core.windows import check_kernel, window_weights
from .._core.workers import row_blocks
from ..metrics._base import check_euclidean
from .fits import Fit
from .ridge import GlobalRidge, local_ridge
from .space import MetricSpace

_N_COMPONENTS = 30
_ALPHAS = np.logspace(-7, 1, 17)
_FEWEST_NEIGHBORS = 10
MOST_NEIGHBORS = 1000
_N_COUNTS = 6


class LocalLinearFit(Fit):
    """A ridge regression around each curve, tuned by leave-one-out.

    A count of neighbours equal to the number of curves stands for equal
    weights on all of them.
    """

    def __init__(
        self,
        space: MetricSpace,
        response: Response,
        scored: DistanceRows,
        *,
        kernel: Kernel,
        n_neighbors: Any = None,
        alpha: Any = None,
        n_components: int | None = None,
        default_components: int = _N_COMPONENTS,
    ) -> None:
        check_kernel(kernel)
        check_euclidean(space.semimetric)
        check_several(len(space))
        self.space, self.response, self._kernel = space, response, kernel
        self.counts = _neighbor_counts(n_neighbors, len(space))
        self.alphas = _ALPHAS
        if alpha is not None:
            given = check_candidates(alpha, "alpha")
            self.alphas = np.unique([check_number(a, "alpha") for a in given])

        points = space.semimetric.coordinates(space.embedding)
        size = count_components(n_components, points.shape, default_components)
        self._center = points[0] + (points - points[0]).mean(axis=0)
        points = points - self._center
        # In units of the spread, so that no product can overflow.
        self._directions = principal_directions(points, size)
        self._directions /= np.abs(points).max() or 1
        self._scores = map_rows(points, self._directions)
        self.n_components = self._scores.shape[1]

        self.criterion = self._errors(scored)
        spread = centered(response.matrix)[1]
        best = first_minimum(self.criterion.ravel(), spread)
        row, column = np.unravel_index(best, self.criterion.shape)
        self.n_neighbors = int(self.counts[row])
        self.alpha = float(self.alphas[column])

    def predict(self, distances: DistanceRows) -> Floats:
        """Return the intercepts of the fits at the rows' curves."""
        offset = np.median(self.response.values, axis=0)
        y, alphas = self.response.values - offset, np.array([self.alpha])
        queries = self._queries(distances)
        if self.n_neighbors < len(self.space):
            counts = np.array([self.n_neighbors])
            work = partial(self._local_fits, y, queries, counts, alphas)
            fits = distances.stack(work, "Predicting")[:, 0, 0]
        elif distances.own is None:
            fits = GlobalRidge(self._scores, y).predict(queries, self.alpha)
        else:
            ridge = GlobalRidge(self._scores, y)
            fits = ridge.leave_one_out(distances.own, alphas)[:, 0]
        return np.asarray(fits + offset)

    def _queries(self, distances: DistanceRows) -> Floats:
        if distances.own is not None:
            return self._scores[distances.own]
        points = self.space.semimetric.coordinates(distances.queries)
        return map_rows(points - self._center, self._directions)

    def _errors(self, scored: DistanceRows) -> Floats:
        """Return the mean leave-one-out errors, by count and penalty."""
        assert scored.own is not None
        y = centered(self.response.matrix)[0]
        width = len(self.alphas) * y.shape[1]
        local = self.counts[self.counts < len(y)]
        tables = []
        if len(local):
            work = partial(
                self._local_errors,
                y,
                y[scored.own],
                self._queries(scored),
                local,
            )
            errors = scored.stack(work, "Local fits", width=len(local) * width)
            tables.append(errors.mean(axis=0))
        if len(local) < len(self.counts):
            ridge = GlobalRidge(self._scores, y)
            total = np.zeros(len(self.alphas))
            for rows in row_blocks(len(scored), width):
                own = scored.own[rows]
                fits = ridge.leave_one_out(own, self.alphas)
                total += squared_norms(fits - y[own, np.newaxis]).sum(axis=0)
            tables.append(total[np.newaxis] / len(scored))
        return np.vstack(tables)

    def _local_errors(
        self,
        y: Floats,
        targets: Floats,
        queries: Floats,
        counts: Indices,
        block: Floats,
        rows: slice,
    ) -> Floats:
        fits = self._local_fits(y, queries, counts, self.alphas, block, rows)
        return squared_norms(fits - targets[rows, np.newaxis, np.newaxis])

    def _local_fits(
        self,
        y: Floats,
        queries: Floats,
        counts: Indices,
        alphas: Floats,
        block: Floats,
        rows: slice,
    ) -> Floats:
        order = np.argsort(block, axis=1)
        block = np.take_along_axis(block, order, axis=1)
        fits = []
        for radii in neighbor_radii(block, counts).T:
            weights, _ = window_weights(block, radii, self._kernel)
            k = np.flatnonzero(weights.any(axis=0))[-1] + 1
            near, weights = order[:, :k], weights[:, :k]
            fits.append(
                local_ridge(
                    self._scores, y, queries[rows], near, weights, alphas
                )
            )
        return np.stack(fits, axis=1)


def _neighbor_counts(n_neighbors: Any, n: int) -> Indices:
    if n_neighbors is None:
        most = min(largest_count(n), MOST_NEIGHBORS)
        local = geometric_counts(
            min(_FEWEST_NEIGHBORS, n // 2), most, _N_COUNTS
        )
        return np.append(local, n)
    counts = [
        n
        if isinstance(k, str) and k == "all"
        else check_integer(
            k, "n_neighbors", maximum=n, because=f" for {n} curves"
        )
        for k in check_candidates(n_neighbors, "n_neighbors")
    ]
    return np.unique(counts)
