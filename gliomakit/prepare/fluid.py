"""Free fluid: cerebrospinal fluid, cysts and cavities."""

import numpy as np

from gliomakit.core.resample import resample
from gliomakit.core.volume import Grid, Volume
from gliomakit.prepare.normalization import Scale

# Between edema and fluid: as multiples of white matter's signal, and in 10⁻³ mm²/s.
DARK_ON_FLAIR, DARK_ON_T1, _BRIGHT_ON_T2, _FREE_DIFFUSION = 0.7, 0.6, 2.0, 2.3
_BRIGHT_ON_T2_ALONE = 2.8
_EDEMA_ON_FLAIR = 1.3  # brighter than this, what T1 and T2 take for fluid is edema or tumor


def fluid_on(grid: Grid, images: dict[str, Volume], scales: dict[str, Scale]) -> Volume:
    """Where prepared images show fluid: suppressed on FLAIR, freely diffusing, or dark on T1 and bright on T2."""

    def relative(role: str) -> np.ndarray:
        return scales[role].relative(resample(images[role], grid).array)

    fluid = np.zeros(grid.shape, bool)
    t1 = next((role for role in ("t1c", "t1") if role in images), None)
    if t1:
        fluid = (relative(t1) < DARK_ON_T1) & (~(relative("t2") <= _BRIGHT_ON_T2) if "t2" in images else True)
    elif "t2" in images:
        fluid = relative("t2") > _BRIGHT_ON_T2_ALONE
    if "flair" in images:
        flair = relative("flair")
        fluid = (flair < DARK_ON_FLAIR) | fluid & ~(flair > _EDEMA_ON_FLAIR)
    for role in images.keys() & {"md", "adc"}:
        fluid |= resample(images[role], grid).array > _FREE_DIFFUSION
    return Volume(fluid, grid.affine)
