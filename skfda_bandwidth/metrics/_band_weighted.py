"""A distance with a learnt weight for each band of the domain."""

import numpy as np
import pandas as pd
from skfda import FDataGrid
from sklearn.base import clone
from typing_extensions import Self

from .._data.alignment import gridded_curves
from .._data.inputs import read_training
from .._dependence.inferred_rule import targets_and_rule
from .._fdata.curves import check_not_surfaces
from .._fdata.l2 import even_bands
from .._fdata.splines import grid_bands
from .._numerics.arrays import TIE, Floats
from .._numerics.components import principal_directions
from .._numerics.euclidean import map_rows
from .._typing import DataLike
from .._validation import check_flag, check_integer
from ..selection._held_out import HeldOutRule
from ._band_learning import learn_band_weights
from ._derivative import DerivativeDistance
from ._l2 import L2Distance
from ._learning_set import LearningSet
from ._learnt import LearntSemimetric, sees_only_rounding

_N_BANDS = 20
_MOST_BANDS = 200
_WHITENED = 30


class BandWeightedDistance(LearntSemimetric):
    r"""L2, or a derivative's distance, with a learnt weight for each band.

    .. math::
        d(x, z)^2 = \sum_b w_b \, d_b(x, z)^2 / s_b

    :math:`d_b` is the distance within band :math:`b`, and :math:`s_b` the
    geometric mean of its variance and that of an average band. So each band
    has a bandwidth of its own, as each covariate has in
    :class:`WeightedSumDistance`. The weights maximise the marginal likelihood
    of a kernel ridge fit, on the mean of each sample's scans and on at most
    400 samples. It sees `y`, so a leave-one-out error under it is optimistic.

    Args:
        metric: An :class:`L2Distance`, the default, or a
            :class:`DerivativeDistance`.
        n_bands: The number of bands, of equally many grid points; by default
            20, or half the points if that is fewer.
        whiten: Then shrink up to 30 leading principal components halfway, on
            the log scale, to the size of the last. In spectra those are
            often scatter, which hides the chemistry.

    Attributes:
        weights\_: The :math:`w_b`, with a mean of 1, as a Series by interval.

    Examples:
        >>> import numpy as np
        >>> X = np.random.default_rng(0).normal(size=(60, 41))
        >>> metric = BandWeightedDistance(n_bands=8).fit(X, X[:, 12] ** 3)
        >>> bool(0.3 in metric.weights_.idxmax())
        True
    """

    def __init__(
        self,
        *,
        metric: L2Distance | DerivativeDistance | None = None,
        n_bands: int | None = None,
        whiten: bool = False,
    ) -> None:
        self.metric = metric
        self.n_bands = n_bands
        self.whiten = whiten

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
        metric = L2Distance() if self.metric is None else clone(self.metric)
        if not isinstance(metric, L2Distance | DerivativeDistance):
            raise TypeError(
                "metric must be an L2Distance or a DerivativeDistance, whose "
                f"parts lie along the domain, got {metric!r}."
            )
        data, form = read_training(X)
        curves = gridded_curves(data)
        targets, held_out = targets_and_rule(X, data, y, held_out)
        check_not_surfaces(curves, "BandWeightedDistance")
        places = metric.locations(curves[:1])
        grids = [grid for grid, _ in grid_bands(curves, metric.intervals)]
        bands = self._bands(np.concatenate(grids))
        owners = np.searchsorted(bands.right[:-1], places)

        known = LearningSet.of(held_out)
        points = known.means(metric.embed(curves[known.rows]))
        responses = known.means(targets[known.rows])
        points = points - points[0]
        points -= points.mean(axis=0)
        is_blind = sees_only_rounding(metric, curves[known.rows])
        points /= (unit := np.inf if is_blind else np.abs(points).max() or 1)
        parts = (points[:, owners == band] for band in range(len(bands)))
        grams = np.array([part @ part.T for part in parts])
        variances = grams.trace(axis1=1, axis2=2) / len(points)
        mean = variances.mean() or 1
        scales = len(bands) * np.sqrt(variances.clip(TIE * mean) * mean)
        grams /= scales[:, np.newaxis, np.newaxis]
        weights = learn_band_weights(grams, responses, known.weights)
        weights /= weights.mean()

        self._form, self._metric, self.learnt_rows = form, metric, known.rows
        factors = np.sqrt(weights / scales)[owners]
        size = min(len(points) // 3, _WHITENED) * check_flag(
            self.whiten, "whiten"
        )
        self._axes, self._cuts = _leading_excess(points * factors, size)
        self._factors = factors / unit
        self.weights_ = pd.Series(weights, index=bands, name="weight")
        return self

    def embed(self, X: DataLike) -> Floats:
        """Return the metric's coordinates, scaled band by band."""
        self._check_fitted()
        curves = gridded_curves(self._form.conform(X, type(self).__name__))
        points = self._metric.embed(curves) * self._factors
        if self._cuts.any():
            points -= map_rows(
                map_rows(points, self._axes) * self._cuts, self._axes.T
            )
        return np.asarray(points)

    def as_curves(self, X: DataLike) -> FDataGrid:
        """Return what the metric within the bands compares."""
        return self._metric.as_curves(
            self._form.conform(X, type(self).__name__)
        )

    def _bands(self, grid: Floats) -> pd.IntervalIndex:
        if self.n_bands is None:
            return even_bands(grid, max(min(_N_BANDS, len(grid) // 2), 1))
        most, because = (
            min(len(grid), _MOST_BANDS),
            f" for {len(grid)} grid points",
        )
        return even_bands(
            grid,
            check_integer(
                self.n_bands, "n_bands", maximum=most, because=because
            ),
        )


def _leading_excess(centered: Floats, size: int) -> tuple[Floats, Floats]:
    """Return principal axes, and the share to take off along each."""
    axes = principal_directions(centered, size + 1)
    spreads = np.linalg.norm(centered @ axes, axis=0).clip(TIE)
    return axes, 1 - np.sqrt(spreads[-1] / spreads)
