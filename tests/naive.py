"""Slow twins of the algorithms, written straight from the formulas."""

import math

import numpy as np

PENALTIES = {
    "aic": lambda u: math.exp(2 * u),
    "gcv": lambda u: (1 - u) ** -2,
    "fpe": lambda u: (1 + u) / (1 - u),
    "shibata": lambda u: 1 + 2 * u,
    "rice": lambda u: 1 / (1 - 2 * u),
}


def l2(X, Y):
    gaps = X.data_matrix[:, None] - Y.data_matrix[None]
    return np.sqrt(np.trapezoid((gaps**2).sum(-1), X.grid_points[0]))


def weights(d, h, kernel):
    w = kernel(d / h) if h > 0 else np.zeros(len(d))
    if w.sum() == 0:
        w = (d == d.min()).astype(float)
    return w / w.sum()


def estimate(d, y, h, kernel):
    return weights(d, h, kernel) @ y


def radius(d, k):
    ordered = sorted(d)
    return (ordered[k - 1] + ordered[k]) / 2


def reach(kernel):
    """The radius with 99.9% of the kernel's mass, or its edge."""
    radii = {"normal": 3.3, "exponential": 6.9, "matern": 8.6}
    return radii.get(kernel.__name__, 1)


def bandwidth(d, k, kernel):
    return radius(d, k) / reach(kernel)


def error(D, y, i, kernel, h=None, k=None):
    d, others = np.delete(D[i], i), np.delete(y, i, axis=0)
    h = bandwidth(d, k, kernel) if h is None else h
    return np.sum((y[i] - estimate(d, others, h, kernel)) ** 2)


def bandwidth_errors(D, y, bandwidths, kernel):
    rows = range(len(y))
    return np.array(
        [[error(D, y, i, kernel, h=h) for h in bandwidths] for i in rows]
    )


def neighbor_errors(D, y, counts, kernel):
    rows = range(len(y))
    return np.array(
        [[error(D, y, i, kernel, k=k) for k in counts] for i in rows]
    )


def first_minimum(values):
    roots = np.sqrt(values)
    return np.flatnonzero(roots <= roots.min() + 1e-10)[0]


def penalized(D, y, h, kernel, penalty):
    """Equation (8): the residual of the fit that includes the curve."""
    terms = []
    for i in range(len(y)):
        w = weights(D[i], h, kernel)
        if w[i] == 1 or (penalty == "rice" and w[i] >= 0.5):
            terms.append(error(D, y, i, kernel, h=h))
        else:
            residual = w @ (y[i] - y)
            terms.append(np.sum(residual**2) * PENALTIES[penalty](w[i]))
    return np.mean(terms)


def local_cv(d, errors, bandwidths, fewest, normalize, kernel):
    balls = [d < h * reach(kernel) for h in bandwidths]
    scores = {
        h: column[ball].sum() / (ball.sum() if normalize else len(d))
        for h, column, ball in zip(bandwidths, errors.T, balls, strict=True)
        if ball.sum() >= fewest
    }
    if not scores:
        return bandwidth(d, fewest, kernel)
    return list(scores)[first_minimum(list(scores.values()))]


def noise_variance(D, y):
    nearest = (D + np.diag(np.full(len(y), np.inf))).argmin(axis=1)
    return np.sum((y - y[nearest]) ** 2) / len(y) / 2


def chagny_roche(d, y, bandwidths, kernel, kappa, noise):
    def variance(h):
        inside = d <= h * reach(kernel) * (1 + 1e-10)
        return kappa * noise * math.log(len(y)) / inside.sum()

    fits = {h: estimate(d, y, h, kernel) for h in bandwidths}
    scores = [
        variance(h)
        + max(
            max(0, np.sum((fits[g] - fits[h]) ** 2) - variance(g))
            for g in bandwidths
            if g <= h
        )
        for h in bandwidths
    ]
    return bandwidths[first_minimum(scores)]


def bootstrap(d, D, y, counts, pilot, kernel):
    fitted = np.array(
        [estimate(r, y, bandwidth(r, pilot, kernel), kernel) for r in D]
    )
    target = estimate(d, y, bandwidth(d, pilot, kernel), kernel)
    noise = ((y - fitted) ** 2).sum(axis=1)
    scores = []
    for k in counts:
        w = weights(d, bandwidth(d, k, kernel), kernel)
        scores.append(np.sum((w @ fitted - target) ** 2) + w**2 @ noise)
    return np.array(scores)


def local_linear(x, d, scores, y, k, alpha, kernel):
    """Solve the penalised normal equations; k=None is equal weights."""
    w = np.full(len(d), 1 / len(d))
    if k is not None:
        w = weights(d, bandwidth(d, k, kernel), kernel)
    return ridge(x, scores, y, w, alpha)


def ridge(x, scores, y, w, alpha):
    z = scores - w @ scores
    covariance = z.T @ (w[:, None] * z)
    penalty = alpha * np.trace(covariance) * np.eye(len(x))
    slopes = np.linalg.solve(covariance + penalty, z.T @ (w * (y - w @ y)))
    return w @ y + (x - w @ scores) @ slopes
