"""How the training data, their form and their held-out rule are stored."""

from typing import cast

import numpy as np
from scipy.interpolate import BSpline
from skfda import FDataGrid

from .._data.completion import Completion
from .._data.covariates import FrameForm
from .._data.form import CurveForm, InputForm
from .._data.inputs import MatrixForm
from .._data.responses import Response
from .._dependence.training import Source, TrainingSet
from .._numerics.arrays import Floats
from .._numerics.missing_points import CompletionPrior
from .._numerics.sparse_visits import SplineLaw, VisitModel
from .._typing import Data, Precomputed
from ..selection._held_out import HeldOutRule
from .graph import Fields, Kind, Record, exactly
from .layout import Layout

_DATA = Layout(
    Source,
    form="form",
    weights="weights",
    groups="groups",
    labels="labels",
    target_names="names",
)
_ROWS = Layout(
    TrainingSet,
    in_use="rows",
    rule="rule",
    lenient_rule="lenient_rule",
    groups="groups",
    representatives="representatives",
)
_RESPONSE = Layout(
    Response,
    values="values",
    is_flat="is_flat",
    template="template",
    classes="classes",
    units="units",
)
_RULE = Layout(
    HeldOutRule,
    groups="groups",
    samples="samples",
    positions="positions",
    gap="gap",
    weights="weights",
    n_given="n_given",
    few_copies="few_copies",
)
_WIDTH = {"columns": "columns", "n_features": "n_features"}
_FORMS: dict[str, Layout[InputForm]] = {
    "curves": Layout(
        CurveForm,
        **_WIDTH,
        template="like",
        places="places",
        is_bare="is_bare",
        any_length="any_length",
        as_series="as_series",
        completion="completion",
    ),
    "table": Layout(FrameForm, **_WIDTH, forms="curves", levels="levels"),
    "distances": Layout(MatrixForm, **_WIDTH),
}
_FORM_TYPES: dict[type, str] = {
    CurveForm: "curves",
    FrameForm: "table",
    MatrixForm: "distances",
}
_GAP_PRIOR = Layout(
    CompletionPrior, in_use="rows", order="order", penalty="penalty"
)
_SPLINES = Layout(BSpline, knots="t", coefficients="c", degree="k")
_LAW = Layout(
    SplineLaw, means="mean", covariance="covariance", noise_variance="noise"
)
_VISITS = Layout(VisitModel, grid="grid", level="level", unit="unit")


def as_data(X: object) -> Data:
    """Return a stored X, of which a plain array stands for distances."""
    return X.view(Precomputed) if isinstance(X, np.ndarray) else cast(Data, X)


def _write_data(source: Source) -> Fields:
    return {
        "X": source.data,
        "y": _RESPONSE.write(source.response),
        **_DATA.write(source),
    }


def _read_data(X: object, y: Fields, **rest: object) -> Source:
    return _DATA.read(rest, data=as_data(X), response=_RESPONSE.read(y))


def _write_rows(rows: TrainingSet) -> Fields:
    return {
        "X": rows.given,
        "y": _RESPONSE.write(rows.response),
        **_ROWS.write(rows),
    }


def _read_rows(X: object, y: Fields, **rest: object) -> TrainingSet:
    return _ROWS.read(rest, given=as_data(X), response=_RESPONSE.read(y))


def _write_form(form: InputForm) -> Fields:
    name = _FORM_TYPES[type(form)]
    return {"type": name, **_FORMS[name].write(form)}


def _write_completion(completion: Completion) -> Fields:
    gaps = [] if completion.visits else completion.gap_models
    return {
        "X": completion.curves,
        "unobserved": completion.unseen,
        "set_aside": list(completion.set_aside),
        "gaps": [_GAP_PRIOR.write(model.prior) for model in gaps],
        "visits": [
            Record(
                _VISITS.write(v)
                | _SPLINES.write(v.splines)
                | _LAW.write(v.law)
            )
            for v in completion.visits
        ],
    }


def _read_completion(
    X: FDataGrid,
    unobserved: Floats,
    set_aside: list[int],
    gaps: list[Fields],
    visits: list[Fields],
) -> Completion:
    return Completion(
        X,
        unobserved,
        [
            _VISITS.read(v, splines=_SPLINES.read(v), law=_LAW.read(v))
            for v in visits
        ],
        tuple(set_aside),
        [_GAP_PRIOR.read(each) for each in gaps] or None,
    )


TRAINING_KINDS = [
    Kind("data", exactly(Source), _write_data, _read_data),
    Kind("rows", exactly(TrainingSet), _write_rows, _read_rows),
    Kind("rule", exactly(HeldOutRule), _RULE.write, lambda **f: _RULE.read(f)),
    Kind(
        "form",
        exactly(*_FORM_TYPES),
        _write_form,
        lambda type, **f: _FORMS[type].read(f),
    ),
    Kind(
        "completion", exactly(Completion), _write_completion, _read_completion
    ),
]
