"""The four components into which sRANO divides a lesion (Blumenthal 2017)."""

import re
from enum import IntEnum

from gliomakit.core.labels import Zone


class Component(IntEnum):
    """The values of `components.nii.gz`, in the paper's order."""

    ENHANCING_TUMOR = 1
    ENHANCING_NONTUMOR = 2
    NONENHANCING_TUMOR = 3
    NONENHANCING_NONTUMOR = 4

    @property
    def key(self) -> str:
        return self.name.lower()

    @property
    def title(self) -> str:
        return self.key.replace("_", " ").replace("nonenhancing", "non-enhancing").capitalize()

    @property
    def color(self) -> tuple[int, int, int]:
        return ((230, 20, 20), (70, 200, 70), (255, 200, 0), (30, 60, 220))[self - 1]

    @property
    def is_tumor(self) -> bool:
        return self in (Component.ENHANCING_TUMOR, Component.NONENHANCING_TUMOR)

    @property
    def zone(self) -> Zone:
        return Zone.ENHANCING if self <= Component.ENHANCING_NONTUMOR else Zone.NON_ENHANCING


# Each area of the lesion has a classifier of its own, which tells its tumor from its nontumor.
AREAS = {
    "enhancing": (Component.ENHANCING_TUMOR, Component.ENHANCING_NONTUMOR),
    "nonenhancing": (Component.NONENHANCING_TUMOR, Component.NONENHANCING_NONTUMOR),
}

_NAMES = {component.key.replace("_", ""): component for component in Component} | {
    **dict.fromkeys(("treatmenteffect", "radiationnecrosis", "pseudoprogression"), Component.ENHANCING_NONTUMOR),
    **dict.fromkeys(("infiltrativetumor", "infiltration", "infiltrative"), Component.NONENHANCING_TUMOR),
    **dict.fromkeys(("edema", "vasogenicedema"), Component.NONENHANCING_NONTUMOR),
}


def component_named(name: str) -> Component | None:
    """The component that a segment, point or cell names, whatever its letter case, punctuation and numbering."""
    return _NAMES.get(re.sub("[^a-z]", "", name.lower()).replace("tumour", "tumor").replace("oedema", "edema"))
