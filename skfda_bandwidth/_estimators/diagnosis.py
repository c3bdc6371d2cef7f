"""A table of how each training row fares when it is held out."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._numerics.arrays import Floats, Mask
from .._rows.training import Source

# A label is suspect if another class is this many times as probable.
_ODDS = 20


class Review(NamedTuple):
    """What one fit makes of all the given rows."""

    predicted: Floats
    typicality: Floats
    suspects: Mask


def diagnosis(source: Source, reviews: list[Review]) -> pd.DataFrame:
    """Return the table that the estimators' ``diagnose`` describes."""
    response = source.response
    observed, predicted = (
        response.values,
        np.hstack([r.predicted for r in reviews]),
    )
    columns: dict[str, object]
    suspect = np.any([r.suspects for r in reviews], axis=0)
    if response.classes is not None:
        given = (predicted * observed).sum(axis=1)
        suspect |= _ODDS * given < predicted.max(axis=1)
        columns = {
            "observed": response.decode_labels(observed),
            "predicted": response.decode_labels(predicted),
            "residual": 1 - given,
        }
    elif response.template is not None:
        y, fitted = response.matrix, response.coordinates(predicted)
        columns = {
            "observed": response.decode(observed),
            "predicted": response.decode(predicted),
            "residual": np.linalg.norm(y - fitted, axis=1),
        }
    else:
        columns = {
            "observed": observed,
            "predicted": predicted,
            "residual": observed - predicted,
        }
    flags = {
        "typicality": np.min([r.typicality for r in reviews], axis=0),
        "suspect": suspect,
    }
    if response.n_targets == 1:
        flat = {
            k: v.ravel() if isinstance(v, np.ndarray) else v
            for k, v in columns.items()
        }
        return pd.DataFrame(flat | flags).set_axis(source.labels)
    parts = {
        k: pd.DataFrame(v, columns=source.names) for k, v in columns.items()
    }
    parts |= {k: pd.DataFrame({"": v}) for k, v in flags.items()}
    return pd.concat(parts, axis=1).set_axis(source.labels)
