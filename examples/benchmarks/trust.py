"""How the estimators meet strange curves, wrong values and hard labels.

Usage: python examples/benchmarks/trust.py FOLDER

FOLDER is as for accuracy.py.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import print_table
from replicates import REGRESSORS
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from skfda_bandwidth import (
    AutoKernelClassifier,
    AutoKernelRegressor,
    NadarayaWatsonClassifier,
)
from skfda_bandwidth.datasets import load_tecator


def covered(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


def is_flagged(model, curve):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict([curve])
    return bool(caught)


def strange_curves(X, y, new, truth):
    models = {name: kind().fit(X, y) for name, kind in REGRESSORS.items()}
    rows = {}
    for fault, curves in {
        "none": new,
        "all zeros": 0 * new,
        "transmittance": 10**-new,
        "one channel 10% high": new * (1 + 0.1 * (np.arange(100) == 40)),
        "one channel 0.1% high": new * (1 + 0.001 * (np.arange(100) == 40)),
    }.items():
        flags = [is_flagged(models["local linear"], x) for x in curves]
        rows[fault] = {"flagged": np.mean(flags)} | {
            f"{name} covers": covered(model, curves, truth)
            for name, model in models.items()
        }
    print_table(pd.DataFrame(rows).T, ".2f")


def wrong_values(X, y, new, truth):
    def error(kind, X, y):
        predicted = kind().fit(X, y).predict(new).reshape(len(new), -1)
        return np.mean((predicted[:, 0] - truth) ** 2)

    rng, rows = np.random.default_rng(0), {}
    slips = np.eye(len(y))[np.argsort(y)[[4, 80, 150]]]
    spoilt, gaps = X.copy(), np.where(rng.random(len(y)) < 0.5, np.nan, y)
    spoilt[7, 40] = -9999
    faults = {
        "one y times 10": [(X, y * (1 + 9 * slip)) for slip in slips],
        "one y times 1,000": [(X, y * (1 + 999 * slip)) for slip in slips],
        "one cell of -9999": [(spoilt, y)],
        "a target of noise": [(X, np.c_[y, rng.normal(0, 1e6, len(y))])],
        "a target with gaps": [(X, np.c_[y, gaps])],
    }
    for name, kind in REGRESSORS.items():
        clean = error(kind, X, y)
        rows[name] = {
            fault: max(error(kind, *case) for case in cases) / clean
            for fault, cases in faults.items()
        }
    print_table(pd.DataFrame(rows), ".2f")


def other_instruments(folder):
    rows = {}
    for path in [folder / "regression/corn.npz", *folder.glob("transfer/*")]:
        data = np.load(path)
        train = np.arange(len(data["X"])) % 4 != 0
        for target, y in zip(data["targets"], data["y"].T, strict=True):
            model = AutoKernelRegressor().fit(data["X"][train], y[train])
            for name in (name for name in data if name.startswith("X")):
                new = data[name][~train]
                rows[f"{path.stem}: {target}, {name}"] = {
                    "flagged": np.mean([is_flagged(model, x) for x in new]),
                    "covered": covered(model, new, y[~train]),
                }
    print_table(pd.DataFrame(rows).T, ".2f")


def unseen_classes(folder):
    """Leave out one class at a time, of the small sets with 3 to 6."""
    rows = {}
    for path in sorted(folder.glob("u??/*.npz")):
        X, y, train = map(np.load(path).get, ["X", "y", "train"])
        if not 3 <= len(set(y)) <= 6 or X[train].size > 40_000:
            continue
        found = []
        for label in np.unique(y):
            seen = train & (y != label)
            model = AutoKernelClassifier().fit(X[seen], y[seen])
            p, is_new = model.typicality(X[~train]), y[~train] == label
            is_low = p <= 0.1
            found.append(
                {
                    "unseen at most 0.1": is_low[is_new].mean(),
                    "seen at most 0.1": is_low[~is_new].mean(),
                    "AUC": roc_auc_score(is_new, -p),
                }
            )
        rows[path.stem] = pd.DataFrame(found).mean()
    table = pd.DataFrame(rows)
    print_table(table.assign(mean=table.mean(axis=1)).T, ".2f")


def labels(folder):
    rows = {}
    for path in sorted(folder.glob("ucr/*.npz")):
        X, y, train = map(np.load(path).get, ["X", "y", "train"])
        model = NadarayaWatsonClassifier().fit(X[train], y[train])
        one = KNeighborsClassifier(1).fit(X[train], y[train])
        X, y = X[~train], y[~train]
        is_true = y[:, np.newaxis] == model.classes_
        rows[path.stem] = {
            "accuracy": model.score(X, y),
            "of one neighbour": one.score(X, y),
            "90% sets cover": model.predict_set(X)[is_true].mean(),
            "probability 0": np.mean(model.predict_proba(X)[is_true] == 0),
        }
    print_table(pd.DataFrame(rows).mean(axis=1).to_frame("mean").T, ".3f")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds the data sets")
    warnings.simplefilter("ignore")
    spectra, contents = load_tecator(return_X_y=True)
    X, y = spectra.data_matrix[..., 0], contents[:, 0]
    strange_curves(X[:160], y[:160], X[160:], y[160:])
    wrong_values(X[:160], y[:160], X[160:], y[160:])
    for part in other_instruments, unseen_classes, labels:
        part(parser.parse_args().folder)
