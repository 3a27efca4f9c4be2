"""The Prepare step: alignment, masks and the automatic lesion, to be seen and corrected."""

from gliomakit.scene import preparing
from gliomakit.scene.panel import SHARED_UI, Panel
from gliomakit.scene.segments import edit_segments
from gliomakit.scene.selection import case_problem, reference_node
from gliomakit.scene.step import Step
from gliomakit.scene.widgets import lines


class PrepareStep(Step):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel, SHARED_UI / "Prepare.ui")
        workspace, ui = self.workspace, self.ui
        self.bind_button(ui.prepareButton, lambda: preparing.start_prepare(workspace), lambda: case_problem(workspace))
        self.bind_button(ui.segmentButton, lambda: preparing.start_segment(workspace), lambda: case_problem(workspace))
        self.bind_value(ui.biasBox, "checked", "toggled(bool)", "n4")
        self.bind_page(ui.checkButton, "prepare_report", "Align the images first.")
        self.bind_button(ui.editButton, self._edit, self._edit_missing)

    def status(self) -> str:
        done = lines(self._alignment(), self._lesion())
        return case_problem(self.workspace) or done or "Optional: later steps do by themselves what is still needed."

    def _stale(self, result: str, remedy: str) -> str:
        return self.workspace.stale(result, lambda: preparing.image_inputs(self.workspace), remedy)

    def _alignment(self) -> str:
        if not (made := self.workspace.get("prepared")):
            return ""
        summary = "Aligned." if any(made["moved_mm"].values()) else "The images were in alignment."
        return self._stale("prepared", "Align again.") or lines(summary, *made["notes"])

    def _lesion(self) -> str:
        if not (result := self.workspace.get("segmented")):
            return ""
        sizes = ", ".join(f"{zone.replace('_', '-')} {ml:.1f} mL" for zone, ml in (result["lesion_ml"] or {}).items())
        summary = f"Lesion as found: {sizes}." if result["found"] else "No lesion was found. Draw it by hand."
        return self._stale("segmented", "Find the lesion again.") or lines(summary, *result["notes"])

    def _edit_missing(self) -> str:
        lesion = self.workspace.node("lesion")
        editable = lesion is not None and lesion.IsA("vtkMRMLSegmentationNode")
        return case_problem(self.workspace) or ("" if editable else "Find the lesion, or select a segmentation, first.")

    def _edit(self) -> None:
        edit_segments(self.workspace.node("lesion"), reference_node(self.workspace))
