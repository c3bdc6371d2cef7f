"""Encode numbers, labels and curves as one numeric response matrix.

Every model averages the rows of this matrix, so regression, classification and
functional responses differ only in how `Response` encodes and decodes them.
"""

import copy
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from skfda import FData
from sklearn.metrics import r2_score
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._fdata.curves import Curves, values_of, with_values
from .._fdata.l2 import l2_coordinates
from .._numerics.arrays import TIE, Floats, Indices, squared_norms
from .._typing import DataLike, Labels
from .._validation import check_finite, check_memory
from .alignment import align, check_covers, check_within, gridded_curves
from .curves import check_not_vanishing, is_bare, read_curves, unwrap_column
from .form import CurveForm
from .headers import quoted
from .scattered import Scattered
from .tables import as_pandas


@dataclass(frozen=True, eq=False)
class Response:
    """The training responses.

    Attributes:
        values: What is averaged, of shape (n, q): numbers, one-hot
            classes, or the values or coefficients of curves.
        is_flat: Whether `y` was a vector.
        template: One response curve, if the responses are curves.
        classes: The labels, if the responses are classes.
        units: The scale of each of several targets, by which its errors are
            divided.
    """

    values: Floats
    is_flat: bool = False
    template: Curves | None = None
    classes: Labels | None = None
    units: Floats | float = 1.0

    @classmethod
    def from_targets(
        cls, y: DataLike | None, n_curves: int, *, allow_missing: bool = False
    ) -> "Response":
        """Read numbers, vectors or curves; only numbers may be missing."""
        y = unwrap_column(_required(y))
        curves = (
            None
            if isinstance(y, pd.DataFrame) or is_bare(y)
            else read_curves(y, "y")
        )
        if isinstance(curves, Scattered):
            curves, _ = CurveForm.read(y, "y")
        if curves is not None:
            values = values_of(curves).reshape(len(curves), -1).copy()
            response = cls(values, template=copy.deepcopy(curves[:1]))
        else:
            numbers = _read_numbers(y, allow_missing)
            response = cls(
                numbers.reshape(len(numbers), -1), is_flat=numbers.ndim == 1
            )
        _check_length(len(response.values), n_curves)
        check_not_vanishing(response.values, "y")
        return response

    @classmethod
    def from_labels(cls, y: DataLike | None, n_curves: int) -> "Response":
        """Read class labels."""
        y = as_pandas(_required(y))
        if isinstance(y, pd.Series | pd.DataFrame):
            # Through a list, so that nullable integers stay integers.
            y = y.to_numpy(dtype=object).tolist()
        if isinstance(y, list | tuple):
            _check_labels(np.array(y, dtype=object))
        labels = column_or_1d(np.asarray(y), warn=True)
        _check_length(len(labels), n_curves)
        _check_labels(labels)
        if labels.dtype == object and not isinstance(labels[0], str):
            labels = np.array(labels.tolist())
        if labels.dtype.kind in "fc":
            check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        check_memory(
            len(codes) * len(classes),
            f"Encoding {len(classes)} classes",
            "Use a regressor if y is a quantity",
        )
        one_hot = codes[:, np.newaxis] == np.arange(len(classes))
        return cls(one_hot.astype(np.float64), classes=classes)

    @classmethod
    def from_any(cls, y: DataLike | None, n_curves: int) -> "Response":
        """Read text and categories as labels, anything else as targets."""
        y = unwrap_column(_required(y))
        is_category = isinstance(getattr(y, "dtype", 0), pd.CategoricalDtype)
        if not isinstance(y, FData) and (
            is_category or any(isinstance(v, str) for v in np.ravel(y)[:1])
        ):
            return cls.from_labels(y, n_curves)
        return cls.from_targets(y, n_curves)

    @property
    def matrix(self) -> Floats:
        """The responses in coordinates where the error is Euclidean."""
        return self.coordinates(self.values)

    @property
    def n_targets(self) -> int:
        """The number of separate quantities; 1 for labels or for curves."""
        is_one = self.classes is not None or self.template is not None
        return 1 if is_one else int(self.values.shape[1])

    def without_units(self) -> "Response":
        """Scale the errors of several targets by their standard deviations."""
        if self.n_targets == 1:
            return self
        spreads = np.std(self.values - self.values[0], axis=0)
        return replace(self, units=np.where(spreads > 0, spreads, 1))

    def subset(self, rows: Indices) -> "Response":
        """Keep the responses of some curves."""
        return replace(self, values=self.values[rows])

    def coordinates(self, values: Floats) -> Floats:
        """Map encoded responses to coordinates where the error is Euclidean.

        `values` has shape (rows, q). Numbers are divided by `units`. For
        curves, Euclidean distances in the result are L2 distances.
        """
        if self.template is None:
            return values / self.units
        return l2_coordinates(with_values(self.template, values))

    def at_points(self, values: Floats) -> Floats:
        """Evaluate encoded curves on a grid; return other values unchanged."""
        if self.template is None:
            return values
        curves = gridded_curves(with_values(self.template, values))
        return curves.data_matrix.reshape(len(values), -1)

    def encode(self, y: DataLike | None, n_rows: int) -> Floats:
        """Return new responses as rows like those of `values`.

        A label that fit did not see has only zeros.
        """
        y = _required(y)
        if self.classes is not None:
            given = Response.from_labels(y, n_rows)
            labels = given.decode_labels(given.values)
            if isinstance(labels[0], str) != isinstance(self.classes[0], str):
                raise ValueError(
                    f"y holds labels such as {quoted(labels[0])}, but the "
                    f"classes are like {quoted(self.classes[0])}. Code y as "
                    "in fit."
                )
            return np.asarray(labels[:, np.newaxis] == self.classes, float)
        if self.template is not None:
            seen = read_curves(y, "y")
            check = (
                check_within if isinstance(seen, Scattered) else check_covers
            )
            check(seen, self.template, "y")
            y = align(seen, self.template, "y")
        return Response.from_targets(y, n_rows, allow_missing=True).values

    def score(self, true: Floats, predicted: Floats, weights: Floats) -> float:
        """Return the accuracy, or the mean R^2 of the targets.

        `true` and `predicted` are encoded as `values` is, with shape (rows,
        q), and `weights` has shape (rows,). A true number that is NaN is
        skipped. For curves the R^2 is in the L2 norm.
        """
        if self.classes is not None:
            hits = true[np.arange(len(true)), _most_probable(predicted)]
            return float(np.average(hits, weights=weights))
        if self.template is not None:
            true = self.coordinates(true)
            fitted = self.coordinates(predicted)
            mean = np.average(true, axis=0, weights=weights)
            errors = weights @ squared_norms(true - fitted)
            spread = weights @ squared_norms(true - mean)
            return float(1 - errors / spread if spread else errors == 0)
        scores = [
            r2_score(a[known], b[known], sample_weight=weights[known])
            for a, b, known in zip(
                true.T, predicted.T, ~np.isnan(true.T), strict=True
            )
            if known.any()
        ]
        return float(np.mean(scores))

    def decode(self, values: Floats) -> Floats | Curves:
        """Return predicted `values` in the form that `y` had."""
        if self.template is not None:
            return with_values(self.template, values)
        return values[:, 0] if self.is_flat else values

    def decode_labels(self, probabilities: Floats) -> Labels:
        """Return the most probable classes; the first, if tied."""
        assert self.classes is not None
        return self.classes[_most_probable(probabilities)]


def _most_probable(probabilities: Floats) -> Indices:
    """Return each row's most probable class; the first, if nearly tied.

    `probabilities` has shape (rows, classes).
    """
    top = probabilities.max(axis=1, keepdims=True)
    is_top = probabilities >= top - TIE
    first_top: Indices = is_top.argmax(axis=1)
    return first_top


def _required(y: DataLike | None) -> DataLike:
    """Return y, or refuse it if it is None."""
    if y is None:
        raise ValueError(
            "This call requires y to be passed, but the target y is None."
        )
    return y


def _check_length(n_responses: int, n_curves: int) -> None:
    if n_responses != n_curves:
        raise ValueError(
            "X and y have inconsistent numbers of samples: X has "
            f"{n_curves} and y has {n_responses}. Pass one response per curve."
            " If X has a column per curve, pass X.T; if it has a row per "
            "observation, use curves_from_long."
        )


def _read_numbers(y: DataLike, allow_missing: bool) -> Floats:
    """Return y as a vector or matrix of floats.

    With `allow_missing`, some of the values, but not all, may be NaN.
    """
    raw = np.asarray(y)
    if raw.ndim not in (1, 2) or raw.size == 0 or raw.dtype.kind in "cmM":
        raise ValueError(
            "y must be a non-empty vector or matrix of real numbers, or "
            f"curves as FData; got {raw.dtype} of shape {raw.shape}."
        )
    try:
        missing = pd.isna(raw) | np.ma.getmask(y)
        numbers = np.where(missing, np.nan, raw.astype(object)).astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"y must hold numbers ({error}). Convert it with "
            "pandas.to_numeric, or use a classifier for labels."
        ) from error
    accepts_nan = allow_missing and not np.isnan(numbers).all()
    check_finite(np.where(accepts_nan & np.isnan(numbers), 0, numbers), "y")
    return numbers


def _check_labels(labels: Labels) -> None:
    """Refuse missing or infinite labels, and text mixed with numbers."""
    missing = np.argwhere(pd.isna(labels))
    if len(missing):
        raise ValueError(
            f"y contains NaN (a missing label) at row {missing[0, 0]}. Drop "
            "that row."
        )
    if labels.dtype.kind == "f":
        check_finite(labels.astype(np.float64), "y")
    if labels.dtype == object:
        is_text = [isinstance(label, str) for label in labels.ravel()]
        if any(is_text) and not all(is_text):
            raise ValueError(
                f"y mixes text with other labels, such as "
                f"{labels.ravel()[is_text.index(False)]!r}. Make them all "
                "text or all numbers."
            )
