"""The fit whose held-out errors a selector minimises."""

from dataclasses import dataclass

from .._numerics.arrays import Floats, Indices
from ._kernels import Kernel, kernel_reach
from ._windows import WindowMeans, neighbor_radii, window_means


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalFit:
    """The fit that selectors score; by default, Nadaraya-Watson's.

    The attributes are set only when smoothing along a grid, where the grid
    points take the place of the training curves.

    Attributes:
        best_count: The number of neighbours with the least error over the
            whole grid, or 1 if the values have fine detail in places.
        noise: The noise variance, if Stein's unbiased risk estimate is to
            replace the leave-one-out error.
    """

    best_count: int | None = None
    noise: float | None = None

    def reach(self, kernel: Kernel) -> float:
        """Return the radius of a window, in bandwidths."""
        return kernel_reach(kernel)

    def radii(self, block: Floats, counts: Indices) -> Floats:
        """Return the radii of the windows that hold `counts` neighbours.

        `block` has shape (rows, n), and the result (rows, len(counts)).
        """
        return neighbor_radii(block, counts)

    def means(
        self,
        block: Floats,
        own: Indices,
        y: Floats,
        bandwidths: Floats,
        kernel: Kernel,
        weights: Floats,
    ) -> WindowMeans:
        """Return the held-out fits at some training curves, by bandwidth.

        Args:
            block: Their distances to all training curves, of shape (rows, n);
                infinite for a curve that is left out.
            own: Their indices among the training curves, of shape (rows,).
            y: The responses, of shape (n, q).
            bandwidths: Ascending, of shape (candidates,) or
                (rows, candidates).
            kernel: The kernel.
            weights: How much each training curve counts, of shape (n,).
        """
        return window_means(block, y, bandwidths, kernel, weights)
