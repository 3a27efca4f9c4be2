"""A Dask cluster as an executor of per-patient work."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

import gliomakit
from gliomakit.core.errors import InputError

log = logging.getLogger(__name__)

_PATIENCE_S, _WATCHED_EVERY_S = 10, 3
_KEPT = "The finished patients are kept: run the command again to go on."


@contextmanager
def cluster_at(address: str) -> Iterator[Executor]:
    """Dask itself gives the work of a lost worker to another."""
    if find_spec("distributed") is None:
        raise InputError(
            "A scheduler needs Dask, which is not installed. Install GliomaKit's cluster extra: "
            'pip install ".[cluster]" in its folder.'
        )
    from distributed import Client, KilledWorker

    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs a lost scheduler as a traceback
    try:
        client = Client(address, timeout=_PATIENCE_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` prints."
        ) from error
    with client:
        found = client.get_versions(packages=["gliomakit"])
        for name, versions in {"The scheduler": found["scheduler"], **found["workers"]}.items():
            if versions["packages"]["gliomakit"] != gliomakit.__version__:
                raise InputError(f"{name} of the cluster needs GliomaKit {gliomakit.__version__}. Install it there.")
        done = threading.Event()
        threading.Thread(target=_watch, args=(client, address, done), daemon=True).start()
        try:
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise OSError(f"One patient stopped several workers, which lack memory or GliomaKit. {_KEPT}") from error
        except CancelledError as error:
            raise ConnectionError(f"The cluster at {address} is gone. {_KEPT}") from error
        finally:
            done.set()


def _watch(client: Any, address: str, done: threading.Event) -> None:
    """Say when no worker is left, which Dask waits out in silence. One that lacks GliomaKit dies of its first job."""
    had_workers = True
    while not done.wait(_WATCHED_EVERY_S):
        with suppress(Exception):  # a lost scheduler shows in the results
            has_workers = bool(client.nthreads())
            if had_workers and not has_workers:
                log.warning("The cluster at %s has no worker. The work goes on when one with GliomaKit joins.", address)
            had_workers = has_workers
