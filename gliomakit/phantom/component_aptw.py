"""APTw for the scans that have the four components, and a cohort of such scans with outcomes. All values are ours."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from gliomakit.core.case import Origin
from gliomakit.core.progress import SILENT, Progress, in_parallel
from gliomakit.core.volume import Volume
from gliomakit.io.cases import write_origin
from gliomakit.io.images import read_volume, write_volume
from gliomakit.io.outcomes import OUTCOMES
from gliomakit.io.sheets import write_sheet
from gliomakit.phantom.components import Burden, make_scan

_PERCENT = (0.4, 3.0, 1.5, 2.0, 0.9)  # normal brain, then each `Component`
_NOISE_PERCENT = 0.15


def add_aptw(case: Path, seed: int) -> None:
    """Give a written follow-up scan an APTw map that follows its true components."""
    truth, anatomy = (read_volume(case / f"{name}.nii.gz") for name in ("true_components", "t1c"))
    write_volume(_aptw(truth, anatomy, np.random.default_rng([seed, 5])), case / "aptw.nii.gz")


def write_outcome_cohort(folder: Path, patients: int, progress: Progress = SILENT) -> Path:
    """Every other patient recurs, with a lesion that is mostly tumor. Returns the path of the outcome sheet."""

    def write(number: int) -> tuple[str, str]:
        rng, recurrence = np.random.default_rng([number, 6]), number % 2 == 1
        shares = rng.uniform(0.6, 0.9, 2) if recurrence else rng.uniform(0.1, 0.6, 2) * (1, 0.6)
        scan = make_scan(700 + number, Burden(rng.uniform(11, 17), rng.uniform(23, 30), *shares))
        case = folder / f"treated-{number:02}"
        case.mkdir(parents=True)
        aptw = _aptw(scan.truth, scan.images["t1c"], rng)
        for name, volume in (scan.images | {"lesion": scan.zones, "aptw": aptw}).items():
            write_volume(volume, case / f"{name}.nii.gz")
        write_origin(Origin(synthetic=True), case)
        return case.name, OUTCOMES[recurrence]

    rows = in_parallel(write, range(1, patients + 1), progress, "Making synthetic patients")
    write_sheet(folder / "outcomes.csv", ("patient", "outcome"), rows)
    return folder / "outcomes.csv"


def _aptw(truth: Volume, anatomy: Volume, rng: np.random.Generator) -> Volume:
    levels = np.array(_PERCENT, np.float32) * rng.normal(1, 0.05, len(_PERCENT))
    array = ndimage.gaussian_filter(levels[truth.array], 1) + rng.normal(0, _NOISE_PERCENT, truth.grid.shape)
    return truth.with_array((array * (anatomy.array > 0)).astype(np.float32))
