"""One bandwidth, by leave-one-out cross-validation."""

from .._numerics.arrays import Seed
from .._validation import Numbers
from ._base import N_CANDIDATES, Loss
from ._global import SingleBandwidthSelector


class LeaveOneOutSelector(SingleBandwidthSelector):
    r"""Choose one bandwidth by leave-one-out cross-validation.

    .. math::
        CV(h) = \frac{1}{n} \sum_i \|Y_i - \hat r_{-i}(X_i, h)\|^2

    This is equation (6) of :footcite:t:`kuruczova+kolacek`.

    Args:
        bandwidths: Your own candidates. By default they run geometrically
            from the median distance to the nearest distinct curve (a tenth
            of it for kernels of unbounded support) to the largest distance.
        quantile_range: Take evenly spaced quantiles of the pairwise
            distances instead; the paper uses ``(0.05, 0.5)``.
        n_candidates: How many candidates to make.
        loss: ``"squared"``, or ``"absolute"`` for the norm of each residual,
            which a few large ones sway less.
        max_samples: Score only this many curves, each against all the
            training curves, so that the cost grows linearly.
        random_state: Seeds that subset.

    Attributes:
        candidates\_: The bandwidths tried, ascending.
        criterion\_: The criterion of each.
        bandwidth\_: The first that minimises it.

    Examples:
        >>> import numpy as np
        >>> x = np.arange(20.0)
        >>> y = np.sin(x / 3) + (-1) ** x / 4
        >>> selector = LeaveOneOutSelector(bandwidths=[1.5, 3, 12])
        >>> selector.fit(abs(x[:, None] - x), y).bandwidth_
        3.0

    References:
        .. footbibliography::
    """

    def __init__(
        self,
        *,
        bandwidths: Numbers | None = None,
        quantile_range: tuple[float, float] | None = None,
        n_candidates: int = N_CANDIDATES,
        loss: Loss = "squared",
        max_samples: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.bandwidths = bandwidths
        self.quantile_range = quantile_range
        self.n_candidates = n_candidates
        self.loss = loss
        self.max_samples = max_samples
        self.random_state = random_state
