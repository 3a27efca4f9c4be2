"""DICOM files from plain dictionaries, written by pydicom in Explicit VR Little Endian."""

from collections.abc import Mapping
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import DataElement, Dataset, FileMetaDataset
from pydicom.datadict import dictionary_VR
from pydicom.filebase import DicomBytesIO, DicomIO
from pydicom.filewriter import write_data_element, write_file_meta_info
from pydicom.tag import Tag
from pydicom.uid import ExplicitVRLittleEndian

Tags = Mapping[str, Any]
"""Values by keyword. A sequence is a list of `Tags`, and None is an empty value."""

MOST_VALUE_BYTES = 65534  # of a value that is neither a sequence nor pixel data

_PREAMBLE = bytes(128) + b"DICM"
_EITHER_VR = {"OB or OW": "OW", "US or SS": "US"}


def write_dicom(tags: Tags, path: Path) -> None:
    write_instances(tags, {path: {}})


def write_instances(shared: Tags, files: Mapping[Path, Tags]) -> None:
    """Write files that have the `shared` tags, and each its own.

    The shared tags are encoded once. `dcmwrite` does so for each file, which makes a series about 2.5 times slower.
    """
    charset, meta = shared.get("SpecificCharacterSet"), FileMetaDataset()
    meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID = shared["SOPClassUID"], ExplicitVRLittleEndian
    common = _encoded(shared, charset)
    for path, own in files.items():
        meta.MediaStorageSOPInstanceUID = own.get("SOPInstanceUID") or shared["SOPInstanceUID"]
        elements = common | _encoded(own, charset)
        with path.open("wb") as file:
            file.write(_PREAMBLE)
            write_file_meta_info(DicomIO(file), meta)
            file.writelines(elements[tag] for tag in sorted(elements))


def _encoded(tags: Tags, charset: str | list[str] | None) -> dict[int, bytes]:
    encoded = {}
    for element in starmap(_element, tags.items()):
        buffer = DicomBytesIO()
        buffer.is_implicit_VR, buffer.is_little_endian = False, True
        write_data_element(buffer, element, charset)
        encoded[int(element.tag)] = buffer.getvalue()
    return encoded


def _element(keyword: str, value: Any) -> DataElement:
    tag = Tag(keyword)
    vr = dictionary_VR(tag)
    if vr == "SQ":
        value = [Dataset({one.tag: one for one in starmap(_element, item.items())}) for item in value]
    elif vr == "DS" and not isinstance(value, str | None):
        # Nine digits, with sign, point and exponent, are at most 15 of the 16 characters allowed. As one text, a
        # contour's numbers do not each become an object.
        text = "\\".join(f"{number:.9g}" for number in np.asarray_chkfinite(value, float).ravel().tolist())
        return DataElement(tag, vr, text, already_converted=True)
    elif isinstance(value, tuple | np.ndarray):
        value = np.asarray(value).tolist()
    return DataElement(tag, _EITHER_VR.get(vr, vr), value)
