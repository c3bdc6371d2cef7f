"""The quantile that makes a held-out score a guarantee."""

import math

import numpy as np

from .._engine.held_out import HeldOutRule
from .._typing import Floats
from .._validation import warn


def conformal_quantile(
    scores: Floats, rule: HeldOutRule, level: float
) -> Floats:
    """Return what this share of new scores stays within, by column."""
    n = rule.n_independent
    share = level * (n + 1) / n - 1e-9
    if share > 1:
        warn(
            f"confidence_level={level:g} needs at least "
            f"{math.ceil(level / (1 - level) - 1e-9)} training curves or "
            f"groups; with {n:.3g} the intervals are infinite, and sets hold "
            "every class. Lower the level or add curves.",
        )
        return np.full(scores.shape[1:], np.inf)
    return np.asarray(
        np.quantile(
            scores,
            max(share, 0),
            axis=0,
            weights=rule.group_shares,
            method="inverted_cdf",
        )
    )
