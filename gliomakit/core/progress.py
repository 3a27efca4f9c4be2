"""Progress reports, cancellation, and work spread over the cores."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import TypeVar

from gliomakit.core.errors import Cancelled

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Progress:
    """Tells `listener(fraction, message)` how far the work is. After `cancel()`, the next report raises `Cancelled`."""

    listener: Callable[[float, str], None] | None = None
    _span: tuple[float, float] = (0.0, 1.0)
    _cancelled: threading.Event = field(default_factory=threading.Event)

    def __call__(self, fraction: float, message: str) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        if self.listener:
            self.listener(self._overall(fraction), message)

    def cancel(self) -> None:
        """Ask the work to stop. Any thread may call this."""
        self._cancelled.set()

    def part(self, start: float, end: float) -> "Progress":
        """The progress of a step that takes up this share of the work."""
        return replace(self, _span=(self._overall(start), self._overall(end)))

    def muted(self) -> "Progress":
        """For work that runs beside other work: it can be cancelled, but reports nothing."""
        return replace(self, listener=None)

    def _overall(self, fraction: float) -> float:
        return self._span[0] + fraction * (self._span[1] - self._span[0])


SILENT = Progress()


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    progress: Progress = SILENT,
    message: str = "",
    most_at_once: int | None = None,
) -> list[Result]:
    """`work(item)` for each item, in order, on threads: processes can hang inside Slicer."""
    progress(0, message)
    pool = ThreadPoolExecutor(min(core_count(), most_at_once or core_count()))
    results = []
    try:
        for result in pool.map(work, items):
            results.append(result)
            progress(len(results) / len(items), message)
    finally:
        pool.shutdown(cancel_futures=True)
    return results
