"""A tumor map as the user left it, for export."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path

import numpy as np

from gliomakit.core.case import Origin
from gliomakit.core.labels import RICH_FROM, MapLabel
from gliomakit.core.stamp import Stamp
from gliomakit.scene.exporting import Subject
from gliomakit.scene.fingerprints import node_fingerprint
from gliomakit.scene.maps import RICH, UNLIKE, VOLUMES, rich_region, stamp_of, targets
from gliomakit.scene.segments import paint, segment_names
from gliomakit.scene.volumes import volume_from_node
from gliomakit.scene.workspace import Workspace


def map_subject(workspace: Workspace, map_problem: Callable[[], str]) -> Subject:
    """`map_problem` is the module's own word on whether its map is whole and up to date."""
    parts = {"the map": "probability", "the region": "region", "the targets": "targets"}

    def problem() -> str:
        unplaced = [f"Place the target {label}, or delete it." for label in targets(workspace).unplaced]
        return map_problem() or _region_problem(workspace) or next(iter(unplaced), "")

    return Subject(
        workflow="gliomakit.workflows.export:export_map",
        title=lambda: "the map",
        problem=problem,
        stamp=lambda: stamp_of(workspace) if workspace.get("map") else None,
        inputs=lambda: {name: node_fingerprint(workspace.node(role)) for name, role in parts.items()},
        write=lambda folder: write_map(workspace, folder),
    )


def _region_problem(workspace: Workspace) -> str:
    names = segment_names(workspace.node("region"))
    if RICH.key not in names:
        return f'The segment "{RICH.name}" was deleted. Map again.'
    if added := [name for key, name in names.items() if key not in (RICH.key, UNLIKE.key)]:
        return f'Only "{names[RICH.key]}" is exported. Merge "{added[0]}" into it, or delete it.'
    return ""


def write_map(workspace: Workspace, folder: Path) -> Path:
    """A map folder as `map` writes it, but with the region as edited and the targets where they are now."""
    from gliomakit.io.results import MapResult, write_result

    probability, labels, anatomy = (volume_from_node(workspace.node(role)) for role in VOLUMES)
    labels = labels.with_array(labels.array.copy(order="K"))
    np.copyto(labels.array, MapLabel.TUMOR_POOR.value, where=labels.array == MapLabel.TUMOR_RICH.value)
    if region := rich_region(workspace):
        paint(labels, region, MapLabel.TUMOR_RICH)
    record = workspace.get("map")
    parts = probability, labels, anatomy, targets(workspace), _stamp_as_used(workspace)
    folder.mkdir()
    write_result(
        MapResult(record["case"], *parts, Origin(**record["origin"]), {}, tuple(record.get("warnings", ()))), folder
    )
    return folder


def _stamp_as_used(workspace: Workspace) -> Stamp:
    """Whoever reads the target sheet must learn where it is not the model's own proposal."""
    threshold = workspace.get("threshold")
    remarks = {
        f"region from probability {threshold:.2f}": round(threshold, 2) != RICH_FROM,
        "region edited by hand": workspace.edited("region"),
        "targets edited by hand": workspace.edited("targets"),
    }
    return reduce(Stamp.with_remark, (remark for remark, holds in remarks.items() if holds), stamp_of(workspace))
