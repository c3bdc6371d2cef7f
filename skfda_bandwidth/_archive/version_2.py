"""Write and read the content of a file in format version 2."""

from collections.abc import Callable
from typing import cast

import numpy as np
from sklearn.base import BaseEstimator

from .._numerics.arrays import Floats
from .components import COMPONENT_KINDS
from .graph import Array, Decoder, Encoder, Fields, Json, Record
from .models import MODEL_KINDS, unindexed_metric_model
from .probes import Answers, answer_spread, answers_of, change, probes_of
from .training import TRAINING_KINDS, as_data
from .values import CONSTANTS, VALUE_KINDS

KINDS = [*MODEL_KINDS, *TRAINING_KINDS, *COMPONENT_KINDS, *VALUE_KINDS]
_READERS = {kind.name: kind.read for kind in KINDS}


def write(model: BaseEstimator, store: Callable[[Array], str]) -> Json:
    """Return the content of a model's file; `store` keeps its arrays."""
    encode = Encoder(KINDS, CONSTANTS, store)
    content = {"model": encode(model)}
    probes = probes_of(model)
    answers = answers_of(model, probes)
    content["check"] = encode(
        Record(
            X=probes,
            predictions=answers.predictions,
            intervals=answers.intervals,
            strangeness=answers.strangeness,
        )
    )
    return {**content, "objects": encode.objects}


def check_is_readable(
    content: dict[str, Json], fetch: Callable[[str], Array]
) -> None:
    """Build all the objects, but spare the costly embedding of the curves."""
    readers = {**_READERS, "metric model": unindexed_metric_model}
    Decoder(readers, CONSTANTS, fetch).add_all(content["objects"])


def read(
    content: dict[str, Json], fetch: Callable[[str], Array]
) -> tuple[BaseEstimator, dict[str, float]]:
    """Return the model, and how far each of its answers has moved."""
    decode = Decoder(_READERS, CONSTANTS, fetch)
    decode.add_all(content["objects"])
    model = decode(content["model"])
    check = cast(Fields, decode(content["check"]))
    found = answers_of(model, as_data(check["X"]))
    before = Answers(*(cast(Floats, check[k]) for k in Answers._fields))
    spread = answer_spread(model, before.predictions)
    largest = np.abs(before.strangeness).max(initial=1)
    return model, {
        "predictions": change(found.predictions, before.predictions, spread),
        "intervals": change(found.intervals, before.intervals, spread),
        "strangeness": change(found.strangeness, before.strangeness, largest),
    }
