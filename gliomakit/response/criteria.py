"""Which RANO criteria apply, and their thresholds. After Wen 2010 (RANO) and Wen 2023 (RANO 2.0)."""

from dataclasses import dataclass

from gliomakit.core.errors import InputError

VERSIONS = ("2.0", "2010")
MEASURES = ("either", "diameters", "volume")
DISEASES = ("auto", "enhancing", "nonenhancing", "mixed")

MEASURABLE_MM = 10
CONFIRMATION_DAYS = 28
DAYS_AFTER_RADIOTHERAPY = range(-42, 84)  # the six weeks of a course and the twelve after it


@dataclass(frozen=True)
class Measure:
    """One size of a `Visit`, the changes in percent that earn a category, and the least that counts as measurable."""

    field: str
    title: str
    unit: str
    progression: float
    partial: float
    minor: float | None
    measurable: float

    @property
    def enhancing(self) -> bool:
        return self.minor is None


SPD = Measure("spd_mm2", "SPD", "mm²", 25, -50, None, MEASURABLE_MM**2)
VOLUME = Measure("volume_ml", "volume", "mL", 40, -65, None, 0.5)  # a ball 10 mm across
NONENHANCING_SPD = Measure("nonenhancing_spd_mm2", "non-enhancing SPD", "mm²", 25, -50, -25, SPD.measurable)
NONENHANCING_VOLUME = Measure("nonenhancing_volume_ml", "non-enhancing volume", "mL", 40, -65, -40, VOLUME.measurable)


@dataclass(frozen=True)
class Criteria:
    """`measure` and `disease` narrow which sizes are judged. With `further_growth`, a preliminary PD becomes the
    reference for later scans, so that only another threshold's growth confirms it.
    """

    version: str = "2.0"
    measure: str = "either"
    disease: str = "auto"
    further_growth: bool = False

    def __post_init__(self) -> None:
        for value, choices in ((self.version, VERSIONS), (self.measure, MEASURES), (self.disease, DISEASES)):
            if value not in choices:
                raise InputError(f"{value!r} is none of {', '.join(map(repr, choices))}. Choose one of them.")
        if self.is_2010 and (self.measure == "volume" or self.disease in ("nonenhancing", "mixed")):
            raise InputError("RANO 2010 has thresholds only for the diameters of enhancing tumor. Use --criteria 2.0.")
        if self.is_2010 and self.further_growth:
            raise InputError("RANO 2010 has no preliminary PD that further growth could confirm. Use --criteria 2.0.")

    @property
    def is_2010(self) -> bool:
        return self.version == "2010"

    @property
    def measures(self) -> list[Measure]:
        """The sizes that are judged where a patient has them."""
        if self.is_2010:
            return [SPD]
        unit = {"diameters": SPD.unit, "volume": VOLUME.unit}.get(self.measure)
        return [
            measure
            for measure in (SPD, VOLUME, NONENHANCING_SPD, NONENHANCING_VOLUME)
            if unit in (None, measure.unit) and (measure.enhancing or self.disease != "enhancing")
        ]


def percent_change(value: float, reference: float) -> float:
    """Rounded far below any real precision, so that 1.4 on 1.0 is 40% and not 39.999…%."""
    if reference == 0:
        return float("inf") if value else 0.0
    return round(100 * (value - reference) / reference, 6)
