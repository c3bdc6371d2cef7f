"""A scikit-fda regressor or classifier, with its windows selected.

A curve's window is the set of training curves within its bandwidth. If the
selector's choice is the one number that the estimator takes, a "plain" copy of
the scikit-fda estimator is fitted with it. Predictions are still mostly
computed here, so that an empty window can take the nearest curves.

"Conformed" curves are new curves in the layout of the training data. Responses
are "encoded" as a matrix of shape (n, q): numbers, the values of curves, or
indicators of classes.
"""

from dataclasses import dataclass, replace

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
# The distances to this many random rows give a cheap upper bound on each
# curve's distance to its nearest neighbour.
_FEW_ROWS = 32
# A curve is a stray if its distance exceeds this quantile of all distances by
# a factor: the ratio of that quantile to the median, to this power.
_HIGH_QUANTILE = 0.9
_STRAY_POWER = 3
# The least such factor. For evenly spaced curves the ratio is 1.
_LEAST_STRAY_FACTOR = 1.5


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
        # 1. Fit the metric, and embed the training curves.
        window = Window.of(estimator)
        response = data.training.response
        metric = fitted_clone(
            estimator.metric, data.curves, response.matrix, data.training.rule
        )
        data = replace(data, metric=metric)
        problem = data.problem()

        # 2. Run the selector on the fit that the estimator will make: a local
        # line, a mean weighted by distance, or a kernel mean.
        weights = distance_weights(
            estimator, has_curve_responses=response.template is not None
        )
        line = None
        if window.degree:
            points = _coefficients(data.curves)
            line = line_for(
                selector,
                points,
                problem.distances,
                response.matrix,
                window.kernel,
            )
        sets_parameter = window.takes_choice_of(selector)
        sets_count = sets_parameter and window.counts_neighbors
        kernel_mean = UpToLastNeighbor() if sets_count else LocalFit()
        targets = selection_targets(
            problem, window.kernel, balances=response.n_targets > 1
        )
        scored = replace(
            problem.distances, local_fit=line or weights or kernel_mean
        )
        selector = fitted_selector(selector, scored, targets, window.kernel)

        # 3. If the choice is one count or one bandwidth, make it a parameter
        # that the estimator can predict with.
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
                    problem.distances, window, line, selector.bandwidth_
                )
                selector._choose_at_least(least)
            params[window.parameter] = selector.bandwidth_
        weighting = (
            Weighting(windows, window.kernel)
            if weights is None
            else NeighborWeighting(windows, window.kernel, weights)
        )
        fit = cls(
            estimator=estimator,
            window=window,
            data=data,
            measure=problem.measure,
            selector=selector,
            weighting=weighting,
            line=line,
            params=params,
        )

        # 4. Fit the plain estimator. Without a parameter it is needed only
        # to give its outlier label to curves beyond the widest window.
        if params:
            return replace(fit, plain=fit._fitted_estimator(params))
        if getattr(estimator, "outlier_label", None) is None:
            return fit
        widest = {"radius": weighting.bandwidths(problem.distances).max()}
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
        predicted: Floats | Labels | Curves
        if self._delegates:
            predicted = self._plain.predict(curves)
            return predicted
        predicted = self.decode(self.values(curves))
        far = self._beyond_radius(curves)
        if len(far):
            assert isinstance(predicted, np.ndarray)  # They are labels.
            predicted[far] = self._plain.predict(take_rows(curves, far))
        return predicted

    def predict_proba(self, curves: Data) -> Floats:
        """Return each class's share of the weights."""
        if self._delegates:
            return self._plain_probabilities(curves)
        shares = self.values(curves)
        far = self._beyond_radius(curves)
        if len(far):
            shares[far] = self._plain_probabilities(take_rows(curves, far))
        return shares

    def values(self, curves: Data | None) -> Floats:
        """Return the encoded predictions at conformed curves.

        None stands for the training curves, each held out.
        """
        y = self.data.training.response.values
        if curves is not None and "n_neighbors" in self.params:
            return self._mean_of_plain_neighbors(curves, y)
        weighting, distances = self.windows(curves)
        if self.line is None:
            return weighting.average(distances, y)
        # Fit without the responses' offset, which would cost precision.
        offset = np.median(y, axis=0)
        fits = weighting.reduce(distances, lambda w: w @ (y - offset), "")
        return offset + fits

    def held_out(self) -> Floats:
        """Return the encoded held-out prediction of each training curve.

        A metric that learns from y has seen every response, so it is refitted
        on the folds of a cross-validation.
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
        """Fit a copy of the scikit-fda estimator with these parameters."""
        plain = clone(self.estimator).set_params(**params)
        plain.metric = self.data.metric
        training = self.data.training
        targets = self.decode(training.response.values)
        if np.ptp(training.rule.weights) == 0:
            return plain.fit(self.data.curves, targets)
        return plain.fit(self.data.curves, targets, training.rule.weights)

    @property
    def _plain(self) -> BaseEstimator:
        """The fitted scikit-fda estimator, where there must be one."""
        assert self.plain is not None
        return self.plain

    @property
    def _delegates(self) -> bool:
        """Whether predictions come from the plain estimator.

        They do where it has rules of its own: for tied neighbours under the
        uniform kernel, and for a radius with an outlier label. In neither case
        can it predict 0 for an empty window.
        """
        if "kernel_estimator__n_neighbors" in self.params:
            return self.window.kernel is uniform
        label = getattr(self.estimator, "outlier_label", None)
        return "radius" in self.params and label is not None

    def _plain_probabilities(self, curves: Data) -> Floats:
        """Return the plain estimator's probabilities, as (rows, classes).

        A class that it never saw, as all its rows had weight 0, gets 0.
        """
        plain = self._plain
        classes = self.data.training.response.classes
        assert classes is not None
        shares = np.zeros((len(curves), len(classes)))
        is_known = np.isin(classes, plain.classes_)
        shares[:, is_known] = plain.predict_proba(curves)
        return shares

    def _mean_of_plain_neighbors(self, curves: Data, y: Floats) -> Floats:
        """Average `y` over the neighbours that the plain estimator finds.

        Ties are then broken as scikit-fda breaks them. `y` holds the encoded
        training responses, and the result has shape (len(curves), q).
        """
        distances, near = self._plain.kneighbors(curves)
        if isinstance(self.weighting, NeighborWeighting):
            shares = self.weighting.by_distance.shares(distances)
            means: Floats = (shares[:, np.newaxis] @ y[near])[:, 0]
        else:
            means = y[near].mean(axis=1)
        return means

    def _beyond_radius(self, curves: Data) -> Indices:
        """Return the rows that get the estimator's `outlier_label`."""
        if self.params or self.plain is None:
            return np.arange(0)
        nearest = _nearest(self.windows(curves)[1])
        return np.flatnonzero(nearest > self.plain.radius)


def _coefficients(curves: Data) -> Floats:
    """Return the (n, p) coefficients that a local line is fitted to."""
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

    It must predict every held-out training curve that is not a stray (see
    `_is_stray`), and so all but about one new curve in n.

    Args:
        distances: The held-out distances among the training curves.
        window: What the estimator's parameters say of its windows.
        line: The local line, if the estimator fits one.
        chosen: The selector's bandwidth. The result may be 0 if that is wide
            enough.
    """
    if line is not None:
        needed = distances.stack(
            lambda block, _: line.least_bandwidths(block, window.kernel), ""
        )[:, 0]
    elif window.parameter == "radius":
        needed = _nearest(distances)
    elif window.kernel is normal:
        # Shortcut: a few rows usually show that every curve has a neighbour
        # whose Gaussian weight does not underflow.
        few = distances.subset(seeded_subset(len(distances), _FEW_ROWS))
        bounds = few.stack(lambda block, _: block, "").min(axis=0)
        if bounds.max() < _GAUSSIAN_RANGE * chosen:
            return 0.0
        needed = _nearest(distances) / _GAUSSIAN_RANGE
    else:
        # With other kernels the bandwidth stays as published methods choose
        # it. The search gives an empty window the nearest curves.
        return 0.0
    return float(needed[~_is_stray(needed)].max())


def _nearest(distances: DistanceRows) -> Floats:
    """Return each row's distance to its nearest visible training curve."""
    return distances.stack(lambda block, _: block.min(axis=1), "")


def _is_stray(distances: Floats) -> Mask:
    """Mark the curves too isolated to widen the common bandwidth for.

    `distances` holds the bandwidth that each curve needs, of shape (n,). On a
    log scale, a stray's is over four times as far above the median as the 90th
    percentile is.
    """
    if not distances.any():
        return np.zeros(len(distances), dtype=np.bool_)
    positive = distances[distances > 0]
    median, high = np.quantile(positive, [0.5, _HIGH_QUANTILE], method="lower")
    factor = max((high / median) ** _STRAY_POWER, _LEAST_STRAY_FACTOR)
    limit: float = high * factor
    return distances > limit
