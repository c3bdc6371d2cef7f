"""Select the bandwidth of one of scikit-fda's own estimators."""

from dataclasses import replace
from functools import partial
from typing import ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike
from skfda import FDataGrid
from skfda.misc.hat_matrix import NadarayaWatsonHatMatrix
from skfda.misc.kernels import uniform
from skfda.ml.regression import KernelRegression
from skfda.preprocessing.smoothing import KernelSmoother
from sklearn.base import (
    BaseEstimator,
    MetaEstimatorMixin,
    clone,
    is_classifier,
)
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted
from typing_extensions import Self

from .._data.form import CurveForm
from .._data.responses import Response, r_squared
from .._data.rows import read_weights
from .._fdata.curves import Curves
from .._models.embedding import embed
from .._numerics.arrays import Floats
from .._numerics.grids import grid_as_points
from .._numerics.workers import SERIAL
from .._smoothers.along_domain import (
    by_curve,
    by_point,
    fit_grid_smoother,
)
from .._smoothers.local_constant import LocalConstant, fit_local_constant
from .._smoothers.local_polynomial import LocalPolynomial
from .._storage import VersionedEstimator, fresh_fit
from .._typing import Data, DataLike, Labels
from ..metrics._foreign import fitted_clone, is_precomputed
from ..selection import BandwidthSelector
from ..selection._argument import FixedBandwidth
from .data import WindowData
from .grid_windows import between_points, wide_enough, with_own_point
from .smoother import check_one_grid, gridded_only, output_grid
from .windows import Window


def _smooths(search: "BandwidthSearch") -> bool:
    return isinstance(search.estimator, KernelSmoother)


class BandwidthSearch(MetaEstimatorMixin, VersionedEstimator):  # type: ignore[misc]
    r"""Choose the bandwidth of a scikit-fda estimator with a selector.

    It reads the estimator's metric, kernel and weights, selects once in
    ``fit``, and then predicts or transforms as the estimator does. A curve
    with an empty window takes the mean response of its nearest training
    curves, with an :class:`EmptyNeighborhoodWarning`.

    A selector that finds the one number that the estimator takes, a bandwidth
    or a number of neighbours, sets it in ``best_estimator_``. With any other,
    each new curve gets a bandwidth of its own.

    Args:
        estimator: ``KernelRegression`` with the Nadaraya-Watson or the
            k-neighbours hat matrix; ``KernelSmoother`` with those or the
            local linear one; or a k-neighbours or radius classifier or
            regressor. A metric that learns is fitted.
        selector: By default
            :class:`~skfda_bandwidth.selection.KNeighborsSelector` for an
            estimator that counts neighbours, and otherwise
            :class:`~skfda_bandwidth.selection.LeaveOneOutSelector`.
        gap: Rows within this many positions of a row are held out with it.
            By default it is inferred; 0 turns it off.

    Attributes:
        selector\_: The fitted copy of the selector.
        best_params\_: What was set in the estimator; empty if each curve has
            its own bandwidth. A smoother's number of neighbours counts the
            point itself.
        best_estimator\_: The fitted scikit-fda object, if any was set. It
            predicts the same, except in empty windows.
        groups\_: The group of each training curve, given or inferred.
        gap\_: The gap in use.

    Examples:
        >>> from skfda.ml.classification import KNeighborsClassifier
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> from skfda_bandwidth.metrics import DerivativeDistance
        >>> X, y = load_tecator(return_X_y=True)
        >>> knn = KNeighborsClassifier(metric=DerivativeDistance(order=2))
        >>> search = BandwidthSearch(knn).fit(X[:160], y[:160, 0] > 20)
        >>> search.best_params_
        {'n_neighbors': 10}
        >>> search.score(X[160:], y[160:, 0] > 20) > 0.95
        True
    """

    # Groups that reach a search or a pipeline are always wanted.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        selector: BandwidthSelector | None = None,
        gap: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.selector = selector
        self.gap = gap

    def fit(
        self,
        X: DataLike,
        y: DataLike | None = None,
        groups: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Select the bandwidth, and fit the estimator with it.

        Args:
            X: The curves.
            y: Their responses or labels. A smoother needs none.
            groups: A label for each curve; those of one group are held out
                together. By default replicates are inferred. A smoother
                holds out points, and needs none.
            sample_weight: The ``weight`` of ``KernelRegression.fit``.
        """
        window = Window.of(self.estimator)
        selector, plain = (
            window.selector_from(self.selector),
            clone(self.estimator),
        )
        if getattr(plain, "kernel_estimator", ...) is None:
            plain.set_params(kernel_estimator=NadarayaWatsonHatMatrix())
        if sample_weight is not None and not isinstance(
            plain, KernelRegression
        ):
            raise ValueError(
                f"{type(plain).__name__} takes no sample_weight. Drop it, or "
                "use KernelRegression or NadarayaWatsonClassifier."
            )
        with fresh_fit(self):
            self.best_params_: dict[str, float] = {}
            if _smooths(self):
                self._fit_smoother(plain, window, selector, X)
            else:
                self._fit_predictor(
                    plain, window, selector, X, y, groups, sample_weight
                )
            self._window = window
        return self

    @available_if(lambda search: not _smooths(search))  # type: ignore[untyped-decorator]
    def predict(self, X: DataLike) -> Floats | Labels | Curves:
        """Predict the responses or labels."""
        data = self._conform(X)
        if self._delegates:
            return cast(Floats, self.best_estimator_.predict(data))
        response, values = self._data.training.response, self._average(data)
        if response.classes is not None:
            return response.decode_labels(values)
        return response.decode(values)

    @available_if(lambda search: is_classifier(search.estimator))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: DataLike) -> Floats:
        """Return each class's share of the weights."""
        data = self._conform(X)
        if self._delegates:
            return np.asarray(self.best_estimator_.predict_proba(data))
        return self._average(data)

    @available_if(_smooths)  # type: ignore[untyped-decorator]
    def transform(self, X: DataLike, y: None = None) -> FDataGrid:
        """Return the smoothed curves."""
        curves = gridded_only(self._conform(X))
        if self._delegates:
            values = self.best_estimator_.transform(curves).data_matrix
        else:
            at, given = grid_as_points(self._output), by_point(curves)
            smooth = self._smoother.smooth(at, given[self._points])
            values = by_curve(smooth, self._output, len(curves))
        names = getattr(X, "sample_names", None)
        return curves.copy(
            data_matrix=values, grid_points=self._output, sample_names=names
        )

    @available_if(_smooths)  # type: ignore[untyped-decorator]
    def fit_transform(
        self, X: DataLike, y: None = None, groups: ArrayLike | None = None
    ) -> FDataGrid:
        """Select the bandwidth, and return the smoothed curves."""
        return cast(FDataGrid, self.fit(X).transform(X))

    def score(
        self,
        X: DataLike,
        y: DataLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Return accuracy, :math:`R^2` or minus a smoother's held-out MSE."""
        if _smooths(self):
            values = by_point(gridded_only(self._conform(X)))[self._points]
            return -float(
                np.mean((values - self._smoother.smooth(None, values)) ** 2)
            )
        predicted = self.predict(X)
        weights = read_weights(sample_weight, len(predicted))
        if is_classifier(self):
            return float(accuracy_score(y, predicted, sample_weight=weights))
        values = Response.from_targets(predicted, len(predicted)).values
        return r_squared(self._data.training.response, y, values, weights)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        for name in (
            "estimator_type",
            "classifier_tags",
            "regressor_tags",
            "transformer_tags",
            "target_tags",
        ):
            setattr(tags, name, getattr(inner, name))
        tags.input_tags.pairwise = is_precomputed(
            getattr(self.estimator, "metric", None)
        )
        return tags

    def _fit_predictor(
        self,
        plain: BaseEstimator,
        window: Window,
        selector: BandwidthSelector,
        X: DataLike,
        y: DataLike | None,
        groups: ArrayLike | None,
        weights: ArrayLike | None,
    ) -> None:
        # Copies stay separate rows, as scikit-fda counts them.
        data = WindowData.read(
            X,
            y,
            plain.metric,
            weights,
            groups,
            self.gap,
            classifies=is_classifier(plain),
            merge=False,
        )
        training, response, curves = (
            data.training,
            data.training.response,
            data.in_use(X),
        )
        metric = fitted_clone(
            plain.metric, curves, response.matrix, training.rule
        )
        self._data = data = replace(data, metric=metric)
        sample = data.sample(X)
        smoother, _ = fit_local_constant(
            sample,
            np.arange(0),
            bandwidth=selector,
            kernel=window.kernel,
            balance_targets=response.n_targets > 1,
            scored_fit=window.scored_fit(selector),
        )
        self.selector_ = cast(LocalConstant, smoother).weighting.selector
        self.groups_, self.gap_ = training.groups, training.rule.gap
        targets: DataLike = response.decode(response.values)
        if response.classes is not None:
            self.classes_, targets = (
                response.classes,
                response.decode_labels(response.values),
            )

        count = None
        if window.takes_choice_of(selector):
            if window.counts_neighbors:
                # A kernel that is 0 at its edge needs two to see the nearest.
                fewest = 1 if window.kernel(np.ones(1)).item() else 2
                count = max(self.selector_.n_neighbors_, fewest)
            self.best_params_[window.parameter] = (
                count or self.selector_.bandwidth_
            )
            options = (
                {} if weights is None else {"weight": training.rule.weights}
            )
            plain.set_params(metric=metric, **self.best_params_)
            self.best_estimator_ = plain.fit(curves, targets, **options)
        weighting = window.weighting(self.selector_, count)
        self._local_mean = replace(
            cast(LocalConstant, smoother), weighting=weighting
        )

    def _fit_smoother(
        self,
        plain: BaseEstimator,
        window: Window,
        selector: BandwidthSelector,
        X: DataLike,
    ) -> None:
        check_one_grid(X)
        data, self._form = CurveForm.read(X)
        curves = gridded_only(data)
        self._output = output_grid(plain.output_points, curves)
        grid, at = (
            grid_as_points(curves.grid_points),
            grid_as_points(self._output),
        )
        weights = read_weights(plain.weights, len(grid))
        self._points = kept = np.flatnonzero(weights)
        if window.counts_neighbors and len(kept) < len(grid):
            raise ValueError(
                "A KNeighborsHatMatrix counts points of weight 0 as "
                "neighbours. Drop them, or use a NadarayaWatsonHatMatrix."
            )
        if len(kept) < window.degree + 2:
            raise ValueError(
                f"X has {len(kept)} grid point(s): too few to smooth along."
            )
        polynomial = LocalPolynomial(
            grid[kept], window.degree, weights[kept] / weights[kept].mean()
        )
        measure = partial(between_points, plain.metric, grid[kept])
        smoother = fit_grid_smoother(
            polynomial,
            by_point(curves)[kept],
            selector,
            window.kernel,
            measure,
            window.scored_fit(selector),
        )
        self.selector_, count = smoother.weighting.selector, None
        if window.takes_choice_of(selector):
            if window.counts_neighbors:
                count = with_own_point(smoother, self.selector_.n_neighbors_)
            best = count or wide_enough(smoother, at)
            self.best_params_[window.parameter] = best
            self.best_estimator_ = plain.set_params(**self.best_params_).fit(
                curves
            )
            selector = FixedBandwidth(bandwidth=best)
        else:
            selector = self.selector_
        self._smoother = replace(
            smoother, weighting=window.weighting(selector, count)
        )

    @property
    def _delegates(self) -> bool:
        """Whether only ``best_estimator_`` knows just how it averages.

        It has rules of its own for tied neighbours, outliers and the weights
        of local lines. None of those windows gives 0.
        """
        window = self._window
        return bool(self.best_params_) and (
            (
                window.parameter.endswith("_n_neighbors")
                and window.kernel is uniform
            )
            or getattr(self.best_estimator_, "outlier_label", None) is not None
            or window.degree == 1
        )

    def _conform(self, X: DataLike) -> Data:
        check_is_fitted(self)
        form = self._form if _smooths(self) else self._data
        return form.conform(X, type(self).__name__)

    def _average(self, data: Data) -> Floats:
        if self.best_params_ and self._window.parameter == "n_neighbors":
            distances, near = self.best_estimator_.kneighbors(data)
            weights = self._window.factors(distances)
            sums = weights[:, np.newaxis] @ self._local_mean.y[near]
            return np.asarray(sums[:, 0] / weights.sum(axis=1, keepdims=True))
        return self._local_mean.predict(embed(self._data.metric, data), SERIAL)
