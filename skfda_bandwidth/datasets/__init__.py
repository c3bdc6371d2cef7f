"""Data sets that come with the package."""

from importlib.resources import files

import numpy as np
import pandas as pd
from skfda import FDataGrid
from sklearn.utils import Bunch

from .._numerics.arrays import Floats

__all__ = ["load_tecator"]
_TARGETS = ["fat", "water", "protein"]
_FEATURE = "spectrometric curves"


def load_tecator(
    *, return_X_y: bool = False, as_frame: bool = False
) -> Bunch | tuple[FDataGrid, Floats]:
    """Load 215 near-infrared spectra of meat, without a download.

    The result is that of :func:`skfda.datasets.fetch_tecator`, on an exactly
    even grid. Its ``DESCR`` holds Tecator's permission note, which asks that
    publications name the instrument and the company.

    Args:
        return_X_y: Return ``(data, target)`` rather than a Bunch.
        as_frame: Return the data and the target as DataFrames.

    Returns:
        A Bunch whose ``data`` are the spectra, and whose ``target`` has the
        percentages of fat, water and protein as columns.

    Examples:
        >>> spectra, contents = load_tecator(return_X_y=True)
        >>> spectra.data_matrix.shape, contents.shape
        ((215, 100, 1), (215, 3))
    """
    folder = files(__package__)
    with (folder / "tecator.csv").open(encoding="utf-8") as file:
        table = pd.read_csv(file)
    data: FDataGrid | pd.DataFrame = FDataGrid(
        np.array(table.drop(columns=_TARGETS), order="C"),
        np.linspace(850, 1050, 100),
        dataset_name=_FEATURE.capitalize(),
        argument_names=["Wavelength (nm)"],
        coordinate_names=["Absorbances"],
    )
    target = table[_TARGETS]
    frame = None
    if as_frame:
        data = pd.DataFrame({_FEATURE: data})
        frame = pd.concat([data, target], axis=1)
    else:
        target = np.array(target)
    if return_X_y:
        return data, target
    return Bunch(
        data=data,
        target=target,
        frame=frame,
        categories={},
        feature_names=[_FEATURE],
        target_names=list(_TARGETS),
        DESCR=(folder / "tecator.txt").read_text(encoding="utf-8"),
    )
