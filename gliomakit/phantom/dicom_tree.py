"""The phantom as a scanner would export it: heads with skull that move between series, and raw DTI and DSC."""

from pathlib import Path

import numpy as np
from pydicom.uid import MRImageStorage

from gliomakit.core.progress import SILENT
from gliomakit.core.resample import resample
from gliomakit.core.volume import RAS_TO_LPS, Grid
from gliomakit.io.dicom_encoding import Tags, write_instances
from gliomakit.io.dicom_headers import SYNTHETIC_MODEL
from gliomakit.io.dicom_mr import as_axial, pixel_tags, plane_tags, slice_positions_lps
from gliomakit.io.dicom_study import new_series, new_study, new_uid
from gliomakit.phantom.cohort import write_biopsied
from gliomakit.phantom.patient import PhantomPatient, make_patient
from gliomakit.phantom.raw_series import RawSeries, diffusion_series, head_motion, perfusion_series

_SHIFT_MM, _TURN_DEG = 5, 4
_START_S = 10 * 3600
_ANATOMY: dict[str, tuple[str, str | list[str], float, float, Tags]] = {  # name, sequence, TR and TE in s, more tags
    "t1c": ("AX T1 POST", "GR", 0.008, 0.003, {"FlipAngle": 12, "ContrastBolusAgent": "Gadolinium"}),
    "t2": ("AX T2", "SE", 4.0, 0.1, {"FlipAngle": 90}),
    "flair": ("AX FLAIR", ["SE", "IR"], 9.0, 0.12, {"FlipAngle": 90, "InversionTime": 2500}),
}


def write_dicom_cohort(folder: Path, patients: int = 8) -> Path:
    """Write a study for each of `write_cohort`'s patients, and return the path of their biopsy sheet."""

    def write(study: Path, seed: int) -> PhantomPatient:
        write_study(patient := make_patient(seed, skull=True), study, study.name, seed)
        return patient

    return write_biopsied(write, folder, patients, 0, SILENT)


def write_study(patient: PhantomPatient, folder: Path, patient_id: str, seed: int = 0) -> None:
    """T1+C lies where the truth does. Before each other series the head moves by 5 mm and 4°."""
    rng = np.random.default_rng([seed, 3])
    study = new_study(patient_id, study_date="20260102")

    def scan(spacing_mm: tuple[float, ...], slices: slice = slice(None)) -> tuple[Grid, np.ndarray]:
        """Where in the head a grid of the scanner lies, and the motion that puts it there."""
        grid = patient.head.grid.with_spacing(spacing_mm).crop((slice(None), slice(None), slices))
        motion = head_motion(rng, _SHIFT_MM, _TURN_DEG)
        return Grid(grid.shape, motion @ grid.affine), motion

    def write(number: int, description: str, series: RawSeries, motion: np.ndarray, tags: Tags) -> None:
        back = np.linalg.inv(motion)
        directions = None if series.directions_ras is None else series.directions_ras @ back[:3, :3].T
        in_scanner = RawSeries(series.volume.moved(back), series.sidecar, series.bvals, directions)
        write_dicom_series(in_scanner, folder / f"S{number}", study, number, description, tags)

    for number, (role, (description, sequence, tr_s, te_s, tags)) in enumerate(_ANATOMY.items(), 2):
        grid, motion = (patient.head.grid, np.eye(4)) if role == "t1c" else scan(tuple(patient.head.grid.spacing_mm))
        image = RawSeries(resample(patient.images[role], grid, outside=0), {"RepetitionTime": tr_s, "EchoTime": te_s})
        write(number, description, image, motion, {"ScanningSequence": sequence, **tags})
    grid, motion = scan((2.5, 2.5, 4))
    write(5, "AX DTI", diffusion_series(patient, grid, rng), motion, {"ScanningSequence": ["EP", "SE"]})
    grid, motion = scan((2, 2, 5), slice(7, 29))
    write(6, "AX PERFUSION", perfusion_series(patient, grid, rng, 32), motion, {"ScanningSequence": ["EP", "GR"]})


def write_dicom_series(
    series: RawSeries, folder: Path, study: Tags, number: int, description: str, tags: Tags | None = None
) -> None:
    """One classic MR file for each slice of each frame. The sidecar's `VolumeTiming` holds seconds after midnight."""
    volume = as_axial(series.volume)
    frames = np.rint(volume.array).astype(np.uint16).reshape(*volume.grid.shape, -1)
    repetition_s = series.sidecar["RepetitionTime"]
    times_s = series.sidecar.get("VolumeTiming", _START_S + 300 * number + repetition_s * np.arange(frames.shape[3]))
    shared = {
        **new_series(study, MRImageStorage, "MR", number, description),
        **plane_tags(volume.grid),
        **pixel_tags(volume.grid, 16),
        "ManufacturerModelName": SYNTHETIC_MODEL,
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "PatientPosition": "HFS",
        "MRAcquisitionType": "2D",
        "ScanningSequence": "RM",
        "RepetitionTime": 1000 * repetition_s,
        "EchoTime": 1000 * series.sidecar["EchoTime"],
        **(tags or {}),
    }
    files: dict[Path, Tags] = {}
    positions = slice_positions_lps(volume.grid)
    for frame, time_s in enumerate(times_s):
        minutes, seconds = divmod(time_s % 86400, 60)
        own = {
            "AcquisitionNumber": frame + 1,
            "AcquisitionTime": f"{minutes // 60:02.0f}{minutes % 60:02.0f}{seconds:06.3f}",
        }
        if series.bvals is not None and series.directions_ras is not None:
            direction = RAS_TO_LPS[:3, :3] @ series.directions_ras[frame]
            own |= {"DiffusionBValue": float(series.bvals[frame]), "DiffusionGradientOrientation": direction}
        for k, position in enumerate(positions):
            files[folder / f"IM{len(files) + 1:05}"] = own | {
                "SOPInstanceUID": new_uid(),
                "InstanceNumber": len(files) + 1,
                "ImagePositionPatient": position,
                "PixelData": frames[:, :, k, frame].tobytes(order="F"),
            }
    folder.mkdir(parents=True)
    write_instances(shared, files)
