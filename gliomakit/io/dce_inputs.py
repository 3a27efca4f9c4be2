"""What a DCE series needs beside it: its pulse sequence, a source of T1 and, perhaps, a drawn artery."""

from pathlib import Path

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.volume import Volume
from gliomakit.io.images import read_volume
from gliomakit.io.series import Series, image_beside, side_file

_TR_S = (0.001, 0.2)
_MEDIAN_T1_S = (0.2, 5)


def read_acquisition(series: Series, varied: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's flip angle in degrees and time between pulses in seconds. The angles are `varied`, or all alike."""
    key = "RepetitionTimeExcitation" if "RepetitionTimeExcitation" in series.sidecar else "RepetitionTime"
    flip_deg, tr_s = series.numbers("FlipAngle", 1, 90, "degrees"), series.numbers(key, *_TR_S, "seconds")
    sidecar = side_file(series.path, ".json")
    if varied and not np.ptp(flip_deg):
        raise InputError(f"{sidecar}: FlipAngle must list each volume's own angle, such as [5, 10, 15, 20, 30].")
    if not varied and (np.ptp(flip_deg) or np.ptp(tr_s)):
        raise InputError(f"{sidecar}: FlipAngle and {key} must be the same in all frames of a DCE series.")
    return flip_deg, tr_s


def t1_source(series: Path) -> tuple[Path | None, Path | None]:
    """The variable-flip-angle series beside a DCE series or, failing that, the T1 map."""
    if vfa := image_beside(series, "vfa"):
        return vfa, None
    if t1_map := image_beside(series, "t1[-_ ]?map"):
        return None, t1_map
    raise InputError(
        f"{series} has no T1 to go with it. Put a series vfa.nii.gz or a map t1_map.nii.gz beside it, or pass "
        "--vfa FILE, --t1 FILE or --t1 MS to `gliomakit dce`."
    )


def drawn_artery(series: Path) -> Path | None:
    return image_beside(series, "aif([-_ ]?(mask|roi))?")


def read_t1_map(path: Path) -> Volume:
    """A map in seconds or milliseconds, as seconds."""
    volume = read_volume(path)
    known = volume.array[np.isfinite(volume.array) & (volume.array > 0)]
    median = float(np.median(known)) if known.size else 0
    for per_s in (1, 1000):
        if _MEDIAN_T1_S[0] <= median / per_s <= _MEDIAN_T1_S[1]:
            return volume.with_array(volume.array.astype(np.float32) / per_s)
    raise InputError(f"{path} has a median of {median:.3g}, which is no T1 in seconds or ms. Give a T1 map.")
