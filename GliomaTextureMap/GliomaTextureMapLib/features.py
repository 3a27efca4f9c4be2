"""Any one texture feature as a map."""

from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import InputError
from gliomakit.core.roles import CONTRASTS, title_of
from gliomakit.features.texture import FEATURE_NAMES
from gliomakit.scene import maps
from gliomakit.scene.cases import write_case
from gliomakit.scene.jobs import Job
from gliomakit.scene.overlays import load_overlay, title_legend
from gliomakit.scene.panel import Panel
from gliomakit.scene.selection import case_inputs, case_problem, selected
from gliomakit.scene.step import Step
from gliomakit.scene.widgets import lines
from gliomakit.scene.workspace import Workspace

_TITLES = {
    name: " ".join(word.upper() if word in ("glcm", "lbp", "dost", "sd", "asm") else word for word in name.split("_"))
    for name in FEATURE_NAMES
}


def feature_missing(workspace: Workspace) -> str:
    return case_problem(workspace) or ("" if workspace.node(workspace.get("contrast")) else "Choose a contrast.")


def start_feature(workspace: Workspace) -> Job:
    job = workspace.new_job(feature_missing(workspace))
    inputs, out = _inputs(workspace), job.folder / "feature.nii"

    def finish(result: dict[str, Any]) -> None:
        from gliomakit.io.images import read_volume

        volume, name = read_volume(out), f"{title_of(result['contrast'])} {_TITLES[result['feature']]}"
        if not np.isfinite(volume.array).any():
            raise InputError(f"{title_of(result['contrast'])} has no data in the region to be mapped.")
        load_overlay(workspace, "feature_map", name, volume)
        workspace.set("featured", {"inputs": inputs})
        maps.show_overlay(workspace, "feature_map")

    case = write_case(workspace, job.folder / "scene")
    settings = {key: workspace.get(key) for key in ("contrast", "feature", "whole_brain")}
    return job.start("gliomakit.workflows.map:map_feature", finish, case=case, out=out, **settings)


def _inputs(workspace: Workspace) -> dict[str, Any]:
    return case_inputs(workspace) | {"the extent": workspace.get("whole_brain")}


class FeatureStep(Step):
    def __init__(self, panel: Panel, path: Path) -> None:
        super().__init__(panel, path)
        workspace = self.workspace
        self.bind_choice(
            self.ui.contrastBox, "contrast", lambda: {r: title_of(r) for r in selected(workspace, CONTRASTS)}
        )
        self.bind_choice(self.ui.featureBox, "feature", lambda: _TITLES)
        self.bind_button(self.ui.featureButton, lambda: start_feature(workspace), lambda: feature_missing(workspace))

    def refresh(self) -> None:
        super().refresh()
        if node := self.workspace.node("feature_map"):
            title_legend(node, stale=bool(self._stale()))

    def status(self) -> str:
        node, missing = self.workspace.node("feature_map"), feature_missing(self.workspace)
        if not node:
            return missing or "Ready. No model is needed."
        return lines(self._stale() or f'Made "{node.GetName()}". Switch overlays under Map.', missing)

    def _stale(self) -> str:
        return self.workspace.stale("featured", lambda: _inputs(self.workspace), "Show it again.")
