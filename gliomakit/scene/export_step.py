"""The Export step: a result as the user left it, to a navigation system."""

from pathlib import Path

from gliomakit.export.receivers import RECEIVERS
from gliomakit.scene.exporting import Subject, burns_in, database_series, export_missing, start_export
from gliomakit.scene.panel import SHARED_UI, Panel
from gliomakit.scene.step import Step
from gliomakit.scene.widgets import confirm_replacing, lines, open_outside


class ExportStep(Step):
    def __init__(self, panel: Panel, subject: Subject) -> None:
        super().__init__(panel, SHARED_UI / "Export.ui")
        self._subject = subject
        self._listed: dict[str, str] = {}  # filled on request: a large database takes a while
        ui = self.ui
        self.bind_choice(ui.receiverBox, "receiver", lambda: {name: one.title for name, one in RECEIVERS.items()})
        self.bind_choice(ui.seriesBox, "series", self._series)
        self.bind_path(ui.referencePath, "reference", folder=True)
        self.bind_value(ui.numberEdit, "text", "textChanged(QString)", "series_number")
        self.bind_path(ui.outputPath, "bundle", folder=True)
        consent_boxes = {"unvalidated": ui.unvalidatedBox, "other_date": ui.dateBox, "changed_lesion": ui.lesionBox}
        for key, box in (consent_boxes | {"outline": ui.outlineBox}).items():
            self.bind_value(box, "checked", "toggled(bool)", key)
        self.bind_button(ui.listButton, self._list)
        self.bind_button(ui.exportButton, self._export, self._missing)
        self.bind_button(
            ui.sheetButton, self._open_sheet, lambda: "" if self.workspace.get("export") else "Export first."
        )

    def refresh(self) -> None:
        super().refresh()
        self.ui.unvalidatedBox.visible = self._subject.unvalidated
        self.ui.outlineBox.visible = burns_in(self.workspace)

    def status(self) -> str:
        if not (made := self.workspace.get("export")):
            anchored = self.workspace.get("series") or self.workspace.path("reference")
            return self._missing() or f"Ready to export {self._subject.title()}." + (
                "" if anchored else " With no reference series, DICOM starts a new study."
            )
        result, stale = made["result"], self.workspace.stale("export", self._subject.inputs, "Export again.")
        written = f"Written to {result['folder']} and read back. Check the target sheet before use."
        return lines(stale, self._missing(), written, *result["warnings"])

    def _missing(self) -> str:
        return export_missing(self.workspace, self._subject)

    def _series(self) -> dict[str, str]:
        chosen = self.workspace.get("series")
        return {"": "None"} | ({chosen: chosen} if chosen else {}) | self._listed

    def _list(self) -> None:
        self._listed = database_series()

    def _export(self) -> None:
        folder = self.workspace.required_path("bundle")
        earlier = (folder / "target_sheet.html").exists()
        if not earlier or confirm_replacing(f"the bundle in {folder}"):
            start_export(self.workspace, self._subject, overwrite=earlier)

    def _open_sheet(self) -> None:
        open_outside(Path(self.workspace.get("export")["result"]["sheet"]))
