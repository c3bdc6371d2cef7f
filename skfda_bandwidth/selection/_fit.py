"""The fit whose held-out errors a selector minimises."""

from dataclasses import dataclass

from .._numerics.arrays import Floats, Indices
from ._kernels import Kernel, kernel_reach
from ._windows import WindowMeans, neighbor_radii, window_means


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalFit:
    """The fit that selectors score; by default, Nadaraya-Watson's.

    Attributes:
        best_count: Along a grid, the best single number of neighbours.
        noise: Along a grid, the noise variance if Stein's estimate is to
            replace the leave-one-out error.
    """

    best_count: int | None = None
    noise: float | None = None

    def reach(self, kernel: Kernel) -> float:
        """Return the radius of a window, in bandwidths."""
        return kernel_reach(kernel)

    def radii(self, block: Floats, counts: Indices) -> Floats:
        """Return the radii of the windows that hold these many neighbours."""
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
        """Return the fits at the training rows `own`, by bandwidth."""
        return window_means(block, y, bandwidths, kernel, weights)
