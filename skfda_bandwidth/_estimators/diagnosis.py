"""A table of how each training row fares when it is held out."""

import numpy as np
import pandas as pd

from .._rows.training import Source
from .assessment import Columns, row_table
from .target import Review

# A label is suspect if another class is this many times as probable.
_ODDS = 20


def diagnosis(source: Source, reviews: list[Review]) -> pd.DataFrame:
    """Return the table that the estimators' ``diagnose`` describes."""
    response = source.response
    observed, predicted = (
        response.values,
        np.hstack([r.predicted for r in reviews]),
    )
    columns: Columns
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
    return row_table(source, columns, flags).set_axis(source.labels)
