"""The RT Structure Set (PS3.3 A.19)."""

from pathlib import Path

import numpy as np
from pydicom.uid import RTStructureSetStorage

from gliomakit.core.volume import RAS_TO_LPS, transform_points
from gliomakit.export.bundle import Bundle
from gliomakit.export.contours import polygons_of
from gliomakit.export.multiframe import reference_to
from gliomakit.export.plan import Region
from gliomakit.io.dicom_encoding import MOST_VALUE_BYTES, Tags, write_dicom
from gliomakit.io.dicom_study import new_series, new_uid, plain_text

_MOST_CORNERS = MOST_VALUE_BYTES // (3 * len("-1234.5678\\"))
_STUDY_SOP_CLASS = "1.2.840.10008.3.1.2.3.1"  # retired, but it is what planning systems write here


def write_structures(bundle: Bundle, folder: Path) -> None:
    study, sources = bundle.destination.study, bundle.destination.slices
    series = new_series(study, RTStructureSetStorage, "RTSTRUCT", 9006, bundle.description("regions, targets"))
    numbered = list(enumerate(bundle.objects, 1))
    referenced = {
        "ReferencedSOPClassUID": _STUDY_SOP_CLASS,
        "ReferencedSOPInstanceUID": study["StudyInstanceUID"],
        "RTReferencedSeriesSequence": [
            {"SeriesInstanceUID": sources[0].series_uid, "ContourImageSequence": list(map(reference_to, sources))}
        ],
    }
    tags = {
        **series,
        "SOPInstanceUID": new_uid(),
        "InstanceNumber": 1,
        "OperatorsName": None,
        "StructureSetLabel": "Research",
        "StructureSetName": series["SeriesDescription"],
        "StructureSetDescription": bundle.notice,
        "StructureSetDate": series["SeriesDate"],
        "StructureSetTime": series["SeriesTime"],
        "ApprovalStatus": "UNAPPROVED",
        "ReferencedFrameOfReferenceSequence": [
            {"FrameOfReferenceUID": study["FrameOfReferenceUID"], "RTReferencedStudySequence": [referenced]}
        ],
        "StructureSetROISequence": [
            {
                "ROINumber": number,
                "ReferencedFrameOfReferenceUID": study["FrameOfReferenceUID"],
                "ROIName": plain_text(region.name),
                "ROIVolume": region.volume_ml,
                "ROIGenerationAlgorithm": "SEMIAUTOMATIC",
            }
            for number, region in numbered
        ],
        "ROIContourSequence": [
            {
                "ReferencedROINumber": number,
                "ROIDisplayColor": region.color,
                "ContourSequence": _contours(bundle, region),
            }
            for number, region in numbered
        ],
        "RTROIObservationsSequence": [
            {"ObservationNumber": n, "ReferencedROINumber": n, "RTROIInterpretedType": None, "ROIInterpreter": None}
            for n, _ in numbered
        ],
    }
    folder.mkdir()
    write_dicom(tags, folder / "RS000001.dcm")


def _contours(bundle: Bundle, region: Region) -> list[Tags]:
    to_lps = RAS_TO_LPS @ region.mask.affine
    return [
        {
            "ContourImageSequence": [reference_to(source)],
            "ContourGeometricType": "CLOSED_PLANAR",
            "NumberOfContourPoints": len(polygon),
            "ContourData": transform_points(to_lps, np.column_stack([polygon, np.full(len(polygon), k)])).round(4),
        }
        for k, source in enumerate(bundle.destination.slices[bundle.box_of(region.mask)[2]])
        for polygon in polygons_of(region.mask.array[:, :, k], _MOST_CORNERS)
    ]
