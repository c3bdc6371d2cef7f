"""Write a model to a zip archive, and read and verify it."""

import functools
import hashlib
import io
import json
import os
import shutil
import uuid
import zipfile
import zlib
from pathlib import Path
from typing import cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._data.inputs import take_rows
from .._estimators.base import KernelEstimator
from .._fdata.curves import on_grid
from .._numerics.arrays import Floats, sample_rows
from .._numerics.workers import SERIAL
from .._skfda.completer import CurveCompleter
from .._skfda.smoother import SelectorSmoother
from .._storage import VERSION
from .._typing import Data
from .._validation import check_memory
from .graph import Array, Decoder, Encoder
from .model_kinds import CONSTANTS, KINDS

_FORMAT, _FORMAT_VERSION = "skfda_bandwidth model", 1
_MANIFEST, _MODEL = "manifest.json", "model.json"
_CHECK_CURVES = 5
# Of the size of the predictions: far above what another machine's rounding
# does, and far below any error of a model.
_TOLERANCE = 1e-6
# What a file that is not as it was written makes a reader or a builder raise.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that later releases can open.

    The file is a zip archive of JSON and plain arrays, and holds the training
    curves and responses. If writing fails, an earlier file stays whole.

    Args:
        model: A regressor or classifier of this package, a
            :class:`SelectorSmoother` or a :class:`CurveCompleter`. Your own
            functions and classes in it cannot be saved.
        path: The file.

    Examples:
        >>> import tempfile
        >>> from skfda_bandwidth import NadarayaWatsonRegressor
        >>> model = NadarayaWatsonRegressor().fit([[0, 0], [1, 1]], [10, 20])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     save(model, f"{folder}/model.zip")
        ...     load(f"{folder}/model.zip").predict([[1, 1]])
        array([20.])
    """
    if not isinstance(
        model, KernelEstimator | SelectorSmoother | CurveCompleter
    ):
        raise TypeError(
            f"A {type(model).__name__} cannot be saved. Pass a regressor, "
            "classifier, SelectorSmoother or CurveCompleter of this package, "
            "taken out of any pipeline or grid search. scikit-fda's own "
            "estimators, and a BandwidthSearch of them, can only be pickled."
        )
    check_is_fitted(model)
    members: dict[str, bytes] = {}

    def store(array: Array) -> str:
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        name = _digest(data := buffer.getvalue())  # So copies are stored once.
        members[f"arrays/{name}.npy"] = data
        return name

    encode, curves = Encoder(KINDS, CONSTANTS, store), _check_curves(model)
    content = {
        "model": encode(model),
        "check_curves": encode(curves),
        "check_values": encode(_values(model, curves)),
        "objects": encode.objects,
    }
    text = json.dumps(content, allow_nan=False).encode()
    manifest = {
        "format": _FORMAT,
        "version": _FORMAT_VERSION,
        "written_by": VERSION,
        "sha256": _digest(text),
    }
    _write(
        Path(path),
        {_MANIFEST: json.dumps(manifest).encode(), _MODEL: text} | members,
    )


def load(path: str | os.PathLike[str]) -> BaseEstimator:
    """Read a model that :func:`save` wrote, in this or an earlier release.

    It runs no code from the file, and selects nothing anew. It verifies the
    checksums, and that a few stored curves get their stored predictions.

    Raises:
        ValueError: If the file is cut off, altered, too large or newer.

    Examples:
        >>> import tempfile
        >>> from skfda_bandwidth import NadarayaWatsonClassifier
        >>> model = NadarayaWatsonClassifier().fit([[0], [1]], ["low", "high"])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     save(model, f"{folder}/model.zip")
        ...     load(f"{folder}/model.zip").classes_.tolist()
        ['high', 'low']
    """
    with open(path, "rb") as file:
        try:
            archive = zipfile.ZipFile(file)
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is cut off, or no zip archive. Copy it again; a "
                "pickle opens only with the version that made it."
            ) from error
        size = sum(member.file_size for member in archive.infolist())
        check_memory(
            size // 8,
            f"{path} is too large: unpacked, it",
            "Check that it is a model",
        )
        if _MANIFEST not in archive.namelist():
            raise ValueError(
                f"{path} is a zip archive, but no saved model. "
                "Pass a file that save wrote."
            )
        try:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["version"] <= _FORMAT_VERSION:
                return _read(archive, manifest["sha256"])
        except (*_DAMAGE, OSError) as error:
            raise ValueError(
                f"{path} was altered or damaged after it was saved ({error}). "
                "Use an untouched copy."
            ) from error
    raise ValueError(
        f"{path} has the newer format version {manifest['version']}, and this "
        f"release reads up to {_FORMAT_VERSION}. Upgrade skfda_bandwidth."
    )


def _write(path: Path, members: dict[str, bytes]) -> None:
    path = path.resolve()
    draft = path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex[:8]}")
    try:
        with draft.open("xb") as file:
            if path.exists():  # The training data may have been kept private.
                shutil.copymode(path, draft)
            with zipfile.ZipFile(file, "w") as archive:
                for name, data in members.items():
                    # Measured numbers hardly shrink, and would take long.
                    method = zipfile.ZIP_DEFLATED if name == _MODEL else None
                    archive.writestr(name, data, method)
            file.flush()
            os.fsync(file.fileno())
        load(draft)  # A file that would not open must not replace one.
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _read(archive: zipfile.ZipFile, digest: str) -> BaseEstimator:
    def verified(name: str, digest: str) -> bytes:
        if _digest(data := archive.read(name)) != digest:
            raise ValueError(f"{name} does not match its checksum")
        return data

    @functools.cache
    def fetch(name: str) -> Array:
        data = io.BytesIO(verified(f"arrays/{name}.npy", name))
        return cast(Array, np.lib.format.read_array(data, allow_pickle=False))

    content = json.loads(verified(_MODEL, digest))
    decode = Decoder(KINDS, CONSTANTS, fetch)
    for entry in content["objects"]:
        decode.add(**entry)
    model = decode(content["model"])
    expected = cast(Floats, decode(content["check_values"]))
    found = _values(model, cast(Data, decode(content["check_curves"])))
    if not (
        np.abs(found - expected) <= _TOLERANCE * np.abs(expected).max()
    ).all():
        raise ValueError("its check curves no longer get their predictions")
    return model


def _check_curves(model: BaseEstimator) -> Data:
    if not isinstance(model, KernelEstimator):
        return cast(Data, model._form.like)
    data = model._source.data
    return take_rows(data, sample_rows(len(data), _CHECK_CURVES))


def _values(model: BaseEstimator, curves: Data) -> Floats:
    if not isinstance(model, KernelEstimator):
        return on_grid(model.transform(curves)).data_matrix
    return np.hstack(
        [fit.assess(curves, SERIAL.muted).values for fit in model._fits]
    )


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
