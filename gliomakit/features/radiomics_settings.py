"""How radiomic features are taken, and whether they can be. Importing this needs no pyradiomics."""

from dataclasses import dataclass, field
from importlib.util import find_spec

from gliomakit.core.errors import InputError

RADIOMICS_CONTRASTS = ("t1", "t2", "flair", "t1c", "aptw")
APTW_DISPLAY_PERCENT = (-5.0, 5.0)
HOW_TO_INSTALL = (
    "Radiomics needs pyradiomics. In Slicer, install the SlicerRadiomics extension from the Extensions Manager and "
    'restart. Elsewhere, run `pip install ".[radiomics]"` in GliomaKit\'s folder; that needs a C compiler.'
)


@dataclass(frozen=True)
class RadiomicsSettings:
    """A model stores these, so that training and prediction measure alike.

    `bin_widths` and `limits` are in spreads of normal brain for weighted images, and in percent for APTw. Values
    beyond ± the limit are clipped: one artifact would otherwise add thousands of gray levels.
    """

    dimensions: int = 2
    slice_mm: int = 3  # in 2D: the thickness of the slice, whose pixels are 1 mm wide
    voxel_mm: float = 2.0  # in 3D
    wavelet: str = "coif1"
    bin_widths: dict[str, float] = field(default_factory=lambda: {"weighted": 0.25, "aptw": 0.1})
    limits: dict[str, float] = field(default_factory=lambda: {"weighted": 30.0, "aptw": 10.0})

    def __post_init__(self) -> None:
        if self.dimensions not in (2, 3):
            raise InputError(f"Features are taken in 2 or 3 dimensions, not in {self.dimensions!r}.")


def pyradiomics_installed() -> bool:
    return find_spec("radiomics") is not None


def require_pyradiomics() -> None:
    if not pyradiomics_installed():
        raise InputError(HOW_TO_INSTALL)
