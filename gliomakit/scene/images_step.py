"""The Images step: a selector for each contrast, and the masks."""

import slicer

from gliomakit.core.roles import CONTRASTS, MASKS, title_of
from gliomakit.scene import selection
from gliomakit.scene.panel import SHARED_UI, Panel
from gliomakit.scene.preparing import open_case
from gliomakit.scene.segments import segment_names
from gliomakit.scene.step import Step
from gliomakit.scene.widgets import lines


class ImagesStep(Step):
    """Shows the `usual` contrasts, and the others under "More"."""

    def __init__(self, panel: Panel, usual: tuple[str, ...]) -> None:
        super().__init__(panel, SHARED_UI / "Images.ui")
        self.selectors = {}
        for role in dict.fromkeys(usual + CONTRASTS + MASKS):
            form = self.ui.usualFrame if role in (*usual, "lesion") else self.ui.moreBox
            selector = self.selectors[role] = slicer.qMRMLNodeComboBox(form)
            selector.nodeTypes = selection.IMAGE_CLASSES + (selection.MASK_CLASSES if role in MASKS else ())
            selector.showChildNodeTypes = selector.addEnabled = selector.removeEnabled = False
            selector.noneEnabled = True
            form.layout().addRow(f"{selection.role_title(role)}:", selector)
            self.bind_node(selector, role)
        self.bind_path(self.ui.casePath, "case_folder", folder=True)
        self.bind_button(self.ui.openButton, self._open, self._folder_missing)
        self.ui.usualFrame.layout().addRow("Segment:", self.ui.segmentBox)
        self.bind_choice(self.ui.segmentBox, selection.SEGMENT, self._segments)
        confirm = panel.slot(lambda checked: selection.set_confirmed(self.workspace, checked))
        self.ui.confirmBox.connect("toggled(bool)", confirm)

    def refresh(self) -> None:
        selection.preselect(self.workspace)
        super().refresh()
        self.ui.segmentBox.enabled = len(self._segments()) > 1
        self.ui.confirmBox.checked = selection.is_confirmed(self.workspace)

    def status(self) -> str:
        contrasts = ", ".join(map(title_of, selection.selected(self.workspace, CONTRASTS)))
        lesion = "with a lesion outline" if self.workspace.node("lesion") else "without a lesion outline"
        return selection.case_problem(self.workspace) or lines(
            f"Ready: {contrasts}, {lesion}.", selection.case_doubt(self.workspace)
        )

    def _folder_missing(self) -> str:
        return "" if self.workspace.path("case_folder") else "Choose a case folder first."

    def _open(self) -> None:
        open_case(self.workspace, self.workspace.required_path("case_folder"))

    def _segments(self) -> dict[str, str]:
        return {"": "All segments"} | segment_names(self.workspace.node("lesion"))
