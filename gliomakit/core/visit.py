"""What is known about a patient on one day of follow-up."""

import datetime
from dataclasses import dataclass, replace
from enum import StrEnum

SIZES = ("spd_mm2", "volume_ml", "nonenhancing_spd_mm2", "nonenhancing_volume_ml")


class Category(StrEnum):
    """RANO's complete, partial and minor response, stable and progressive disease, and not evaluable."""

    BASELINE = "baseline"
    CR = "CR"
    PR = "PR"
    MR = "MR"
    SD = "SD"
    PD = "PD"
    NE = "NE"


@dataclass(frozen=True)
class Visit:
    """Sizes are sums over the target lesions; SPD is the sum of products of perpendicular diameters. None is unknown.

    `clinical` is `better`, `stable` or `worse`. `histology` means that tissue has shown tumor. `flair_is` says, for
    the whole patient, whether the non-enhancing part of an outline is `tumor` or `edema`. `remarks` are repeated in
    the call's reason, and `source` names the visit's row in messages.
    """

    patient: str
    date: datetime.date
    spd_mm2: float | None = None
    volume_ml: float | None = None
    nonenhancing_spd_mm2: float | None = None
    nonenhancing_volume_ml: float | None = None
    new_lesion: bool = False
    nontarget_present: bool = False
    nontarget_progression: bool = False
    flair_progression: bool = False
    outside_field: bool = False
    histology: bool = False
    steroid_mg: float | None = None
    clinical: str | None = None
    rt_end: datetime.date | None = None
    flair_is: str | None = None
    reader_category: Category | None = None
    reader_reason: str = ""
    remarks: tuple[str, ...] = ()
    source: str = ""

    def with_remark(self, remark: str) -> "Visit":
        return replace(self, remarks=(*self.remarks, remark))

    @property
    def measured(self) -> bool:
        return any(getattr(self, size) is not None for size in SIZES)

    @property
    def place(self) -> str:
        return self.source or f"{self.patient}, {self.date}"
