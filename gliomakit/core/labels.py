"""What the numbers in our label images and maps mean."""

from enum import IntEnum

PROBABILITY_COLORS = ((30, 60, 220), (0, 190, 220), (70, 200, 70), (255, 200, 0), (230, 20, 20))  # from 0 to 1
RICH_FROM = 0.5  # the probability from which a map calls tissue tumor-rich


class Zone(IntEnum):
    """The parts of a lesion, numbered as in BraTS. A resection cavity is no part of the lesion."""

    NECROSIS = 1
    NON_ENHANCING = 2
    ENHANCING = 4

    @property
    def title(self) -> str:
        return self.name.lower().replace("_", "-")


class MapLabel(IntEnum):
    """The values of a map's `labels.nii.gz`."""

    NOT_MAPPED = 0
    TUMOR_POOR = 1
    TUMOR_RICH = 2
    OUTSIDE_TRAINING_RANGE = 3
