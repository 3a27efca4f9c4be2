"""The DCE step: from a series in the scene or in a file to Ktrans, vp, ve, kep and bolus arrival."""

from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.case import Origin
from gliomakit.core.errors import InputError
from gliomakit.core.roles import MAPS_OF_SERIES
from gliomakit.scene import display, tables
from gliomakit.scene.cases import load_baseline
from gliomakit.scene.fingerprints import node_fingerprint
from gliomakit.scene.jobs import Job
from gliomakit.scene.origins import set_origin
from gliomakit.scene.overlays import load_overlay
from gliomakit.scene.panel import Panel
from gliomakit.scene.selection import choose
from gliomakit.scene.series import series_of, write_series
from gliomakit.scene.step import Step
from gliomakit.scene.widgets import lines
from gliomakit.scene.workspace import Workspace
from SRANOClassifierLib import views
from SRANOClassifierLib.dce_inputs import aif_argument, dce_sidecar, fit_missing, series_origin, t1_arguments

_MAPS = {
    "ktrans": ("Ktrans (per min)", (0, 0.2)),
    "vp": ("vp (fraction)", (0, 0.1)),
    "ve": ("ve (fraction)", (0, 0.6)),
    "kep": ("kep (per min)", (0, 1)),
    "bat": ("Bolus arrival (s)", (-2, 10)),
    "fit_r2": ("Fit R²", (0, 1)),
    "aif_voxels": ("Input voxels", (0, 1)),
}
_LEAST_SHOWN_KTRANS = 0.002  # per minute; brain that does not leak stays gray
_T1_SOURCES = {"vfa": "Variable flip angles", "map": "A T1 map", "fixed": "One value for all tissue"}
_AIFS = {"auto": "Found automatically", "drawn": "Drawn in a vessel", "population": "Population (Parker 2006)"}
_NUMBERS = {
    "frameTimeBox": "frame_time_s",
    "trBox": "tr_ms",
    "flipBox": "flip_deg",
    "vfaTrBox": "vfa_tr_ms",
    "t1Box": "t1_ms",
    "relaxivityBox": "relaxivity",
    "hematocritBox": "hematocrit",
}
_SETTINGS = (*_NUMBERS.values(), "vfa_angles", "t1_source", "aif", "motion_correction")


def start_fit(workspace: Workspace) -> Job:
    """Fit the series, and select its maps as the scan's."""
    job = workspace.new_job(fit_missing(workspace))
    inputs, origin, node = _inputs(workspace), series_origin(workspace), workspace.node("dce")

    def finish(result: dict[str, Any]) -> None:
        if _inputs(workspace)["the DCE series"] != inputs["the DCE series"]:
            raise InputError("The DCE series changed during the run, so its maps were not used. Fit it again.")
        _load_maps(workspace, result, origin)
        workspace.set("fitted", {"inputs": inputs, "notes": result["notes"]})

    source = node and write_series(series_of(node), dce_sidecar(workspace), job.folder / "dce.nii")
    return job.start(
        "gliomakit.workflows.dce:dce",
        finish,
        source=source or workspace.path("dce_file"),
        out=job.folder / "maps",
        frame_time_s=workspace.get("frame_time_s") or None,
        tr_ms=workspace.get("tr_ms") or None,
        flip_angle=workspace.get("flip_deg") or None,
        aif=aif_argument(workspace, job.folder),
        **t1_arguments(workspace, job.folder),
        **{key: workspace.get(key) for key in ("relaxivity", "hematocrit", "motion_correction")},
    )


def in_use(workspace: Workspace) -> bool:
    """Whether the scan's selected maps are the fitted ones."""
    return bool(workspace.node("vp")) and workspace.node("vp") is workspace.node("fitted.vp")


def fit_stale(workspace: Workspace) -> str:
    if not in_use(workspace):
        return ""
    return workspace.stale("fitted", lambda: _inputs(workspace), "Fit the DCE series again.")


def _inputs(workspace: Workspace) -> dict[str, Any]:
    return {
        "the DCE series": _fingerprint(workspace, "dce"),
        "the source of T1": [_fingerprint(workspace, "vfa"), node_fingerprint(workspace.node("t1_map"))],
        "the drawn vessel": node_fingerprint(workspace.node("aif_mask")),
        "the DCE settings": [workspace.get(key) for key in _SETTINGS],
    }


def _fingerprint(workspace: Workspace, role: str) -> str:
    node, path = workspace.node(role), workspace.path(f"{role}_file")
    try:
        return series_of(node).fingerprint if node else f"{path} {path and path.stat().st_mtime}"
    except (InputError, OSError):
        return "unusable"


def _load_maps(workspace: Workspace, result: dict[str, Any], origin: Origin) -> None:
    from gliomakit.io.images import read_volume

    for role, (name, window) in _MAPS.items():
        volume = read_volume(result["maps"][role])
        if role == "aif_voxels":
            volume = volume.with_array(np.where(volume.array, 1, np.nan).astype(np.float32))
        if np.isfinite(volume.array).any():
            load_overlay(workspace, f"fitted.{role}", name, volume, window)
            set_origin(workspace.node(f"fitted.{role}"), origin)
        else:
            workspace.discard(f"fitted.{role}")
    if ktrans := workspace.node("fitted.ktrans"):
        ktrans.GetDisplayNode().SetLowerThreshold(_LEAST_SHOWN_KTRANS)
    for role in MAPS_OF_SERIES["dce"]:
        choose(workspace, role, workspace.node(f"fitted.{role}"))
    load_baseline(workspace, "fitted", baseline := read_volume(result["maps"]["baseline"]))
    curve = {"Time (s)": result["aif"]["times_s"], "Plasma (mM)": result["aif"]["plasma_mm"]}
    chart = tables.plot_curve(workspace, "aif_chart", "Arterial input function", curve)
    tables.show_table_and_chart(workspace.node("aif_chart.table"), chart)
    workspace.keep_page("dce_report", "DCE report", Path(result["report"]))
    views.show(workspace, "fitted.ktrans")
    display.jump_to(baseline.grid.to_ras(np.array(baseline.grid.shape) // 2))


class DceStep(Step):
    def __init__(self, panel: Panel, path: Path) -> None:
        super().__init__(panel, path)
        workspace, ui = self.workspace, self.ui
        selectors = {
            "dce": ui.seriesSelector,
            "vfa": ui.vfaSelector,
            "t1_map": ui.t1Selector,
            "aif_mask": ui.aifSelector,
        }
        for role, selector in selectors.items():
            self.bind_node(selector, role)
        self.bind_path(ui.seriesPath, "dce_file")
        self.bind_path(ui.vfaPath, "vfa_file")
        for name, key in _NUMBERS.items():
            self.bind_value(getattr(ui, name), "value", "valueChanged(double)", key)
        self.bind_value(ui.anglesEdit, "text", "textChanged(QString)", "vfa_angles")
        self.bind_value(ui.motionBox, "checked", "toggled(bool)", "motion_correction")
        self.bind_choice(ui.t1SourceBox, "t1_source", lambda: _T1_SOURCES)
        self.bind_choice(ui.aifBox, "aif", lambda: _AIFS)
        self.bind_button(ui.fitButton, lambda: start_fit(workspace), lambda: fit_missing(workspace))
        self.bind_page(ui.reportButton, "dce_report", "Fit a series first.")

    def refresh(self) -> None:
        super().refresh()
        ui, source = self.ui, self.workspace.get("t1_source")
        for name, widget in {"vfa": ui.vfaFrame, "map": ui.t1Selector, "fixed": ui.t1Box}.items():
            widget.visible = name == source
        ui.aifSelector.visible = self.workspace.get("aif") == "drawn"

    def status(self) -> str:
        workspace = self.workspace
        if in_use(workspace):
            done = "The maps are selected under Images. Check the input function in the plot."
            return lines(fit_stale(workspace) or done, fit_missing(workspace), *workspace.get("fitted")["notes"])
        if missing := fit_missing(workspace):
            return missing
        if not (node := workspace.node("dce")):
            return "Ready. What is not typed is read from the JSON file beside the series."
        series, sidecar = series_of(node), dce_sidecar(workspace)
        step_s = workspace.get("frame_time_s") or np.median(np.diff(series.times_s or []))
        return f"Ready: {len(series.frames)} frames, {step_s:.3g} s apart; TR {1000 * sidecar['RepetitionTime']:g} ms."
