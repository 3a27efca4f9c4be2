"""The synthetic inputs that `jobs.py` names. `python -m Testing.benchmarks.inputs DIR/SIZE/NAME` makes one.

No test uses these patients. Cohorts have coarse images, since they are to show the growth with patients.
"""

import datetime
import os
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import gliomakit
from gliomakit.core.case import Origin
from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume
from gliomakit.io.cases import write_origin
from gliomakit.io.dicom_study import new_study
from gliomakit.io.images import write_volume
from gliomakit.io.sheets import write_sheet
from gliomakit.phantom import dce as dce_phantom
from gliomakit.phantom import raw_series
from gliomakit.phantom.cohort import BIOPSY_COLUMNS, take_biopsies
from gliomakit.phantom.components import TISSUES, Burden, make_scan
from gliomakit.phantom.dicom_tree import write_dicom_series
from gliomakit.phantom.patient import make_patient
from Testing.benchmarks import jobs

SEED = 90_000
ANATOMY = ("t1c", "t2", "flair")
HEAD_MM, COARSE_MM = (240, 240, 155), (2.5, 2.5, 4)
APTW_PERCENT = np.float32([0.4, 3.0, 1.5, 2.0, 0.9])  # normal brain, then each component


def regridded(volume, shape, extent_mm=HEAD_MM, noise=0.02, moving=False):
    """On another grid with the same center. Signal gets new noise; with `moving`, the later frames move by 2 mm."""
    rng, affine = np.random.default_rng(SEED), np.diag([*np.divide(extent_mm, shape[:3]), 1])
    affine[:3, 3] = volume.grid.corners_ras.mean(axis=0) - affine[:3, :3] @ np.subtract(shape[:3], 1) / 2
    if volume.array.dtype == np.uint8:
        return resample(volume, Grid(shape, affine), nearest=True)
    frames = volume.array.reshape(*volume.grid.shape, -1)
    array, motion = np.empty((*shape[:3], frames.shape[3]), np.int16, order="F"), raw_series.head_motion(rng, 2, 1)
    for number in range(frames.shape[3]):
        pose = motion if moving and 2 * number > frames.shape[3] else np.eye(4)
        frame = resample(volume.with_array(frames[..., number]), Grid(shape[:3], pose @ affine), outside=0).array
        array[..., number] = frame * (1 + noise * rng.standard_normal(frame.shape, np.float32))
    return Volume(array.reshape(shape), affine)


def write_images(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    for name, volume in images.items():
        write_volume(volume, folder / f"{name}.nii.gz")
    write_origin(Origin(synthetic=True), folder)


def case(folder, size):
    """A head with skull, whose T2 and FLAIR are 5 mm and 4° out of line."""
    patient, shape, rng = make_patient(SEED, skull=True), getattr(jobs.IMAGES, size), np.random.default_rng(SEED)
    images = {role: patient.images[role].moved(raw_series.head_motion(rng, 5, 4)) for role in ANATOMY}
    images |= {"t1c": patient.images["t1c"], "lesion": patient.zones}
    write_images(folder, {name: regridded(volume, shape) for name, volume in images.items()})


def unoutlined_case(folder, size):
    shutil.copytree(made("case", size), folder, ignore=shutil.ignore_patterns("lesion*"), copy_function=os.link)


def mapped(folder, size):
    gliomakit.map_case(made("models", "small") / "map.model", made("case", size), folder)


def classified(folder, size):
    gliomakit.srano_classify(made("models", "small") / "srano.model", made("treated_case", size), folder)


def write_anatomy(volume, role, folder, study):
    description, tr_s, te_s = {"t1c": ("T1 POST", 0.008, 0.003), "t2": ("T2", 4, 0.1), "flair": ("FLAIR", 9, 0.1)}[role]
    series = raw_series.RawSeries(volume, {"RepetitionTime": tr_s, "EchoTime": te_s})
    write_dicom_series(series, folder, study, 2 + ANATOMY.index(role), description)


def dicom_study(folder, size):
    study = new_study("phantom", study_date="20260102")
    for role in ANATOMY:
        write_anatomy(gliomakit.read_volume(made("case", size) / f"{role}.nii.gz"), role, folder / role, study)


def dicom_cohort(folder, size):
    images = make_patient(SEED, skull=True, spacing_mm=COARSE_MM).images
    for number in range(*getattr(jobs.PATIENTS, size)):
        study = new_study(f"phantom-{number}", study_date="20260102")
        for role in ANATOMY[:2]:
            write_anatomy(images[role], role, folder / str(number) / role, study)


def series_case(role, scale, make, folder, size):
    patient, shape = make_patient(SEED), getattr(scale, size)
    series = make(patient, patient.head.grid.with_spacing(2.5), np.random.default_rng(SEED), shape[3])
    volume = regridded(series.volume, shape, (220, 220, 130), 0.003, moving=True)
    raw_series.write_series(replace(series, volume=volume), folder, role)
    write_images(folder, {"t1c": patient.images["t1c"], "lesion": patient.zones})


dti_case = partial(series_case, "dwi", jobs.DWI, lambda *given: raw_series.diffusion_series(*given[:3], given[3] - 1))
dsc_case = partial(series_case, "dsc", jobs.DSC, raw_series.perfusion_series)
aptw_case = partial(series_case, "cest", jobs.CEST, lambda *given: raw_series.cest_series(*given[:3]))


def dce_case(folder, size):
    folder.mkdir()
    series = dce_phantom.make_series(make_scan(SEED, Burden()), np.random.default_rng(SEED))
    shape = getattr(jobs.DCE, size)
    for name, volume in series.items():
        series[name] = regridded(volume, (*shape[:3], volume.array.shape[3]), (220, 220, 70), 0.01)
    dce_phantom.write_series(series, folder)


def biopsy_cohort(folder, size):
    rows = []
    for number in range(1, getattr(jobs.PATIENTS, size)[0] + 1):
        patient = make_patient(SEED + number, spacing_mm=COARSE_MM)
        images = {role: patient.images[role] for role in ANATOMY}
        write_images(folder / f"p{number}", images | {"lesion": patient.zones})
        biopsies = enumerate(zip(*take_biopsies(patient, number, 5), strict=True))
        rows += [(f"p{number}", f"B{n}", *ras, percent) for n, (ras, percent) in biopsies]
    write_sheet(folder / "biopsies.csv", BIOPSY_COLUMNS, rows)


def treated_scan(patient, burden, visit=0, spacing_mm=COARSE_MM):
    """With DCE maps in place of the raw series, whose fit has its own row."""
    scan, rng = make_scan(SEED + patient, burden, visit, spacing_mm), np.random.default_rng([patient, visit])
    maps = {
        role: sum(getattr(TISSUES[name], field) * share for name, share in scan.shares.items())
        for role, field in {"vp": "vp", "ktrans": "ktrans", "bat": "bat_s"}.items()
    } | {"aptw": APTW_PERCENT[scan.truth.array] * (scan.images["t1c"].array > 0)}
    noisy = {role: scan.truth.with_array(np.float32(v * rng.normal(1, 0.1, v.shape))) for role, v in maps.items()}
    anatomy = {role: scan.images[role] for role in ("t1c", "flair")}
    return anatomy | noisy | {"lesion": scan.zones, "tissues": scan.truth}


def treated_case(folder, size):
    images = treated_scan(0, Burden(), spacing_mm=2)
    fine = {name: regridded(images[name], getattr(jobs.IMAGES, size)) for name in ("t1c", "flair", "lesion")}
    write_images(folder, images | fine)


def treated_cohort(folder, size):
    rows = [(f"p{n}", ("treatment effect", "recurrence")[n % 2]) for n in range(*getattr(jobs.PATIENTS, size))]
    for number, (name, _) in enumerate(rows):
        write_images(folder / name, treated_scan(1 + number, Burden(core_tumor=(0.3, 0.7)[number % 2])))
    write_sheet(folder / "outcomes.csv", ("patient", "outcome"), rows)


def visit_date(visit):
    return datetime.date(2026, 1, 12) + datetime.timedelta(weeks=8 * visit)


def follow_up(folder, size):
    """Four visits a patient."""
    for patient, visit in (divmod(scan, 4) for scan in range(*getattr(jobs.SCANS, size))):
        scan = treated_scan(1000 + patient, Burden(12 + visit, 25 + visit), visit)
        write_images(folder / f"p{patient}" / str(visit_date(visit)), scan)


def visits(folder, size):
    folder.mkdir()
    spd_mm2 = np.random.default_rng(SEED).lognormal(6, 0.4, (*getattr(jobs.PATIENTS, size), 6))
    rows = [(f"p{patient}", visit_date(visit), round(spd)) for (patient, visit), spd in np.ndenumerate(spd_mm2)]
    write_sheet(folder / "visits.csv", ("patient", "date", "spd_mm2"), rows)


def models(folder, size):
    biopsied, treated = made("biopsy_cohort", size), made("treated_cohort", size)
    gliomakit.train(biopsied, biopsied / "biopsies.csv", folder / "map.model")
    gliomakit.srano_train(treated, folder / "srano.model")
    gliomakit.train_recurrence(
        treated, treated / "outcomes.csv", folder / "recurrence.model", contrasts=["t1c", "aptw"]
    )


def cnn_models(folder, size):
    cohort = made("biopsy_cohort", size)
    gliomakit.train(cohort, cohort / "biopsies.csv", folder / "map.model", method="cnn")


def made(name, size):
    """An input's folder, which appears whole or not at all."""
    folder = Path(sys.argv[1]).parents[1] / size / name
    if not folder.exists():
        unfinished = folder.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        globals()[name](unfinished, size)
        unfinished.rename(folder)
    return folder


if __name__ == "__main__":
    made(Path(sys.argv[1]).name, Path(sys.argv[1]).parent.name)
