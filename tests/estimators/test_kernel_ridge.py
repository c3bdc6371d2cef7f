"""Kernel ridge regression, against refits of the linear system."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from skfda.misc.kernels import uniform
from sklearn.base import clone

from skfda_bandwidth import KernelRidgeRegressor
from skfda_bandwidth._numerics.arrays import seeded_subset
from skfda_bandwidth.kernels import matern
from skfda_bandwidth.metrics import DTWDistance
from tests import naive
from tests.samples import simulate

N = 30
X, Y = simulate(N + 5)
D, ROWS = naive.l2(X, X), np.arange(N)
RNG = np.random.default_rng(0)
GROUPS, WEIGHTS = RNG.integers(12, size=N), RNG.uniform(0.2, 3, N)


def solve(gram, seen, new, penalty):
    """Minimise the weighted squares plus the penalty, with a free level."""
    ones, noise = (
        np.ones((len(seen), 1)),
        penalty * WEIGHTS.sum() / WEIGHTS[seen],
    )
    system = np.block(
        [
            [gram[np.ix_(seen, seen)] + np.diag(noise), ones],
            [ones.T, np.zeros((1, 1))],
        ]
    )
    solution = np.linalg.solve(system, np.append(Y[seen], 0))
    return gram[new][..., seen] @ solution[:-1] + solution[-1]


@pytest.mark.parametrize(
    ("groups", "gap"), [(ROWS, 0), (GROUPS, 0), (GROUPS, 2), (ROWS // 24, 0)]
)
@pytest.mark.parametrize("size", [N, 12, 2])
def test_criterion_and_predictions(groups, gap, size):
    model = KernelRidgeRegressor(
        bandwidth=[0.3, 2], alpha=[1e-4, 0.1], max_landmarks=size, gap=gap
    )
    model.set_params(drop_gross_errors=False).fit(
        X[:N], Y[:N], WEIGHTS, groups
    )
    seen = (groups[:, None] != groups) & (abs(ROWS[:, None] - ROWS) > gap)
    marks, w = seeded_subset(N, size), WEIGHTS / WEIGHTS.sum()
    for (h, alpha), found in model.criterion_.stack().items():
        K = matern(D / h)
        K = K[:, marks] @ np.linalg.solve(K[np.ix_(marks, marks)], K[marks])
        penalty = alpha * (w @ K.diagonal()[:N] - w @ K[:N, :N] @ w)
        fits = np.array([solve(K, ROWS[seen[i]], i, penalty) for i in ROWS])
        assert found == pytest.approx(w @ (fits - Y[:N]) ** 2)
        if (h, alpha) == (model.bandwidth_, model.alpha_):
            assert found == model.criterion_.min(axis=None)
            if hasattr(model, "lenient_"):
                other = clone(model).set_params(
                    bandwidth=model.lenient_.bandwidth_,
                    alpha=model.lenient_.alpha_,
                )
                other.fit(X[:N], Y[:N], WEIGHTS, groups)
                fits = (2 * fits + 9 * other.diagnose()["predicted"]) / 11
            assert_allclose(model.diagnose()["predicted"], fits)
            expected = solve(K, ROWS, slice(N, None), penalty)
            if hasattr(model, "lenient_"):  # Two large groups are hedged.
                other = model.lenient_.predict(X[N:])
                expected = (2 * expected + 9 * other) / 11
            assert_allclose(model.predict(X[N:]), expected)
            assert_allclose(model.predict_weights(X[N:]) @ Y[:N], expected)


def test_what_a_ridge_fit_cannot_use():
    with pytest.raises(ValueError, match="not positive definite"):
        KernelRidgeRegressor(kernel=uniform).fit(X, Y)
    with pytest.raises(ValueError, match="Euclidean"):
        KernelRidgeRegressor(metric=DTWDistance()).fit(X, Y)
