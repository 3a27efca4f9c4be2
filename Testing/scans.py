"""Small DICOM series for the tests of import."""

import numpy as np

from gliomakit.core.volume import Volume
from gliomakit.phantom.dicom_tree import write_dicom_series
from gliomakit.phantom.raw_series import RawSeries

SPOILED = {"ScanningSequence": "GR", "RepetitionTime": 8, "EchoTime": 3, "FlipAngle": 12}
T2 = {"ScanningSequence": "SE", "RepetitionTime": 4000, "EchoTime": 100}
EPI = {"ScanningSequence": ["EP", "GR"], "RepetitionTime": 1500, "EchoTime": 30}


def scan(folder, study, number, description, tags=SPOILED, *, value=100, frames=1, times_s=None, spacing_mm=2, **more):
    """Every voxel of frame n is `value + n`."""
    array = np.full((12, 10, 6, frames), value) + np.arange(frames)
    sidecar = {"RepetitionTime": tags["RepetitionTime"] / 1000, "EchoTime": tags["EchoTime"] / 1000}
    if times_s is not None:
        sidecar["VolumeTiming"] = times_s
    series = RawSeries(Volume(array, np.diag([spacing_mm, spacing_mm, 3, 1])), sidecar, **more)
    place = folder / f"{study['StudyInstanceUID'][-8:]}-{number}"
    write_dicom_series(series, place, study, number, description, tags)
    return place
