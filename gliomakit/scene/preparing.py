"""Opening, alignment and the automatic lesion, on the case in a workspace."""

from functools import partial
from pathlib import Path
from typing import Any

from gliomakit.core.errors import InputError
from gliomakit.core.roles import CONTRASTS, SERIES
from gliomakit.scene import cases, display
from gliomakit.scene.dependencies import ensure_dependencies
from gliomakit.scene.jobs import Job
from gliomakit.scene.origins import origin_of, set_origin
from gliomakit.scene.selection import SEGMENT, case_inputs, case_problem, choose, reference_node
from gliomakit.scene.workspace import Workspace

FOUND = "found_lesion"  # the role of the automatic lesion
_PREPARE = "gliomakit.workflows.prepare:prepare"


def open_case(workspace: Workspace, folder: Path) -> Job | None:
    """Load a case folder. One with raw series, or with DCE maps and the image that they are aligned by, needs a job."""
    ensure_dependencies()
    from gliomakit.io.cases import find_case
    from gliomakit.workflows.loading import dce_baseline

    files = find_case(folder)
    if not (dce_baseline(files) or files.paths.keys() & set(SERIES)):
        cases.load_case(workspace, folder)
        return None
    job = workspace.new_job()
    finish = partial(_load_prepared, workspace, files.name, "case")
    return job.start(_PREPARE, finish, case=folder, out=job.folder / "prepared", n4=False)


def start_prepare(workspace: Workspace) -> Job:
    """Align the selected images, correct their bias if the setting `n4` says so, and select the results instead."""
    job = workspace.new_job(case_problem(workspace))
    inputs, name = case_inputs(workspace), cases.case_name(workspace)

    def finish(result: dict[str, Any]) -> None:
        _check_unchanged(workspace, inputs)
        _load_prepared(workspace, f"{name}_prepared", "prepared", result)

    case = cases.write_case(workspace, job.folder / "scene" / cases.case_folder_name(workspace))
    return job.start(_PREPARE, finish, case=case, out=job.folder / "prepared", n4=bool(workspace.get("n4")))


def start_segment(workspace: Workspace) -> Job:
    """Find the lesion's zones, as a segmentation that becomes the selected lesion. A user's outline is only divided."""
    job = workspace.new_job(case_problem(workspace))
    inputs, name, out = case_inputs(workspace), cases.case_name(workspace), job.folder / "lesion.seg.nrrd"
    ours = workspace.node("lesion") is workspace.node(FOUND) and not workspace.edited(FOUND)

    def finish(result: dict[str, Any]) -> None:
        from gliomakit.io.segmentations import read_outline

        _check_unchanged(workspace, inputs)
        if result["found"]:
            if earlier := workspace.node("lesion"):
                earlier.SetDisplayVisibility(False)
            node = cases.load_outline(workspace, outline := read_outline(out), FOUND, f"{name}_lesion_zones")
            workspace.hand_over(FOUND)
            set_origin(node, origin_of(reference_node(workspace)))
            node.SetDisplayVisibility(True)
            choose(workspace, "lesion", node)
            workspace.set(SEGMENT, "")
            display.show_anatomy(reference_node(workspace))
            cases.jump_to_outline(outline)
        elif ours:
            workspace.discard(FOUND)
        workspace.set("segmented", result | {"inputs": image_inputs(workspace)})

    case = cases.write_case(workspace, job.folder / "scene", without=("lesion",) if ours else ())
    return job.start("gliomakit.workflows.segment:segment", finish, case=case, out=out)


def image_inputs(workspace: Workspace) -> dict[str, Any]:
    return case_inputs(workspace, CONTRASTS)


def earlier_notes(workspace: Workspace) -> list[str]:
    """What was found when the selected images were prepared. Later work sees only the outcome, and cannot say it."""
    made = [workspace.get(key) for key in ("prepared", "segmented")]
    return [note for one in made if one and one["inputs"] == image_inputs(workspace) for note in one["notes"]]


def _check_unchanged(workspace: Workspace, inputs: dict[str, Any]) -> None:
    """These results take the place of their inputs, so they cannot just be marked as out of date."""
    if case_inputs(workspace) != inputs:
        raise InputError("The images or masks changed during the run, so its result was not used. Run it again.")


def _load_prepared(workspace: Workspace, name: str, group: str, result: dict[str, Any]) -> None:
    cases.load_case(workspace, Path(result["out"]), name, group)
    workspace.keep_page("prepare_report", "Preparation report", Path(result["report"]))
    summary = {key: result[key] for key in ("moved_mm", "notes")}
    workspace.set("prepared", summary | {"inputs": image_inputs(workspace)})
