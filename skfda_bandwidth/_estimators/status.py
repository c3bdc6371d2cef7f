"""How far to trust each prediction: its typicality, and a status in words."""

from collections.abc import Hashable
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._data.covariates import FrameForm
from .._data.inputs import take_rows
from .._dependence.training import Source
from .._numerics.arrays import TIE, Floats, Mask
from .._outliers.domain import strange_regions
from .._typing import Data
from ..selection._splits import effective_size
from .reporting import NO_CLASS, OUT_OF_DOMAIN, Columns, row_table
from .scans import Samples
from .target_fit import Assessment, TargetFit, joint_scatter

# Beyond all the training curves, the share of curves that are still stranger
# is taken to fall as this power of the strangeness: a heavy, Pareto tail.
_TAIL_INDEX = 4


def typicality_of(fits: list[TargetFit], found: list[Assessment]) -> Floats:
    """Return one conformal p-value for each curve, over all the targets."""
    if len(fits) == 1:
        return found[0].novelty.typicality
    largest = np.max([each.novelty.strangeness for each in found], axis=0)
    return joint_scatter(fits).p_values(largest, extra=1)


def lacks_too_much(fits: list[TargetFit], found: list[Assessment]) -> Mask:
    """Mark, by curve and target, where gaps more than double the variance."""
    return np.hstack(
        [
            fit.relative(np.zeros((len(each.values), 1)) + each.hidden) > 1
            for fit, each in zip(fits, found, strict=True)
        ]
    )


def assessment_table(
    source: Source,
    known: Data,
    fits: list[TargetFit],
    found: list[Assessment],
    samples: Samples,
    columns: Columns,
    significance: float,
) -> pd.DataFrame:
    """Add to the `columns` of the predictions how far to trust each sample.

    Args:
        source: What fit was given.
        known: The training curves in use.
        fits: The fit of each target.
        found: What each makes of the scans.
        samples: Which scans belong together.
        columns: The predictions, with their intervals or sets, by sample.
        significance: The typicality up to which a sample is unusual.
    """
    doubts = np.column_stack([each.novelty.outlyingness for each in found])
    by_fit = np.column_stack([each.novelty.strangeness for each in found])
    worst = samples.highest(by_fit.max(axis=1))
    strangeness = by_fit[worst].max(axis=1)
    typicality = samples.p_values(typicality_of(fits, found))
    is_atypical = _are_atypical(fits, typicality, strangeness, significance)
    # An atypical sample is so for any target that alone would find it so.
    own = np.column_stack([each.novelty.typicality[worst] for each in found])
    is_blamed = own <= own.min(axis=1, keepdims=True).clip(significance)

    is_out = samples.any(doubts == 1)
    is_unusual = samples.any(doubts > 0) | (is_blamed & is_atypical[:, None])
    has_bad_scan = np.bincount(samples.codes, ~samples.is_used) > 0
    new_columns = _new_categories(source, found[0].data, samples)
    has_new = pd.notna(new_columns) & ~is_out.any(axis=1)
    is_lacking = samples.any(lacks_too_much(fits, found))
    names = _target_names(source)
    if source.response.classes is None:
        far = _worded(OUT_OF_DOMAIN, is_out, names)
        is_beyond = _beyond_the_range(source, found, samples)
        unsure = _worded(
            "beyond the calibrated range", is_beyond, names, always=True
        )
    else:
        far = _worded(NO_CLASS, is_out)
        is_open = np.array([[len(each) > 1] for each in columns["set"]])
        unsure = _worded("several classes possible", is_open)
        if is_out.any():
            labels = np.where(
                is_out[:, 0], np.array(None), columns["predicted"]
            )
            columns = {**columns, "predicted": labels}
    by_rank = [
        far,
        _worded("new category", has_new[:, None]),
        _worded("a scan was left out", has_bad_scan[:, None]),
        _worded("too much is missing", is_lacking, names, always=True),
        _worded("unusual curve", is_unusual, names),
        unsure,
    ]

    regions = np.full(len(worst), None)
    if len(rows := np.flatnonzero(is_unusual.any(axis=1) | has_bad_scan)):
        strange = take_rows(found[0].data, worst[rows])
        regions[rows] = strange_regions(strange, known)
    regions[has_new] = new_columns[has_new]
    verdicts: Columns = {
        "typicality": typicality,
        "strangeness": strangeness,
        "status": np.select([each != "" for each in by_rank], by_rank, "ok"),
        "region": regions,
    }
    return row_table(source, columns, verdicts).set_axis(samples.labels)


def _are_atypical(
    fits: list[TargetFit],
    typicality: Floats,
    strangeness: Floats,
    significance: float,
) -> Mask:
    """Mark a typicality up to the significance, or one that would be.

    With n training samples none is below 1 / (n + 1). Where that is too large,
    the tail beyond them is extrapolated.
    """
    least = 1 / (1 + max(effective_size(fit.scatter.rule) for fit in fits))
    is_beyond_all = typicality <= least * (1 + TIE)
    shrinkage = strangeness.clip(1) ** -float(_TAIL_INDEX)
    p_values = np.where(is_beyond_all, typicality * shrinkage, typicality)
    return p_values <= significance * (1 + TIE)


def _beyond_the_range(
    source: Source, found: list[Assessment], samples: Samples
) -> Mask:
    """Mark, by sample and target, predictions outside the training range."""
    if source.response.template is not None:
        return np.zeros((len(samples.labels), 1), np.bool_)
    values = samples.mean(np.hstack([each.values for each in found]))
    y = source.response.values[source.weights > 0]
    return np.asarray((values < np.nanmin(y, 0)) | (values > np.nanmax(y, 0)))


def _new_categories(
    source: Source, data: Data, samples: Samples
) -> NDArray[np.object_]:
    """Return for each sample a column with a category that is new, or None."""
    labels = np.full(len(samples.labels), None)
    if isinstance(source.form, FrameForm):
        for label, levels in source.form.levels.items():
            is_new = ~cast(pd.DataFrame, data)[label].isin(levels).to_numpy()
            for row in np.flatnonzero(samples.any(is_new)):
                labels[row] = label
    return labels


def _target_names(source: Source) -> list[Hashable] | None:
    size = source.response.n_targets
    if size == 1:
        return None
    return source.names or [f"target {j}" for j in range(size)]


def _worded(
    words: str,
    marks: Mask,
    names: list[Hashable] | None = None,
    *,
    always: bool = False,
) -> NDArray[np.object_]:
    """Return the words for each row with a mark, and "" for the others.

    The `names` of the marked columns follow the words: `always`, or else only
    where some columns have no mark.
    """
    texts = np.full(len(marks), "", dtype=object)
    for row in np.flatnonzero(marks.any(axis=1)):
        texts[row] = words
        if names and (always or not marks[row].all()):
            marked = [str(names[j]) for j in np.flatnonzero(marks[row])]
            texts[row] += ": " + ", ".join(marked)
    return texts
