"""Case folders and cohorts."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path

from gliomakit.core.case import CONFIRMABLE_CHECKS, ORIGIN_FILE, Case, Origin
from gliomakit.core.errors import InputError
from gliomakit.core.progress import in_parallel
from gliomakit.core.roles import CONTRASTS, WEIGHTED, role_of
from gliomakit.core.volume import Volume
from gliomakit.io.dates import possible_dates
from gliomakit.io.images import image_stem, read_volume
from gliomakit.io.segmentations import read_outline
from gliomakit.io.text import read_json, write_json

_IMPORT_FIRST = "If it holds DICOM, run `gliomakit import` on it first."


@dataclass(frozen=True)
class CaseFiles:
    """The images of a case folder, by role, before any is read."""

    folder: Path
    name: str
    paths: dict[str, Path]

    @property
    def patient(self) -> str:
        return self.name.partition("/")[0]

    @property
    def contrasts(self) -> list[str]:
        return [role for role in CONTRASTS if role in self.paths]

    @property
    def reference_role(self) -> str:
        for role in WEIGHTED:
            if role in self.paths:
                return role
        raise InputError(f"{self.folder} has no anatomical image. Add one named {', '.join(WEIGHTED)}.")


def find_case(folder: Path, name: str | None = None) -> CaseFiles:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. A case is a folder of images named by role, such as t1c.nii.gz.")
    paths = _images_by_role(folder)
    if not paths:
        inner = [
            place for sub in _subfolders(folder)[:50] for place in (sub, *_subfolders(sub)) if _images_by_role(place)
        ]
        fix = f"Give one case, such as {inner[0]}." if inner else _IMPORT_FIRST
        raise InputError(f"{folder} has no image named by its role, such as t1c.nii.gz or patient_flair.nrrd. {fix}")
    place = folder.resolve()
    is_visit = len(place.name) > 5 and possible_dates(place.name)  # five digits are more likely a patient's number
    return CaseFiles(folder, name or (f"{place.parent.name}/{place.name}" if is_visit else place.name), paths)


def find_cohort(folder: Path) -> list[CaseFiles]:
    """The cases of a cohort, named `patient` or, for repeat scans, `patient/date`."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. A cohort is a folder with one case folder for each patient.")
    cases = []
    for patient in _subfolders(folder):
        places = [patient] if _images_by_role(patient) else _subfolders(patient)
        cases += [find_case(at, at.relative_to(folder).as_posix()) for at in places if _images_by_role(at)]
    if not cases:
        if _images_by_role(folder):
            raise InputError(f"{folder} is one case, and this job needs several. Give the folder above it.")
        raise InputError(
            f"{folder} holds no case. Give the folder that has one folder of images for each patient. {_IMPORT_FIRST}"
        )
    return cases


def read_case(files: CaseFiles, roles: Collection[str] | None = None) -> Case:
    """Read the masks, the reference and those of the contrasts `roles` that the case has (by default, all)."""
    contrasts = [r for r in files.contrasts if roles is None or r in roles or r == files.reference_role]
    wanted = [*contrasts, *(mask for mask in ("brain_mask", "nawm") if mask in files.paths)]
    volumes = dict(zip(wanted, in_parallel(read_volume, [files.paths[role] for role in wanted]), strict=True))
    return Case(
        name=files.name,
        images={role: volumes[role] for role in contrasts},
        lesion=read_outline(files.paths["lesion"]) if "lesion" in files.paths else None,
        brain_mask=_as_mask(volumes.get("brain_mask")),
        nawm=_as_mask(volumes.get("nawm")),
        origin=read_origin(files.folder),
        confirmed=_read_confirmed_checks(files.folder / ORIGIN_FILE),
        file_names={role: path.name for role, path in files.paths.items()},
    )


def read_origin(folder: Path) -> Origin:
    return Origin.from_json(read_json(folder / ORIGIN_FILE)) if (folder / ORIGIN_FILE).exists() else Origin()


def write_origin(origin: Origin, folder: Path, confirmed: tuple[str, ...] = ()) -> None:
    write_json(asdict(origin) | ({"confirmed": confirmed} if confirmed else {}), folder / ORIGIN_FILE)


def _read_confirmed_checks(path: Path) -> tuple[str, ...]:
    value = read_json(path).get("confirmed", []) if path.exists() else []
    names = tuple(str(name).strip().lower() for name in (value if isinstance(value, list) else [value]))
    if not set(names) <= set(CONFIRMABLE_CHECKS):
        raise InputError(f'{path}: "confirmed" is {value!r}. It must list any of: {", ".join(CONFIRMABLE_CHECKS)}.')
    return names


def _as_mask(volume: Volume | None) -> Volume | None:
    return None if volume is None else volume.with_array(volume.array > 0.5)


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__")))


def _images_by_role(folder: Path) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    corrected: dict[str, Path] = {}  # UCSF-PDGM has `T1c_bias` beside `T1c`; it counts where it stands alone
    for path in sorted(folder.iterdir()):
        stem = None if path.name.startswith(".") or path.is_dir() else image_stem(path)
        if stem and (role := role_of(stem.lower().removesuffix("_bias"))):
            found = corrected if stem.lower().endswith("_bias") else paths
            if role in found:
                raise InputError(f"{folder} has two images for {role}: {found[role].name} and {path.name}. Keep one.")
            found[role] = path
    return corrected | paths
