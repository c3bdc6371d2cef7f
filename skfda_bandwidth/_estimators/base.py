"""What all estimators share: reading the data and knowing their limits."""

import abc
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from typing_extensions import Self

from .._data.form import InputForm
from .._data.inputs import read_training, take_rows
from .._data.responses import Response
from .._data.rows import listed, read_groups, read_weights, row_labels
from .._data.tables import holds_covariates
from .._engine.training import Source, TrainingSet
from .._engine.workers import Workers
from .._inference.calibration import Calibration
from .._inference.diagnosis import Review, diagnosis
from .._inference.distribution import ConditionalDistribution
from .._inference.domain import Domain, Novelty, OutOfDomainWarning
from .._inference.gross_errors import GrossErrorWarning, gross_curves
from .._inference.intervals import PredictionBands, PredictionIntervals
from .._numerics.arrays import Floats, Indices
from .._storage import VersionedEstimator, fresh_fit
from .._typing import Data, DataLike, MetricLike
from .._validation import check_flag, check_memory, warn
from ..metrics._foreign import as_semimetric, is_precomputed
from ..metrics._space import MetricSpace

# An error may hide a smaller one until it is gone.
_ROUNDS = 3
# A quantile with fewer rows beyond it is unsteady.
_TAIL_ROWS = 10


@dataclass
class _Later:
    """What is worked out on first use, so that a bare fit stays fast."""

    domain: Domain | None = None
    # By the number of rows that calibrate them.
    held_out: dict[int, Floats] = field(default_factory=dict)
    calibrations: dict[int, Calibration] = field(default_factory=dict)
    intervals: dict[int, PredictionIntervals | PredictionBands] = field(
        default_factory=dict
    )
    distributions: list[ConditionalDistribution] = field(default_factory=list)


class KernelEstimator(VersionedEstimator, abc.ABC):
    """Reads the data; a subclass fits, predicts and holds rows out."""

    n_jobs: int | None
    verbose: int
    gap: int | None
    drop_gross_errors: bool
    _target_names: list[Hashable] | None
    # Groups that reach a search or a pipeline are always wanted.
    __metadata_request__fit: ClassVar = {"groups": True}

    @abc.abstractmethod
    def _given_metrics(self) -> list[MetricLike | None]:
        """Return the user's metrics, and None for any left to the default."""

    @abc.abstractmethod
    def _metrics_for(self, data: Data) -> list[MetricLike]:
        """Return the metrics that a fit on these data would try."""

    @abc.abstractmethod
    def _read_response(self, y: DataLike, n_curves: int) -> Response:
        """Encode y."""

    @abc.abstractmethod
    def _fit(self, training: TrainingSet) -> None:
        """Set the fitted attributes."""

    @abc.abstractmethod
    def _predict(self, data: Data) -> Floats:
        """Return the response values at new curves."""

    @abc.abstractmethod
    def _predict_held_out(
        self, rows: Indices, *, refit: bool = True
    ) -> Floats:
        """Predict these training curves under the held-out rule.

        Without `refit` a metric that saw y is kept: fast, but optimistic.
        """

    @abc.abstractmethod
    def _influences(self, data: Data) -> Floats:
        """Return the weight of each row in use, in the fit at each curve."""

    @abc.abstractmethod
    def _spaces(self) -> list[MetricSpace]:
        """Return the spaces that predictions rest on."""

    def fit(
        self,
        X: DataLike,
        y: DataLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the metric, and select the smoothing, on the training data.

        Args:
            X: Curves (FData, an array, a wide DataFrame or a list of
                series), a DataFrame of mixed covariates, or with a
                precomputed metric the square matrix of distances.
            y: One response for each row, matched by position.
            sample_weight: How much each row counts; 0 drops it.
            groups: A label for each row, such as its sample or batch. Rows
                of one group are held out together. By default replicates
                are inferred; a distinct label for each row turns that off.
        """
        source = self._read_source(X, y, sample_weight, groups)
        with fresh_fit(self):
            self._fit_source(source, getattr(y, "columns", None))
            self._warn_of_gross_errors()
        return self

    @property
    def X_fit_(self) -> Data:
        """The training curves in use: the rows ``support_`` of X."""
        if hasattr(self, "by_target_"):
            return take_rows(self._source.data, self.support_)
        return self._training.data

    def predict_weights(self, X: DataLike) -> Floats:
        """Return the weight of each training row in the fit at each curve.

        They sum to 1, and those of a linear fit may be negative. Targets that
        are fitted separately have their own, in ``by_target_``; this is then
        their mean.
        """
        data, n = self.conform(X), len(self._source.data)
        check_memory(
            len(data) * n,
            f"A dense {len(data)} x {n} weight matrix",
            "Ask for fewer rows at a time",
        )
        weights = np.zeros((len(data), n))
        for part in self._parts():
            weights[:, part.support_] += part._influences(data)
        return weights / len(self._parts())

    def typicality(self, X: DataLike) -> Floats:
        """Return how like the training curves each curve is, from 0 to 1.

        It is a conformal p-value: of curves from the same source as the
        training curves, about 5% have one below 0.05.
        """
        data = self.conform(X)
        return np.asarray(
            np.min(
                [part._novelty(data).typicality for part in self._parts()],
                axis=0,
            )
        )

    def diagnose(self) -> pd.DataFrame:
        """Return a row for each training curve, under the user's own index.

        The columns are ``observed``, the held-out ``predicted``, their
        ``residual``, ``typicality`` and whether the row is a ``suspect``. For
        curves the residual is an L2 distance, and for labels 1 minus the
        probability of the observed one. With several targets, the first
        three have a column for each.
        """
        check_is_fitted(self)
        reviews = [part._review() for part in self._parts()]
        return diagnosis(self._source, reviews, self._target_names)

    def conform(self, X: DataLike) -> Data:
        """Return new curves in the form of ``X_fit_``, as predict reads X."""
        check_is_fitted(self)
        data = self._source.form.conform(X, type(self).__name__)
        self._source.form.warn_of_news(data)
        return data

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        precomputed = any(map(is_precomputed, self._given_metrics()))
        tags.input_tags.pairwise = tags.input_tags.positive_only = precomputed
        return tags

    def _read_source(
        self,
        X: DataLike,
        y: DataLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> Source:
        data, form = self._read_training(X)
        n = len(data)
        response = self._read_response(y, n)
        weights = self._weigh_rows(read_weights(sample_weight, n), response)
        labels = row_labels(X, y, n)
        return Source(
            form, data, response, weights, read_groups(groups, n), labels
        )

    def _read_training(self, X: DataLike) -> tuple[Data, InputForm]:
        metrics = self._given_metrics()
        return read_training(
            X,
            precomputed=any(map(is_precomputed, metrics)),
            as_series=self._takes_any_length(),
            by_column=any(
                holds_covariates(X)
                if m is None
                else as_semimetric(m).takes_covariates
                for m in metrics
            ),
        )

    def _takes_any_length(self) -> bool:
        return any(
            m is not None and as_semimetric(m).takes_any_length
            for m in self._given_metrics()
        )

    def _weigh_rows(self, weights: Floats, response: Response) -> Floats:
        return weights

    def _assemble(self, source: Source) -> TrainingSet:
        return TrainingSet.assemble(source, self.gap)

    def _fit_source(
        self, source: Source, names: Iterable[Hashable] | None
    ) -> None:
        """Fit, and again without any gross errors that the fit reveals."""
        whole = self._assemble(source)
        is_wrong = gross_curves(whole.data, whole.response)
        drops = check_flag(self.drop_gross_errors, "drop_gross_errors")
        for rounds_left in reversed(range(_ROUNDS)):
            kept = np.flatnonzero(~(is_wrong & drops))
            self._remember(whole.subset(kept))
            self._fit(self._training)
            found = (
                kept[self._contradicted_rows()] if rounds_left else kept[:0]
            )
            is_wrong[found] = True
            if not (drops and len(found)):
                break
        self.gross_errors_ = np.flatnonzero(
            np.append(is_wrong, False)[whole.stand_ins]
        )
        self._target_names = None if names is None else list(names)

    def _contradicted_rows(self) -> Indices:
        """Return the rows in use whose response is a gross error."""
        return np.arange(0)

    def _warn_of_gross_errors(self) -> None:
        if len(self.gross_errors_):
            fate = (
                "They were set aside"
                if self.drop_gross_errors
                else "This estimator keeps them"
            )
            warn(
                "The training rows "
                f"{listed(self._source.labels[self.gross_errors_])} have a "
                f"wild value in X or y. {fate}. Check them in diagnose().",
                GrossErrorWarning,
            )

    def _fitted_copy(self, training: TrainingSet) -> Self:
        """Fit a clone on rows that are read and screened already."""
        fit: Self = clone(self)
        fit._remember(training)
        fit._fit(training)
        return fit

    def _remember(self, training: TrainingSet) -> None:
        self._forget_derived()
        self._training, self._source = training, training.source
        self.support_ = training.rows
        self.groups_ = np.asarray(training.source.groups, dtype=np.intp)
        self.gap_ = training.rule.gap
        self.gross_errors_ = np.arange(0)
        self._target_names = None
        training.source.form.describe(self)
        self._later = _Later()

    def _parts(self) -> list[Self]:
        """Return the fit of each target, or the one that they share."""
        return list(getattr(self, "by_target_", [self]))

    def _read_new(self, X: DataLike) -> tuple[Data, list[Novelty]]:
        """Conform X and judge it for each part, with one warning at most."""
        data = self.conform(X)
        novelties = [part._novelty(data) for part in self._parts()]
        is_strange = (
            np.max([each.strangeness for each in novelties], axis=0) == 1
        )
        if is_strange.any():
            warn(
                f"{is_strange.sum()} of {len(data)} curves are unlike all the "
                "training curves: the rows "
                f"{listed(row_labels(X, X, len(data))[is_strange])}. Do not "
                "act on their predictions. Check their units and how they "
                "were measured, or add such curves to the training data.",
                OutOfDomainWarning,
            )
        return data, novelties

    def _novelty(self, data: Data) -> Novelty:
        return self._domain().of_new(data, self._workers)

    def _domain(self) -> Domain:
        if self._later.domain is None:
            self._later.domain = Domain(self._training, self._workers)
        return self._later.domain

    def _held_out(self, rows: Indices) -> Floats:
        """Return the held-out predictions of the scored rows, or of all."""
        if len(rows) not in self._later.held_out:
            self._later.held_out[len(rows)] = self._predict_held_out(rows)
        return self._later.held_out[len(rows)]

    def _calibrating_rows(self, level: float) -> Indices:
        """Return the scored rows, or all if few would lie beyond the level."""
        scored, rule = self._training.scored, self._training.rule
        if len(scored) < len(rule) and len(scored) * (1 - level) < _TAIL_ROWS:
            return np.arange(len(rule))
        return scored

    def _review(self) -> Review:
        """Predict and judge every given row, be it in use or not."""
        places = self._training.stand_ins
        predicted = self._held_out(np.arange(len(self._training)))[places]
        typicality = self._domain().own_typicality(self._workers)[places]
        unused = np.flatnonzero(places < 0)
        if len(unused):
            data = take_rows(self._source.data, unused)
            predicted[unused] = self._predict(data)
            typicality[unused] = self._novelty(data).typicality
        return Review(predicted, typicality, self.gross_errors_)

    @property
    def _workers(self) -> Workers:
        return Workers(self.n_jobs, self.verbose)
