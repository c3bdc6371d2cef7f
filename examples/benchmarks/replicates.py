"""Errors and coverage on replicate scans and on windows of a series.

Usage: python examples/benchmarks/replicates.py FOLDER

FOLDER is as for accuracy.py. No model is told the groups or the gap.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import print_table
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

from skfda_bandwidth import (
    AutoKernelClassifier,
    AutoKernelRegressor,
    LocalLinearRegressor,
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
)

REGRESSORS = {
    "Nadaraya-Watson": NadarayaWatsonRegressor,
    "local linear": LocalLinearRegressor,
    "automatic": AutoKernelRegressor,
}


def scan(X, rng):
    """Add noise of 0.2% of the spread between the curves."""
    return X + 0.002 * X.std(axis=0).mean() * rng.normal(size=X.shape)


def rescanned(n, share, rng):
    """Return shuffled rows, with three for this share of the samples."""
    again = rng.permutation(n)[: round(share * n)]
    return rng.permutation(np.r_[np.arange(n), again, again])


def scores(X, y, new, truth):
    row = {}
    for name, kind in REGRESSORS.items():
        model = kind().fit(X, y)
        low, high = model.predict_interval(new).T
        errors = np.abs(model.predict(new) - truth)
        row[f"{name}, MSE"] = np.mean(errors**2)
        row[f"{name}, coverage"] = np.mean((low <= truth) & (truth <= high))
        needed = 2 * np.quantile(errors, 0.9)
        row[f"{name}, width"] = np.mean(high - low) / needed
    return pd.Series(row)


def simulated_scans(folder, rng):
    for name, n in ("tecator", 160), ("cookie", 40):
        data = np.load(folder / f"{name}.npz")
        X, y = data["X"], data["fat"]
        new = scan(X[n:], rng)
        for share in 0, 0.1, 0.25, 0.5, 1:
            rows = rescanned(n, share, rng)
            found = scores(scan(X[rows], rng), y[rows], new, y[n:])
            yield f"{name}, {share:.0%} scanned three times", found


def real_scans(folder):
    data = np.load(folder / "regression" / "pegase_protein_micronir.npz")
    X, y, train = data["X"], data["y"][:, 0], data["train"]
    yield "pegase", scores(X[train], y[train], X[~train], y[~train])
    data = np.load(folder / "regression" / "fishoil_raman.npz")
    X, y = data["X"], data["y"][:, 0]
    tests = [data["groups"] % 4 == fold for fold in range(4)]
    folds = [scores(X[~t], y[~t], X[t], y[t]) * t.mean() for t in tests]
    yield "fish oil", sum(folds)


def windows(folder, rng):
    nox = np.log1p(np.load(folder / "poblenou.npz")["X"].ravel())
    chain = lfilter([1], [1, -0.9], rng.normal(size=2000))
    for name, series in ("poblenou", nox), ("AR(0.9)", chain):
        spans = sliding_window_view(series, 60)[::2]
        past, future = spans[:600], spans[630:]
        yield (
            f"{name} windows",
            scores(past[:, :48], past[:, -1], future[:, :48], future[:, -1]),
        )


def wrong_labels(folder, rng):
    for name in "phoneme", "ucr/ecg200":
        data = np.load(folder / f"{name}.npz")
        X, y, train = data["X"], data["y"], data["train"]
        kinds, labels = np.unique(y[train], return_inverse=True)
        wrong = rng.random(len(labels)) < 0.15
        labels += wrong * rng.integers(1, len(kinds), len(labels))
        labels = kinds[labels % len(kinds)]
        for share in 0, 1:
            rows = rescanned(len(labels), share, rng)
            scans = scan(X[train][rows], rng)
            yield (
                f"{name}, {share:.0%} scanned three times",
                {
                    kind.__name__: kind()
                    .fit(scans, labels[rows])
                    .score(X[~train], y[~train])
                    for kind in (
                        NadarayaWatsonClassifier,
                        AutoKernelClassifier,
                    )
                },
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds the data sets")
    folder, rng = parser.parse_args().folder, np.random.default_rng(0)
    rows = [
        *simulated_scans(folder, rng),
        *real_scans(folder),
        *windows(folder, rng),
    ]
    print_table(pd.DataFrame(dict(rows)).T, ".3f")
    print_table(pd.DataFrame(dict(wrong_labels(folder, rng))).T, ".3f")
