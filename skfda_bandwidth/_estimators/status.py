"""How far to trust each prediction: its typicality, and a status in words.

- *Strangeness* is a curve's distance from the training curves, scaled so that
  95% of those are within 1.
- *Typicality* is the conformal p-value of the strangeness.
- *Outlyingness* is 0 well within the training domain, and 1 outside it.
- A *sample* is a physical specimen, and its *scans* are its rows.

See "Typicality and scans" in docs/methods.md.
"""

from collections.abc import Hashable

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


def _lack_too_much(fits: list[TargetFit], found: list[Assessment]) -> Mask:
    """Mark where missing points more than double a prediction's variance.

    The result has the shape (curves, targets).
    """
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
        found: Each fit's assessment of the scans.
        samples: Which scans belong together.
        columns: The predictions, with their intervals or sets, by sample.
        significance: The typicality up to which a sample is unusual.
    """
    # Step 1: score each sample, from arrays of shape (scans, fits).
    outlyingness = np.column_stack(
        [each.novelty.outlyingness for each in found]
    )
    strangeness_by_fit = np.column_stack(
        [each.novelty.strangeness for each in found]
    )
    worst = samples.highest(strangeness_by_fit.max(axis=1))
    strangeness = strangeness_by_fit[worst].max(axis=1)
    typicality = samples.p_values(typicality_of(fits, found))
    is_atypical = _are_atypical(fits, typicality, strangeness, significance)
    # Attribute an atypical sample to the targets whose own p-value is
    # significant, or else to the one with the least.
    own = np.column_stack([each.novelty.typicality[worst] for each in found])
    is_cause = own <= own.min(axis=1, keepdims=True).clip(significance)

    # Step 2: find the conditions that hold for each sample.
    is_out = samples.any(outlyingness == 1)
    is_unusual = samples.any(outlyingness > 0) | (
        is_cause & is_atypical[:, None]
    )
    has_bad_scan = np.bincount(samples.codes, ~samples.is_used) > 0
    new_columns = _new_categories(source, found[0].data, samples)
    has_new = pd.notna(new_columns) & ~is_out.any(axis=1)
    is_lacking = samples.any(_lack_too_much(fits, found))
    names = _target_names(source)
    if source.response.classes is None:
        far = _status_texts(OUT_OF_DOMAIN, is_out, names)
        is_beyond = _beyond_the_range(source, found, samples)
        unsure = _status_texts(
            "beyond the calibrated range", is_beyond, names, always=True
        )
    else:
        far = _status_texts(NO_CLASS, is_out)
        is_ambiguous = np.array([[len(each) > 1] for each in columns["set"]])
        unsure = _status_texts("several classes possible", is_ambiguous)
        if is_out.any():
            labels = np.where(
                is_out[:, 0], np.array(None), columns["predicted"]
            )
            columns = {**columns, "predicted": labels}

    # Step 3: list their texts. The status is the first that applies.
    by_priority = [
        far,
        _status_texts("new category", has_new[:, None]),
        _status_texts("a scan was left out", has_bad_scan[:, None]),
        _status_texts("too much is missing", is_lacking, names, always=True),
        _status_texts("unusual curve", is_unusual, names),
        unsure,
    ]

    # Step 4: find where the strangest scan of an unusual sample departs most
    # from the training curves.
    regions = np.full(len(worst), None)
    if len(rows := np.flatnonzero(is_unusual.any(axis=1) | has_bad_scan)):
        strange = take_rows(found[0].data, worst[rows])
        regions[rows] = strange_regions(strange, known)
    regions[has_new] = new_columns[has_new]
    verdicts: Columns = {
        "typicality": typicality,
        "strangeness": strangeness,
        "status": np.select(
            [each != "" for each in by_priority], by_priority, "ok"
        ),
        "region": regions,
    }
    return row_table(source, columns, verdicts).set_axis(samples.labels)


def _are_atypical(
    fits: list[TargetFit],
    typicality: Floats,
    strangeness: Floats,
    significance: float,
) -> Mask:
    """Mark the samples whose typicality is at most the significance.

    With n training samples no conformal p-value is below 1 / (n + 1), which
    may exceed the significance. So for a sample that is stranger than all of
    them, the p-value is extrapolated along a Pareto tail. `typicality` and
    `strangeness` have a value for each sample.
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
    is_beyond: Mask = (values < np.nanmin(y, 0)) | (values > np.nanmax(y, 0))
    return is_beyond


def _new_categories(
    source: Source, data: Data, samples: Samples
) -> NDArray[np.object_]:
    """Return for each sample a column with a category that is new, or None."""
    labels = np.full(len(samples.labels), None)
    if isinstance(source.form, FrameForm):
        frame: pd.DataFrame = data
        for label, levels in source.form.levels.items():
            is_new = ~frame[label].isin(levels).to_numpy()
            for row in np.flatnonzero(samples.any(is_new)):
                labels[row] = label
    return labels


def _target_names(source: Source) -> list[Hashable] | None:
    """Return the targets' names for a status; None for a single target."""
    size = source.response.n_targets
    if size == 1:
        return None
    return source.names or [f"target {j}" for j in range(size)]


def _status_texts(
    words: str,
    marks: Mask,
    names: list[Hashable] | None = None,
    *,
    always: bool = False,
) -> NDArray[np.object_]:
    """Return `words` for each row with a mark, and "" for the others.

    Args:
        words: The text of the status.
        marks: Where it applies, of shape (samples, targets or 1).
        names: If given, the names of the marked targets follow the words.
        always: Whether to name the targets even when all are marked.
    """
    texts = np.full(len(marks), "", dtype=object)
    for row in np.flatnonzero(marks.any(axis=1)):
        texts[row] = words
        if names and (always or not marks[row].all()):
            marked = [str(names[j]) for j in np.flatnonzero(marks[row])]
            texts[row] += ": " + ", ".join(marked)
    return texts
