"""A distance between summary statistics of curves' moving averages.

A summary is one statistic of one coordinate at one window width. Its weight is
learnt by the marginal likelihood of a Gaussian process, on the mean of each
sample's scans. See "Moving averages" in docs/methods.md.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from typing_extensions import Self

from ..._data.alignment import on_even_steps
from ..._data.inputs import read_training, take_rows
from ..._dependence.inferred_rule import targets_and_rule
from ..._fitted_state import fresh_fit
from ..._numerics.arrays import Floats, Indices, seeded_subset
from ..._numerics.likelihood import Covariance, standardized
from ..._typing import DataLike
from ..._validation import check_flag
from ...selection._held_out import HeldOutRule
from .._learnt import LearningSet, LearntSemimetric
from .._multi_view import full_batches, learn_view_weights
from ._features import SUBSET_CURVES

# The quantiles that are taken: the extremes and the quartiles.
_LEVELS = np.linspace(0, 1, 5)
# A window moves on by this share of its width.
_STEP = 1 / 4
# The curve is also seen as the means of this many stretches.
_STRETCHES = 2, 4, 8, 16
# A summary that varies by less than this share of the values is constant.
_ROUNDING = 1e-12
# A summary's log weight is a sum of normal terms. These are the prior standard
# deviations of the terms for its coordinate, its width, its kind of series and
# its statistic. A last term is its own, with a deviation of 1.
_PRIOR_SPREADS = 2, 1.5, 2, 2
# The kinds of series are 0 for moving averages, 1 for their changes, and this
# for the means of stretches.
_STRETCH_KIND = 2


class MovingAverageDistance(LearntSemimetric):
    r"""A distance between summaries of time series, at every time scale.

    Each coordinate is averaged over windows of 1, 2, 4, ... points. Of those
    moving averages, and of their changes from one window to the next, it takes
    the extremes, the quartiles, the mean, the standard deviation and the first
    and last value. So it sees a storm or a cold spell wherever it occurs. The
    means of up to 16 stretches of the domain add the curve's course.

    The summaries are standardised, and an inverse hyperbolic sine draws in
    their tails. The distance is the Euclidean one between them.

    Args:
        learn_weights: Weigh the summaries as :class:`MultiViewDistance` does
            its views, by the likelihood of `y`. Then
            ``KernelRidgeRegressor(bandwidth="learnt")`` takes over the kernel.

    Attributes:
        covariance\_: With learnt weights, that kernel.

    Examples:
        >>> import numpy as np
        >>> from skfda_bandwidth import KernelRidgeRegressor
        >>> rain = np.random.default_rng(0).exponential(size=(200, 60)) ** 2
        >>> spells = np.lib.stride_tricks.sliding_window_view(rain, 8, axis=1)
        >>> flood = spells.mean(axis=2).max(axis=1)
        >>> model = KernelRidgeRegressor(
        ...     metric=MovingAverageDistance(), bandwidth="learnt"
        ... ).fit(rain[:150], flood[:150])
        >>> model.score(rain[150:], flood[150:]) > 0.9
        True
    """

    def __init__(self, *, learn_weights: bool = True) -> None:
        self.learn_weights = learn_weights

    @property
    def uses_response(self) -> bool:  # type: ignore[override]
        """Whether the weights are learnt from y."""
        return check_flag(self.learn_weights, "learn_weights")

    def fit(
        self,
        X: DataLike,
        y: DataLike | None = None,
        *,
        held_out: HeldOutRule | None = None,
    ) -> Self:
        """Scale and weigh; an estimator passes its rule as `held_out`."""
        if self._keeps_its_fit(y):
            return self
        data, form = read_training(X)
        rows = seeded_subset(len(data), SUBSET_CURVES)
        if self.uses_response:
            assert y is not None
            targets, rule = targets_and_rule(X, data, y, held_out)
            learning = LearningSet.of(rule)
            rows = learning.rows
        values = on_even_steps(take_rows(data, rows), type(self).__name__)

        with fresh_fit(self):
            self._form = form
            summaries, traits = _summaries(values)
            # Standardise robustly, and compress the tails with arcsinh. A
            # constant summary gets an infinite spread, and so becomes 0.
            self._medians = np.median(summaries, axis=0)
            spreads = np.abs(summaries - self._medians).mean(axis=0)
            sizes = np.abs(values).max(axis=(0, 1))[traits[:, 0]]
            self._spreads = np.where(
                spreads > _ROUNDING * sizes, spreads, np.inf
            )
            points = np.arcsinh((summaries - self._medians) / self._spreads)
            # Give the summaries equal variances, which sum to at most 1.
            scales = points.std(axis=0) * points.shape[1] ** 0.5
            self.factors_ = 1 / np.where(scales > 0, scales, np.inf)
            if self.uses_response:
                self._learn(points * self.factors_, traits, targets, learning)
        return self

    def embed(self, X: DataLike) -> Floats:
        """Return the weighted summaries."""
        self._check_fitted()
        name = type(self).__name__
        values = on_even_steps(self._form.conform(X, name), name)
        moved = _summaries(values).values - self._medians
        return np.arcsinh(moved / self._spreads) * self.factors_

    def _learn(
        self, points: Floats, traits: Indices, y: Floats, learning: LearningSet
    ) -> None:
        """Learn the weights; update `factors_`, and set `covariance_`.

        Args:
            points: The scaled summaries of the learning rows, of shape (rows,
                summaries).
            traits: The codes of each summary's coordinate, width, kind of
                series and statistic, of shape (summaries, 4).
            y: The responses of all training rows, of shape (n, q).
            learning: The rows to learn from, and the sample of each.
        """
        points = learning.means(points)
        points -= points.mean(axis=0)
        # The design maps standard normal coefficients to log weights. It has
        # one coefficient for each value of each trait, and for each summary.
        parts = [
            spread * sparse.eye_array(codes.max() + 1, format="csr")[codes]
            for spread, codes in zip(_PRIOR_SPREADS, traits.T, strict=True)
        ]
        design = sparse.hstack([*parts, sparse.eye_array(len(traits))])
        scores = standardized(learning.means(y[learning.rows]))
        # Learn the weights, and the numbers a, c, g and s of the kernel
        # a * L + c * (1 + r) * exp(-r), whose noise variance is s. L is the
        # Gram matrix, D the squared distances, and r = sqrt(3 g D).
        weights, (a, c, g, s) = learn_view_weights(
            sparse.csr_array(design),
            points.var(axis=0),
            points,
            np.zeros((len(points), 1)) if scores is None else scores,
            learning.weights,
            full_batches(len(points)),
        )
        self.learnt_rows = learning.rows
        # With sqrt(3 g) in the factors, the distance is the kernel's r.
        self.factors_ *= np.sqrt(3 * g * weights)
        # `Covariance` is in units of s, and writes the linear kernel as
        # -r^2 / 2. As r^2 = 3 g D, its factor a becomes a / (3 g).
        self.covariance_ = Covariance(float(c / s), float(a / (3 * g) / s))


class _Summaries(NamedTuple):
    """The summaries of n curves.

    Attributes:
        values: Of shape (n, summaries).
        traits: Of shape (summaries, 4): the numbers of each one's coordinate,
            width, kind of series and statistic.
    """

    values: Floats
    traits: Indices


def _summaries(values: Floats) -> _Summaries:
    """Summarise curves, given as (curves, points, coordinates)."""
    series = np.ascontiguousarray(values.mT)
    n_points = series.shape[2]
    # Cumulative sums give every moving average. Each curve is centred first,
    # so that a large offset costs no precision.
    levels = series.mean(axis=2, keepdims=True)
    sums = np.zeros((*series.shape[:2], n_points + 1))
    np.cumsum(series - levels, axis=2, out=sums[..., 1:])

    blocks = []
    traits = []
    # Statistics of the moving averages and of their changes, at each width.
    for power in range(max(n_points.bit_length() - 1, 1)):
        width = 2**power
        step = max(int(_STEP * width), 1)
        means = (sums[..., width:] - sums[..., :-width]) / width
        changes = means[..., width:] - means[..., :-width]
        for kind, each in enumerate([levels + means, changes]):
            if each.shape[2]:
                blocks.append(_statistics(each, step))
                traits += [
                    (power, kind, j) for j in range(blocks[-1].shape[2])
                ]

    # The means of equal stretches of the domain, which count as one more
    # statistic.
    n_statistics = blocks[0].shape[2]
    for count in _STRETCHES:
        if 2 * count <= n_points:
            ends = np.linspace(0, n_points, count + 1).round().astype(np.intp)
            blocks.append(levels + np.diff(sums[..., ends]) / np.diff(ends))
            power = (n_points // count).bit_length() - 1
            traits += [(power, _STRETCH_KIND, n_statistics)] * count
    return _Summaries(
        np.concatenate(blocks, axis=2).reshape(len(values), -1),
        np.array([(j, *t) for j in range(series.shape[1]) for t in traits]),
    )


def _statistics(series: Floats, step: int) -> Floats:
    """Return nine statistics of each series, along the last axis.

    They are the five `_LEVELS` quantiles, the mean and the standard deviation
    of every `step`-th value, and the first and last value. `series` has shape
    (curves, coordinates, points), and the result (curves, coordinates, 9).
    """
    ordered = np.sort(series[..., ::step])
    ranks = (_LEVELS * (ordered.shape[2] - 1)).round().astype(np.intp)
    others = [
        ordered.mean(axis=2),
        ordered.std(axis=2),
        series[..., 0],
        series[..., -1],
    ]
    return np.dstack([ordered[..., ranks], *others])
