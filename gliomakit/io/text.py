"""Text and JSON files."""

import json
from pathlib import Path
from typing import Any

from gliomakit.core.errors import InputError

MOST_BYTES = 20_000_000  # of a sheet, point list or sidecar


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path} does not exist, or is no file.")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than the limit of {MOST_BYTES // 10**6} MB. Is it the right file?")
    return path.read_bytes()


def read_text(path: Path) -> str:
    """A text file in one of the encodings that Excel and Notepad save."""
    from bs4.dammit import UnicodeDammit  # here, so that the Slicer modules open before it is installed

    return UnicodeDammit(read_bytes(path), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: this is not valid JSON ({error.msg}). Correct it, or copy it again."
        ) from error
    except RecursionError:
        raise InputError(f"{path} holds JSON that is nested too deeply to parse. Is it the right file?") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a JSON object.")
    return content


def write_json(content: object, path: Path) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n", encoding="utf-8")
