"""How far a new curve lies from the training curves, and where it departs."""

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

# The curves that outline the domain, and further ones that show its scatter.
_REFERENCE_CURVES = 400
_FURTHER_CURVES = 1600
# Directions with less of the variance than this count as having this much. A
# ridge fit ignores them too, and so does this measure the dust of resampling.
_LEAST_VARIANCE = 1e-5
# A curve is out of domain from this many times the usual strangeness. Among
# real spectra, about one valid curve in 300 gets there.
_OUT_OF_DOMAIN = 2.5
# The training curves that show how curves vary, and in how many ways.
_CURVES = 400
_COMPONENTS = 20
# The region is the shortest that holds this share of the squared departure.
_SHARE = 2 / 3


def judged_rows(rule: HeldOutRule) -> Indices:
    """Return the training rows with which new curves are compared."""
    reference = seeded_subset(len(rule), _REFERENCE_CURVES)
    others = visible_to_all(rule, reference)
    return np.union1d(
        reference, others[seeded_subset(len(others), _FURTHER_CURVES)]
    )


class DomainScales(NamedTuple):
    """What was chosen for a `Domain`.

    Attributes:
        rows: The training rows that outline it.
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
    """Two distances from the training curves, in units of their own.

    That to the third nearest curve shows a curve between or beyond them.
    Under a Euclidean metric, Mahalanobis's shows one that differs in a way in
    which they hardly do. The strangeness is the larger of the two, where 1 is
    what 95% of the held-out training curves stay within.
    """

    def __init__(
        self,
        metric: MetricLike,
        training: TrainingSet,
        scales: DomainScales | None = None,
    ) -> None:
        self._metric = metric
        self._training = training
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

        self._own = np.zeros((len(rule), 2))
        if (origin := self.scales.origin) is not None:
            self._from_origin = distances[origin] ** 2
            self._own[:, 1] = self._held_out_mahalanobis(distances**2, rule)
        if len(rule) > 1:
            distances[rule.hidden(np.arange(len(rule)))] = np.inf
        self._own[:, 0] = self._to_neighbor(distances)
        if scales is None:
            # Curves that come in equal sets have no scatter of their own.
            least = 0.01, (_LEAST_VARIANCE / len(rule)) ** 0.5
            units = np.maximum(np.quantile(self._own, 0.95, axis=0), least)
            self.scales = self.scales._replace(units=units)

    def _first_scales(
        self, rows: Indices, rule: HeldOutRule, distances: Floats
    ) -> DomainScales:
        """Choose all but the units, given the distances among these rows."""
        # The third sample, so that a pair of strange curves explains nothing.
        rank = min(round(3 * rule.scans_per_sample), rule.most_neighbors) - 1
        radius = float(np.median(distances) or distances.max() or 1)
        scales = DomainScales(rows, rank, radius, None, 0, np.ones(2))
        # A new category is a new direction, but no sign of a fault.
        is_euclidean = as_semimetric(self._metric).is_euclidean
        if not is_euclidean or _has_categories(self._training):
            return scales
        # From the most central curve, which no wild one can drag away.
        squares = (distances / radius) ** 2
        origin = int(first_minimum(np.median(squares, axis=1), 1))
        trace = (squares[origin] + 1).sum()
        ridge = _LEAST_VARIANCE * len(rows) / 2 + TIE**1.3 * trace
        return scales._replace(origin=origin, ridge=float(ridge))

    def strangeness(self, queries: Embedded) -> Floats:
        """Return that of embedded new curves."""
        if is_precomputed(self._metric):
            queries = queries[:, self.scales.rows]
        blocks = row_blocks(len(queries), len(self.scales.rows))
        found = np.vstack([self._distances(queries[b]) for b in blocks])
        return np.asarray((found / self.scales.units).max(axis=1))

    def strangeness_of(self, data: Data) -> Floats:
        """Return that of new curves, which are embedded a batch at a time."""
        data = self._training.columns_of(data)
        batches = (take_rows(data, b) for b in in_batches(len(data), 4096))
        return np.concatenate(
            [self.strangeness(embed(self._metric, b)) for b in batches]
        )

    def own_strangeness(self, rows: Indices) -> Floats:
        """Return that of training rows, among the others."""
        result = np.empty(len(rows))
        is_own = np.isin(rows, self.scales.rows)
        own = self._own[np.searchsorted(self.scales.rows, rows[is_own])]
        result[is_own] = (own / self.scales.units).max(axis=1)
        if not is_own.all():
            data = take_rows(self._training.data, rows[~is_own])
            result[~is_own] = self.strangeness(embed(self._metric, data))
        return result

    def _distances(self, queries: Embedded) -> Floats:
        block = self._measure(queries, slice(None)) / self.scales.radius
        found = np.zeros((len(block), 2))
        found[:, 0] = self._to_neighbor(block)
        if self.scales.origin is not None:
            products, norms = self._products(block.clip(max=1e20) ** 2)
            explained = squared_norms(products @ self._whitening)
            found[:, 1] = np.sqrt((norms - explained).clip(0))
        return found

    def _to_neighbor(self, distances: Floats) -> Floats:
        rank = self.scales.rank
        return np.partition(distances, rank, axis=1)[:, rank]

    def _held_out_mahalanobis(
        self, squares: Floats, rule: HeldOutRule
    ) -> Floats:
        """Invert the Gram matrix; return each row's distance from the rest."""
        gram, _ = self._products(squares)
        noise = self.scales.ridge
        # The inverse itself would leave few digits of what is not explained.
        factor = linalg.cholesky(gram + noise * np.eye(len(gram)))
        self._whitening = linalg.lapack.dtrtri(factor)[0]
        inverse = self._whitening @ self._whitening.T
        variances = np.empty(len(gram))
        rows = np.arange(len(gram))
        for places, hidden in hidden_sets(rule, rows):
            blocks = inverse[hidden[..., np.newaxis], hidden[:, np.newaxis]]
            own = (hidden[:, np.newaxis] == places[..., np.newaxis]).argmax(2)
            diagonals = np.linalg.inv(blocks).diagonal(0, 1, 2)
            variances[places] = np.take_along_axis(diagonals, own, 1)
        return np.asarray(np.sqrt((variances - noise).clip(0)))

    def _products(self, squares: Floats) -> tuple[Floats, Floats]:
        """Return inner products from squared distances, with a free level."""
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
        excess: Its strangeness over what 95% of the training curves stay
            within, and at least 1.
        outlyingness: 0 well within the domain, rising to 1 at its edge.
        spread: A further factor on its errors, as after an adaptation.
        strangeness: What `excess` is, but also below 1.
    """

    typicality: Floats
    excess: Floats
    outlyingness: Floats
    spread: Floats
    strangeness: Floats


def stretch(excess: Floats, reach: Floats) -> Floats:
    """Return the factor on the spread of a strange curve's response.

    Within the domain it is the excess, with which held-out errors grow. Over
    the next doubling it rises to `reach`, the factor that takes in all the
    training responses, and from there it grows in proportion again.
    """
    far = 2 * _OUT_OF_DOMAIN
    share = np.log2(excess / _OUT_OF_DOMAIN).clip(0, 1)
    return np.asarray(excess * (reach / far).clip(1) ** share)


@dataclass(frozen=True, eq=False)
class Scatter:
    """The strangeness of held-out training curves, and their rule."""

    values: Floats
    rule: HeldOutRule

    @memo
    def usual(self) -> float:
        """What 95% of them stay within."""
        return max(float(np.quantile(self.values, 0.95)), 1)

    def novelty(self, strangeness: Floats) -> Novelty:
        """Judge new curves."""
        typicality = self.p_values(strangeness, extra=1)
        usual = self.usual
        relative = strangeness / usual
        # With fewer curves there is no domain to speak of.
        excess = relative.clip(1, 1e20 if len(self.values) >= 10 else 1)
        # A long tail raises the limit, but one wild curve vouches for none.
        tail = self._ranked[0][-2:][0] / usual
        limit = np.clip(tail, _OUT_OF_DOMAIN, 2 * _OUT_OF_DOMAIN)
        outlyingness = (1 + 2 * np.log2(excess / limit)).clip(0, 1)
        return Novelty(
            typicality,
            excess,
            outlyingness,
            np.ones_like(outlyingness),
            relative,
        )

    def p_values(self, strangeness: Floats, extra: int) -> Floats:
        """Return the share of curves that are as strange, `extra` included."""
        ascending, tails, least, n = self._ranked
        found = tails[np.searchsorted(ascending, strangeness * (1 - TIE))]
        # A row beyond all counts as one of them.
        return ((n * found + extra) / (n + extra)).clip((1 - extra) * least, 1)

    @memo
    def _ranked(self) -> tuple[Floats, Floats, float, float]:
        """The sorted values, the share from each on, a row's least, and n."""
        order = np.argsort(self.values)
        shares = group_shares(self.rule)[order]
        tails = np.append(shares[::-1].cumsum()[::-1], 0)
        n = effective_size(self.rule)
        return self.values[order], tails, shares.min(), n


def strange_regions(new: Data, known: Data) -> NDArray[np.object_]:
    """Return an interval for each curve, or None where there is no line.

    For a table it is the column that departs most, with its interval if any.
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
    """Return how far each curve departs, in usual squares, and where.

    That is from the mean curve, or from the span of the leading components if
    that is more unusual: a spike is small beside the spread of the curves.
    """
    curves = gridded_curves(new)
    if curves.dim_domain > 1:
        return np.zeros(len(new)), [None] * len(new)
    values = gridded_curves(
        known[seeded_subset(len(known), _CURVES)]
    ).data_matrix
    mean = values.mean(axis=0)
    units = np.ptp(values, axis=(0, 1))
    old, moved = (
        ((v - mean) / np.where(units > 0, units, 1)).reshape(len(v), -1)
        for v in (values, curves.data_matrix)
    )
    axes = principal_directions(
        old, min(len(old) // 4, old.shape[1] // 4, _COMPONENTS)
    )
    views = []
    for own, other in (
        (old, moved),
        (old - old @ axes @ axes.T, moved - moved @ axes @ axes.T),
    ):
        variances = np.square(own).mean(axis=0)
        squares = other**2 / (variances + variances.mean() + TIE**2)
        views.append(squares.reshape(curves.data_matrix.shape).sum(axis=2))
    sizes = np.mean(views, axis=2)
    totals = np.array(views)[sizes.argmax(axis=0), np.arange(len(new))].cumsum(
        axis=1
    )
    return sizes.max(axis=0), [
        _shortest(t, curves.grid_points[0]) for t in totals
    ]


def _shortest(totals: Floats, grid: Floats) -> pd.Interval:
    ends = np.searchsorted(
        totals, np.append(0, totals[:-1]) + _SHARE * totals[-1]
    )
    starts = np.flatnonzero(ends < len(grid))
    start = starts[np.argmin(ends[starts] - starts)]
    return pd.Interval(
        float(grid[start]), float(grid[max(ends[start], start)]), "both"
    )
