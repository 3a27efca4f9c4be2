"""Mix-ups that would give a wrong result: exchanged or doubled contrasts, a misplaced outline, a short slab."""

from itertools import combinations, permutations

import numpy as np

from gliomakit.core.case import ORIGIN_FILE, Case
from gliomakit.core.errors import InputError
from gliomakit.core.resample import resample
from gliomakit.core.roles import ANATOMY, title_of
from gliomakit.core.volume import Volume
from gliomakit.prepare.contrast_recognition import classify_contrasts
from gliomakit.prepare.lesion import LesionSegmenter
from gliomakit.prepare.morphology import area_on_faces_mm2, dilated, volume_ml
from gliomakit.prepare.tissue import FEWEST_SAMPLES, Survey, coarse_values

_AROUND_MM, _MOST_UNSEEN = 6, 0.05
_CUT_FACE_MM2 = 200
_SAME_IMAGE = 0.99  # the correlation of the steps between neighbors; for a real T1 and T1+C it is about 0.6
_MIN_EXCHANGE_LOG_ODDS = 4.6  # odds of 100 to 1 against the given names
_OUTLINE_TOLERANCE_MM = 7.5
_MAX_NORMAL_FRACTION, _MIN_COVERED_FRACTION = 0.2, 0.7
_POSSIBLE_LESION_LOGIT = -1.5
_BRIGHT_SPREADS = 2.0


def check_contrast_names(case: Case, survey: Survey) -> list[str]:
    """Refuse images that fit a permutation of their roles far better than their own. Return notes.

    Only permutations count, so one atypical image, such as a poor T1, is not refused by itself.
    """
    if len(survey.values.keys() & ANATOMY) < 2:
        return []
    log_probabilities = classify_contrasts(survey)
    roles = tuple(log_probabilities)

    def sum_log_probabilities(assigned_roles: tuple[str, ...]) -> float:
        return sum(log_probabilities[role][assigned] for role, assigned in zip(roles, assigned_roles, strict=True))

    best_roles = max(permutations(roles), key=sum_log_probabilities)
    if sum_log_probabilities(best_roles) - sum_log_probabilities(roles) > _MIN_EXCHANGE_LOG_ODDS:
        findings = (
            f"{case.file_names.get(role, role)} looks like {title_of(best)}"
            for role, best in zip(roles, best_roles, strict=True)
            if best != role
        )
        return _refuse_unless_confirmed(case, "contrasts", ", and ".join(findings), "Are their names exchanged?")
    return []


def check_outline(case: Case, outline: Volume, segmenter: LesionSegmenter) -> list[str]:
    """Refuse an outline that both lies on normal-looking brain and misses the detected lesion. Return notes.

    An outline of the core or of one focus passes the first condition, and a generous one passes the second.
    """
    brain, logits = segmenter.survey.brain, segmenter.coarse_logits.channels
    has_data = np.any([np.isfinite(segmenter.survey.values[role]) for role in segmenter.scales], axis=0)
    drawn = brain.with_array((coarse_values(outline, brain.grid) > 0.5) & brain.array & has_data)
    if not drawn.array.any():
        return []
    abnormal = brain.with_array(np.maximum(logits["lesion"], logits["cavity"]) > _POSSIBLE_LESION_LOGIT)
    is_abnormal = dilated(abnormal, _OUTLINE_TOLERANCE_MM).array
    for role in segmenter.scales.keys() & {"t1c", "flair"}:  # a bright focus counts even if the network misses it
        is_abnormal |= segmenter.scales[role].standardize(segmenter.survey.values[role], brain.grid) > _BRIGHT_SPREADS
    normal_fraction = 1 - is_abnormal[drawn.array].mean()
    if normal_fraction <= _MAX_NORMAL_FRACTION:
        return []
    finding = f"{normal_fraction:.0%} of the lesion mask lies on normal-looking brain"
    if detected := segmenter.detected:
        covered_fraction = drawn.array[detected.array].mean()
        if covered_fraction < _MIN_COVERED_FRACTION:
            finding += f", and it misses {1 - covered_fraction:.0%} of a {volume_ml(detected):.0f} mL lesion"
            return _refuse_unless_confirmed(case, "lesion", finding, "Is the mask mirrored, or another patient's?")
    return [f"{finding}. Check it."]


def _refuse_unless_confirmed(case: Case, check_name: str, finding: str, question: str) -> list[str]:
    if check_name in case.confirmed:
        return [f"Confirmed by the user, although {finding}."]
    raise InputError(
        f"{case.name}: {finding}. {question} Look at the images. "
        f'If all is correct, add "confirmed": ["{check_name}"] to {ORIGIN_FILE} in the case.'
    )


def check_covered(name: str, survey: Survey, lesion: Volume) -> None:
    """An automatic outline that ends where an image ends is refused."""
    inside = resample(lesion, survey.brain.grid)
    near = dilated(inside, _AROUND_MM).array & (survey.inner | inside.array)
    short = [
        r
        for r in ("flair" if "flair" in survey.values else "t2", "t1c")
        if r in survey.values and np.isnan(survey.values[r][near]).sum() > _MOST_UNSEEN * near.sum()
    ]
    if short or area_on_faces_mm2(lesion, lesion.grid) > _CUT_FACE_MM2:
        role = short[0] if short else survey.reference_role
        raise InputError(f"{name}: the lesion runs beyond what {role} covers, so it cannot be found whole. Outline it.")


def check_distinct(name: str, survey: Survey) -> None:
    """One image under two names is refused, whatever its gain, shading, format or grid."""
    inner = survey.inner[1:] & survey.inner[:-1]
    steps = {role: np.diff(survey.values[role], axis=0)[inner] for role in ANATOMY if role in survey.values}
    for one, other in combinations(steps, 2):
        pairs = np.array([steps[one], steps[other]], float)
        pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
        if pairs.shape[1] >= FEWEST_SAMPLES and pairs.std(axis=1).all() and np.corrcoef(pairs)[0, 1] > _SAME_IMAGE:
            raise InputError(f"{name}: {one} and {other} are the same image. Replace the one that is misnamed.")
