"""Estimators that choose the semimetric as well as the smoothing.

They try a *bank*, a dict of candidate metrics by name, and fit an ensemble: a
weighted mean of *members*, each one smoother under one metric. See "The
automatic models" in docs/methods.md.
"""

from typing import cast

import numpy as np
from scipy import linalg
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._dependence.training import TrainingSet
from .._ensemble.candidates import (
    Metrics,
    default_metrics,
    judging_metric,
    named_metrics,
)
from .._ensemble.ensemble import Ensemble, EnsembleMethod
from .._models.base import Model
from .._models.metric_model import MetricModel
from .._models.partially_linear import PartiallyLinear
from .._numerics.arrays import Seed
from .._smoothers.kernel_ridge import KernelRidgeSmoother
from .._smoothers.local_constant import LocalConstantSmoother
from .._smoothers.local_linear import LocalLinearSmoother
from .._typing import ClassWeight, MetricLike
from ..metrics._foreign import is_precomputed
from .base import KernelEstimator, Plan
from .classifier import Classifier
from .kernel_ridge import KernelRidgeClassifier, KernelRidgeRegressor
from .local_linear import LocalLinearClassifier, LocalLinearRegressor
from .nadaraya_watson import NadarayaWatsonClassifier, NadarayaWatsonRegressor
from .partially_linear import PartiallyLinearRegressor
from .regressor import Regressor
from .target_fit import TargetFit, by_target, split_targets

# Seeds are drawn below this, the largest 32-bit integer.
_SEED_LIMIT = 2**31 - 1


class AutoKernel(KernelEstimator):
    """The base of the automatic regressor and classifier."""

    def __init__(
        self,
        *,
        metrics: Metrics | None = None,
        extra_metrics: Metrics | None = None,
        random_state: Seed = 0,
        drop_gross_errors: bool = True,
        gap: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.metrics = metrics
        self.extra_metrics = extra_metrics
        self.random_state = random_state
        self.drop_gross_errors = drop_gross_errors
        self.gap = gap
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def estimators_(self) -> list[KernelEstimator]:
        """The fitted estimators in use, heaviest first within each target."""
        sources = split_targets(self._source, self._separates_targets)
        params = self.get_params(deep=False)
        shared = {k: params[k] for k in ("gap", "class_weight") if k in params}
        return [
            _estimator_of(member.model)
            .set_params(**shared)
            ._set_fitted_state(
                source,
                [TargetFit(fit.training, member.model, member.held_out)],
            )
            for source, fit in zip(sources, self._fits, strict=True)
            for member in cast(Ensemble, fit.main_model).members()
        ]

    def _plan(self, training: TrainingSet) -> Plan:
        bank = self._bank(training)
        return Plan(
            list(bank.values()),
            EnsembleMethod(bank),
            judging_metric(bank),
        )

    def _set_attributes(self, fits: list[TargetFit]) -> None:
        models = [cast(Ensemble, fit.main_model) for fit in fits]
        weights = [[member.weight for member in m.members()] for m in models]
        self.metrics_ = models[0].bank
        self.report_ = by_target([m.report for m in models], self._source)
        self.weights_ = np.array(weights[0])
        if len(fits) > 1:
            with_target_column = self.report_.reset_index("target")
            self.report_ = with_target_column.reset_index(drop=True)
            self.weights_ = linalg.block_diag(*weights).T

    def _given_metrics(self) -> list[MetricLike | None]:
        bank = (
            [None]
            if self.metrics is None
            else named_metrics(self.metrics).values()
        )
        return [*bank, *self._named_extra_metrics().values()]

    def _named_extra_metrics(self) -> dict[str, MetricLike]:
        return named_metrics(
            [] if self.extra_metrics is None else self.extra_metrics
        )

    def _bank(self, training: TrainingSet) -> dict[str, MetricLike]:
        """Return the metrics to try by name: given or default, and extra."""
        given = self._given_metrics()
        if not given or (len(given) > 1 and any(map(is_precomputed, given))):
            raise ValueError(
                "metrics must hold at least one metric, and 'precomputed' "
                f"only alone, got {given!r}. Pass None for the default bank."
            )
        if self.metrics is None:
            generator = check_random_state(self.random_state)
            seed = int(generator.randint(_SEED_LIMIT))
            bank = default_metrics(training, seed)
        else:
            bank = named_metrics(self.metrics)
        for name, metric in self._named_extra_metrics().items():
            bank[f"{name} [extra]" if name in bank else name] = metric
        return bank


class AutoKernelRegressor(Regressor, AutoKernel):
    r"""Kernel regression that finds out which view of the curves matters.

    It tries a bank of semimetrics that are blind to `y` on a subset of the
    curves. The best two get a local constant fit and, if they are Euclidean, a
    local and a global linear one. Three more learn from `y` which
    pretreatments and bands matter, and get a kernel ridge fit. On a mixed
    frame it also tries partially linear fits. It then averages the fits, with
    weights from their held-out errors. A metric that learns from `y` is judged
    by learning it again without the rows that it predicts.

    Args:
        metrics: Your own metrics to try, as a list or a dict by name.
        extra_metrics: Metrics to try beside the bank, as a list or a dict.
        random_state: Seeds the metrics of the bank that draw at random.
        drop_gross_errors: Set aside the rows that seem wrong in X or y.
        gap: Rows within this many positions of a row are held out with it.
            By default it is inferred; 0 turns it off.
        n_jobs: The number of joblib workers; threads unless configured.
        verbose: Whether to show progress bars.

    Attributes:
        groups\_: The group of each training row, given or inferred.
        gap\_: The gap in use.
        gross_errors\_: The positions of the rows that seem wrong.
        by_target\_: If the targets were fitted separately, their estimators.
        estimators\_: The fitted estimators in use, heaviest first.
        weights\_: Their weights. A prediction is the weighted sum of theirs.
            With several targets each estimator serves one, and there is a
            column of weights for each. A second fit, for rare classes or for
            rows whose dependence is in doubt, is not among them.
        report\_: A DataFrame with each candidate's ``metric``, ``fit``,
            held-out squared ``error``, ``weight``, ``validation`` and the
            number of ``curves`` that it last had, heaviest first. The errors
            rank the candidates; the smallest of many is optimistic, so
            estimate accuracy on other data.
        metrics\_: The metrics that were tried, by their name in the report.

    Examples:
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = AutoKernelRegressor().fit(X[:160], y[:160, 0])
        >>> model.score(X[160:], y[160:, 0]) > 0.995
        True
        >>> model.report_.loc[0, "metric"]
        'all views'
    """


class AutoKernelClassifier(Classifier, AutoKernel):
    r"""Kernel classification that finds out which view of the curves matters.

    It works as :class:`AutoKernelRegressor` does, with the same arguments and
    attributes. In place of the two metrics with bands it has one over the
    views of shape. It averages probabilities, and its errors are Brier
    scores.

    Args:
        class_weight: ``"balanced"``, or a dict of weights by label.

    Attributes:
        classes\_: The labels, sorted.

    Examples:
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> is_fat = y[:, 0] > 20
        >>> model = AutoKernelClassifier().fit(X[:160], is_fat[:160])
        >>> model.score(X[160:], is_fat[160:]) > 0.95
        True
    """

    def __init__(
        self,
        *,
        metrics: Metrics | None = None,
        extra_metrics: Metrics | None = None,
        random_state: Seed = 0,
        class_weight: ClassWeight = None,
        drop_gross_errors: bool = True,
        gap: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            metrics=metrics,
            extra_metrics=extra_metrics,
            random_state=random_state,
            drop_gross_errors=drop_gross_errors,
            gap=gap,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.class_weight = class_weight


def _estimator_of(model: Model) -> KernelEstimator:
    """Return an unfitted public estimator set up as an ensemble's member."""
    if isinstance(model, PartiallyLinear):
        inner = cast(Regressor, _estimator_of(model.inner))
        return PartiallyLinearRegressor(
            estimator=inner, drop_gross_errors=False
        )
    assert isinstance(model, MetricModel)
    ((smoother, _, calibration, _),) = model.terms
    kinds: dict[type, tuple[type[KernelEstimator], ...]] = {
        LocalConstantSmoother: (
            NadarayaWatsonRegressor,
            NadarayaWatsonClassifier,
        ),
        LocalLinearSmoother: (LocalLinearRegressor, LocalLinearClassifier),
        KernelRidgeSmoother: (KernelRidgeRegressor, KernelRidgeClassifier),
    }
    regressor, classifier = kinds[type(smoother)]
    estimator = regressor() if calibration is None else classifier()
    options = {
        **vars(smoother),
        "metric": clone(model.metric, safe=False),
        "drop_gross_errors": False,
    }
    known = options.keys() & estimator.get_params()
    estimator.set_params(**{k: options[k] for k in known})
    return estimator
