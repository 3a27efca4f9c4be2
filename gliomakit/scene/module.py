"""What both modules' classes share. Slicer imports this at every start, so the rest is imported where it is used."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic, ScriptedLoadableModuleWidget

if TYPE_CHECKING:
    from gliomakit.scene.jobs import Job
    from gliomakit.scene.panel import Panel
    from gliomakit.scene.volumes import Node


def offer_demo(module: Any, name: str) -> None:
    """List the module's Load demo button in Sample Data."""

    def load(source: object) -> None:
        slicer.util.selectModule(module.moduleName)
        slicer.util.getModuleWidget(module.moduleName).demo.ui.demoButton.click()

    def register() -> None:
        import SampleData

        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="GliomaKit",
            sampleName=name,
            uris=[],  # it is computed, not downloaded
            fileNames=[],
            thumbnailFileName=module.resourcePath(f"Icons/{module.moduleName}.png"),
            customDownloader=load,
        )

    slicer.app.connect("startupCompleted()", register)


class ModuleWidget(ScriptedLoadableModuleWidget):
    panel: Panel

    def uiPath(self, step: str) -> Path:
        return Path(self.resourcePath(f"UI/{self.moduleName}{step}.ui"))

    def enter(self) -> None:
        self.panel.workspace.forget_folders()
        self.panel.refresh()

    def cleanup(self) -> None:
        self.panel.cleanup()


class ModuleLogic(ScriptedLoadableModuleLogic):
    """What the buttons do, for scripts too. Keyword arguments are the module's settings, and stay set.

    Long work returns a running `Job`, whose `wait()` blocks until the results are in the scene.
    """

    def __init__(self, defaults: dict[str, Any], personal: tuple[str, ...]) -> None:
        from gliomakit.scene.workspace import Workspace

        super().__init__()
        self.workspace = Workspace(self.getParameterNode, defaults, personal)

    def node(self, role: str) -> Node:
        """An input or a result: `node("t1c")`, `node("probability")`."""
        return self.workspace.node(role)

    def select(self, **nodes: Node) -> None:
        """Choose input nodes by role: `select(t1c=volume, lesion=segmentation)`."""
        from gliomakit.scene.selection import choose

        for role, node in nodes.items():
            choose(self.workspace, role, node)

    def importDicom(self, overwrite: bool = False, **settings: Any) -> Job:
        from gliomakit.scene.importing import start_import

        return start_import(self.workspace.update(settings), overwrite)

    def loadCase(self, folder: str | Path) -> None:
        """Load and select a case folder's images, and wait for the maps of its raw series."""
        from gliomakit.scene.preparing import open_case

        if job := open_case(self.workspace, Path(folder)):
            job.wait()

    def prepare(self, **settings: Any) -> Job:
        from gliomakit.scene.preparing import start_prepare

        return start_prepare(self.workspace.update(settings))

    def findLesion(self) -> Job:
        from gliomakit.scene.preparing import start_segment

        return start_segment(self.workspace)
