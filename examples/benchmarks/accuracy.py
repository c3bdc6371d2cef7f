"""Score the automatic estimators, untuned, beside tuned peers.

Usage: python examples/benchmarks/accuracy.py FOLDER [PART ...]

FOLDER holds a NumPy archive for each data set, with the curves ``X``, their
``grid`` and, where the source has them, a ``train`` mask and ``groups``.
Those in ``regression/`` have a column of ``y`` for each of ``targets``; those
in ``ucr/`` and ``uea/`` have labels ``y``; the others have a key for each
target. PLS is tuned here. Published scores are in ``peers_series.csv`` and
``peers_classification.csv`` beside this file.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from skfda import FDataGrid
from timing import machine, simulate
from tuned_pls import tuned_pls

from skfda_bandwidth import (
    AutoKernelClassifier,
    AutoKernelRegressor,
    KernelRidgeRegressor,
    LocalLinearRegressor,
    NadarayaWatsonRegressor,
)

TASKS = {
    "regression/nirsoil": ["Nt", "Ciso", "CEC"],
    "regression/wheat_kernels": ["protein"],
    "regression/pegase_protein_micronir": ["protein"],
    "regression/fishoil_raman": ["iodine"],
    "regression/corn": ["moisture", "oil", "protein", "starch"],
    "regression/diesel_swri": ["CN", "D4052", "VISC"],
    "regression/mash_nir": ["Glucose", "Ethanol"],
    "regression/emulsions_nir": ["PUFAtot"],
    "regression/emulsions_raman": ["PUFAfat"],
    "regression/soil_australia": ["carbon", "clay"],
    "regression/leaf_ely": ["LMA_g_m2", "N_g_m2"],
    "regression/tablets_dyrby_nir": ["active_pct_ww"],
    "regression/cassava_tbc": ["TBC"],
    "regression/tser_Covid3Month": ["target"],
    "regression/bike_2011": ["total_rentals"],
    "regression/lime_cv98": ["SOC", "pH", "Clay"],
    "regression/lime_h138_mir": ["SOC", "pH", "Clay"],
    "regression/lime_sc93": ["SOC", "pH", "Clay"],
    "regression/lime_sp231": ["SOM", "pH", "Clay"],
    "regression/manure": ["DM", "total_N", "P"],
    "regression/flood1": ["depth"],
    "regression/milk_robot": ["fat", "lactose", "protein"],
    "aemet": ["mean_logprec"],
    "cookie": ["fat", "flour", "sucrose", "water"],
    "sugar": ["ash"],
    "tecator": ["fat", "protein", "water"],
}


def print_table(table, form):
    print("\n|", " | ".join(["", *table.columns]), "|")
    print("|---" * (table.shape[1] + 1) + "|")
    for name, row in table.iterrows():
        cells = (f"{value:{form}}" for value in row)
        print("|", " | ".join([name, *cells]), "|", flush=True)


def read_task(folder, name, target):
    """Return the rows that have the target, and a mask for each test set."""
    data = dict(np.load(folder / f"{name}.npz"))
    if "targets" in data:
        data[target] = data["y"][:, list(data["targets"]).index(target)]
    if name == "tecator":  # The split of Ferraty and Vieu.
        data["train"] = np.arange(215) < 160
    known = np.isfinite(data[target])
    groups = data["groups"][known] if "groups" in data else None
    ranks = (
        np.arange(known.sum())
        if groups is None
        else np.unique(groups, return_inverse=True)[1]
    )
    tests = (
        [~data["train"][known]]
        if "train" in data
        else [ranks % 4 == fold for fold in range(4)]
    )
    X = FDataGrid(data["X"][known], data["grid"])
    return X, data[target][known], groups, tests


def regression_scores(folder, name, target):
    warnings.simplefilter("ignore")
    X, y, groups, tests = read_task(folder, name, target)
    values, rows = X.data_matrix[..., 0], []
    for test in tests:
        known = None if groups is None else groups[~test]
        model = AutoKernelRegressor().fit(X[~test], y[~test], groups=known)
        low, high = model.predict_interval(X[test]).T
        peer = tuned_pls(values[~test], y[~test], known, values[test])
        errors = (np.array([peer, model.predict(X[test])]) - y[test]) ** 2
        is_covered = (low <= y[test]) & (y[test] <= high)
        rows += zip(*errors, is_covered, high - low, strict=True)
    pls, ours, covered, width = np.mean(rows, axis=0)
    needed = 2 * np.quantile(np.array(rows)[:, 1] ** 0.5, 0.9)
    scores = {
        "PLS": pls,
        "automatic": ours,
        "ratio": ours / pls,
        "coverage": covered,
        "width": width / needed,
    }
    return f"{Path(name).name}: {target}", scores


def regression(folder):
    rows = Parallel(-1)(
        delayed(regression_scores)(folder, name, target)
        for name, targets in TASKS.items()
        for target in targets
    )
    table = pd.DataFrame(dict(rows)).T
    print_table(table, ".4g")
    for name, ratios in (
        ("lime to milk_robot", table["ratio"][25:44]),
        ("all", table["ratio"]),
    ):
        print(
            f"\nRatios, {name}: geometric mean {stats.gmean(ratios):.2f}, "
            f"median {ratios.median():.2f}"
        )


def series_error(folder, task):
    warnings.simplefilter("ignore")
    name, target = task.split(":")
    X, y, _, (test,) = read_task(folder, f"regression/{name}", target)
    model = AutoKernelRegressor().fit(X[~test], y[~test])
    return np.mean((model.predict(X[test]) - y[test]) ** 2) ** 0.5


def series(folder):
    """Print the test RMSE on time series, beside the published ones."""
    table = pd.read_csv(
        Path(__file__).with_name("peers_series.csv"), index_col="task"
    )
    ours = Parallel(-1)(delayed(series_error)(folder, t) for t in table.index)
    table["automatic"] = ours
    ratios = table.rdiv(ours, axis=0) ** 2
    table.loc["our MSE over theirs"] = stats.gmean(ratios)
    print_table(table, ".3g")


def classification_scores(path):
    warnings.simplefilter("ignore")
    data = np.load(path)
    X, y, train = FDataGrid(data["X"], data["grid"]), data["y"], data["train"]
    model = AutoKernelClassifier().fit(X[train], y[train])
    return model.score(X[~train], y[~train])


def classification(folder):
    peers = pd.read_csv(
        Path(__file__).with_name("peers_classification.csv"), index_col="name"
    )
    for archive, table in peers.groupby("archive"):
        table = table.drop(columns="archive").dropna(axis=1)
        table["automatic"] = Parallel(-1)(
            delayed(classification_scores)(
                folder / archive.lower() / f"{name}.npz"
            )
            for name in table.index
        )
        table.loc["mean"] = table.mean()
        print_table(table, ".3f")


def coverage(n_repeats=3):
    """Cover 2,000 new responses with 90% intervals from 800 curves."""
    rows = {}
    for kind in (
        NadarayaWatsonRegressor,
        LocalLinearRegressor,
        KernelRidgeRegressor,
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
    print_table(pd.DataFrame(rows).T, ".3f")


if __name__ == "__main__":
    parts = {
        "regression": regression,
        "series": series,
        "classification": classification,
        "coverage": lambda _: coverage(),
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds the data sets")
    parser.add_argument("parts", nargs="*", help=f"some of {list(parts)}")
    arguments = parser.parse_args()
    print(machine())
    for part in arguments.parts or parts:
        parts[part](arguments.folder)
