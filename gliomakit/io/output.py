"""Output that appears whole or not at all, and replaces earlier output only when asked to."""

import errno
import logging
import secrets
import shutil
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

from filelock import FileLock

from gliomakit.core.errors import InputError

log = logging.getLogger(__name__)

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def staged_output(
    folder: Path, names: Collection[str], overwrite: bool = False, inputs: Iterable[Path] = ()
) -> Iterator[Path]:
    """Yield an empty folder whose content moves into `folder` if the block succeeds. Enter it before the work.

    `names` are all the files and folders that the job can write. Those that exist are its earlier output, and are
    replaced together. Nothing else in `folder` is touched, and none of `inputs` ever is.
    """
    place = _places(folder)[0]
    if not place.is_dir():
        raise InputError(f"{place} is a file, where the output needs a folder.")
    recover(folder, names)
    for source, path in product(inputs, _earlier(folder, names, overwrite=True)):
        if source.resolve().is_relative_to(path.resolve()):
            raise InputError(f"Writing {path} would replace the input {source}. Choose another place for output.")
    _earlier(folder, names, overwrite)
    with _scratch(place, _prefix(folder, names)) as scratch:
        new = scratch / "new"
        new.mkdir()
        yield new
        if undeclared := [path.name for path in new.iterdir() if path.name not in names]:
            raise RuntimeError(f"Undeclared output: {undeclared}")
        if folder.exists():
            _exchange(folder, _earlier(folder, names, overwrite), scratch)
        else:
            folder.parent.mkdir(parents=True, exist_ok=True)
            new.rename(folder)


def recover(folder: Path, names: Collection[str] = ()) -> None:
    """Clear up after killed runs into `folder`: those that wrote `names`, or by default all."""
    for scratch in [path for place in _places(folder) for path in place.glob(f"{_prefix(folder, names)}*")]:
        _clear_if_abandoned(scratch, folder)


def _places(folder: Path) -> list[Path]:
    return [place for place in (folder.absolute(), *folder.absolute().parents) if place.exists()]


def _prefix(folder: Path, names: Collection[str]) -> str:
    parts = [str(folder.resolve()), *([sorted(names)] if names else [])]
    return ".gliomakit-unfinished-" + "".join(f"{zlib.crc32(repr(part).encode()):08x}-" for part in parts)


def _earlier(folder: Path, names: Collection[str], overwrite: bool) -> list[Path]:
    earlier = [folder / name for name in names if (folder / name).exists()]
    if earlier and not overwrite:
        raise InputError(f"{earlier[0]} exists already. Choose another place for output, or pass --overwrite.")
    return earlier


@contextmanager
def _scratch(place: Path, prefix: str) -> Iterator[Path]:
    """A hidden folder, locked while this process lives."""
    scratch = place / f"{prefix}{secrets.token_hex(4)}"
    try:
        scratch.mkdir()  # under Windows, what is made in `tempfile`'s folders stays closed to colleagues
        with FileLock(scratch / "lock"):
            yield scratch
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise OSError(
                f"There is no room left to write in {place} ({error.strerror}). Earlier output is unchanged. Free "
                "some space or choose another place, and run it again."
            ) from error
        if not scratch.exists():
            raise OSError(
                f"{place} cannot be written to ({error.strerror}). Choose another place for output."
            ) from error
        raise
    finally:
        if not any(scratch.glob("old/*")):  # earlier output that could not be put back waits for the next run
            shutil.rmtree(scratch, ignore_errors=True)


def _exchange(folder: Path, earlier: list[Path], scratch: Path) -> None:
    """All earlier output leaves before any new output arrives, so that the two never mix, even after a kill."""
    new, old, ready = scratch / "new", scratch / "old", scratch / "ready"
    old.mkdir()
    moves = [(path, old / path.name) for path in earlier] + [(new, ready)]
    moves += [(ready / path.name, folder / path.name) for path in sorted(new.iterdir())]
    done = []
    try:
        for source, target in moves:
            done.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(done):
            if not source.exists():
                target.rename(source)
        raise
    old.rename(scratch / "replaced")


def _clear_if_abandoned(scratch: Path, folder: Path) -> None:
    """After a kill during the exchange, finish it or take it back. Then remove what the killed run left."""
    with suppress(OSError):  # another run holds the lock, or the folder is someone else's
        with FileLock(scratch / "lock", blocking=False):
            for path in list((scratch / ("ready" if (scratch / "ready").exists() else "old")).glob("*")):
                if not (folder / path.name).exists():
                    path.rename(folder / path.name)
        shutil.rmtree(scratch)
        log.warning("An earlier run into %s was stopped before its end. Its unfinished files are removed.", folder)
