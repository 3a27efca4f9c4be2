"""The worker process: `python worker.py JOB_FILE` runs one function of the library. It never imports Slicer.

It prints its progress, warnings and outcome, which a full disk cannot hinder, and stops when the job file is deleted.
A kill would not do: PythonSlicer is a launcher, whose child would live on, and the workflow could not clean up.
"""

import json
import logging
import os
import sys
import threading
import time
from pathlib import Path
from pkgutil import resolve_name

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[2])
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the library spreads its work over the cores itself
    os.environ.pop("ITK_AUTOLOAD_PATH", None)  # Slicer's plugin there is built on another ITK than SimpleITK's

from gliomakit.core.errors import Cancelled, InputError
from gliomakit.core.progress import Progress

MARK = "gliomakit-report "  # starts each line of JSON, among whatever libraries print
GRACE_S = 5  # for a cancelled workflow to reach its next progress report


def write_job(path: Path, function: str, arguments: dict[str, object]) -> None:
    """`function` is `module:name`. Its arguments are JSON values and paths."""
    job = {"function": function, "arguments": arguments}
    path.write_text(json.dumps(job, default=lambda value: {"$path": os.fspath(value)}), encoding="utf-8")


def main(path: Path) -> None:
    job = json.loads(path.read_bytes(), object_hook=lambda value: Path(value["$path"]) if "$path" in value else value)
    progress = Progress(lambda *report: _tell(progress=report))
    logging.getLogger("gliomakit").addHandler(_Warnings())
    threading.Thread(target=_stop_when_deleted, args=(path, progress), daemon=True).start()
    try:
        _tell(result=resolve_name(job["function"])(**job["arguments"], progress=progress))
    except InputError as error:
        _tell(problem=str(error))
    except OSError as error:
        _tell(fault=str(error))
    except Cancelled:
        pass


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _tell(warning=record.getMessage())


def _tell(**report: object) -> None:
    print(f"\n{MARK}{json.dumps(report, default=os.fspath)}\n", end="", flush=True)


def _stop_when_deleted(path: Path, progress: Progress) -> None:
    while path.exists():
        time.sleep(0.1)
    progress.cancel()
    time.sleep(GRACE_S)
    os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
