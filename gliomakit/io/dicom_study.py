"""The patient, study, series and equipment tags that every DICOM object of ours begins with."""

import unicodedata
from datetime import datetime
from typing import Any

from pydicom import Dataset, config
from pydicom.datadict import dictionary_VM, dictionary_VR
from pydicom.multival import MultiValue
from pydicom.uid import generate_uid
from pydicom.valuerep import validate_value

import gliomakit
from gliomakit.io.dicom_encoding import Tags

# The allow-list. The first group must be present even when empty (type 2); the second is copied where it has a value.
_ALWAYS = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID"),
    *("AccessionNumber", "ReferringPhysicianName", "PositionReferenceIndicator"),
)
_WHERE_GIVEN = (
    *("SpecificCharacterSet", "IssuerOfPatientID", "PatientAge", "PatientSize", "PatientWeight", "StudyDescription"),
    *("StudyInstanceUID", "FrameOfReferenceUID"),
)


def new_uid() -> str:
    return generate_uid(prefix=None)


def new_study(patient_id: str, patient_name: str | None = None, study_date: str | None = None) -> Tags:
    """A study and a frame of reference of their own. The date is YYYYMMDD, by default today."""
    now = datetime.now()
    return dict.fromkeys(_ALWAYS) | {
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientID": _one_line(patient_id),
        "PatientName": _one_line((patient_name or patient_id).replace("=", " ")),
        "StudyDate": study_date or f"{now:%Y%m%d}",
        "StudyTime": f"{now:%H%M%S}",
        "StudyID": "1",
        "StudyInstanceUID": new_uid(),
        "FrameOfReferenceUID": new_uid(),
    }


def study_of(source: Dataset) -> Tags:
    """The allow-listed tags of a source image. What an anonymizer removed or made invalid is empty, or a new UID."""
    valid = {keyword: value for keyword in _ALWAYS + _WHERE_GIVEN if (value := valid_value(source, keyword))}
    if valid.get("PatientSex") not in ("M", "F", "O"):
        valid.pop("PatientSex", None)
    if not all(str(value).isascii() for value in valid.values()):
        valid.setdefault("SpecificCharacterSet", "ISO_IR 100")  # which is how pydicom read it
    if "DeidentificationMethod" in source and source.get("PatientIdentityRemoved") == "YES":
        method = valid_value(source, "DeidentificationMethod")
        valid |= {"PatientIdentityRemoved": "YES", "DeidentificationMethod": method} if method else {}
    return dict.fromkeys(_ALWAYS) | {"StudyInstanceUID": new_uid(), "FrameOfReferenceUID": new_uid()} | valid


def valid_value(source: Dataset, keyword: str) -> Any:
    """A tag's value, or None where it is absent or breaks the rules of its type."""
    value, vr = source.get(keyword), dictionary_VR(keyword)
    if not value or (isinstance(value, MultiValue) and dictionary_VM(keyword) == "1"):
        return None
    try:
        if vr == "DS":
            return str(value) if len(str(value)) <= 16 else float(value)
        for part in value if isinstance(value, MultiValue) else [value]:
            validate_value(vr, str(part), config.RAISE)
    except ValueError:
        return None
    return value


def new_series(study: Tags, sop_class: str, modality: str, number: int, description: str) -> dict[str, Any]:
    now = datetime.now()
    return {
        **study,
        "SOPClassUID": sop_class,
        "Modality": modality,
        "SeriesInstanceUID": new_uid(),
        "SeriesNumber": number,
        "SeriesDescription": plain_text(description),
        "SeriesDate": f"{now:%Y%m%d}",
        "SeriesTime": f"{now:%H%M%S}",
        "Manufacturer": "GliomaKit",
        "ManufacturerModelName": "GliomaKit",
        "DeviceSerialNumber": "0",
        "SoftwareVersions": gliomakit.__version__,
    }


def plain_text(text: str) -> str:
    """At most 64 characters that every character set and every receiver can hold. Accents are dropped."""
    bare = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return _one_line(bare.encode("ascii", "replace").decode())


def _one_line(text: str) -> str:
    """A backslash would start a second value, and control characters are not allowed."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text.replace("\\", "/"))
    return " ".join(printable.split()).encode()[:64].decode(errors="ignore").strip()
