"""Multiple imputation: other ways in which completed curves may have run."""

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
from .._numerics.missing_points import GapErrors, donor_rows
from .._numerics.normal_draws import N_DRAWS, balanced_draws
from .._typing import Data
from .completion import Completion, Gaps, Seen
from .curves import own_series
from .inputs import take_rows
from .recordings import Resampled
from .scattered import lacking

# By column of a frame, or under None for plain curves: what is added to the
# values, of shape (rows, points, coordinates).
Moves: TypeAlias = dict[Hashable, Floats]


class _CompletionError(NamedTuple):
    """The error of completing one coordinate of one curve.

    Attributes:
        label: The column of the frame, if any.
        coordinate: The number of the coordinate.
        at: The points that were completed.
        root: Its Gram matrix is the errors' covariance at those points.
        is_of_donors: Whether its rows are training curves, and so correlate
            with the rows of other coordinates and columns.
    """

    label: Hashable
    coordinate: int
    at: Indices
    root: Floats
    is_of_donors: bool


def imputations(
    data: Data, gaps: Gaps, groups: Indices
) -> Iterator[tuple[Indices, Data]]:
    """Yield blocks of incomplete rows, and `N_DRAWS` versions of each in turn.

    A version is the completed curve plus an error of completion. For visits
    the error has their conditional law. Otherwise it varies as the errors do
    when held-out training curves are given the same gap. Either way it
    depends on the curve's own points alone.

    Args:
        data: The completed curves, or a frame with some.
        gaps: Where they were observed.
        groups: The group of each training row; -1 for one not to learn from.
    """
    width = sum(each.completion.curves.data_matrix[0].size for each in gaps)
    size = row_blocks(len(data), N_DRAWS * width)[0].stop
    drawn = _draws_by_row(gaps, groups)
    while block := list(islice(drawn, size)):
        rows = np.array([row for row, _ in block])
        moves = {
            each.label: np.vstack([own[each.label] for _, own in block])
            for each in gaps
        }
        yield rows, moved(take_rows(data, rows.repeat(N_DRAWS)), moves)


def usual_moves(completions: dict[Hashable, Completion], n_rows: int) -> Moves:
    """Draw errors like those of completing the training subjects' visits."""
    errors_to_draw = []
    for label, completion in completions.items():
        # Only the coordinates' mean share is kept, which bounds that of each.
        most = len(completion.visits) * completion.unseen.mean()
        for j, model in enumerate(completion.visits):
            values = completion.curves.data_matrix[..., j]
            root = model.usual_root(values, most)
            every = np.arange(values.shape[1])
            errors_to_draw.append(
                _CompletionError(label, j, every, root, False)
            )
    in_turn = np.arange(n_rows) % N_DRAWS
    moves = _drawn(errors_to_draw, completions)
    return {label: values[in_turn] for label, values in moves.items()}


def moved(data: Data, moves: Moves) -> Data:
    """Return the curves, or the frame, with the moves added."""
    if not isinstance(data, pd.DataFrame):
        return _moved_curves(cast(FDataGrid, data), moves[None])
    columns = {label: column.array for label, column in data.items()}
    for label, values in moves.items():
        columns[label] = _moved_curves(columns[label], values)
    return pd.DataFrame(columns)


def _moved_curves(curves: FDataGrid, moves: Floats) -> FDataGrid:
    result = cast(FDataGrid, with_values(curves, curves.data_matrix + moves))
    if isinstance(curves, Resampled):
        return Resampled.of(result, own_series(result))
    return result


def _draws_by_row(gaps: Gaps, groups: Indices) -> Iterator[tuple[int, Moves]]:
    """Yield each incomplete row; those with the same points share draws."""
    alike: dict[Hashable, list[int]] = {}
    by_row = zip(*(each.seen for each in gaps), strict=True)
    for row, columns in enumerate(by_row):
        key = tuple(
            seen and tuple(points.tobytes() for points in seen)
            for seen in columns
        )
        alike.setdefault(key, []).append(row)
    completions = {each.label: each.completion for each in gaps}
    # All coordinates and columns share their donors, whose errors correlate.
    fitted = [
        model.prior.rows
        for each in gaps
        if not each.completion.visits
        for model in each.completion.gap_models
    ]
    common = reduce(np.intersect1d, fitted, np.arange(len(groups)))
    donors = donor_rows(groups, common if len(common) else fitted[0])
    columns_errors = [
        _Errors(each.label, each.completion, donors, groups[donors])
        for each in gaps
    ]
    for rows in alike.values():
        errors_to_draw = [
            error
            for each, errors in zip(gaps, columns_errors, strict=True)
            for error in errors.errors_to_draw(each.seen[rows[0]])
        ]
        if errors_to_draw:
            moves = _drawn(errors_to_draw, completions)
            yield from ((row, moves) for row in rows)


class _Errors:
    """The errors of completion in one column of curves."""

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
        self._by_coordinate: dict[int, GapErrors] = {}

    def errors_to_draw(self, seen: Seen) -> Iterator[_CompletionError]:
        """Yield those of each coordinate that a curve does not have whole."""
        grid = self._completion.curves.grid_points[0]
        for j, points in enumerate(seen or []):
            if self._completion.visits:
                root = self._completion.visits[j].root(points)
                yield _CompletionError(
                    self._label, j, np.arange(len(grid)), root, False
                )
            elif len(at := np.flatnonzero(lacking(points, grid))):
                root = self._of_donors(j)(at) / len(self._donors) ** 0.5
                yield _CompletionError(self._label, j, at, root, True)

    def _of_donors(self, j: int) -> GapErrors:
        if j not in self._by_coordinate:
            self._by_coordinate[j] = GapErrors(
                self._completion.gap_models[j],
                self._completion.curves.data_matrix[..., j],
                self._donors,
                self._groups,
            )
        return self._by_coordinate[j]


def _drawn(
    errors_to_draw: list[_CompletionError],
    completions: dict[Hashable, Completion],
) -> Moves:
    """Draw the errors of all the coordinates and columns together."""
    errors_to_draw = sorted(
        errors_to_draw, key=lambda error: not error.is_of_donors
    )
    # Each counts alike in the principal components, whatever its units.
    units = [np.linalg.norm(error.root) or 1 for error in errors_to_draw]
    roots = [
        d.root / unit for d, unit in zip(errors_to_draw, units, strict=True)
    ]
    if n_shared := sum(error.is_of_donors for error in errors_to_draw):
        roots[:n_shared] = [np.hstack(roots[:n_shared])]
    ends = np.cumsum([len(error.at) for error in errors_to_draw])
    parts = np.split(balanced_draws(block_diag(*roots)), ends[:-1], axis=1)
    moves = {
        label: np.zeros((N_DRAWS, *completion.curves.data_matrix.shape[1:]))
        for label, completion in completions.items()
    }
    for error, unit, part in zip(errors_to_draw, units, parts, strict=True):
        moves[error.label][:, error.at, error.coordinate] = unit * part
    return moves
