"""Progress and the library's messages, on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from gliomakit.core.progress import Progress


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """A terminal gets a bar with the messages above it. A log file gets a line for each tenth of the work."""
    from tqdm import tqdm

    class AboveTheBar(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            tqdm.write(record.getMessage(), sys.stderr)

    log, handler, tenths = logging.getLogger("gliomakit"), AboveTheBar(), 0
    log.setLevel(logging.INFO)
    layout = "{percentage:3.0f}%|{bar:30}| {elapsed} {desc}"
    bar = tqdm(total=1.0, bar_format=layout, leave=False, miniters=0, disable=None)

    def show(fraction: float, message: str) -> None:
        nonlocal tenths
        if not bar.disable:
            bar.set_description_str(message, refresh=False)
            bar.update(min(fraction, 1.0) - bar.n)
        elif tenths < int(10 * fraction) < 10:
            tenths = int(10 * fraction)
            print(f"{fraction:.0%} {message}", file=sys.stderr)

    log.addHandler(handler)
    try:
        yield Progress(show)
    finally:
        log.removeHandler(handler)
        bar.close()
