"""Rules that choose the bandwidth from distances and responses."""

from ._base import BandwidthSelector
from ._bootstrap import BootstrapSelector
from ._chagny_roche import ChagnyRocheSelector
from ._leave_one_out import LeaveOneOutSelector
from ._local_cv import LocalCVSelector
from ._local_neighbors import LocalKNeighborsSelector
from ._neighbors import KNeighborsSelector
from ._penalized import PenalizedSelector

__all__ = [
    "BandwidthSelector",
    "BootstrapSelector",
    "ChagnyRocheSelector",
    "KNeighborsSelector",
    "LeaveOneOutSelector",
    "LocalCVSelector",
    "LocalKNeighborsSelector",
    "PenalizedSelector",
]
