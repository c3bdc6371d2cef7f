"""Find the training rows that seem wrong, in X or in y."""

import numpy as np

from .._dependence.training import TrainingSet
from .._numerics.arrays import Floats, Mask
from .._typing import MetricLike
from .blind_curves import blind_curves
from .wrong_curves import wrong_curves
from .wrong_responses import may_be_wrong, wrong_responses


class GrossErrorWarning(UserWarning):
    """Some training rows look like mistakes, such as a slipped decimal point.

    The estimator's ``gross_errors_`` holds their positions.

    Examples:
        >>> import warnings
        >>> from skfda_bandwidth import LocalLinearRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> y[7] *= 100
        >>> with warnings.catch_warnings():
        ...     warnings.simplefilter("ignore", GrossErrorWarning)
        ...     LocalLinearRegressor().fit(X, y[:, 0]).gross_errors_
        array([7])
    """


def wrong_rows(
    training: TrainingSet,
    metric: MetricLike,
    unseen: Floats | None = None,
    held_out: Floats | None = None,
) -> Mask:
    """Mark the rows with a wrong curve, and among the rest a wrong response.

    If `unseen` gives the share of each curve that was not observed, a curve
    also counts as wrong if its gap hides the response.

    `held_out` has the held-out predictions of the rows `training.scored` by a
    model that keeps every row. If they show no large error, the responses are
    not examined further.
    """
    is_wrong = wrong_curves(training.data, training.response, training.rule)
    if unseen is not None:
        sound = training.subset(np.flatnonzero(~is_wrong))
        is_wrong[~is_wrong] = blind_curves(sound, metric, unseen[~is_wrong])
    if held_out is None or may_be_wrong(training, held_out):
        sound = training.subset(np.flatnonzero(~is_wrong))
        is_wrong[~is_wrong] = wrong_responses(sound, metric)
    return is_wrong
