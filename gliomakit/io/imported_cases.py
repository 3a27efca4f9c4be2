"""The case folders that `import` makes: their names, their files, and the record of what was put there."""

import re
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.case import ORIGIN_FILE
from gliomakit.core.errors import InputError
from gliomakit.core.roles import role_of
from gliomakit.io.cases import read_origin, write_origin
from gliomakit.io.dicom_conversion import Converted
from gliomakit.io.dicom_frames import timing
from gliomakit.io.dicom_headers import Study
from gliomakit.io.dicom_roles import Roles
from gliomakit.io.images import image_stem, read_image, write_volume
from gliomakit.io.series import SIDE_SUFFIXES, read_numbers, side_file
from gliomakit.io.text import read_json, write_json

RECORD_FILE = "import.json"

_SAME_GRID_MM = 0.1


@dataclass(frozen=True)
class Record:
    """Which study a case holds, each of its series, and the files that came from them. Other files are the user's."""

    person: str
    study: str
    series: list[dict[str, Any]]
    files: list[str]

    def offered(self, image: Converted) -> bool:
        """Whether that import had this series, undamaged."""
        return any(line["usable"] and line["uid"] == image.uid for line in self.series)


def find_records(cohort: Path) -> dict[str, Record]:
    """The imported cases of a cohort, by their present names."""
    records = {}
    for path in sorted([*cohort.glob(f"[!.]*/{RECORD_FILE}"), *cohort.glob(f"[!.]*/*/{RECORD_FILE}")]):
        try:
            records[path.parent.relative_to(cohort).as_posix()] = Record(**read_json(path))
        except TypeError as error:
            raise InputError(f"{path} is not the record of an import ({error}). Move it away.") from error
    return records


def name_cases(studies: Sequence[Study], records: dict[str, Record], reserved: Sequence[str]) -> dict[Study, str]:
    """`patient`, or `patient/date` for one with several studies. A study that was imported before keeps its folder."""
    known = {record.study: name for name, record in records.items()}
    patients = {record.person: name.partition("/")[0] for name, record in records.items()}
    taken = {name.casefold() for name in (*records, *patients.values(), *reserved)}
    new = [study for study in studies if study.key not in known]
    visits = Counter([*(study.person for study in new), *(record.person for record in records.values())])
    for study in new:
        if study.person not in patients:
            patients[study.person] = _unique(
                _folder_name(study.origin.patient_id or study.folder.resolve().name), taken
            )
        name = patients[study.person]
        if name in records:
            raise InputError(
                f"The case {name} holds another study of the patient in {study.folder}. To keep both, move that "
                f"case's files into a subfolder named by its date, such as {name}/2026-01-31, and import again."
            )
        if visits[study.person] > 1:
            date = re.sub(r"^(\d{4})\.?(\d\d)\.?(\d\d)$", r"\1-\2-\3", study.origin.study_date or "undated")
            name = _unique(f"{name}/{_folder_name(date)}", taken)
        known[study.key] = name
    return {study: known[study.key] for study in studies}


def clear_case(
    folder: Path, study: Study, images: Sequence[Converted], earlier: Record | None, roles: Roles, shown: Path
) -> None:
    """Remove an earlier import's files from a copy of its case folder, and see that the user's own can stay."""
    if earlier:
        if lost := {line["uid"] for line in earlier.series} - {image.uid for image in images}:
            raise InputError(
                f"{shown} holds {len(lost)} series that {study.folder} lacks, and they would be lost. "
                "Import from a folder that has the whole study."
            )
        for path in list(folder.rglob("*")):
            if path.relative_to(folder).as_posix() in earlier.files:
                path.unlink()
    elif (folder / ORIGIN_FILE).exists() and read_origin(folder) != study.origin:
        raise InputError(f"{shown} holds another patient or study than {study.folder}. Rename or move that folder.")
    for path in folder.iterdir():
        stem = image_stem(path)
        role = (role_of(stem) or stem) if stem else path.stem if path.suffix in SIDE_SUFFIXES else None
        if role in roles:
            raise InputError(
                f"{shown / path.name} is your own, and the import has a {role} too. "
                "Move yours away, or empty that cell of the table."
            )


def write_case(
    folder: Path, study: Study, images: Sequence[Converted], roles: Roles, reasons: dict[str, str]
) -> Record:
    """Images with a role go by its name, and the others into `unused/`."""
    before = set(folder.rglob("*"))
    for role, chosen in roles.items():
        if len(chosen) > 1:
            _stack(chosen, folder / f"{role}.nii.gz")
        else:
            _copy(chosen[0], folder / f"{role}.nii.gz")
    lines = []
    for image in images:
        role = " ".join(role for role, chosen in roles.items() if image in chosen)
        if image.path and not role:
            (folder / "unused").mkdir(exist_ok=True)
            words = re.sub(r"\W+", "_", image.description)[:60]
            _copy(image, folder / "unused" / f"{words}_series{image.label}.nii.gz".lstrip("_"))  # ends in no role
        size = "x".join(map(str, image.shape))
        line = {"series": image.label, "description": image.description, "size": size, "role": role}
        lines.append(line | {"reason": reasons[image.label], "uid": image.uid, "usable": not image.problem})
    files = sorted(path.relative_to(folder).as_posix() for path in set(folder.rglob("*")) - before if path.is_file())
    record = Record(study.person, study.key, lines, files)
    for name in (ORIGIN_FILE, RECORD_FILE):
        (folder / name).unlink(missing_ok=True)  # it may be a link to a file elsewhere
    write_origin(study.origin, folder)
    write_json(asdict(record), folder / RECORD_FILE)
    return record


def _copy(image: Converted, target: Path) -> None:
    source = _path(image)
    with suppress(OSError):  # a link takes no room beside the cached image, but two roles must not be one file
        if source.stat().st_nlink == 1:
            target.hardlink_to(source)
    if not (target.exists() and target.samefile(source)):
        shutil.copyfile(source, target)
    for suffix in SIDE_SUFFIXES:
        if side_file(source, suffix).exists():
            shutil.copyfile(side_file(source, suffix), side_file(target, suffix))


def _stack(images: Sequence[Converted], target: Path) -> None:
    """One series from several, with each frame's time, flip angle, b-value and direction."""
    volumes = [read_image(_path(image))[0] for image in images]
    where = f"Series {images[0].label} to {images[-1].label} in {next(iter(images[0].source.files)).parent.parent}"
    if not all(volume.grid.matches(volumes[0].grid, _SAME_GRID_MM) for volume in volumes):
        raise InputError(f"{where} lie on different grids, so they make no one series. Correct the table.")
    write_volume(
        volumes[0].with_array(np.concatenate([v.array.reshape(*v.grid.shape, -1) for v in volumes], 3)), target
    )
    sidecar = {key: value for key, value in images[0].sidecar.items() if key != "VolumeTiming"}
    for key in ("FlipAngle", "RepetitionTime", "EchoTime"):
        values = np.concatenate([np.broadcast_to(image.sidecar.get(key, 0), image.frames) for image in images])
        if np.ptp(values):
            sidecar[key] = values.tolist()
    if all(image.times_s for image in images):
        sidecar |= timing(tuple(time for image in images for time in image.times_s), images[0].sidecar)
    write_json(sidecar, side_file(target, ".json"))
    for suffix in (".bval", ".bvec"):
        parts = [side_file(_path(image), suffix) for image in images]
        if all(part.exists() for part in parts):
            np.savetxt(side_file(target, suffix), np.hstack([read_numbers(part) for part in parts]), "%g")


def _path(image: Converted) -> Path:
    assert image.path, "an image that failed to convert is never chosen"
    return image.path


def _folder_name(text: str) -> str:
    """A name that every system allows, and that a search for cases does not skip."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", text)[:64].lstrip("._ ").rstrip(". ") or "patient"
    return f"{name}_" if re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", name, re.IGNORECASE) else name


def _unique(name: str, taken: set[str]) -> str:
    choices = (name if number == 1 else f"{name}_{number}" for number in range(1, len(taken) + 2))
    free = next(choice for choice in choices if choice.casefold() not in taken)
    taken.add(free.casefold())
    return free
