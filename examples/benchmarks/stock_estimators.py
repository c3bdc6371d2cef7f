"""Judge each selector by its error inside scikit-fda's own estimators.

Usage: python examples/benchmarks/stock_estimators.py FOLDER

Every selector meets every kernel and estimator, on grids and in a basis, with
all else at scikit-fda's defaults. A figure is the test error over that of the
estimator's best single bandwidth, or number of neighbours, in hindsight. That
is found here from the formulas. FOLDER is as in ``accuracy.py``.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from skfda import FDataGrid
from skfda.misc import kernels
from skfda.misc.hat_matrix import (
    KNeighborsHatMatrix,
    LocalLinearRegressionHatMatrix,
    NadarayaWatsonHatMatrix,
)
from skfda.misc.metrics import PairwiseMetric, l2_distance
from skfda.ml.classification import (
    KNeighborsClassifier,
    RadiusNeighborsClassifier,
)
from skfda.ml.regression import (
    KernelRegression,
    KNeighborsRegressor,
    RadiusNeighborsRegressor,
)
from skfda.preprocessing.smoothing import KernelSmoother
from skfda.representation.basis import BSplineBasis

from skfda_bandwidth import BandwidthSearch, selection
from skfda_bandwidth.kernels import exponential, matern, triangular

KERNELS = {
    "normal": kernels.normal,
    "exponential": exponential,
    "matern": matern,
    "epanechnikov": kernels.epanechnikov,
    "quartic": kernels.quartic,
    "tri_weight": kernels.tri_weight,
    "cosine": kernels.cosine,
    "triangular": triangular,
    "uniform": kernels.uniform,
}
HATS = {
    "Nadaraya-Watson": NadarayaWatsonHatMatrix,
    "k neighbours": KNeighborsHatMatrix,
    "local linear": LocalLinearRegressionHatMatrix,
}
SELECTORS = {
    "Leave-one-out": selection.LeaveOneOutSelector(),
    "Penalized": selection.PenalizedSelector(),
    "One k": selection.KNeighborsSelector(),
    "Local k": selection.LocalKNeighborsSelector(),
    "Local CV": selection.LocalCVSelector(),
    "Chagny-Roche": selection.ChagnyRocheSelector(),
    "Bootstrap": selection.BootstrapSelector(),
}
N_BASIS = 10
# Of the training curves and of the test curves, to keep the run short.
MOST_CURVES = 250


def usable_selectors(counts):
    """Return the selectors of an estimator that counts neighbours, or not."""
    return {
        name: selector
        for name, selector in SELECTORS.items()
        if selector.varies_by_curve or not counts
    }


def weigh(kernel, u):
    if kernel is kernels.cosine:  # scikit-fda's fails on arrays.
        return np.cos(np.pi * u / 2) * (u < 1)
    return kernel(u)


def single_fits(distances, y, kernel, counts, offsets=None):
    """Yield the fit under each single bandwidth or number of neighbours.

    `offsets`, by new and training point, make it a local linear one.
    """
    n = distances.shape[1]
    if counts:
        ranks = np.unique(np.geomspace(1, n, 40).round().astype(int))
        widths = np.sort(distances)[:, ranks - 1].T[..., np.newaxis]
    else:
        top = distances.max()
        low = np.median(
            np.where(distances > 1e-6 * top, distances, top).min(1)
        )
        widths = np.geomspace(low / 20, 3 * top, 80)
    for width in widths:
        weights = weigh(kernel, distances / (width * (1 + 1e-9) + 1e-100))
        empty = weights.sum(axis=1) < 1e-300
        weights[empty] = np.eye(n)[distances[empty].argmin(axis=1)]
        weights /= weights.sum(axis=1, keepdims=True)
        if offsets is not None:
            roots = np.sqrt(weights)
            terms = np.insert(offsets, 0, 1, axis=2) * roots[..., np.newaxis]
            weights = np.linalg.pinv(terms)[:, 0] * roots
        yield weights @ y


def error_ratios(estimator, counts, train, test, truth, fits):
    """Return each selector's squared error over the least among `fits`."""
    best = min(np.mean((fit - truth) ** 2) for fit in fits)
    ratios = {}
    for name, selector in usable_selectors(counts).items():
        search = BandwidthSearch(estimator, selector=selector).fit(*train)
        if hasattr(search, "transform"):
            found = search.transform(test).data_matrix[..., 0].T
        else:
            found = getattr(search, "predict_proba", search.predict)(test)
        ratios[name] = np.mean((found - truth) ** 2) / best
    return ratios


def forms(X):
    yield "grid", X
    yield "basis", X.to_basis(BSplineBasis(X.domain_range, N_BASIS))


def regression(X, y, is_test, kernel_names=KERNELS, groups=None):
    """Return the ratios by estimator, kernel and form."""
    warnings.simplefilter("ignore")
    found = {}
    for form, curves in forms(X):
        known, new = curves[~is_test], curves[is_test]
        train = known, y[~is_test], groups
        distances = PairwiseMetric(l2_distance)(new, known)
        cases = {
            (kind.__name__, "uniform"): (kind(), kind is KNeighborsRegressor)
            for kind in (KNeighborsRegressor, RadiusNeighborsRegressor)
        }
        for hat, kind in HATS.items():
            for kernel in kernel_names:
                matrix = kind(kernel=KERNELS[kernel])
                cases[f"KernelRegression, {hat}", kernel] = (
                    KernelRegression(kernel_estimator=matrix),
                    kind is KNeighborsHatMatrix,
                )
        for (name, kernel), (estimator, counts) in cases.items():
            offsets = None
            if "linear" in name:
                if form == "grid":  # scikit-fda's needs a basis.
                    continue
                offsets = known.coefficients - new.coefficients[:, np.newaxis]
            fits = single_fits(
                distances, train[1], KERNELS[kernel], counts, offsets
            )
            found[name, kernel, form] = error_ratios(
                estimator, counts, train, new, y[is_test], fits
            )
    return found


def classification(X, labels, is_test):
    """Return the ratios of the Brier scores."""
    warnings.simplefilter("ignore")
    found = {}
    y = 1.0 * (labels[:, np.newaxis] == np.unique(labels[~is_test]))
    for form, curves in forms(X):
        train, new = (curves[~is_test], labels[~is_test]), curves[is_test]
        distances = PairwiseMetric(l2_distance)(new, train[0])
        for kind in KNeighborsClassifier, RadiusNeighborsClassifier:
            counts = kind is KNeighborsClassifier
            fits = single_fits(distances, y[~is_test], kernels.uniform, counts)
            found[kind.__name__, "uniform", form] = error_ratios(
                kind(), counts, train, new, y[is_test], fits
            )
    return found


def smoothing(noisy, clean, kernel_names=KERNELS):
    """Return the ratios of the errors from the curves without noise."""
    warnings.simplefilter("ignore")
    grid, values = noisy.grid_points[0], noisy.data_matrix[..., 0].T
    offsets = grid - grid[:, np.newaxis]
    found = {}
    for hat, kind in HATS.items():
        counts = kind is KNeighborsHatMatrix
        slopes = offsets[..., np.newaxis] if "linear" in hat else None
        for name in kernel_names:
            kernel = KERNELS[name]
            fits = single_fits(abs(offsets), values, kernel, counts, slopes)
            estimator = KernelSmoother(kind(kernel=kernel))
            found[f"KernelSmoother, {hat}", name, "grid"] = error_ratios(
                estimator, counts, (noisy,), noisy, clean.T, fits
            )
    return found


def noisy_curves(shape, noise, shared, seed=0):
    """Return 20 curves with noise that `shared` points share, and without."""
    rng = np.random.default_rng(seed)
    t = np.linspace(0, 1, 200)
    parts = {
        "waves": np.sin(np.outer([3, 7, 12], t)),
        "peaks": np.exp(-(((t - np.c_[[0.2, 0.5, 0.7]]) / 0.04) ** 2)) * 2,
        "chirp": np.sin(np.outer([20, 30, 40], t**3)),
    }[shape]
    clean = rng.normal(size=(20, 3)) @ parts
    white = rng.normal(0, noise / shared**0.5, (20, len(t) + shared))
    errors = sum(white[:, k : k + len(t)] for k in range(shared))
    return FDataGrid(clean + errors, t), clean


def thinned(is_test):
    """Return up to `MOST_CURVES` rows of either part, in their order."""
    rng = np.random.default_rng(0)
    parts = [np.flatnonzero(is_test == side) for side in (False, True)]
    return np.sort(
        np.hstack([rng.permutation(p)[:MOST_CURVES] for p in parts])
    )


def jobs(folder):
    from accuracy import TASKS, read_task

    for name, targets in TASKS.items():
        X, y, groups, tests = read_task(folder, name, targets[0])
        rows = thinned(tests[0])
        is_test = tests[0][rows]
        known = None if groups is None else groups[rows][~is_test]
        yield delayed(regression)(X[rows], y[rows], is_test, groups=known)
    for path in sorted(folder.glob("ucr/*.npz")):
        data = np.load(path)
        rows = thinned(~data["train"])
        X = FDataGrid(data["X"][rows], data["grid"])
        yield delayed(classification)(X, data["y"][rows], ~data["train"][rows])
    for shape in "waves", "peaks", "chirp":
        for noise, shared in (0.1, 1), (0.5, 1), (0.3, 2):
            yield delayed(smoothing)(*noisy_curves(shape, noise, shared))


def summary(table, levels):
    """Return geometric means; a set without any error tells nothing."""
    logs = np.log(table.where((table > 0) & (table < np.inf)))
    return np.exp(logs.groupby(levels, sort=False).mean())


def print_table(table):
    print("\n|", " | ".join([*table.index.names, *table.columns]), "|")
    print("|---" * (table.index.nlevels + table.shape[1]) + "|")
    for names, row in table.iterrows():
        cells = ["" if np.isnan(value) else f"{value:.2f}" for value in row]
        print("|", " | ".join([*np.atleast_1d(names), *cells]), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    results = Parallel(-1)(jobs(parser.parse_args().folder))
    table = pd.concat(pd.DataFrame(result).T for result in results)
    table.index.names = "Estimator", "Kernel", "Form"
    table = table[list(SELECTORS)]
    print_table(summary(table, ["Estimator", "Kernel"]))
    print_table(summary(table, ["Estimator", "Form"]))


if __name__ == "__main__":
    main()
