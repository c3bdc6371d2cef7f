"""Multiple imputation: plausible versions of curves that were completed.

A completed curve is one whose missing points were filled in. Adding random
errors of completion to it shows how much a prediction depends on what was not
observed. The errors are normal, with a covariance from one of two sources.

For sparse curves, with a few observations ("visits") each, it is the
conditional covariance given the visits. For dense curves it is that of the
errors on "donors": training curves that are held out and completed with the
same points missing. See "Completing curves" in docs/methods.md.
"""

from collections.abc import Hashable, Iterator
from functools import reduce
from itertools import islice
from typing import NamedTuple, TypeAlias, cast

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from skfda import FDataGrid

from .._fdata.curves import with_values
from .._numerics.arrays import Floats, Indices, row_blocks
from .._numerics.missing_points import CompletionErrors, donor_rows
from .._numerics.normal_draws import N_DRAWS, balanced_draws
from .._typing import Data
from .completion import Completion, CompletionRecords, Seen
from .curves import own_series
from .inputs import take_rows
from .recordings import Resampled
from .scattered import lacking

# The errors to add to curves, each array of shape (rows, points, coordinates).
# The key is the label of a frame's column, or None for plain curves.
Moves: TypeAlias = dict[Hashable, Floats]


class _CompletionError(NamedTuple):
    """The distribution of the error in one coordinate of a completed curve.

    Attributes:
        label: The column of the frame, if any.
        coordinate: The index of the coordinate.
        at: The indices of the grid points that were completed.
        root: Of shape (any, len(at)). ``root.T @ root`` is the covariance of
            the errors at those points.
        is_of_donors: Whether `root` has a row for each donor. Its rows then
            pair with those of other coordinates and columns, which gives the
            covariance between them.
    """

    label: Hashable
    coordinate: int
    at: Indices
    root: Floats
    is_of_donors: bool


def imputations(
    data: Data, gaps: CompletionRecords, groups: Indices
) -> Iterator[tuple[Indices, Data]]:
    """Yield blocks of incomplete rows, with `N_DRAWS` imputations of each.

    An imputation is the completed curve plus a drawn error of completion. The
    error depends only on the points at which the curve was observed.

    Args:
        data: The completed curves, or a frame with some.
        gaps: Where they were observed.
        groups: The group of each training row; -1 for one not to learn from.

    Yields:
        The indices of some rows, and data with `N_DRAWS` consecutive rows for
        each of them.
    """
    width = sum(each.completion.curves.data_matrix[0].size for each in gaps)
    block_size = row_blocks(len(data), N_DRAWS * width)[0].stop
    drawn = _draws_by_row(gaps, groups)
    while block := list(islice(drawn, block_size)):
        rows = np.array([row for row, _ in block])
        moves = {
            each.label: np.vstack([draws[each.label] for _, draws in block])
            for each in gaps
        }
        yield rows, moved(take_rows(data, rows.repeat(N_DRAWS)), moves)


def usual_moves(completions: dict[Hashable, Completion], n_rows: int) -> Moves:
    """Draw `n_rows` errors of completion, as of an average training curve.

    The `N_DRAWS` draws are repeated as often as needed. Only sparse curves
    have such errors: columns of dense curves get 0.
    """
    errors_to_draw = []
    for label, completion in completions.items():
        # The unobserved share of variance is stored only as a mean over the
        # coordinates. Their sum is an upper bound for any one of them.
        most_unseen = len(completion.visits) * completion.unseen.mean()
        for j, model in enumerate(completion.visits):
            values = completion.curves.data_matrix[..., j]
            root = model.usual_root(values, most_unseen)
            all_points = np.arange(values.shape[1])
            errors_to_draw.append(
                _CompletionError(label, j, all_points, root, False)
            )
    in_turn = np.arange(n_rows) % N_DRAWS
    moves = _draw_jointly(errors_to_draw, completions)
    return {label: values[in_turn] for label, values in moves.items()}


def moved(data: Data, moves: Moves) -> Data:
    """Return the curves, or the frame, with the errors in `moves` added."""
    if not isinstance(data, pd.DataFrame):
        return _moved_curves(cast(FDataGrid, data), moves[None])
    columns = {label: column.array for label, column in data.items()}
    for label, values in moves.items():
        columns[label] = _moved_curves(columns[label], values)
    return pd.DataFrame(columns)


def _moved_curves(curves: FDataGrid, moves: Floats) -> FDataGrid:
    """Add errors of shape (curves, points, coordinates) to the curves."""
    result = cast(FDataGrid, with_values(curves, curves.data_matrix + moves))
    if isinstance(curves, Resampled):
        return Resampled.of(result, own_series(result))
    return result


def _draws_by_row(
    gaps: CompletionRecords, groups: Indices
) -> Iterator[tuple[int, Moves]]:
    """Yield the index of each incomplete row, and its `N_DRAWS` errors.

    `groups` holds the group of each training row; a donor is held out with its
    whole group.
    """
    # Rows that were observed at the same points share their draws.
    rows_by_pattern: dict[Hashable, list[int]] = {}
    by_row = zip(*(each.seen for each in gaps), strict=True)
    for row, columns in enumerate(by_row):
        key = tuple(
            seen and tuple(points.tobytes() for points in seen)
            for seen in columns
        )
        rows_by_pattern.setdefault(key, []).append(row)
    completions = {each.label: each.completion for each in gaps}

    # Use the same donors for all coordinates and columns, so that the
    # correlation between their errors is kept.
    fitted_rows = [
        model.prior.rows
        for each in gaps
        if not each.completion.visits
        for model in each.completion.gap_models
    ]
    common = reduce(np.intersect1d, fitted_rows, np.arange(len(groups)))
    donors = donor_rows(groups, common if len(common) else fitted_rows[0])
    errors_by_column = [
        _ColumnErrors(each.label, each.completion, donors, groups[donors])
        for each in gaps
    ]

    # Draw once for each pattern of observed points.
    for rows in rows_by_pattern.values():
        errors_to_draw = [
            error
            for each, errors in zip(gaps, errors_by_column, strict=True)
            for error in errors.errors_to_draw(each.seen[rows[0]])
        ]
        if errors_to_draw:
            moves = _draw_jointly(errors_to_draw, completions)
            yield from ((row, moves) for row in rows)


class _ColumnErrors:
    """The errors of completion in one column of curves.

    Args:
        label: The column of the frame, if any.
        completion: The model that completes its curves.
        donors: The indices of the training curves on which errors are
            measured.
        groups: The group of each donor.
    """

    def __init__(
        self,
        label: Hashable,
        completion: Completion,
        donors: Indices,
        groups: Indices,
    ) -> None:
        self._label = label
        self._completion = completion
        self._donors = donors
        self._groups = groups
        self._by_coordinate: dict[int, CompletionErrors] = {}

    def errors_to_draw(self, seen: Seen) -> Iterator[_CompletionError]:
        """Yield the error distribution of each incomplete coordinate.

        `seen` holds one curve's observed points for each coordinate, or is
        None if the curve is whole.
        """
        grid = self._completion.curves.grid_points[0]
        for j, points in enumerate(seen or []):
            if self._completion.visits:
                root = self._completion.visits[j].root(points)
                yield _CompletionError(
                    self._label, j, np.arange(len(grid)), root, False
                )
            elif len(at := np.flatnonzero(lacking(points, grid))):
                root = self._donor_errors(j)(at) / len(self._donors) ** 0.5
                yield _CompletionError(self._label, j, at, root, True)

    def _donor_errors(self, j: int) -> CompletionErrors:
        """Return the cached source of the donors' errors in coordinate j."""
        if j not in self._by_coordinate:
            self._by_coordinate[j] = CompletionErrors(
                self._completion.gap_models[j],
                self._completion.curves.data_matrix[..., j],
                self._donors,
                self._groups,
            )
        return self._by_coordinate[j]


def _draw_jointly(
    errors_to_draw: list[_CompletionError],
    completions: dict[Hashable, Completion],
) -> Moves:
    """Draw the errors of all the coordinates and columns together.

    Each array of the result has shape (N_DRAWS, points, coordinates), and is 0
    where nothing was completed.
    """
    errors_to_draw = sorted(
        errors_to_draw, key=lambda error: not error.is_of_donors
    )
    # Scale each root to unit norm, so that its units do not decide its part in
    # the principal components that the draws match.
    units = [np.linalg.norm(error.root) or 1 for error in errors_to_draw]
    roots = [
        error.root / unit
        for error, unit in zip(errors_to_draw, units, strict=True)
    ]

    # The donors' roots, sorted first, share their rows and so are correlated.
    # Every other root is an independent block.
    if n_shared := sum(error.is_of_donors for error in errors_to_draw):
        roots[:n_shared] = [np.hstack(roots[:n_shared])]
    draws = balanced_draws(block_diag(*roots))

    # Split the draws by coordinate, and restore the units.
    ends = np.cumsum([len(error.at) for error in errors_to_draw])
    parts = np.split(draws, ends[:-1], axis=1)
    moves = {
        label: np.zeros((N_DRAWS, *completion.curves.data_matrix.shape[1:]))
        for label, completion in completions.items()
    }
    for error, unit, part in zip(errors_to_draw, units, parts, strict=True):
        moves[error.label][:, error.at, error.coordinate] = unit * part
    return moves
