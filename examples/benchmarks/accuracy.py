"""Score the automatic estimators, untuned, beside the peers' tuned results.

Usage: python examples/benchmarks/accuracy.py FOLDER

FOLDER holds a NumPy archive for each data set, directly or in ``ucr/``, with
the curves ``X``, their ``grid``, the targets (``y`` for classes), and
``train`` for the source's split. The peers' scores are in ``peers_*.csv``
beside this file; docs/accuracy.md says how they were tuned.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from skfda import FDataGrid
from skfda.misc.hat_matrix import KNeighborsHatMatrix
from skfda.misc.kernels import epanechnikov
from skfda.ml.regression import KernelRegression
from skfda.preprocessing.smoothing import BasisSmoother
from skfda.representation.basis import BSplineBasis
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits
from timing import in_new_process, machine, peak_megabytes, seconds, simulate

from skfda_bandwidth import (
    AutoKernelClassifier,
    AutoKernelRegressor,
    LocalLinearRegressor,
    NadarayaWatsonRegressor,
)


def load(folder, name):
    path = folder / f"{name}.npz"
    data = np.load(path if path.exists() else folder / "ucr" / path.name)
    return FDataGrid(data["X"], data["grid"]), data


def peers(kind):
    path = Path(__file__).with_name(f"peers_{kind}.csv")
    return pd.read_csv(path, index_col="task")


def print_table(table, digits):
    print("\n|", " | ".join(["", *table.columns]), "|")
    print("|---" * (table.shape[1] + 1) + "|")
    for name, row in table.iterrows():
        cells = (f"{value:.{digits}f}" for value in row)
        print("|", " | ".join([name, *cells]), "|", flush=True)


def test_error(model, folder, task):
    name, target = task.split("_", 1)
    X, data = load(folder, name)
    y, rows = data[target], np.arange(len(X))
    first_test = {"cookie": 40, "tecator": 160}.get(name)
    folds = [rows % 4 == fold for fold in range(4)]
    return np.mean(
        [
            mean_squared_error(
                y[test], model.fit(X[~test], y[~test]).predict(X[test])
            )
            for test in (folds if first_test is None else [rows >= first_test])
        ]
    )


def regression(folder):
    table = peers("regression")
    best_peer = table.min(axis=1)
    for name, model in [
        ("local linear, L2", LocalLinearRegressor()),
        ("auto", AutoKernelRegressor()),
    ]:
        table[name] = [test_error(model, folder, task) for task in table.index]
    table["auto / best peer"] = ratios = table["auto"] / best_peer
    print_table(table, 3)
    print(
        f"\nGeometric mean of the ratios: {np.exp(np.log(ratios).mean()):.3f}"
    )


def classification(folder):
    table = peers("classification")
    for task in table.index:
        X, data = load(folder, task)
        y, train = data["y"], data["train"]
        model = AutoKernelClassifier().fit(X[train], y[train])
        table.loc[task, "auto"] = model.score(X[~train], y[~train])
    table.loc["mean"] = table.mean()
    print_table(table, 3)


def coverage(n_repeats=5):
    """Cover 2,000 new responses with 90% intervals from 800 curves."""
    rows = {}
    for kind in (
        NadarayaWatsonRegressor,
        LocalLinearRegressor,
        AutoKernelRegressor,
    ):
        for noise in "constant", "varying":
            results = []
            for seed in range(n_repeats):
                X, y = simulate(2800, seed=seed)
                noisy = X.data_matrix.mean(axis=(1, 2)) > 0
                spread = np.where(noisy, 1.5, 0) if noise == "varying" else 0.5
                y += spread * np.random.default_rng([seed, 1]).normal(
                    size=2800
                )
                model = kind().fit(X[:800], y[:800])
                low, high = model.predict_interval(X[800:]).T
                inside = (low <= y[800:]) & (y[800:] <= high)
                widths, noisy = high - low, noisy[800:]
                ratio = widths[noisy].mean() / widths[~noisy].mean()
                results.append((inside.mean(), ratio))
            covered, ratios = np.transpose(results)
            rows[f"{kind.__name__}, {noise} noise"] = {
                "coverage": covered.mean(),
                "lowest": covered.min(),
                "highest": covered.max(),
                "width, noisy / quiet half": ratios.mean(),
            }
    print_table(pd.DataFrame(rows).T, 3)


def tuned_scikit_fda(X, y):
    """Tune k by 5-fold cross-validation on five variants of the curves."""
    variants = [X]
    for n_basis in 12, 24:
        basis = BSplineBasis(X.domain_range, n_basis=n_basis, order=5)
        smooth = BasisSmoother(basis, return_basis=True).fit_transform(X)
        for order in 1, 2:
            derivative = smooth.derivative(order=order)
            variants.append(derivative.to_grid(X.grid_points))
    hat = KNeighborsHatMatrix(kernel=epanechnikov)
    grid = {"kernel_estimator__n_neighbors": range(2, 42, 2)}
    for variant in variants:
        GridSearchCV(KernelRegression(kernel_estimator=hat), grid).fit(
            variant, y
        )


def large_fit():
    with threadpool_limits(1):
        time = seconds(AutoKernelRegressor().fit, *simulate(5000), repeats=1)
    return time, peak_megabytes()


def cost():
    X, y = simulate(200)
    ours = seconds(AutoKernelRegressor().fit, X, y)
    theirs = seconds(tuned_scikit_fda, X, y)
    print(f"\n200 curves: {ours:.2f} s; tuned scikit-fda {theirs:.2f} s")
    print(
        "5,000 curves: {:.0f} s, {:.0f} MB".format(*in_new_process(large_fit))
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds the data sets")
    folder = parser.parse_args().folder
    print(machine())
    with threadpool_limits(1):
        regression(folder)
        classification(folder)
        coverage()
        cost()
