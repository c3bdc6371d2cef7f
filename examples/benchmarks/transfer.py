"""Move the automatic regressor to another instrument or season, and watch it.

Usage: python examples/benchmarks/transfer.py FOLDER [PART ...]

FOLDER is as for accuracy.py. ``transfer/`` and corn hold the same samples as
other instruments measured them, in ``X_<name>``. Every fourth row tests.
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
    NadarayaWatsonRegressor,
    drift_test,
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
]


def spread(rows, size=10):
    return rows[np.linspace(0, len(rows) - 1, size).astype(int)]


def read(folder, name, target, other):
    """Return old and new curves, y, and the rows to train, adapt and test."""
    data = np.load(folder / f"{name}.npz")
    old, new, y = (
        data["X"].astype(float),
        data[other].astype(float),
        data["y"][:, target],
    )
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


def adaptation_scores(folder, name, target, other):
    warnings.simplefilter("ignore")
    old, new, y, train, some, test = read(folder, name, target, other)
    model = AutoKernelRegressor().fit(old[train], y[train])
    plain, bias = (
        model.predict(new[test]),
        np.mean(y[some] - model.predict(new[some])),
    )
    refit = AutoKernelRegressor().fit(
        np.vstack([old[train], new[some]]), np.append(y[train], y[some])
    )
    found = {
        "unchanged": plain,
        "bias": plain + bias,
        "refit": refit.predict(new[test]),
    }
    ways = {"values": (y[some], None)}
    if other != "X":
        found["PDS"] = standardized_pls(
            old[train], y[train], old[some], new[some], y[some], new[test]
        )
        ways |= {"pairs": (None, old[some]), "both": (y[some], old[some])}
    row, extras = (
        {k: np.mean((v - y[test]) ** 2) ** 0.5 for k, v in found.items()},
        [],
    )
    for way, (values, pairs) in ways.items():
        adapted = model.adapt(new[some], values, paired_with=pairs)
        report = validate(adapted, new[test], y[test], groups=test)
        errors = report.table["predicted"] - report.table["observed"]
        row[way], needed = (
            report.scores["rmsep"],
            2 * errors.abs().quantile(0.9),
        )
        extras.append(
            report.scores[["coverage", "width", "strange"]] / [1, needed, 1]
        )
    row["least coverage"], row["width"] = (
        np.min(extras, 0)[0],
        np.mean(extras, 0)[1],
    )
    row["most alarms"] = np.max(extras, 0)[2]
    row["drift p"] = drift_test(model, new[spread(test, 20)]).pvalue
    return f"{Path(name).name} {target} {other}", row


def adaptation(folder):
    table = pd.DataFrame(
        dict(
            Parallel(-1)(delayed(adaptation_scores)(folder, *p) for p in PAIRS)
        )
    ).T
    print(table.to_string(float_format="{:.3g}".format))
    squares = table.dropna() ** 2
    for way in "unchanged", "bias", "PDS", "values", "pairs", "both":
        best = squares[way] / squares[["bias", "refit"]].min(axis=1)
        mean = stats.gmean(squares[way] / squares["refit"])
        print(
            f"{way}: MSE {mean:.2f} of the refit's; "
            f"at worst {best.max():.2f} of the better"
        )


def drift(folder):
    """Print how often batches of 20 samples are rejected at 5%."""
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)

    def rejected(name, change=np.asarray, repeats=100):
        data = np.load(folder / f"regression/{name}.npz")
        X, y = data["X"].astype(float), np.nan_to_num(data["y"][:, 0])
        groups, found = data.get("groups", np.arange(len(y))), []
        for _ in range(repeats):
            is_new = np.isin(groups, rng.permutation(np.unique(groups))[:20])
            model = NadarayaWatsonRegressor().fit(
                X[~is_new], y[~is_new], groups=groups[~is_new]
            )
            found.append(drift_test(model, change(X[is_new])).pvalue <= 0.05)
        return np.mean(found)

    for name in (
        "corn",
        "lime_sp231",
        "fishoil_raman",
        "pegase_protein_micronir",
    ):
        print(f"Clean batches of {name}: {rejected(name):.2f}", flush=True)
    shifted = rejected("corn", lambda X: X + 0.1 * np.gradient(X, axis=1), 20)
    print(f"Corn, shifted by a tenth of a step: {shifted:.2f}")
    data = np.load(folder / "regression/milk_robot.npz")
    X, train, weeks = data["X"].astype(float), data["train"], data["period"]
    model = NadarayaWatsonRegressor().fit(X[train], data["y"][train, 0])
    for week in np.unique(weeks[~train]):
        batches = (rng.permutation(X[weeks == week])[:20] for _ in range(20))
        share = np.mean([drift_test(model, b).pvalue <= 0.05 for b in batches])
        print(f"milk_robot, week {week}: {share:.2f}")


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
    parts = {"adaptation": adaptation, "drift": drift, "sampling": sampling}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds the data sets")
    parser.add_argument("parts", nargs="*", help=f"some of {list(parts)}")
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part](arguments.folder)
