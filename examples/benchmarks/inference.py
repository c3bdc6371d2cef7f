"""Simulate what the intervals, distributions, bands and the test promise.

Usage: python examples/benchmarks/inference.py [PART ...]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from accuracy import print_table
from joblib import Parallel, delayed
from scipy.signal import lfilter
from skfda import FDataGrid
from timing import simulate

import skfda_bandwidth as sb

REGRESSORS = [
    sb.NadarayaWatsonRegressor,
    sb.LocalLinearRegressor,
    sb.KernelRidgeRegressor,
    sb.AutoKernelRegressor,
]


def curves(n, seed):
    """Return curves, their first two Fourier scores and a generator."""
    X, _ = simulate(n, 40, seed)
    waves = np.sin(np.pi * np.outer(X.grid_points[0], [1, 2])) * [1, 2] / 19.5
    first, second = (X.data_matrix[..., 0] @ waves).T
    return X, first, second, np.random.default_rng([seed, 1])


def mean_of(function, repeats, *args):
    def quietly(seed):
        warnings.simplefilter("ignore")
        return function(seed, *args)

    return np.mean(Parallel(-1)(map(delayed(quietly), range(repeats))), axis=0)


def quantile_range(seed, kind, noise, n=200):
    X, a, b, rng = curves(n + 500, seed)
    errors = rng.normal(size=len(X))
    branch = np.where(rng.random(len(X)) < 0.7, 1, -1)
    y = (
        np.sin(2 * a)
        + b
        + {
            "constant": 0.3 * errors,
            "varying": np.where(a > 0, 1, 0.1) * errors,
            "skewed": np.exp(errors) / 2,
            "two branches": 2 * branch + 0.2 * errors,
        }[noise]
    )
    model = kind().fit(X[:n], y[:n])
    low, high = model.predict_quantiles(X[n:], [0.05, 0.95]).T
    above = model.predict_mode(X[n:]) - (np.sin(2 * a) + b)[n:]
    return np.mean((low <= y[n:]) & (y[n:] <= high)), np.mean(above > 1)


def distributions():
    rows = {}
    for kind in REGRESSORS:
        row = rows[kind.__name__] = {}
        for noise in "constant", "varying", "skewed", "two branches":
            row[noise], mode = mean_of(quantile_range, 10, kind, noise)
        row["mode on the heavier"] = mode
    print_table(pd.DataFrame(rows).T, ".3f")


def band(seed, kind, n):
    X, a, b, rng = curves(n + 500, seed)
    t = np.linspace(0, 1, 30)
    noise = rng.normal(size=(len(X), 30)).cumsum(axis=1) * 0.05
    y = np.outer(np.sin(2 * a), t) + np.outer(b, np.cos(4 * t))
    y += noise * np.where(a > 0, 2, 1)[:, np.newaxis]
    model = kind().fit(X[:n], FDataGrid(y[:n], t))
    low, high = (
        end.data_matrix[..., 0] for end in model.predict_interval(X[n:])
    )
    return ((low <= y[n:]) & (y[n:] <= high)).all(axis=1).mean()


def bands():
    rows = {
        kind.__name__: {
            f"{n} curves": mean_of(band, 10, kind, n) for n in (50, 200)
        }
        for kind in REGRESSORS
    }
    print_table(pd.DataFrame(rows).T, ".3f")


def coefficients_covered(seed, kind, setting, n=150):
    X, a, b, rng = curves(n, seed)
    frame = pd.DataFrame(
        {
            "curve": X,
            "dose": a + rng.normal(size=n),
            "age": np.cos(b) + rng.normal(size=n),
            "site": np.where(rng.normal(size=n) < a, "north", "east"),
        }
    )
    truth, groups = np.array([1, -0.5, 2]), None
    design = np.column_stack(
        [frame["dose"], frame["age"], frame["site"] == "north"]
    )
    spread = abs(frame["dose"]) / 2 if setting == "unequal noise" else 0.3
    y = design @ truth + np.sin(2 * a) + b + spread * rng.normal(size=n)
    if setting == "replicates":
        groups = np.arange(n // 2).repeat(3)
        frame = frame.iloc[groups]
        y = y[groups] + rng.normal(0, 0.1, len(groups))
    model = sb.PartiallyLinearRegressor(estimator=kind and kind())
    table = model.fit(frame, y, groups=groups).summary()
    return (table["lower"] <= truth) & (truth <= table["upper"])


def coefficients():
    rows = {
        f"{kind.__name__ if kind else 'default'}, {setting}": mean_of(
            coefficients_covered, 400 if kind else 100, kind, setting
        )
        for kind in (None, *REGRESSORS[:2])
        for setting in ("plain", "unequal noise", "replicates")
    }
    print_table(pd.DataFrame(rows, ["dose", "age", "site"]).T, ".3f")


FEATURES = {
    "none": lambda walks: walks.max(axis=1),  # It drives only y.
    "maximum": lambda walks: walks.max(axis=1),
    "range": lambda walks: np.ptp(walks, axis=1),
    "roughness": lambda walks: np.abs(np.diff(walks)).mean(axis=1),
    "value at a point": lambda walks: walks[:, 10],
    "integral of the square": lambda walks: np.square(walks).mean(axis=1),
    "place of the maximum": lambda walks: walks.argmax(axis=1),
    "level and sine of the tilt": lambda walks: (
        walks.mean(axis=1)
        + np.sin(2 * (walks[:, :15] - walks[:, 15:]).mean(axis=1))
    ),
    "level and place of the maximum": lambda walks: (
        walks.mean(axis=1) + walks.argmax(axis=1) / 15
    ),
}


def confounded_interval(seed, feature, n):
    """Return whether the interval covers, and its width."""
    rng = np.random.default_rng([seed, n, list(FEATURES).index(feature)])
    walks = lfilter([0.4], [1, -0.9], rng.normal(size=(n, 60)))[:, 30:]
    driver = FEATURES[feature](walks)
    driver = driver / driver.std()
    dose = (feature != "none") * driver + rng.normal(size=n)
    y = 0.5 * dose + driver + rng.normal(0, 0.6, n)
    frame = pd.DataFrame({"curve": FDataGrid(walks), "dose": dose})
    row = sb.PartiallyLinearRegressor().fit(frame, y).summary().loc["dose"]
    return row["lower"] <= 0.5 <= row["upper"], row["upper"] - row["lower"]


def confounding():
    rows = {
        f"{feature}, {n} curves": mean_of(
            confounded_interval, repeats, feature, n
        )
        for n, repeats in ((120, 100), (480, 40))
        for feature in FEATURES
    }
    print_table(pd.DataFrame(rows, ["coverage", "width"]).T, ".3f")


def rejects(seed, setting, effect, n=100):
    X, a, _, rng = curves(n, seed)
    errors = rng.normal(size=n)
    y = effect * np.sin(2 * a) + {
        "unequal noise": errors * np.exp(a / 2 - 0.25),
        "skewed noise": np.exp(errors) / 2,
        "skewed and unequal": (np.exp(errors) - np.exp(0.5))
        * np.exp(a / 2 - 0.25)
        / 2,
    }.get(setting, errors)
    if setting == "replicates":
        rows = np.arange(n).repeat(3)
        scans = X.data_matrix[rows] + rng.normal(0, 0.01, (3 * n, 40, 1))
        X, y = FDataGrid(scans, X.grid_points), y[rows]
    if setting == "time order":
        drift = np.sqrt(1 - 0.8**2)
        values, errors = (
            lfilter([drift], [1, -0.8], v, axis=0)
            for v in (X.data_matrix, errors)
        )
        X = FDataGrid(values, X.grid_points)
        y = errors + effect * np.sin(2 * lfilter([drift], [1, -0.8], a))
    test = sb.no_effect_test(
        sb.NadarayaWatsonRegressor(), X, y, random_state=seed
    )
    return test.pvalue <= 0.05


def no_effect():
    rows = {
        setting: {
            "level": mean_of(rejects, 1000, setting, 0),
            "power, effect 0.5": mean_of(rejects, 200, setting, 0.5),
            "power, effect 1": mean_of(rejects, 200, setting, 1),
        }
        for setting in (
            "plain",
            "unequal noise",
            "skewed noise",
            "skewed and unequal",
            "replicates",
            "time order",
        )
    }
    print_table(pd.DataFrame(rows).T, ".3f")


if __name__ == "__main__":
    for part in distributions, bands, coefficients, confounding, no_effect:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
