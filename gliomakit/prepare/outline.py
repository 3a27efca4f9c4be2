"""What the segments of a user's outline mean."""

import re
from collections.abc import Callable

import numpy as np
from scipy import ndimage

from gliomakit.core.components import component_named
from gliomakit.core.labels import Zone

Segments = dict[str | int, np.ndarray]
UNDIVIDED, CAVITY, UNSEEN = 0, -1, -2  # beside the values of `Zone`

# The first pattern that a name holds decides.
_MEANINGS = {
    r"^(?!.*(enh|tumou?r|wall|rim|margin)).*cavity|^(rc|resect\w*( bed| area| site)?)$|tumou?r cavity$": CAVITY,
    r"whole|^wt$|^tc$|(non|not|excl\w*|without) ?necro|^enh.*necro": UNDIVIDED,
    r"necro|cyst|^ncr\b": Zone.NECROSIS,
    r"(non?|not|un) ?(contrast )?enh|edema|infiltr|^(ed|net|netc|nce|ncet|snfh|bat)$": Zone.NON_ENHANCING,
    r"enhanc|^(et|ce|cet|enh)$": Zone.ENHANCING,
}
_NO_LESION = (
    r"^((left|right|lateral|contralateral|normal|healthy) )*"
    r"(brain|brain mask|nawm|(white|gr[ae]y) matter|csf|ventricles?|vessels?|skull|skin|background|(\w+ )?tracts?)$"
)


def lesion_segments(segments: Segments) -> Segments:
    """The segments that are not empty and not named as normal anatomy. Slicer's `Segment_4` is the number 4."""
    kept: Segments = {}
    for name, mask in segments.items():
        if isinstance(name, str) and (numbered := re.fullmatch(r"(?:segment|label)? ?(\d+)", _words(name))):
            name = int(numbered[1])
        if not re.search(_NO_LESION, _words(name)) and mask.any():
            kept[name] = kept[name] | mask if name in kept else mask
    return kept


def meaning_of_name(name: str) -> int:
    if component := component_named(name):  # to sRANO, radiation necrosis is tissue that enhances
        return component.zone
    return next((meaning for pattern, meaning in _MEANINGS.items() if re.search(pattern, _words(name))), UNDIVIDED)


def meanings_of_numbers(
    numbered: dict[int, np.ndarray], enhances: Callable[[int], bool | None], is_hollow: Callable[[int], bool]
) -> dict[int, int]:
    """BraTS's meanings where the images agree with them, else `UNDIVIDED`. Without T1+C, `enhances` gives None."""
    meanings = dict.fromkeys(numbered, UNDIVIDED)
    if not numbered.keys() <= {1, 2, 3, 4}:
        return meanings
    if 4 in numbered and not enhances(4) and (3 in numbered or is_hollow(4)):
        meanings[4] = CAVITY
    rest = [number for number in numbered if meanings[number] != CAVITY]
    rims = [number for number in rest if number > 2]
    if len(rest) < 2 or len(rims) != 1 or enhances(rims[0]) is False:
        return meanings
    if 1 in rest:  # necrosis lies inside; edema under that number would not
        whole = np.logical_or.reduce(list(numbered.values()))
        surface = whole & ~ndimage.binary_erosion(whole)
        if surface[numbered[1]].mean() > surface[numbered[2 if 2 in rest else rims[0]]].mean():
            return meanings
    return meanings | {n: {1: Zone.NECROSIS, 2: Zone.NON_ENHANCING}.get(n, Zone.ENHANCING) for n in rest}


def _words(name: str | int) -> str:
    return " ".join(re.findall(r"[a-z]+|\d+", str(name).lower()))
