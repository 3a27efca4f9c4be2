"""The MR studies and series under a folder, told apart by their headers alone: file and folder names mean nothing."""

import hashlib
import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import pydicom
from pydicom import Dataset

from gliomakit.core.case import Origin
from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress
from gliomakit.io.dicom_index import DAMAGED, FileIndex

SYNTHETIC_MODEL = "GliomaKit phantom"


@dataclass(frozen=True, eq=False)
class DicomSeries:
    """`files` maps each file to its slice's position as written; `header` is that of the first."""

    files: dict[Path, bytes]
    header: Dataset

    def text(self, keyword: str) -> str:
        return " ".join(str(self.header.get(keyword) or "").split())

    @property
    def number(self) -> int:
        return int(number) if (number := self.text("SeriesNumber")).isdecimal() else 0


@dataclass(frozen=True, eq=False)
class Study:
    """`person` and `key` are fingerprints: of the patient's ID, name and birth date, and of those with the study.

    Its series are `entries` of an `index`, and take memory only while they are in use.
    """

    person: str
    key: str
    origin: Origin
    folder: Path
    index: FileIndex
    entries: list[int]

    def read_series(self) -> list[DicomSeries]:
        return [_series(self.index.files(entry)) for entry in self.entries]


@dataclass(frozen=True, order=True)
class _Entry:
    order: tuple[int, str, str]
    number: int
    folder: str
    origin: Origin


def find_studies(folder: Path, progress: Progress = SILENT) -> tuple[list[Study], list[str]]:
    """The studies in order of patient and date, and a line about each thing that is left out."""
    index = FileIndex(folder, progress.part(0, 0.9))
    by_study, skipped = defaultdict(list), list(index.skipped)
    for number in index.series:
        progress(0.9 + 0.1 * number / len(index.series), "Reading DICOM headers")
        first = next(iter(files := index.files(number)))
        try:
            series = _series(files)
        except DAMAGED as error:
            skipped.append(f"The series of {first} cannot be read ({error}). Copy it again.")
            continue
        if series.text("Modality") == "MR" and "Rows" in series.header:
            order = series.number, series.text("SeriesTime"), series.text("SeriesInstanceUID")
            by_study[_identity(series)].append(_Entry(order, number, str(first.parent), _origin(series)))
        else:
            skipped.append(f"The series of {first} holds no MR image ({series.text('Modality')}).")
    if not by_study:
        raise InputError(" ".join([f"{folder} holds no DICOM MR image. Give the scanner's export.", *skipped[:5]]))
    studies = [_study(*identity, index, sorted(entries)) for identity, entries in by_study.items()]
    return sorted(studies, key=lambda s: (s.origin.patient_id or "", s.origin.study_date or "", s.key)), skipped


def read_header(path: Path) -> Dataset:
    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def _identity(series: DicomSeries) -> tuple[str, str]:
    name = re.sub(r"[\W_]", "", series.text("PatientName").casefold())
    study = series.text("StudyInstanceUID") or f"{series.text('StudyDate')} {next(iter(series.files)).parent}"
    # Where an anonymizer left no ID, nothing says that two studies are of one person.
    person = _fingerprint(series.text("PatientID") or study, name, series.text("PatientBirthDate"))
    return person, _fingerprint(person, study, series.text("StudyDate"))


def _series(files: dict[Path, bytes]) -> DicomSeries:
    return DicomSeries(files, read_header(next(iter(files))))


def _origin(series: DicomSeries) -> Origin:
    patient_id, date = (str(series.header.get(keyword) or "") or None for keyword in ("PatientID", "StudyDate"))
    return Origin(series.text("ManufacturerModelName") == SYNTHETIC_MODEL, patient_id, date)


def _study(person: str, key: str, index: FileIndex, entries: list[_Entry]) -> Study:
    origin = replace(entries[0].origin, synthetic=all(entry.origin.synthetic for entry in entries))
    folder = Path(os.path.commonpath([entry.folder for entry in entries]))
    return Study(person, key, origin, folder, index, [entry.number for entry in entries])


def _fingerprint(*parts: str) -> str:
    return "s" + hashlib.sha256(repr(parts).encode()).hexdigest()[:10]  # the letter keeps it text in a spreadsheet
