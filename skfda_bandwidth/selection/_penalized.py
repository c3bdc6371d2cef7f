"""One bandwidth, by a penalizing function."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._numerics.arrays import Floats, Seed
from .._validation import Numbers, check_not_class, check_returned
from ._base import N_CANDIDATES, Loss
from ._global import SingleBandwidthSelector

# The penalizing functions of u, the weight of a curve in its own fit.
_PENALTIES: dict[str, Callable[[Floats], Floats]] = {
    "aic": lambda u: np.exp(2 * u),
    "gcv": lambda u: 1 / (1 - u) ** 2,
    "fpe": lambda u: (1 + u) / (1 - u),
    "shibata": lambda u: 1 + 2 * u,
    "rice": lambda u: 1 / (1 - 2 * u),
}
# A curve with more weight than this in its own fit scores its leave-one-out
# error. Otherwise AIC and Shibata pick the smallest bandwidth on noisy data.
_MOST_OWN_WEIGHT = 0.1


class PenalizedSelector(SingleBandwidthSelector):
    r"""Choose one bandwidth by penalizing the error of the full fit.

    .. math::
        PF(h) = \frac{1}{n} \sum_i \|Y_i - \hat r(X_i, h)\|^2 \, \Xi(u_i)

    This is equation (8) of :footcite:t:`kuruczova+kolacek`, where
    :math:`u_i` is the weight of curve :math:`i` in its own fit. A curve with
    :math:`u_i = 1`, or where :math:`\Xi` is not finite and positive, scores
    its leave-one-out error. The other arguments, and the attributes, are
    those of :class:`LeaveOneOutSelector`; the absolute loss takes the root of
    each term.

    Args:
        penalty: :math:`\Xi`: ``"aic"``, ``"gcv"``, ``"fpe"``,
            ``"shibata"``, ``"rice"``, or a function of an array.
        quantile_range: The paper has ``(0.05, 0.5)``. Without this or
            `bandwidths`, :math:`u_i > 0.1` is treated as :math:`u_i = 1`.

    Examples:
        >>> import numpy as np
        >>> x = np.arange(20.0)
        >>> y = np.sin(x / 3) + (-1) ** x / 4
        >>> selector = PenalizedSelector().fit(abs(x[:, None] - x), y)
        >>> round(selector.bandwidth_)
        3

    References:
        .. footbibliography::
    """

    def __init__(
        self,
        *,
        penalty: str | Callable[[Floats], Floats] = "aic",
        bandwidths: Numbers | None = None,
        quantile_range: tuple[float, float] | None = None,
        n_candidates: int = N_CANDIDATES,
        loss: Loss = "squared",
        max_samples: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.penalty = penalty
        self.bandwidths = bandwidths
        self.quantile_range = quantile_range
        self.n_candidates = n_candidates
        self.loss = loss
        self.max_samples = max_samples
        self.random_state = random_state

    def _error_factor(self) -> Callable[[Floats], Floats]:
        check_not_class(self.penalty, "penalty")
        if callable(self.penalty):
            penalty = self.penalty
        elif isinstance(self.penalty, str) and self.penalty in _PENALTIES:
            penalty = _PENALTIES[self.penalty]
        else:
            raise ValueError(
                f"penalty must be a function or one of {list(_PENALTIES)}, "
                f"got {self.penalty!r}."
            )
        # Try the penalty on two small weights, where any must be positive.
        small = np.array([[1e-3, 1e-2]])
        check_returned(penalty(small), small.shape, "penalty", positive=True)
        as_in_paper = (
            self.bandwidths is not None or self.quantile_range is not None
        )
        limit = 1 if as_in_paper else _MOST_OWN_WEIGHT
        return partial(_penalized_factor, penalty, limit)


def _penalized_factor(
    penalty: Callable[[Floats], Floats], limit: float, u: Floats
) -> Floats:
    """Return the factor from a leave-one-out error to the penalized error.

    A curve with weight u in its own fit has a residual 1 - u times its
    leave-one-out residual, so the factor is ``(1 - u)^2 penalty(u)``. It is 1
    where u reaches `limit`, or the penalty is not finite and positive. Both
    `u` and the result have shape (curves, candidates).
    """
    with np.errstate(all="ignore"):
        value = np.asarray(penalty(u.copy()), dtype=np.float64)
        usable = (u < limit) & np.isfinite(value) & (value > 0)
        return np.where(usable, (1 - u) ** 2 * value, 1.0)
