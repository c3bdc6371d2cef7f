"""One distance, learnt over a curve's values and derivatives at once."""

from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import blas, lapack
from skfda import FDataGrid
from typing_extensions import Self

from .._data.alignment import gridded_curves
from .._data.inputs import read_training, take_rows
from .._dependence.inferred_rule import targets_and_rule
from .._fdata.curves import check_not_surfaces
from .._numerics.arrays import Floats, Indices, seeded_subset, squared_norms
from .._numerics.components import is_only_rounding
from .._numerics.likelihood import (
    BOUNDS,
    START,
    Covariance,
    lower_cells,
    posterior,
    standardized,
)
from .._typing import DataLike
from ..selection._held_out import HeldOutRule
from ..selection._splits import shuffled_by
from ._learnt import LEARNING_CURVES, LearningSet, LearntSemimetric
from ._views import ROUNDING, views_on

# Each step draws its own samples. From more than this, few would recur.
_POOL = 10 * LEARNING_CURVES
# A column that hardly varies is not blown up by more than this allows.
_LEAST_VARIANCE = 1e-6
# More and smaller steps do no better. The last few are averaged.
_STEPS = 25
_AVERAGED = 7
# A step on this many samples costs a seventh of one on `LEARNING_CURVES`.
_ROUGH_BATCH = 128
# The step of a weight's coefficients, and of the covariance's logarithms.
_RATE = 0.3
_COVARIANCE_RATE = 0.6
# How long Adam remembers the gradient, and its square.
_MEMORIES = np.array([[0.8], [0.95]])
# Keeps a gradient that is 0 but for rounding from making a full step.
_DAMPING = 1e-3
# Rows get Student's weights once the fit has taken shape.
_FREEDOM = 4
_FIRST_REWEIGHTING = 5


class MultiViewDistance(LearntSemimetric):
    r"""A distance that learns which pretreatments and which bands matter.

    .. math::
        d(x, z)^2 = \sum_v \sum_t w_v(t) \, \big(x_v(t) - z_v(t)\big)^2

    The views :math:`x_v` of each coordinate are its values, their standard
    normal variate, the first and second Savitzky-Golay derivatives of both at
    three widths, and two derivatives scaled to norm 1. The weights maximise
    the marginal likelihood of a kernel ridge fit, and so do that fit's kernel
    and penalty, which ``KernelRidgeRegressor(bandwidth="learnt")`` takes over.
    It sees `y`, so a leave-one-out error under it is optimistic.

    Attributes:
        weights\_: Each view's share of the squared distances, as a Series.
        covariance\_: The learnt kernel, in units of the noise variance.

    Examples:
        >>> from skfda_bandwidth import KernelRidgeRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = KernelRidgeRegressor(
        ...     metric=MultiViewDistance(), bandwidth="learnt"
        ... ).fit(X[:160], y[:160, 0])
        >>> model.score(X[160:], y[160:, 0]) > 0.995
        True
    """

    def fit(
        self,
        X: DataLike,
        y: DataLike | None = None,
        *,
        held_out: HeldOutRule | None = None,
    ) -> Self:
        """Learn the weights; an estimator passes its rule as `held_out`."""
        if self._keeps_its_fit(y):
            return self
        assert y is not None
        data, form = read_training(X)
        targets, held_out = targets_and_rule(X, data, y, held_out)
        known = LearningSet.of(held_out, _POOL)
        curves = gridded_curves(take_rows(data, known.rows))
        check_not_surfaces(curves, "MultiViewDistance")
        values = curves.data_matrix
        size = curves.dim_codomain
        origin = np.median(values[:, 0], axis=0)
        ranges = np.ptp(values, axis=(0, 1))
        units = np.where(ranges > 0, ranges, np.inf)

        views = views_on(*values.shape[1:])

        def view(rows: Floats) -> Floats:
            return views.of((rows - origin) / units)

        points = known.means(view(values))
        points -= points.mean(axis=0)
        first = len(views.names) * np.arange(size)[:, np.newaxis]
        part_of_column = (first + views.part_of_column).ravel()
        points[
            :, is_only_rounding(view, values, part_of_column)[part_of_column]
        ] = 0
        factors, shares = _even_scales(points.var(axis=0), part_of_column)
        scores = standardized(known.means(targets[known.rows]))
        if scores is None:
            scores = np.zeros((len(points), 1))
        points *= factors
        weights, (a, c, g, s) = learn_view_weights(
            weight_design(*values.shape[1:]),
            shares,
            points,
            scores,
            known.weights,
            self._batches(points, scores),
        )

        self._form = form
        self.learnt_rows = known.rows
        self._origin = origin
        self._units = units
        self._factors = factors * np.sqrt(3 * g * weights)
        self.covariance_ = Covariance(float(c / s), float(a / (3 * g) / s))
        names = [
            f"{name or j}: {view}" if size > 1 else view
            for j, name in enumerate(curves.coordinate_names)
            for view in views.names
        ]
        self.weights_ = pd.Series(
            np.bincount(part_of_column, weights * shares), names, name="weight"
        )
        return self

    def embed(self, X: DataLike) -> Floats:
        """Return the weighted columns of all views."""
        values = self.as_curves(X).data_matrix
        views = views_on(*values.shape[1:])
        points = views.of((values - self._origin) / self._units)
        points *= self._factors
        return points

    def as_curves(self, X: DataLike) -> FDataGrid:
        """Return the curves from which the views are taken."""
        self._check_fitted()
        return gridded_curves(self._form.conform(X, type(self).__name__))

    def _batches(self, points: Floats, y: Floats) -> list[Indices]:
        """Return the samples that each step of the learning sees."""
        return full_batches(len(y))


class RoughMultiViewDistance(MultiViewDistance):
    """`MultiViewDistance`, learnt from small batches of the samples.

    Kernel ridge under it errs a few percent more, which does not matter to
    the search for gross errors.
    """

    def _batches(self, points: Floats, y: Floats) -> list[Indices]:
        order = shuffled_by(squared_norms(points), y)
        return [
            np.sort(order[seeded_subset(len(y), _ROUGH_BATCH, step)])
            for step in range(_STEPS)
        ]


def _even_scales(
    variances: Floats, part_of_column: Indices
) -> tuple[Floats, Floats]:
    """Return factors that give all views one variance, and the columns' then.

    Within a view, the columns' variances are evened halfway, on the log scale.
    """
    usual = (
        np.bincount(part_of_column, variances) / np.bincount(part_of_column)
    )[part_of_column]
    varies = usual > ROUNDING**2
    relative = variances / np.where(varies, usual, 1)
    squares = varies / np.sqrt(relative.clip(_LEAST_VARIANCE))
    totals = np.bincount(part_of_column, squares * variances)[part_of_column]
    squares /= np.where(varies, totals, 1) * (part_of_column[-1] + 1)
    return np.sqrt(squares), squares * variances


@lru_cache(maxsize=8)
def weight_design(n_points: int, n_coordinates: int) -> sparse.csr_array:
    """Return the map from standard normal coefficients to log weights.

    A column's weight has a part for its coordinate, one for its view, broken
    lines along the domain that all views share, and a coarse one of its view.
    """
    views = views_on(n_points, n_coordinates)
    own = sparse.csr_array(np.eye(len(views.names))[views.part_of_column])
    coarse = _broken_lines(views.places, 4)
    parts = [
        np.full((len(views.places), 1), 2.0),
        2 * own,
        *(_broken_lines(views.places, knots) for knots in (5, 17, 65)),
        *(own * line[:, np.newaxis] for line in coarse.T),
    ]
    one = sparse.hstack([sparse.csr_array(part) for part in parts])
    return sparse.csr_array(sparse.block_diag([one] * n_coordinates))


def loss_gradient(
    logs: Floats,
    design: sparse.csr_array,
    shares: Floats,
    points: Floats,
    y: Floats,
    noise: Floats,
) -> tuple[Floats, Floats] | None:
    """Return the gradient of `posterior`, and the rows' misfits.

    Args:
        logs: Those that `posterior` takes, then the design's coefficients.
        design: Gives the logarithms of the weights.
        shares: The variance of each column; the weighted sum is kept at 1.
        points: The columns, a row for each sample.
        y: The standardised responses.
        noise: The relative noise variance of each row.
    """
    weights = _weights(logs, design, shares)
    scaled = points * (roots := np.sqrt(weights))
    found = posterior(logs[:4], lower_cells(scaled @ scaled.T), y, noise)
    if found is None:
        return None
    upper = lapack.dtpttr(len(y), found.by_linear)[0]
    product = blas.dtrmm(1, upper, scaled.T, side=1, overwrite_b=True)
    by_columns = roots * np.einsum("ji,ij->j", product, points)
    by_columns -= by_columns.sum() * weights * shares
    return np.append(found.by_logs, by_columns @ design), found.misfits


def full_batches(n_samples: int) -> list[Indices]:
    """Return up to `LEARNING_CURVES` samples for each step of the learning."""
    return [
        seeded_subset(n_samples, LEARNING_CURVES, s) for s in range(_STEPS)
    ]


def learn_view_weights(
    design: sparse.csr_array,
    shares: Floats,
    points: Floats,
    y: Floats,
    row_weights: Floats,
    batches: list[Indices],
) -> tuple[Floats, Floats]:
    """Return the columns' weights, and a, c, g and s of the covariance."""
    logs = np.append(START, np.zeros(design.shape[1]))
    n, q = y.shape
    rates = np.where(np.arange(len(logs)) < 4, _COVARIANCE_RATE, _RATE)
    moments = np.zeros((2, len(logs)))
    trust = np.ones(n)
    path = []
    for step, rows in enumerate(batches):
        noise = row_weights.mean() / (row_weights * trust)[rows]
        batch = points if len(rows) == n else points[rows]
        while not (
            found := loss_gradient(logs, design, shares, batch, y[rows], noise)
        ):
            logs[3] += 1  # Too little noise for rounding.
        gradient, misfits = found
        gradient[4:] += logs[4:] * len(rows) / n
        if step >= _FIRST_REWEIGHTING:
            trust[rows] = (_FREEDOM + q) / (_FREEDOM + misfits / trust[rows])
        moments += (1 - _MEMORIES) * ([gradient, gradient**2] - moments)
        mean, square = moments / (1 - _MEMORIES ** (step + 1))
        logs = logs - rates * mean / (np.sqrt(square) + _DAMPING)
        logs[:4] = logs[:4].clip(*BOUNDS.T)
        path.append(logs)
    logs = np.mean(path[-_AVERAGED:], axis=0)
    return _weights(logs, design, shares), np.exp(logs[:4])


def _weights(logs: Floats, design: sparse.csr_array, shares: Floats) -> Floats:
    weights = np.exp(design @ logs[4:])
    return np.asarray(weights / (weights @ shares or 1))


def _broken_lines(places: Floats, n_knots: int) -> Floats:
    offsets = places[:, np.newaxis] * (n_knots - 1) - np.arange(n_knots)
    return (1 - np.abs(offsets)).clip(0)
