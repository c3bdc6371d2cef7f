"""Cross-validation by the norms of the residuals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skfda_bandwidth import selection
from tests import naive
from tests.samples import simulate

X, Y = simulate(40)
D = naive.l2(X, X)
WIDTHS = np.quantile(D, [0.5, 0.7, 0.9])
pytestmark = pytest.mark.filterwarnings("ignore:The criterion is still")


def errors(bandwidths):
    """Return the absolute leave-one-out error of each row."""
    kernel = (1 - (D / np.reshape(bandwidths, (-1, 1))) ** 2).clip(0)
    np.fill_diagonal(kernel, 0)
    return abs(Y - kernel @ Y / kernel.sum(axis=1))


BY_WIDTH = np.transpose([errors(h) for h in WIDTHS])
BY_COUNT = np.transpose(
    [errors(np.sort(D)[:, k : k + 2].mean(axis=1)) for k in (3, 9)]
)


@pytest.mark.parametrize(
    ("selector", "attribute", "expected"),
    [
        (
            selection.LeaveOneOutSelector(bandwidths=WIDTHS),
            "criterion_",
            BY_WIDTH.mean(axis=0),
        ),
        (
            selection.PenalizedSelector(bandwidths=WIDTHS, penalty="gcv"),
            "criterion_",
            BY_WIDTH.mean(axis=0),
        ),
        (
            selection.KNeighborsSelector(n_neighbors=[3, 9]),
            "criterion_",
            BY_COUNT.mean(axis=0),
        ),
        (selection.LocalCVSelector(bandwidths=WIDTHS), "errors_", BY_WIDTH),
        (
            selection.LocalKNeighborsSelector(n_neighbors=[3, 9]),
            "errors_",
            BY_COUNT,
        ),
    ],
)
def test_the_errors_follow_the_formula(selector, attribute, expected):
    selector.set_params(loss="absolute").fit(D, Y)
    assert_allclose(getattr(selector, attribute), expected)
    with pytest.raises(ValueError, match="'squared' or 'absolute'"):
        selector.set_params(loss="l1").fit(D, Y)


def test_a_wild_response_sways_it_less():
    x = np.linspace(0, 1, 200)
    y = np.sin(12 * x) + np.random.default_rng(0).normal(0, 0.1, 200)
    y[100] = 60
    absolute, squared = (
        selection.KNeighborsSelector(loss=loss)
        .fit(abs(x[:, None] - x), y)
        .n_neighbors_
        for loss in ("absolute", "squared")
    )
    assert absolute < 15 < 50 < squared
