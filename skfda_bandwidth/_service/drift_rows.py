"""Choose the rows that the test for drift compares: one scan of each sample.

A sample is a physical specimen, and its scans are the rows that were measured
on it. They are not independent, so only one of them may count.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import mannwhitneyu

from .._data.rows import read_rows
from .._dependence.inferred_rule import is_sorted
from .._dependence.neighbors import sketches
from .._dependence.replicates import batch_samples
from .._estimators.base import KernelEstimator
from .._estimators.target_fit import common_groups
from .._numerics.arrays import Indices, seeded_subset
from .._typing import Data, DataLike

# The work grows with the cube of the samples; this many of each side serve.
_MOST_SAMPLES = 400
# So at least eight stretches stand for a large training set.
_LONGEST_STRETCH = 50
# Longer runs of similar rows, or fewer, are kinds of sample in a sorted table.
_LONGEST_RUN = 16
_FEWEST_RUNS = 5
# Up to 30 tests look for runs, and a false find discards half of the batch.
_RUN_SIGNIFICANCE = 1e-3


class ComparedRows(NamedTuple):
    """The positions of some rows, each one scan of another sample.

    Attributes:
        reference: The training rows to compare the batch with.
        further: The rows that an adapted model has from the old instrument.
            They show how curves vary, but not where their mean lies.
        batch: The rows of the batch.
        samples: The sample of every training row, compared or not.
    """

    reference: Indices
    further: Indices
    batch: Indices
    samples: Indices

    @property
    def training(self) -> Indices:
        """The reference, and then the further rows."""
        return np.append(self.reference, self.further)


def compared_rows(
    estimator: KernelEstimator,
    X: DataLike,
    data: Data,
    groups: ArrayLike | None,
) -> list[ComparedRows]:
    """Return the first scans of both sides, and random ones if they differ.

    First scans may differ from later ones, as a lamp warms or a sample dries.
    Nothing tells whether a lone scan was a first one or any, so both choices
    are needed to compare like with like. `data` is the batch X as it was read.
    """
    new_samples = batch_samples(data, read_rows(X, len(data), groups=groups))
    trainings = [fit.training for fit in estimator._fits]
    samples = common_groups(
        [np.append(t.rule.samples, -1)[t.representatives] for t in trainings]
    )
    n_scans = 1
    if groups is None:
        # Scans that go unrecognised would count as independent samples, so
        # only one row is taken of each run that could be a sample's.
        usual = trainings[0].rule.scans_per_sample
        n_scans = _run_length(data) or round(usual)
    every = np.arange(len(data))

    def choice(*, at_random: bool) -> ComparedRows:
        rows = _one_of_each(every, every // n_scans, at_random)
        rows = _one_of_each(rows, new_samples, at_random)
        rows = rows[seeded_subset(len(rows), _MOST_SAMPLES)]
        reference, further = _training_rows(estimator, samples, at_random)
        return ComparedRows(
            _stretches(reference, len(rows)),
            _stretches(further, len(rows)),
            rows,
            samples,
        )

    first, random = choice(at_random=False), choice(at_random=True)
    is_same = all(map(np.array_equal, first, random))
    return [first] if is_same else [first, random]


def _run_length(data: Data) -> int:
    """Return k if the rows come in runs of k that resemble each other, or 0.

    The step from one row to the next is then larger after every k-th row.
    That finds scans which differ almost as much as samples do. Drift cannot
    pass for them, since neither a ramp nor a jump recurs at a fixed period.
    """
    lengths = range(2, min(len(data) // _FEWEST_RUNS, _LONGEST_RUN) + 1)
    if not lengths:
        return 0
    found = []
    for sketch in sketches(data):
        steps = np.linalg.norm(np.diff(sketch, axis=0), axis=1)
        for length in lengths:
            ends_run = np.arange(1, len(data)) % length == 0
            test = mannwhitneyu(
                steps[ends_run], steps[~ends_run], alternative="greater"
            )
            found.append((test.pvalue, length))
    pvalue, length = min(found)
    return length if pvalue < _RUN_SIGNIFICANCE else 0


def _training_rows(
    estimator: KernelEstimator, samples: Indices, at_random: bool
) -> tuple[Indices, Indices]:
    """Return one scan of each reference sample, and of each further one."""
    rows = _one_of_each(estimator.support_, samples, at_random)
    if any(is_sorted(fit.training.response) for fit in estimator._fits):
        # The order is then not that of time, and would hide a move in y.
        rows = np.random.default_rng(0).permutation(rows)
    standards = getattr(estimator, "standards_", rows[:0])
    standards = standards[estimator.groups_[standards] >= 0]  # Not set aside.
    if len(standards) == 0:
        return rows, rows[:0]

    groups = estimator._source.groups
    assert groups is not None  # Adapting a model always sets them.
    standards = _one_of_each(standards, groups, at_random)
    return standards, rows[~np.isin(groups[rows], groups[standards])]


def _one_of_each(rows: Indices, samples: Indices, at_random: bool) -> Indices:
    """Return the first of each sample's `rows`, or a random one.

    `samples` has an entry for every row, not just for `rows`. The result keeps
    the order in which the samples first appear.
    """
    places = np.arange(len(rows))
    if at_random:
        places = np.random.default_rng(0).permutation(places)
    chosen = pd.Series(places).groupby(samples[rows], sort=False).idxmin()
    return np.asarray(rows[chosen.to_numpy(np.intp)])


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
