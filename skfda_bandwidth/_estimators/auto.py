"""Estimators that choose the semimetric as well as the smoothing."""

from typing import Any

from sklearn.utils import check_random_state

from .._core.checks import check_several
from .._core.responses import Response
from ..metrics._foreign import as_semimetric, is_precomputed
from .bank import default_views, given_views
from .base import Classifier, KernelEstimator, Model, Regressor
from .ensemble import Ensemble


class AutoKernel(KernelEstimator):
    """What the regressor and the classifier share."""

    def __init__(
        self,
        *,
        metrics: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.metrics = metrics
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _given_metrics(self) -> list[Any]:
        return [view.metric for view in given_views(self.metrics).values()]

    def _fit_model(
        self, data: Any, response: Response
    ) -> tuple[Model, dict[str, Any]]:
        check_several(len(data))
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        if self.metrics is None:
            classifies = response.classes is not None
            views = default_views(data, seed, classifies=classifies)
        else:
            views = given_views(self.metrics)
            _check_metrics(self._given_metrics())
        model = Ensemble(views, data, response, seed, self._workers)
        metrics = {name: view.metric for name, view in views.items()}
        return model, {"report_": model.report, "metrics_": metrics}


class AutoKernelRegressor(Regressor, AutoKernel):
    r"""Kernel regression that finds out which view of the curves matters.

    It tries a bank of semimetrics, each with a local constant fit and, if it
    is Euclidean, a local and a global linear one. It then averages the fits,
    with weights from their held-out errors. A metric that learns from `y` is
    judged by refitting it on five folds, never by leave-one-out. Predictions
    go at most half the range of `y` beyond that range.

    Args:
        metrics: Your own metrics to try, as a list or a dict by name.
        random_state: Seeds the random patterns, the folds and, above 1,000
            curves, the subset that is scored.
        n_jobs: The number of joblib workers; threads unless configured.
        verbose: Whether to show progress bars.

    Attributes:
        report\_: A DataFrame with each candidate's ``metric``, ``fit``,
            held-out squared ``error``, ``weight`` and ``validation``,
            heaviest first. The errors rank the candidates; the smallest of
            many is optimistic, so estimate accuracy on other data.
        metrics\_: The metrics that were tried, by their name in the report.

    Examples:
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = AutoKernelRegressor().fit(X[:160], y[:160, 0])
        >>> model.score(X[160:], y[160:, 0]) > 0.995
        True
        >>> model.report_.loc[0, "metric"]
        'derivative 2, normalized'
    """


class AutoKernelClassifier(Classifier, AutoKernel):
    r"""Kernel classification that finds out which view of the curves matters.

    It works as :class:`AutoKernelRegressor` does, on the one-hot classes.
    Each candidate's scores are first moved to the nearest probabilities, so
    that theirs, and their average, are non-negative and sum to 1.

    Args:
        metrics: Your own metrics to try, as a list or a dict by name.
        random_state: Seeds the random patterns, the folds and, above 1,000
            curves, the subset that is scored.
        n_jobs: The number of joblib workers; threads unless configured.
        verbose: Whether to show progress bars.

    Attributes:
        classes\_: The labels, sorted.
        report\_: As in the regressor; the error is the Brier score.
        metrics\_: The metrics that were tried, by their name in the report.

    Examples:
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> is_fat = y[:, 0] > 20
        >>> model = AutoKernelClassifier().fit(X[:160], is_fat[:160])
        >>> model.score(X[160:], is_fat[160:]) > 0.95
        True
    """


def _check_metrics(metrics: list[Any]) -> None:
    for metric in metrics:
        as_semimetric(metric)
    if not metrics or (len(metrics) > 1 and any(map(is_precomputed, metrics))):
        raise ValueError(
            "metrics must hold at least one metric, and 'precomputed' only "
            f"alone, got {metrics!r}. Pass None for the default bank."
        )
