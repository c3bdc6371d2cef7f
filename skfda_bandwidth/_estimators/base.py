"""The door: here every estimator reads its data, fits, and checks new X."""

import abc
import warnings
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

from .._calibration.novelty import OutOfDomainWarning
from .._data.form import InputForm
from .._data.headers import quoted
from .._data.inputs import among_rows
from .._data.responses import Response
from .._data.rows import (
    class_factors,
    listed,
    matched_responses,
    read_groups,
    read_weights,
    row_labels,
)
from .._models.base import Recipe
from .._numerics.arrays import Floats
from .._numerics.shared_work import shared_by
from .._numerics.workers import Workers
from .._rows.inferred_rule import warn_of_inference
from .._rows.training import Source, TrainingSet
from .._rows.wrong_curves import GrossErrorWarning
from .._storage import VersionedEstimator, fresh_fit
from .._typing import Data, DataLike, MetricLike
from .._validation import check_flag, check_memory, warn
from ..metrics._foreign import is_precomputed
from ..metrics._reader import read_for
from ..selection._weighting import EmptyNeighborhoodWarning
from .diagnosis import diagnosis
from .several_targets import common_groups, split_targets
from .target import Assessment, TargetFit, fit_target


class NoSkillWarning(UserWarning):
    """The model predicts held-out rows no better than a constant does.

    Examples:
        >>> import warnings
        >>> import numpy as np
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> noise = np.random.default_rng(0).normal(size=(50, 20))
        >>> with warnings.catch_warnings(record=True) as caught:
        ...     warnings.simplefilter("always")
        ...     model = NadarayaWatsonRegressor().fit(noise[1:], noise[:-1, 0])
        >>> caught[0].category is NoSkillWarning
        True
    """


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
    _separates_targets: ClassVar[bool] = True
    _hedges: ClassVar[bool] = True
    _minds_rare_classes: ClassVar[bool] = True
    # Groups that reach a search or a pipeline are always wanted.
    __metadata_request__fit: ClassVar = {"groups": True}

    @abc.abstractmethod
    def _given_metrics(self) -> list[MetricLike | None]:
        """Return the user's metrics, and None for any left to the default."""

    @abc.abstractmethod
    def _plan(self, training: TrainingSet) -> "Plan":
        """Return what to fit on these data."""

    @abc.abstractmethod
    def _show(self, fits: list[TargetFit]) -> None:
        """Set the attributes that tell what was chosen."""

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
            y: One response for each row, matched by position; by id for
                the result of :func:`curves_from_long`.
            sample_weight: How much each row counts; 0 drops it.
            groups: A label for each row, such as its sample or batch. Rows
                of one group are held out together. By default replicates
                are inferred; a distinct label for each row turns that off.
        """
        source = self._read(X, y, sample_weight, groups)
        drops = check_flag(self.drop_gross_errors, "drop_gross_errors")
        fits = []
        parts = split_targets(source, self._separates_targets)
        with shared_by(source.response.values[:, : len(parts)]) as shared:
            for part in parts:
                training = replace(
                    TrainingSet.assemble(part, self._given_gap()),
                    shared=shared,
                )
                plan = shared.once(
                    self, training.key, partial(self._plan, training)
                )
                fits.append(
                    fit_target(
                        training,
                        plan.recipe,
                        self._workers,
                        drops=drops,
                        hedges=self._hedges,
                        minds_rare=self._minds_rare_classes,
                    )
                )
        with fresh_fit(self):
            hold(self, source, fits)
            self._warn_of_findings()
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
        data, n = self.conform(X), len(self._source.data)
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
        data = self.conform(X)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", EmptyNeighborhoodWarning)
            found = [fit.assess(data, self._workers) for fit in self._fits]
        return np.asarray(
            np.min([each.novelty.typicality for each in found], 0)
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
        reviews = [fit.review(self._workers) for fit in self._fits]
        return diagnosis(self._source, reviews)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        precomputed = any(map(is_precomputed, self._given_metrics()))
        tags.input_tags.pairwise = tags.input_tags.positive_only = precomputed
        tags.input_tags.allow_nan = not precomputed
        return tags

    def _read(
        self,
        X: DataLike,
        y: DataLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> Source:
        data, form = self._read_covariates(X)
        y = matched_responses(X, y)
        n, names = len(data), getattr(y, "columns", None)
        if is_classifier(self):
            response, weights = (
                Response.from_labels(y, n),
                read_weights(sample_weight, n),
            )
            weights *= class_factors(self.class_weight, response, weights)
        else:
            response = Response.from_targets(y, n, gaps=True)
            weights = read_weights(sample_weight, n)
            is_absent = np.isnan(response.values).all(axis=1) & (weights > 0)
            if response.n_targets == 1 and is_absent.any():
                rows = listed(row_labels(X, y, n)[is_absent])
                warn(f"y is NaN in the rows {rows}, which were left out.")
                weights = read_weights(weights * ~is_absent, n)
        names = None if names is None else list(names)
        return Source(
            form,
            data,
            response,
            weights,
            read_groups(groups, n),
            row_labels(X, y, n),
            names,
        )

    def _read_covariates(self, X: DataLike) -> tuple[Data, InputForm]:
        return read_for(self._given_metrics(), X)

    def _given_gap(self) -> int | None:
        return self.gap

    def _observe(self, X: DataLike) -> tuple[Data, Floats]:
        check_is_fitted(self)
        data, unseen = self._source.form.observe(X, type(self).__name__)
        self._source.form.warn_of_news(data)
        return data, unseen

    def _assess(self, X: DataLike) -> list[Assessment]:
        """Conform X and predict it by each fit, with one warning at most."""
        data, unseen = self._observe(X)
        found = [fit.assess(data, self._workers) for fit in self._fits]
        if unseen.any() or np.any(self._source.form.unseen):
            known = np.broadcast_to(
                self._source.form.unseen, len(self._source.data)
            )
            for fit, each in zip(self._fits, found, strict=True):
                each.novelty.spread[:] = fit.spread_if_unseen(unseen, known)
        is_strange = np.max([each.novelty.doubt for each in found], 0) == 1
        if is_strange.any():
            warn(
                f"{is_strange.sum()} of {len(data)} curves are unlike all the "
                "training curves: the rows "
                f"{listed(row_labels(X, X, len(data))[is_strange])}. Do not "
                "act on their predictions. Check their units and how they "
                "were measured, or add such curves to the training data.",
                OutOfDomainWarning,
            )
        return found

    def _warn_of_findings(self) -> None:
        """Say what fit inferred of the rows, and what is amiss with them."""
        source, fits = self._source, self._fits
        is_inferred = source.groups is None and not all(
            f.training.rule.few_copies for f in fits
        )
        warn_of_inference(
            self.groups_ if is_inferred else np.arange(0),
            self.gap_ * (self._given_gap() is None),
            len(source.data),
        )
        if len(self.gross_errors_):
            fate = (
                "They were set aside"
                if self.drop_gross_errors
                else "This estimator keeps them"
            )
            rows = listed(source.labels[self.gross_errors_])
            warn(
                f"The training rows {rows} have a wild value in X or y. "
                f"{fate}. Check them in diagnose().",
                GrossErrorWarning,
            )
        names = source.names or range(len(fits))
        if weak := [
            quoted(k)
            for k, f in zip(names, fits, strict=False)
            if f.has_no_skill()
        ]:
            of = f" of {', '.join(weak)}" if len(fits) > 1 else ""
            constant = "class shares" if is_classifier(self) else "mean"
            warn(
                f"The held-out error{of} is no better than that of the "
                f"{constant}, so the predictions tell nothing of a curve. "
                "Check that X and y are in the same order, or try another "
                "metric or more curves.",
                NoSkillWarning,
            )

    @property
    def _calibrates(self) -> bool:
        """Whether smoothed classes become calibrated probabilities."""
        return is_classifier(self) is True

    @property
    def _workers(self) -> Workers:
        return Workers(self.n_jobs, self.verbose)


class Plan(NamedTuple):
    """What an estimator fits: its metrics, its model, any linear columns."""

    metrics: list[MetricLike]
    recipe: Recipe
    linear: Sequence[Hashable] = ()


Estimator = TypeVar("Estimator", bound=KernelEstimator)


def hold(
    estimator: Estimator, source: Source, fits: list[TargetFit]
) -> Estimator:
    """Make an unfitted estimator the fitted one of these data and fits."""
    estimator._source, estimator._fits = source, fits
    source.form.describe(estimator)
    trainings = [fit.training for fit in fits]
    estimator.support_ = np.unique(np.concatenate([t.rows for t in trainings]))
    estimator.groups_ = common_groups([t.groups for t in trainings])
    estimator.gap_ = max(t.rule.gap for t in trainings)
    estimator.gross_errors_ = np.unique(
        np.concatenate([f.gross_errors for f in fits])
    )
    if (response := trainings[0].response).classes is not None:
        estimator.classes_ = response.classes
        estimator.y_fit_ = response.decode_labels(response.values)
    if len(fits) > 1:
        parts = zip(split_targets(source, True), fits, strict=True)
        estimator.by_target_ = [
            hold(clone(estimator), s, [f]) for s, f in parts
        ]
    elif fits[0].hedge is not None:
        estimator.lenient_ = hold(clone(estimator), source, [fits[0].hedge[0]])
    estimator._show(fits)
    return estimator


def target_estimators(estimator: Estimator) -> list[Estimator]:
    """Return the estimator of each target, or the one that they share."""
    return list(getattr(estimator, "by_target_", [estimator]))
