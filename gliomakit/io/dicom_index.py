"""Which files under a folder make up each DICOM series. The list stays on disk: an archive has millions of files."""

import os
import sqlite3
import struct
import sys
import threading
import warnings
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import read_partial
from pydicom.tag import Tag

from gliomakit.core.errors import InputError
from gliomakit.core.progress import Progress, core_count
from gliomakit.io.cache import CACHE_FOLDER

MOST_FILES = 2_000_000
DAMAGED = (
    BytesLengthException,
    EOFError,
    InvalidDicomError,
    LookupError,
    NotImplementedError,
    ValueError,
    struct.error,
)

_SERIES_KEY = ("SeriesInstanceUID", "PatientID", "PatientName", "PatientBirthDate", "StudyInstanceUID", "SeriesNumber")
_SCANNED: list[int] = [Tag(keyword) for keyword in (*_SERIES_KEY, "SOPInstanceUID", "ImagePositionPatient")]
_LAST_SCANNED = int(max(_SCANNED))
_BATCH = 200
_WORTH_PROCESSES = 6000  # files; fewer are read in the time that processes take to start

Scanned = tuple[str, tuple[bytes, ...] | Exception | None]


class FileIndex:
    """`series` are numbers to ask `files` for. `skipped` has a line about each thing that is left out."""

    def __init__(self, folder: Path, progress: Progress) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give the folder that holds the DICOM files, unpacked.")
        if (total := sum(1 for _ in islice(_paths(folder), MOST_FILES + 1))) > MOST_FILES:
            raise InputError(f"{folder} holds more than {MOST_FILES:,} files. Import it in parts.")
        self._lock, self._table = threading.Lock(), sqlite3.connect("", check_same_thread=False)  # a temporary file
        weakref.finalize(self, self._table.close)
        self._table.execute("CREATE TABLE files (series, uid, position, path, UNIQUE (series, uid, position))")
        self.skipped: list[str] = []
        numbers: dict[tuple[bytes, ...], int] = {}
        ignored = Counter[str]()
        for done, (path, values) in enumerate(_scanned(_paths(folder), total)):
            progress(min(done / total, 1), "Reading DICOM headers")
            if isinstance(values, Exception):
                self.skipped.append(f"{path} cannot be read ({values}). Copy it again.")
            elif values is None or not values[0]:
                zipped = path.lower().endswith(".zip")
                ignored["zip archives, which must be unpacked" if zipped else "not DICOM images"] += 1
            else:
                row = (numbers.setdefault(values[:-2], len(numbers)), values[-2] or None, values[-1], os.fsencode(path))
                if not self._table.execute("INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?)", row).rowcount:
                    ignored["copies of other files"] += 1
        self.skipped += [f"Files that are {reason}: {count}." for reason, count in ignored.items()]
        self.series = range(len(numbers))

    def files(self, series: int) -> dict[Path, bytes]:
        """Each file with its slice's position as written, in the order of their names."""
        with self._lock:
            rows = self._table.execute("SELECT path, position FROM files WHERE series = ? ORDER BY rowid", [series])
            return {Path(os.fsdecode(path)): position for path, position in rows}


def _paths(folder: Path) -> Iterator[str]:
    visited = set()
    for place, folders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(place))
        theirs = (name for name in folders if not name.startswith((CACHE_FOLDER, ".gliomakit-")))
        folders[:] = sorted(name for name in theirs if os.path.realpath(Path(place, name)) not in visited)
        yield from (f"{place}{os.sep}{name}" for name in sorted(names))


def _scanned(paths: Iterator[str], total: int) -> Iterator[Scanned]:
    """pydicom holds Python's lock, so only processes read headers side by side. Inside Slicer they can hang."""
    batches = iter(lambda: list(islice(paths, _BATCH)), [])
    results: Iterable[list[Scanned]] = map(_scan_all, batches)
    if total > _WORTH_PROCESSES and "slicer" not in sys.modules:
        from joblib import Parallel, delayed

        workers = Parallel(
            min(core_count(), 2 * total // _WORTH_PROCESSES), return_as="generator", idle_worker_timeout=5
        )
        results = workers(map(delayed(_scan_all), batches))
    return (result for batch in results for result in batch)


def _scan_all(paths: list[str]) -> list[Scanned]:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # pydicom's, on vendors' tags
        return [(path, _scan(Path(path))) for path in paths]


def _scan(path: Path) -> tuple[bytes, ...] | Exception | None:
    """The undecoded values of the scanned tags, or None for a file that is not DICOM."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            start = file.read(132)
            if start[128:] != b"DICM" and not start.startswith(b"\x08\x00"):  # old archives leave the preamble out
                return None
            file.seek(0)
            header = read_partial(file, lambda tag, *_: int(tag) > _LAST_SCANNED, force=True, specific_tags=_SCANNED)
        elements = (header.get_item(tag, keep_deferred=True) for tag in _SCANNED)
        return tuple((element.value or b"").strip(b" \0") if element else b"" for element in elements)
    except (*DAMAGED, OSError) as error:
        return ValueError(str(error))
