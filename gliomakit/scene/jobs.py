"""Long work in a process of its own, so that Slicer's window stays alive."""

import json
import logging
import sys
import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import qt
import slicer

from gliomakit.core.errors import Cancelled, InputError
from gliomakit.scene import worker

_SCENE = "(the scene)"  # in messages, for the scratch folder


class Job:
    """One call of the library, with a scratch `folder` that lasts until its results are in the scene.

    A panel returns to the event loop and is told of each change through `listener`. A script calls `wait()`.
    """

    def __init__(self, listener: Callable[["Job"], None]) -> None:
        self.running = self.awaited = False
        self.fraction, self.message = 0.0, "Starting"
        self.result: Any = None
        self.error: Exception | None = None
        self.warnings: list[str] = []  # what the command line would have printed
        self._listener = listener
        self._unread = b""
        self._reports: dict[str, Any] = {}
        self._cancelled = False

    @property
    def folder(self) -> Path:
        return Path(self._scratch.name)

    @cached_property
    def _scratch(self) -> "tempfile.TemporaryDirectory[str]":
        """It may hold a patient's images. If the job never starts, the garbage collector removes it."""
        return tempfile.TemporaryDirectory(dir=slicer.app.temporaryPath, ignore_cleanup_errors=True)

    def start(self, function: str, finish: Callable[[Any], object], **arguments: object) -> "Job":
        """Run `module:name` in the worker; then, on the main thread, `finish` with what it returned."""
        self._file = self.folder / "job.json"
        worker.write_job(self._file, function, arguments)
        self._finish = finish
        self._process = qt.QProcess()
        self._process.connect("readyReadStandardOutput()", self._read_reports)
        self._process.connect("finished(int,QProcess::ExitStatus)", self._end)
        self._process.start(sys.executable, [worker.__file__, str(self._file)])
        if not self._process.waitForStarted():
            raise RuntimeError(f"{sys.executable} did not start: {self._process.errorString()}")
        self.running = True
        self._observer = slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, lambda *_: self._abandon())
        self._listener(self)
        return self

    def cancel(self) -> None:
        """Stop the work. If it has just finished, its files are in place, and so its result counts."""
        if self.running:
            self._cancelled, self.message = True, "Stopping"
            self._file.unlink(missing_ok=True)
            self._listener(self)

    def wait(self) -> Any:
        """Block until the results are in the scene. Returns what the library returned, or raises what stopped it."""
        self.awaited = True
        if self.running:
            self._process.waitForFinished(-1)
        if self.error:
            raise self.error
        return self.result

    def _abandon(self) -> None:
        """Nothing may reach the next scene."""
        self.error = Cancelled()
        self.cancel()

    def _read_reports(self) -> None:
        *lines, self._unread = (self._unread + self._process.readAllStandardOutput().data()).split(b"\n")
        for line in lines:
            if line.startswith(worker.MARK.encode()):
                self._reports |= json.loads(line[len(worker.MARK) :])
                if warning := self._reports.pop("warning", ""):
                    self.warnings.append(warning.replace(str(self.folder), _SCENE))
                    logging.getLogger("gliomakit").info(warning)
        if "progress" in self._reports and not self._cancelled:
            self.fraction, self.message = self._reports["progress"]
        self._listener(self)

    def _end(self) -> None:
        slicer.mrmlScene.RemoveObserver(self._observer)
        try:
            self._read_reports()
            if not self.error:
                self.result = self._outcome()
                self._finish(self.result)
        except Exception as error:  # a slot has no caller: `wait()` raises it, or the panel shows it
            self.error = error
        self.running = False
        self._scratch.cleanup()
        self._listener(self)

    def _outcome(self) -> Any:
        if "result" in self._reports:
            return self._reports["result"]
        if self._cancelled:
            raise Cancelled
        if "problem" in self._reports:
            raise InputError(self._reports["problem"].replace(str(self.folder), _SCENE))
        if fault := self._reports.get("fault"):
            raise OSError(no_scratch_space() if str(self.folder) in fault else fault)
        log = self._process.readAllStandardError().data().decode(errors="replace")
        raise RuntimeError(f"The computation stopped unexpectedly. It may have run out of memory.\n{log}")


def no_scratch_space() -> str:
    return (
        f"Slicer's temporary folder, {slicer.app.temporaryPath}, is full or cannot be written to. Nothing has changed. "
        "Free some space, or choose another under Edit > Application Settings > Modules."
    )
