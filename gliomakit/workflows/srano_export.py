"""From a scan's four components to a folder that a navigation or planning system imports."""

from pathlib import Path
from typing import Any

from gliomakit.core.components import Component
from gliomakit.core.points import NO_POINTS
from gliomakit.core.progress import SILENT, Progress
from gliomakit.export.plan import Plan, regions_of
from gliomakit.io.components import read_record
from gliomakit.io.images import read_volume
from gliomakit.workflows.export import export_plan

# In a burn-in. Tumor is the brighter, so that one threshold takes both of its components.
_GRAYS = dict(zip(Component, (3800, 3400, 3600, 3200), strict=True))


def srano_export(result: str | Path, out: str | Path, *, progress: Progress = SILENT, **options: Any) -> dict[str, Any]:
    """Export the folder that `srano classify` wrote, or one visit's of `srano follow`. `options` are `export_plan`'s.

    The scan's warnings are printed on the sheet.
    """
    folder = Path(result)
    record = read_record(folder)
    anatomy, labels = (read_volume(folder / f"{name}.nii.gz") for name in ("anatomy", "components"))
    regions = regions_of(labels, {one: (one.title, one.color, _GRAYS[one]) for one in Component})
    plan = Plan(record.case, anatomy, regions, NO_POINTS, None, record.stamp, record.origin)
    exported = export_plan(plan, out, inputs=(folder,), checks=tuple(record.warnings), progress=progress, **options)
    return exported | {"warnings": [*exported["warnings"], *record.warnings]}
