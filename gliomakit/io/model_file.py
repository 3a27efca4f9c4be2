"""The one model file format: a zip of `model.json` and `.npy` arrays. Nothing in it is ever run."""

import hashlib
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

import gliomakit
from gliomakit.core.errors import InputError
from gliomakit.core.stamp import Stamp

FORMAT = "gliomakit-model"
FORMAT_VERSION = 1
MOST_BYTES = 500_000_000  # unpacked

_MAY_BE_INFINITE = ("spread",)  # that of a feature which did not vary in training
_MISFIT = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)
_UNREADABLE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError)


@dataclass(frozen=True, eq=False)
class ModelFile:
    """`kind` is the job that the model does. `settings` are JSON. Nothing here may name a patient."""

    kind: str
    stamp: Stamp
    settings: dict[str, Any]
    arrays: dict[str, np.ndarray]


def write_model(model: ModelFile, path: Path) -> None:
    """The same model always gives the same bytes."""
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": gliomakit.__version__,
        "kind": model.kind,
        "stamp": asdict(model.stamp),
        "settings": model.settings,
        "sha256": _checksum(model),
    }
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header, indent=2, allow_nan=False))
        for name, array in model.arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w") as file:
                np.lib.format.write_array(file, np.asarray(array), allow_pickle=False)


@contextmanager
def opened_model(path: Path, kind: str) -> Iterator[ModelFile]:
    """For building a model from its file: a setting or an array that does not fit is blamed on the file."""
    with _blaming(path, _MISFIT):
        yield read_model(path, kind)


def read_model(path: Path, kind: str) -> ModelFile:
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Give the model file that training wrote.")
    with path.open("rb") as file, _blaming(path, _MISFIT + _UNREADABLE), zipfile.ZipFile(file) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
            raise InputError(f"{path} unpacks to more than the limit of {MOST_BYTES // 10**6} MB.")
        header = json.loads(archive.read("model.json"))
        _check_header(path, header, kind)
        entries = {name: archive.read(name) for name in archive.namelist()}  # in full, so that the zip's CRC counts
        arrays = {
            name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
            for name, content in entries.items()
            if name.endswith(".npy")
        }
        model = ModelFile(kind, Stamp(**header["stamp"]), header["settings"], arrays)
        _check_content(model, header.get("sha256"))
        return model


@contextmanager
def _blaming(path: Path, errors: tuple[type[Exception], ...]) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except errors as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) and " " not in str(error) else error
        raise InputError(
            f"{path} is damaged or is no GliomaKit model ({reason}). Copy it again, or train it anew. "
            "Upgrade GliomaKit if a later version wrote it."
        ) from error


def _check_header(path: Path, header: dict[str, Any], kind: str) -> None:
    if header["format"] != FORMAT:
        raise ValueError("its format has another name")
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has model format {header['format_version']}, newer than the {FORMAT_VERSION} that this "
            "GliomaKit reads. Upgrade GliomaKit."
        )
    if header["kind"] != kind:
        raise InputError(f"{path} is a {header['kind']} model, but this job needs a {kind} model.")


def _check_content(model: ModelFile, checksum: str | None) -> None:
    """The earliest files of format 1 have no checksum."""
    stamp = model.stamp
    figures = (stamp.auc, stamp.auc_low, stamp.auc_high)
    if not (all(0 <= auc <= 1 for auc in figures) and stamp.patients > 0 and isinstance(stamp.demonstration, bool)):
        raise ValueError("its validation figures are impossible")
    for name, array in model.arrays.items():
        if array.dtype.kind == "f" and not (np.isfinite(array) | (array > 0) & (name in _MAY_BE_INFINITE)).all():
            raise ValueError(f"its array {name!r} is not finite")
    if checksum not in (None, _checksum(model)):
        raise ValueError("its settings or arrays are not those that training wrote")


def _checksum(model: ModelFile) -> str:
    """A zip notices a changed entry, but not one that is lost."""
    digest = hashlib.sha256(json.dumps(model.settings, sort_keys=True).encode())
    for name in sorted(model.arrays):
        array = np.asarray(model.arrays[name])
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
