"""Quantitative maps in one set of units. They are converted where the unit is certain, and refused where it is not.

Diffusivities are in 10⁻³ mm²/s, APTw in percent, Ktrans and kep in 1/min, vp and ve fractions, and rCBV and rCBF
relative to normal-appearing white matter.
"""

from dataclasses import dataclass

import numpy as np

from gliomakit.core.case import Case
from gliomakit.core.errors import InputError, naming
from gliomakit.core.labels import Zone
from gliomakit.core.resample import resample
from gliomakit.core.roles import MAPS_OF_SERIES, WEIGHTED
from gliomakit.core.volume import Volume
from gliomakit.prepare.tissue import FEWEST_SAMPLES, NormalTissue, Survey, normal_values

_LESION_ONLY = (*MAPS_OF_SERIES["dce"], "aptw")  # these may be given for the lesion alone
# The median of normal brain. Each range spans less than a factor of ten, so at most one power of ten fits.
_NORMAL_MEDIANS = {"md": (0.5, 1.6), "adc": (0.5, 1.6), "p": (0.85, 2.8), "q": (0.12, 0.7), "fa": (0.1, 0.5)}
_APTW_PERCENT = (0.4, 35)  # the 99th percentile of the brain's absolute values
# The 90th percentile of Ktrans in enhancing tissue, per minute. Below the first bound nothing would visibly enhance.
_KTRANS_TOO_LOW, _KTRANS = 0.002, (0.008, 5.0)
_SLOWEST_KEP = 0.03  # per minute: a washout that takes half an hour cannot be measured


@dataclass(frozen=True, eq=False)
class MapValues:
    """A map's values, where it has data, in the whole brain, its normal part, white matter and the enhancing zone."""

    brain: np.ndarray
    normal: np.ndarray
    white: np.ndarray
    enhancing: np.ndarray


def unit_factors(case: Case, survey: Survey, tissue: NormalTissue, zones: Volume | None) -> dict[str, float]:
    """DCE and APTw maps that come with a guide were computed by us, and are in our units however low they are."""
    maps, factors = {}, {}
    roles = [role for role in case.images if role not in WEIGHTED]
    rim = resample(zones, survey.brain.grid, nearest=True).array == Zone.ENHANCING if zones and roles else False
    rim = survey.brain.array & rim & (np.sum(rim) >= FEWEST_SAMPLES)
    for role in roles:
        with naming(f"{case.name}: {role}"):
            if role in _LESION_ONLY and not len(survey.known(role, tissue.brain)) >= FEWEST_SAMPLES:
                normal = white = np.empty(0)
            else:
                normal, white = normal_values(survey, role, tissue)
            maps[role] = MapValues(survey.known(role, survey.brain.array), normal, white, survey.known(role, rim))
    for role in roles:
        with naming(f"{case.name}: {role}"):
            factors[role] = 1.0 if role in case.guides and role in _LESION_ONLY else unit_factor(role, maps)
    return factors


def unit_factor(role: str, maps: dict[str, MapValues]) -> float:
    """What the map `role` is to be multiplied by."""
    values = maps[role]
    if role in ("rcbv", "rcbf"):
        if _quantile(values.white) <= 0:
            raise InputError("is zero in white matter, so it cannot be made relative to it. Compute the map again.")
        return 1 / _quantile(values.white)
    if role in _NORMAL_MEDIANS:
        return _fitting(_quantile(values.normal), _NORMAL_MEDIANS[role], 10.0 ** np.arange(-6, 10), "normal brain")
    if role == "aptw":
        return _fitting(_quantile(np.abs(values.brain), 0.99), _APTW_PERCENT, np.array([1, 100]), "its extremes")
    if role == "vp":  # plasma fills a few percent of the brain
        return 0.01 if _quantile(values.normal) > 0.2 or _quantile(values.brain, 0.99) > 1.5 else 1.0
    if role == "ve":
        return 0.01 if _quantile(values.brain[values.brain > 0], 0.75) > 1.5 else 1.0
    if role == "ktrans":
        return _ktrans_factor(maps)
    return _kep_factor(maps) if role == "kep" else 1.0


def _fitting(level: float, usual: tuple[float, float], factors: np.ndarray, where: str) -> float:
    fits = factors[(usual[0] <= level * factors) & (level * factors <= usual[1])]
    if not fits.size:
        raise InputError(
            f"is about {level:.3g} in {where}, which fits no usual unit ({usual[0]} to {usual[1]} would). "
            "Which unit is it in? Apply the scanner's scale factor."
        )
    return float(fits[0])


def _ktrans_factor(maps: dict[str, MapValues]) -> float:
    values = maps["ktrans"]
    level = _quantile(values.enhancing, 0.9)
    if level <= 0:  # nothing enhances, so any low value may be true
        return 0.001 if _quantile(values.brain, 0.99) > 2 * _KTRANS[1] else 1.0
    if level < _KTRANS[0] and _ktrans_over_kep_ve(maps) and _quantile(maps["kep"].enhancing) >= _SLOWEST_KEP:
        return _fitting(_ktrans_over_kep_ve(maps), (0.2, 5), np.array([1, 60]), "ratio to kep·ve")
    if level < _KTRANS_TOO_LOW:
        return _fitting(level, (_KTRANS[0], 60 * _KTRANS_TOO_LOW), np.array([60]), "enhancing tissue")
    return _fitting(level, _KTRANS, np.array([1, 0.001]), "enhancing tissue")


def _kep_factor(maps: dict[str, MapValues]) -> float:
    if ratio := _ktrans_over_kep_ve(maps):
        return _fitting(1 / (ratio * _ktrans_factor(maps)), (0.2, 5), np.array([1, 60, 0.001]), "ratio to Ktrans/ve")
    level = _quantile(maps["kep"].enhancing, 0.9)
    return _fitting(level, (_SLOWEST_KEP, 20), np.array([1, 0.001]), "enhancing tissue") if level > 0 else 1.0


def _ktrans_over_kep_ve(maps: dict[str, MapValues]) -> float:
    """About 1 where Ktrans and kep share a unit; 0 where it is not known."""
    if not maps.keys() >= {"ktrans", "kep", "ve"}:
        return 0.0
    ktrans, kep, ve = (_quantile((v := maps[role].enhancing)[v > 0]) for role in ("ktrans", "kep", "ve"))
    return ktrans / (kep * ve * unit_factor("ve", maps)) if min(ktrans, kep, ve) > 0 else 0.0


def _quantile(values: np.ndarray, quantile: float = 0.5) -> float:
    return float(np.quantile(values, quantile)) if values.size else 0.0
