"""Adapt a model to another instrument, by a few standards."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from skfda import FDataGrid
from sklearn.metrics.pairwise import nan_euclidean_distances

from .._data.alignment import align, check_within
from .._data.covariates import Column, FrameForm
from .._data.curves import is_bare, read_curves
from .._data.form import CurveForm, InputForm
from .._data.headers import listed, whole_run
from .._data.recordings import Resampled
from .._data.rows import read_rows
from .._data.tables import as_pandas
from .._dependence.neighbors import as_numbers
from .._dependence.replicates import batch_samples, equal_rows, joined
from .._dependence.training import Source
from .._estimators.hedged import HedgedFit
from .._estimators.target import Correction, TargetFit
from .._fdata.curves import Curves, same_form, values_of, with_values
from .._numerics.arrays import TIE, Floats, Indices
from .._numerics.workers import SERIAL
from .._typing import Data, DataLike, Precomputed
from ..selection._splits import renumbered

# Fewer tell nothing of the error on the new instrument.
_FEWEST_STANDARDS = 3
# A reference value this many training ranges outside that range is a slip.
_FARTHEST = 3
_TINY = float(np.finfo(np.float64).tiny)


class Standards(NamedTuple):
    """Samples that the new instrument measured.

    Attributes:
        form: How it lays out its data.
        data: Its curves or rows.
        paired: The old instrument's of the same samples, if any.
        values: Their responses.
        samples: The sample of each row.
        labels: The user's names of the rows.
    """

    form: InputForm
    data: Data
    paired: Data | None
    values: Floats
    samples: Indices
    labels: pd.Index


def read_standards(
    source: Source,
    X: DataLike,
    y: DataLike | None,
    paired_with: DataLike | None,
    groups: ArrayLike | None,
    read: Callable[[DataLike], tuple[Data, InputForm]],
) -> Standards:
    """Check the arguments of ``adapt``; `read` reads an X on another grid."""
    if isinstance(source.data, Precomputed):
        raise ValueError(
            "adapt needs curves, but the model has precomputed distances. "
            "Fit it with a metric."
        )
    if y is None and paired_with is None:
        raise ValueError(
            "adapt needs the standards' reference values as y, or their "
            "curves from the old instrument as paired_with, or both."
        )
    X = source.form.relabeled(as_pandas(X))
    if _has_another_grid(X, source.form):
        data, form = read(X)
        check_within(cast(Curves, data), cast(Curves, source.data), "X")
    else:
        data, form = source.form.conform(X, "adapt"), source.form
    rows = read_rows(X, len(data), y, groups=groups)
    labels, paired = rows.labels, None
    if paired_with is not None:
        paired = source.form.conform(paired_with, "adapt")
        if len(paired) != len(data):
            raise ValueError(
                f"paired_with has {len(paired)} rows and X has {len(data)}. "
                "Pass the same samples, in the same order."
            )
    samples = batch_samples(data, rows)
    if samples.max() + 1 < _FEWEST_STANDARDS:
        raise ValueError(
            f"X holds {samples.max() + 1} sample(s). Pass at least "
            f"{_FEWEST_STANDARDS} standards, and better ten; groups says "
            "which rows are one sample."
        )
    values = np.empty((len(data), 0))
    if y is not None:
        values = source.new_responses(rows.y, len(data))
        _check_responses(source, values, labels)
    return Standards(form, data, paired, values, samples, labels)


def with_standards(
    source: Source, standards: Standards, groups: Indices, wrong: Indices
) -> list[Source]:
    """Return the rows but the `wrong`, and the standards: shifted, and not.

    The shift is that from the standards' partners to them. Without paired
    curves, the partner is the mean training curve of the nearest response.
    """
    response, values, n = source.response, standards.values, len(source.data)
    if response.classes is not None:
        values = np.eye(values.shape[1])[values.argmax(axis=1)]
    weights = source.weights * ~np.isin(np.arange(n), wrong)
    y, new = map(response.coordinates, (response.values, values))
    gaps = nan_euclidean_distances(
        *((v - np.nanmean(y, 0)) / _spreads(y) for v in (new, y))
    )
    gaps = np.where((weights > 0) & ~np.isnan(gaps), gaps, np.inf)
    is_match = gaps <= gaps.min(axis=1, keepdims=True) + TIE**0.5
    shares = is_match / is_match.sum(axis=1, keepdims=True)

    # A sample that is among the training rows is held out with them.
    own = n + standards.samples
    if standards.paired is None:
        is_same = (shares == 1) & (gaps < TIE**0.5)
    else:
        codes = equal_rows(
            np.vstack([as_numbers(source.data), as_numbers(standards.paired)])
        )
        is_same = codes[n:, np.newaxis] == codes[:n]
    twins = np.where(is_same.any(axis=1), is_same.argmax(axis=1), own)
    groups = joined(
        renumbered(np.append(groups, own)),
        renumbered(np.append(np.arange(n), twins)),
    )

    labels = source.labels.append(standards.labels)
    both = source._replace(
        response=replace(
            response, values=np.vstack([response.values, values])
        ),
        weights=np.append(weights, shares @ weights),
        groups=groups,
        labels=pd.RangeIndex(len(labels))
        if isinstance(source.labels, pd.RangeIndex)
        else labels,
    )
    ways = (_joined_data(source, standards, s) for s in (shares, None))
    return [both._replace(data=data, form=form) for data, form in ways]


def _joined_data(
    source: Source, standards: Standards, shares: Floats | None
) -> tuple[Data, InputForm]:
    old, new, paired, form = (
        source.data,
        standards.data,
        standards.paired,
        standards.form,
    )
    if isinstance(form, CurveForm):
        return _joined_curves(
            form,
            cast(Curves, old),
            cast(Curves, new),
            cast(Curves | None, paired),
            shares,
        )
    assert (
        isinstance(form, FrameForm)
        and isinstance(old, pd.DataFrame)
        and isinstance(new, pd.DataFrame)
    )
    columns: dict[Hashable, Column] = {}
    forms = {}
    for label, column in old.items():
        if label in form.curves:
            partner = (
                None
                if paired is None
                else cast(pd.DataFrame, paired)[label].array
            )
            columns[label], forms[label] = _joined_curves(
                form.curves[label],
                column.array,
                new[label].array,
                partner,
                shares,
            )
        elif label in form.levels:
            levels = list(dict.fromkeys([*column.cat.categories, *new[label]]))
            columns[label] = pd.Categorical(
                [*column, *new[label]], levels, column.cat.ordered
            )
        else:
            columns[label] = np.append(column, new[label])
    seen = {
        k: list(dict.fromkeys([*v, *new[k]])) for k, v in form.levels.items()
    }
    return pd.DataFrame(columns), replace(form, curves=forms, levels=seen)


def _joined_curves(
    form: CurveForm,
    old: Curves,
    new: Curves,
    paired: Curves | None,
    shares: Floats | None,
) -> tuple[Curves, CurveForm]:
    known, values = values_of(align(old, form.like)), values_of(new)
    # Series of any length have no one shift.
    if shares is not None and not isinstance(old, Resampled):
        partners = (
            np.tensordot(shares, known, 1)
            if paired is None
            else values_of(align(paired, form.like))
        )
        known = known + _typical(values - partners)
    both = curves = with_values(form.like, np.vstack([known, values]))
    if isinstance(old, Resampled):
        both = Resampled.of(
            cast(FDataGrid, curves), old.series + cast(Resampled, new).series
        )
    if (completion := form.completion) is not None:
        unseen = np.append(
            completion.unseen
            if len(completion.unseen) == len(known)
            else np.zeros(len(known)),
            np.zeros(len(values)),
        )
        completion = replace(
            completion, curves=cast(FDataGrid, curves), unseen=unseen
        )
    return both, replace(form, completion=completion)


def _typical(differences: Floats) -> Floats:
    """Return their mean, but for any five times as far out as is usual."""
    moved = (differences - np.median(differences, axis=0)).reshape(
        len(differences), -1
    )
    sizes = np.linalg.norm(moved, axis=1)
    return np.asarray(differences[sizes <= 5 * np.median(sizes)].mean(axis=0))


def _spreads(y: Floats) -> Floats:
    spreads = np.nanstd(y, axis=0)
    return np.where(spreads > 0, spreads, 1)


def _has_another_grid(X: DataLike, form: InputForm) -> bool:
    if (
        not isinstance(form, CurveForm)
        or form.is_bare
        or form.as_series
        or is_bare(X)
    ):
        return False
    if isinstance(X, pd.DataFrame) and not (
        (run := whole_run(list(X.columns))) and not run.only_counts
    ):
        return False
    given = read_curves(X)
    return (
        isinstance(given, FDataGrid)
        and isinstance(form.like, FDataGrid)
        and not same_form(given, form.like)
    )


def _check_responses(source: Source, values: Floats, labels: pd.Index) -> None:
    y = source.response.values
    if source.response.classes is not None:
        is_wrong, fault = ~values.any(axis=1), "a class that fit did not see"
    else:
        low, high = np.nanmin(y), np.nanmax(y)
        if source.response.template is None:
            low, high = np.nanmin(y, axis=0), np.nanmax(y, axis=0)
        is_far = np.maximum(low - values, values - high) > _FARTHEST * (
            high - low
        )
        is_wrong = is_far.any(axis=1) | np.isnan(values).all(axis=1)
        fault = "no value, or one far from all training responses,"
    if is_wrong.any():
        raise ValueError(
            f"y has {fault} for the standards {listed(labels[is_wrong])}. "
            "Check them and their units, or leave them out."
        )


def are_familiar(
    standards: Standards, source: Source, fits: list[TargetFit]
) -> bool:
    """Whether most standards lie within the domain as they are."""
    if standards.form is not source.form:
        return False
    found = [fit.assess(standards.data, SERIAL.muted) for fit in fits]
    doubts = [each.novelty.doubt for each in found]
    return bool(np.median(doubts) < 1)


def best_adapted(
    tried: list[tuple[Source, list[TargetFit]]], n_old: int, is_measured: bool
) -> tuple[Source, list[TargetFit]]:
    """Return the fits that err least on the standards, with their corrections.

    Args:
        tried: Data whose standards follow `n_old` rows, and their fits.
        n_old: The number of training rows.
        is_measured: Whether the standards' responses are. If not, they show
            only the error of the transfer, which adds to the model's own.
    """
    # A product, so that the units of several targets do not matter.
    losses = [
        sum(
            np.log(
                np.hypot.reduce(
                    _errors(f, _standards(f, n_old)), initial=_TINY
                )
            )
            for f in fits
        )
        for _, fits in tried
    ]
    source, fits = tried[int(np.argmin(losses))]
    return source, [_corrected(fit, n_old, is_measured) for fit in fits]


def _corrected(fit: TargetFit, n_old: int, is_measured: bool) -> TargetFit:
    if len(rows := _standards(fit, n_old)) == 0:
        return fit
    own, usual = _errors(fit, rows), _errors(fit, fit.training.scored)
    k = max(len(np.unique(fit.training.rule.groups[rows])), 2)
    needed, given = (np.sqrt(np.square(each).mean()) for each in (own, usual))
    if fit.training.response.classes is None:  # Half a 90% interval.
        needed, given = (
            needed * stats.t.ppf(0.95, k - 1),
            np.quantile(usual, 0.9),
        )
    # Each standard had a part in the shift, and hides that share of it.
    optimism = k / (k - 1)
    ratio = optimism * needed / max(given, TIE * needed, _TINY)
    strangeness = optimism * np.quantile(fit.own_strangeness(rows), 0.9)
    correction = Correction(
        float(max(ratio, 1) if is_measured else np.hypot(ratio, 1)),
        float(max(strangeness / fit.scatter.usual, 1)),
    )
    if isinstance(fit, HedgedFit):
        fit = replace(fit, lenient=_corrected(fit.lenient, n_old, is_measured))
    return replace(fit, correction=correction)


def _standards(fit: TargetFit, n_old: int) -> Indices:
    places = np.unique(fit.training.representatives[n_old:])
    return np.asarray(places[places >= 0])


def _errors(fit: TargetFit, rows: Indices) -> Floats:
    response = fit.training.response
    if len(rows) == 0:
        return np.zeros(0)
    residuals = response.values[rows] - fit.held_out_at(rows, SERIAL)
    return np.asarray(np.linalg.norm(response.coordinates(residuals), axis=1))
