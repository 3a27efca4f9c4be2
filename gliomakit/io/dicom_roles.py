"""A proposed role for each series of a study, from its timing parameters and the words of its description."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from gliomakit.io.dicom_conversion import Converted
from gliomakit.io.series import side_file

_ELSEWHERE = r"[ctl]?spine|cervical|thoracic|lumbar|neck|orbits?|pituitary|sella|iac|[hbl]ws"
_LEFT_OUT = {
    "a localizer or calibration": r"locali[sz]er\w*|loc|\w*scout|survey|cal|calib\w*|refscan|sbref|3 ?plane?",
    "a field map": r"field ?map\w*|fmap|b[01] ?map|fieldmaphz|wassr",
    "a phase or subtraction image": r"(?<!multi )phase|imaginary|sub|subtraction",
    "a projection or screenshot": r"m?mip|minip|projection|screen ?save",
    "not of the brain": _ELSEWHERE,
    "one part of a Dixon or MP2RAGE scan": r"fat(?! ?(sat|sup))|dixon.* (f|opp)$|inv[12]",
    "a sequence that has no role here": (
        r"sw[ia]n?|swip|t2 ?star|t2\*|hemo|tof|mr[av]|angio|ciss|fiesta|stir|dir|\w?c?asl|bold|fmri|rest\d?"
    ),
}
_AGENT = r"gd\w*|gad\w*|dotarem|[ck]ontrast\w*|con|km|mdc|ce|enh\w*"
_TREATMENT = r"op|surg|biops|resect|treat|rad|rt\b"
_AFTER_AGENT = rf"post(?! ?({_TREATMENT}|erior|foss|proc))\w*|{_AGENT}|w c|[cg]\+|\+[cg]|t1(c|ce|gd|post)"
_WITHOUT = "pre|non|w ?o|without|no|sans|ohne|sin|senza"
_BEFORE_AGENT = rf"(t1)?pre(?! ({_TREATMENT}))|nativ\w*|w ?o$|({_WITHOUT}) ?({_AGENT}|c)"
_T1_WORDS = r"(3d|s|e)?t1\w*|mp ?rage|bravo|f?spgr|tfl\w*"
_FEWEST_DYNAMIC_FRAMES = 10
_FEWEST_SLICES = 5
_MARKED_ADVANTAGE = 3  # a T1+C by number alone beats one by name or tag only with voxels this many times smaller

Roles = dict[str, list[Converted]]


def propose_roles(images: Sequence[Converted], is_native: Callable[[Converted], bool]) -> tuple[Roles, dict[str, str]]:
    """The images for each role that is found, and by label the reason why each image has its role or none.

    `is_native` tells whether an unmarked T1's pixels clearly show no contrast agent, which outranks its series number.
    """
    judged = {image: _judge(image) for image in images}
    candidates: dict[str, list[list[Converted]]] = defaultdict(list)
    for role, reason, group in _split_series([image for image, (role, _) in judged.items() if role in ("t1", "t1c")]):
        candidates[role].append(group)
        judged |= dict.fromkeys(group, ("", reason))
    boluses = [group[0] for group in candidates["dce"]] + [i for i in images if judged[i][0] in ("dsc", "dce")]
    injection = _injection(images, boluses, [i for i in images if judged[i][0] in ("t1c", "t2", "flair")])
    for image in [i for i in images if judged[i][0] == "t1" and not is_named_native(i) and injection < math.inf]:
        if not _is_original(image):  # its number does not tell when it was scanned
            judged[image] = ("", "a T1 reformat that does not say whether it is enhanced")
        elif image.source.number > injection and not is_native(image):
            judged[image] = ("t1c", f"T1-weighted, after the contrast agent of series {injection}")
    for image, (role, _) in judged.items():
        if role:
            candidates[role].append([image])
    reasons = {image.label: reason for image, (_, reason) in judged.items()}
    roles: Roles = {}
    for role, groups in candidates.items():
        if groups:
            roles[role] = max(reversed(groups), key=partial(_merit, role, injection))  # of equal scans, the repeat
            for image in (image for group in groups if group is not roles[role] for image in group):
                reasons[image.label] += f"; series {roles[role][0].label} is preferred for {role}"
    for role in ("adc", "fa"):
        if role in roles and "dwi" in roles and (role == "adc" or roles["dwi"][0].frames > 6):
            reasons[roles.pop(role)[0].label] += "; it is computed from the diffusion series instead"
    return roles, reasons


def is_named_native(image: Converted) -> bool:
    return _says(image, _BEFORE_AGENT)


def _injection(images: Sequence[Converted], boluses: list[Converted], weighted: list[Converted]) -> float:
    """The number of the first series that is known to have contrast agent, or infinity.

    Some scanners tag a whole study with the agent, so a tag dates the injection only after a series without one.
    """
    untagged = min((image.source.number for image in images if not _has_agent(image)), default=math.inf)
    tagged = [i for i in weighted if _has_agent(i) and i.source.number > untagged and not is_named_native(i)]
    enhanced = [*boluses, *tagged, *filter(_is_named_enhanced, weighted)]
    return min((image.source.number for image in enhanced), default=math.inf)


def _judge(image: Converted) -> tuple[str, str]:
    if image.problem or image.path is None:
        return "", image.problem
    kind = " ".join(image.sidecar.get("ImageType", ())).lower()
    if image.frames > 1 and side_file(image.path, ".bval").exists() and "phase" not in kind:
        return (
            ("", "not of the brain") if _says(image, _ELSEWHERE) else ("dwi", f"{image.frames} volumes with b-values")
        )
    for reason, pattern in _LEFT_OUT.items():
        if _says(image, pattern) or re.search(rf"\b({pattern})\b", kind):
            return "", reason
    return _judge_series(image) if image.frames > 1 else _judge_volume(image, kind)


def _judge_series(image: Converted) -> tuple[str, str]:
    tr_s, te_s, _ = _timing_s(image)
    if _says(image, r"\w*cest|apt\w?"):
        return "cest", "named as CEST"
    if isinstance(image.sidecar.get("FlipAngle"), list):
        return "vfa", "several flip angles"
    if image.frames >= _FEWEST_DYNAMIC_FRAMES:
        if 0 < te_s < 0.008 and tr_s < 0.5:
            return "dce", f"{image.frames} T1-weighted frames"
        if _says(image, r"\w*perf\w*|dsc|pwi|bolus|presto") or _has_agent(image):
            return "dsc", f"{image.frames} T2*-weighted frames, marked as perfusion or with contrast agent"
    return "", f"{image.frames} frames of unknown kind"


def _judge_volume(image: Converted, kind: str) -> tuple[str, str]:
    tr_s, te_s, ti_s = _timing_s(image)
    sequence = image.sidecar.get("ScanningSequence", "")
    if len(image.shape) < 3 or min(image.shape[:3]) < _FEWEST_SLICES:
        return "", "too few slices"
    if "fmap" in image.sidecar.get("BidsGuess", ()):
        return "", "a field map"
    if "derived" in kind and _says(image, r"\w*map") and not _says(image, "adc|fa"):
        return "", "a map of the scanner's"
    if _says(image, "[de]?adc|apparent diffusion") or re.search(r"\be?adc\b", kind):
        return ("", "an exponential ADC") if _says(image, r"e ?adc|exp\w*") else ("adc", "the scanner's ADC map")
    if (
        "diffusion" in kind
        or "EP" in sequence
        or _says(image, r"dwi|dti|diff\w*|trace\w*|perf\w*|r?(el)?cb[vf]|mtt|ttp")
    ):
        is_fa = _says(image, "fa|fractional") and not _says(image, r"col\w*")
        return ("fa", "the scanner's FA map") if is_fa else ("", "a single EPI volume, or a map of the scanner's")
    if ti_s >= 1.4 and te_s >= 0.06:
        return "flair", "long inversion and echo times"
    if _says(image, r"\w*flair\w*|dark ?fluid|da fl") and not _says(image, _T1_WORDS) and not 0 < te_s < 0.06:
        return "flair", "named as FLAIR"
    if "GR" not in sequence and not ti_s and (te_s >= 0.06 and tr_s >= 1 if te_s else _says(image, r"t2\w*")):
        return "t2", "T2-weighted"
    short = 0 < te_s < (0.008 if "GR" in sequence else 0.03) and (tr_s < 1 or 0.3 < ti_s < 1.4)
    if short or (_says(image, _T1_WORDS) and te_s < 0.04):
        if is_named_native(image):
            return "t1", "T1-weighted, named as before contrast agent"
        if _is_named_enhanced(image) or _has_agent(image):
            return "t1c", "T1-weighted, with contrast agent"
        return "t1", "T1-weighted, with no sign of contrast agent"
    return "", "of unknown weighting"


def _split_series(t1_weighted: list[Converted]) -> Iterator[tuple[str, str, list[Converted]]]:
    """DCE and variable flip angles that the scanner saved as one series for each frame."""
    alike = defaultdict(list)
    for image in t1_weighted:
        if 0 < _timing_s(image)[0] < 0.05 and not _timing_s(image)[2]:
            alike[image.shape, round(image.voxel_mm3, 2), _timing_s(image)].append(image)
    for group in alike.values():
        names = [re.sub(r"\d+(\.\d+)?", "", image.description) + str(image.sidecar.get("FlipAngle")) for image in group]
        commonest = max(names, key=names.count)
        frames = [image for image, name in zip(group, names, strict=True) if name == commonest]
        if len(frames) >= _FEWEST_DYNAMIC_FRAMES:
            yield "dce", f"one of {len(frames)} T1-weighted frames", frames
            group = [image for image in group if image not in frames]
        group = [image for image in group if not _is_named_enhanced(image)]
        angles = [image.sidecar.get("FlipAngle") for image in group]
        if len(set(angles)) > 1 and None not in angles:
            yield "vfa", "one of several flip angles", group


def _merit(role: str, injection: float, group: list[Converted]) -> tuple[float, ...]:
    """Original before reformatted; then surely on the right side of the injection; then more frames and finer voxels.

    Where that side is in doubt, the first T1 is the likeliest to be native, and the last to be enhanced.
    """
    image, number = group[0], group[0].source.number
    surety = math.inf
    if role == "t1" and not is_named_native(image):
        surety = -number
    elif role == "t1c" and number < injection:
        surety = number
    is_marked = role == "t1c" and (_is_named_enhanced(image) or _has_agent(image))
    voxel_mm3 = round(image.voxel_mm3, 1) / (_MARKED_ADVANTAGE if is_marked else 1)
    return _is_original(image), surety, sum(one.frames for one in group), -voxel_mm3


def _timing_s(image: Converted) -> tuple[float, ...]:
    return tuple(image.sidecar.get(f"{name}Time", 0) for name in ("Repetition", "Echo", "Inversion"))


def _says(image: Converted, pattern: str) -> bool:
    words = re.sub(
        r"[^\w+*]+|_", " ", re.sub(r"(?<=\w)\+ ?(?=c\b)|\+ (?=c\b)", " +", image.description.lower())
    ).strip()
    return bool(re.search(rf"(?<!\w)({pattern})(?!\w)", words))


def _is_original(image: Converted) -> bool:
    return "DERIVED" not in image.sidecar.get("ImageType", ())


def _is_named_enhanced(image: Converted) -> bool:
    return _says(image, _AFTER_AGENT) and not is_named_native(image)


def _has_agent(image: Converted) -> bool:
    agent = image.source.text("ContrastBolusAgent").lower()
    return agent not in ("", "no", "none", "n", "0", "n/a") or bool(
        image.source.header.get("ContrastBolusAgentSequence")
    )
