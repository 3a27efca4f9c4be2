"""Installs the library's dependencies into Slicer, at first use."""

import subprocess
import tempfile
from functools import cache
from importlib import metadata
from pathlib import Path

import slicer.packaging

from gliomakit.core.errors import InputError

PYPROJECT = Path(__file__).parents[2] / "pyproject.toml"  # beside the package, in a checkout and in a build
BUNDLED = ("numpy", "scipy", "SimpleITK", "pydicom", "highdicom", "pillow")


@cache
def ensure_dependencies() -> None:
    """Ask, then install what is missing. Pip is held to the versions that Slicer came with."""
    requirements = slicer.packaging.load_pyproject_dependencies(PYPROJECT)
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("".join(f"{name}=={metadata.version(name)}\n" for name in BUNDLED), encoding="utf-8")
        try:
            slicer.packaging.pip_ensure(requirements, constraints=constraints, requester="GliomaKit")
        except RuntimeError as error:  # how Slicer says that the user declined
            raise InputError(
                "GliomaKit needs its Python packages. Try again, and accept their installation."
            ) from error
        except subprocess.CalledProcessError as error:
            raise InputError(
                "The Python packages could not be installed. Check the connection, and try again."
            ) from error
