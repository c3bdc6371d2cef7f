"""Check the standards' reference values, and how well a transfer went.

The *standards* are the k samples that a new instrument measured, and *paired*
curves are theirs on the old one. In shapes, q counts the columns of the
encoded response. See "Adapting a model" in docs/methods.md.
"""

import numpy as np
from scipy import stats

from .._data.headers import quoted
from .._dependence.training import Source
from .._numerics.arrays import TIE, Floats, Mask
from .._validation import warn
from .adapted_fit import AdaptedFit
from .standards import FEWEST_STANDARDS
from .target_fit import TargetFit

# With fewer standards, most of them may agree by chance.
FEWEST_TO_JUDGE = 6
# A reference value is an outlier if its residual exceeds both this many
# standard errors, and this share of the standard deviation of y.
_OUTLIER_ERRORS = 4
_OUTLIER_SPREADS = 0.5
# A line is ignored if its residual scale is over this many times the least.
_MOST_SCALE_RATIO = 2
# Standards with under this share of the training values' spread get a warning.
# Values in a unit ten times too large have a share of about 0.1.
_LEAST_SPREAD = 0.2
# So many misses of the standards' classes are at most this likely by chance.
_LABEL_SIGNIFICANCE = 0.01
# An adaptation is poor if its error is this many times the old model's. Half
# this ratio is enough if it also predicts no better than a constant.
_POOR_ERROR_RATIO = 3


def outlying_values(
    observed: Floats, predictions: list[Floats], error: float, spread: float
) -> Mask:
    """Mark the reference values far off the line that the others follow.

    The values are regressed on each set of predictions by the robust Theil-Sen
    estimator. An outlier is far from every line that fits well.

    Args:
        observed: One target's values, of shape (k,); NaN where there is none.
        predictions: Several predictions of them by the old model, each (k,).
        error: The old model's root mean squared error on its own instrument.
        spread: The standard deviation of the training responses.
    """
    is_outlying = np.zeros(len(observed), dtype=np.bool_)
    is_known = ~np.isnan(observed)
    y = observed[is_known]
    residuals = []
    for prediction in predictions:
        predicted = prediction[is_known]
        if len(y) >= FEWEST_TO_JUDGE and np.ptp(predicted) > 0:
            line = stats.theilslopes(y, predicted, method="joint")
            residuals.append(abs(y - line.intercept - line.slope * predicted))
    if residuals:
        medians = np.median(residuals, axis=1, keepdims=True)
        # The median absolute residual, scaled to a normal standard deviation.
        scales = (medians / stats.norm.ppf(0.75)).clip(error)
        limits = (_OUTLIER_ERRORS * scales).clip(_OUTLIER_SPREADS * spread)
        is_off = residuals > limits
        is_good_line = scales <= _MOST_SCALE_RATIO * scales.min()
        is_outlying[is_known] = is_off.all(axis=0, where=is_good_line)
    return is_outlying


def warn_of_wrong_scale(
    name: object,
    observed: Floats,
    training: Floats,
    paired_predictions: Floats | None,
    error: float,
) -> None:
    """Warn if one target's reference values seem to be in other units.

    The signs are a spread far below that of the training values, a median
    outside their range, or a large median difference from the predictions of
    the paired curves.

    Args:
        name: The target, or None.
        observed: The standards' values, of shape (k,); NaN for none.
        training: The training values, which may also hold NaN.
        paired_predictions: The old model's for any paired curves, as (k,).
        error: The old model's root mean squared error on its own instrument.
    """
    is_known = ~np.isnan(observed)
    if is_known.sum() < FEWEST_STANDARDS:
        return
    y = observed[is_known]
    spread = stats.iqr(training, nan_policy="omit", scale="normal")
    of_target = "" if name is None else f" of {quoted(name)}"
    values = "The standards' values" + of_target
    low, high = np.nanmin(training), np.nanmax(training)
    is_narrow = y.std(ddof=1) < _LEAST_SPREAD * spread
    if is_narrow or not low <= np.median(y) <= high:
        warn(
            f"{values} run from {y.min():.3g} to {y.max():.3g}, and the "
            f"training values from {low:.3g} to {high:.3g}. Check their "
            "units, or take standards that span the responses."
        )
    elif paired_predictions is not None:
        usual = np.median(np.abs(y - paired_predictions[is_known]))
        if usual > max(_OUTLIER_ERRORS * error, _OUTLIER_SPREADS * spread):
            warn(
                f"{values} differ by about {usual:.3g} from what the model "
                f"predicts for paired_with, although it errs by {error:.3g}. "
                "Check the units of y, and that y, X and paired_with are in "
                "the same order."
            )


def warn_of_wrong_labels(
    observed: Floats, paired_predictions: Floats, fit: TargetFit
) -> None:
    """Warn if the standards' classes contradict those of the paired curves.

    Args:
        observed: The standards' classes, one-hot, of shape (k, q).
        paired_predictions: The old model's probabilities, of the same shape.
        fit: The old model's fit.
    """
    size = len(observed)
    missed = np.sum(observed.argmax(1) != paired_predictions.argmax(1))
    truth = fit.training.response.values[fit.training.scored]
    at_home = np.mean(truth.argmax(1) != fit.held_out.argmax(1))
    # Allow for one further miss, as standards are often picked as extremes.
    rate = min(at_home + 1 / size, 1)
    if stats.binom.sf(missed - 1, size, rate) < _LABEL_SIGNIFICANCE:
        warn(
            f"The classes of {missed} of the {size} standards differ from "
            "what the model predicts for paired_with. Check them, and that y, "
            "X and paired_with are in the same order."
        )


def target_names(source: Source) -> list[object]:
    """Return the targets' names for messages; [None] for a single one."""
    size = source.response.n_targets
    return [None] if size == 1 else list(source.names or range(size))


def _root_mean_squares(fit: TargetFit, residuals: Floats) -> Floats:
    """Return the root mean square of (rows, q) residuals, by target.

    Classes, or a response curve, count as one target: the residual's norm.
    """
    response = fit.training.response
    if response.n_targets > 1:
        by_column: Floats = np.sqrt(np.square(residuals).mean(axis=0))
        return by_column
    squares = np.square(response.coordinates(residuals))
    return np.sqrt([squares.sum(axis=1).mean()])


def old_model_errors(fits: list[TargetFit]) -> Floats:
    """Return the root mean squared held-out error of each target."""
    errors = []
    for fit in fits:
        observed = fit.training.response.values[fit.training.scored]
        factor = fit.error_factor if isinstance(fit, AdaptedFit) else 1
        errors.append(
            factor * _root_mean_squares(fit, fit.held_out - observed)
        )
    return np.concatenate(errors)


def warn_of_a_poor_transfer(
    source: Source, fits: list[AdaptedFit], old_errors: Floats
) -> None:
    """Warn if the standards' held-out errors far exceed the old model's.

    `old_errors` has the old model's root mean squared error for each target.
    """
    errors = []
    spreads = []
    parts = np.hsplit(source.response.values, len(fits))
    for fit, observed in zip(fits, parts, strict=True):
        residuals = fit.predicted - observed[fit.standards]
        residuals = residuals[~np.isnan(residuals).any(axis=1)]
        if len(residuals) == 0:
            residuals = np.zeros((1, observed.shape[1]))
        y = fit.training.response.values
        errors += _root_mean_squares(fit, residuals).tolist()
        spreads += _root_mean_squares(fit, y - y.mean(axis=0)).tolist()
    if source.response.classes is not None:
        # Allow for one misclassified standard, which may be chance.
        old_errors = np.hypot(old_errors, len(fits[0].standards) ** -0.5)
    for name, error, usual, spread in zip(
        target_names(source), errors, old_errors, spreads, strict=True
    ):
        limit = np.clip(
            spread, _POOR_ERROR_RATIO / 2 * usual, _POOR_ERROR_RATIO * usual
        )
        # The second bound keeps rounding errors from raising the warning.
        if error > max(limit, TIE**0.5 * spread):
            of = "" if name is None else f" of {quoted(name)}"
            warn(
                f"The transfer{of} is much worse than the model at home: the "
                f"held-out standards err by {error:.3g}, and its own rows by "
                f"{usual:.3g}. Check the standards' values and their order, "
                "measure more of them, or calibrate anew."
            )
