"""Estimators that choose the semimetric as well as the smoothing."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from .._data.inputs import take_rows
from .._engine.training import Source, TrainingSet
from .._engine.workers import SERIAL
from .._estimators.base import KernelEstimator
from .._estimators.classifier import Classifier
from .._estimators.regressor import Regressor
from .._estimators.single import SingleMetricEstimator, smooth_held_out
from .._numerics.arrays import Floats, Indices, Seed, in_batches
from .._typing import ClassWeight, Data, MetricLike
from .._validation import check_several
from ..metrics._foreign import is_precomputed
from ..metrics._space import MetricSpace
from ..selection._distances import DistanceRows
from .bank import Metrics, default_metrics, named_metrics
from .candidates import candidates_under, partially_linear_under
from .race import race
from .trials import Entry

_PREDICTED_AT_ONCE = 1024
# These are predicted before workers would have started.
_FEW_CURVES = 16


class AutoKernel(KernelEstimator):
    """What the regressor and the classifier share."""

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

    def _fit(self, training: TrainingSet) -> None:
        check_several(len(training))
        self.metrics_ = self._bank(training.data)
        entries = [self._entry(*pair) for pair in self.metrics_.items()]
        trials, stack, self.report_ = race(entries, training, self._workers)
        # The weights have seen these responses too, so intervals need them
        # cross-validated.
        self._scored_predictions = stack.cross_validated()
        self.weights_ = np.trim_zeros(
            self.report_["weight"].to_numpy(copy=True)
        )
        used = trials[: len(self.weights_)]
        self.estimators_ = [trial.candidate.estimator for trial in used]
        for _, each in self._in_spaces():
            # Another process sends its own copy of the curves back.
            if each._training is not training:
                each._space.training = training
                each._remember(training)

    def _entry(self, name: str, metric: MetricLike) -> Entry:
        candidates = candidates_under(
            metric, len(self._training), classifies=is_classifier(self)
        )
        candidates += partially_linear_under(metric, self._training)
        params = self.get_params(deep=False)
        shared = {k: params[k] for k in ("gap", "class_weight") if k in params}
        for candidate in candidates:
            candidate.estimator.set_params(**shared)
        return Entry(name, metric, candidates)

    def _predict(self, data: Data) -> Floats:
        def under(number: int) -> Floats:
            # By its number, as another process has copies of the spaces.
            space = self._spaces()[number]
            # In batches, as the views of shape are far larger than the curves.
            parts = []
            for batch in in_batches(len(data), _PREDICTED_AT_ONCE):
                rows = space.to_training(take_rows(data, batch), SERIAL)
                parts.append(self._weigh(space, partial(_smooth_each, rows)))
            return np.vstack(parts)

        workers = self._workers if len(data) > _FEW_CURVES else SERIAL
        parts = workers.each(under, range(len(self._spaces())), "Predicting")
        others = (
            weight * each._predict(data) for weight, each in self._others()
        )
        return np.asarray(sum(parts) + sum(others))

    def _predict_held_out(
        self, rows: Indices, *, refit: bool = True
    ) -> Floats:
        values = np.zeros_like(self._training.response.values)
        values[self._training.scored] = self._scored_predictions
        rest = np.setdiff1d(rows, self._training.scored)
        for space in self._spaces() if len(rest) else []:
            scored = space.among_training(
                self._workers if refit else self._workers.quiet, rest
            )
            smooth = partial(smooth_held_out, rows=scored, refit=refit)
            values[rest] += self._weigh(space, smooth)
        for weight, each in self._others():
            values[rest] += weight * each._predict_held_out(rest)
        return values[rows]

    def _influences(self, data: Data) -> Floats:
        parts = zip(self.weights_, self.estimators_, strict=True)
        return np.asarray(sum(w * each._influences(data) for w, each in parts))

    def _weigh(
        self,
        space: MetricSpace,
        smooth: Callable[[list[SingleMetricEstimator]], Iterable[Floats]],
    ) -> Floats:
        """Add up the estimators of one space, which share their distances."""
        weights, fits = zip(
            *(pair for pair in self._in_spaces() if pair[1]._space is space),
            strict=True,
        )
        parts = [
            f._finish(v) for f, v in zip(fits, smooth(list(fits)), strict=True)
        ]
        return np.tensordot(weights, parts, 1)

    def _in_spaces(self) -> list[tuple[float, SingleMetricEstimator]]:
        pairs = zip(self.weights_, self.estimators_, strict=True)
        return [
            (w, e) for w, e in pairs if isinstance(e, SingleMetricEstimator)
        ]

    def _others(self) -> list[tuple[float, KernelEstimator]]:
        pairs = zip(self.weights_, self.estimators_, strict=True)
        return [
            (w, e)
            for w, e in pairs
            if not isinstance(e, SingleMetricEstimator)
        ]

    def _spaces(self) -> list[MetricSpace]:
        return list(dict.fromkeys(e._space for _, e in self._in_spaces()))

    def _given_metrics(self) -> list[MetricLike | None]:
        bank = (
            [None]
            if self.metrics is None
            else named_metrics(self.metrics).values()
        )
        return [*bank, *self._extra().values()]

    def _metrics_for(self, data: Data) -> list[MetricLike]:
        return list(self._bank(data).values())

    def _extra(self) -> dict[str, MetricLike]:
        return named_metrics(
            [] if self.extra_metrics is None else self.extra_metrics
        )

    def _bank(self, data: Data) -> dict[str, MetricLike]:
        given = self._given_metrics()
        if not given or (len(given) > 1 and any(map(is_precomputed, given))):
            raise ValueError(
                "metrics must hold at least one metric, and 'precomputed' "
                f"only alone, got {given!r}. Pass None for the default bank."
            )
        if self.metrics is None:
            seed = int(
                check_random_state(self.random_state).randint(2**31 - 1)
            )
            bank = default_metrics(data, seed, classifies=is_classifier(self))
        else:
            bank = named_metrics(self.metrics)
        for name, metric in self._extra().items():
            bank[f"{name} [extra]" if name in bank else name] = metric
        return bank


class AutoKernelRegressor(Regressor, AutoKernel):
    r"""Kernel regression that finds out which view of the curves matters.

    It tries a bank of semimetrics, each with a local constant fit and, if it
    is Euclidean, a local and a global linear one. Six more learn a weight for
    each band of the domain, and get a kernel ridge fit. On a mixed frame it
    also tries partially linear fits. It then averages the
    fits, with weights from their held-out errors. A metric that learns from
    `y` is judged by learning it again without the rows that it predicts. With
    over 600 curves the candidates first race on samples of them, and only the
    best few metrics are fitted on all.

    Args:
        metrics: Your own metrics to try, as a list or a dict by name.
        extra_metrics: Likewise, but tried beside the bank.
        random_state: Seeds the metrics of the bank that draw at random.
        drop_gross_errors: Set aside the rows with a wild value in X or y.
        gap: Rows within this many positions of a row are held out with it.
            By default it is inferred; 0 turns it off.
        n_jobs: The number of joblib workers; threads unless configured.
        verbose: Whether to show progress bars.

    Attributes:
        groups\_: The group of each training row, given or inferred.
        gap\_: The gap in use.
        gross_errors\_: The positions of the rows with a wild value.
        by_target\_: If the targets were fitted separately, their estimators.
        estimators\_: The fitted estimators in use, heaviest first.
        weights\_: Their weights. A prediction is the weighted sum of theirs.
            With several targets each estimator serves one, and there is a
            column of weights for each.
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
        'derivative 2, normalized, bands'
    """

    def _gather(self, source: Source) -> None:
        super()._gather(source)
        parts = self.by_target_
        self.metrics_ = parts[0].metrics_
        self.estimators_ = [e for part in parts for e in part.estimators_]
        self.weights_ = linalg.block_diag(*(part.weights_ for part in parts)).T
        reports = [part.report_ for part in parts]
        report = pd.concat(reports, keys=self._target_names, names=["target"])
        self.report_ = report.reset_index("target").reset_index(drop=True)


class AutoKernelClassifier(Classifier, AutoKernel):
    r"""Kernel classification that finds out which view of the curves matters.

    It works as :class:`AutoKernelRegressor` does, with the same arguments and
    attributes. In place of the bands it has a kernel ridge fit on the views of
    shape. It averages probabilities, and its errors are Brier scores.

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


def _smooth_each(
    rows: DistanceRows, fits: list[SingleMetricEstimator]
) -> list[Floats]:
    return [fit._smooth(rows) for fit in fits]
