"""The phantom as files: case folders and a biopsy sheet."""

from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from gliomakit.core.case import Origin
from gliomakit.core.labels import Zone
from gliomakit.core.progress import SILENT, Progress, in_parallel
from gliomakit.core.roles import WEIGHTED
from gliomakit.io.cases import write_origin
from gliomakit.io.images import write_volume
from gliomakit.io.sheets import write_sheet
from gliomakit.phantom.patient import PhantomPatient, make_patient

PAPER_CONTRASTS = ("t1c", "t2", "rcbv", "epic", "p", "q", "md", "fa")
BIOPSY_COLUMNS = ("patient", "biopsy", "r", "a", "s", "tumor_percent")

_BIOPSY_GAP_MM = 10
_PATHOLOGIST_SD_PERCENT = 3


def write_case(patient: PhantomPatient, folder: Path, contrasts: Collection[str] = PAPER_CONTRASTS) -> None:
    """A case folder with its lesion zones, and the true density as `true_density.nii.gz`."""
    folder.mkdir(parents=True)
    for role in contrasts:
        image = patient.images[role]
        stored = image.with_array(np.rint(image.array).astype(np.int16)) if role in WEIGHTED else image
        write_volume(stored, folder / f"{role}.nii.gz")
    write_volume(patient.zones, folder / "lesion.nii.gz")
    write_volume(patient.density, folder / "true_density.nii.gz")
    write_origin(Origin(synthetic=True), folder)


def take_biopsies(patient: PhantomPatient, seed: int, count: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """Points 10 mm or more apart, in turn from the rim and the edema, and a pathologist's tumor percent at each."""
    rng = np.random.default_rng([seed, 1])
    pure = {Zone.ENHANCING: patient.lesion.tissues["enhancing"], Zone.NON_ENHANCING: patient.lesion.tissues["edema"]}
    pools = [patient.head.grid.to_ras(np.argwhere(share > 0.99)) for share in pure.values()]
    points = []
    for turn in range(count):
        pool = pools[turn % 2] if len(pools[turn % 2]) else np.concatenate(pools)
        points.append(pool[rng.integers(len(pool))])
        pools = [pool[np.linalg.norm(pool - points[-1], axis=1) >= _BIOPSY_GAP_MM] for pool in pools]
    percent = 100 * patient.density.at(points) + rng.normal(0, _PATHOLOGIST_SD_PERCENT, count)
    return np.array(points), np.clip(np.rint(percent), 0, 100)


def write_cohort(
    folder: Path,
    patients: int = 16,
    seed: int = 0,
    *,
    contrasts: Collection[str] = PAPER_CONTRASTS,
    progress: Progress = SILENT,
) -> Path:
    """Write the cases, and return the path of their biopsy sheet. Patient n is `make_patient(1000 * seed + n)`."""

    def write(case: Path, own_seed: int) -> PhantomPatient:
        write_case(patient := make_patient(own_seed), case, contrasts)
        return patient

    return write_biopsied(write, folder, patients, seed, progress)


def write_biopsied(
    write: Callable[[Path, int], PhantomPatient], folder: Path, patients: int, seed: int, progress: Progress
) -> Path:
    """`write(folder, seed)` for each patient, and then the sheet of all their biopsies."""

    def rows_of(number: int) -> list[tuple[object, ...]]:
        name, own_seed = f"phantom-{number:02}", 1000 * seed + number
        biopsies = zip(*take_biopsies(write(folder / name, own_seed), own_seed), strict=True)
        return [(name, f"B{n}", *ras.round(3), int(percent)) for n, (ras, percent) in enumerate(biopsies, 1)]

    rows = in_parallel(rows_of, range(1, patients + 1), progress, "Making synthetic patients")
    write_sheet(folder / "biopsies.csv", BIOPSY_COLUMNS, [row for patient in rows for row in patient])
    return folder / "biopsies.csv"
