"""Join the predictions of a sample's scans into one.

A *sample* is a physical specimen, and its *scans* are the rows that measure
it. See "Typicality and scans" in docs/methods.md.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._data.rows import matched, read_rows, row_labels
from .._numerics.arrays import Floats, Indices, Mask
from .._typing import DataLike
from .target_fit import Assessment, TargetFit

# The training rows' variance between scans counts up to this many times a new
# sample's own. Scans that agree over three times better were not repeated in
# the same way, and averaging them gains less.
_MOST_VARIANCE_RATIO = 3**2


class Samples(NamedTuple):
    """Which rows of a batch are scans of one sample.

    Attributes:
        labels: The user's name of each sample.
        codes: The number of each scan's sample.
        is_used: Whether each scan counts in its sample's prediction.
    """

    labels: pd.Index
    codes: Indices
    is_used: Mask

    @classmethod
    def read(
        cls, X: DataLike, groups: ArrayLike | None, is_out: Mask
    ) -> "Samples":
        """Read the groups; without any, each row is a sample.

        A scan that `is_out` of domain is left out, if its sample has another.
        """
        n = len(is_out)
        codes = read_rows(X, n, groups=groups).groups
        if codes is None:
            return cls(row_labels(X, X, n), np.arange(n), np.ones(n, np.bool_))
        first = np.unique(codes, return_index=True)[1]
        has_good = np.bincount(codes, ~is_out) > 0
        labels = _as_index(matched(X, groups, "groups"))
        return cls(labels[first], codes, ~is_out | ~has_good[codes])

    @property
    def sizes(self) -> Floats:
        """The number of scans in use, by sample."""
        return np.bincount(self.codes, self.is_used).astype(np.float64)

    def mean(self, values: Floats) -> Floats:
        """Average (scans, ...) values over those in use, to (samples, ...)."""
        totals = np.zeros((len(self.labels), *values.shape[1:]))
        np.add.at(totals, self.codes[self.is_used], values[self.is_used])
        means: Floats = (totals.T / self.sizes).T
        return means

    def any(self, marks: Mask) -> Mask:
        """Mark the samples in which a scan in use is marked."""
        return self.mean(marks.astype(np.float64)) > 0

    def highest(self, values: Floats) -> Indices:
        """Return the row of each sample's highest value, in use or not."""
        return np.asarray(pd.Series(values).groupby(self.codes).idxmax())

    def p_values(self, of_scans: Floats) -> Floats:
        """Combine a p-value for each scan into one for each sample.

        The result is the lesser of their mean, which detects what the scans
        have in common, and Bonferroni's bound, which detects one faulty scan.
        """
        least = of_scans[self.highest(-of_scans)]
        return np.minimum(self.mean(of_scans), np.bincount(self.codes) * least)


def averaged(
    fit: TargetFit, found: Assessment, samples: Samples
) -> Assessment:
    """Give each scan its sample's mean prediction, and that mean's error.

    Averaging k scans leaves 1 / k of the variance between scans, which is
    estimated from the replicates among the training rows. Without any, the
    error stays that of one scan. It grows for a sample whose scans disagree by
    more than that error explains. The result still has a row for each scan.
    """
    if len(samples.labels) == len(samples.codes):
        return found
    response = fit.training.response
    values = samples.mean(found.values)[samples.codes]
    if response.classes is not None:
        return found._replace(values=values)

    # Step 1: the unbiased variance of the predictions within each sample.
    sizes = samples.sizes[samples.codes, np.newaxis]
    squares = samples.mean(response.at_points(found.values - values) ** 2)
    variances = squares[samples.codes] * sizes / (sizes - 1).clip(1)

    # Step 2: the share of the squared error that is due to the scan.
    shares = np.minimum(
        fit.relative(_scan_variance(fit)[np.newaxis]).clip(max=1),
        _MOST_VARIANCE_RATIO * fit.relative(variances),
    )

    # Step 3: averaging removes 1 - 1 / k of that share. It does not remove the
    # further error of an adapted model, which `spread` holds.
    spread = found.novelty.spread
    gain = (shares * (1 - 1 / sizes)).min(axis=1) / spread.clip(1) ** 2

    # Step 4: add variance where the standard error of the scans' mean exceeds
    # the error of a single scan.
    errors = np.outer(spread**2, fit.squared_errors) + found.hidden
    return found._replace(
        values=values,
        novelty=found.novelty._replace(spread=spread * np.sqrt(1 - gain)),
        hidden=found.hidden + (variances / sizes - errors).clip(0),
    )


def _scan_variance(fit: TargetFit) -> Floats:
    """Return the pooled variance of held-out predictions within samples.

    It has a value for each target, or each point of a response curve.
    """
    training = fit.training
    codes = training.rule.samples[training.scored]
    values = pd.DataFrame(training.response.at_points(fit.held_out))
    deviations = values - values.groupby(codes).transform("mean")
    freedom = len(codes) - len(np.unique(codes))
    return np.asarray(np.square(deviations).sum(axis=0) / max(freedom, 1))


def _as_index(groups: ArrayLike | None) -> pd.Index:
    """Return group labels as an index; a MultiIndex for several columns."""
    if isinstance(groups, pd.Series | pd.Index):
        return pd.Index(groups)
    if isinstance(groups, pd.DataFrame):
        table = groups
    else:
        table = pd.DataFrame(np.array(groups, dtype=object, ndmin=1))
        table = table.infer_objects().rename(columns=lambda _: None)
    if table.shape[1] == 1:
        return pd.Index(table.iloc[:, 0])
    return pd.MultiIndex.from_frame(table)
