"""Made-up maps and reference series for the export tests and benchmark."""

import subprocess
from dataclasses import replace

import numpy as np
import pydicom
from pydicom.uid import generate_uid
from scipy.spatial.transform import Rotation

from gliomakit.core.case import Origin
from gliomakit.core.points import Points
from gliomakit.core.stamp import Stamp
from gliomakit.core.volume import Volume
from gliomakit.io.results import MapResult, write_result

STAMP = Stamp("hu2015", 0.84, 0.73, 0.92, 20, demonstration=False)


def motion(turn_deg=(0, 0, 0), shift_mm=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("xyz", turn_deg, degrees=True).as_matrix(), shift_mm
    return matrix


def ring_map(anatomy, center_ras=None):
    """A tumor-rich shell around an unmapped core, with a tumor-poor lobe, off center so that no flip goes unseen."""
    grid = anatomy.grid
    center = grid.to_ras(np.multiply(grid.shape, (0.4, 0.56, 0.5))) if center_ras is None else np.array(center_ras)
    index = np.ogrid[tuple(map(slice, grid.shape))]
    offsets = [
        np.float32(row[3] - at) + sum(np.float32(row[n] * index[n]) for n in range(3))
        for row, at in zip(grid.affine, center, strict=False)
    ]
    radius = np.sqrt(sum(offset**2 for offset in offsets))
    lobe = (offsets[0] - 4) ** 2 + (offsets[1] + 16) ** 2 + offsets[2] ** 2 < 15**2
    labels = np.where(radius < 9, 0, np.where(radius < 18, 2, lobe)).astype(np.uint8)
    probability = (np.choose(labels, (0, 0.25, 0.75)) + (labels > 0) * offsets[1] / 200).astype(np.float32)
    in_slice = grid.axes[:, :2] @ np.array([[13.3, 0.4], [-6.1, 11.7]]).T
    targets = Points(["T1", "T2"], center + in_slice.T + 0.3 * grid.axes[:, 2])
    return MapResult(
        "case", anatomy.with_array(probability), anatomy.with_array(labels), anatomy, targets, STAMP, Origin()
    )


def saved(result, folder, **changes):
    folder.mkdir()
    write_result(replace(result, **changes), folder)
    return folder


def write_reference(volume, folder, template=None, **tags):
    """A series written by pydicom alone, so that no mistake of our own writer cancels out. None deletes a tag."""
    image = template or pydicom.Dataset()
    image.file_meta = pydicom.dataset.FileMetaDataset()
    image.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    lps = np.diag([-1, -1, 1, 1]) @ volume.affine
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    standard = {
        "SOPClassUID": pydicom.uid.MRImageStorage,
        "Modality": "MR",
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientName": "Müller^李",
        "PatientID": "P-007",
        "PatientBirthDate": "19600229",
        "PatientSex": "F",
        "StudyDate": "20260301",
        "StudyTime": "101500",
        "StudyID": "42",
        "SeriesNumber": 5,
        "SeriesDescription": "T1 navigation",
        **{f"{level}UID": generate_uid() for level in ("StudyInstance", "SeriesInstance", "FrameOfReference")},
        "ImageOrientationPatient": [f"{value:.10f}" for value in (lps[:3, :2] / spacing[:2]).T.ravel()],
        "PixelSpacing": [f"{value:.8f}" for value in spacing[1::-1]],
        "SliceThickness": f"{spacing[2]:.6f}",
    }
    for keyword, value in (standard | tags).items():
        if value is not None:
            tag = pydicom.tag.Tag(keyword)
            vr = pydicom.datadict.dictionary_VR(tag)
            image[tag] = pydicom.DataElement(tag, vr, value, validation_mode=pydicom.config.IGNORE)
    folder.mkdir(parents=True, exist_ok=True)
    stored = np.rint(volume.array).astype(np.int16)
    for k in range(stored.shape[2]):
        image.set_pixel_data(np.ascontiguousarray(stored[:, :, k].T), "MONOCHROME2", 16)  # with a new instance UID
        image.InstanceNumber = k + 1
        image.ImagePositionPatient = [f"{value:.6f}" for value in (lps @ (0, 0, k, 1))[:3]]
        image.save_as(folder / f"{image.SeriesNumber}-{k}", enforce_file_format=True)
    return folder


def center_of(mask: Volume):
    return mask.grid.to_ras(np.argwhere(mask.array).mean(axis=0))


def run(*command):
    """What a program prints."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", check=False)
    return done.stdout + done.stderr
