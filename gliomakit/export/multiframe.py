"""The two multi-frame forms: Segmentation (PS3.3 A.51) and Parametric Map (PS3.3 A.75)."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom.tag import Tag
from pydicom.uid import ParametricMapStorage, SegmentationStorage

from gliomakit.export.bundle import Bundle
from gliomakit.export.plan import Color
from gliomakit.io.dicom_encoding import Tags, write_dicom
from gliomakit.io.dicom_mr import pixel_tags, plane_tags, slice_positions_lps
from gliomakit.io.dicom_series import Slice
from gliomakit.io.dicom_study import new_series, new_uid, plain_text

_BY_SEGMENT = ("ReferencedSegmentNumber", "SegmentIdentificationSequence")
_BY_POSITION = ("ImagePositionPatient", "PlanePositionSequence")
_OF_FLOAT_PIXELS = ("Rows", "Columns", "SamplesPerPixel", "PhotometricInterpretation", "BitsAllocated")


def write_segmentation(bundle: Bundle, folder: Path) -> None:
    """One BINARY segment for each region and target, with a frame for each slice from its first to its last."""
    parts = [bundle.frames_of(region.mask) for region in bundle.objects]
    frames = [(number, k) for number, (slices, _) in enumerate(parts, 1) for k in slices]
    tissue = _code("85756007", "SCT", "Tissue")
    tags = {
        **new_series(
            bundle.destination.study, SegmentationStorage, "SEG", 9002, bundle.description("regions, targets")
        ),
        **_multiframe(bundle, frames, _code("113076", "DCM", "Segmentation"), {}),
        **pixel_tags(bundle.grid, 1),
        "ImageType": ["DERIVED", "PRIMARY"],
        "BodyPartExamined": "BRAIN",
        "SegmentationType": "BINARY",
        "SegmentSequence": [
            {
                "SegmentNumber": number,
                "SegmentLabel": plain_text(region.name),
                "SegmentDescription": bundle.notice,
                "SegmentAlgorithmType": "SEMIAUTOMATIC",
                "SegmentAlgorithmName": "GliomaKit",
                "SegmentedPropertyCategoryCodeSequence": tissue,
                "SegmentedPropertyTypeCodeSequence": tissue,
                "RecommendedDisplayCIELabValue": _cielab(region.color),
            }
            for number, region in enumerate(bundle.objects, 1)
        ],
        "PixelData": np.packbits(np.concatenate([pixels for _, pixels in parts]), bitorder="little").tobytes(),
    }
    folder.mkdir()
    write_dicom(tags, folder / "SEG00001.dcm")


def write_parametric_map(bundle: Bundle, folder: Path) -> None:
    """The probability as 32-bit floats from 0 to 1, on the slices that the map touches."""
    assert bundle.probability is not None
    slices, pixels = bundle.frames_of(bundle.probability)
    image_type = ["DERIVED", "PRIMARY", "VOLUME", "QUANTITY"]
    shared = {
        "FrameAnatomySequence": [{"AnatomicRegionSequence": _code("12738006", "SCT", "Brain"), "FrameLaterality": "U"}],
        "PixelValueTransformationSequence": [{"RescaleIntercept": 0, "RescaleSlope": 1, "RescaleType": "US"}],
        "FrameVOILUTSequence": [{"WindowCenter": 0.5, "WindowWidth": 1, "VOILUTFunction": "LINEAR_EXACT"}],
        "ParametricMapFrameTypeSequence": [{"FrameType": image_type}],
        "RealWorldValueMappingSequence": [
            {
                "LUTLabel": "PROBABILITY",
                "LUTExplanation": "Probability of tumor-rich tissue; 0 where not mapped",
                "MeasurementUnitsCodeSequence": _code("1", "UCUM", "no units"),
                "RealWorldValueFirstValueMapped": 0,
                "RealWorldValueLastValueMapped": 1,
                "RealWorldValueIntercept": 0,
                "RealWorldValueSlope": 1,
            }
        ],
    }
    tags = {
        **new_series(bundle.destination.study, ParametricMapStorage, "MR", 9005, bundle.description("probability map")),
        **_multiframe(bundle, [(None, k) for k in slices], _code("110001", "DCM", "Image Processing"), shared),
        **{keyword: value for keyword, value in pixel_tags(bundle.grid, 32).items() if keyword in _OF_FLOAT_PIXELS},
        "ImageType": image_type,
        "ContentQualification": "RESEARCH",
        "PresentationLUTShape": "IDENTITY",
        "BurnedInAnnotation": "NO",
        "RecognizableVisualFeatures": "NO",
        "AcquisitionContextSequence": [],
        "FloatPixelData": pixels.astype("<f4", copy=False).tobytes(),
    }
    folder.mkdir()
    write_dicom(tags, folder / "PM000001.dcm")


def reference_to(image: Slice) -> Tags:
    frame = {"ReferencedFrameNumber": image.frame} if image.frame else {}
    return {"ReferencedSOPClassUID": image.sop_class, "ReferencedSOPInstanceUID": image.uid, **frame}


def _multiframe(bundle: Bundle, frames: Sequence[tuple[int | None, int]], derivation: list[Tags], shared: Tags) -> Tags:
    """What both forms have. A frame is a segment's number, if any, and a slice."""
    sources, positions, plane = bundle.destination.slices, slice_positions_lps(bundle.grid), plane_tags(bundle.grid)
    ranks = {k: rank for rank, k in enumerate(sorted({k for _, k in frames}), 1)}
    purpose = {
        "PurposeOfReferenceCodeSequence": _code("121322", "DCM", "Source image for image processing operation"),
        "SpatialLocationsPreserved": "YES",
    }
    organization = {"DimensionOrganizationUID": new_uid()}
    measures = {keyword: value for keyword, value in plane.items() if keyword != "ImageOrientationPatient"}
    instances = {sources[k].uid: sources[k].sop_class for k in ranks}
    stamp, now = bundle.plan.stamp, datetime.now()
    return {
        "SOPInstanceUID": new_uid(),
        "InstanceNumber": 1,
        "ContentDate": f"{now:%Y%m%d}",
        "ContentTime": f"{now:%H%M%S}",
        "ContentLabel": "RESEARCH",
        "ContentDescription": stamp.short if stamp else "Research",
        "ContentCreatorName": None,
        "ImageComments": bundle.notice,
        "LossyImageCompression": "00",
        "NumberOfFrames": len(frames),
        "ReferencedSeriesSequence": [
            {
                "SeriesInstanceUID": sources[0].series_uid,
                "ReferencedInstanceSequence": [
                    {"ReferencedSOPClassUID": sop_class, "ReferencedSOPInstanceUID": uid}
                    for uid, sop_class in instances.items()
                ],
            }
        ],
        "DimensionOrganizationSequence": [organization],
        "DimensionIndexSequence": [
            {**organization, "DimensionIndexPointer": Tag(index), "FunctionalGroupPointer": Tag(group)}
            for index, group in ([_BY_SEGMENT, _BY_POSITION] if frames[0][0] else [_BY_POSITION])
        ],
        "SharedFunctionalGroupsSequence": [
            {
                "PlaneOrientationSequence": [{"ImageOrientationPatient": plane["ImageOrientationPatient"]}],
                "PixelMeasuresSequence": [measures],
                **shared,
            }
        ],
        "PerFrameFunctionalGroupsSequence": [
            {
                "DerivationImageSequence": [
                    {
                        "SourceImageSequence": [{**reference_to(sources[k]), **purpose}],
                        "DerivationCodeSequence": derivation,
                    }
                ],
                "FrameContentSequence": [{"DimensionIndexValues": [segment, ranks[k]] if segment else [ranks[k]]}],
                "PlanePositionSequence": [{"ImagePositionPatient": positions[k]}],
                **({"SegmentIdentificationSequence": [{"ReferencedSegmentNumber": segment}]} if segment else {}),
            }
            for segment, k in frames
        ],
    }


def _code(value: str, scheme: str, meaning: str) -> list[Tags]:
    return [{"CodeValue": value, "CodingSchemeDesignator": scheme, "CodeMeaning": meaning}]


@cache
def _cielab(color: Color) -> tuple[int, ...]:
    """L*, a* and b*, each stretched over 16 bits."""
    return tuple(257 * band.tobytes()[0] for band in Image.new("RGB", (1, 1), color).convert("LAB").split())
