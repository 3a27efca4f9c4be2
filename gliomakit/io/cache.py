"""Per-patient work, kept in a visible folder beside the output so that a second run redoes only what changed."""

import hashlib
import os
import re
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import nibabel
import numpy as np
import scipy
import SimpleITK
import skimage

import gliomakit
from gliomakit.core.errors import InputError
from gliomakit.io.cases import CaseFiles
from gliomakit.io.images import read_image
from gliomakit.io.output import staged_output
from gliomakit.io.weights import find_site_weights

CACHE_FOLDER = "gliomakit-cache"


class Cache:
    """A folder of results in `beside`. Where that is None or lies in the cohort, it is a temporary one."""

    def __init__(self, beside: Path | None, cases: Iterable[CaseFiles]) -> None:
        patients = {case.folder.absolute().parent if "/" in case.name else case.folder.absolute() for case in cases}
        cohorts = patients if len(patients) == 1 else {patient.parent for patient in patients}
        if beside and not any(beside.resolve().is_relative_to(cohort.resolve()) for cohort in cohorts):
            self.folder = beside / CACHE_FOLDER
        else:
            self.folder = Path(tempfile.mkdtemp(prefix=f"{CACHE_FOLDER}-"))
            weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def entry(self, name: str, key: str) -> "Stored":
        readable = re.sub(r"\W+", "-", name)[:60]
        return Stored(self, f"{readable}-{key}.npz")


class Stored(Mapping[str, np.ndarray]):
    """One result's arrays. Each is read when it is asked for, so that a cohort's results need no memory."""

    def __init__(self, cache: Cache, name: str) -> None:
        self._cache = cache  # a temporary folder lasts as long as any of its results
        self.path = cache.folder / name

    def __getitem__(self, name: str) -> np.ndarray:
        with np.load(self.path) as arrays:
            return np.asarray(arrays[name])

    def __iter__(self) -> Iterator[str]:
        with np.load(self.path) as arrays:
            return iter(arrays.files)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def is_whole(self) -> bool:
        try:
            with zipfile.ZipFile(self.path) as archive:
                return archive.testzip() is None
        except (FileNotFoundError, EOFError, zipfile.BadZipFile):
            return False

    def store(self, arrays: dict[str, np.ndarray]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with staged_output(self.path.parent, [self.path.name], overwrite=True) as staging:
            np.savez(staging / self.path.name, allow_pickle=False, **arrays)


def fingerprint(folders: Iterable[Path]) -> str:
    """Changes with the name or content of any file in the folders, and with the code and weights that read them."""
    files, versions = _files_in(folders), [library.__version__ for library in (nibabel, np, scipy, SimpleITK, skimage)]
    content_digest = digest_of([*files, *find_site_weights().values()])
    return f"{_code_digest()} {versions} {[path.name for path in files]} {content_digest}"


def last_changes(folders: Iterable[Path]) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in _files_in(folders)}


def digest_of(paths: Iterable[Path]) -> str:
    """A fingerprint of the files' content."""
    digest = hashlib.sha256()
    for path in paths:
        if not os.access(path, os.R_OK):  # its reader will say so; the other files and patients go on
            continue
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
        if path.suffix.lower() in (".nhdr", ".mhd"):  # their voxels are in another file, which may lie anywhere
            with suppress(InputError):
                digest.update(read_image(path)[0].array.tobytes())
    return digest.hexdigest()


def _files_in(folders: Iterable[Path]) -> list[Path]:
    return [path for folder in folders for path in sorted(folder.iterdir()) if path.is_file() and path.name[0] != "."]


@cache
def _code_digest() -> str:
    paths = Path(gliomakit.__file__).parent.rglob("*")
    return digest_of(sorted(path for path in paths if path.suffix in (".py", ".onnx")))
