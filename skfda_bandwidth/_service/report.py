"""The result of a validation, and how it prints as text and as HTML."""

import html
import textwrap
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from .scores import BIAS_LEVEL

# The values of a report's `basis`. Standards are the samples that were
# measured on a new instrument to adapt a model to it.
NEW_ROWS = "validation"
CROSS_VALIDATED = "cross-validated"
STANDARDS = "held-out standards"

_PAGE_WIDTH = 79
# The explanation that is printed beside each score.
_MEANINGS = {
    "rmsep": "root mean squared error of prediction",
    "rmsecv": "root mean squared error of cross-validation",
    "rmsecv_all": "that error, with the rows that were set aside",
    "bias": "mean residual, observed - predicted",
    "bias_lower": f"its {BIAS_LEVEL:.0%} confidence interval: from",
    "bias_upper": f"its {BIAS_LEVEL:.0%} confidence interval: to",
    "sep": "standard deviation of the residuals",
    "slope": "of observed on predicted",
    "r2": "1 - mean squared error / variance of observed",
    "rpd": "standard deviation of observed / {error}",
    "rpiq": "interquartile range of observed / {error}",
    "accuracy": "share predicted right",
    "accuracy_all": "that share, with the rows that were set aside",
    "balanced_accuracy": "mean recall of the classes",
    "coverage": "share within their prediction interval or set",
    "width": "mean width of the intervals",
    "set_size": "mean number of classes in a set",
    "rows": "scored",
    "samples": "each counts once",
    "set_aside": "rows that fit took to be wrong",
    "strange": "share of rows unlike the training curves",
}


@dataclass(frozen=True, eq=False, repr=False)
class ValidationReport:
    """What :func:`validate` found. It prints as text, and in a notebook.

    Attributes:
        scores: The figures, as a Series; with several targets, a DataFrame
            with a column for each.
        table: For each row, ``observed`` beside what ``assess`` says of it.
            Without new data, what ``diagnose`` says, and whether the row was
            ``set_aside``.
        confusion: For classes, the rows by observed and predicted class.
        by_class: Each class's ``rows``, ``recall`` and ``coverage``.
        about: The report's heading: the model, the data, the ranges and the
            rows that were left out, in words.
        basis: What was scored: "validation" for new data, "cross-validated"
            for the training rows, or "held-out standards".
        target: The name of a single target, if it has one.
        confidence_level: That of the intervals or sets, if any were scored.

    Examples:
        >>> from skfda_bandwidth import LocalLinearClassifier, validate
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = LocalLinearClassifier().fit(X, y[:, 0] > 20)
        >>> validate(model).by_class["rows"].tolist()
        [138, 77]
    """

    scores: pd.Series | pd.DataFrame
    table: pd.DataFrame
    confusion: pd.DataFrame | None = None
    by_class: pd.DataFrame | None = None
    about: Mapping[str, str] = field(default_factory=dict)
    basis: str = NEW_ROWS
    target: Hashable = None
    confidence_level: float | None = None

    def __repr__(self) -> str:
        indent = max(map(len, self.about), default=0) + 2
        heading = "\n".join(
            textwrap.fill(
                text,
                _PAGE_WIDTH,
                initial_indent=f"{topic}:".ljust(indent),
                subsequent_indent=" " * indent,
                break_long_words=False,
                break_on_hyphens=False,
            )
            for topic, text in self.about.items()
        )
        figures, meanings = self._figures()
        lines = figures.to_string().splitlines()
        # The table's header lines get no explanation.
        notes = [""] * (len(lines) - len(meanings)) + meanings
        explained = "\n".join(
            f"{line}  {note}".rstrip()
            for line, note in zip(lines, notes, strict=True)
        )
        tables = [
            t.to_string(float_format=figure) for t in self._class_tables()
        ]
        return "\n\n".join([heading, explained, *tables])

    def _repr_html_(self) -> str:
        heading = "<br>".join(
            f"<b>{html.escape(topic)}:</b> {html.escape(text)}"
            for topic, text in self.about.items()
        )
        figures, meanings = self._figures()
        figures.insert(figures.shape[1], "", meanings, allow_duplicates=True)
        tables = [figures, *self._class_tables()]
        return f"<p>{heading}</p>" + "".join(
            table.to_html(float_format=figure) for table in tables
        )

    def _figures(self) -> tuple[pd.DataFrame, list[str]]:
        """Return the scores as text, and what each means."""
        scores = pd.DataFrame(self.scores)
        error = "rmsecv" if "rmsecv" in scores.index else "rmsep"
        if error == "rmsecv":
            scores = scores.drop("rmsep")  # Only programs need that alias.
        meanings = [
            _MEANINGS.get(key, "").format(error=error) for key in scores.index
        ]
        return scores.apply(lambda column: column.map(figure)), meanings

    def _class_tables(self) -> list[pd.DataFrame]:
        """Return the scores by class and the confusion matrix, if any."""
        return [t for t in (self.by_class, self.confusion) if t is not None]


def figure(value: float) -> str:
    """Write a number with four digits, or with all before the point."""
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
