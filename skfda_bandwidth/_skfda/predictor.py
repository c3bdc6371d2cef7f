"""A scikit-fda regressor or classifier, with its windows selected."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from skfda import FDataBasis
from skfda.misc.kernels import normal, uniform
from sklearn.base import BaseEstimator, clone

from .._data.inputs import take_rows
from .._data.responses import Response
from .._fdata.curves import Curves
from .._numerics.arrays import (
    Floats,
    Indices,
    Mask,
    Measure,
    seeded_subset,
)
from .._smoothers.embedding import embed
from .._smoothers.local_constant import selection_targets
from .._smoothers.unpenalized_linear import LineWeighting, LocalLine, line_for
from .._typing import Data, Labels
from ..metrics._foreign import fitted_clone, learns_from_y
from ..selection import BandwidthSelector
from ..selection._argument import fitted_selector
from ..selection._distances import DistanceRows
from ..selection._fit import LocalFit
from ..selection._global import SingleBandwidthSelector
from ..selection._weighting import Weighting
from .data import WindowData
from .windows import (
    LastNeighborSelector,
    NeighborWeighting,
    UpToLastNeighbor,
    Window,
    distance_weights,
)

# Beyond this many bandwidths scikit-fda's Gaussian weights underflow to 0.
_GAUSSIAN_RANGE = 37
# Enough to bound the distances to nearest curves, at little cost.
_FEW_ROWS = 32


@dataclass(frozen=True, eq=False)
class WindowPredictor:
    """Predicts as a scikit-fda estimator does, with selected windows.

    Attributes:
        estimator: An unfitted copy of that estimator.
        window: What its parameters say of its windows.
        data: The training data, under the fitted metric.
        measure: Computes the distances to the training curves.
        selector: The fitted selector.
        weighting: Weighs the training curves in a local mean.
        line: If the fit is a local line, that fit.
        params: What the selector's choice sets in the estimator, if anything.
        plain: The estimator fitted with `params`. Without any, it is there
            only to label the curves that lie beyond its radius.
    """

    estimator: BaseEstimator
    window: Window
    data: WindowData
    measure: Measure
    selector: BandwidthSelector
    weighting: Weighting
    line: LocalLine | None
    params: dict[str, float]
    plain: BaseEstimator | None = None

    @classmethod
    def fit(
        cls,
        estimator: BaseEstimator,
        selector: BandwidthSelector,
        data: WindowData,
    ) -> "WindowPredictor":
        """Fit the metric and the selector, and then the estimator."""
        window = Window.of(estimator)
        response = data.training.response
        metric = fitted_clone(
            estimator.metric, data.curves, response.matrix, data.training.rule
        )
        data = replace(data, metric=metric)
        sample = data.sample()
        weights = distance_weights(
            estimator, has_curve_responses=response.template is not None
        )
        line = None
        if window.degree:
            points = _coefficients(data.curves)
            line = line_for(
                selector,
                points,
                sample.distances,
                response.matrix,
                window.kernel,
            )
        sets_parameter = window.takes_choice_of(selector)
        sets_count = sets_parameter and window.counts_neighbors
        usual = UpToLastNeighbor() if sets_count else LocalFit()
        targets = selection_targets(
            sample, window.kernel, balances=response.n_targets > 1
        )
        scored = replace(sample.distances, local_fit=line or weights or usual)
        selector = fitted_selector(selector, scored, targets, window.kernel)

        params: dict[str, float] = {}
        windows = selector
        if sets_count:
            count = max(
                selector.n_neighbors_, window.fewest_neighbors(weights)
            )
            params[window.parameter] = count
            windows = LastNeighborSelector(count)
        elif sets_parameter:
            if isinstance(selector, SingleBandwidthSelector):
                least = _least_bandwidth(
                    sample.distances, window, line, selector.bandwidth_
                )
                selector._choose_at_least(least)
            params[window.parameter] = selector.bandwidth_
        weighting = (
            Weighting(windows, window.kernel)
            if weights is None
            else NeighborWeighting(windows, window.kernel, weights)
        )
        fit = cls(
            estimator,
            window,
            data,
            sample.measure,
            selector,
            weighting,
            line,
            params,
        )
        if params:
            return replace(fit, plain=fit._fitted_estimator(params))
        if getattr(estimator, "outlier_label", None) is None:
            return fit
        widest = {"radius": weighting.bandwidths(sample.distances).max()}
        return replace(fit, plain=fit._fitted_estimator(widest))

    def windows(self, curves: Data | None) -> tuple[Weighting, DistanceRows]:
        """Return the weighting and the distances of conformed curves.

        None stands for the training curves, each held out.
        """
        rule = self.data.training.rule
        own = np.arange(len(rule)) if curves is None else None
        curves = self.data.curves if curves is None else curves
        queries = embed(self.data.metric, curves)
        distances = DistanceRows(queries, self.measure, rule, own)
        if self.line is None:
            return self.weighting, distances
        at = self.line.whitened(_coefficients(curves))
        kernel = self.window.kernel
        return LineWeighting(self.selector, kernel, self.line, at), distances

    def predict(self, curves: Data) -> Floats | Labels | Curves:
        """Return the responses or labels of conformed curves."""
        if self._delegates:
            return cast(
                Floats, cast(BaseEstimator, self.plain).predict(curves)
            )
        predicted = self.decode(self.values(curves))
        if len(far := self._beyond_radius(curves)):
            plain = cast(BaseEstimator, self.plain)
            cast(Labels, predicted)[far] = plain.predict(
                take_rows(curves, far)
            )
        return predicted

    def predict_proba(self, curves: Data) -> Floats:
        """Return each class's share of the weights."""
        if self._delegates:
            return self._plain_shares(curves)
        shares = self.values(curves)
        if len(far := self._beyond_radius(curves)):
            shares[far] = self._plain_shares(take_rows(curves, far))
        return shares

    def values(self, curves: Data | None) -> Floats:
        """Return the fit, encoded as the responses are; for None, held out."""
        y = self.data.training.response.values
        if curves is not None and "n_neighbors" in self.params:
            return self._among_its_neighbors(curves, y)
        weighting, distances = self.windows(curves)
        if self.line is None:
            return weighting.average(distances, y)
        offset = np.median(y, axis=0)  # It would only cost digits.
        fits = weighting.reduce(distances, lambda w: w @ (y - offset), "")
        return offset + fits

    def held_out(self) -> Floats:
        """Return fits at the training curves that have not seen them.

        A metric that learns from y has seen them all, so it is refitted.
        """
        if not learns_from_y(self.estimator.metric):
            return self.values(None)
        training = self.data.training
        values = np.empty_like(training.response.values)
        for known, unseen in training.folds():
            part = self.data.subset(known)
            fit = self.fit(self.estimator, self.selector, part)
            values[unseen] = fit.values(take_rows(self.data.curves, unseen))
        return values

    def decode(self, values: Floats) -> Floats | Labels | Curves:
        """Return encoded values in the form that y had."""
        response: Response = self.data.training.response
        if response.classes is None:
            return response.decode(values)
        return response.decode_labels(values)

    def _fitted_estimator(self, params: dict[str, float]) -> BaseEstimator:
        plain = clone(self.estimator).set_params(**params)
        plain.metric = self.data.metric
        training = self.data.training
        targets = self.decode(training.response.values)
        if np.ptp(training.rule.weights) == 0:
            return plain.fit(self.data.curves, targets)
        return plain.fit(self.data.curves, targets, training.rule.weights)

    @property
    def _delegates(self) -> bool:
        """Whether only the plain estimator knows just how it averages.

        It has rules of its own for tied neighbours and for outliers. Neither
        kind of window gives 0.
        """
        if "kernel_estimator__n_neighbors" in self.params:
            return self.window.kernel is uniform
        label = getattr(self.estimator, "outlier_label", None)
        return "radius" in self.params and label is not None

    def _plain_shares(self, curves: Data) -> Floats:
        """Return its probabilities, and 0 for classes that had no weight."""
        plain = cast(BaseEstimator, self.plain)
        classes = cast(Labels, self.data.training.response.classes)
        shares = np.zeros((len(curves), len(classes)))
        is_known = np.isin(classes, plain.classes_)
        shares[:, is_known] = plain.predict_proba(curves)
        return shares

    def _among_its_neighbors(self, curves: Data, y: Floats) -> Floats:
        """Average over the plain estimator's neighbours, as it breaks ties."""
        distances, near = cast(BaseEstimator, self.plain).kneighbors(curves)
        if not isinstance(self.weighting, NeighborWeighting):
            return np.asarray(y[near].mean(axis=1))
        shares = self.weighting.by_distance.shares(distances)
        return np.asarray((shares[:, np.newaxis] @ y[near])[:, 0])

    def _beyond_radius(self, curves: Data) -> Indices:
        """Return the rows that get the estimator's `outlier_label`."""
        if self.params or self.plain is None:
            return np.arange(0)
        nearest = _nearest(self.windows(curves)[1])
        return np.flatnonzero(nearest > self.plain.radius)


def _coefficients(curves: Data) -> Floats:
    if isinstance(curves, FDataBasis):
        return curves.coefficients
    if isinstance(curves, np.ndarray) and curves.ndim == 2:
        return curves
    raise ValueError(
        "A LocalLinearRegressionHatMatrix needs curves in a basis. Convert "
        "them with to_basis; or, in place of the search, use "
        "LocalLinearRegressor, which takes a grid."
    )


def _least_bandwidth(
    distances: DistanceRows,
    window: Window,
    line: LocalLine | None,
    chosen: float,
) -> float:
    """Return the least bandwidth at which the plain estimator still predicts.

    It must do so for every held-out training curve that is not a stray, and
    so for all but about one new curve in n. The result may be 0 if the
    `chosen` bandwidth is wide enough.
    """
    if line is not None:
        needed = distances.stack(
            lambda block, _: line.least_bandwidths(block, window.kernel), ""
        )[:, 0]
    elif window.parameter == "radius":
        needed = _nearest(distances)
    elif window.kernel is normal:
        # A few rows mostly show that every curve has another in range.
        few = distances.subset(seeded_subset(len(distances), _FEW_ROWS))
        bounds = few.stack(lambda block, _: block, "").min(axis=0)
        if bounds.max() < _GAUSSIAN_RANGE * chosen:
            return 0.0
        needed = _nearest(distances) / _GAUSSIAN_RANGE
    else:  # The papers' estimator, whose empty windows the search fills.
        return 0.0
    return float(needed[~_is_stray(needed)].max())


def _nearest(distances: DistanceRows) -> Floats:
    return distances.stack(lambda block, _: block.min(axis=1), "")


def _is_stray(distances: Floats) -> Mask:
    """Mark the curves so isolated that a window for them would spoil all.

    On a log scale, they lie four times as far above the median as the top
    tenth begins.
    """
    if not distances.any():
        return np.zeros(len(distances), dtype=np.bool_)
    positive = distances[distances > 0]
    median, high = np.quantile(positive, [0.5, 0.9], method="lower")
    # Evenly spaced curves have no spread to measure by.
    return np.asarray(distances > high * max((high / median) ** 3, 1.5))
