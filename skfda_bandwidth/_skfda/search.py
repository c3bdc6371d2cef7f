"""Select the bandwidth of one of scikit-fda's own estimators.

`BandwidthSearch` checks the arguments and sets the public attributes. The work
is done by a `WindowSmoother` for a ``KernelSmoother``, and by a
`WindowPredictor` for a regressor or a classifier.
"""

import math
from typing import ClassVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from skfda import FData, FDataGrid
from skfda.misc.scoring import r2_score
from skfda.preprocessing.smoothing import KernelSmoother
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted
from typing_extensions import Self

from .._data.rows import read_rows, sample_names
from .._fdata.curves import Curves
from .._fitted_state import VersionedEstimator, fresh_fit, memo
from .._numerics.arrays import Floats
from .._numerics.grids import grid_as_points
from .._typing import Data, DataLike, Labels
from ..metrics._foreign import is_precomputed
from ..selection import BandwidthSelector, LeaveOneOutSelector
from ..selection._distances import DistanceRows
from ..selection._weighting import Weighting
from .data import CurveOutput, WindowData
from .grid_windows import WindowSmoother
from .predictor import WindowPredictor
from .smoother import gridded_only
from .windows import Window


def _smooths(search: "BandwidthSearch") -> bool:
    """Whether the search wraps a smoother, and so has ``transform``."""
    return isinstance(search.estimator, KernelSmoother)


def _predicts(search: "BandwidthSearch") -> bool:
    """Whether the search wraps a regressor or a classifier."""
    return not _smooths(search)


def _n_features(curves: Curves) -> int:
    """Return the number of grid points, or of coefficients."""
    if isinstance(curves, FDataGrid):
        return math.prod(map(len, curves.grid_points))
    return curves.n_basis


class BandwidthSearch(CurveOutput, MetaEstimatorMixin, VersionedEstimator):  # type: ignore[misc]
    r"""Choose the bandwidth of a scikit-fda estimator with a selector.

    It reads the estimator's metric, kernel and weights, selects once in
    ``fit``, and then predicts or transforms as the estimator does. A curve
    with an empty window takes the mean response of its nearest training
    curves, with an :class:`EmptyNeighborhoodWarning`.

    A selector that finds the one number that the estimator takes, a bandwidth
    or a number of neighbours, sets it in ``best_estimator_``. With any other,
    each new curve gets a bandwidth of its own.

    Args:
        estimator: ``KernelRegression`` or ``KernelSmoother`` with any of
            scikit-fda's hat matrices, or a k-neighbours or radius classifier
            or regressor. A metric that learns is fitted.
        selector: By default
            :class:`~skfda_bandwidth.selection.KNeighborsSelector` for an
            estimator that counts neighbours, and otherwise
            :class:`~skfda_bandwidth.selection.LeaveOneOutSelector`.
        gap: Rows within this many positions of a row are held out with it;
            in a smoother, grid points. By default it is inferred; 0 turns it
            off.

    Attributes:
        selector\_: The fitted copy of the selector.
        best_params\_: What was set in the estimator; empty if each curve has
            its own bandwidth. A smoother's number of neighbours counts the
            point itself.
        best_estimator\_: The fitted scikit-fda object, if any was set. It
            predicts the same, except in windows with too few curves.
        n_features_in\_: The number of columns, grid points or coefficients.
        groups\_: The group of each training curve, given or inferred.
        gap\_: The gap in use.
        bandwidths\_: In a smoother, the bandwidth at each output point.
        gross_errors\_: In a smoother, the curves with a spike, which had no
            say in that.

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

    # Under scikit-learn's metadata routing, fit asks for groups by default.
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
            sample_weight: The ``weight`` of ``KernelRegression.fit``. The
                neighbours estimators and the local linear fit have none, so
                for them it says how often each curve is repeated.
        """
        window = Window.of(self.estimator)
        selector = window.checked(self.selector)
        estimator = window.working_copy(self.estimator)
        fit: WindowSmoother | WindowPredictor
        with fresh_fit(self):
            if _smooths(self):
                if sample_weight is not None:
                    raise ValueError(
                        "A KernelSmoother takes no sample_weight. Drop it; "
                        "its own weights are those of the grid points."
                    )
                fit = self._smoother = WindowSmoother.fit(
                    estimator, selector, X, self.gap
                )
                fit.form.describe(self)
                self.gap_ = fit.smoother.rule.gap
                self.gross_errors_ = fit.spiked
                at = grid_as_points(fit.output)
                self.bandwidths_ = fit.smoother.bandwidths(at)
                example: Data = fit.form.like
            else:
                # Copies stay separate rows, as scikit-fda counts them.
                data = WindowData.read(
                    X,
                    y,
                    estimator.metric,
                    sample_weight,
                    groups,
                    self.gap,
                    classifies=is_classifier(estimator),
                    merge=False,
                    repeats=window.degree == 1 or not window.has_hat_matrix,
                )
                fit = self._predictor = WindowPredictor.fit(
                    estimator, selector or LeaveOneOutSelector(), data
                )
                data.source.form.describe(self)
                self.gap_ = data.training.rule.gap
                self.groups_ = data.training.groups
                if is_classifier(estimator):
                    self.classes_ = data.training.response.classes
                example = data.curves
            if isinstance(example, FData) and not hasattr(
                self, "n_features_in_"
            ):
                self.n_features_in_ = _n_features(cast(Curves, example))
            self.selector_ = fit.selector
            self.best_params_ = dict(fit.params)
            if fit.params:
                self.best_estimator_ = fit.plain
        return self

    @memo
    def best_score_(self) -> float:
        """The :meth:`score` of the training curves, each of them held out.

        Like that of a grid search it is a little optimistic, as those curves
        made the choice. A metric that learns from y is refitted on folds.
        """
        check_is_fitted(self)
        if _smooths(self):
            return self._smoother.score_of(self._smoother.curves)
        training = self._predictor.data.training
        true = training.response.values
        predicted = self._predictor.held_out()
        return self._score(true, predicted, training.rule.weights)

    @available_if(_predicts)  # type: ignore[untyped-decorator]
    def predict(self, X: DataLike) -> Floats | Labels | Curves:
        """Predict the responses or labels."""
        curves = self._conform(X)
        return self._predictor.predict(curves)

    @available_if(lambda search: is_classifier(search.estimator))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: DataLike) -> Floats:
        """Return each class's share of the weights."""
        curves = self._conform(X)
        return self._predictor.predict_proba(curves)

    @available_if(_predicts)  # type: ignore[untyped-decorator]
    def predict_bandwidth(self, X: DataLike) -> Floats:
        """Return the bandwidth that the prediction of each curve uses.

        For a number of neighbours it is the distance of the last one.
        """
        curves = self._conform(X)
        weighting, distances = self._predictor.windows(curves)
        return weighting.bandwidths(distances)

    @available_if(_smooths)  # type: ignore[untyped-decorator]
    def transform(
        self, X: DataLike, y: None = None
    ) -> FDataGrid | pd.DataFrame:
        """Return the smoothed curves."""
        curves = gridded_only(self._conform(X))
        smooth = curves.copy(
            data_matrix=self._smoother.transform(curves),
            grid_points=self._smoother.output,
            sample_names=sample_names(X),
        )
        return self._in_container(smooth, X)

    @available_if(_smooths)  # type: ignore[untyped-decorator]
    def fit_transform(
        self, X: DataLike, y: None = None, groups: ArrayLike | None = None
    ) -> FDataGrid | pd.DataFrame:
        """Select the bandwidth, and return the smoothed curves."""
        return self.fit(X).transform(X)

    def score(
        self,
        X: DataLike,
        y: DataLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Return the estimator's accuracy or :math:`R^2`.

        For a smoother it is minus the mean squared error at held-out points.
        """
        if _smooths(self):
            curves = gridded_only(self._conform(X))
            return self._smoother.score_of(curves)
        predicted = self.predict(X)
        n = len(predicted)
        source = self._predictor.data.source
        rows = read_rows(X, n, y, sample_weight=sample_weight)
        true = source.new_responses(rows.y, n)
        if is_classifier(self):
            # Compare with the classes, as an outlier label is none of them.
            is_predicted = np.reshape(predicted, (n, 1)) == self.classes_
            hits = (true * is_predicted).sum(axis=1)
            return float(np.average(hits, weights=rows.weights))
        return self._score(
            true, source.response.encode(predicted, n), rows.weights
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator)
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

    def _windows(self, X: DataLike | None) -> tuple[Weighting, DistanceRows]:
        """Return the weighting and the distances of X, for a display.

        By default X is the training curves. A smoother's rows are its output
        points, whatever X is.
        """
        check_is_fitted(self)
        if _smooths(self):
            smoother = self._smoother.smoother
            at = grid_as_points(self._smoother.output)
            return smoother.weighting, smoother.distances(at)
        predictor = self._predictor
        curves = predictor.data.curves if X is None else self._conform(X)
        return predictor.windows(curves)

    def _conform(self, X: DataLike) -> Data:
        """Check the fit, and return X in the layout of the training data."""
        check_is_fitted(self)
        form = self._smoother.form if _smooths(self) else self._predictor.data
        return form.conform(X, type(self).__name__)

    def _score(
        self, true: Floats, predicted: Floats, weights: Floats
    ) -> float:
        """Return scikit-fda's score of predictions.

        `true` and `predicted` are responses encoded as numbers, of shape (n,
        q), and `weights` has shape (n,).
        """
        response = self._predictor.data.training.response
        if response.template is None:
            return response.score(true, predicted, weights)
        # For curves it is the mean over the domain of a pointwise R^2.
        true_curves = cast(Curves, response.decode(true))
        predicted_curves = response.decode(predicted)
        return float(
            r2_score(true_curves, predicted_curves, sample_weight=weights)
        )
