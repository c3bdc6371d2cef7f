"""Write a model to a zip archive, and read and verify it."""

import datetime
import errno
import functools
import hashlib
import io
import json
import os
import re
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, TypeAlias, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._estimators.base import KernelEstimator
from .._fitted_state import VERSION
from .._skfda.completer import CurveCompleter
from .._skfda.smoother import SelectorSmoother
from .._validation import check_memory, warn
from . import version_1, version_2
from .graph import Array
from .probes import TOLERANCE

File: TypeAlias = str | os.PathLike[str] | BinaryIO

_FORMAT = "skfda_bandwidth model"
_FORMAT_VERSION = 2
_READERS = {1: version_1.read, 2: version_2.read}
_MANIFEST = "manifest.json"
_MODEL = "model.json"
# A reference to an array. Within JSON's strings a quote is always escaped.
_ARRAY = re.compile(r'{\s*"array":\s*"([0-9a-f]{64})"')
# What reading a broken zip archive raises.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    NotImplementedError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)
# What building a model from unexpected content raises.
_MISFIT = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
)


def save(model: BaseEstimator, path: File) -> None:
    """Write a fitted model to a file that later releases can open.

    The file is a zip archive of JSON and plain arrays, and holds the training
    curves and responses. If writing fails, an earlier file stays whole.

    Args:
        model: A regressor or classifier of this package, a
            :class:`SelectorSmoother` or a :class:`CurveCompleter`. Your own
            functions and classes in it cannot be saved.
        path: The file's name, or a file that is open for writing bytes. A
            read-only file is not replaced. Another keeps its permissions and
            its group.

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
    _check_is_binary(path)
    members = _members(model)
    check_memory(
        sum(map(len, members.values())) // 8,
        "The model is too large to be loaded again: its file",
        "Fit it on fewer curves or points",
    )
    # A file that would not open must not replace one.
    version_2.check_is_readable(
        json.loads(members[_MODEL]), _array_reader(members)
    )
    if isinstance(path, str | os.PathLike):
        _replace(Path(path), functools.partial(_write_zip, members))
    else:
        _write_zip(members, path)


def load(path: File) -> BaseEstimator:
    """Read a model that :func:`save` wrote, in this or an earlier release.

    It runs no code from the file. It verifies the checksums, and that a few
    stored curves get their stored predictions and intervals. If they do not,
    a warning says by how much they have moved.

    Args:
        path: The file's name, or a file that is open for reading bytes.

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
    _check_is_binary(path)
    if isinstance(path, str | os.PathLike):
        name = os.fspath(path)
        with open(path, "rb") as file:
            version, members = _verified_members(file, name)
    else:
        name = str(getattr(path, "name", "The file"))
        version, members = _verified_members(io.BytesIO(path.read()), name)
    try:
        content = json.loads(members[_MODEL])
        model, changes = _READERS[version](content, _array_reader(members))
    except _MISFIT as error:
        raise ValueError(
            f"{name} is whole, but this release cannot build its model "
            f"({error!r}). Open it with the release that its manifest names "
            "as written_by, and report this."
        ) from error
    if moves := {k: v for k, v in changes.items() if not v <= TOLERANCE}:
        sizes = ", ".join(f"{k} by up to {v:.2g}" for k, v in moves.items())
        warn(
            f"The model in {name} does not answer its check curves quite as "
            f"it did when it was saved. They have moved: {sizes}, in units "
            "of their usual spread. Validate it on curves with known values, "
            "and then save it again."
        )
    return model


def _check_is_binary(path: File) -> None:
    if isinstance(path, io.TextIOBase):
        raise TypeError(
            "The file is open for text. Open it with the mode 'wb' or 'rb'."
        )


def _members(model: BaseEstimator) -> dict[str, bytes]:
    """Return the members of a model's archive, by name."""
    arrays: dict[str, bytes] = {}

    def store(array: Array) -> str:
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        name = _digest(data := buffer.getvalue())  # So copies are stored once.
        arrays[f"arrays/{name}.npy"] = data
        return name

    text = json.dumps(version_2.write(model, store), allow_nan=False).encode()
    now = datetime.datetime.now(datetime.timezone.utc)
    manifest = {
        "format": _FORMAT,
        "version": _FORMAT_VERSION,
        "written_by": VERSION,
        "written_at": now.isoformat(timespec="seconds"),
        "adapted": hasattr(model, "standards_"),
        "sha256": _digest(text),
    }
    return {_MANIFEST: json.dumps(manifest).encode(), _MODEL: text, **arrays}


def _write_zip(members: dict[str, bytes], file: BinaryIO) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            # Measured numbers hardly shrink, and would take long.
            method = zipfile.ZIP_DEFLATED if name == _MODEL else None
            archive.writestr(name, data, method)


def _replace(path: Path, write: Callable[[BinaryIO], None]) -> None:
    """Write a draft beside the file, and then put it in the file's place."""
    target = path.resolve()
    draft = target.with_name(f".{target.name[:100]}.{uuid.uuid4().hex[:8]}")
    try:
        if target.exists():
            _check_is_replaceable(target)
        with draft.open("xb") as file:
            if (
                target.exists()
            ):  # The training data may have been kept private.
                if (group := target.stat().st_gid) != draft.stat().st_gid:
                    shutil.chown(draft, group=group)
                shutil.copymode(target, draft)
            write(file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        cause = error.strerror or str(error)
        raise OSError(error.errno, cause, os.fspath(path)) from None
    finally:
        if draft.exists():
            draft.unlink()


def _check_is_replaceable(path: Path) -> None:
    if not path.is_file():
        code = errno.EISDIR if path.is_dir() else errno.EINVAL
        raise OSError(code, "Not a regular file")
    # The superuser has access to any file, but still means a read-only one.
    if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise OSError(errno.EACCES, "The file is read-only")


def _verified_members(
    file: BinaryIO, name: str
) -> tuple[int, dict[str, bytes]]:
    """Return the format version, and the members once their checksums hold."""
    try:
        archive = zipfile.ZipFile(file)
    except _DAMAGE as error:
        raise ValueError(
            f"{name} is cut off, or no zip archive. Copy it again; a "
            "pickle opens only with the version that made it."
        ) from error
    check_memory(
        sum(member.file_size for member in archive.infolist()) // 8,
        f"{name} is too large: unpacked, it",
        "Check that it is a model",
    )
    if _MANIFEST not in archive.namelist():
        raise ValueError(
            f"{name} is a zip archive, but no saved model. "
            "Pass a file that save wrote."
        )
    try:
        manifest = json.loads(archive.read(_MANIFEST))
        if (version := manifest["version"]) <= _FORMAT_VERSION:
            text = _verified(archive, _MODEL, manifest["sha256"])
            members = {_MODEL: text}
            for digest in set(_ARRAY.findall(text.decode())):
                member = f"arrays/{digest}.npy"
                members[member] = _verified(archive, member, digest)
            return version, members
    except _DAMAGE as error:
        raise ValueError(
            f"{name} was altered or damaged after it was saved ({error}). "
            "Use an untouched copy."
        ) from error
    raise ValueError(
        f"{name} has the newer format version {version}, and this release "
        f"reads up to {_FORMAT_VERSION}. Upgrade skfda_bandwidth."
    )


def _verified(archive: zipfile.ZipFile, member: str, digest: str) -> bytes:
    if _digest(data := archive.read(member)) != digest:
        raise ValueError(f"{member} does not match its checksum")
    return data


def _array_reader(members: dict[str, bytes]) -> Callable[[str], Array]:
    """Return a function that reads a stored array, given its SHA-256 digest.

    `members` maps the names of the files in the zip archive to their bytes.
    Each array is read once, so equal digests give the same object.
    """

    @functools.cache
    def fetch(digest: str) -> Array:
        data = io.BytesIO(members[f"arrays/{digest}.npy"])
        return cast(Array, np.lib.format.read_array(data, allow_pickle=False))

    return fetch


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
