"""PLS as a chemometrician would tune it, over pretreatments and sizes."""

import itertools

import numpy as np
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GroupKFold, RepeatedKFold
from sklearn.preprocessing import scale


def pretreatments(X):
    """Yield none or SNV, then none or one of four derivatives."""
    widths = [
        2 * max(X.shape[1] // share, least) + 1
        for share, least in ((100, 2), (40, 4))
    ]
    for spectra in X, scale(X, axis=1):
        yield spectra
        for order, width in itertools.product([1, 2], widths):
            # Extrapolating to the ends would magnify their noise.
            yield savgol_filter(spectra, width, 2, deriv=order, mode="nearest")


def predictions_by_size(X, y, new, size):
    """Predict with 1 to `size` components, from one fit."""
    model = PLSRegression(size, scale=False).fit(X, y)
    return y.mean() + np.cumsum(model.transform(new) * model.y_loadings_, 1)


def tuned_pls(X, y, groups, new):
    """Predict with the best of ten pretreatments and up to 30 components."""
    splitter = (
        RepeatedKFold(n_splits=5, n_repeats=3, random_state=0)
        if groups is None
        else GroupKFold(5)
    )
    folds = list(splitter.split(X, y, groups))
    size = min(30, X.shape[1] - 2, min(len(train) for train, _ in folds) - 1)
    least, best = np.inf, None
    for own, other in zip(pretreatments(X), pretreatments(new), strict=True):
        if len(own) < own.shape[1]:  # PLS stays within the span of the rows.
            axes = np.linalg.qr(own.T).Q
            own, other = own @ axes, other @ axes
        errors = sum(
            (
                (predictions_by_size(own[a], y[a], own[b], size) - y[b, None])
                ** 2
            ).sum(axis=0)
            for a, b in folds
        )
        if errors.min() < least:
            least = errors.min()
            best = predictions_by_size(own, y, other, size)[:, errors.argmin()]
    return best
