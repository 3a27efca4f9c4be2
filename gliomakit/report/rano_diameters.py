"""Pictures of a lesion's diameters, on the slice that was measured."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from PIL import ImageDraw

from gliomakit.core.volume import Volume
from gliomakit.report.page import Picture, as_jpeg
from gliomakit.report.slices import GREEN, YELLOW, View, display_window
from gliomakit.response.lesions import Diameters
from gliomakit.response.records import Record, diameters_of

_WIDTH_MM, _PIXELS = 130, 260


def diameter_pictures(image: Volume, pairs: Sequence[Diameters]) -> Iterator[bytes]:
    view = View(image, display_window(image))
    for pair in pairs:
        center = pair.long_ras.mean(axis=0)
        picture = view.plane("axial", center, _WIDTH_MM, _PIXELS)
        for line, color in ((pair.long_ras, GREEN), (pair.short_ras, YELLOW)):
            ends = (_PIXELS - 1) / 2 - (line - center)[:, :2] * _PIXELS / _WIDTH_MM
            ImageDraw.Draw(picture).line(ends.ravel().tolist(), color, 2)
        yield as_jpeg(picture)


def pictures_that_matter(row: Record, drawn: Mapping[Diameters, bytes]) -> Iterator[Picture]:
    """Those of a visit's targets, and of its new and its larger enhancing lesions. `drawn` is in the first's frame."""
    for lesion in row["lesions"]:
        shown = lesion["target"] or lesion["new"] or (lesion["enhancing"] and lesion["product_mm2"] >= 50)
        for pair in map(diameters_of, lesion["diameters"] if shown else ()):
            ends = pair.moved(np.array(row["to_first_visit"])).long_ras
            jpeg = next(jpeg for other, jpeg in drawn.items() if np.allclose(other.long_ras, ends, atol=1e-6))
            role = "target" if lesion["target"] else "new" if lesion["new"] else "non-target"
            yield Picture(jpeg, f"{row['date']}, {role} {lesion['name']}: {pair.long_mm:.0f} × {pair.short_mm:.0f} mm")
