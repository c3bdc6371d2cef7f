"""One distance, learnt over a curve's values and derivatives at once.

A view is one pretreatment of a curve, such as a smoothed derivative, and a
column is one value of a view. Each column gets a weight. The weights maximise
the posterior of a Gaussian process on the mean of each sample's scans, by the
Adam optimiser. With L the Gram matrix of the weighted columns and D their
squared distances, the covariance is

a L + c (1 + r) exp(-r) + 1 + s diag(noise), where r = sqrt(3 g D).

The kernel parameters are the linear variance a, the Matern 3/2 variance c, the
inverse squared length scale g, and the noise variance s. See "All views at
once" in docs/methods.md.
"""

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
from .._numerics.workers import ONE_BLAS_THREAD
from .._typing import DataLike
from ..selection._held_out import HeldOutRule
from ..selection._splits import shuffled_by
from ._learnt import LEARNING_CURVES, LearningSet, LearntSemimetric
from ._views import ROUNDING, views_on

# Each step draws its own batch from a pool of at most this many samples. From
# a larger pool, few samples would be drawn twice.
_POOL = 10 * LEARNING_CURVES
# In scaling, a column's variance counts as at least this share of the mean of
# its view, so that a nearly constant column is not magnified without limit.
_LEAST_VARIANCE = 1e-6
# The number of Adam steps; more and smaller ones do no better.
_STEPS = 25
# The result is the mean of the last few iterates (Polyak averaging).
_AVERAGED_STEPS = 7
# A step on this many samples costs a seventh of one on `LEARNING_CURVES`.
_ROUGH_BATCH = 128
# Adam's learning rates, for the coefficients of the log weights and for the
# logarithms of the kernel parameters.
_RATE = 0.3
_COVARIANCE_RATE = 0.6
# The decay rates of Adam's running means of the gradient and of its square.
_ADAM_DECAYS = np.array([[0.8], [0.95]])
# Keeps a gradient that is 0 but for rounding from making a full step.
_ADAM_EPSILON = 1e-3
# The noise follows Student's t distribution, so that outliers count less.
_DEGREES_OF_FREEDOM = 4
# Outliers are down-weighted from this step on, once residuals mean something.
_FIRST_REWEIGHTING = 5
# The vector that is optimised starts with the logarithms of a, c, g and s. The
# coefficients of the log weights follow.
_N_KERNEL = len(START)
_LOG_NOISE = 3
# The prior standard deviation of a log weight's terms for its coordinate and
# for its view.
_PRIOR_SPREAD = 2.0
# The numbers of knots of its piecewise linear terms along the domain: those
# that all views share, and that of its own view.
_SHARED_KNOTS = 5, 17, 65
_VIEW_KNOTS = 4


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
        learning = LearningSet.of(held_out, _POOL)
        curves = gridded_curves(take_rows(data, learning.rows))
        check_not_surfaces(curves, "MultiViewDistance")
        values = curves.data_matrix
        n_coordinates = curves.dim_codomain

        # 1. Scale each coordinate to a range of 1, and compute the centred
        # views of each sample.
        origin = np.median(values[:, 0], axis=0)
        ranges = np.ptp(values, axis=(0, 1))
        units = np.where(ranges > 0, ranges, np.inf)
        views = views_on(*values.shape[1:])

        def view(rows: Floats) -> Floats:
            return views.of((rows - origin) / units)

        points = learning.means(view(values))
        points -= points.mean(axis=0)

        # 2. Give all views the same variance, except that those that vary only
        # by rounding become 0. Each coordinate has its own views.
        first_view = len(views.names) * np.arange(n_coordinates)[:, np.newaxis]
        part_of_column = (first_view + views.part_of_column).ravel()
        is_constant = is_only_rounding(view, values, part_of_column)
        points[:, is_constant[part_of_column]] = 0
        factors, shares = _even_scales(points.var(axis=0), part_of_column)

        # 3. Learn the weights and the kernel parameters.
        scores = standardized(learning.means(targets[learning.rows]))
        if scores is None:
            scores = np.zeros((len(points), 1))
        points *= factors
        weights, (a, c, g, s) = learn_view_weights(
            weight_design(*values.shape[1:]),
            shares,
            points,
            scores,
            learning.weights,
            self._batches(points, scores),
        )

        self._form = form
        self.learnt_rows = learning.rows
        self._origin = origin
        self._units = units
        # With sqrt(3 g) in the factors, the distance is the kernel's r.
        self._factors = factors * np.sqrt(3 * g * weights)
        self.covariance_ = Covariance(float(c / s), float(a / (3 * g) / s))
        names = [
            f"{name or j}: {view}" if n_coordinates > 1 else view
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
        """Return the indices of the samples that each step of Adam uses.

        `points` has shape (samples, columns), and `y` (samples, q).
        """
        return full_batches(len(y))


class RoughMultiViewDistance(MultiViewDistance):
    """`MultiViewDistance`, learnt from small batches of the samples.

    Kernel ridge under it errs a few percent more, which does not matter to
    the search for gross errors.
    """

    def _batches(self, points: Floats, y: Floats) -> list[Indices]:
        # This order depends on the samples' values, not on their positions.
        order = shuffled_by(squared_norms(points), y)
        return [
            np.sort(order[seeded_subset(len(y), _ROUGH_BATCH, step)])
            for step in range(_STEPS)
        ]


def _even_scales(
    variances: Floats, part_of_column: Indices
) -> tuple[Floats, Floats]:
    """Return the factors that give all views the same total variance.

    Within a view, the columns' variances are evened halfway on the log scale.
    If every view varies, the scaled variances of all columns sum to 1.

    Args:
        variances: The variance of each column, of shape (columns,).
        part_of_column: The view of each column, ascending from 0.

    Returns:
        The factor of each column, and its variance after scaling.
    """
    view_means = (
        np.bincount(part_of_column, variances) / np.bincount(part_of_column)
    )[part_of_column]
    varies = view_means > ROUNDING**2
    relative = variances / np.where(varies, view_means, 1)
    squared_factors = varies / np.sqrt(relative.clip(_LEAST_VARIANCE))
    totals = np.bincount(part_of_column, squared_factors * variances)[
        part_of_column
    ]
    n_views = part_of_column[-1] + 1
    squared_factors /= np.where(varies, totals, 1) * n_views
    return np.sqrt(squared_factors), squared_factors * variances


@lru_cache(maxsize=8)
def weight_design(n_points: int, n_coordinates: int) -> sparse.csr_array:
    """Return the map from standard normal coefficients to log weights.

    The matrix has shape (columns, coefficients). A column's log weight is the
    sum of a term for its coordinate, a term for its view, piecewise linear
    functions of its place in the domain that all views share, and a coarse
    such function for its own view.
    """
    views = views_on(n_points, n_coordinates)
    in_view = sparse.csr_array(np.eye(len(views.names))[views.part_of_column])
    coarse = _hat_functions(views.places, _VIEW_KNOTS)
    parts = [
        np.full((len(views.places), 1), _PRIOR_SPREAD),
        _PRIOR_SPREAD * in_view,
        *(_hat_functions(views.places, knots) for knots in _SHARED_KNOTS),
        *(in_view * line[:, np.newaxis] for line in coarse.T),
    ]
    one_coordinate = sparse.hstack([sparse.csr_array(part) for part in parts])
    return sparse.csr_array(
        sparse.block_diag([one_coordinate] * n_coordinates)
    )


def loss_gradient(
    logs: Floats,
    design: sparse.csr_array,
    shares: Floats,
    points: Floats,
    y: Floats,
    noise: Floats,
) -> tuple[Floats, Floats] | None:
    """Return the gradient of minus the log posterior, and the misfits.

    The gradient leaves out the prior on the design's coefficients.

    Args:
        logs: The logarithms of a, c, g and s, then the design's coefficients.
        design: Maps those coefficients to log weights, of shape (columns,
            coefficients).
        shares: The variance of each column, of shape (columns,). The weights
            are scaled so that the weighted sum of these is 1.
        points: The columns of each sample, of shape (n, columns).
        y: The standardised responses, of shape (n, q).
        noise: The relative noise variance of each sample, of shape (n,).

    Returns:
        The gradient in `logs`, and each sample's misfit: its expected squared
        residual over its noise variance. None if the covariance is singular.
    """
    weights = _weights(logs, design, shares)
    roots = np.sqrt(weights)
    scaled = points * roots
    found = posterior(
        logs[:_N_KERNEL], lower_cells(scaled @ scaled.T), y, noise
    )
    if found is None:
        return None

    # Chain rule, from the Gram matrix to each column's log weight. The
    # gradient in the Gram matrix is unpacked into a triangular matrix first.
    upper = lapack.dtpttr(len(y), found.by_linear)[0]
    product = blas.dtrmm(1, upper, scaled.T, side=1, overwrite_b=True)
    by_columns = roots * np.einsum("ji,ij->j", product, points)
    # Account for the scaling that keeps the weighted variance at 1.
    by_columns -= by_columns.sum() * weights * shares
    return np.append(found.by_logs, by_columns @ design), found.misfits


def full_batches(n_samples: int) -> list[Indices]:
    """Return up to `LEARNING_CURVES` samples for each step of the learning."""
    return [
        seeded_subset(n_samples, LEARNING_CURVES, s) for s in range(_STEPS)
    ]


@ONE_BLAS_THREAD
def learn_view_weights(
    design: sparse.csr_array,
    shares: Floats,
    points: Floats,
    y: Floats,
    row_weights: Floats,
    batches: list[Indices],
) -> tuple[Floats, Floats]:
    """Learn the weights of the columns and the kernel parameters, by Adam.

    Args:
        design: Maps standard normal coefficients to log weights, of shape
            (columns, coefficients).
        shares: The variance of each column, of shape (columns,).
        points: The centred columns of each sample, of shape (n, columns).
        y: The standardised responses, of shape (n, q).
        row_weights: How much each sample counts, of shape (n,).
        batches: The samples that each step uses.

    Returns:
        The weights, of shape (columns,), and the kernel parameters a, c, g and
        s of the module's docstring.
    """
    logs = np.append(START, np.zeros(design.shape[1]))
    n, q = y.shape
    is_kernel = np.arange(len(logs)) < _N_KERNEL
    rates = np.where(is_kernel, _COVARIANCE_RATE, _RATE)
    moments = np.zeros((2, len(logs)))
    robust_weights = np.ones(n)
    iterates = []
    for step, rows in enumerate(batches):
        # 1. The gradient on this batch, with the batch's share of the prior.
        noise = row_weights.mean() / (row_weights * robust_weights)[rows]
        batch = points if len(rows) == n else points[rows]
        while not (
            found := loss_gradient(logs, design, shares, batch, y[rows], noise)
        ):
            # The covariance is numerically singular: raise the noise.
            logs[_LOG_NOISE] += 1
        gradient, misfits = found
        gradient[_N_KERNEL:] += logs[_N_KERNEL:] * len(rows) / n

        # 2. Down-weight large residuals, as EM does for Student's t noise.
        if step >= _FIRST_REWEIGHTING:
            unweighted = misfits / robust_weights[rows]
            robust_weights[rows] = (_DEGREES_OF_FREEDOM + q) / (
                _DEGREES_OF_FREEDOM + unweighted
            )

        # 3. Take an Adam step, within the bounds of the kernel parameters.
        moments += (1 - _ADAM_DECAYS) * ([gradient, gradient**2] - moments)
        mean, square = moments / (1 - _ADAM_DECAYS ** (step + 1))
        logs = logs - rates * mean / (np.sqrt(square) + _ADAM_EPSILON)
        logs[:_N_KERNEL] = logs[:_N_KERNEL].clip(*BOUNDS.T)
        iterates.append(logs)
    logs = np.mean(iterates[-_AVERAGED_STEPS:], axis=0)
    return _weights(logs, design, shares), np.exp(logs[:_N_KERNEL])


def _weights(logs: Floats, design: sparse.csr_array, shares: Floats) -> Floats:
    """Return the columns' weights, scaled so that weights @ shares is 1."""
    weights = np.exp(design @ logs[_N_KERNEL:])
    scaled: Floats = weights / (weights @ shares or 1)
    return scaled


def _hat_functions(places: Floats, n_knots: int) -> Floats:
    """Evaluate the linear B-splines on even knots over [0, 1] at `places`.

    The result has shape (len(places), n_knots).
    """
    offsets = places[:, np.newaxis] * (n_knots - 1) - np.arange(n_knots)
    return (1 - np.abs(offsets)).clip(0)
