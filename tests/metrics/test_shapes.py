"""The features of shape, against direct computation."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.base import clone

from skfda_bandwidth import AutoKernelRegressor, metrics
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
        weights = Stack(np.array(fits), truth, rule, [1], []).weights()
        assert weights[1] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("n_points", [3, 7])
def test_moving_averages_against_their_definition(n_points):
    values = np.random.default_rng(0).lognormal(size=(20, n_points, 2))
    columns = []
    for series in values.transpose(2, 0, 1):
        for width in 1, 2:
            if 2 * width > n_points:
                continue
            means = sliding_window_view(series, width, 1).mean(axis=2)
            for each in means, means[:, width:] - means[:, :-width]:
                levels = [0, 0.25, 0.5, 0.75, 1]
                columns += [*np.quantile(each, levels, 1, method="nearest")]
                columns += [each.mean(1), each.std(1), each[:, 0], each[:, -1]]
        if n_points > 3:
            columns += [series[:, :4].mean(1), series[:, 4:].mean(1)]
    moved = np.transpose(columns) - np.median(columns, axis=1)
    points = np.arcsinh(moved / np.abs(moved).mean(axis=0))
    points /= points.std(axis=0) * len(columns) ** 0.5
    metric = metrics.MovingAverageDistance(learn_weights=False).fit(values)
    assert_allclose(metric.pairwise(values), cdist(points, points), atol=1e-6)


def test_the_automatic_model_finds_the_worst_spell_of_a_series():
    rng = np.random.default_rng(0)
    series = rng.exponential(size=(400, 80, 2)) ** 2
    spells = sliding_window_view(series[..., 1], 12, axis=1).mean(axis=2)
    y = np.log(spells.max(axis=1)) + rng.normal(0, 0.05, 400)
    model = AutoKernelRegressor().fit(series[:150], y[:150])
    assert model.report_.loc[0, "metric"] == "moving averages"
    assert model.score(series[150:], y[150:]) > 0.9


def test_autoscaling_gives_columns_one_variance_but_for_still_ones():
    values = np.random.default_rng(0).normal(size=(30, 5)) * [1, 2, 3, 4, 1e-6]
    points = metrics.AutoscaledDistance().fit(values).embed(values)
    assert_allclose(points.std(axis=0), [1, 1, 1, 1, 0], atol=1e-4)


@pytest.mark.parametrize(("size", "expected"), [(1.1, 0.25), (3, 0)])
def test_an_anchor_keeps_a_quarter_unless_it_errs_far_more(size, expected):
    y, first, second = np.random.default_rng(0).normal(size=(3, 200, 1))
    fits = np.array([y + first, y + size * second])
    rule = HeldOutRule.leave_one_out(200)
    weights = Stack(fits, Response(y), rule, [], [1]).weights()
    assert_allclose(weights, [1 - expected, expected])
