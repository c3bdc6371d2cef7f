"""The features of shape, against direct computation."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone

from skfda_bandwidth._data.responses import Response
from skfda_bandwidth._ensemble.stack import Stack
from skfda_bandwidth.metrics import (
    DerivativeDistance,
    IntervalDistance,
    JointDistance,
    PatternDistance,
    ShapeletDistance,
)
from skfda_bandwidth.selection._held_out import HeldOutRule

X = np.random.default_rng(0).normal(size=(6, 40, 2)).cumsum(axis=1)


def standard(metric):
    return (X - metric._origin) / metric._units


@pytest.mark.parametrize("pooling", ["share", "rich"])
def test_patterns(pooling):
    metric, rows = PatternDistance(n_patterns=100, pooling=pooling).fit(X), []
    for x in standard(metric):
        row = []
        for filters, step, thresholds, order in metric._banks:
            z = np.diff(x, order, axis=0)
            taps = np.arange(len(z))[:, None] + step * np.arange(-4, 5)
            outputs = (
                z[taps.clip(0, len(z) - 1)].mT.reshape(len(z), -1) @ filters.T
            )
            for excess in np.hstack(
                [outputs - level for level in thresholds]
            ).T:
                above = excess > 0
                runs = [
                    len(list(run)) * key
                    for key, run in itertools.groupby(above)
                ]
                row.append(
                    [
                        above.mean(),
                        excess @ above / max(above.sum(), 1),
                        max(runs) / len(z),
                    ]
                )
        rows.append(np.transpose(row)[: 3 if pooling == "rich" else 1].ravel())
    assert_allclose(
        metric.embed(X) * metric.scales_,
        rows - np.mean(rows, axis=0),
        atol=1e-12,
    )


def test_shapelets():
    metric, rows = ShapeletDistance(n_shapelets=20).fit(X), []
    for x in standard(metric):
        row = []
        for forms, step, is_normalized, thresholds in metric._banks:
            windows = x[
                np.arange(40 - 10 * step)[:, None] + step * np.arange(11)
            ].mT
            if is_normalized:
                windows = stats.zscore(windows, axis=2) / 11**0.5
            for form, threshold in zip(
                forms.reshape(-1, 2, 13), thresholds, strict=True
            ):
                squares = ((windows + form[:, :11] / 2) ** 2).sum(
                    axis=2
                ) @ form[:, 11]
                row.append(
                    [
                        (squares.min() + 1e-4) ** 0.5,
                        np.mean(squares < threshold),
                    ]
                )
        rows.append(np.transpose(row).ravel())
    assert_allclose(
        metric.embed(X) * metric.scales_,
        rows - np.mean(rows, axis=0),
        atol=1e-9,
    )


def test_interval_quantiles():
    metric = IntervalDistance(depth=2).fit(X)
    found = metric._features(X)[:, 1]
    expected = []
    for start, stop in (0, 40), (0, 20), (10, 30), (20, 40):
        part = X[:, start:stop, 1]
        quantiles = np.quantile(
            part, np.linspace(0, 1, part.shape[1] // 4), axis=1
        )
        quantiles[1::2] -= part.mean(axis=1)
        expected.append(quantiles)
    assert_allclose(found[:, :25], np.vstack(expected).T)


def test_a_joint_distance_gives_each_view_a_variance_of_1():
    views = [IntervalDistance(), DerivativeDistance()]
    squares = [clone(view).fit(X).pairwise(X) ** 2 for view in views]
    found = JointDistance(metrics=views).fit(X).pairwise(X)
    assert_allclose(found**2, sum(2 * s / s.mean() for s in squares))


def test_the_favourite_keeps_half_unless_the_data_reject_it():
    rng, rule = np.random.default_rng(0), HeldOutRule.leave_one_out(20)
    truth = Response.from_labels(np.arange(20) % 2, 20)
    for miss, expected in (0.1, 0.5), (0.7, 0):
        fits = [
            abs(truth.values - m * rng.uniform(0.9, 1, (20, 1)))
            for m in (0, miss)
        ]
        weights = Stack(np.array(fits), truth, rule, [1]).weights()
        assert weights[1] == pytest.approx(expected, abs=0.01)
