"""The base classes of the bandwidth selectors."""

import abc
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from skfda.misc.kernels import epanechnikov
from sklearn.utils.validation import check_is_fitted
from typing_extensions import Self

from .._data.precomputed import read_distances
from .._data.responses import Response, centered
from .._engine.distances import DistanceRows
from .._engine.kernel_weights import check_kernel
from .._numerics.sampling import sample_rows
from .._numerics.ties import TIE, first_minimum
from .._storage import VersionedEstimator
from .._typing import DataLike, Floats, Indices, Kernel, Loss, Seed
from .._validation import check_several, fresh_fit, redefines, warn


class BandwidthSelector(VersionedEstimator, abc.ABC):
    """Base class of the rules that choose a bandwidth for each curve.

    A selector sees only distances and numeric responses, so it serves any
    metric, in regression and in classification. A subclass defines
    :meth:`predict`, and :meth:`fit` if it learns anything.

    Attributes:
        fits_on: What :meth:`fit` gets as distances: the dense ``"matrix"``
            once a class writes ``fit``; for the built-in selectors and their
            subclasses ``"blocks"``, which ``numpy.asarray`` makes dense.
        varies_by_curve: Whether curves may get different bandwidths.

    Examples:
        >>> import numpy as np
        >>> from skfda_bandwidth.selection import BandwidthSelector
        >>> class MedianSelector(BandwidthSelector):
        ...     def predict(self, distances):
        ...         return np.median(distances, axis=1)
        >>> MedianSelector().predict(np.array([[1.0, 2.0, 9.0]]))
        array([2.])
    """

    fits_on: Literal["nothing", "matrix", "blocks"] = "nothing"
    varies_by_curve = True

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if cls.fits_on == "nothing" and redefines(cls, "fit", "fits_on"):
            cls.fits_on = "matrix"

    def fit(
        self,
        distances: ArrayLike,
        y: DataLike,
        *,
        kernel: Kernel = epanechnikov,
    ) -> Self:
        """Learn from the training curves; by default, nothing.

        Args:
            distances: The (n, n) array of their distances.
            y: Their responses, of shape (n, q); one-hot for classes.
            kernel: The kernel that the bandwidths are for.
        """
        return self

    @abc.abstractmethod
    def predict(self, distances: ArrayLike) -> Floats:
        """Return a bandwidth for each row of distances to the n curves."""


class Problem(NamedTuple):
    """What a selector is fitted on; `y` is centred."""

    distances: DistanceRows
    y: Floats
    spread: float
    kernel: Kernel
    is_absolute: bool = False
    # If set, the errors are those of smoothing values with this much noise.
    noise: float | None = None

    def under(self, loss: Loss) -> "Problem":
        """Return the problem whose errors are measured by this loss."""
        if loss not in ("squared", "absolute"):
            raise ValueError(
                f"loss must be 'squared' or 'absolute', got {loss!r}."
            )
        return self._replace(is_absolute=loss == "absolute")

    def first_minimum(self, errors: Floats) -> Indices:
        """Return the first least error along the last axis, up to rounding."""
        return first_minimum(
            errors**2 if self.is_absolute else errors, self.spread
        )

    def mean(self, errors: Floats) -> Floats:
        """Return the weighted mean of the scored rows' errors."""
        return self.distances.rule.mean(errors, self.distances.own)

    def kept(self) -> "Problem":
        """Keep a small distance matrix, for more than one pass over it."""
        return self._replace(distances=self.distances.kept())


class BlockSelector(BandwidthSelector):
    """A selector that never needs the whole distance matrix."""

    fits_on = "blocks"

    @abc.abstractmethod
    def _select(self, problem: Problem) -> None:
        """Set the fitted attributes."""

    @abc.abstractmethod
    def _bandwidths(self, distances: Floats) -> Floats:
        """Return the bandwidths for a checked block."""

    def fit(
        self,
        distances: ArrayLike,
        y: DataLike,
        *,
        kernel: Kernel = epanechnikov,
    ) -> Self:
        """Select from the (n, n) distances and the responses."""
        check_kernel(kernel)
        if not isinstance(distances, DistanceRows):
            matrix = read_distances(distances, "distances", square=True)
            distances = DistanceRows.from_square(matrix)
        n = distances.n_columns
        check_several(n)
        targets, spread = centered(Response.from_any(y, n).matrix)
        with fresh_fit(self):
            self._select(Problem(distances, targets, spread, kernel))
            self._n_training, self._spread = n, spread
        return self

    def predict(self, distances: ArrayLike) -> Floats:
        """Return a bandwidth for each row of distances to the n curves."""
        return self._bandwidths(self._read_block(distances))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_n_training")

    def _read_block(self, distances: ArrayLike) -> Floats:
        check_is_fitted(self)
        block = read_distances(distances, "distances", square=False)
        if block.shape[1] != self._n_training:
            raise ValueError(
                f"distances has {block.shape[1]} columns. Pass one for each "
                f"of the {self._n_training} training curves."
            )
        return block


class GlobalSelector(BlockSelector):
    """A selector that minimises one criterion over the training curves."""

    max_samples: int | None
    random_state: Seed

    def _scored(self, problem: Problem) -> Problem:
        """Keep the rows to score; they still meet all training curves."""
        rows = sample_rows(
            len(problem.distances), self.max_samples, self.random_state
        )
        return problem._replace(distances=problem.distances.subset(rows))

    def _warn_if_still_falling(
        self,
        name: str,
        candidates: Floats | Indices,
        criterion: Floats,
        limits: tuple[float, float] = (0, np.inf),
    ) -> None:
        """Warn if the minimum is at an end that the user could extend."""
        if getattr(self, name) is None or len(candidates) < 2:
            return
        for end, way, limit in ((0, "smaller", 0), (-1, "larger", 1)):
            is_lowest = (
                criterion[end] < np.delete(criterion, end) * (1 - TIE)
            ).all()
            if is_lowest and candidates[end] != limits[limit]:
                warn(
                    f"The criterion is still falling at {candidates[end]:g}, "
                    f"the end of {name}. Add {way} candidates, or pass "
                    f"{name}=None.",
                )


class LocalSelector(BlockSelector):
    """A selector that minimises a criterion of its own at each new curve."""

    _is_absolute = False

    @abc.abstractmethod
    def _terms(self, distances: Floats) -> tuple[Floats, dict[str, Floats]]:
        """Return each row's candidates, and the terms of its criterion."""

    def criterion(
        self, distances: ArrayLike
    ) -> tuple[Floats, dict[str, Floats]]:
        """Return the candidate bandwidths and the criterion of each row.

        The criterion is a dict of the terms that add up to it, each with
        the shape of the candidates; it is infinite where one is ruled out.
        """
        return self._terms(self._read_block(distances))

    def _bandwidths(self, distances: Floats) -> Floats:
        candidates, terms = self._terms(distances)
        total = np.sum(list(terms.values()), axis=0)
        best = first_minimum(
            total**2 if self._is_absolute else total, self._spread
        )
        return candidates[np.arange(len(best)), best]
