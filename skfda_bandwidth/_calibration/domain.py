"""How far a curve lies from the training curves."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from .._data.inputs import take_rows
from .._data.sketch import full_views
from .._numerics.arrays import TIE, Floats, Indices, row_blocks, sample_rows
from .._numerics.euclidean import EuclideanMeasure
from .._numerics.workers import Workers
from .._rows.gross_errors import gross_curves
from .._rows.training import TrainingSet
from .._storage import memo
from .._typing import Data
from .._validation import LARGEST_MAGNITUDE
from ..selection._splits import effective_size, group_shares, rule_among

# The third neighbour, so that a pair of strange curves vouches for nothing.
_NEIGHBOR = 3
_REFERENCE_CURVES = 1000
# Enough to tell how far from those the loneliest training curves lie.
_JUDGED_CURVES = 5000
_SLOPE_CURVES = 200
# A curve this many times lonelier than any training curve is out of domain.
# Under one clean curve in a hundred is, even after a few dozen.
_STRANGE = 2
# Fewer training curves outline no domain.
_FEWEST_CURVES = 10
# Most of the training curves, and most of the slopes between them.
_MOST = 0.95
# The usual distance counts as at least this share of the spread, since curves
# that come in equal sets have none.
_LEAST_REACH = 0.01


class OutOfDomainWarning(UserWarning):
    """Some new curves are unlike all the training curves.

    Their predictions rest on no data, and their intervals and prediction
    sets are widened accordingly.

    Examples:
        >>> import warnings
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> from skfda_bandwidth.datasets import load_tecator
        >>> X, y = load_tecator(return_X_y=True)
        >>> model = NadarayaWatsonRegressor().fit(X, y[:, 0])
        >>> with warnings.catch_warnings(record=True) as caught:
        ...     warnings.simplefilter("always")
        ...     fat = model.predict(0 * X[:1])
        >>> caught[0].category is OutOfDomainWarning
        True
    """


class Novelty(NamedTuple):
    """How strange each of some curves is.

    Attributes:
        typicality: The conformal p-value.
        strangeness: 0 within the training curves, rising to 1 out of domain.
        stretch: The distance in units of what most training curves have.
        drift: By target, how far the response may have moved on the way.
        ends: The least and the greatest training responses.
    """

    typicality: Floats
    strangeness: Floats
    stretch: Floats
    drift: Floats
    ends: Floats

    def allowance(self, centers: Floats) -> Floats:
        """Return what a range around these predictions needs on each side.

        Out of domain, nothing rules out any response that was ever seen.
        """
        farthest = np.abs(centers - self.ends[:, np.newaxis]).max(axis=0)
        is_strange = self.strangeness[:, np.newaxis] == 1
        return np.asarray(np.maximum(self.drift, is_strange * farthest))


class Domain:
    """The distance to the third nearest training curve, in several views.

    The views do not depend on the model's metric, which may be blind to the
    very fault that spoils a curve.
    """

    def __init__(self, training: TrainingSet, workers: Workers) -> None:
        self._training = training
        self._reference = rows = sample_rows(len(training), _REFERENCE_CURVES)
        self._rule = rule_among(training.rule, rows)
        positions = sample_rows(len(training), _JUDGED_CURVES)
        judged = training.subset(positions)
        self._judged_rule, own = (
            judged.rule,
            self._reaches(training.data, workers, positions),
        )
        sound = own[~gross_curves(judged.data, judged.response)]
        self._usual = np.maximum(
            np.quantile(sound, _MOST, axis=0), self._views.floors
        )
        self._largest = np.maximum(sound.max(axis=0), self._usual)
        self._scores = (own / self._usual).max(axis=1, initial=0)
        response = training.response
        every = response.at_points(response.values)
        self._ends, y = (
            np.array([every.min(axis=0), every.max(axis=0)]),
            every[rows],
        )
        self._slopes = np.zeros((len(self._usual), 1))
        if response.classes is None and len(self._usual):
            # A curve response has one slope: that of its steepest point.
            is_curve = response.template is not None
            self._slopes = self._steep_slopes(
                [y] if is_curve else np.hsplit(y, y.shape[1])
            )

    @memo
    def _views(self) -> "_Views":
        return _Views(self._training.data, self._reference)

    def of_new(self, data: Data, workers: Workers) -> Novelty:
        """Judge new curves."""
        if isinstance(data, np.ndarray):
            data = np.take(data, self._training.rows, axis=1)
        reaches = self._reaches(data, workers)
        with np.errstate(over="ignore"):
            scores = (reaches / self._usual).max(axis=1, initial=0)
            beyond = (reaches / self._largest - 1) / (_STRANGE - 1)
        # Squared, as clean curves are often a little beyond the last one.
        ramps = beyond.clip(0, 1) ** 2
        is_judged = len(self._training) >= _FEWEST_CURVES
        ramps *= is_judged
        drifts = (ramps * reaches)[..., np.newaxis] * self._slopes
        return Novelty(
            self._p_values(scores, extra=1),
            ramps.max(axis=1, initial=0),
            scores.clip(1, _STRANGE if is_judged else 1),
            drifts.max(axis=1, initial=0),
            self._ends,
        )

    def own_typicality(self, workers: Workers) -> Floats:
        """Return the typicality of each training curve among the others."""
        scores, n = self._scores, len(self._training)
        if len(scores) < n:
            own = self._reaches(self._training.data, workers, np.arange(n))
            scores = (own / self._usual).max(axis=1, initial=0)
        # A row beyond all that were judged counts as one of them.
        least = group_shares(self._judged_rule).min()
        return np.asarray(self._p_values(scores, extra=0).clip(least))

    def _p_values(self, scores: Floats, extra: int) -> Floats:
        rule, order = self._judged_rule, np.argsort(self._scores)
        tails = np.append(group_shares(rule)[order][::-1].cumsum()[::-1], 0)
        shares = tails[
            np.searchsorted(self._scores[order], scores * (1 - TIE))
        ]
        n = effective_size(rule)
        return np.asarray(np.minimum((n * shares + extra) / (n + extra), 1))

    def _reaches(
        self, data: Data, workers: Workers, own: Indices | None = None
    ) -> Floats:
        """Return the distance to the third neighbour, by row and view.

        With `own`, they are those rows of the training curves, held out.
        """
        asked = np.arange(len(data)) if own is None else own
        wanted = round(_NEIGHBOR * self._rule.scans_per_sample)
        rank = min(wanted, self._rule.most_neighbors) - 1
        views = self._views

        def reach(rows: slice) -> Floats:
            numbers = asked[rows]
            blocks = views.distances(take_rows(data, numbers))
            if own is not None and len(self._training) > 1:
                hidden = self._training.rule.hidden(numbers)
                blocks[:, hidden[:, self._reference]] = np.inf
            return np.partition(blocks, rank, axis=2)[..., rank].T.copy()

        blocks = row_blocks(len(asked), len(self._reference))
        return np.vstack(list(workers.quiet.each(reach, blocks, "")))

    def _steep_slopes(self, targets: list[Floats]) -> Floats:
        """Return how fast each target may change with distance, by view."""
        rows = sample_rows(len(self._reference), _SLOPE_CURVES)
        data = take_rows(self._training.data, self._reference[rows])
        # Not over less than the usual reach, where noise would dominate.
        runs = np.maximum(
            self._views.distances(data), self._usual[:, None, None]
        )
        with np.errstate(over="ignore"):
            slopes = [
                np.quantile(
                    cdist(target[rows], target, "chebyshev") / runs,
                    _MOST,
                    axis=(1, 2),
                )
                for target in targets
            ]
        return np.transpose(slopes)


class _Views:
    """Measures distances to some of the training rows, in each view."""

    def __init__(self, data: Data, rows: Indices) -> None:
        self._rows, self._views = rows, []
        if isinstance(data, np.ndarray):
            self.floors = np.array([_LEAST_REACH * (data.mean() or 1)])
            return
        floors = []
        views = full_views(take_rows(data, rows))
        for view in views:
            spreads = np.abs(view - np.median(view, axis=0)).mean(axis=(0, 1))
            # A coordinate that never varied is measured by its own size.
            sizes = np.abs(view).max(axis=(0, 1))
            units = np.where(
                spreads > 0, spreads, np.where(sizes > 0, sizes, 1)
            )
            self._views.append((units, EuclideanMeasure(_flat(view / units))))
            floors.append(_LEAST_REACH * view[0].size ** 0.5)
        self.floors = np.array(floors)

    def distances(self, data: Data) -> Floats:
        """Return the distances by view, row of `data` and training row."""
        if isinstance(data, np.ndarray):
            return np.asarray(data, dtype=np.float64)[np.newaxis][
                ..., self._rows
            ]
        blocks = np.empty((len(self._views), len(data), len(self._rows)))
        for block, view, (units, measure) in zip(
            blocks, full_views(data), self._views, strict=True
        ):
            block[:] = measure(
                _flat(
                    (view / units).clip(-LARGEST_MAGNITUDE, LARGEST_MAGNITUDE)
                ),
                slice(None),
            )
        return blocks


def _flat(values: Floats) -> Floats:
    return values.reshape(len(values), -1)
