"""What each image of a case is, and the names that it goes by."""

import re

ANATOMY = ("t1c", "t1", "t2", "flair")
WEIGHTED = (*ANATOMY, "epic")  # in order of preference as the reference
QUANTITATIVE = ("rcbv", "rcbf", "p", "q", "md", "fa", "adc", "aptw", "ktrans", "vp", "ve", "kep", "bat")
CONTRASTS = WEIGHTED + QUANTITATIVE
SERIES = ("dwi", "dsc", "dce", "vfa", "cest")
MAPS_OF_SERIES = {
    "dwi": ("p", "q", "md", "fa", "adc"),
    "dsc": ("rcbv", "rcbf", "epic"),
    "cest": ("aptw",),
    "dce": ("ktrans", "vp", "ve", "kep", "bat"),
}
MASKS = ("brain_mask", "nawm", "lesion")

_NAMES = {role: role for role in CONTRASTS + SERIES + MASKS} | {
    **dict.fromkeys(("t1ce", "t1gd", "t1+c", "t1w_gd", "t1_gd", "t1_ce", "t1_post", "t1post"), "t1c"),
    **dict.fromkeys(("t1n", "t1w"), "t1"),
    "t2w": "t2",
    **dict.fromkeys(("t2f", "flair_t2"), "flair"),
    "epi+c": "epic",
    **dict.fromkeys(("brainmask", "brain_seg", "brain_segmentation"), "brain_mask"),
    **dict.fromkeys(("seg", "segm", "tumor_segmentation", "tumor_mask", "lesion_mask", "lesion_label"), "lesion"),
}

_AGENTS = {"ce", "gd", "gad", "postcontrast"}  # before `T1`, as in BIDS's `_ce-<label>_T1w`
_NO_LESIONS = {"tissues", "wm", "gm", "csf", "skull", "ventricles", "vessels"}
_TITLES = {"t1c": "T1+C", "epic": "EPI+C", "rcbv": "rCBV", "rcbf": "rCBF", "aptw": "APTw", "ktrans": "Ktrans"}


def role_of(name: str) -> str | None:
    """The role that a file stem or node name ends in: `<role>`, `<anything>_<role>` or `<anything>-<role>`."""
    words = re.split(r"[-_. ]+", name.strip().lower())
    if words[-1] in ("seg", "segm") and len(words) > 1:  # Slicer saves any segmentation as `<name>.seg.nrrd`
        if (named := role_of("_".join(words[:-1]))) in MASKS:
            return named
        if words[-2] in _NO_LESIONS:
            return None
    endings = ("_".join(words[start:]) for start in range(len(words)))
    role = next((_NAMES[ending] for ending in endings if ending in _NAMES), None)
    return "t1c" if role == "t1" and _AGENTS & set(words) else role


def title_of(role: str) -> str:
    """A contrast's name as the papers print it."""
    return role if role in ("p", "q", "vp", "ve", "kep") else _TITLES.get(role, role.upper())
