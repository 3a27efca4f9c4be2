"""Dividing a lesion into zones."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import ndimage

from gliomakit.core.labels import Zone
from gliomakit.core.volume import Volume
from gliomakit.prepare.outline import CAVITY, UNDIVIDED, UNSEEN, Segments, meaning_of_name, meanings_of_numbers

ZONE_COLORS = {Zone.NON_ENHANCING: (60, 230, 90), Zone.ENHANCING: (255, 225, 0), Zone.NECROSIS: (235, 90, 235)}

_MIN_NECROTIC_FRACTION = 0.1  # of a label that means necrosis
_MOSTLY_SEEN = 0.95  # of such a label; else its rim may lie where T1+C has no data
_MIN_ENHANCEMENT = 0.7  # in interquartile ranges of the brain: the median of an enhancing label


def zones_of(
    segments: Segments, enhancement: Volume | None, fluid: Volume, predict_zones: Callable[[], np.ndarray]
) -> tuple[np.ndarray, list[str]]:
    """`Zone` values or `CAVITY` for segments on one grid with the other arguments, and notes on how they were read.

    `enhancement` is the standardized T1+C, which decides whether numbered segments follow BraTS. `predict_zones` gives
    the network's zones, and is called only if needed. Where `enhancement` is NaN and the segments name no zone, the
    value is `UNSEEN`.
    """
    predict_zones = cache(predict_zones)
    whole = np.logical_or.reduce(list(segments.values()))
    seen = whole & np.isfinite(enhancement.array) if enhancement else np.zeros_like(whole)
    numbered = {name: mask for name, mask in segments.items() if isinstance(name, int)}

    levels = {
        number: np.median(enhancement.array[mask & seen])
        for number, mask in numbered.items()
        if enhancement and seen[mask].any()
    }

    def enhances(number: int) -> bool | None:
        if number not in levels:
            return None
        others = max((level for other, level in levels.items() if other != number), default=0)
        return bool(levels[number] > max(_MIN_ENHANCEMENT, others + _MIN_ENHANCEMENT / 2))

    meanings: dict[str | int, int] = {name: meaning_of_name(name) for name in segments if isinstance(name, str)}

    def is_hollow(number: int) -> bool:
        """Filled with fluid, or dark on T1+C and inside the rest, as a cavity that holds blood is."""
        mask, surface = numbered[number], whole & ~ndimage.binary_erosion(whole)
        dark = levels.get(number, 0) < 0
        return bool(fluid.array[mask].mean() > 0.5 or (dark and surface[mask].mean() < surface[whole].mean()))

    for number, meaning in meanings_of_numbers(numbered, enhances, is_hollow).items():
        meanings[number] = meaning
    zones = whole * np.int8(Zone.NON_ENHANCING)
    if enhancement and UNDIVIDED in meanings.values():
        zones = predict_zones() * whole
        zones[whole & ~seen] = UNSEEN
    for meaning in (Zone.NON_ENHANCING, Zone.ENHANCING, Zone.NECROSIS, CAVITY):  # where they overlap, the inner wins
        for name, mask in segments.items():
            if meanings[name] == meaning:
                zones[mask] = meaning
    notes = _notes(meanings, enhancement is not None)
    if enhancement and meanings.get(1) == Zone.NECROSIS:  # BraTS before 2021 also gave 1 to solid, non-enhancing tumor
        core = numbered[1]
        if (
            core.sum() > np.count_nonzero(zones == Zone.ENHANCING)
            and seen[core].mean() > _MOSTLY_SEEN
            and np.mean(predict_zones()[core] == Zone.NECROSIS) < _MIN_NECROTIC_FRACTION
        ):
            zones[core] = Zone.NON_ENHANCING
            notes.append("Label 1 does not look necrotic, so it counts as non-enhancing tumor.")
    if (unseen_ml := np.count_nonzero(zones == UNSEEN) * fluid.grid.voxel_ml) >= 0.05:
        notes.append(f"T1+C has no data for {unseen_ml:.1f} mL of the lesion, which get no zone and are not measured.")
    return zones, notes


def zone_volumes_ml(zones: Volume | None) -> dict[str, float]:
    volumes = {
        zone.name.lower(): np.count_nonzero(zones.array == zone) * zones.grid.voxel_ml if zones else 0.0
        for zone in Zone
    }
    return volumes | {"total": sum(volumes.values())}


def _notes(meanings: dict[str | int, int], has_t1c: bool) -> list[str]:
    notes = [
        f"Segment {name} of the lesion mask is read as a resection cavity, and is left out."
        for name, meaning in meanings.items()
        if meaning == CAVITY
    ]
    undivided = [str(name) for name, meaning in meanings.items() if meaning == UNDIVIDED]
    if undivided and not has_t1c:
        notes.append("Without T1+C the lesion cannot be divided: enhancing tissue and necrosis count as non-enhancing.")
    elif len(undivided) > 1:
        notes.append(
            f"Segments {', '.join(undivided)} of the lesion mask name no zones that the images confirm, so they were "
            "joined and divided anew. To keep them, name them enhancing, non-enhancing or necrosis."
        )
    return notes
