"""A case as sRANO reads it: anatomy and DCE maps, aligned, with the lesion's zones."""

from dataclasses import replace

from gliomakit.core.errors import InputError
from gliomakit.core.progress import SILENT, Progress
from gliomakit.core.roles import ANATOMY, MAPS_OF_SERIES
from gliomakit.io.cases import CaseFiles
from gliomakit.prepare.pipeline import PreparedCase, Recipe, prepare_case
from gliomakit.workflows.loading import load_case

DCE_MAPS = MAPS_OF_SERIES["dce"]
_NEEDED_MAPS = ("vp", "ktrans", "bat")


def lacking(files: CaseFiles) -> str:
    """What a case lacks for sRANO, in words; '' if nothing."""
    absent = [role for role in ("t1c", "flair") if role not in files.paths]
    if "dce" not in files.paths and not _has_maps(files):
        absent.append("a dce series (or the maps vp, ktrans and bat)")
    return " and ".join(absent)


def require_images(files: CaseFiles) -> None:
    if absent := lacking(files):
        raise InputError(f"{files.folder} lacks {absent}, which sRANO needs.")


def prepare_scan(files: CaseFiles, recipe: Recipe, progress: Progress = SILENT) -> PreparedCase:
    """Stored DCE maps are used only as a set, since maps from two fits would not share one scale.

    An empty outline says that no lesion is left. With no outline, the lesion is searched for.
    """
    if _has_maps(files):
        files = without(files, "dce")
    else:
        files = without(files, *DCE_MAPS)
        if "dce" in files.paths:
            from gliomakit.workflows.dce import roles_of  # slow to import, and stored maps need no fit

            roles_of(files.paths["dce"])  # says what the series lacks, where `load_case` would go on without it
    case = load_case(files, (*ANATOMY, *DCE_MAPS), progress.part(0.05, 0.7))
    return prepare_case(case, recipe, progress.part(0.7, 1))


def without(files: CaseFiles, *roles: str) -> CaseFiles:
    return replace(files, paths={role: path for role, path in files.paths.items() if role not in roles})


def _has_maps(files: CaseFiles) -> bool:
    return all(role in files.paths for role in _NEEDED_MAPS)
