"""The base class of the regressors: means, intervals and distributions.

See "Distributions, intervals and bands" in docs/methods.md.
"""

from collections.abc import Callable
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from skfda import FDataGrid
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from .._data.alignment import gridded_curves
from .._fdata.curves import Curves, with_values
from .._intervals.distribution import Mixtures
from .._intervals.peers import NewCurves
from .._numerics.arrays import Floats
from .._typing import DataLike
from .._validation import Numbers, check_candidates, check_number, warn
from ..selection._splits import effective_size
from .base import KernelEstimator
from .reporting import Columns
from .scans import Samples
from .target_fit import Assessment, TargetFit

# A conformal 90% interval needs at least this many independent rows.
_FEWEST_FOR_A_DISTRIBUTION = 9


class Regressor(RegressorMixin, KernelEstimator):  # type: ignore[misc]
    """Predicts numbers, vectors or curves."""

    def predict(self, X: DataLike) -> Floats | Curves:
        """Predict the responses, in the form that `y` had in fit."""
        values = np.hstack([each.values for each in self._assess(X)])
        return self._source.response.decode(values)

    def score(
        self, X: DataLike, y: DataLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return :math:`R^2`; for curve responses, in the squared L2 norm."""
        return self._score(X, y, sample_weight)

    def predict_interval(
        self, X: DataLike, confidence_level: float = 0.9
    ) -> Floats | tuple[FDataGrid, FDataGrid]:
        """Return intervals that hold about this share of new responses.

        They are central ranges of the distribution of
        :meth:`predict_quantiles`, calibrated conformally on held-out rows, and
        grow as a curve gets stranger, or as its gaps hide more of the
        prediction. The share holds on average over curves like the training
        ones, not for each curve.

        Returns:
            The lower and upper ends, of shape (n, 2), or (n, targets, 2)
            with several targets. For curve responses, a pair ``(lower,
            upper)`` of FDataGrid that holds a whole curve at once.
        """
        level = check_number(confidence_level, "confidence_level", below=1)
        found = self._assess(X, with_missing_variance=True)
        return self._as_intervals(self._bounds(found, level))

    def predict_quantiles(
        self, X: DataLike, quantiles: Numbers = (0.05, 0.5, 0.95)
    ) -> Floats:
        """Return quantiles of the response, given each curve.

        They, :meth:`predict_cdf`, :meth:`predict_density` and
        :meth:`predict_mode` describe one distribution: a kernel density of
        the neighbours' responses or residuals. Its bandwidths are selected on
        first use, by the held-out logarithmic score.

        Returns:
            An array of shape (n, quantiles), or (n, targets, quantiles) with
            several targets.
        """
        given = check_candidates(quantiles, "quantiles")
        levels = np.array(
            [check_number(q, "quantiles", minimum=0) for q in given]
        )
        if levels.max() > 1:
            raise ValueError(
                f"quantiles must lie between 0 and 1, got {levels.max():g}."
            )
        return self._evaluate_distribution(
            X, lambda each, _: each.quantiles(levels)
        )

    def predict_cdf(self, X: DataLike, values: ArrayLike) -> Floats:
        """Return the probability that the response is at most each value.

        Args:
            X: New curves.
            values: A number or a vector for all curves, or a matrix with a
                row for each.

        Returns:
            An array of shape (n, values), or (n, targets, values) with
            several targets.
        """
        return self._evaluate_distribution(X, Mixtures.cdf, values)

    def predict_density(self, X: DataLike, values: ArrayLike) -> Floats:
        """Return the density of the response, shaped as :meth:`predict_cdf`.

        A value that many training rows share, such as 0 or a count, is a jump
        of the distribution function, and no part of the density.
        """
        return self._evaluate_distribution(X, Mixtures.density, values)

    def predict_mode(self, X: DataLike) -> Floats:
        """Return the likeliest response, in the shape of :meth:`predict`."""
        modes = self._evaluate_distribution(X, lambda each, _: each.mode())
        is_flat = self._source.response.is_flat
        return modes[:, 0] if is_flat else modes.reshape(len(modes), -1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _bounds(self, found: list[Assessment], level: float) -> Floats:
        """Return the intervals' ends, as (curves, targets or points, 2).

        `found` has each fit's assessment of the new curves.
        """

        def interval(fit: TargetFit, new: NewCurves) -> Floats:
            return fit.residuals_at(level).interval(new, level, self._workers)

        return np.hstack([each.by_reading(interval) for each in found])

    def _as_intervals(
        self, bounds: Floats
    ) -> Floats | tuple[FDataGrid, FDataGrid]:
        """Put (curves, targets or points, 2) ends in the form users get.

        Response curves give a pair of FDataGrid, and a single target loses its
        axis.
        """
        if (template := self._source.response.template) is not None:
            like = gridded_curves(template)
            lower, upper = (
                cast(FDataGrid, with_values(like, bounds[..., end]))
                for end in (0, 1)
            )
            return lower, upper
        return bounds[:, 0] if bounds.shape[1] == 1 else bounds

    def _columns(
        self, found: list[Assessment], level: float, samples: Samples
    ) -> Columns:
        """Return each sample's prediction and the ends of its interval."""
        response = self._source.response
        bounds = self._as_intervals(samples.mean(self._bounds(found, level)))
        values = samples.mean(np.hstack([each.values for each in found]))
        lower, upper = (
            bounds if isinstance(bounds, tuple) else np.moveaxis(bounds, -1, 0)
        )
        return {
            "predicted": response.decode(values),
            "lower": lower,
            "upper": upper,
        }

    def _evaluate_distribution(
        self,
        X: DataLike,
        function: Callable[[Mixtures, Floats], Floats],
        values: ArrayLike = 0,
    ) -> Floats:
        """Apply a function to the conditional distribution at each curve.

        Args:
            X: New curves.
            function: Takes the distributions of a block of curves, which are
                kernel mixtures, and those curves' rows of `values`.
            values: The points to evaluate at, if the function needs any.

        Returns:
            An array with an axis for the curves, one for the targets if there
            are several, and then any further axis of the function's result.
        """
        assessments = self._assess(X, with_missing_variance=True)
        if self._source.response.template is not None:
            raise ValueError(
                "A conditional distribution needs numbers as y, but y held "
                "curves. Use predict_interval for a band, or fit on a number "
                "from each curve."
            )
        n = min(effective_size(fit.training.rule) for fit in self._fits)
        if round(n) < _FEWEST_FOR_A_DISTRIBUTION:
            warn(
                f"{n:.3g} training curves or groups are too few to tell the "
                "spread of the response, which may be far wider. Add curves."
            )
        table = _read_values(values, len(assessments[0].values))

        def evaluate(fit: TargetFit, new: NewCurves) -> Floats:
            results = [
                each.evaluate(
                    lambda m, rows: function(m, table[rows]),
                    new,
                    self._workers,
                )
                for each in fit.residuals.distributions
            ]
            return np.stack(results, axis=1)

        found = np.hstack([a.by_reading(evaluate) for a in assessments])
        return found[:, 0] if found.shape[1] == 1 else found


def _read_values(values: ArrayLike, n_curves: int) -> Floats:
    """Check points of evaluation, and broadcast them to a row per curve."""
    table = np.array(values, dtype=np.float64, ndmin=2)
    is_table = table.ndim == 2 and len(table) in (1, n_curves)
    if not is_table or table.size == 0 or np.isnan(table).any():
        raise ValueError(
            "values must be numbers without NaN: a vector for all curves, or "
            f"a matrix with {n_curves} rows; got shape {np.shape(values)}."
        )
    return np.broadcast_to(table, (n_curves, table.shape[1]))
