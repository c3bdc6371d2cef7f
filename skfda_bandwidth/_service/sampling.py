"""Choose the samples that are worth a laboratory's analysis.

This is Kennard and Stone's method, or farthest-point sampling. A sample is a
physical specimen, which may have several scans (rows of X).
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._data.rows import read_rows
from .._dependence.inferred_rule import DependentRowsWarning
from .._dependence.replicates import batch_samples, labelled_samples
from .._inspection.base import check_fitted_model
from .._numerics.arrays import (
    Indices,
    Measure,
    dense_matrix,
    row_blocks,
    seeded_subset,
)
from .._smoothers.base import Embedded
from .._smoothers.embedding import embed
from .._typing import DataLike, MetricLike, Precomputed
from .._validation import check_integer, warn
from ..metrics import EuclideanSumDistance, L2Distance
from ..metrics._foreign import (
    PrecomputedMetric,
    as_semimetric,
    fitted_clone,
    learns_from_y,
    read_for,
)
from ..metrics._learnt import AnySemimetric

# The first two picks are the farthest pair among this many outermost curves.
_OUTERMOST = 2000
# The outermost curves are those farthest, on average, from this many others.
_REFERENCE_CURVES = 16


def select_samples(
    X: DataLike,
    n_samples: int,
    *,
    metric: MetricLike | None = None,
    model: BaseEstimator | None = None,
    groups: ArrayLike | None = None,
) -> Indices:
    """Pick curves that span all the others, by Kennard and Stone's method.

    It starts with the two that are farthest apart. Each further pick is the
    curve farthest from all before it, so faulty curves are picked early.

    Args:
        X: The candidates, in any form that ``fit`` takes.
        n_samples: How many to pick.
        metric: By default L2, or for a mixed frame
            :class:`~skfda_bandwidth.metrics.EuclideanSumDistance`. One that
            learns from `y` must be fitted, as a model's ``metric_`` is.
        model: A fitted estimator. Its training curves count as picked already,
            so that the picks are the best additions to it.
        groups: The sample of each row, of which one scan at most is picked. By
            default, rows with one text label in the index are scans, as are
            adjacent rows with one number there. Curves that only look alike
            may be scans or a class, so one of each set is picked before any
            second one, which gives a warning.

    Returns:
        The positions of the picks in X, in the order of picking.

    Examples:
        >>> select_samples([[0, 0], [1, 1], [4, 4], [9, 9], [10, 10]], 3)
        array([0, 4, 2])
    """
    known = None if model is None else check_fitted_model(model).X_fit_
    data = read_for([metric], X)[0] if model is None else model.conform(X)
    if known is not None and isinstance(data, Precomputed):
        raise ValueError(
            "A model on precomputed distances has no curves to add to. Pass "
            "the candidates' own distances, and no model."
        )
    given = read_rows(X, len(data), groups=groups)
    samples = labelled_samples(given)
    size = check_integer(
        n_samples,
        "n_samples",
        maximum=int(samples.max()) + 1,
        because=f" for {len(data)} rows, as scans of one sample count once "
        "(pass groups to say which those are)",
    )
    if metric is None:
        metric = (
            EuclideanSumDistance()
            if isinstance(data, pd.DataFrame)
            else L2Distance()
        )
    if not learns_from_y(metric):
        metric = fitted_clone(metric, data, None, None)
    points = embed(metric, data)
    measure = as_semimetric(metric).measure_to(points)

    # Step 1: start `nearest`, each candidate's distance to the nearest curve
    # that is picked or known. Without a model, it is largest at one end of the
    # farthest pair, which is thus picked first.
    picks: list[int] = []
    nearest = np.full(len(data), np.inf)
    if known is None:
        outer = _end_of_farthest_pair(as_semimetric(metric), points, measure)
        nearest[np.arange(len(data)) != outer] = np.finfo(np.float64).max
    else:
        old = embed(metric, known)
        for rows in row_blocks(len(old), len(data)):
            nearest = np.minimum(
                nearest, measure(old[rows], slice(None)).min(0)
            )

    # Step 2: pick the farthest candidate again and again, preferring the sets
    # of look-alikes that have no pick yet. A distance of -1 excludes a row.
    alike = batch_samples(data, given)
    _warn_of_second_picks(size, int(alike.max()) + 1)
    is_in_unpicked_set = np.ones(len(data), dtype=np.bool_)
    while len(picks) < size:
        is_eligible = is_in_unpicked_set | ~is_in_unpicked_set.any()
        pick = int(np.where(is_eligible, nearest, -1).argmax())
        picks.append(pick)
        is_in_unpicked_set[alike == alike[pick]] = False
        nearest = np.minimum(
            nearest, measure(points[pick : pick + 1], slice(None))[0]
        )
        nearest[samples == samples[pick]] = -1
    return np.array(picks, np.intp)


def _warn_of_second_picks(n_picks: int, n_sets: int) -> None:
    """Warn if there are more picks than sets of look-alike curves."""
    if n_picks > n_sets:
        warn(
            f"The curves form {n_sets} sets of look-alikes, so the picks "
            f"after the first {n_sets} resemble earlier ones. If the sets are "
            "scans of one sample, keep only the first picks; if not, pass "
            "groups=range(len(X)).",
            DependentRowsWarning,
        )


def _end_of_farthest_pair(
    metric: AnySemimetric, points: Embedded, measure: Measure
) -> int:
    """Return the first of the two curves that are farthest apart.

    `points` holds the curves as `metric` has embedded them, and `measure`
    gives distances to them. Only the outermost curves are searched for the
    pair.
    """
    if isinstance(metric, PrecomputedMetric):
        return int(points.max(axis=1).argmax())
    subset = seeded_subset(len(points), _REFERENCE_CURVES)
    remoteness = measure(points[subset], slice(None)).mean(axis=0)
    outer = np.sort(np.argsort(remoteness)[-_OUTERMOST:])
    among = dense_matrix(
        metric.measure_to(points[outer]), points[outer], len(outer), True
    )
    return int(outer[among.max(axis=1).argmax()])
