"""The work that the automatic models do once, or leave out."""

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from skfda import FDataGrid

from skfda_bandwidth import AutoKernelRegressor
from skfda_bandwidth._ensemble import screening
from skfda_bandwidth._ensemble.candidates import _frame_metrics
from skfda_bandwidth._smoothers.ridge import Whitening
from skfda_bandwidth.metrics import FPLSDistance, L2Distance, SpectrumDistance
from skfda_bandwidth.metrics._multi_view import RoughMultiViewDistance
from tests.metrics.test_bands import bumps
from tests.samples import simulate

FOUR_GROUPS = np.arange(120) // 30
pytestmark = pytest.mark.filterwarnings(
    "ignore::skfda_bandwidth.OutOfDomainWarning"
)


@pytest.mark.parametrize(
    ("groups", "sizes"),
    [
        (FOUR_GROUPS, [120, 90, 90, 90, 90]),
        # Ten rows could not teach a metric for the other 110.
        (np.arange(120) < 10, [10, 110, 120, 120, *[96] * 5]),
    ],
)
def test_a_second_reading_learns_only_what_the_first_could_not(groups, sizes):
    seen = []

    class Counted(FPLSDistance):
        def fit(self, X, y=None, **options):
            seen.append(len(X))
            return super().fit(X, y, **options)

    X, y = simulate(120)
    model = AutoKernelRegressor(
        metrics=[L2Distance(), Counted()], drop_gross_errors=False
    ).fit(X, y, groups=groups)
    assert hasattr(model, "lenient_")
    assert sorted(seen) == sorted(sizes)


@pytest.mark.filterwarnings("ignore::skfda_bandwidth.NoSkillWarning")
def test_a_second_reading_gains_nothing_on_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 200))
    y = rng.normal(size=120)
    model = AutoKernelRegressor(metrics=[FPLSDistance()])
    model.fit(X, y, groups=FOUR_GROUPS)
    assert model.lenient_.report_["error"].min() > 0.85 * y.var()


@pytest.mark.slow
def test_workers_in_other_processes_make_the_same_choices():
    X, y = simulate(140)
    model = AutoKernelRegressor(metrics=[L2Distance(), FPLSDistance()])
    model.fit(X[:120], y[:120], groups=FOUR_GROUPS)
    expected = model.lenient_.report_["error"]
    with joblib.parallel_config(backend="loky"):
        model.set_params(n_jobs=2).fit(X[:120], y[:120], groups=FOUR_GROUPS)
    assert_allclose(model.lenient_.report_["error"], expected)


def test_a_metric_without_weight_stops_at_the_semifinal(monkeypatch, capsys):
    X, y = simulate(320)
    model = AutoKernelRegressor(
        metrics={"L2": L2Distance(), "phaseless": SpectrumDistance()}
    )
    expected = model.fit(X[:300], y[:300]).predict(X[300:])
    monkeypatch.setattr(screening, "_SEMIFINAL_CURVES", 150)
    monkeypatch.setattr(screening, "_FEWEST_FOR_SEMIFINAL", 300)
    model.set_params(verbose=1).fit(X[:300], y[:300])
    assert "100%" in capsys.readouterr().err
    reached = model.report_.groupby("metric")["curves"].max()
    assert reached.to_dict() == {"L2": 300, "phaseless": 150}
    assert_allclose(model.predict(X[300:]), expected, atol=0.05)


@pytest.mark.parametrize(("ways", "is_rich"), [(6, False), (7, True)])
def test_a_column_of_few_ways_gets_no_rich_views(ways, is_rich):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(40, ways)) @ rng.normal(size=(ways, 30))
    frame = pd.DataFrame({"curve": FDataGrid(100 + values), "age": range(40)})
    bank = _frame_metrics(frame, 0, classifies=True)
    assert "Wasserstein of values, all columns" in bank
    assert ("shapes, all columns" in bank) == is_rich


def test_the_rough_metric_ignores_the_order_of_the_rows():
    X, y = bumps(160)
    forward = RoughMultiViewDistance().fit(X, y)
    backward = RoughMultiViewDistance().fit(X[::-1], y[::-1])
    assert_allclose(forward.weights_, backward.weights_, rtol=1e-5)


@pytest.mark.parametrize("centers", [False, True])
def test_nystrom_features_are_white(centers):
    points = np.random.default_rng(0).normal(size=(300, 4))
    points[-1] = points[0]
    gram = np.exp(-cdist(points, points))
    matrix = Whitening.of(gram, centers=centers)(np.eye(300))
    assert_allclose(matrix.T @ gram @ matrix, np.eye(299 - centers), atol=1e-8)
    assert np.allclose(matrix.sum(axis=0), 0) == centers
