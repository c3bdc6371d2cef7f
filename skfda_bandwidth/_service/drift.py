"""A test of whether a batch of curves has moved from the training curves.

One scan of each sample (a physical specimen) is placed in a Euclidean space by
classical scaling of the model's distances, and the two means are compared
there. `drift_rows` chooses the scans, and `drift_recordings` keeps differences
in how the curves were recorded from counting as drift.

See "Testing for drift" in docs/methods.md.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist, squareform
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from typing_extensions import Self

from .._data.completion import CompletionRecords
from .._data.inputs import take_rows
from .._data.tables import holds_curves
from .._dependence.neighbors import numbers_of
from .._ensemble.ensemble import Ensemble
from .._estimators.base import KernelEstimator
from .._fdata.curves import Curves, values_of, with_values
from .._inspection.base import check_fitted_model
from .._models.base import Model
from .._models.partially_linear import PartiallyLinear
from .._numerics.arrays import TIE, Floats, Seed
from .._numerics.two_means import compare_means
from .._outliers.domain import strange_regions
from .._smoothers.embedding import embed
from .._typing import Data, DataLike, Precomputed
from .._validation import check_integer
from ..metrics._foreign import as_semimetric
from .drift_recordings import (
    comparable_pairs,
    were_whole,
    with_gaps_of_batch,
    with_random_gaps,
)
from .drift_rows import ComparedRows, compared_rows

_MOST_RESAMPLES = 20_000
# Above this p-value the largest departure is chance, and has no region.
_SIGNIFICANCE = 0.05
# Eigenvalues below this share of the largest are rounding error.
_LEAST_EIGENVALUE = TIE**1.3
# The error of a map from tiles is noise, which shows in directions that hold
# less than this share of the variance.
_MAP_ERROR_SHARE = 0.1
# This many whole training curves tell their mean as well as a batch does.
_ENOUGH_WHOLE = 20


class _Test(NamedTuple):
    """The two items to which a `DriftResult` unpacks."""

    statistic: float
    pvalue: float


class DriftResult(_Test):
    """A statistic and its p-value, which also tell the size and the place.

    As with SciPy's results, only the first two are items of the tuple.

    Attributes:
        statistic: The largest standardised :math:`T^2`.
        pvalue: Its p-value.
        size: How far the batch's mean has moved, where 1 is the distance
            from the mean that 95% of single training curves stay within. It is
            at most 100, and NaN if the metrics see no difference among those.
        region: Where it has moved most; None if the p-value is over 0.05.
    """

    size: float = np.nan
    region: object = None

    def located(self, size: float, region: object) -> Self:
        """Set the size and the region, and return the result."""
        self.size = size
        self.region = region
        return self

    def __repr__(self) -> str:
        return (
            f"DriftResult(statistic={self.statistic:.3g}, "
            f"pvalue={self.pvalue:.3g}, size={self.size:.2f}, "
            f"region={self.region!r})"
        )


def drift_test(
    model: BaseEstimator,
    X: DataLike,
    *,
    groups: ArrayLike | None = None,
    n_resamples: int = 999,
    random_state: Seed = 0,
) -> DriftResult:
    r"""Test whether a batch has moved, as the model's metrics see curves.

    It compares the batch's mean with that of the training curves by
    Hotelling's :math:`T^2`, with several ridges. What the metrics ignore is
    no drift, and nor are gaps, rounding, another grid, or slow changes such as
    the training rows show in their own order. An adapted model compares the
    batch with its standards. A batch of other samples has moved too, so a
    small p-value asks for reference values, not for a new model.

    Args:
        model: A fitted estimator of this package.
        X: The batch; about 20 samples serve. One scan of each is used, and
            at most 400. Of a mixed frame, the curves and numbers count. A
            single sample has its typicality as the p-value.
        groups: The sample of each row. By default scans are found as in
            :func:`select_samples`.
        n_resamples: The number of random rotations that give the p-value.
        random_state: Seeds them.

    Returns:
        A result that unpacks to ``statistic`` and ``pvalue``. Its ``size``
        is how far the mean has moved beyond chance: near 0 for a clean batch,
        and 1 if as far as the 5% most unusual training curves lie from their
        mean. With a p-value up to 0.05, its ``region`` is the interval of the
        domain, or the column of a frame, that has moved most.

    Examples:
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = NadarayaWatsonRegressor().fit(X[::2], y[::2, 0])
        >>> drift_test(model, X[1::2]).pvalue > 0.05
        True
        >>> batch = X[1::2].copy()
        >>> batch.data_matrix[:, 40:43] += 0.01  # From 931 to 935 nm.
        >>> 933 in drift_test(model, batch).region
        True
    """
    estimator = check_fitted_model(model)
    count = check_integer(n_resamples, "n_resamples", maximum=_MOST_RESAMPLES)
    seed = check_random_state(random_state).randint(np.iinfo(np.int32).max)
    data, gaps = estimator._observe(X)
    if isinstance(data, Precomputed):
        raise ValueError(
            "drift_test needs curves, but the model has precomputed "
            "distances. Fit it with a metric."
        )
    if not numbers_of(data):
        raise ValueError(
            "drift_test needs curves or numbers, but X has only categories."
        )
    # Step 1: take one scan of each sample, of the batch and of training.
    choices = compared_rows(estimator, X, data, groups)

    # Step 2: compare the means, in each way of making the two sides alike.
    moves = [
        compare_means(
            *points,
            gap=estimator.gap_,
            least_alpha=_least_ridge(estimator),
            n_resamples=count,
            # With one seed for all, chance does not pick the largest p-value.
            generator=np.random.RandomState(seed),
        )
        for rows in choices
        for points in _comparable_points(estimator, X, data, gaps, rows)
    ]
    # An intersection-union test: the batch must differ in all of them.
    statistic, pvalue, size = max(moves, key=lambda m: (m.pvalue, -m.size))
    first = choices[0]
    new = take_rows(data, first.batch)
    if len(new) == 1:
        # One curve shows no scatter, which typicality does not need.
        pvalue = float(estimator.typicality(new)[0])

    # Step 3: locate a significant move.
    region = None
    if pvalue <= _SIGNIFICANCE:
        known = take_rows(estimator._source.data, first.training)
        moved = _moved_mean(known, new, len(first.reference))
        region = strange_regions(moved, known)[0]
    return DriftResult(statistic, pvalue).located(size, region)


def _comparable_points(
    estimator: KernelEstimator,
    X: DataLike,
    data: Data,
    gaps: CompletionRecords,
    rows: ComparedRows,
) -> Iterator[list[Floats]]:
    """Yield the points of the reference, the further rows and the batch.

    There is one set for each way of making their recordings alike. `data` is X
    as it was read, and `gaps` tells where it was observed.
    """
    form = estimator._source.form
    known = take_rows(estimator._source.data, rows.training)
    batch = take_rows(data, rows.batch)
    is_whole = were_whole(form, rows.reference)

    def points(squares: Floats) -> list[Floats]:
        cuts = [len(rows.reference), len(known)]
        return np.split(_coordinates(squares), cuts)

    for resampled, new in comparable_pairs(form, X, known, batch):
        old = with_gaps_of_batch(resampled, rows, gaps)
        reference, *others = points(_model_squares(estimator, old, new))
        yield [reference, *others]
        # Where the training curves had gaps is not kept, so the batch cannot
        # be given the same. The whole ones serve, if they are enough.
        if is_whole.sum() < min(_ENOUGH_WHOLE, len(is_whole) / 2):
            # Completion smooths curves, but nearly keeps their mean values.
            yield points(_plain_squares(old, new))
            if gaps:
                # The training curves may have had these very gaps already.
                yield points(_model_squares(estimator, resampled, new))
                yield points(_plain_squares(resampled, new))
            else:
                # What bias it does have, it has in random gaps too.
                gapped = with_random_gaps(form, X, new)
                yield points(_model_squares(estimator, old, gapped))
        elif not is_whole.all():
            yield [reference[is_whole], *others]


def _least_ridge(estimator: KernelEstimator) -> float:
    """Return the share of the variance below which a move is not sought.

    Curves that were completed from a few visits show no variation finer than
    the share that was imputed. Rows that a map from glass tiles has moved all
    share its error, which their scatter does not show.
    """
    completions = estimator._source.form.completions.values()
    imputed = [c.unseen.mean() * bool(c.visits) for c in completions]
    share = float(np.mean(imputed or 0))
    if hasattr(estimator, "standards_") and not len(estimator.standards_):
        return max(share, _MAP_ERROR_SHARE)
    return share


def _coordinates(squares: Floats) -> Floats:
    """Return points with about these squared distances, by classical scaling.

    The result has the shape (rows, dimensions).
    """
    centred = squares - np.mean(squares, axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    variances, vectors = np.linalg.eigh(-centred / 2)
    # Drop the eigenvalues that are rounding error, and the negative ones that
    # a metric has if it is not Euclidean.
    is_kept = variances > _LEAST_EIGENVALUE * variances[-1]
    return np.asarray(vectors[:, is_kept] * np.sqrt(variances[is_kept]))


def _plain_squares(old: Data, new: Data) -> Floats:
    """Return the squared Euclidean distances among the old and the new rows.

    Each coordinate of a curve, and each column of numbers, counts alike.
    """
    columns = []
    for sides in zip(numbers_of(old), numbers_of(new), strict=True):
        values = np.vstack(sides)
        spreads = np.sqrt(values.var(axis=0).sum(axis=0))
        scaled = values / np.where(spreads > 0, spreads, 1)
        columns.append(scaled.reshape(len(values), -1))
    return np.asarray(squareform(pdist(np.hstack(columns), "sqeuclidean")))


def _model_squares(estimator: KernelEstimator, old: Data, new: Data) -> Floats:
    """Return the squared distances under the metrics of all the targets."""
    if isinstance(old, pd.DataFrame) and isinstance(new, pd.DataFrame):
        # Give all rows one category. A batch may well come from one site or
        # one operator, which is no drift.
        old = old.copy()
        new = new.copy()
        for label in old.select_dtypes("category"):
            for frame in old, new:
                frame[label] = old[label].array.take([0] * len(frame))
    models = [fit.main_model for fit in estimator._fits]
    return np.asarray(sum(_squared_distances(m, old, new) for m in models))


def _squared_distances(model: Model, old: Data, new: Data) -> Floats:
    """Return the squared distances among the old and then the new rows.

    Each metric's squares are divided by their mean among the old rows, so that
    it counts with its weight in the model, whatever its units. The linear part
    of a partially linear model counts as one more metric.
    """
    if isinstance(model, Ensemble):
        parts = (w * _squared_distances(m, old, new) for w, m in model.parts)
        return np.asarray(sum(parts))
    if isinstance(model, PartiallyLinear):
        effects = np.vstack([model.linear_part(old), model.linear_part(new)])
        squares = (effects - effects.T) ** 2
        rest = _squared_distances(
            model.inner, model._rest(old), model._rest(new)
        )
    else:
        (metric,) = model.metrics
        sides = embed(metric, old), embed(metric, new)
        measures = [as_semimetric(metric).measure_to(side) for side in sides]
        blocks = [[to(side, slice(None)) for to in measures] for side in sides]
        squares = np.block(blocks) ** 2
        rest = np.zeros_like(squares)
    usual = squares[: len(old), : len(old)].mean()
    return rest + squares / (usual or 1)


def _moved_mean(known: Data, new: Data, n_reference: int) -> Data:
    """Return one row: the mean of `known`, shifted by the batch's move.

    The move is the mean of `new` less that of the first `n_reference` rows of
    `known`. Of a frame, only the curves and the columns of floats are kept.
    """

    def moved(old: Floats, batch: Floats) -> Floats:
        move = batch.mean(axis=0) - old[:n_reference].mean(axis=0)
        return np.asarray(old.mean(axis=0, keepdims=True) + move)

    if not isinstance(known, pd.DataFrame):
        curves = cast(Curves, known)
        values = moved(values_of(curves), values_of(cast(Curves, new)))
        return with_values(curves, values)
    columns: dict[Hashable, Data] = {}
    for label, column in cast(pd.DataFrame, new).items():
        if holds_curves(column):
            own = known[label].array
            columns[label] = _moved_mean(own, column.array, n_reference)
        elif column.dtype.kind == "f":
            columns[label] = moved(known[label].to_numpy(), column.to_numpy())
    return pd.DataFrame(columns)
