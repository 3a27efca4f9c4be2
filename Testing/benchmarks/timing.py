"""What the benchmarks share. They run on Linux."""

import os
import resource
from pathlib import Path


def data_folder():
    return Path(os.environ["GLIOMAKIT_TEST_DATA"]).resolve()


def use_one_core():
    """Hold this process, its libraries' threads and its children to one core."""
    import SimpleITK as sitk
    from threadpoolctl import threadpool_limits

    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1")
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    threadpool_limits(1)


def cpu_seconds(work, repeats=3):
    """The least processor time that `work()` takes, child processes included."""

    def used():
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    times = []
    for _ in range(repeats):
        start = used()
        work()
        times.append(used() - start)
    return min(times)


def seconds_each(work, items, repeats=3):
    return cpu_seconds(lambda: work(items), repeats) / len(items)


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_heading(*titles):
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles), flush=True)
