"""The base class of all estimators: it reads data, fits, and checks new X.

- A `Source` is all that fit was given, as it was read.
- A `TrainingSet` is the rows in use with their *held-out rule*, which says
  which rows are hidden when each is predicted: its group, and those within
  `gap` positions. Where it is unclear which rows are dependent, a *strict*
  rule hides all that may be, and a *lenient* rule only those that surely are.
- A `TargetFit` is the fitted model of one target, with its held-out errors.
- An `Assessment` is one fit's predictions of new curves, with how far each
  curve lies from the training curves.
"""

import abc
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from typing_extensions import Self

from .._data.completion import CompletionRecords
from .._data.form import InputForm
from .._data.inputs import among_rows
from .._data.rows import class_factors, read_rows
from .._dependence.inferred_rule import warn_of_inference
from .._dependence.training import Source, TrainingSet
from .._ensemble.ensemble import EnsembleMethod
from .._fitted_state import VersionedEstimator, fresh_fit
from .._models.base import Method
from .._models.rare_classes import RareClassMethod
from .._models.shared_choices import SharedChoices
from .._numerics.arrays import Floats, Mask
from .._numerics.workers import Workers, shared_by
from .._outliers.gross_errors import wrong_rows
from .._typing import Data, DataLike, MetricLike
from .._validation import check_flag, check_memory, check_number
from ..metrics._foreign import is_precomputed, read_for
from .adaptation import adapt
from .adapted_fit import AdaptedFit
from .blended_fit import BlendedFit, lenient_alternative
from .missing_variance import add_missing_variance
from .reporting import (
    Columns,
    diagnosis,
    warn_of_gross_errors,
    warn_of_no_skill,
    warn_of_strange_curves,
)
from .scans import Samples, averaged
from .standards import read_standards
from .status import assessment_table, typicality_of
from .target_fit import (
    Assessment,
    TargetFit,
    by_target,
    common_groups,
    split_targets,
    without_gross_errors,
)


class KernelEstimator(VersionedEstimator, abc.ABC):
    """Holds the data as they were read, and a `TargetFit` for each target.

    A subclass says which metrics it was given and which model it fits, and
    shows that model's choices as attributes.
    """

    n_jobs: int | None
    verbose: int
    gap: int | None
    drop_gross_errors: bool
    _source: Source
    _fits: list[TargetFit]
    # Whether each of several targets gets a fit of its own.
    _separates_targets: ClassVar[bool] = True
    # Whether a second fit, under a rule that holds out fewer rows, is blended
    # in when it is unclear which rows are dependent.
    _adds_lenient_fit: ClassVar[bool] = True
    # Whether rare classes get a second fit, against the others pooled.
    _refits_rare_classes: ClassVar[bool] = True
    # Ask scikit-learn's metadata routing to pass groups on to fit by default.
    __metadata_request__fit: ClassVar = {"groups": True}

    @abc.abstractmethod
    def _given_metrics(self) -> list[MetricLike | None]:
        """Return the user's metrics, and None for any left to the default."""

    @abc.abstractmethod
    def _plan(self, training: TrainingSet) -> "Plan":
        """Return what to fit on these data."""

    @abc.abstractmethod
    def _set_attributes(self, fits: list[TargetFit]) -> None:
        """Set the attributes that tell what was chosen."""

    @abc.abstractmethod
    def _columns(
        self, found: list[Assessment], level: float, samples: Samples
    ) -> Columns:
        """Return the columns of `assess` that describe the predictions.

        They have a row for each sample. `found` has each fit's assessment of
        the scans, and `level` is the confidence level.
        """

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
            y: One response for each row. It, the weights and the groups are
                matched by position; to the curves of :func:`curves_from_long`
                by their index, if they are Series or DataFrames.
            sample_weight: How much each row counts; 0 drops it.
            groups: A label for each row, such as its sample or batch. Rows
                of one group are held out together. By default replicates
                are inferred; a distinct label for each row turns that off.
        """
        source = self._read(X, y, sample_weight, groups)
        drops = check_flag(self.drop_gross_errors, "drop_gross_errors")
        fits = self._fit_targets(source, drops=drops)
        with fresh_fit(self):
            self._set_fitted_state(source, fits)
            is_inferred = source.groups is None and not all(
                f.training.rule.few_copies for f in fits
            )
            inferred_groups = self.groups_ if is_inferred else np.arange(0)
            inferred_gap = self.gap_ if self._given_gap() is None else 0
            warn_of_inference(inferred_groups, inferred_gap, len(source.data))
            warn_of_gross_errors(source, self.gross_errors_, drops)
            warn_of_no_skill(source, fits)
        return self

    @property
    def X_fit_(self) -> Data:
        """The training curves in use: the rows ``support_`` of X."""
        return among_rows(self._source.data, self.support_)

    def conform(self, X: DataLike) -> Data:
        """Return new curves in the form of ``X_fit_``, as predict reads X."""
        return self._observe(X)[0]

    def predict_weights(self, X: DataLike) -> Floats:
        """Return the weight of each training row in the fit at each curve.

        They sum to 1, and those of a linear fit may be negative. Targets that
        are fitted separately have their own, in ``by_target_``; this is then
        their mean.
        """
        data = self.conform(X)
        n = len(self._source.data)
        check_memory(
            len(data) * n,
            f"A dense {len(data)} x {n} weight matrix",
            "Ask for fewer rows at a time",
        )
        weights = np.zeros((len(data), n))
        for fit in self._fits:
            weights[:, fit.training.rows] += fit.weights(data, self._workers)
        return weights / len(self._fits)

    def typicality(self, X: DataLike) -> Floats:
        """Return how like the training curves each curve is, from 0 to 1.

        It is a conformal p-value: of curves from the same source as the
        training curves, about 5% have one below 0.05.
        """
        found = self._assess_without_warning(
            X, self._workers.muted, with_missing_variance=False
        )
        return typicality_of(self._fits, found)

    def assess(
        self,
        X: DataLike,
        confidence_level: float = 0.9,
        *,
        significance: float = 0.05,
        groups: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """Return all that is known of each new curve, under the index of X.

        The columns are ``predicted``, with ``lower`` and ``upper``, or for
        classes ``probability`` and ``set``; ``typicality``; ``strangeness``,
        which also ranks far-off curves, and is below 1 for 95% of the training
        curves; a ``status`` in words; and for an unusual curve the ``region``
        that departs most. With several targets, the first three have a column
        for each, and the status names those that it concerns. The status takes
        the place of :class:`OutOfDomainWarning`. A curve of the status "none
        of these" has no predicted class.

        Args:
            X: New curves.
            confidence_level: That of the intervals or sets.
            significance: No curve with a typicality up to this is "ok", and
                so neither is about this share of sound curves.
            groups: The sample of each scan. The table then has a row for each
                sample, under its label: the mean of its scans' predictions,
                with the interval of that mean. A scan that is unlike the
                training curves is left out, if the sample has another.
        """
        level = check_number(confidence_level, "confidence_level", below=1)
        significance = check_number(
            significance, "significance", minimum=0, below=1
        )
        found = self._assess_without_warning(
            X, self._workers.muted, with_missing_variance=True
        )
        samples = Samples.read(X, groups, _are_out_of_domain(found))
        pairs = zip(self._fits, found, strict=True)
        means = [averaged(fit, each, samples) for fit, each in pairs]
        return assessment_table(
            self._source,
            self.X_fit_,
            self._fits,
            found,
            samples,
            self._columns(means, level, samples),
            significance,
        )

    def adapt(
        self,
        X: DataLike,
        y: DataLike | None = None,
        *,
        paired_with: DataLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Return a new model for the instrument or season that gave X.

        It blends a few plain ways by their errors on held-out standards: a
        refit with the standards as further rows, after a shift or a gain or
        neither; the same three with a slope and bias correction in place of
        the refit; and the standards alone. Those errors also set its intervals
        and alarms. The new model has the weight of each way in ``ways_``, and
        the positions of the standards among its rows in ``standards_``. This
        model stays as it is.

        Args:
            X: The standards, as the new instrument measured them, on any grid
                within the training domain. Take about ten samples that span
                the responses, as :func:`select_samples` picks them.
            y: Their reference values. Without them, those of the training
                rows in `paired_with` serve, or else this model's predictions.
            paired_with: The same samples, in the same order, as the old
                instrument measured them. Objects unlike the training samples,
                such as glass tiles, only serve to map one instrument to the
                other; give them NaN in any `y`.
            groups: The sample of each standard, if some were scanned twice.
                By default, equal numbers in `y` mark one sample.
        """
        check_is_fitted(self)
        model: Self = clone(self)
        old_rows = without_gross_errors(self._source, self._fits)
        old_rows = old_rows._replace(groups=self.groups_)
        standards = read_standards(
            old_rows,
            self._fits,
            X,
            y,
            paired_with,
            groups,
            self._read_covariates,
        )
        # The standards have larger errors than the old rows without being
        # wrong, so the refits must not drop them as gross errors.
        fit_targets = partial(model._fit_targets, drops=False)
        source, fits = adapt(
            old_rows,
            self._fits,
            standards,
            fit_targets,
            drops=self.drop_gross_errors,
        )
        return model._set_fitted_state(source, list(fits))

    def diagnose(self) -> pd.DataFrame:
        """Return a row for each training curve, under the user's own index.

        The columns are ``observed``, the held-out ``predicted``, their
        ``residual``, ``typicality`` and whether the row is a ``suspect``. For
        curves the residual is an L2 distance, and for labels 1 minus the
        probability of the observed one. With several targets, the first
        three have a column for each.
        """
        check_is_fitted(self)
        reviews = [fit.review(self._workers) for fit in self._fits]
        return diagnosis(self._source, self._fits, reviews)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        precomputed = any(map(is_precomputed, self._given_metrics()))
        tags.input_tags.pairwise = precomputed
        tags.input_tags.positive_only = precomputed
        tags.input_tags.allow_nan = not precomputed
        return tags

    def _read(
        self,
        X: DataLike,
        y: DataLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> Source:
        """Check and encode fit's arguments, and apply any class weights."""
        data, form = self._read_covariates(X)
        rows = read_rows(
            X, len(data), y, sample_weight=sample_weight, groups=groups
        )
        classifies = is_classifier(self)
        source = Source.read(
            data, form, rows, classifies=classifies, allow_missing=True
        )
        if not classifies:
            return source
        factors = class_factors(
            self.class_weight, source.response, source.weights
        )
        return source._replace(weights=source.weights * factors)

    def _score(
        self, X: DataLike, y: DataLike, sample_weight: ArrayLike | None
    ) -> float:
        """Return the accuracy for classes, and otherwise R squared."""
        predicted = np.hstack([each.values for each in self._assess(X)])
        rows = read_rows(X, len(predicted), y, sample_weight=sample_weight)
        return self._source.score(rows, predicted)

    def _fit_targets(self, source: Source, *, drops: bool) -> list[TargetFit]:
        """Return a fit for each target, or a single one that serves all.

        Work that is the same for all targets is done once. With `drops`, rows
        that seem wrong are set aside.
        """
        parts = split_targets(source, self._separates_targets)
        fits = []
        with shared_by(source.response.values[:, : len(parts)]) as shared:
            for part in parts:
                training = TrainingSet.assemble(part, self._given_gap())
                training = replace(training, shared=shared)
                fits.append(self._fit_target(part, training, drops=drops))
        return fits

    def _fit_target(
        self, source: Source, whole: TrainingSet, *, drops: bool
    ) -> TargetFit:
        """Fit one target; with `drops`, without the rows that seem wrong.

        See "Wrong responses" and "Dependent rows" in docs/methods.md.
        """
        plan = whole.shared.once(self, whole.key, partial(self._plan, whole))

        # Step 1: set aside the rows that seem wrong.
        training = whole
        if drops:
            unseen = source.unseen[whole.rows]
            is_wrong = wrong_rows(whole, plan.judging_metric, unseen)
            training = whole.subset(np.flatnonzero(~is_wrong))

        # Step 2: fit under the strict rule.
        other = (
            lenient_alternative(training) if self._adds_lenient_fit else None
        )
        method = plan.method
        if other and isinstance(method, EnsembleMethod):
            choices = SharedChoices.between(training, other[0])
            method = replace(method, choices=choices)
        if self._refits_rare_classes and whole.response.classes is not None:
            method = RareClassMethod(method)
        model, held_out = method.fit(training, training.scored, self._workers)

        # If the wrong rows were kept, they are still found and reported.
        if not drops:
            is_wrong = wrong_rows(whole, plan.judging_metric, None, held_out)
        wrong = np.isin(whole.representatives, np.flatnonzero(is_wrong))
        fit = TargetFit(training, model, held_out, np.flatnonzero(wrong))

        # Step 3: if there is a lenient rule, fit under it too, and blend.
        if other is None:
            return fit
        lenient, share = other
        model, held_out = method.fit(lenient, lenient.scored, self._workers)
        return BlendedFit.of(fit, TargetFit(lenient, model, held_out), share)

    def _set_fitted_state(self, source: Source, fits: list[TargetFit]) -> Self:
        """Store the data and the fits, and set all the fitted attributes."""
        self.gross_errors_ = np.unique(
            np.concatenate([fit.gross_errors for fit in fits])
        )
        aside = np.append(
            self.gross_errors_, np.flatnonzero(source.weights == 0)
        )
        source = source._replace(form=source.form.setting_aside(aside))
        self._source = source
        self._fits = fits
        source.form.describe(self)
        trainings = [fit.training for fit in fits]
        self.support_ = np.unique(np.concatenate([t.rows for t in trainings]))
        self.groups_ = common_groups([t.groups for t in trainings])
        self.gap_ = max(t.rule.gap for t in trainings)
        if (response := trainings[0].response).classes is not None:
            self.classes_ = response.classes
            self.y_fit_ = response.decode_labels(response.values)

        # Show each part of a composite fit as an estimator of its own.
        if len(fits) > 1:
            parts = zip(split_targets(source, True), fits, strict=True)
            self.by_target_ = [
                clone(self)._set_fitted_state(part, [fit])
                for part, fit in parts
            ]
        elif isinstance(fit := fits[0], BlendedFit):
            self.lenient_ = clone(self)._set_fitted_state(
                source, [fit.lenient]
            )
        if adapted := [fit for fit in fits if isinstance(fit, AdaptedFit)]:
            self.standards_ = adapted[0].standards
            self.ways_ = by_target([f.shares for f in adapted], source)
        self._set_attributes(fits)
        return self

    def _read_covariates(self, X: DataLike) -> tuple[Data, InputForm]:
        """Return a training X as the metrics take it, and its layout."""
        return read_for(self._given_metrics(), X)

    def _given_gap(self) -> int | None:
        """Return the user's gap in rows, or None if it is to be inferred."""
        return self.gap

    def _observe(self, X: DataLike) -> tuple[Data, CompletionRecords]:
        """Read new X in the training layout, and complete missing points.

        It also returns a record of the points that were missing.
        """
        check_is_fitted(self)
        data, missing = self._source.form.observe(X, type(self).__name__)
        self._source.form.warn_of_new_categories(data)
        return data, missing

    def _assess_without_warning(
        self, X: DataLike, workers: Workers, *, with_missing_variance: bool
    ) -> list[Assessment]:
        """Read X and return each fit's assessment, with no domain warning.

        `with_missing_variance` adds the uncertainty that is due to missing
        points. It takes many more predictions, and changes no predicted number
        or class.
        """
        data, missing = self._observe(X)
        found = [fit.assess(data, workers) for fit in self._fits]
        if not with_missing_variance:
            return found
        return add_missing_variance(
            self._source, self._fits, found, missing, workers.muted.quiet
        )

    def _assess(
        self, X: DataLike, *, with_missing_variance: bool = False
    ) -> list[Assessment]:
        """Predict X, and warn once if any curve is out of domain."""
        found = self._assess_without_warning(
            X, self._workers, with_missing_variance=with_missing_variance
        )
        warn_of_strange_curves(X, _are_out_of_domain(found))
        return found

    @property
    def _calibrates(self) -> bool:
        """Whether smoothed classes become calibrated probabilities."""
        return is_classifier(self) is True

    @property
    def _workers(self) -> Workers:
        return Workers(self.n_jobs, self.verbose)


def _are_out_of_domain(found: list[Assessment]) -> Mask:
    """Mark the curves that any fit finds unlike all its training curves."""
    largest = np.max([each.novelty.outlyingness for each in found], 0)
    is_out: Mask = largest == 1
    return is_out


class Plan(NamedTuple):
    """What an estimator fits.

    Attributes:
        metrics: The metrics that the model uses or tries.
        method: Fits the model to a training set.
        judging_metric: The metric under which wrong responses are looked for.
        linear: Any columns that enter linearly.
    """

    metrics: list[MetricLike]
    method: Method
    judging_metric: MetricLike
    linear: Sequence[Hashable] = ()


Estimator = TypeVar("Estimator", bound=KernelEstimator)


def target_estimators(estimator: Estimator) -> list[Estimator]:
    """Return the estimator of each target, or the one that they share."""
    return list(getattr(estimator, "by_target_", [estimator]))
