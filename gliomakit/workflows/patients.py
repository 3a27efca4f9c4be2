"""Per-patient work: on all local cores or on a Dask cluster, and kept so that a second run redoes only what changed."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import joblib
import psutil
from threadpoolctl import threadpool_limits

from gliomakit.core.errors import InputError
from gliomakit.core.progress import Progress, core_count, in_parallel
from gliomakit.io.cache import Cache, Stored, fingerprint, last_changes
from gliomakit.io.cases import CaseFiles
from gliomakit.io.images import voxel_count
from gliomakit.learning.decisions import Arrays
from gliomakit.workflows.cluster import cluster_at

log = logging.getLogger(__name__)

_MOST_PROBLEMS_NAMED = 20
_BYTES_AT_LEAST, _BYTES_PER_VOXEL = 200 * 10**6, 10


@dataclass(frozen=True, eq=False)
class Job:
    """`work(*cases)` for one patient. It reads no file outside those cases' folders, and writes none.

    It must pickle, as a `partial` of a module's function does: its arguments are part of the key to its result.
    """

    work: Callable[..., Arrays]
    cases: Sequence[CaseFiles]

    @property
    def folders(self) -> list[Path]:
        return [case.folder for case in self.cases]

    def key(self) -> str:
        roles = [(case.name, [(role, path.name) for role, path in case.paths.items()]) for case in self.cases]
        return str(joblib.hash((self.work, roles, fingerprint(self.folders))))


def for_each_patient(
    jobs: Sequence[Job], beside: Path | None, scheduler: str | None, progress: Progress, message: str
) -> list[Stored | InputError]:
    """Each job's arrays, which stay on disk, or what is wrong with its input.

    They are cached in the folder `beside`, if there is one. `scheduler` is the address of a Dask cluster.
    """
    cache = Cache(beside, [case for job in jobs for case in job.cases])
    changes = [last_changes(job.folders) for job in jobs]
    keys = in_parallel(Job.key, jobs, progress.part(0, 0.02), message)
    entries = [cache.entry(job.cases[0].name, key) for job, key in zip(jobs, keys, strict=True)]
    missing = [n for n, entry in enumerate(entries) if not entry.is_whole()]
    if len(missing) < len(jobs):
        log.info("%d of %d were finished by an earlier run.", len(jobs) - len(missing), len(jobs))
    results: list[Stored | InputError] = list(entries)
    with cluster_at(scheduler) if scheduler else _threads(jobs) as executor:
        running = {
            executor.submit(_run_elsewhere, _absolute(jobs[n]), keys[n])
            if scheduler
            else executor.submit(_run, jobs[n]): n
            for n in missing
        }
        while running:
            progress(1 - 0.98 * len(running) / len(jobs), message)
            for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                number, result = running.pop(future), future.result()
                if last_changes(jobs[number].folders) != changes[number]:  # its key may not be that of what was read
                    raise InputError(f"The files of {jobs[number].cases[0].name} changed during the run. Run it again.")
                if isinstance(result, InputError):
                    results[number] = result
                else:
                    entries[number].store(result)
    progress(1, message)
    return results


def all_usable(results: Sequence[Stored | InputError]) -> list[Stored]:
    """The results, if there is one for everyone. Otherwise all problems are named at once."""
    if problems := list(dict.fromkeys(str(result) for result in results if isinstance(result, InputError))):
        more = len(problems) - _MOST_PROBLEMS_NAMED
        raise InputError("\n".join([*problems[:_MOST_PROBLEMS_NAMED], *([f"And {more} more."] if more > 0 else [])]))
    return [result for result in results if isinstance(result, Stored)]


def _run(job: Job) -> Arrays | InputError:
    try:
        return job.work(*job.cases)
    except InputError as error:
        return InputError(str(error))  # a new one, since the traceback would keep the patient's images in memory
    except Exception as error:
        error.add_note(f"This happened in {job.cases[0].folder}.")
        raise


def _run_elsewhere(job: Job, key: str) -> Arrays | InputError:
    if not all(map(Path.is_dir, job.folders)) or job.key() != key:
        raise InputError(
            f"A worker does not see what this computer sees for {job.cases[0].folder}. All workers need the cohort "
            "under the same path, and the same versions of GliomaKit and its libraries."
        )
    return _run(job)


def _absolute(job: Job) -> Job:
    cases = [
        CaseFiles(case.folder.absolute(), case.name, {role: path.absolute() for role, path in case.paths.items()})
        for case in job.cases
    ]
    return replace(job, cases=cases)


@contextmanager
def _threads(jobs: Sequence[Job]) -> Iterator[Executor]:
    """One for each core, as far as the free memory holds that many of the largest patient."""
    fitting = psutil.virtual_memory().available // max(map(_bytes_needed, jobs), default=1)
    pool = ThreadPoolExecutor(max(1, min(core_count(), fitting)))
    with threadpool_limits(1, "blas"):  # its own threads would only spin beside these
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _bytes_needed(job: Job) -> int:
    """About the peak of preparing the job's largest case."""
    return _BYTES_AT_LEAST + _BYTES_PER_VOXEL * max(sum(map(voxel_count, case.paths.values())) for case in job.cases)
