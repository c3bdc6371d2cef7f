"""How far a new curve lies from the training curves, and where it departs.

The domain is the region that the training curves cover. The strangeness of a
curve is its distance from them, scaled so that 95% of the held-out training
curves stay within 1. `Domain` measures it. `StrangenessDistribution` ranks it
among that of the training curves, which gives a conformal p-value called the
typicality. `strange_regions` finds the part of a curve that departs most.

See "Strangeness" and "Typicality and scans" in docs/methods.md.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg
from skfda import FData

from .._data.alignment import gridded_curves
from .._data.inputs import take_rows
from .._data.tables import holds_curves, holds_numbers, to_floats
from .._dependence.training import TrainingSet
from .._fdata.curves import Curves
from .._fitted_state import memo
from .._numerics.arrays import (
    TIE,
    Floats,
    Indices,
    first_minimum,
    in_batches,
    row_blocks,
    seeded_subset,
    squared_norms,
)
from .._numerics.components import principal_directions
from .._smoothers.base import Embedded
from .._smoothers.embedding import embed, problem_under
from .._typing import Data, MetricLike
from ..metrics._foreign import as_semimetric, is_precomputed
from ..selection._held_out import HeldOutRule
from ..selection._splits import (
    effective_size,
    group_shares,
    hidden_sets,
    visible_to_all,
)

# Distances are measured to at most this many training curves, the reference
# curves. The further ones only show how the strangeness is distributed.
_REFERENCE_CURVES = 400
_FURTHER_CURVES = 1600
# Directions with a smaller share of the variance count as having this much. A
# ridge fit ignores them too, and the small errors of resampling then do not
# make a curve strange.
_LEAST_VARIANCE = 1e-5
# A curve is out of domain from this many times the usual strangeness. Among
# real spectra, about one valid curve in 300 gets there.
_OUT_OF_DOMAIN = 2.5
# To locate a departure, at most this many training curves and principal
# components describe the usual variation.
_REGION_CURVES = 400
_REGION_COMPONENTS = 20
# The region is the shortest that holds this share of the squared departure.
_REGION_SHARE = 2 / 3
# The usual strangeness is this quantile of that of held-out training curves.
_USUAL_QUANTILE = 0.95
# The distance to the third nearest sample counts, so that a pair of strange
# training curves does not make a curve like them seem typical.
_NEIGHBOR_SAMPLES = 3
# A floor on the usual distance to that sample, as a share of the median
# distance. Curves that come in equal sets would otherwise make it 0.
_LEAST_NEIGHBOR_UNIT = 0.01
# The ridge grows by this share of the Gram matrix's trace, to exceed rounding.
_ROUNDING_RIDGE = TIE**1.3
# Larger ratios are clipped, so that their squares do not overflow.
_LARGEST_RATIO = 1e20
# With fewer training curves, no curve is called out of domain.
_FEWEST_CURVES = 10
# New curves are embedded this many at a time, to limit memory.
_BATCH_CURVES = 4096


def judged_rows(rule: HeldOutRule) -> Indices:
    """Return the training rows among which new curves are ranked.

    They are the reference curves, and a subset of the rows that are
    independent of all those under the held-out rule.
    """
    reference = seeded_subset(len(rule), _REFERENCE_CURVES)
    others = visible_to_all(rule, reference)
    return np.union1d(
        reference, others[seeded_subset(len(others), _FURTHER_CURVES)]
    )


class DomainScales(NamedTuple):
    """What was chosen for a `Domain`.

    Attributes:
        rows: The reference curves, as rows of the training set.
        rank: The place of the neighbour whose distance counts, from 0.
        radius: What all distances are divided by.
        origin: The most central of the rows, by its place among them; None
            if there is no Mahalanobis distance.
        ridge: What that distance adds to the diagonal of the Gram matrix.
        units: What each of the two distances is then divided by.
    """

    rows: Indices
    rank: int
    radius: float
    origin: int | None
    ridge: float
    units: Floats


class Domain:
    """Measures the strangeness of curves under one metric.

    It uses two distances from the reference curves, a subset of the training
    curves. The distance to the third nearest sample detects a curve that lies
    between or beyond them. The Mahalanobis distance, which needs a Euclidean
    metric, detects a curve that differs in a direction in which they hardly
    vary. Each is divided by its 95% quantile among the held-out reference
    curves, and the strangeness is the larger of the two.

    Given `scales`, as from a saved model, nothing is chosen again.
    """

    def __init__(
        self,
        metric: MetricLike,
        training: TrainingSet,
        scales: DomainScales | None = None,
    ) -> None:
        self._metric = metric
        self._training = training
        # Step 1: find the distances among the reference curves.
        rows = (
            scales.rows
            if scales
            else seeded_subset(len(training), _REFERENCE_CURVES)
        )
        problem = problem_under(metric, training.subset(rows))
        rule = problem.rule
        self._measure = problem.measure
        distances = problem.distances.to_array()
        self.scales = scales or self._first_scales(rows, rule, distances)
        distances /= self.scales.radius

        # Step 2: find each one's two distances from the curves that it may
        # see. Column 0 is to the neighbour, and column 1 is Mahalanobis's.
        self._held_out_distances = np.zeros((len(rule), 2))
        if (origin := self.scales.origin) is not None:
            self._from_origin = distances[origin] ** 2
            self._held_out_distances[:, 1] = self._held_out_mahalanobis(
                distances**2, rule
            )
        if len(rule) > 1:
            distances[rule.hidden(np.arange(len(rule)))] = np.inf
        self._held_out_distances[:, 0] = self._to_neighbor(distances)

        # Step 3: take the usual size of each distance as its unit.
        if scales is None:
            least = _LEAST_NEIGHBOR_UNIT, (_LEAST_VARIANCE / len(rule)) ** 0.5
            usual = np.quantile(
                self._held_out_distances, _USUAL_QUANTILE, axis=0
            )
            units = np.maximum(usual, least)
            self.scales = self.scales._replace(units=units)

    def _first_scales(
        self, rows: Indices, rule: HeldOutRule, distances: Floats
    ) -> DomainScales:
        """Choose all but the units, given the distances among these rows."""
        n_scans = round(_NEIGHBOR_SAMPLES * rule.scans_per_sample)
        rank = min(n_scans, rule.most_neighbors) - 1
        radius = float(np.median(distances) or distances.max() or 1)
        scales = DomainScales(rows, rank, radius, None, 0, np.ones(2))
        # With categories there is no Mahalanobis distance: an unseen category
        # is a new direction, and would be flagged although it is no fault.
        is_euclidean = as_semimetric(self._metric).is_euclidean
        if not is_euclidean or _has_categories(self._training):
            return scales
        # The origin is the most central curve, because an outlier could move
        # the mean far away.
        squares = (distances / radius) ** 2
        origin = int(first_minimum(np.median(squares, axis=1), 1))
        trace = (squares[origin] + 1).sum()
        ridge = _LEAST_VARIANCE * len(rows) / 2 + _ROUNDING_RIDGE * trace
        return scales._replace(origin=origin, ridge=float(ridge))

    def strangeness(self, queries: Embedded) -> Floats:
        """Return the strangeness of curves that the metric has embedded."""
        if is_precomputed(self._metric):
            queries = queries[:, self.scales.rows]
        blocks = row_blocks(len(queries), len(self.scales.rows))
        found = np.vstack([self._two_distances(queries[b]) for b in blocks])
        larger: Floats = (found / self.scales.units).max(axis=1)
        return larger

    def strangeness_of(self, data: Data) -> Floats:
        """Return the strangeness of new curves, embedded in batches."""
        data = self._training.columns_of(data)
        batches = (
            take_rows(data, b) for b in in_batches(len(data), _BATCH_CURVES)
        )
        return np.concatenate(
            [self.strangeness(embed(self._metric, b)) for b in batches]
        )

    def own_strangeness(self, rows: Indices) -> Floats:
        """Return the held-out strangeness of these training rows."""
        result = np.empty(len(rows))
        is_reference = np.isin(rows, self.scales.rows)
        own = self._held_out_distances[
            np.searchsorted(self.scales.rows, rows[is_reference])
        ]
        result[is_reference] = (own / self.scales.units).max(axis=1)
        if not is_reference.all():
            data = take_rows(self._training.data, rows[~is_reference])
            result[~is_reference] = self.strangeness(embed(self._metric, data))
        return result

    def _two_distances(self, queries: Embedded) -> Floats:
        """Return the neighbour and the Mahalanobis distance, as (queries, 2).

        Up to a constant factor, the squared Mahalanobis distance is the part
        of a curve's squared norm that a ridge fit on the reference curves
        leaves unexplained. It is 0 if the domain has no such distance.
        """
        block = self._measure(queries, slice(None)) / self.scales.radius
        found = np.zeros((len(block), 2))
        found[:, 0] = self._to_neighbor(block)
        if self.scales.origin is not None:
            products, norms = self._inner_products(
                block.clip(max=_LARGEST_RATIO) ** 2
            )
            explained = squared_norms(products @ self._whitening)
            found[:, 1] = np.sqrt((norms - explained).clip(0))
        return found

    def _to_neighbor(self, distances: Floats) -> Floats:
        """Return the distance at the chosen rank in each row of the matrix."""
        rank = self.scales.rank
        return np.partition(distances, rank, axis=1)[:, rank]

    def _held_out_mahalanobis(
        self, squares: Floats, rule: HeldOutRule
    ) -> Floats:
        """Return each reference curve's Mahalanobis distance from the others.

        `squares` holds their squared distances, of shape (n, n), and `rule`
        says which others each may not see. This also stores `_whitening`, the
        inverse Cholesky factor of the ridged Gram matrix, for new curves.
        """
        gram, _ = self._inner_products(squares)
        noise = self.scales.ridge
        # Keep the factor: with the full inverse, rounding would swamp the
        # small unexplained part of a new curve.
        factor = linalg.cholesky(gram + noise * np.eye(len(gram)))
        self._whitening = linalg.lapack.dtrtri(factor)[0]
        inverse = self._whitening @ self._whitening.T
        variances = np.empty(len(gram))
        rows = np.arange(len(gram))
        # As for a Gaussian process, the covariance of the hidden rows given
        # the rest is the inverse of their block of the inverse matrix.
        for places, hidden in hidden_sets(rule, rows):
            blocks = inverse[hidden[..., np.newaxis], hidden[:, np.newaxis]]
            own = (hidden[:, np.newaxis] == places[..., np.newaxis]).argmax(2)
            diagonals = np.linalg.inv(blocks).diagonal(0, 1, 2)
            variances[places] = np.take_along_axis(diagonals, own, 1)
        distances: Floats = np.sqrt((variances - noise).clip(0))
        return distances

    def _inner_products(self, squares: Floats) -> tuple[Floats, Floats]:
        """Turn squared distances into inner products around the origin curve.

        `squares` has the shape (curves, reference curves). The result is the
        inner products, of that shape, and each curve's squared norm. Adding 1
        to both appends a constant feature, which acts as an intercept.
        """
        norms = squares[:, self.scales.origin]
        products = (norms[:, np.newaxis] + self._from_origin - squares) / 2
        return products + 1, norms + 1


def _has_categories(training: TrainingSet) -> bool:
    data = training.given
    return isinstance(data, pd.DataFrame) and any(
        isinstance(dtype, pd.CategoricalDtype) for dtype in data.dtypes
    )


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
        excess: The `strangeness`, raised to at least 1. It is 1 if there are
            too few training curves to judge by.
        outlyingness: 0 well within the domain, rising to 1 at its edge.
        spread: A further factor on its errors, as after an adaptation.
        strangeness: Its strangeness over what 95% of the training curves stay
            within.
    """

    typicality: Floats
    excess: Floats
    outlyingness: Floats
    spread: Floats
    strangeness: Floats


def stretch(excess: Floats, reach: Floats) -> Floats:
    """Return the factor by which a strange curve's interval is widened.

    Within the domain the factor is `excess`, the strangeness relative to the
    usual one, since held-out errors grow with it. As the excess doubles beyond
    the edge of the domain, the factor rises to `reach`, at which the interval
    takes in all the training responses. From there it is proportional to the
    excess again. The two arrays broadcast.
    """
    far = 2 * _OUT_OF_DOMAIN
    share = np.log2(excess / _OUT_OF_DOMAIN).clip(0, 1)
    return np.asarray(excess * (reach / far).clip(1) ** share)


@dataclass(frozen=True, eq=False)
class StrangenessDistribution:
    """The distribution of strangeness among held-out training curves.

    Attributes:
        values: The strangeness of each curve, of shape (n,).
        rule: Their held-out rule, which gives their groups and weights.
    """

    values: Floats
    rule: HeldOutRule

    @memo
    def usual(self) -> float:
        """The strangeness that 95% of the curves stay within; at least 1."""
        return max(float(np.quantile(self.values, _USUAL_QUANTILE)), 1)

    def novelty(self, strangeness: Floats) -> Novelty:
        """Compare new curves' strangeness with that of training curves."""
        typicality = self.p_values(strangeness, extra=1)
        usual = self.usual
        relative = strangeness / usual
        can_judge = len(self.values) >= _FEWEST_CURVES
        excess = relative.clip(1, _LARGEST_RATIO if can_judge else 1)
        # A long tail of training values raises the limit of the domain. Use
        # the second largest, so that one outlier cannot raise it.
        ascending = self._ranked[0]
        second_largest = ascending[-2:][0] / usual
        limit = np.clip(second_largest, _OUT_OF_DOMAIN, 2 * _OUT_OF_DOMAIN)
        # This rises from 0 at limit / sqrt(2) to 1 at the limit.
        outlyingness = (1 + 2 * np.log2(excess / limit)).clip(0, 1)
        return Novelty(
            typicality,
            excess,
            outlyingness,
            np.ones_like(outlyingness),
            relative,
        )

    def p_values(self, strangeness: Floats, extra: int) -> Floats:
        """Return the share of training curves that are at least as strange.

        `extra` is 1 for new curves, which are then counted too, as in a
        conformal p-value. It is 0 for the training curves themselves.
        """
        ascending, tails, least, n = self._ranked
        found = tails[np.searchsorted(ascending, strangeness * (1 - TIE))]
        # A training row always counts itself, so its p-value is never 0.
        return ((n * found + extra) / (n + extra)).clip((1 - extra) * least, 1)

    @memo
    def _ranked(self) -> tuple[Floats, Floats, float, float]:
        """The table in which p-values are looked up.

        It holds the values in ascending order; the weighted share of the
        curves from each value upwards, with a final 0; the smallest share of
        any one curve; and the effective number of curves.
        """
        order = np.argsort(self.values)
        shares = group_shares(self.rule)[order]
        tails = np.append(shares[::-1].cumsum()[::-1], 0)
        n = effective_size(self.rule)
        return self.values[order], tails, shares.min(), n


def strange_regions(new: Data, known: Data) -> NDArray[np.object_]:
    """Return where each new curve departs most from the `known` curves.

    For a curve that is an interval of its grid, and for a surface None. For a
    frame it is the label of the column that departs most, paired with an
    interval if that column holds curves.
    """
    found: list[object] = [None] * len(new)
    if isinstance(new, FData) and isinstance(known, FData):
        found = _departures(new, known)[1]
    elif isinstance(new, pd.DataFrame) and isinstance(known, pd.DataFrame):
        sizes = [np.zeros(len(new))]
        places = [found]
        for label, column in new.items():
            if holds_curves(column):
                size, spans = _departures(column.array, known[label].array)
                places.append([(label, span) for span in spans])
            elif holds_numbers(column) and holds_numbers(known[label]):
                values = to_floats(known[label])
                size = (to_floats(column) - values.mean()) ** 2 / (
                    values.var() or TIE
                )
                places.append([label] * len(new))
            else:
                continue
            sizes.append(size)
        found = [places[j][row] for row, j in enumerate(np.argmax(sizes, 0))]
    return np.fromiter(found, object, len(found))


def _departures(new: Curves, known: Curves) -> tuple[Floats, list[object]]:
    """Return each new curve's mean squared standardised departure, and where.

    A departure is measured from the mean of the known curves, and also from
    the span of their leading principal components; the larger counts. The
    second finds a spike that is small beside the spread of the curves. The
    place is an interval of the grid, or None for a surface.
    """
    curves = gridded_curves(new)
    if curves.dim_domain > 1:
        return np.zeros(len(new)), [None] * len(new)
    # Step 1: centre and scale both sets, as (curves, points * coordinates).
    values = gridded_curves(
        known[seeded_subset(len(known), _REGION_CURVES)]
    ).data_matrix
    mean = values.mean(axis=0)
    units = np.ptp(values, axis=(0, 1))
    old, moved = (
        ((v - mean) / np.where(units > 0, units, 1)).reshape(len(v), -1)
        for v in (values, curves.data_matrix)
    )
    # Step 2: standardise the squared departures at each point, first from the
    # mean and then from the principal components.
    axes = principal_directions(
        old, min(len(old) // 4, old.shape[1] // 4, _REGION_COMPONENTS)
    )
    views = []
    for own, other in (
        (old, moved),
        (old - old @ axes @ axes.T, moved - moved @ axes @ axes.T),
    ):
        variances = np.square(own).mean(axis=0)
        squares = other**2 / (variances + variances.mean() + TIE**2)
        views.append(squares.reshape(curves.data_matrix.shape).sum(axis=2))
    # Step 3: locate the larger of each curve's two departures.
    sizes = np.mean(views, axis=2)
    larger = np.array(views)[sizes.argmax(axis=0), np.arange(len(new))]
    grid = curves.grid_points[0]
    return sizes.max(axis=0), [
        _shortest_interval(totals, grid) for totals in larger.cumsum(axis=1)
    ]


def _shortest_interval(totals: Floats, grid: Floats) -> pd.Interval:
    """Return the interval of fewest points that holds most of a departure.

    `totals` is the cumulative sum of the squared departure along `grid`. The
    interval holds `_REGION_SHARE` of its last value.
    """
    ends = np.searchsorted(
        totals, np.append(0, totals[:-1]) + _REGION_SHARE * totals[-1]
    )
    starts = np.flatnonzero(ends < len(grid))
    start = starts[np.argmin(ends[starts] - starts)]
    return pd.Interval(
        float(grid[start]), float(grid[max(ends[start], start)]), "both"
    )
