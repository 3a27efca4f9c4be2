"""The Import step: from the scanner's files to case folders, with roles that the user may correct."""

from pathlib import Path
from typing import Any

import qt

from gliomakit.core.errors import InputError
from gliomakit.core.roles import CONTRASTS, SERIES, role_of, title_of
from gliomakit.scene.jobs import Job
from gliomakit.scene.panel import SHARED_UI, Panel
from gliomakit.scene.preparing import open_case
from gliomakit.scene.step import Step
from gliomakit.scene.widgets import confirm, fill_table, lines, set_headings
from gliomakit.scene.workspace import Workspace

_ROLE_COLUMN = 3
_COHORTS = ("cohort", "follow_up")  # the later steps' settings, which start out as the imported cohort


def import_missing(workspace: Workspace) -> str:
    if not workspace.path("dicom_folder"):
        return "Choose the folder that holds the DICOM files."
    return "" if workspace.path("import_into") else "Choose a cohort folder to put the cases in."


def start_import(workspace: Workspace, overwrite: bool = False) -> Job:
    """Convert a DICOM tree to case folders, with the roles as corrected by `set_series_role`."""
    job = workspace.new_job(import_missing(workspace))
    dicom, out = workspace.path("dicom_folder"), workspace.path("import_into")
    last, folders = workspace.get("imported"), [str(dicom), str(out)]
    choices = last["choices"] if last and last["inputs"] == folders else {}

    def finish(result: dict[str, Any]) -> None:
        workspace.set("imported", {"result": result, "inputs": folders, "choices": choices, "corrected": False})
        if workspace.get("imported_case") not in (names := [case["case"] for case in result["cases"]]):
            workspace.set("imported_case", names[0] if names else "")
        workspace.update({key: out for key in _COHORTS if key in workspace.defaults and not workspace.path(key)})

    workflow = "gliomakit.workflows.importing:import_dicom"
    return job.start(workflow, finish, dicom_dir=dicom, out=out, choices=choices, overwrite=overwrite)


def set_series_role(workspace: Workspace, case_name: str, row: int, typed: str) -> None:
    """Give a series another role, or none, for the next import. Only a raw series may be made of several."""
    role = role_of(typed) if typed.strip() else ""
    if role not in ("", *CONTRASTS, *SERIES):
        raise InputError(f'"{typed}" is not a role. Type one of {", ".join(CONTRASTS + SERIES)}, or nothing.')
    imported = workspace.get("imported")
    rows = next(case["series"] for case in imported["result"]["cases"] if case["case"] == case_name)
    affected = {*rows[row]["role"].split(), role} - {""}
    for series in rows:
        series["role"] = " ".join(one for one in series["role"].split() if one != role or role in SERIES)
    rows[row]["role"] = role
    choices = {one: "+".join(series["series"] for series in rows if one in series["role"].split()) for one in affected}
    imported["choices"].setdefault(case_name, {}).update(choices)
    workspace.set("imported", imported | {"corrected": True})


class ImportStep(Step):
    def __init__(self, panel: Panel) -> None:
        super().__init__(panel, SHARED_UI / "Import.ui")
        self.bind_path(self.ui.dicomPath, "dicom_folder", folder=True)
        self.bind_path(self.ui.cohortPath, "import_into", folder=True)
        self.bind_choice(self.ui.caseBox, "imported_case", lambda: {name: name for name in self._cases()})
        self.bind_button(self.ui.importButton, self._import, lambda: import_missing(self.workspace))
        self.bind_button(self.ui.openButton, self._open, self._open_missing)
        set_headings(self.ui.table, ["Series", "Description", "Size", "Role"])
        for column in (0, 2, _ROLE_COLUMN):  # the description takes the rest
            self.ui.table.horizontalHeader().setSectionResizeMode(column, qt.QHeaderView.ResizeToContents)
        self.ui.table.maximumHeight = 300
        self.ui.table.connect("cellChanged(int,int)", panel.slot(self._role_typed))

    def refresh(self) -> None:
        super().refresh()
        rows = [
            [one[key] for key in ("series", "description", "size", "role")] for one in self._case().get("series", [])
        ]
        fill_table(self.ui.table, rows, editable=(_ROLE_COLUMN,))

    def status(self) -> str:
        if not self._case():
            return import_missing(self.workspace) or "Ready."
        gaps = [
            f"{name} lacks {', '.join(map(title_of, one['gaps']))}."
            for name, one in self._cases().items()
            if one["gaps"]
        ]
        state = self._open_missing() or f"Cases imported: {len(self._cases())}. Check each role; type over a wrong one."
        return lines(state, *gaps, *self.workspace.get("imported")["result"]["skipped"])

    def _cases(self) -> dict[str, Any]:
        imported = self.workspace.get("imported")
        return {case["case"]: case for case in imported["result"]["cases"]} if imported else {}

    def _case(self) -> Any:
        return self._cases().get(self.workspace.get("imported_case"), {})

    def _open_missing(self) -> str:
        if not self._case():
            return "Import first."
        return "Press Import to apply the corrected roles." if self.workspace.get("imported")["corrected"] else ""

    def _role_typed(self, row: int, column: int) -> None:
        set_series_role(self.workspace, self._case()["case"], row, self.ui.table.item(row, column).text())

    def _import(self) -> None:
        folder = self.workspace.required_path("import_into")
        earlier = (folder / "contrasts.csv").exists()
        question = f"{folder} has imported cases. Replace those that this DICOM folder holds too? The others stay."
        if not earlier or confirm(question):
            start_import(self.workspace, overwrite=earlier)

    def _open(self) -> None:
        open_case(self.workspace, Path(self._case()["folder"]))
