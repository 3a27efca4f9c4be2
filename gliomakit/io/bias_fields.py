"""The bias field that `prepare` took out of an image, kept in that image's header so that it can be put back.

Other programs move and resample images and keep their headers. So the field is tied to the voxels, not to the world,
and counts only while they are unchanged.
"""

import json
import logging
import zlib
from pathlib import Path

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.volume import Volume
from gliomakit.io.images import read_comments

log = logging.getLogger(__name__)

_MARK = b"GliomaKit bias field "


def as_comment(field: Volume, image: Volume) -> bytes:
    """`image` is the corrected one, as it is written."""
    content = {
        "checksum": _checksum(image),
        "to_voxels": (np.linalg.inv(image.canonical().affine) @ field.affine).tolist(),
        "values": field.array.astype(float).round(5).tolist(),
    }
    return _MARK + json.dumps(content, separators=(",", ":")).encode()


def read_bias_field(path: Path, image: Volume) -> Volume | None:
    """The field of the `image` that was read from `path`."""
    for comment in read_comments(path):
        if comment.startswith(_MARK):
            try:
                content = json.loads(comment.removeprefix(_MARK))
                if content["checksum"] == _checksum(image):
                    affine = image.canonical().affine @ content["to_voxels"]
                    return Volume(np.array(content["values"], np.float32), affine)
            except (ValueError, KeyError, RecursionError) as error:
                raise InputError(f"{path} has a damaged header. Prepare the case again.") from error
            log.warning("%s was changed after its bias correction, and counts as a raw image.", path)
    return None


def _checksum(image: Volume) -> int:
    """Of a sample of the voxels, whatever their order in the file."""
    return zlib.crc32(image.canonical().array[::5, ::5, ::5].astype("<f4").tobytes())
