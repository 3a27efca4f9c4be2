"""Treated patients, whose outcome shows mainly in APTw. All values are ours."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gliomakit.core.progress import SILENT, Progress, in_parallel
from gliomakit.core.volume import Volume
from gliomakit.features.radiomics_settings import RADIOMICS_CONTRASTS
from gliomakit.io.outcomes import OUTCOMES
from gliomakit.io.sheets import write_sheet
from gliomakit.phantom.cohort import write_case
from gliomakit.phantom.fields import random_field
from gliomakit.phantom.head import Head
from gliomakit.phantom.lesion import Lesion
from gliomakit.phantom.patient import PhantomPatient, make_patient, mix_tissues

SPACING_MM = (1.5, 1.5, 4.0)

_APTW_PERCENT = {"white": 0.2, "gray": 0.7, "csf": 0.1, "edema": 1.0, "necrosis": 1.6}
_APTW_NOISE_PERCENT = 0.15


def aptw_image(head: Head, lesion: Lesion, rng: np.random.Generator, recurrence: bool) -> Volume:
    """APTw in percent. A recurrent rim is higher (about 2.9 against 1.8) and more patchy; patients overlap in both."""
    level = rng.normal(2.9 if recurrence else 1.8, 0.35)
    patchiness = (0.6 if recurrence else 0.25) * rng.lognormal(0, 0.25)
    array = mix_tissues(head, lesion, _APTW_PERCENT | {"enhancing": level})
    array += patchiness * (lesion.tissues["enhancing"] + lesion.tissues["edema"] / 2) * random_field(rng, head.grid, 6)
    array += 0.12 * random_field(rng, head.grid, 50) + rng.normal(0, _APTW_NOISE_PERCENT, head.grid.shape)
    return Volume(array * (head.depth_mm > 0), head.grid.affine)


def make_treated_patient(seed: int, recurrence: bool, spacing_mm: ArrayLike = SPACING_MM) -> PhantomPatient:
    """The only structural hint is weak: a recurrent rim enhances 6% more, where patients differ by 8%."""
    patient = make_patient(seed, spacing_mm=spacing_mm)
    rng = np.random.default_rng([seed, 2])
    t1c = patient.images["t1c"]
    enhancement = 1 + rng.normal(0.06 * recurrence, 0.08) * patient.lesion.tissues["enhancing"]
    changed = {
        "t1c": t1c.with_array(t1c.array * enhancement),
        "aptw": aptw_image(patient.head, patient.lesion, rng, recurrence),
    }
    return replace(patient, images=patient.images | changed)


def write_recurrence_cohort(
    folder: Path, patients: int = 30, *, spacing_mm: ArrayLike = SPACING_MM, progress: Progress = SILENT
) -> Path:
    """Write the cases, of which two in five recur, and return the path of their outcome sheet."""

    def write(number: int) -> tuple[str, str]:
        name, recurrence = f"treated-{number:02}", number % 5 in (1, 3)
        patient = make_treated_patient(number, recurrence, spacing_mm)
        write_case(patient, folder / name, RADIOMICS_CONTRASTS)
        return name, OUTCOMES[recurrence]

    rows = in_parallel(write, range(1, patients + 1), progress, "Making synthetic patients")
    write_sheet(folder / "outcomes.csv", ("patient", "outcome"), rows)
    return folder / "outcomes.csv"
