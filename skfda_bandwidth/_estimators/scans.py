"""Join the predictions of a sample's scans into one."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._data.rows import matched, read_rows, row_labels
from .._numerics.arrays import Floats, Indices, Mask
from .._typing import DataLike
from .target_fit import Assessment, TargetFit

# Scans that agree three times better than those in training were not repeated
# in the same way, and averaging them gains that much less.
_LEAST_AGREEMENT = 3**2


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
        """Average over the scans in use, along the first axis."""
        totals = np.zeros((len(self.labels), *values.shape[1:]))
        np.add.at(totals, self.codes[self.is_used], values[self.is_used])
        return np.asarray((totals.T / self.sizes).T)

    def any(self, marks: Mask) -> Mask:
        """Mark the samples in which a scan in use is marked."""
        return self.mean(marks.astype(np.float64)) > 0

    def highest(self, values: Floats) -> Indices:
        """Return the row of each sample's highest value, in use or not."""
        return np.asarray(pd.Series(values).groupby(self.codes).idxmax())

    def p_values(self, of_scans: Floats) -> Floats:
        """Combine the p-values of each sample's scans.

        Their mean shows what the scans have in common, and Bonferroni's bound
        a fault in one of them.
        """
        least = of_scans[self.highest(-of_scans)]
        return np.minimum(self.mean(of_scans), np.bincount(self.codes) * least)


def averaged(
    fit: TargetFit, found: Assessment, samples: Samples
) -> Assessment:
    """Give each scan the mean prediction of its sample, and that mean's error.

    Averaging k scans leaves 1 / k of the variance between scans, which the
    replicates among the training rows tell. Without any, the error stays that
    of one scan. It grows where the scans disagree too much for that.
    """
    if len(samples.labels) == len(samples.codes):
        return found
    response = fit.training.response
    values = samples.mean(found.values)[samples.codes]
    if response.classes is not None:
        return found._replace(values=values)
    sizes = samples.sizes[samples.codes, np.newaxis]
    squares = samples.mean(response.at_points(found.values - values) ** 2)
    variances = squares[samples.codes] * sizes / (sizes - 1).clip(1)
    shares = np.minimum(
        fit.relative(_scan_variance(fit)[np.newaxis]).clip(max=1),
        _LEAST_AGREEMENT * fit.relative(variances),
    )
    # An adapted model's further error is not one that averaging removes.
    spread = found.novelty.spread
    gain = (shares * (1 - 1 / sizes)).min(axis=1) / spread.clip(1) ** 2
    errors = np.outer(spread**2, fit.squared_errors) + found.hidden
    return found._replace(
        values=values,
        novelty=found.novelty._replace(spread=spread * np.sqrt(1 - gain)),
        hidden=found.hidden + (variances / sizes - errors).clip(0),
    )


def _scan_variance(fit: TargetFit) -> Floats:
    """Return the pooled variance of held-out predictions within samples."""
    training = fit.training
    codes = training.rule.samples[training.scored]
    values = pd.DataFrame(training.response.at_points(fit.held_out))
    deviations = values - values.groupby(codes).transform("mean")
    freedom = len(codes) - len(np.unique(codes))
    return np.asarray(np.square(deviations).sum(axis=0) / max(freedom, 1))


def _as_index(groups: ArrayLike | None) -> pd.Index:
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
