"""Choose the rows that the test for drift compares: one scan of each sample.

A sample is a physical specimen, and its scans are the rows that were measured
on it. They are not independent, so only one of them may count.
"""

import numpy as np
from numpy.typing import ArrayLike

from .._data.rows import read_rows
from .._dependence.inferred_rule import is_sorted
from .._dependence.replicates import batch_samples, first_scans
from .._estimators.base import KernelEstimator
from .._estimators.target_fit import common_groups
from .._numerics.arrays import Indices, seeded_subset
from .._typing import Data, DataLike

# The work grows with the cube of the samples; this many of each side serve.
_MOST_SAMPLES = 400
# So at least eight stretches stand for a large training set.
_LONGEST_STRETCH = 50


def batch_rows(
    estimator: KernelEstimator,
    X: DataLike,
    data: Data,
    groups: ArrayLike | None,
) -> Indices:
    """Return the row of one scan of each sample, for a limited number of them.

    `data` is X as it was read. Without `groups`, the rows are first thinned by
    the training data's number of scans of a sample.
    """
    samples = batch_samples(data, read_rows(X, len(data), groups=groups))
    step = 1
    if groups is None:
        step = round(estimator._fits[0].training.rule.scans_per_sample)
    rows = step * first_scans(samples[::step])
    return rows[seeded_subset(len(rows), _MOST_SAMPLES)]


def training_rows(
    estimator: KernelEstimator, n_batch: int
) -> tuple[Indices, Indices]:
    """Return the rows to compare a batch with, and further ones.

    Each is one scan of a sample. The further rows are those that an adapted
    model has from the old instrument. They show how curves vary, but not where
    their mean lies. `n_batch` is the number of samples in the batch.
    """
    source = estimator._source
    trainings = [fit.training for fit in estimator._fits]
    samples = common_groups(
        [np.append(t.rule.samples, -1)[t.representatives] for t in trainings]
    )
    rows = estimator.support_[first_scans(samples[estimator.support_])]
    if any(is_sorted(t.response) for t in trainings):
        # The order is then not that of time, and would hide a move in y.
        rows = np.random.default_rng(0).permutation(rows)
    standards = getattr(estimator, "standards_", rows[:0])
    if len(standards) == 0:
        return _stretches(rows, n_batch), rows[:0]

    groups = source.groups
    assert groups is not None  # Adapting a model always sets them.
    standards = standards[first_scans(groups[standards])]
    others = rows[~np.isin(groups[rows], groups[standards])]
    return _stretches(standards, n_batch), _stretches(others, n_batch)


def _stretches(rows: Indices, n_batch: int) -> Indices:
    """Return `rows`, or evenly spread stretches of them if they are too many.

    A stretch of adjacent rows shows how far a batch may wander, which a random
    subset would not.
    """
    if len(rows) <= _MOST_SAMPLES:
        return rows
    length = min(n_batch, _LONGEST_STRETCH)
    parts = np.array_split(rows, _MOST_SAMPLES // length)
    return np.concatenate([part[:length] for part in parts])
