"""The DCE step's inputs: what is still missing, and the nodes as files for the library."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.case import Origin
from gliomakit.core.errors import InputError
from gliomakit.scene.origins import origin_of
from gliomakit.scene.segments import outline_from_node, union_of
from gliomakit.scene.selection import reference_node
from gliomakit.scene.series import series_of, write_series
from gliomakit.scene.volumes import volume_from_node
from gliomakit.scene.workspace import Workspace


def fit_missing(workspace: Workspace) -> str:
    try:
        _check_source(workspace, "dce", "Select the DCE series, or choose its 4D file.")
        dce_sidecar(workspace)
        if workspace.get("t1_source") == "vfa":
            beside = workspace.path("dce_file") and not (workspace.get("vfa_angles") or workspace.get("vfa_tr_ms"))
            _check_source(workspace, "vfa", "" if beside else "Select the flip-angle series, or another source of T1.")
            _vfa_sidecar(workspace)
    except InputError as problem:
        return str(problem)
    if workspace.get("t1_source") == "map" and not workspace.node("t1_map"):
        return "Select the T1 map."
    if workspace.get("aif") == "drawn" and not workspace.node("aif_mask"):
        return "Select the drawn vessel."
    return _of_another_scan(workspace)


def _of_another_scan(workspace: Workspace) -> str:
    """A selector keeps its node when the next series is chosen, and another scan's T1 would give a wrong Ktrans."""
    series, source = workspace.node("dce"), workspace.get("t1_source")
    scan = series_of(series).shown if series else reference_node(workspace)
    used = {"vfa": source == "vfa", "t1_map": source == "map", "aif_mask": workspace.get("aif") == "drawn"}
    for role, is_used in used.items():
        if scan and is_used and (node := workspace.node(role)):
            own, other = origin_of(scan), origin_of(series_of(node).shown if role == "vfa" else node)
            pairs = (own.patient_id, other.patient_id), (own.study_date, other.study_date)
            if any(one and two and one != two for one, two in pairs):
                return f'"{node.GetName()}" is of another patient or day than "{scan.GetName()}". Select this scan\'s.'
    return ""


def _check_source(workspace: Workspace, role: str, absent: str) -> None:
    node, path = workspace.node(role), workspace.path(f"{role}_file")
    if node and path:
        raise InputError(f"Both a node and a file are given as the {role.upper()} series. Clear one of them.")
    if path and not path.is_file():
        raise InputError(f"There is no file {path}.")
    if absent and not (node or path):
        raise InputError(absent)


def dce_sidecar(workspace: Workspace) -> dict[str, Any]:
    """What is typed wins over what a node states. A file has its own sidecar, which the library reads."""
    if not (node := workspace.node("dce")):
        return {}
    series = series_of(node)
    if not (series.times_s or workspace.get("frame_time_s")):
        raise InputError(f'"{node.GetName()}" does not say when its frames were acquired. Type the frame time.')
    tr_ms, flip_deg = workspace.get("tr_ms") or series.tr_ms, workspace.get("flip_deg") or series.flip_deg
    if not (tr_ms and flip_deg):
        raise InputError(f'"{node.GetName()}" does not state its TR and flip angle. Type them.')
    times = {"VolumeTiming": series.times_s} if series.times_s else {}
    return {"RepetitionTime": tr_ms / 1000, "FlipAngle": flip_deg, **times}


def _vfa_sidecar(workspace: Workspace) -> dict[str, Any]:
    node, tr_ms = workspace.node("vfa"), workspace.get("vfa_tr_ms")
    angles: Any = re.findall(r"[^\s,;°]+", workspace.get("vfa_angles"))
    if not all(re.fullmatch(r"\d+(\.\d+)?", angle) for angle in angles):
        raise InputError("Type the flip angles as numbers, such as 5, 10, 15.")
    if node:
        series = series_of(node)
        angles, tr_ms = angles or series.flip_deg, tr_ms or series.tr_ms
        if np.size(angles) != len(series.frames) or not tr_ms:
            raise InputError(f'Type the {len(series.frames)} flip angles of "{node.GetName()}" in order, and its TR.')
    return ({"FlipAngle": angles} if angles else {}) | ({"RepetitionTime": tr_ms / 1000} if tr_ms else {})


def t1_arguments(workspace: Workspace, folder: Path) -> dict[str, Any]:
    from gliomakit.io.images import write_volume
    from gliomakit.io.series import read_series
    from gliomakit.io.text import write_json

    if workspace.get("t1_source") == "fixed":
        return {"t1": workspace.get("t1_ms")}
    if workspace.get("t1_source") == "map":
        write_volume(volume_from_node(workspace.node("t1_map")), folder / "t1_map.nii")
        return {"t1": folder / "t1_map.nii"}
    if node := workspace.node("vfa"):
        return {"vfa": write_series(series_of(node), _vfa_sidecar(workspace), folder / "vfa.nii")}
    if typed := _vfa_sidecar(workspace):
        series = read_series(workspace.required_path("vfa_file"))
        write_volume(series.volume, folder / "vfa.nii")
        write_json({**series.sidecar, **typed}, folder / "vfa.json")
    return {"vfa": folder / "vfa.nii" if typed else workspace.path("vfa_file")}


def aif_argument(workspace: Workspace, folder: Path) -> str | Path:
    from gliomakit.io.images import write_volume

    if workspace.get("aif") != "drawn":
        return str(workspace.get("aif"))
    write_volume(union_of(outline_from_node(workspace.node("aif_mask"))), folder / "vessel.nii")
    return folder / "vessel.nii"


def series_origin(workspace: Workspace) -> Origin:
    """The series' own, by which another patient's is noticed; or else that of the images."""
    from gliomakit.io.cases import read_origin

    node, reference = workspace.node("dce"), reference_node(workspace)
    own = origin_of(series_of(node).shown) if node else read_origin(workspace.required_path("dce_file").parent)
    return origin_of(reference) if own == Origin() and reference else own
