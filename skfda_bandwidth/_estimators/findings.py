"""The warnings by which the estimators say what is amiss."""

import pandas as pd

from .._data.headers import listed, quoted
from .._data.rows import row_labels
from .._dependence.training import Source
from .._numerics.arrays import Mask
from .._outliers.domain import OutOfDomainWarning
from .._outliers.wrong_curves import GrossErrorWarning
from .._typing import DataLike
from .._validation import warn
from .target import TargetFit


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
    if weak := [
        quoted(k)
        for k, f in zip(names, fits, strict=False)
        if f.has_no_skill()
    ]:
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


def warn_of_gross_errors(rows: pd.Index, drops: bool) -> None:
    """Name the training rows that seem wrong."""
    if len(rows):
        fate = (
            "They were set aside; to keep them, pass drop_gross_errors=False"
            if drops
            else "This estimator keeps them"
        )
        warn(
            f"The training rows {listed(rows)} seem to have a wrong value in "
            f"X or y. {fate}. Check them in diagnose(); gross_errors_ has "
            "their positions.",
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
