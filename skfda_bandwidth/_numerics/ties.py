"""When two numbers count as equal."""

import numpy as np

from .._typing import Floats, Indices

# Those that differ by less than this fraction are tied.
TIE = 1e-10


def first_minimum(errors: Floats, spread: float) -> Indices:
    """Return the first smallest squared error along the last axis.

    Errors that differ only by rounding, relative to the `spread` of the
    responses, are tied. So a change of units changes no choice.
    """
    roots = np.sqrt(errors)
    best = roots.min(axis=-1, keepdims=True)
    first: Indices = (roots <= best + TIE * (spread + best)).argmax(axis=-1)
    return first
