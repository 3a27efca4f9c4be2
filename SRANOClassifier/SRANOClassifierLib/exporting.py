"""What the Export step sends: the components of the scan that was last classified, or of the visit last shown."""

from gliomakit.scene import components
from gliomakit.scene.exporting import Subject
from gliomakit.scene.fingerprints import node_fingerprint
from gliomakit.scene.workspace import Workspace
from SRANOClassifierLib import classifying, timeline


def components_subject(workspace: Workspace) -> Subject:
    def group() -> str:
        shown = (workspace.get("overlay") or "").partition(".")[0]
        return shown if shown in ("scan", "visit") else workspace.get("exported") or "scan"

    def problem() -> str:
        if not workspace.get(f"{group()}.record"):
            return "Classify a scan, or show a visit that has components."
        if group() == "scan":
            return classifying.scan_unusable(workspace)
        return timeline.stale(workspace) or components.components_problem(workspace, "visit")

    return Subject(
        workflow="gliomakit.workflows.srano_export:srano_export",
        title=lambda: f"the components of {workspace.get(f'{group()}.record')['name']}",
        problem=problem,
        stamp=lambda: components.stamp_of(workspace, group()) if workspace.get(f"{group()}.record") else None,
        inputs=lambda: {"the components": node_fingerprint(workspace.node(f"{group()}.segments"))},
        write=lambda folder: components.write_components(workspace, group(), folder),
    )
