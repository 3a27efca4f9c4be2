"""The record beside a scan's four components, which says whose they are and which model made them."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gliomakit.core.case import Origin
from gliomakit.core.errors import InputError
from gliomakit.core.stamp import Stamp
from gliomakit.io.text import read_json, write_json

RECORD_FILE = "components.json"


@dataclass(frozen=True)
class ComponentRecord:
    case: str
    stamp: Stamp
    origin: Origin
    warnings: list[str]

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "ComponentRecord":
        return cls(fields["case"], Stamp(**fields["stamp"]), Origin(**fields["origin"]), fields["warnings"])


def write_record(record: ComponentRecord, folder: Path) -> None:
    write_json(asdict(record), folder / RECORD_FILE)


def read_record(folder: Path) -> ComponentRecord:
    if not (folder / RECORD_FILE).is_file():
        raise InputError(
            f"{folder} has no {RECORD_FILE}. Give the folder that `gliomakit srano classify` wrote, or one visit's "
            "folder of `follow`, such as visits/002."
        )
    try:
        return ComponentRecord.from_json(read_json(folder / RECORD_FILE))
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder / RECORD_FILE} is damaged ({error}). Classify the scan again.") from error
