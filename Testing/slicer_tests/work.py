"""Work for the worker process, which cannot import a test file."""

import logging
import time
from contextlib import suppress

from gliomakit.core.errors import Cancelled


def warn_and_finish_though_cancelled(progress):
    logging.getLogger("gliomakit.workflows").warning("A and B may be one patient.")
    with suppress(Cancelled):
        while True:
            progress(1, "Done")
            time.sleep(0.02)
    return "done"
