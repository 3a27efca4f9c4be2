"""The extension as Slicer finds it: in a checkout, in a build, and before its dependencies are installed."""

import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata

import pytest

from gliomakit.scene.dependencies import ensure_dependencies
from Testing.host.application import REPOSITORY

MODULES = [path.parent for path in REPOSITORY.glob("*/CMakeLists.txt")]
REQUIREMENTS = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]

OPEN_A_MODULE = """
import sys
from pathlib import Path
repository, build, name = sys.argv[1:]
sys.path.append(repository)
from Testing.host.application import Host
for module in [module for module in sys.modules if module.partition(".")[0] in ("pydicom", "PIL")]:
    del sys.modules[module]  # the host's own
host = Host(Path(build).parent)
before = set(sys.modules)
host.open_module(name, build)
packages = {module.partition(".")[0] for module in set(sys.modules) - before} - set(sys.stdlib_module_names)
assert packages <= {"gliomakit", "numpy", name, name + "Lib"}, packages
assert sys.modules["gliomakit"].__file__.startswith(build)
assert not host.pip_calls and not host.take_errors()
"""


def built_files(folder):
    """What a CMakeLists.txt hands to Slicer's macro, relative to its folder."""
    text = (folder / "CMakeLists.txt").read_text(encoding="utf-8")
    globs = dict(re.findall(r"file\(GLOB_RECURSE (\w+) CONFIGURE_DEPENDS RELATIVE \S+ ([^)]+)\)", text))
    files = set()
    for word in " ".join(re.findall(r"^ +(?:SCRIPTS|RESOURCES) (.+)", text, re.MULTILINE)).split():
        for pattern in globs[word[2:-1]].split() if word.startswith("$") else ():
            files |= {path for path in (folder / pattern).parent.rglob(pattern.rpartition("/")[2]) if path.is_file()}
        files |= set() if word.startswith("$") else {folder / word}
    return {path.relative_to(folder) for path in files}


def source_files(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path for path in files if path.name not in ("CMakeLists.txt", "py.typed")}


def test_cmake_builds_every_file_of_the_library_and_of_each_module():
    built = {folder / path for folder in (REPOSITORY, *MODULES) for path in built_files(folder)}
    wanted = {path for folder in (REPOSITORY / "gliomakit", *MODULES) for path in source_files(folder)}
    assert built == wanted | {REPOSITORY / "pyproject.toml"}
    added = re.findall(r"add_subdirectory\((\w+)\)", (REPOSITORY / "CMakeLists.txt").read_text(encoding="utf-8"))
    assert sorted(added) == sorted(folder.name for folder in MODULES)
    names = [path for folder in (REPOSITORY, *MODULES) for path in built_files(folder)]
    assert len(names) == len(set(names)), "modules share one folder in a build"


@pytest.mark.parametrize("folder", MODULES, ids=lambda folder: folder.name)
def test_drag_and_drop_finds_the_module(folder):
    (script,) = folder.glob("*.py")
    assert script.stem == folder.name
    assert f"class {folder.name}(ScriptedLoadableModule)" in script.read_text(encoding="utf-8")
    assert (folder / "Resources" / "Icons" / f"{folder.name}.png").is_file()


@pytest.mark.parametrize("module", MODULES, ids=lambda folder: folder.name)
def test_a_built_module_opens_offline_and_imports_no_package_but_numpy(module, tmp_path):
    build = tmp_path / "qt-scripted-modules"
    for folder in (REPOSITORY, *MODULES):
        for path in built_files(folder):
            (build / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(folder / path, build / path)
    command = [sys.executable, "-c", OPEN_A_MODULE, REPOSITORY, build, module.name]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


def test_installing_asks_for_the_projects_dependencies_and_pins_the_bundled_ones(host):
    ensure_dependencies.cache_clear()
    ensure_dependencies()
    request = host.pip_calls[-1]
    assert [str(requirement) for requirement in request.requirements] == REQUIREMENTS
    assert {f"{name}=={metadata.version(name)}" for name in ("numpy", "scipy", "SimpleITK")} <= set(request.constraints)
    assert not {one.name.lower() for one in request.requirements} & {"vtk", "slicer-core", "pyside6", "pyqt5", "numba"}
