"""Groups, gaps and weights, against twins that refit without those rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skfda.misc.kernels import epanechnikov
from skfda.ml.regression import KernelRegression
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline

from skfda_bandwidth import (
    AutoKernelRegressor,
    LocalLinearRegressor,
    NadarayaWatsonRegressor,
    SelectorHatMatrix,
    compare_selectors,
)
from skfda_bandwidth.metrics import L2Distance
from skfda_bandwidth.metrics.mixed._weighted_sum import loss_and_gradient
from skfda_bandwidth.selection import (
    BootstrapSelector,
    ChagnyRocheSelector,
    KNeighborsSelector,
    LeaveOneOutSelector,
    LocalCVSelector,
    LocalKNeighborsSelector,
    PenalizedSelector,
)
from skfda_bandwidth.selection._held_out import HeldOutRule
from skfda_bandwidth.selection._splits import make_folds
from tests import naive
from tests.registry import ESTIMATORS, MODELS
from tests.samples import mixed_frame, simulate

pytestmark = pytest.mark.filterwarnings(
    "ignore::skfda_bandwidth.EmptyNeighborhoodWarning",
    "ignore:The criterion is still",
)
N = 40
X, Y = simulate(N)
D, ROWS = naive.l2(X, X), np.arange(N)
RNG = np.random.default_rng(0)
GROUPS, WEIGHTS = RNG.integers(14, size=N), RNG.uniform(0.2, 3, N)
BANDWIDTHS, COUNTS = np.geomspace(0.1, 2, 6), [1, 3, 9, 20]
every_rule = pytest.mark.parametrize(
    ("groups", "gap"),
    [(ROWS, 0), (GROUPS, 0), (ROWS, 3), (GROUPS, 2), (ROWS // 15, 1)],
)


def visible(groups, gap):
    return (groups[:, None] != groups) & (abs(ROWS[:, None] - ROWS) > gap)


def weighted_fit(d, rows, h):
    w = naive.weights(d[rows], h, epanechnikov) * WEIGHTS[rows]
    return w @ Y[rows] / w.sum()


def errors(seen, candidates, radius=lambda d, h: h):
    return np.array(
        [
            [
                (Y[i] - weighted_fit(D[i], s, radius(D[i, s], c))) ** 2
                for c in candidates
            ]
            for i, s in enumerate(seen)
        ]
    )


def mean(values):
    return np.average(values, axis=0, weights=WEIGHTS)


@every_rule
def test_selectors(groups, gap):
    def fit(selector):
        model = NadarayaWatsonRegressor(bandwidth=selector, gap=gap)
        return model.fit(X, Y, WEIGHTS, groups).selector_

    seen = visible(groups, gap)
    by_width, by_count = (
        errors(seen, BANDWIDTHS),
        errors(seen, COUNTS, naive.radius),
    )
    assert_allclose(
        fit(LeaveOneOutSelector(bandwidths=BANDWIDTHS)).criterion_,
        mean(by_width),
    )
    assert_allclose(
        fit(LocalCVSelector(bandwidths=BANDWIDTHS)).errors_, by_width
    )
    assert_allclose(
        fit(KNeighborsSelector(n_neighbors=COUNTS)).criterion_, mean(by_count)
    )
    assert_allclose(
        fit(LocalKNeighborsSelector(n_neighbors=COUNTS)).errors_, by_count
    )

    totals = [(epanechnikov(D / h) * seen) @ WEIGHTS for h in BANDWIDTHS]
    u = (0.75 * WEIGHTS / (0.75 * WEIGHTS + totals)).T
    factors = np.where(u < 1, (1 - u) ** 2 * np.exp(2 * u), 1)
    assert_allclose(
        fit(PenalizedSelector(bandwidths=BANDWIDTHS)).criterion_,
        mean(by_width * factors),
    )
    nearest = np.where(seen, D, np.inf).argmin(axis=1)
    assert_allclose(
        fit(ChagnyRocheSelector()).noise_variance_,
        mean((Y - Y[nearest]) ** 2) / 2,
    )

    counts = fit(KNeighborsSelector()).candidates_
    assert counts[-1] == seen.sum(axis=1).min() - 1
    best = counts[mean(errors(seen, counts, naive.radius)).argmin()]
    assert fit(BootstrapSelector()).pilot_neighbors_ == min(
        2 * best, counts[-1]
    )
    quantiles = np.quantile(D[np.triu(seen)], np.linspace(0.05, 0.5, 50))
    assert_allclose(
        fit(PenalizedSelector(quantile_range=(0.05, 0.5))).candidates_,
        quantiles,
    )
    lowest = np.median(D[ROWS, nearest])
    assert_allclose(fit(LeaveOneOutSelector()).candidates_[0], lowest)


@every_rule
@pytest.mark.parametrize("size", [3, 20])
@pytest.mark.parametrize("averaged", [False, True])
def test_local_linear(groups, gap, size, averaged):
    y, points = (
        Y[np.unique(groups, return_index=True)[1]][groups],
        L2Distance().embed(X),
    )
    samples = points
    if averaged:
        samples = np.array(
            [
                np.average(points[groups == g], 0, WEIGHTS[groups == g])
                for g in np.unique(groups)
            ]
        )
    size = min(size, len(samples) - 1)
    axes = np.linalg.svd(samples - samples.mean(axis=0))[2][:size].T
    scores = samples[groups if averaged else ROWS] @ axes

    def error(i, seen, k, alpha):
        w = WEIGHTS[seen]
        if k:
            w = w * naive.weights(
                D[i, seen], naive.radius(D[i, seen], k), epanechnikov
            )
        fit = naive.ridge(
            points[i] @ axes, scores[seen], y[seen], w / w.sum(), alpha
        )
        return (y[i] - fit) ** 2

    model = LocalLinearRegressor(
        n_neighbors=[20, "all"],
        alpha=[1e-4, 0.1],
        n_components=size,
        average_replicates=averaged,
        gap=gap,
    ).fit(X, y, WEIGHTS, groups)
    expected = [
        [[error(i, seen, k, a) for a in (1e-4, 0.1)] for k in (20, None)]
        for i, seen in enumerate(visible(groups, gap))
    ]
    assert_allclose(model.criterion_, mean(expected), rtol=1e-6)


@every_rule
def test_folds_and_learnt_weights(groups, gap):
    rule = replace(
        HeldOutRule.leave_one_out(N),
        groups=groups,
        gap=gap,
        weights=WEIGHTS / WEIGHTS.mean(),
    )
    seen = visible(groups, gap)
    folds = make_folds(rule, np.random.default_rng(0).permutation(N))
    assert sorted(np.concatenate([test for _, test in folds])) == list(ROWS)
    for train, test in folds:
        assert_array_equal(train, np.flatnonzero(seen[test].all(axis=0)))

    def loss(factor):
        return loss_and_gradient(
            np.array([factor]), D[:, None], Y[:, None], rule
        )

    w = np.exp(-3 * D) * seen * WEIGHTS
    assert_allclose(loss(3)[0], mean((Y - w @ Y / w.sum(axis=1)) ** 2))
    assert_allclose(
        loss(3)[1], (loss(3.001)[0] - loss(2.999)[0]) / 0.002, rtol=1e-5
    )


@pytest.mark.parametrize("model", MODELS)
def test_a_weight_of_zero_drops_the_row(model):
    y, kept = np.digitize(Y, [0, 0.7]), ROWS % 5 > 0
    weighted = clone(model).fit(X, np.where(kept, y, 1), WEIGHTS * kept)
    dropped = clone(model).fit(X[kept], y[kept], WEIGHTS[kept])
    assert_allclose(weighted.predict(X), dropped.predict(X), atol=1e-9)
    assert_array_equal(weighted.groups_ >= 0, kept)


def test_dropped_and_merged_rows_keep_their_columns():
    rows = np.tile(ROWS, 2)
    weights = np.where(rows == 3, 0, 1)
    plain = NadarayaWatsonRegressor().fit(X[rows], Y[rows], weights)
    assert_allclose(plain.predict_weights(X) @ Y[rows], plain.predict(X))
    model = NadarayaWatsonRegressor(metric="precomputed")
    model.fit(D[np.ix_(rows, rows)], Y[rows], weights)
    assert_allclose(model.predict(D[:, rows]), plain.predict(X))


@pytest.mark.parametrize(
    "labels",
    [
        [f"s{g}" for g in GROUPS],
        pd.Series(GROUPS, index=ROWS[::-1], dtype="category"),
        pd.to_datetime(GROUPS, unit="D"),
        [(g % 3, g // 3) for g in GROUPS],
        [g if g % 2 else str(g) for g in GROUPS],
    ],
)
def test_groups_may_be_any_labels(labels):
    model = NadarayaWatsonRegressor().fit(X, Y, groups=labels)
    assert_array_equal(model.groups_, pd.factorize(GROUPS)[0])


@pytest.mark.parametrize(
    ("gap", "options", "message"),
    [
        (None, {"groups": ["a"] * N}, "at least 2 groups"),
        (None, {"groups": GROUPS[1:]}, "groups has shape"),
        (None, {"groups": [None, *GROUPS[1:]]}, "no label at row 0"),
        (25, {}, "gap=25"),
        (-1, {}, "gap must"),
        (None, {"sample_weight": -WEIGHTS}, "negative"),
        (None, {"sample_weight": WEIGHTS * np.nan}, "NaN at row 0"),
    ],
)
def test_bad_rules(gap, options, message):
    with pytest.raises(ValueError, match=message):
        AutoKernelRegressor(gap=gap).fit(X, Y, **options)


@pytest.mark.parametrize("model", ESTIMATORS)
def test_two_groups_suffice(model):
    frame, y = mixed_frame(N)
    model = clone(model).fit(frame, y > 0.8, groups=ROWS % 2)
    assert model.score(frame, y > 0.8) > 0


def test_the_conformal_rank_counts_groups():
    model = NadarayaWatsonRegressor().fit(X, Y, groups=ROWS % 8)
    with pytest.warns(UserWarning, match="with 8 the intervals are infinite"):
        model.predict_interval(X)
    assert np.isfinite(
        model.fit(X, Y, groups=ROWS % 9).predict_interval(X)
    ).all()


def test_routing_and_the_hat_matrix():
    expected = NadarayaWatsonRegressor().fit(X, Y, WEIGHTS, GROUPS).predict(X)
    hat = SelectorHatMatrix(metric=L2Distance(), groups=GROUPS)
    theirs = KernelRegression(kernel_estimator=hat, metric=L2Distance())
    assert_allclose(theirs.fit(X, Y, weight=WEIGHTS).predict(X), expected)

    params = {"groups": GROUPS, "sample_weight": WEIGHTS}
    with config_context(enable_metadata_routing=True):
        model = NadarayaWatsonRegressor().set_fit_request(sample_weight=True)
        pipeline = make_pipeline(model.set_score_request(sample_weight=True))
        scorer = get_scorer("r2").set_score_request(sample_weight=True)
        search = GridSearchCV(pipeline, {}, scoring=scorer, cv=GroupKFold(3))
        assert_allclose(search.fit(X, Y, **params).predict(X), expected)
        result = cross_validate(
            model,
            X,
            Y,
            cv=GroupKFold(3),
            params=params,
            return_estimator=True,
            return_indices=True,
        )
    train = result["indices"]["train"][0]
    assert_array_equal(
        result["estimator"][0].groups_, pd.factorize(GROUPS[train])[0]
    )


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("cv", [None, 4])
def test_the_comparison_keeps_scans_together(given, cv):
    rows = np.repeat(ROWS, 3)
    model = make_pipeline(NadarayaWatsonRegressor())
    table = compare_selectors(
        model,
        X[rows],
        Y[rows],
        selectors=[1e-3],
        cv=cv,
        groups=rows if given else None,
    )
    assert table["error"].item() > 0.1**2


@pytest.mark.parametrize("model", list(filter(is_classifier, ESTIMATORS)))
def test_class_weights_find_a_rare_class(model):
    X, y = simulate(900, noise=0.6)
    rare = y > np.quantile(y, 0.9)
    recalls = [
        clone(model)
        .set_params(class_weight=weights)
        .fit(X[:200], rare[:200])
        .predict(X[200:][rare[200:]])
        .mean()
        for weights in (None, "balanced", {True: 9})
    ]
    assert min(recalls[1:]) > recalls[0] + 0.25
    with pytest.raises(ValueError, match="class_weight must"):
        clone(model).set_params(class_weight={"rare": 9}).fit(X, rare)
