"""The quantile that makes a held-out score a guarantee."""

import math

import numpy as np

from .._numerics.arrays import Floats
from .._validation import warn
from ..selection._held_out import HeldOutRule
from ..selection._splits import effective_size, group_shares


def conformal_quantile(
    scores: Floats,
    rule: HeldOutRule,
    level: float,
    of: str = "training curves",
) -> Floats:
    """Return what this share of new scores stays within, by column."""
    n = effective_size(rule)
    share = level * (n + 1) / n - 1e-9
    if share > 1:
        warn(
            f"confidence_level={level:g} needs at least "
            f"{math.ceil(level / (1 - level) - 1e-9)} {of} or "
            f"groups; with {n:.3g} the intervals are infinite, and sets hold "
            "the classes in any case. Lower the level or add curves."
        )
        return np.full(scores.shape[1:], np.inf)
    return np.asarray(
        np.quantile(
            scores,
            max(share, 0),
            axis=0,
            weights=group_shares(rule),
            method="inverted_cdf",
        )
    )
