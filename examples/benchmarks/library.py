"""Time the automatic regressor on a library of spectra, beside PLS.

Usage: python examples/benchmarks/library.py FOLDER [CURVES ...]

FOLDER is that of accuracy.py. Each curve mixes three random soil spectra.
"""

import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
from skfda import FDataGrid
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits
from timing import in_new_process, machine, peak_megabytes, seconds

from skfda_bandwidth import AutoKernelRegressor

N_NEW = 1000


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


def automatic(folder, n, n_jobs=None):
    warnings.simplefilter("ignore")
    values, grid, y = mixtures(folder, N_NEW + n)
    X, new = FDataGrid(values[N_NEW:], grid), FDataGrid(values[:N_NEW], grid)
    with threadpool_limits(1):
        AutoKernelRegressor().fit(X[:30], y[:30])  # Compiles the loops.
        model = AutoKernelRegressor(n_jobs=n_jobs)
        found = {
            "fit, s": seconds(model.fit, X, y[N_NEW:], repeats=1),
            "first interval, s": seconds(
                model.predict_interval, new[:1], repeats=1
            ),
            "one interval, ms": 1000
            * seconds(model.predict_interval, new[:1], repeats=30),
            "one prediction, ms": 1000
            * seconds(model.predict, values[:1], repeats=30),
            "MSE": np.mean((model.predict(new) - y[:N_NEW]) ** 2),
            "peak memory, GB": peak_megabytes() / 1000,
        }
    size = len(pickle.dumps(model)) / X.data_matrix.nbytes
    return found | {"pickle / curves": size}


def pls(folder, n):
    values, _, y = mixtures(folder, N_NEW + n)
    search = GridSearchCV(
        PLSRegression(scale=False), {"n_components": range(2, 21, 2)}
    )
    with threadpool_limits(1):
        time = seconds(search.fit, values[N_NEW:], y[N_NEW:], repeats=1)
        one = seconds(search.best_estimator_.predict, values[:1], repeats=30)
    error = np.mean((search.predict(values[:N_NEW]) - y[:N_NEW]) ** 2)
    return {"PLS search, s": time, "one PLS, ms": 1000 * one, "PLS MSE": error}


if __name__ == "__main__":
    print(machine())
    folder = Path(sys.argv[1])
    for n in map(int, sys.argv[2:] or [100, 480, 2000, 20_000, 100_000]):
        found = in_new_process(automatic, folder, n)
        if n <= 20_000:
            found |= in_new_process(pls, folder, n)
            two = in_new_process(automatic, folder, n, 2)
            found["fit with n_jobs=2, s"] = two["fit, s"]
        print(f"\n{n:,} curves")
        for name, value in found.items():
            print(f"  {name}: {value:.3g}", flush=True)
