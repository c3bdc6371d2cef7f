"""The frozen reader of format version 1.

It turns a file into today's objects. When a class changes, its builder here
follows; the names of the kinds and of their fields never do. No module outside
this folder knows how that version was laid out.
"""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
from sklearn.base import BaseEstimator

from ..._estimators.base import KernelEstimator
from ..._fdata.curves import on_grid
from ..._numerics.arrays import Floats
from ..._numerics.workers import SERIAL
from ..graph import Array, Decoder, Json, Readers
from ..probes import TOLERANCE, answer_spread, change
from ..training import as_data
from .data import CONSTANTS, DATA_READERS
from .models import MODEL_READERS
from .recovery import recovered_model


def read(
    content: dict[str, Json], fetch: Callable[[str], Array]
) -> tuple[BaseEstimator, dict[str, float]]:
    """Return the model, and how far its predictions have moved."""
    readers = {**DATA_READERS, **MODEL_READERS}
    model, changes = _read(content, fetch, readers)
    if changes["predictions"] > TOLERANCE:
        readers["model under a metric"] = partial(
            recovered_model, completes_ties=True
        )
        model, changes = _read(content, fetch, readers)
    return model, changes


def _read(
    content: dict[str, Json], fetch: Callable[[str], Array], readers: Readers
) -> tuple[BaseEstimator, dict[str, float]]:
    decode = Decoder(readers, CONSTANTS, fetch)
    decode.add_all(content["objects"])
    model = cast(BaseEstimator, decode(content["model"]))
    curves = as_data(decode(content["check_curves"]))
    before = cast(Floats, decode(content["check_values"]))
    if isinstance(model, KernelEstimator):
        fits = model._fits
        found = np.hstack(
            [f.assess(curves, SERIAL.muted).values for f in fits]
        )
    else:
        found = on_grid(model.transform(curves)).data_matrix
    spread = answer_spread(model, before)
    return model, {"predictions": change(found, before, spread)}
