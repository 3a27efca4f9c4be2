"""The model file that a step has chosen."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from gliomakit.core.errors import InputError
from gliomakit.io.model_file import ModelFile, read_model
from gliomakit.scene.fingerprints import file_fingerprint
from gliomakit.scene.workspace import Workspace


@dataclass(frozen=True)
class ModelChoice:
    """The setting `key` holds the path of a model of this `kind`."""

    key: str
    kind: str

    def fingerprint(self, workspace: Workspace) -> str:
        return file_fingerprint(workspace.path(self.key))

    def read(self, workspace: Workspace) -> ModelFile:
        return _read(workspace.required_path(self.key), self.kind, self.fingerprint(workspace))

    def missing(self, workspace: Workspace) -> str:
        if not workspace.path(self.key):
            return "Choose a model file, or train one."
        try:
            self.read(workspace)
        except (InputError, OSError) as problem:
            return str(problem)
        return ""


@lru_cache(maxsize=3)
def _read(path: Path, kind: str, fingerprint: str) -> ModelFile:
    return read_model(path, kind)
