"""One distance, learnt over a curve's values and derivatives at once."""

import numpy as np
import pandas as pd
from skfda import FDataGrid
from typing_extensions import Self

from .._data.alignment import gridded_curves
from .._data.inputs import read_training, take_rows
from .._dependence.inferred_rule import targets_and_rule
from .._fdata.curves import check_not_surfaces
from .._numerics.arrays import Floats, Indices
from .._numerics.components import is_only_rounding
from .._numerics.likelihood import Covariance, standardized
from .._typing import DataLike
from ..selection._held_out import HeldOutRule
from ._learning_set import LEARNING_CURVES, LearningSet
from ._learnt import LearntSemimetric
from ._view_learning import learn_view_weights, weight_design
from ._views import ROUNDING, views_on

# Each step draws its own samples. From more than this, few would recur.
_POOL = 10 * LEARNING_CURVES
# A column that hardly varies is not blown up by more than this allows.
_LEAST_VARIANCE = 1e-6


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
        values, size = curves.data_matrix, curves.dim_codomain
        origin = np.median(values[:, 0], axis=0)
        ranges = np.ptp(values, axis=(0, 1))
        units = np.where(ranges > 0, ranges, np.inf)

        views = views_on(*values.shape[1:])

        def view(rows: Floats) -> Floats:
            return views.of((rows - origin) / units)

        points = known.means(view(values))
        points -= points.mean(axis=0)
        first = len(views.names) * np.arange(size)[:, np.newaxis]
        owners = (first + views.owners).ravel()
        points[:, is_only_rounding(view, values, owners)[owners]] = 0
        factors, shares = _even_scales(points.var(axis=0), owners)
        scores = standardized(known.means(targets[known.rows]))
        weights, (a, c, g, s) = learn_view_weights(
            weight_design(views, size),
            shares,
            points * factors,
            np.zeros((len(points), 1)) if scores is None else scores,
            known.weights,
        )

        self._form, self.learnt_rows = form, known.rows
        self._origin, self._units = origin, units
        self._factors = factors * np.sqrt(3 * g * weights)
        self.covariance_ = Covariance(float(c / s), float(a / (3 * g) / s))
        names = [
            f"{name or j}: {view}" if size > 1 else view
            for j, name in enumerate(curves.coordinate_names)
            for view in views.names
        ]
        self.weights_ = pd.Series(
            np.bincount(owners, weights * shares), names, name="weight"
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


def _even_scales(variances: Floats, owners: Indices) -> tuple[Floats, Floats]:
    """Return factors that give all views one variance, and the columns' then.

    Within a view, the columns' variances are evened halfway, on the log scale.
    """
    usual = (np.bincount(owners, variances) / np.bincount(owners))[owners]
    varies = usual > ROUNDING**2
    relative = variances / np.where(varies, usual, 1)
    squares = varies / np.sqrt(relative.clip(_LEAST_VARIANCE))
    totals = np.bincount(owners, squares * variances)[owners]
    squares /= np.where(varies, totals, 1) * (owners[-1] + 1)
    return np.sqrt(squares), squares * variances
