"""Move the automatic regressor to another instrument or season.

Usage: python examples/benchmarks/transfer.py FOLDER [PART ...]

FOLDER is as for accuracy.py. ``transfer/`` and corn hold the same samples as
other instruments measured them, in ``X_<name>``. Gains, tilts and shifts of
the axis are simulated. Every fourth row tests.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats
from tuned_pls import tuned_pls

from skfda_bandwidth import (
    AutoKernelRegressor,
    select_samples,
    validate,
)

PAIRS = [
    *(("regression/corn", t, x) for t in range(4) for x in ("X_mp5", "X_mp6")),
    *(("transfer/wheat_idrc2016", 0, x) for x in ("X_B2", "X_B_test")),
    ("transfer/rice_kernel_powder", 0, "X_powder"),
    ("transfer/wheat_idrc2016", 0, "X_A_test"),
    *(("regression/milk_robot", t, "X") for t in range(3)),
    ("regression/cassava_tbc", 0, "X"),
    *(
        (name, 0, change)
        for name in ("regression/corn", "regression/mash_nir")
        for change in ("gain", "tilt", "axis")
    ),
]


def simulated(X, change):
    """Return the curves as another instrument might have measured them."""
    axis = np.linspace(-1, 1, X.shape[1])
    if change == "axis":  # By a hundredth of its length.
        X = np.array([np.interp(axis + 0.02, axis, x) for x in X])
    X = X * {"gain": 2, "tilt": 1 + 0.3 * axis, "axis": 1}[change]
    noise = np.median(np.abs(np.diff(X, 4))) / 70**0.5
    return X + X.std() + np.random.default_rng(0).normal(0, noise, X.shape)


def spread(rows, size=10):
    return rows[np.linspace(0, len(rows) - 1, size).astype(int)]


def read(folder, name, target, other):
    """Return old and new curves, y, and the rows to train, adapt and test."""
    data = np.load(folder / f"{name}.npz")
    old = data["X"].astype(float)
    new = data[other].astype(float) if other in data else simulated(old, other)
    y = data["y"][:, target]
    if other == "X":  # A later season, which gives the standards too.
        train, late = (
            np.flatnonzero(data["train"]),
            np.flatnonzero(~data["train"]),
        )
        return (
            old,
            new,
            y,
            train,
            spread(late),
            np.setdiff1d(late, spread(late)),
        )
    train = np.flatnonzero(np.arange(len(y)) % 4)
    return old, new, y, train, spread(train), np.arange(0, len(y), 4)


def piecewise_direct(old, new, spectra, alpha, reach=5):
    """Map `spectra` to the old instrument, each point from those around it."""

    def windows(values):
        padded = np.pad(
            values - new.mean(axis=0), [(0, 0), (reach, reach)], "edge"
        )
        return sliding_window_view(padded, 2 * reach + 1, 1).swapaxes(0, 1)

    # The ridge shrinks each map towards a plain offset.
    known, changes = windows(new), (old - new).T[..., np.newaxis]
    inner = known.mT @ known
    inner += (
        alpha
        * inner.trace(axis1=1, axis2=2)[:, None, None]
        * np.eye(2 * reach + 1)
    )
    slopes = np.linalg.solve(inner, known.mT @ changes)
    return (
        spectra
        + (old - new).mean(axis=0)
        + (windows(spectra) @ slopes)[..., 0].T
    )


def standardized_pls(X, y, old, new, truth, spectra):
    """Predict by tuned PLS, after the best map for held-out standards."""
    mapped = []
    for alpha in np.logspace(-4, 3, 8):
        for i in range(len(old)):
            rest = np.arange(len(old)) != i
            mapped.append(
                piecewise_direct(old[rest], new[rest], new[[i]], alpha)
            )
        mapped.append(piecewise_direct(old, new, spectra, alpha))
    found = tuned_pls(X, y, None, np.vstack(mapped)).reshape(8, -1)
    errors = np.sum((found[:, : len(old)] - truth) ** 2, axis=1)
    return found[errors.argmin(), len(old) :]


def plain_ways(model, old, new, y, train, some, test, has_pairs):
    """Predict the test rows in each way, as one would by hand."""
    standards, values = new[some], y[some]
    line = np.polyfit(model.predict(standards), values, 1)
    refit = AutoKernelRegressor().fit(
        np.vstack([old[train], standards]), np.append(y[train], values)
    )
    alone = AutoKernelRegressor().fit(standards, values)
    found = {
        "slope and bias": np.polyval(line, model.predict(new[test])),
        "refit": refit.predict(new[test]),
        "alone": alone.predict(new[test]),
    }
    if has_pairs:
        moved = standards - standards.mean(axis=0)
        gain = np.vdot(moved, old[some]) / np.vdot(moved, moved)
        centered = new[test] - standards.mean(axis=0)
        for name, factor in ("shift", 1), ("gain", gain):
            mapped = factor * centered + old[some].mean(axis=0)
            found[name] = model.predict(mapped)
    return found


def adaptation_scores(folder, name, target, other):
    warnings.simplefilter("ignore")
    old, new, y, train, some, test = read(folder, name, target, other)
    model = AutoKernelRegressor().fit(old[train], y[train])

    def error(predicted):
        return np.mean((predicted - y[test]) ** 2) ** 0.5

    has_pairs = other != "X"
    plain = plain_ways(model, old, new, y, train, some, test, has_pairs)
    errors = {way: error(found) for way, found in plain.items()}
    row = {
        "unchanged": error(model.predict(new[test])),
        "best way": min(errors, key=errors.get),
        "best": min(errors.values()),
    }
    given = {"values": (y[some], None)}
    if has_pairs:
        row["PDS"] = error(
            standardized_pls(
                old[train], y[train], old[some], new[some], y[some], new[test]
            )
        )
        given["both"] = y[some], old[some]
    for way, (values, pairs) in given.items():
        adapted = model.adapt(new[some], values, paired_with=pairs)
        row[way] = error(adapted.predict(new[test]))
    scores = validate(adapted, new[test], y[test], groups=test).scores
    row["adapt"] = scores["rmsep"]
    row["reported"] = validate(adapted).scores["rmsep"]
    row["coverage"] = scores["coverage"]
    row["alarms"] = scores["strange"]
    return f"{Path(name).name} {target} {other}", row


def adaptation(folder):
    rows = Parallel(-1)(delayed(adaptation_scores)(folder, *p) for p in PAIRS)
    table = pd.DataFrame.from_dict(dict(rows), orient="index")
    print(table.to_string(float_format="{:.3g}".format))
    for way in "PDS", "values", "adapt":
        ratios = (table[way] / table["best"]).dropna()
        print(
            f"{way}: RMSE {stats.gmean(ratios):.2f} of the best plain way's; "
            f"at worst {ratios.max():.2f}"
        )
    ratios = table["reported"] / table["adapt"]
    print(
        f"Reported over test RMSE: {stats.gmean(ratios):.2f}, "
        f"from {ratios.min():.2f} to {ratios.max():.2f}"
    )


def sampling_ratio(folder, name):
    warnings.simplefilter("ignore")
    data, rng = (
        np.load(folder / f"regression/{name}.npz"),
        np.random.default_rng(0),
    )
    known = np.isfinite(data["y"][:, 0])
    X, y, errors = (
        data["X"][known].astype(float),
        data["y"][known, 0],
        np.zeros(2),
    )
    for _ in range(5):
        test, pool = np.split(rng.permutation(len(y)), [len(y) // 4])
        for i, rows in enumerate(
            [pool[select_samples(X[pool], 30)], pool[:30]]
        ):
            model = AutoKernelRegressor().fit(X[rows], y[rows])
            errors[i] += np.mean((model.predict(X[test]) - y[test]) ** 2)
    return errors[0] / errors[1]


def sampling(folder):
    """Print the MSE with 30 picked samples over that with 30 random ones."""
    names = [
        "nirsoil",
        "wheat_kernels",
        "diesel_swri",
        "mash_nir",
        "leaf_ely",
        "cassava_tbc",
        "manure",
        "lime_sp231",
        "soil_australia",
        "milk_robot",
    ]
    ratios = pd.Series(
        Parallel(-1)(delayed(sampling_ratio)(folder, n) for n in names), names
    )
    print(
        ratios.round(2).to_dict(), f"geometric mean {stats.gmean(ratios):.2f}"
    )


if __name__ == "__main__":
    parts = {"adaptation": adaptation, "sampling": sampling}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds the data sets")
    parser.add_argument("parts", nargs="*", help=f"some of {list(parts)}")
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part](arguments.folder)
