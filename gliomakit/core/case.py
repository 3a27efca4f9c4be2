"""One patient's images at one visit."""

from dataclasses import dataclass, field

import numpy as np

from gliomakit.core.roles import WEIGHTED
from gliomakit.core.volume import Grid, Volume

ORIGIN_FILE = "case.json"
CONFIRMABLE_CHECKS = ("contrasts", "lesion")


@dataclass(frozen=True)
class Origin:
    """Where a case came from: the phantom, a DICOM study (`study_date` as YYYYMMDD), or neither."""

    synthetic: bool = False
    patient_id: str | None = None
    study_date: str | None = None

    @classmethod
    def from_json(cls, fields: dict[str, object]) -> "Origin":
        """In a file that was typed by hand, the ID and the date may be numbers."""
        texts = (None if fields.get(key) is None else str(fields[key]) for key in ("patient_id", "study_date"))
        return cls(fields.get("synthetic") is True, *texts)


@dataclass(frozen=True, eq=False)
class Outline:
    """A user's lesion outline: a mask for each segment name or, where there are no names, for each label number."""

    segments: dict[str | int, np.ndarray]
    grid: Grid


@dataclass(frozen=True, eq=False)
class Case:
    """Contrasts by role, and the masks that the user gave, each on its own grid and as stored.

    A map that was computed from a raw series has in `guides` the image, on its own grid, that it is aligned by.
    `notes` tell what was done in reading the case. `confirmed` names the `CONFIRMABLE_CHECKS` that only give
    a note, and `file_names` gives each role's file for messages.
    """

    name: str
    images: dict[str, Volume]
    lesion: Outline | None = None
    brain_mask: Volume | None = None
    nawm: Volume | None = None
    origin: Origin = field(default_factory=Origin)
    guides: dict[str, Volume] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    confirmed: tuple[str, ...] = ()
    file_names: dict[str, str] = field(default_factory=dict)

    @property
    def reference_role(self) -> str:
        return next(role for role in WEIGHTED if role in self.images)

    @property
    def reference(self) -> Volume:
        return self.images[self.reference_role]
