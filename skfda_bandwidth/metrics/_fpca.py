"""The distance between principal component scores."""

from .._numerics.arrays import Floats
from .._numerics.components import principal_directions
from .._typing import DataLike
from ._projection import ProjectionDistance


class FPCADistance(ProjectionDistance):
    r"""The distance between the first functional principal component scores.

    .. math::
        d(x, z)^2 = \sum_{j=1}^{q} \langle x - z, \phi_j \rangle^2

    This semimetric of :footcite:t:`ferraty+vieu_2006` suits rough or noisy
    curves. It must be fitted; the estimators of this package do that.

    Args:
        n_components: The number :math:`q`; by default 3, if the data have
            that many.

    Attributes:
        directions\_: The components, as columns in L2 coordinates.

    Examples:
        >>> X = [[0, 0, 0], [1, 1, 1], [3, 3, 3]]
        >>> FPCADistance(n_components=1).fit(X).pairwise(X)[0].round(6)
        array([0., 1., 3.])

    References:
        .. footbibliography::
    """

    uses_response = False

    def _directions(
        self, scaled: Floats, y: DataLike | None, size: int, weights: Floats
    ) -> Floats:
        return principal_directions(scaled, size)
