"""A distance with a learnt weight for each band (interval) of the domain.

The weights maximise the marginal likelihood of a Gaussian process, under a
normal prior on their logarithms. They are learnt from the mean of each
sample's scans, where a sample is one specimen and its scans are its rows. See
"Band weights" in docs/methods.md.
"""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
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
from .._numerics.likelihood import (
    BOUNDS,
    START,
    lower_cells,
    posterior,
    standardized,
)
from .._typing import DataLike
from .._validation import check_flag, check_integer
from ..selection._held_out import HeldOutRule
from ._derivative import DerivativeDistance
from ._l2 import L2Distance
from ._learnt import LearningSet, LearntSemimetric, differs_only_by_rounding

_DEFAULT_BANDS = 20
_MOST_BANDS = 200
# Whitening shrinks at most this many principal components.
_MOST_WHITENED = 30
# It also shrinks at most one component for this many samples.
_SAMPLES_PER_WHITENED = 3
# The iterations of L-BFGS-B. More would fit the noise of the responses.
_STEPS = 30
# The standard deviation of the prior on the logarithm of each weight.
_PRIOR_SPREAD = 2
# The bound on the absolute logarithm of each weight.
_LARGEST_LOG = 10
# The search stops before it converges, so its last digits depend on rounding
# errors. The log weights are therefore rounded to this many decimals.
_DECIMALS = 1
# The vector that is optimised starts with this many parameters of the Gaussian
# process's kernel. The log weights follow.
_N_KERNEL = len(START)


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

        # 1. Find the band of each coordinate of the inner metric.
        places = metric.locations(curves[:1])
        grids = [grid for grid, _ in grid_bands(curves, metric.intervals)]
        bands = self._bands(np.concatenate(grids))
        band_of_column = np.searchsorted(bands.right[:-1], places)

        # 2. Embed the curves, average each sample's scans, and centre. Curves
        # that differ only by rounding all become 0.
        learning = LearningSet.of(held_out)
        points = learning.means(metric.embed(curves[learning.rows]))
        responses = learning.means(targets[learning.rows])
        points = points - points[0]
        points -= points.mean(axis=0)
        is_constant = differs_only_by_rounding(metric, curves[learning.rows])
        unit = np.inf if is_constant else np.abs(points).max() or 1
        points /= unit

        # 3. Scale the Gram matrix of each band, and learn its weight.
        parts = (
            points[:, band_of_column == band] for band in range(len(bands))
        )
        grams = np.array([part @ part.T for part in parts])
        variances = grams.trace(axis1=1, axis2=2) / len(points)
        mean = variances.mean() or 1
        scales = len(bands) * np.sqrt(variances.clip(TIE * mean) * mean)
        grams /= scales[:, np.newaxis, np.newaxis]
        weights = learn_band_weights(grams, responses, learning.weights)
        weights /= weights.mean()

        self._form = form
        self._metric = metric
        self.learnt_rows = learning.rows
        factors = np.sqrt(weights / scales)[band_of_column]

        # 4. If asked to, prepare to shrink the leading principal components.
        size = 0
        if check_flag(self.whiten, "whiten"):
            size = min(len(points) // _SAMPLES_PER_WHITENED, _MOST_WHITENED)
        self._axes, self._cuts = _whitening(points * factors, size)
        self._factors = factors / unit
        self.weights_ = pd.Series(weights, index=bands, name="weight")
        return self

    def embed(self, X: DataLike) -> Floats:
        """Return the metric's coordinates, scaled band by band."""
        self._check_fitted()
        curves = gridded_curves(self._form.conform(X, type(self).__name__))
        points: Floats = self._metric.embed(curves) * self._factors
        if self._cuts.any():
            # Whiten: remove a share of each leading principal score.
            excess = map_rows(points, self._axes) * self._cuts
            points -= map_rows(excess, self._axes.T)
        return points

    def as_curves(self, X: DataLike) -> FDataGrid:
        """Return what the metric within the bands compares."""
        return self._metric.as_curves(
            self._form.conform(X, type(self).__name__)
        )

    def _bands(self, grid: Floats) -> pd.IntervalIndex:
        """Check `n_bands`, and cut the grid into bands of equal size."""
        if self.n_bands is None:
            return even_bands(
                grid, max(min(_DEFAULT_BANDS, len(grid) // 2), 1)
            )
        most = min(len(grid), _MOST_BANDS)
        because = f" for {len(grid)} grid points"
        return even_bands(
            grid,
            check_integer(
                self.n_bands, "n_bands", maximum=most, because=because
            ),
        )


def _whitening(centered: Floats, size: int) -> tuple[Floats, Floats]:
    """Return principal axes, and the share of each score to remove.

    Removing that share shrinks the spread along an axis to the geometric mean
    of its own spread and that of the last axis.

    Args:
        centered: The centred points, of shape (n, p).
        size: The number of components to shrink.

    Returns:
        The axes, of shape (p, k), and the shares, of shape (k,), where k is at
        most `size` + 1. The last share is 0.
    """
    axes = principal_directions(centered, size + 1)
    spreads = np.linalg.norm(centered @ axes, axis=0).clip(TIE)
    return axes, 1 - np.sqrt(spreads[-1] / spreads)


def neg_log_posterior(
    logs: Floats, grams: Floats, y: Floats, noise: Floats
) -> tuple[float, Floats]:
    """Return minus the log posterior of the band weights, and its gradient.

    Args:
        logs: The logarithms of the four kernel parameters that `posterior`
            takes, then those of the weights; of shape (4 + bands,).
        grams: The lower triangle of each band's Gram matrix, of shape (bands,
            n (n + 1) / 2).
        y: The standardised responses, of shape (n, q).
        noise: The relative noise variance of each sample, of shape (n,).
    """
    weights = np.exp(logs[_N_KERNEL:])
    prior_gradient = logs[_N_KERNEL:] / _PRIOR_SPREAD**2
    found = posterior(logs[:_N_KERNEL], weights @ grams, y, noise)
    if found is None:
        # The covariance is singular. A huge loss makes the search step back.
        return 1 / TIE, np.zeros(len(logs))
    value = found.value + float(prior_gradient @ logs[_N_KERNEL:]) / 2
    by_weights = weights * (grams @ found.by_linear) + prior_gradient
    return value, np.append(found.by_logs, by_weights)


def learn_band_weights(
    grams: Floats, y: Floats, row_weights: Floats
) -> Floats:
    """Return the weight of each band at the mode of the posterior.

    All weights are 1 if the responses are constant.

    Args:
        grams: The Gram matrix of each band, of shape (bands, n, n).
        y: The responses, of shape (n, q).
        row_weights: How much each sample counts, of shape (n,).
    """
    if (scores := standardized(y)) is None:
        return np.ones(len(grams))
    result = minimize(
        neg_log_posterior,
        np.append(START, np.zeros(len(grams))),
        args=(lower_cells(grams), scores, row_weights.mean() / row_weights),
        method="L-BFGS-B",
        jac=True,
        bounds=[*BOUNDS, *[(-_LARGEST_LOG, _LARGEST_LOG)] * len(grams)],
        options={"maxiter": _STEPS},
    )
    log_weights: Floats = result.x[_N_KERNEL:].round(_DECIMALS)
    return np.exp(log_weights)
