"""Time the automatic regressor on a library of spectra, beside PLS.

Usage: python examples/benchmarks/library.py FOLDER [CURVES ...]

FOLDER is that of accuracy.py. Each curve mixes three random soil spectra.
Times are those of the processor, on one thread. Without CURVES it runs four
sizes up to 20,000, and then times the checks, ten targets and a mixed frame.
"""

import pickle
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from skfda import FDataGrid
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits
from timing import in_new_process, machine, peak_megabytes, seconds

from skfda_bandwidth import (
    AutoKernelClassifier,
    AutoKernelRegressor,
    KernelRidgeClassifier,
    curves_from_long,
)

N_NEW = 1000
SIZES = 100, 480, 2000, 20_000


def cpu_seconds(function, *args, repeats=1, **kwargs):
    """Return the least processor time of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function(*args, **kwargs)
        times.append(time.process_time() - start)
    return min(times)


def mixtures(folder, n):
    """Return spectra, and a smooth function of three bands plus noise."""
    data = np.load(folder / "regression" / "nirsoil.npz")
    spectra, rng = data["X"].astype(float), np.random.default_rng(0)
    values = np.empty((n, spectra.shape[1]))
    for row in values:
        row[:] = rng.dirichlet(np.ones(3)) @ rng.choice(spectra, 3)
    bands = values[:, [50, 200, 400]] - values[:, [120, 300, 550]]
    a, b, c = ((bands - bands.mean(axis=0)) / bands.std(axis=0)).T
    y = np.sin(2 * a) + np.tanh(b * c) + rng.normal(0, 0.1, n)
    return values, data["grid"].astype(float), y


def automatic(folder, n):
    warnings.simplefilter("ignore")
    values, grid, y = mixtures(folder, N_NEW + n)
    X = FDataGrid(values[N_NEW:], grid)
    new = FDataGrid(values[:N_NEW], grid)
    with threadpool_limits(1):
        model = AutoKernelRegressor().fit(X[:30], y[:30])  # Compiles loops.
        found = {
            "fit, s": cpu_seconds(model.fit, X, y[N_NEW:], repeats=runs(n)),
            "first interval, s": cpu_seconds(model.predict_interval, new[:1]),
            "one interval, ms": 1000
            * cpu_seconds(model.predict_interval, new[:1], repeats=30),
            "one prediction, ms": 1000
            * cpu_seconds(model.predict, values[:1], repeats=100),
            "MSE": np.mean((model.predict(new) - y[:N_NEW]) ** 2),
            "peak memory, GB": peak_megabytes() / 1000,
        }
        if n == 2000:
            one, two = (
                seconds(m.fit, X, y[N_NEW:], repeats=1)
                for m in (model, AutoKernelRegressor(n_jobs=2))
            )
            found["speed-up with n_jobs=2"] = one / two
    size = len(pickle.dumps(model)) / X.data_matrix.nbytes
    return found | {"pickle / curves": size}


def runs(n):
    """Repeat the fits that are short enough for noise to matter."""
    return 3 if n < 1000 else 1


def pls(folder, n):
    values, _, y = mixtures(folder, N_NEW + n)
    search = GridSearchCV(
        PLSRegression(scale=False), {"n_components": range(2, 21, 2)}
    )
    with threadpool_limits(1):
        fit = cpu_seconds(
            search.fit, values[N_NEW:], y[N_NEW:], repeats=runs(n)
        )
        best = search.best_estimator_
        one = cpu_seconds(best.predict, values[:1], repeats=100)
    error = np.mean((search.predict(values[:N_NEW]) - y[:N_NEW]) ** 2)
    return {"PLS search, s": fit, "one PLS, ms": 1000 * one, "PLS MSE": error}


def beside_pls(folder, n):
    found = in_new_process(automatic, folder, n)
    if n <= max(SIZES):
        found |= in_new_process(pls, folder, n)
        found["fit / PLS search"] = found["fit, s"] / found["PLS search, s"]
        found["one prediction / PLS's"] = (
            found["one prediction, ms"] / found["one PLS, ms"]
        )
    return found


def checks(folder, n=480):
    """Time fits in which a check acts, over a clean one with them off."""
    values, grid, y = mixtures(folder, n)
    X = FDataGrid(values, grid)
    rows = np.arange(n)
    off = AutoKernelRegressor(drop_gross_errors=False, gap=0)
    plain = cpu_seconds(off.fit, X, y, groups=rows, repeats=2)

    model = AutoKernelRegressor()
    slipped = np.where(rows % 60 == 0, y + 20, y)
    found = {"wrong values": cpu_seconds(model.fit, X, slipped)}
    assert len(model.gross_errors_)

    # The instrument and the reference method both wander.
    noise = np.random.default_rng(0).normal(size=(n, len(grid) + 1))
    drift = gaussian_filter1d(noise, 4, axis=0)
    drifted = FDataGrid(values + 0.1 * drift[:, 1:], grid)
    found["an inferred gap"] = cpu_seconds(
        model.fit, drifted, y + 4 * drift[:, 0]
    )
    assert model.gap_

    found["four groups"] = cpu_seconds(model.fit, X, y, groups=4 * rows // n)
    return {name: taken / plain for name, taken in found.items()}


def targets(folder, n=480):
    """Time ten targets, each a function of other bands, over one."""
    values, grid, _ = mixtures(folder, n)
    X = FDataGrid(values, grid)
    bands = values[:, 20:620:30] - values[:, 90:690:30]
    a, b = np.hsplit((bands - bands.mean(axis=0)) / bands.std(axis=0), 2)
    noise = np.random.default_rng(1).normal(0, 0.1, a.shape)
    y = np.sin(2 * a) + np.tanh(b) + noise
    model = AutoKernelRegressor()
    one = np.mean([cpu_seconds(model.fit, X, y[:, j]) for j in (0, 5, 9)])
    return {"ten targets / one": cpu_seconds(model.fit, X, y) / one}


def markers(n=200):
    """Time the classifier on three sparse markers and two numbers."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["age", "dose"])
    for name in "abc":
        level, slope = rng.normal(size=(2, n))
        who = np.repeat(np.arange(n), rng.integers(3, 7, n))
        t = rng.uniform(0, 2, len(who))
        v = level[who] + slope[who] * (t - 1) + rng.normal(0, 0.3, len(t))
        visits = pd.DataFrame({"id": who, "t": t, "v": v})
        X[name] = curves_from_long(visits, id="id", time="t", values="v")
    y = level + X["age"] + rng.normal(size=n) > 0
    auto, ridge = (
        cpu_seconds(model.fit, X, y, repeats=2)
        for model in (AutoKernelClassifier(), KernelRidgeClassifier())
    )
    return {"automatic / kernel ridge": auto / ridge}


def show(title, found):
    print(f"\n{title}")
    for name, value in found.items():
        print(f"  {name}: {value:.3g}", flush=True)


if __name__ == "__main__":
    print(machine())
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    for n in map(int, sys.argv[2:] or SIZES):
        show(f"{n:,} curves", beside_pls(folder, n))
    if not sys.argv[2:]:
        with threadpool_limits(1):
            show("480 curves, over a fit with the checks off", checks(folder))
            show("480 curves", targets(folder))
            show("Three markers and two numbers", markers())
