"""The folder that `map` writes, which export and the Slicer module read."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from gliomakit.core.case import Origin
from gliomakit.core.errors import InputError
from gliomakit.core.points import Points
from gliomakit.core.progress import in_parallel
from gliomakit.core.stamp import Stamp
from gliomakit.core.volume import Volume
from gliomakit.io.images import read_volume, write_volume
from gliomakit.io.points import read_points, write_points
from gliomakit.io.text import read_json, write_json

_VOLUMES = ("probability", "labels", "anatomy")
RESULT_FILES = (*(f"{name}.nii.gz" for name in _VOLUMES), "targets.mrk.json", "map.json")
FURTHER_MAPS = ("uncertainty", "tumor_percent")  # from the methods that give them


@dataclass(frozen=True, eq=False)
class MapResult:
    """A map on the grid of the case's reference image, which `anatomy` holds. `labels` are `MapLabel` values."""

    case: str
    probability: Volume
    labels: Volume
    anatomy: Volume
    targets: Points
    stamp: Stamp
    origin: Origin
    further: dict[str, Volume] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()  # for the target sheet


def write_result(result: MapResult, folder: Path) -> None:
    volumes = {name: getattr(result, name) for name in _VOLUMES} | result.further
    in_parallel(lambda name: write_volume(volumes[name], folder / f"{name}.nii.gz", result.stamp.short), list(volumes))
    notes = [f"Probability {p:.2f}. {result.stamp.text}" for p in result.probability.at(result.targets.ras)]
    write_points(result.targets, folder / "targets.mrk.json", notes)
    record = {"case": result.case, "stamp": asdict(result.stamp), "origin": asdict(result.origin)}
    write_json(record | {"warnings": result.warnings}, folder / "map.json")


def read_result(folder: Path) -> MapResult:
    if absent := [name for name in RESULT_FILES if not (folder / name).is_file()]:
        raise InputError(f"{folder} has no {absent[0]}. Give the folder that `gliomakit map` wrote.")
    record = read_json(folder / "map.json")
    try:
        case, stamp, origin = record["case"], Stamp(**record["stamp"]), Origin(**record["origin"])
        warnings = tuple(map(str, record.get("warnings", ())))
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder / 'map.json'} is damaged ({error}). Make the map again.") from error
    probability, labels, anatomy = in_parallel(read_volume, [folder / f"{name}.nii.gz" for name in _VOLUMES])
    targets = read_points(folder / "targets.mrk.json")
    return MapResult(case, probability, labels, anatomy, targets, stamp, origin, warnings=warnings)
