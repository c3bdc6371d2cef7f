"""Find the training curves whose gaps hide what tells the response.

Such a curve is completed with a band that has nothing to do with its response.
Many of them blur the fit and widen the intervals of whole curves, and make a
new curve with that gap seem as good as any. See "Wrong responses" in
docs/methods.md.
"""

import numpy as np
from scipy import stats

from .._dependence.replicates import first_scans
from .._dependence.training import TrainingSet
from .._numerics.arrays import Floats, Mask, squared_norms
from .._typing import MetricLike
from .judge import Judge, quick_metric
from .wrong_responses import can_be_judged, winsorised

# The whole curves must be enough samples for a model of their own.
_FEWEST_WHOLE = 20
# Gaps hide the response if they multiply the median error by this. Up to
# there, the rows still tell enough to be worth keeping.
_ERROR_RATIO = 2
_SIGNIFICANCE = 0.01


def blind_curves(
    training: TrainingSet, metric: MetricLike, has_gap: Mask
) -> Mask:
    """Mark the rows in `has_gap` if their gaps hide the response; or none."""
    none = np.zeros_like(has_gap)
    scans = first_scans(training.rule.samples)
    lacking = scans[has_gap[scans]]
    whole = scans[~has_gap[scans]]
    is_few = len(lacking) == 0 or len(whole) < _FEWEST_WHOLE
    if is_few or not can_be_judged(training):
        return none
    y = training.response.matrix
    judge = Judge(training, quick_metric(metric, len(y)), winsorised(y))

    def errors(is_kept: Mask) -> Floats:
        return np.sqrt(squared_norms(y - judge.predict(y, is_kept)))

    with_them = errors(~none)
    without = errors(~has_gap)
    usual = np.median(with_them[lacking])
    test = stats.mannwhitneyu(
        with_them[lacking], without[whole], alternative="greater"
    )
    is_worse = usual > _ERROR_RATIO * np.median(without[whole])
    if not (is_worse and test.pvalue < _SIGNIFICANCE):
        return none

    # What is left of these curves may still tell much, as when they lack a
    # band because it saturated the detector. They are then kept, unless all
    # rows together are predicted better without them.
    deviations = np.sqrt(squared_norms(y - np.median(y, axis=0)))
    tell_much = _ERROR_RATIO * usual < np.median(deviations[lacking])
    are_needed = tell_much and without[scans].sum() > with_them[scans].sum()
    return none if are_needed else has_gap
