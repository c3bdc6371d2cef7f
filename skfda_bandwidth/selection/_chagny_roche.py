"""A bandwidth for each curve, from estimates of bias and variance.

The rule is of the Goldenshluger-Lepski type: it estimates the bias of a fit by
comparing it with the fits of all smaller bandwidths.
"""

import math

import numpy as np
from skfda.misc.kernels import uniform

from .._numerics.arrays import Floats, squared_norms
from .._validation import check_number
from ._base import N_CANDIDATES, Problem, check_n_candidates, quantile_levels
from ._local import LocalSelector, first_nearest, geometric_counts
from ._windows import neighbor_radii, positive_radii, window_means


class ChagnyRocheSelector(LocalSelector):
    r"""Choose a bandwidth by balancing bias and variance at each new curve.

    With :math:`N(h)` training curves in the window at :math:`x`, minimise
    :math:`A(h) + V(h)`, equation (12) of :footcite:t:`kuruczova+kolacek`:

    .. math::
        V(h) = \kappa \sigma^2 \ln(n) / N(h), \qquad
        A(h) = \max_{h' \le h} \big( \|\hat r_{h'}(x) - \hat r_h(x)\|^2
        - V(h') \big)_+

    The method is due to :footcite:t:`chagny+roche_2016`; the manual's page of
    methods says where these formulas come from.

    Args:
        kappa: The weight of the variance. Larger values smooth more.
        noise_variance: :math:`\sigma^2`. By default, half the mean squared
            difference between each response and that of its nearest
            neighbour (the first, if tied).
        quantile_range: Take the candidates from these quantiles of the new
            curve's own distances, as the paper does with ``(0.05, 0.5)``.
            By default they are the neighbour radii for :math:`k` spaced
            geometrically from :math:`\lceil \ln n \rceil` to :math:`n / 2`,
            and in a :class:`~skfda_bandwidth.SelectorSmoother` from the best
            single :math:`k` if that is less.
        n_candidates: How many candidates to make.

    Attributes:
        noise_variance\_: The :math:`\sigma^2` in use.

    Examples:
        >>> import numpy as np
        >>> x = np.arange(60.0)
        >>> y = np.minimum(x, 20)
        >>> selector = ChagnyRocheSelector().fit(abs(x[:, None] - x), y)
        >>> on_slope, on_plateau = selector.predict([x, abs(x - 45)])
        >>> bool(on_slope < on_plateau)
        True

    References:
        .. footbibliography::
    """

    def __init__(
        self,
        *,
        kappa: float = 0.1,
        noise_variance: float | None = None,
        quantile_range: tuple[float, float] | None = None,
        n_candidates: int = N_CANDIDATES,
    ) -> None:
        self.kappa = kappa
        self.noise_variance = noise_variance
        self.quantile_range = quantile_range
        self.n_candidates = n_candidates

    def _select(self, problem: Problem) -> None:
        distances = problem.distances
        y = problem.y
        kernel = problem.kernel
        rule = distances.rule
        scans = distances.rule.scans_per_sample
        log_n = math.log(len(y) / scans)
        kappa = check_number(self.kappa, "kappa", minimum=0)
        size = check_n_candidates(self.n_candidates)
        levels = None
        if self.quantile_range is not None:
            levels = quantile_levels(self.quantile_range, size)

        # Step 1: the noise variance. Unless it is given, half the mean squared
        # difference between nearest neighbours estimates it. Along a grid with
        # fine detail (best == 1) that would be too large, so the robust
        # estimate of `local_fit` is kept.
        best = distances.local_fit.best_count
        noise = distances.local_fit.noise
        if self.noise_variance is not None:
            noise = check_number(
                self.noise_variance, "noise_variance", minimum=0
            )
        elif noise is None or best != 1:
            nearest = distances.stack(
                lambda block, _: first_nearest(block), "Nearest neighbours"
            )
            noise = float(problem.mean(squared_norms(y - y[nearest])) / 2)
        self.noise_variance_ = noise

        # Step 2: the numerator of V(h), and what defines the candidates.
        self._variance_scale = kappa * noise * log_n * scans
        self._levels = levels
        first = min(math.ceil(log_n * scans), best or len(y))
        self._counts = geometric_counts(first, len(y) // 2, size)
        self._y = y
        self._weights = rule.weights
        self._kernel = kernel

    def _terms(self, distances: Floats) -> tuple[Floats, dict[str, Floats]]:
        """Return the candidates h, with A(h) as bias and V(h) as variance."""
        # Step 1: each new curve's candidates, and its fit under each.
        if self._levels is None:
            radii = neighbor_radii(distances, self._counts)
        else:
            quantiles = np.quantile(np.sort(distances), self._levels, axis=1)
            radii = positive_radii(quantiles.T.copy(), distances)
        candidates = radii / self._reach
        fits = window_means(
            distances, self._y, candidates, self._kernel, self._weights
        ).means

        # Step 2: V(h). With weights w on the curves in the ball, 1 / N(h)
        # becomes sum(w^2) / sum(w)^2, the inverse of their effective number.
        weights = self._weights
        balls = window_means(
            distances, weights[:, np.newaxis], radii, uniform, weights
        )
        variance = self._variance_scale * balls.means[..., 0] / balls.totals

        # Step 3: A(h), the most by which the squared difference from a
        # narrower fit exceeds the variance of that fit.
        bias = np.empty_like(variance)
        for i in range(candidates.shape[1]):
            differences = squared_norms(fits[:, : i + 1] - fits[:, [i]])
            excess = differences - variance[:, : i + 1]
            bias[:, i] = excess.max(axis=1, initial=0)
        return candidates, {"bias": bias, "variance": variance}
