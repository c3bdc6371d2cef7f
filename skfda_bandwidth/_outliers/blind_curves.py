"""Find the training curves whose gaps hide what tells the response.

Such a curve is completed with a band that has nothing to do with its response.
Many of them blur the fit and widen the intervals of whole curves, and make a
new curve with that gap seem as good as any. See "Wrong responses" in
docs/methods.md.
"""

import numpy as np
import pandas as pd
from scipy import stats

from .._dependence.replicates import first_scans
from .._dependence.training import TrainingSet
from .._numerics.arrays import Floats, Mask, squared_norms
from .._typing import MetricLike
from .judge import Judge, quick_metric
from .wrong_responses import can_be_judged, winsorised

# The whole curves must be enough samples for a model of their own.
_FEWEST_WHOLE = 20
# Gaps hide the response if their curves err this many times as much as whole
# ones, and if a constant does not err this many times as much as they do.
_ERROR_RATIO = 2
_SIGNIFICANCE = 0.01


def blind_curves(
    training: TrainingSet, metric: MetricLike, unseen: Floats
) -> Mask:
    """Mark the rows whose gaps leave little to tell the response by.

    `unseen` has the share of each curve that was not observed.
    """
    has_gap = unseen > 0
    none = np.zeros_like(has_gap)
    scans = first_scans(training.rule.samples)
    lacking = scans[has_gap[scans]]
    whole = scans[~has_gap[scans]]
    is_few = len(lacking) == 0 or len(whole) < _FEWEST_WHOLE
    if is_few or not can_be_judged(training):
        return none
    y = training.response.matrix
    judge = Judge(training, quick_metric(metric, len(y)), winsorised(y))

    def errors(predicted: Floats) -> Floats:
        return np.sqrt(squared_norms(y - predicted))

    with_them = errors(judge.predict(y, ~none))
    without = errors(judge.predict(y, ~has_gap))
    of_constant = errors(np.median(y, axis=0))
    tolerated = _ERROR_RATIO * np.median(without[whole])
    limit = max(tolerated, np.median(of_constant[lacking]) / _ERROR_RATIO)
    test = stats.mannwhitneyu(
        with_them[lacking], without[whole], alternative="greater"
    )
    if np.median(with_them[lacking]) <= limit or test.pvalue > _SIGNIFICANCE:
        return none

    # Gaps of another size may be harmless, as a dead pixel is.
    by_size = pd.Series(without).groupby(unseen).transform("median")
    return np.asarray(has_gap & (by_size > tolerated))
