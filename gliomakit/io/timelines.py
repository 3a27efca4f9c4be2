"""The record of a follow-up, which holds the reader's edits."""

import json
from pathlib import Path
from typing import Any

from gliomakit.core.errors import InputError
from gliomakit.io.output import recover

TIMELINE_FILE = "timeline.json"


def has_timeline(folder: Path) -> bool:
    recover(folder)
    return (folder / TIMELINE_FILE).exists()


def read_timeline(folder: Path) -> dict[str, Any]:
    """Without the size limit of a user's JSON files, which a large cohort passes."""
    path = folder / TIMELINE_FILE
    if not has_timeline(folder):
        raise InputError(f"{folder} has no {TIMELINE_FILE}. Choose a folder with the results of a follow-up.")
    try:
        record = json.loads(path.read_bytes())
        return {key: record[key] for key in ("model", "stamp", "criteria", "visits")}
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, so the reader's edits cannot be kept. Restore it, or choose a new folder."
        ) from error
