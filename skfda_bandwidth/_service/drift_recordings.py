"""Make the training rows and a batch look as if they were recorded alike.

That keeps rounding, another grid and missing points from counting as drift. A
form describes how the training X was laid out, and converts other X to that
layout.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import cast

import numpy as np
import pandas as pd
from scipy.interpolate import make_interp_spline
from skfda import FDataBasis, FDataGrid

from .._data.alignment import align
from .._data.completion import Completion, CompletionRecords
from .._data.covariates import FrameForm
from .._data.form import CurveForm, InputForm
from .._data.headers import whole_run
from .._data.scattered import lacking
from .._data.tables import as_pandas
from .._data.transfer import by_point, movable_curves, with_curves
from .._fdata.curves import Curves, with_values
from .._numerics.arrays import Floats, Indices, Mask
from .._numerics.grids import same_grid
from .._numerics.missing_points import CompletionModel
from .._typing import Data, DataLike
from .drift_rows import ComparedRows

# Each training curve is completed from nine tenths of the others, which is
# nearly what a new curve is completed from.
_FOLDS = 10
# To mimic sparse training curves, a batch curve keeps only this many points.
_VISITS = 5
# This many numbers of decimals are tried. Finer rounding moves no mean.
_DECIMALS = 4
# Single precision leaves a rounded value this share of its last digit off.
_LAST_DIGIT_SLACK = 0.05
# The name by which error messages refer to the caller.
_NAME = "drift_test"


def comparable_pairs(
    form: InputForm, X: DataLike, old: Data, new: Data
) -> Iterator[tuple[Data, Data]]:
    """Yield pairs of training rows and batch, as if they were recorded alike.

    `old` holds the training rows, `new` the batch as read, and X the batch as
    the user gave it. The first pair is rounded to the same decimals.

    Interpolation flattens peaks. So if X came on another grid, the training
    curves go there and back: by straight lines, as if they had been resampled,
    and by a cubic spline, as if they had been measured there.
    """
    yield _rounded_alike(old, new)
    for degree in 1, 3:
        resampled = _change_curves(form, X, old, partial(_resampled, degree))
        if resampled is not old:
            yield resampled, new


def with_gaps_of_batch(
    old: Data, rows: ComparedRows, gaps: CompletionRecords
) -> Data:
    """Hide in training rows the points that a batch lacks, and complete them.

    A completed stretch is smoother than a measured one, which a metric may
    see. Sparse curves are left alone, as both sides are estimated throughout.
    `old` holds the training rows among `rows`, and `gaps` tells where each row
    of the batch was observed.
    """
    curves = movable_curves(old)
    lenders = np.resize(rows.batch, len(old))
    lenders = np.random.default_rng(0).permutation(lenders)
    completed = {}
    for label, completion, seen in gaps:
        if completion.visits or label not in curves:
            continue
        grid = completion.curves.grid_points[0]
        values = by_point(curves[label]).copy()
        for row, lender in enumerate(lenders):
            for j, points in enumerate(seen[lender] or []):
                values[row, lacking(points, grid), j] = np.nan
        completed[label] = _completed_held_out(values, rows, completion)
    return with_curves(old, completed) if completed else old


def _completed_held_out(
    values: Floats, rows: ComparedRows, completion: Completion
) -> Floats:
    """Complete training curves, each by a model without its sample.

    One with it would restore its roughness. `values` has the shape (training
    rows, points, coordinates), with NaN at the points to complete.
    """
    is_missing = np.isnan(values)
    filled = np.where(is_missing, completion.mean, values)
    # A coordinate that is absent altogether keeps the mean, as in a new curve.
    n_missing = is_missing.sum(axis=1)
    has_gap = (n_missing > 0) & (n_missing < values.shape[1])
    for j, model in enumerate(completion.gap_models):
        known = completion.curves.data_matrix[..., j]
        for fold in range(_FOLDS):
            own = np.flatnonzero(has_gap[:, j])[fold::_FOLDS]
            is_own = np.isin(rows.samples, rows.samples[rows.training[own]])
            others = np.setdiff1d(model.prior.rows, np.flatnonzero(is_own))
            if len(own) and len(others):
                prior = model.prior._replace(rows=others)
                held_out = CompletionModel.under(prior, known)
                filled[own, :, j] = held_out.complete(values[own, :, j])
    return filled


def with_random_gaps(form: InputForm, X: DataLike, new: Data) -> Data:
    """Hide points of a whole batch, as the training curves lacked some."""
    return _change_curves(form, X, new, _with_missing_points)


def were_whole(form: InputForm, rows: Indices) -> Mask:
    """Mark which of some training rows had no missing points."""
    unseen = [each.unseen[rows] for each in form.completions.values()]
    return np.equal(sum(unseen, np.zeros(len(rows))), 0)


def _change_curves(
    form: InputForm,
    X: DataLike,
    data: Data,
    change: Callable[[CurveForm, DataLike, FDataGrid], Curves],
) -> Data:
    """Change curves on a 1-D grid, or each such column of a frame.

    `change` also gets their form and their part of X. If it changes nothing,
    the result is `data` itself.
    """
    if isinstance(form, CurveForm):
        if type(data) is FDataGrid and data.dim_domain == 1:
            return change(form, X, data)
        return data
    frame = cast(pd.DataFrame, data)
    for label, own in cast(FrameForm, form).curves.items():
        curves = frame[label].array
        column = cast(pd.DataFrame, as_pandas(X))[label].array
        if (
            changed := _change_curves(own, column, curves, change)
        ) is not curves:
            frame = frame.copy()
            frame[label] = changed
    return frame


def _with_missing_points(
    form: CurveForm, _: DataLike, curves: FDataGrid
) -> Curves:
    """Hide random points of some curves, and complete them as in training.

    The share of such curves is that of the incomplete training curves. Each
    loses half of its points, or all but a few if those curves were sparse.
    """
    if form.completion is None or not form.completion.unseen.any():
        return curves
    values = curves.data_matrix
    n_curves, n_points = values.shape[:2]
    n_hidden = n_points // 2
    if form.completion.visits:
        n_hidden = n_points - _VISITS
    generator = np.random.default_rng(0)
    is_hidden = generator.random(values.shape).argsort(axis=1) < n_hidden
    incomplete_share = np.mean(form.completion.unseen > 0)
    stays_whole = generator.random(n_curves) > incomplete_share
    is_hidden[stays_whole] = False
    incomplete_curves = curves.copy(
        data_matrix=np.where(is_hidden, np.nan, values)
    )
    return form.conform(incomplete_curves, _NAME)


def _rounded_alike(old: Data, new: Data) -> tuple[Data, Data]:
    """Round two sets of curves to the fewer decimals that either has."""
    if type(old) is not FDataGrid or type(new) is not FDataGrid:
        return old, new
    spread = old.data_matrix.std(axis=0).mean()
    # Coarser rounding than a tenth of the spread could hide a real move.
    fewest = int(np.ceil(-np.log10(spread or 1))) + 1
    for decimals in range(fewest, fewest + _DECIMALS):
        if any(
            np.abs(values - values.round()).max() < _LAST_DIGIT_SLACK
            for values in (c.data_matrix * 10.0**decimals for c in (old, new))
        ):
            return (
                with_values(old, old.data_matrix.round(decimals)),
                with_values(new, new.data_matrix.round(decimals)),
            )
    return old, new


def _resampled(
    degree: int, form: CurveForm, X: DataLike, old: FDataGrid
) -> Curves:
    """Take the training curves `old` to X's grid or basis, and back.

    They are interpolated by a spline of this degree. If X has the same grid,
    the result is `old` itself.
    """
    X = form.relabeled(as_pandas(X))
    if isinstance(X, FDataBasis) and degree == 1:
        return form.conform(align(old, X[:1]), _NAME)
    grid = points = old.grid_points[0]
    if isinstance(X, FDataGrid):
        points = np.sort(X.grid_points[0])
    elif isinstance(X, pd.DataFrame) and not form.is_bare:
        # The headers of a wide table may give its grid, as wavelengths do.
        run = whole_run(list(X.columns))
        if run and not run.only_counts and run.name != "dates":
            points = np.sort(run.grid)
    if same_grid(points, grid) or len(grid) <= degree:
        return old
    spline = make_interp_spline(grid, old.data_matrix, degree, axis=1)
    return form.conform(FDataGrid(spline(points), points), _NAME)
