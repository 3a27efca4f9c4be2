"""What the workflows that train on a cohort share."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from gliomakit.core.errors import InputError
from gliomakit.core.roles import CONTRASTS, role_of
from gliomakit.io.cache import digest_of
from gliomakit.io.cases import CaseFiles, read_origin
from gliomakit.io.headings import name_key
from gliomakit.workflows.loading import available_contrasts

log = logging.getLogger(__name__)

_REPEAT_SCAN = re.compile(r"(UPENN-GBM|UCSF-PDGM|BraTS-[A-Z]+)-\d+|sub-[a-z0-9]+(?=_ses-)", re.IGNORECASE)


def choose_contrasts(
    cases: Sequence[CaseFiles], asked: Collection[str] | None = None, among: Collection[str] = CONTRASTS
) -> tuple[str, ...]:
    """The contrasts asked for, or else those that every case has. One that most cases have must be in all."""
    having = [available_contrasts(case) for case in cases]
    if asked:
        if unknown := [name for name in asked if role_of(name) not in among]:
            raise InputError(f"{unknown[0]!r} is no contrast for this job. Choose from: {', '.join(among)}.")
        chosen = [role for role in among if role in map(role_of, asked)]
    else:
        chosen = [role for role in among if 2 * sum(role in roles for roles in having) > len(cases)]
    if gaps := [gap for case in cases if (gap := _gap(case, chosen))]:
        shared = ",".join(role for role in among if all(role in roles for roles in having)) or "(none is in all)"
        raise InputError(f"{'; '.join(gaps)}. Add the images, or choose the contrasts: --contrasts {shared}")
    if not chosen:
        raise InputError(f"The cases share none of the contrasts {', '.join(among)}.")
    log.info("Contrasts: %s", ", ".join(chosen))
    return tuple(chosen)


def require_contrasts(case: CaseFiles, contrasts: Collection[str]) -> None:
    if gap := _gap(case, contrasts):
        raise InputError(f"{gap}, which the model needs. Add it to {case.folder}, or train a model without it.")


def model_files(out: Path, side_files: Mapping[str, str], example: str) -> dict[str, str]:
    """The names of the `model` file and of its side files, which add their suffix to it."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give a name for the model file, such as {out / example}.")
    return {"model": out.name} | {key: out.name + suffix for key, suffix in side_files.items()}


def any_synthetic(cases: Sequence[CaseFiles]) -> bool:
    """One synthetic case makes a model a demonstration."""
    return any(read_origin(case.folder).synthetic for case in cases)


def patients_of(cases: Sequence[CaseFiles]) -> dict[str, str]:
    """Each case's patient, for validation. Folders that share one of their `identities` are one patient."""
    patients = {case.name: case.patient for case in cases}
    first_with: dict[str, str] = {}
    for case in cases:
        for first in [first_with.setdefault(identity, case.name) for identity in identities(case)]:
            if patients[first] != (own := patients[case.name]):
                log.warning("%s and %s count as one patient, by their names, IDs or images.", first, case.name)
                patients = {name: patients[first] if patient == own else patient for name, patient in patients.items()}
    return patients


def identities(case: CaseFiles) -> list[str]:
    """What tells whose scan a case is: its name less a public data set's scan number, its images, its DICOM ID."""
    scan_of = _REPEAT_SCAN.match(case.patient)
    patient_id = read_origin(case.folder).patient_id
    return [
        f"name {name_key(scan_of[0] if scan_of else case.patient)}",
        f"images {digest_of(case.paths[role] for role in case.contrasts or sorted(case.paths))}",
        *([f"id {patient_id}"] if patient_id else []),
    ]


def _gap(case: CaseFiles, contrasts: Collection[str]) -> str:
    available = available_contrasts(case)
    absent = [role for role in contrasts if role not in available]
    return f"{case.name} lacks {', '.join(absent)}" if absent else ""
