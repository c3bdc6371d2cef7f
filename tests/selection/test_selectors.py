"""Each selector against its naive twin."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skfda.misc import kernels
from sklearn import config_context

from skfda_bandwidth import NadarayaWatsonRegressor
from skfda_bandwidth.kernels import exponential, matern, triangular
from skfda_bandwidth.selection import (
    BootstrapSelector,
    ChagnyRocheSelector,
    KNeighborsSelector,
    LeaveOneOutSelector,
    LocalCVSelector,
    LocalKNeighborsSelector,
    PenalizedSelector,
)
from tests import naive
from tests.samples import awkward, simulate

pytestmark = pytest.mark.filterwarnings("ignore:The criterion is still")

COMPACT = [
    kernels.uniform,
    kernels.epanechnikov,
    kernels.quartic,
    kernels.tri_weight,
    triangular,
]
UNBOUNDED = [kernels.normal, exponential, matern]
X, TARGET = awkward()
D = naive.l2(X, X)
# New curves: ordinary ones, a copy of a training curve, and a far one.
NEW = naive.l2(simulate(6, seed=1)[0].concatenate(X[0], X[3] - 9), X)
BANDWIDTHS = np.geomspace(0.05, 3, 9)
RESPONSES = {
    "number": TARGET[:, None],
    "classes": np.eye(3)[np.digitize(TARGET, [0, 0.7])],
}


@pytest.fixture(params=COMPACT, ids=lambda kernel: kernel.__name__)
def kernel(request):
    return request.param


@pytest.fixture(params=RESPONSES)
def y(request):
    return RESPONSES[request.param]


def test_leave_one_out(kernel, y):
    selector = LeaveOneOutSelector(n_candidates=12).fit(D, y, kernel=kernel)
    errors = naive.bandwidth_errors(D, y, selector.candidates_, kernel)
    assert_allclose(selector.criterion_, errors.mean(axis=0), rtol=1e-9)
    best = selector.candidates_[naive.first_minimum(errors.mean(axis=0))]
    assert_array_equal(selector.predict(NEW), best)


@pytest.mark.parametrize("kernel", UNBOUNDED)
def test_kernels_without_an_edge(kernel, y):
    # Without the isolated curve, whose naive weights would underflow.
    d, y, bandwidths = D[:-1, :-1], y[:-1], BANDWIDTHS[2:]
    selector = LeaveOneOutSelector(bandwidths=bandwidths)
    expected = naive.bandwidth_errors(d, y, bandwidths, kernel).mean(axis=0)
    assert_allclose(selector.fit(d, y, kernel=kernel).criterion_, expected)
    selector = PenalizedSelector(bandwidths=bandwidths)
    expected = [naive.penalized(d, y, h, kernel, "aic") for h in bandwidths]
    assert_allclose(selector.fit(d, y, kernel=kernel).criterion_, expected)


@pytest.mark.parametrize("kernel", UNBOUNDED)
def test_their_windows_reach_as_far_as_the_neighbours(kernel, y):
    known = np.arange(8, 39)  # Without the copies and the isolated curve.
    d, y, new = D[np.ix_(known, known)], y[known], NEW[:6, known]
    counts, reach = np.array([2, 4, 7, 12]), naive.reach(kernel)
    errors = naive.neighbor_errors(d, y, counts, kernel)

    one = KNeighborsSelector(n_neighbors=counts).fit(d, y, kernel=kernel)
    assert_allclose(one.criterion_, errors.mean(axis=0), rtol=1e-9)
    radii = [naive.radius(row, one.n_neighbors_) for row in new]
    assert_allclose(one.predict(new) * reach, radii)

    local = LocalKNeighborsSelector(n_neighbors=counts)
    own = local.fit(d, y, kernel=kernel).n_neighbors_
    assert_allclose(local.errors_, errors, atol=1e-9)
    radii = [naive.radius(row, own[row.argmin()]) for row in new]
    assert_allclose(local.predict(new) * reach, radii)

    widths = BANDWIDTHS / 2
    errors = naive.bandwidth_errors(d, y, widths, kernel)
    assert_allclose(
        LocalCVSelector(bandwidths=widths)
        .fit(d, y, kernel=kernel)
        .predict(new),
        [naive.local_cv(row, errors, widths, 10, True, kernel) for row in new],
    )

    balance = ChagnyRocheSelector(quantile_range=(0.1, 0.5), n_candidates=8)
    noise = balance.fit(d, y, kernel=kernel).noise_variance_
    for row, found in zip(new, balance.predict(new), strict=True):
        widths = np.quantile(row, np.linspace(0.1, 0.5, 8)) / reach
        expected = naive.chagny_roche(row, y, widths, kernel, 0.1, noise)
        assert found == pytest.approx(expected)

    wild = BootstrapSelector(n_neighbors=counts).fit(d, y, kernel=kernel)
    pilot = wild.pilot_neighbors_
    assert_allclose(
        sum(wild.criterion(new)[1].values()),
        [naive.bootstrap(row, d, y, counts, pilot, kernel) for row in new],
        atol=1e-10,
    )


@pytest.mark.parametrize("penalty", naive.PENALTIES)
def test_penalized(kernel, y, penalty):
    selector = PenalizedSelector(penalty=penalty, bandwidths=BANDWIDTHS)
    expected = [naive.penalized(D, y, h, kernel, penalty) for h in BANDWIDTHS]
    assert_allclose(selector.fit(D, y, kernel=kernel).criterion_, expected)


def test_gcv_is_leave_one_out(kernel, y):
    gcv = PenalizedSelector(penalty="gcv", quantile_range=None)
    assert_allclose(
        gcv.fit(D, y, kernel=kernel).criterion_,
        LeaveOneOutSelector().fit(D, y, kernel=kernel).criterion_,
        rtol=1e-12,
    )


def test_a_function_as_penalty(y):
    own = PenalizedSelector(penalty=lambda u: 1 / (1 - 2 * u)).fit(D, y)
    rice = PenalizedSelector(penalty="rice").fit(D, y)
    assert_array_equal(own.criterion_, rice.criterion_)


def test_neighbors(kernel, y):
    selector = KNeighborsSelector().fit(D, y, kernel=kernel)
    counts = selector.candidates_
    assert (counts[0], counts[-1]) == (1, len(y) - 2)
    criterion = naive.neighbor_errors(D, y, counts, kernel).mean(axis=0)
    assert_allclose(selector.criterion_, criterion, rtol=1e-9)
    k = counts[naive.first_minimum(criterion)]
    expected = [naive.radius(d, k) for d in NEW[:6]]
    assert_allclose(selector.predict(NEW[:6]), expected)


def test_local_neighbors(kernel, y):
    selector = LocalKNeighborsSelector().fit(D, y, kernel=kernel)
    errors = naive.neighbor_errors(D, y, range(10, 21), kernel)
    counts = [10 + naive.first_minimum(row) for row in errors]
    assert_array_equal(selector.n_neighbors_, counts)
    expected = [naive.radius(d, counts[d.argmin()]) for d in NEW]
    assert_allclose(selector.predict(NEW), expected)


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize("fewest", [3, 100])
def test_local_cv(kernel, y, normalize, fewest):
    selector = LocalCVSelector(
        bandwidths=BANDWIDTHS, normalize=normalize, min_neighbors=fewest
    ).fit(D, y, kernel=kernel)
    errors = naive.bandwidth_errors(D, y, BANDWIDTHS, kernel)
    expected = [
        naive.local_cv(
            d, errors, BANDWIDTHS, min(fewest, 20), normalize, kernel
        )
        for d in NEW
    ]
    assert_allclose(selector.predict(NEW), expected)


@pytest.mark.parametrize("quantile_range", [None, (0.1, 0.5)])
@pytest.mark.parametrize("kappa", [0.1, 2])
def test_chagny_roche(kernel, y, quantile_range, kappa):
    selector = ChagnyRocheSelector(
        kappa=kappa, quantile_range=quantile_range, n_candidates=12
    ).fit(D, y, kernel=kernel)
    noise = naive.noise_variance(D, y)
    assert selector.noise_variance_ == pytest.approx(noise)
    counts = np.geomspace(math.ceil(math.log(40)), 20, 12).round().astype(int)
    for d, found in zip(NEW, selector.predict(NEW), strict=True):
        candidates = [naive.radius(d, k) for k in counts]
        if quantile_range:
            candidates = np.quantile(d, np.linspace(*quantile_range, 12))
        expected = naive.chagny_roche(d, y, candidates, kernel, kappa, noise)
        assert found == pytest.approx(expected)


def test_bootstrap(kernel, y):
    counts = [3, 4, 8, 16]
    selector = BootstrapSelector(n_neighbors=counts).fit(D, y, kernel=kernel)
    best = KNeighborsSelector().fit(D, y, kernel=kernel).n_neighbors_
    assert selector.pilot_neighbors_ == 2 * best
    _, terms = selector.criterion(NEW)
    expected = [
        naive.bootstrap(d, D, y, counts, 2 * best, kernel) for d in NEW
    ]
    assert_allclose(sum(terms.values()), expected, atol=1e-12)
    radii = [
        naive.radius(d, counts[naive.first_minimum(scores)])
        for d, scores in zip(NEW, expected, strict=True)
    ]
    assert_allclose(selector.predict(NEW), radii)


def test_default_candidates_follow_the_kernel():
    low = np.median(np.where(D > 0, D, np.inf).min(axis=1))
    for kernel, start in (kernels.quartic, low), (kernels.normal, low / 10):
        selector = LeaveOneOutSelector().fit(D, TARGET, kernel=kernel)
        assert_allclose(selector.candidates_, np.geomspace(start, D.max(), 50))


@pytest.mark.parametrize("decimals", [0, 1, 12])
@pytest.mark.parametrize("memory", [0.002, 1024])
def test_quantile_candidates_are_exact(decimals, memory):
    x = np.random.default_rng(0).normal(size=300).round(decimals)
    d = abs(x[:, None] - x)
    with config_context(working_memory=memory):
        selector = LeaveOneOutSelector(quantile_range=(0, 1)).fit(d, x)
    found = np.quantile(d[np.triu_indices(300, 1)], np.linspace(0, 1, 50))
    assert_allclose(selector.candidates_, np.unique(found[found > 0]))


@pytest.mark.parametrize("kind", [LeaveOneOutSelector, PenalizedSelector])
def test_a_subset_is_scored_against_all_curves(kind):
    rows = np.sort(np.random.RandomState(3).choice(40, 15, replace=False))
    selector = kind(max_samples=15, random_state=3)
    if kind is PenalizedSelector:
        selector.set_params(penalty="gcv")
    selector.fit(D, TARGET)
    errors = naive.bandwidth_errors(
        D, TARGET, selector.candidates_, kernels.epanechnikov
    )
    assert_allclose(selector.criterion_, errors[rows].mean(axis=0))


@pytest.mark.parametrize(
    ("selector", "advice"),
    [
        (LeaveOneOutSelector(bandwidths=[1, 2, 3]), "smaller"),
        (PenalizedSelector(bandwidths=[0.01, 0.05, 0.1]), "larger"),
        (KNeighborsSelector(n_neighbors=[20, 30]), "smaller"),
        (KNeighborsSelector(n_neighbors=[1, 2], max_samples=150), "larger"),
    ],
)
def test_a_falling_criterion_warns(selector, advice):
    X, y = simulate(150, noise=0.5)
    with pytest.warns(UserWarning, match=f"still falling.*Add {advice}"):
        NadarayaWatsonRegressor(bandwidth=selector).fit(X, y)


@pytest.mark.filterwarnings("error")
def test_an_inner_minimum_does_not_warn():
    selector = LeaveOneOutSelector(bandwidths=BANDWIDTHS).fit(D, TARGET)
    assert BANDWIDTHS[0] < selector.bandwidth_ < BANDWIDTHS[-1]


@pytest.mark.parametrize("penalty", ["aic", "shibata"])
def test_noisy_labels_do_not_drive_a_penalty_to_the_lowest_candidate(penalty):
    for seed in range(5):
        X, y = simulate(100, seed=seed, noise=3)
        selector = PenalizedSelector(penalty=penalty)
        selector.fit(naive.l2(X, X), (y > 0).astype(float))
        assert selector.bandwidth_ > 2 * selector.candidates_[0]
