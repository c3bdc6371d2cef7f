"""A distance that joins several Euclidean metrics on the same curves.

Each metric gives one view of a curve: a vector of coordinates. The views are
scaled to equal variance and put side by side.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np
from typing_extensions import Self

from .._data.alignment import regular_curves
from .._data.inputs import read_training, take_rows
from .._data.rows import matched
from .._dependence.inferred_rule import targets_and_rule
from .._numerics.arrays import Floats, Seed, seeded_subset
from .._typing import DataLike, MetricLike
from ..selection._held_out import HeldOutRule
from ._foreign import as_semimetric, fit_and_embed, learns_from_y
from ._learnt import (
    LearntSemimetric,
    check_euclidean,
    differs_only_by_rounding,
)
from .shapes._features import SUBSET_CURVES
from .shapes._interval import IntervalDistance
from .shapes._pattern import PatternDistance
from .shapes._shapelet import ShapeletDistance


class JointDistance(LearntSemimetric):
    r"""The Euclidean distance over several views of the curves at once.

    .. math::
        d(x, z)^2 = \sum_j d_j(x, z)^2 / v_j

    where :math:`v_j` is the training variance under metric :math:`j`. One fit
    on all views often beats a mean of the fits on each.

    Args:
        metrics: Euclidean metrics. By default the three views of shape:
            :class:`IntervalDistance`, :class:`ShapeletDistance` and
            :class:`PatternDistance` with rich pooling.
        random_state: Seeds those defaults.

    Attributes:
        metrics\_: The fitted copies.

    Examples:
        >>> from skfda_bandwidth.metrics import DerivativeDistance, L2Distance
        >>> X = [[0, 0, 0, 0], [0, 1, 2, 3]]
        >>> both = JointDistance(metrics=[L2Distance(), DerivativeDistance()])
        >>> (both.fit(X).pairwise(X)[0] ** 2).round(6)
        array([0., 8.])
    """

    def __init__(
        self,
        *,
        metrics: Sequence[MetricLike] | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.metrics = metrics
        self.random_state = random_state

    @property
    def uses_response(self) -> bool:  # type: ignore[override]
        """Whether any of the metrics is learnt from y."""
        return any(map(learns_from_y, self._given_metrics()))

    def fit(
        self,
        X: DataLike,
        y: DataLike | None = None,
        *,
        held_out: HeldOutRule | None = None,
    ) -> Self:
        """Fit each metric, and compute its variance."""
        if self._keeps_its_fit(y):
            return self
        curves, form = read_training(X)
        if not self.uses_response:
            # A random subset of the curves is enough to find the variances.
            curves = take_rows(
                curves, seeded_subset(len(curves), SUBSET_CURVES)
            )
        JointDistance.fit_embed(self, curves, matched(X, y), held_out=held_out)
        self._form = form
        return self

    def embed(self, X: DataLike) -> Floats:
        """Return the scaled coordinates of the views, side by side."""
        self._check_fitted()
        curves = self._form.conform(X, type(self).__name__)
        views = map(as_semimetric, self.metrics_)
        return self._joined([v.coordinates(v.embed(curves)) for v in views])

    def fit_embed(
        self, X: DataLike, y: DataLike | None = None, **options: object
    ) -> Floats:
        """Fit, and return the coordinates of the same curves."""
        curves, form = read_training(X)
        targets = None
        rule = cast(HeldOutRule | None, options.get("held_out"))
        if y is not None and self.uses_response:
            targets, rule = targets_and_rule(X, curves, y, rule)
        fitted = []
        parts = []
        for metric in self._given_metrics():
            check_euclidean(as_semimetric(metric))
            fitted_metric, embedding = fit_and_embed(
                metric, curves, targets, rule
            )
            fitted.append(fitted_metric)
            parts.append(as_semimetric(fitted_metric).coordinates(embedding))

        # Scale each view to a total variance of 1. A view in which the curves
        # differ only by rounding gets a factor of 0.
        spreads = np.sqrt(
            [(part - part[0]).var(axis=0).sum() for part in parts]
        )
        for j, fitted_metric in enumerate(fitted):
            if differs_only_by_rounding(
                as_semimetric(fitted_metric), regular_curves(curves)
            ):
                spreads[j] = 0
        self._form = form
        self.metrics_ = fitted
        self._factors = 1 / np.where(spreads > 0, spreads, np.inf)
        return self._joined(parts)

    def _joined(self, parts: list[Floats]) -> Floats:
        """Scale the views, each of shape (n, columns), and join them."""
        joined = np.hstack(parts)
        joined *= np.repeat(self._factors, [part.shape[1] for part in parts])
        return joined

    def _given_metrics(self) -> Sequence[MetricLike]:
        """Return the checked `metrics`, or the default three, unfitted."""
        if self.metrics is None:
            return [
                IntervalDistance(),
                ShapeletDistance(random_state=self.random_state),
                PatternDistance(
                    pooling="rich", random_state=self.random_state
                ),
            ]
        if not isinstance(self.metrics, list | tuple) or not self.metrics:
            raise ValueError(
                f"metrics must be a non-empty list, got {self.metrics!r}."
            )
        return self.metrics
