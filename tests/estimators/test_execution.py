"""Threads, processes, clusters, interruptions and read-only installs."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_info, threadpool_limits

from skfda_bandwidth import AutoKernelRegressor, NadarayaWatsonRegressor
from skfda_bandwidth._ensemble import ensemble
from skfda_bandwidth._numerics.compiled import compiled
from skfda_bandwidth._numerics.workers import Workers
from skfda_bandwidth.metrics import L2Distance
from skfda_bandwidth.selection import _distances as distances
from tests.registry import ESTIMATORS, SELECTORS
from tests.samples import ROOT, simulate

pytestmark = pytest.mark.filterwarnings(
    "ignore::skfda_bandwidth.EmptyNeighborhoodWarning"
)
X, TARGET = simulate(300)
Y = np.digitize(TARGET, [0, 0.7])
MODELS = [
    *ESTIMATORS,
    *(NadarayaWatsonRegressor(bandwidth=s) for s in SELECTORS),
]


class Watched(L2Distance):
    """Counts its trips out of this process and its blocks on each worker."""

    trips = 0

    def __getstate__(self):
        Watched.trips += 1
        return super().__getstate__()

    def compare(self, a, b):
        if multiprocessing.parent_process():
            worker = get_worker()
            worker.n_blocks = getattr(worker, "n_blocks", 0) + 1
        return super().compare(a, b)


class Interrupted(L2Distance):
    blocks = 0

    def compare(self, a, b):
        Interrupted.blocks += 1
        raise KeyboardInterrupt


@pytest.fixture
def streaming(monkeypatch):
    """Keep no matrix in memory, as with many curves."""
    monkeypatch.setattr(distances, "_LARGEST_KEPT", 0)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.slow
def test_threads_and_streaming_give_the_serial_result(model, request):
    expected = clone(model).fit(X, Y).predict(X)
    threaded = clone(model).set_params(n_jobs=2).fit(X, Y)
    assert_allclose(threaded.predict(X), expected, atol=1e-9)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(threaded.predict, [X] * 4):
            assert_allclose(found, expected, atol=1e-9)
    request.getfixturevalue("streaming")
    assert_allclose(clone(model).fit(X, Y).predict(X), expected, atol=1e-9)


@pytest.mark.slow
def test_a_dask_cluster(streaming):
    model = NadarayaWatsonRegressor(metric=Watched())
    expected = clone(model).fit(X, TARGET)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
        config_context(working_memory=0.005),
    ):
        client.run(lambda: Watched.trips)  # Imports take seconds.
        Watched.trips = 0
        found = model.fit(X, TARGET).predict(X)
        trips = Watched.trips
        blocks = client.run(
            lambda dask_worker: vars(dask_worker).get("n_blocks", 0)
        )
    assert min(blocks.values()) > 0
    assert sum(blocks.values()) >= 300
    assert trips < 10
    assert_allclose(model.selector_.criterion_, expected.selector_.criterion_)
    assert_allclose(found, expected.predict(X))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Needs fork.")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.filterwarnings("ignore:Loky-backed")
def test_after_a_fork():
    model = NadarayaWatsonRegressor(n_jobs=2).fit(X, TARGET)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        refitted = pool.apply_async(model.fit, (X, TARGET)).get(60)
    assert_allclose(refitted.predict(X), model.predict(X))


@pytest.mark.slow
def test_a_pickle_in_a_new_process():
    models = [clone(model).fit(X[:50], Y[:50]) for model in MODELS]
    code = (
        "import pickle, sys; models, X = pickle.load(sys.stdin.buffer);"
        "pickle.dump([m.predict(X) for m in models], sys.stdout.buffer)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code], input=pickle.dumps((models, X))
    )
    expected = [m.predict(X) for m in models]
    assert_allclose(pickle.loads(output), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("model", ESTIMATORS)
def test_a_failed_refit_leaves_the_last_fit(model):
    model, values = clone(model), X.data_matrix[:40, :, 0]
    with pytest.raises(ValueError, match="1 sample"):
        model.fit(values[:1], Y[:1])
    with pytest.raises(NotFittedError):
        model.predict(values)
    expected = model.fit(values, Y[:40]).predict(values)
    with pytest.raises(ValueError, match="1 sample"):
        model.fit(values[:1, :9], [7])
    assert model.n_features_in_ == 25
    assert_array_equal(model.predict(values), expected)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_interruption_stops_the_blocks(n_jobs):
    model = NadarayaWatsonRegressor(n_jobs=n_jobs).fit(X, TARGET)
    expected, Interrupted.blocks = model.predict(X), 0
    with config_context(working_memory=0), pytest.raises(KeyboardInterrupt):
        model.set_params(metric=Interrupted()).fit(X, -TARGET)
    assert Interrupted.blocks < 20
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize("model", ESTIMATORS)
def test_progress_is_shown_on_request(model, capsys):
    clone(model).fit(X[:40], Y[:40])
    assert capsys.readouterr().err == ""
    clone(model).set_params(verbose=1).fit(X[:40], Y[:40])
    assert "100%" in capsys.readouterr().err


def test_compiling_needs_no_cache_folder():
    # numba finds nowhere to cache a function that has no file, just as in a
    # read-only install.
    namespace = {}
    exec(compile("def double(x): return 2 * x", "absent", "exec"), namespace)
    assert compiled(namespace["double"])(4) == 8


def test_importing_adds_one_registration_and_no_heavy_module():
    code = """
import sys, skfda.misc.hat_matrix
from skfda import FDataGrid, FDataBasis
from skfda.misc.metrics import l2_distance, pairwise_metric_optimization
routes = set(pairwise_metric_optimization.values())
before = set(sys.modules)
import skfda_bandwidth
new = set(sys.modules) - before
(route,) = set(pairwise_metric_optimization.values()) - routes
assert route.__module__.startswith("skfda_bandwidth")
print([name for name in new if name.startswith(("matplotlib", "numba"))])
"""
    assert (
        subprocess.check_output([sys.executable, "-c", code]).strip() == b"[]"
    )


@pytest.mark.slow
def test_concurrent_callers_give_blas_its_threads_back():
    model = NadarayaWatsonRegressor(n_jobs=2).fit(X, TARGET)
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(model.predict, [X] * 40))
        assert threadpool_info() == before


def test_an_automatic_fit_has_one_blas_thread_and_gives_the_rest_back(
    monkeypatch,
):
    seen = set()
    screen_and_fit = ensemble.screen_and_fit

    def look(*arguments):
        pools = [p for p in threadpool_info() if p["user_api"] == "blas"]
        seen.update(pool["num_threads"] for pool in pools)
        return screen_and_fit(*arguments)

    monkeypatch.setattr(ensemble, "screen_and_fit", look)
    with threadpool_limits(2, "blas"):
        AutoKernelRegressor().fit(X, TARGET)
        after = [p for p in threadpool_info() if p["user_api"] == "blas"]
    assert seen == {1}
    assert {pool["num_threads"] for pool in after} == {2}


def test_workers_follow_the_configuration():
    def look(_):
        return threading.get_ident(), get_config()["working_memory"]

    with joblib.parallel_config(n_jobs=2), config_context(working_memory=7):
        threads, memories = zip(
            *Workers().each(look, range(4), ""), strict=True
        )
    assert threading.get_ident() not in threads
    assert set(memories) == {7}


@pytest.mark.parametrize("cache", ["damaged", "no folder"])
@pytest.mark.slow
def test_any_cache_will_do_and_none_is_in_the_package(tmp_path, cache):
    shutil.copytree(
        ROOT / "skfda_bandwidth",
        tmp_path / "skfda_bandwidth",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    code = (
        "from skfda_bandwidth.metrics import HausdorffDistance;"
        "HausdorffDistance(time_scale=0).pairwise([[0, 1], [2, 3]])"
    )
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)
    if cache == "no folder":
        (tmp_path / "cache").touch()
    for _ in range(1 + (cache == "damaged")):
        subprocess.check_call(
            [sys.executable, "-c", code], cwd=tmp_path, env=environment
        )
        for path in tmp_path.glob("cache/**/*.nb?"):
            path.write_bytes(path.read_bytes()[:40])
    assert not list((tmp_path / "skfda_bandwidth").rglob("*.nb?"))
