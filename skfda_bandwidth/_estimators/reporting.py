"""The estimators' warnings, and their tables with a row for each curve."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._data.headers import listed, quoted
from .._data.rows import row_labels
from .._dependence.training import Source
from .._fdata.curves import Curves
from .._numerics.arrays import Indices, Mask
from .._outliers.domain import OutOfDomainWarning
from .._outliers.gross_errors import GrossErrorWarning
from .._typing import DataLike
from .._validation import warn
from .adapted_fit import AdaptedFit
from .target_fit import Review, TargetFit, joint_scatter

Columns: TypeAlias = Mapping[str, NDArray[np.generic] | Curves]

OUT_OF_DOMAIN = "unlike the training curves"
NO_CLASS = "none of these"
# A label is suspect if another class is this many times as probable.
_SUSPECT_ODDS = 20


class NoSkillWarning(UserWarning):
    """The model predicts held-out rows no better than a constant does.

    Examples:
        >>> import warnings
        >>> import numpy as np
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> noise = np.random.default_rng(0).normal(size=(50, 20))
        >>> with warnings.catch_warnings(record=True) as caught:
        ...     warnings.simplefilter("always")
        ...     model = NadarayaWatsonRegressor().fit(noise[1:], noise[:-1, 0])
        >>> caught[0].category is NoSkillWarning
        True
    """


def warn_of_no_skill(source: Source, fits: list[TargetFit]) -> None:
    """Name the targets that are predicted no better than by a constant."""
    names = source.names or range(len(fits))
    weak = [
        quoted(name)
        for name, fit in zip(names, fits, strict=False)
        if fit.has_no_skill()
    ]
    if weak:
        of = f" of {', '.join(weak)}" if len(fits) > 1 else ""
        constant = (
            "mean" if source.response.classes is None else "class shares"
        )
        warn(
            f"The held-out error{of} is no better than that of the "
            f"{constant}, so the predictions tell nothing of a curve. "
            "Check that X and y are in the same order, or try another "
            "metric or more curves.",
            NoSkillWarning,
        )


def warn_of_gross_errors(source: Source, rows: Indices, drops: bool) -> None:
    """Name the training rows that seem wrong."""
    if len(rows):
        fate = (
            "They were set aside; to keep them, pass drop_gross_errors=False"
            if drops
            else "This estimator keeps them"
        )
        gap = ", or a gap that hides y" if source.unseen[rows].any() else ""
        warn(
            f"The training rows {listed(source.labels[rows])} seem to have a "
            f"wrong value in X or y{gap}. {fate}. Check them in diagnose(); "
            "gross_errors_ has their positions.",
            GrossErrorWarning,
        )


def warn_of_strange_curves(X: DataLike, is_strange: Mask) -> None:
    """Name the new curves that are out of domain."""
    if is_strange.any():
        rows = row_labels(X, X, len(is_strange))[is_strange]
        warn(
            f"{len(rows)} of {len(is_strange)} curves are unlike all the "
            f"training curves: the rows {listed(rows)}. Do not act on their "
            "predictions. Check their units and how they were measured, or "
            "add such curves to the training data.",
            OutOfDomainWarning,
        )


class TargetTable(pd.DataFrame):  # type: ignore[misc]
    """A table with two levels of columns, which ``query`` can filter.

    pandas cannot name a column such as ``("status", "")`` in an expression.
    Here its first level does.
    """

    @property
    def _constructor(self) -> type["TargetTable"]:
        return TargetTable

    def eval(self, expr: str, **options: object) -> object:
        """Evaluate an expression, as :meth:`pandas.DataFrame.eval` does."""
        shared = {
            key[0]: self[key]
            for key in self.columns
            if isinstance(key, tuple) and key[1:] == ("",)
        }
        given = cast(Iterable[object], options.get("resolvers", ()))
        options["resolvers"] = (*given, shared)
        # A name with @ is looked up in the caller, now one call further up.
        options["level"] = cast(int, options.get("level", 0)) + 1
        return super().eval(expr, **options)


def row_table(
    source: Source, by_target: Columns, by_row: Columns
) -> pd.DataFrame:
    """Join columns into a table, with a row for each curve or sample.

    Args:
        source: The training data, which name the targets.
        by_target: Columns with a value for each target, as (rows, targets).
            With several targets, these become a second level of columns.
        by_row: Columns with one value for each row, whose second level is "".
    """
    if source.response.n_targets == 1:
        flat = {
            k: v.ravel() if isinstance(v, np.ndarray) else v
            for k, v in by_target.items()
        }
        return pd.DataFrame({**flat, **by_row})
    parts = {
        k: pd.DataFrame(v, columns=source.names) for k, v in by_target.items()
    }
    parts |= {k: pd.DataFrame({"": v}) for k, v in by_row.items()}
    return TargetTable(pd.concat(parts, axis=1))


def of_target(table: pd.DataFrame, target: Hashable = None) -> pd.DataFrame:
    """Return one target's columns of a `row_table`; by default the first."""
    if table.columns.nlevels == 1:
        return table
    names = list(table["observed"])
    if target is not None and target not in names:
        raise ValueError(f"target must be one of {names}, got {target!r}.")
    own = table.columns.get_level_values(1).isin(
        [names[0] if target is None else target, ""]
    )
    return table.loc[:, own].droplevel(1, axis=1)


def diagnosis(
    source: Source, fits: list[TargetFit], reviews: list[Review]
) -> pd.DataFrame:
    """Return the table of ``diagnose``, with a row for each training row.

    It has the observed and the held-out predicted response, their residual,
    the row's typicality (a conformal p-value of its curve), and whether its
    response is suspect. `reviews` has each fit's results for those rows.
    """
    response = source.response
    predicted = np.hstack([r.predicted for r in reviews])
    observed = response.values.copy()
    if isinstance(first := fits[0], AdaptedFit) and not first.is_measured:
        observed[first.standards] = np.nan  # The old model predicted those.
    columns: Columns
    suspect = np.any([r.suspects for r in reviews], axis=0)
    if response.classes is not None:
        label_probability = (predicted * observed).sum(axis=1)
        suspect |= _SUSPECT_ODDS * label_probability < predicted.max(axis=1)
        labels = response.decode_labels(observed)
        if (is_unknown := np.isnan(label_probability)).any():
            labels = np.where(is_unknown, np.array(None), labels)
        columns = {
            "observed": labels,
            "predicted": response.decode_labels(predicted),
            "residual": 1 - label_probability,
        }
    elif response.template is not None:
        errors = response.coordinates(response.values - predicted)
        errors[np.isnan(observed).any(axis=1)] = np.nan
        columns = {
            "observed": response.decode(observed),
            "predicted": response.decode(predicted),
            "residual": np.linalg.norm(errors, axis=1),
        }
    else:
        columns = {
            "observed": observed,
            "predicted": predicted,
            "residual": observed - predicted,
        }
    typicality = reviews[0].typicality
    if len(fits) > 1:
        largest = np.max([fit.row_strangeness for fit in fits], axis=0)
        typicality = joint_scatter(fits).p_values(largest, extra=0)
    flags = {"typicality": typicality, "suspect": suspect}
    return row_table(source, columns, flags).set_axis(source.labels)
