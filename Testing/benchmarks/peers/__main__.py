"""Print the rows of the module that is named, and fail if one misses its target."""

import logging
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from Testing.benchmarks.timing import print_row, use_one_core

use_one_core()
logging.disable(logging.WARNING)
met = True
with tempfile.TemporaryDirectory() as scratch:
    for comparison in import_module(f"{__package__}.{sys.argv[1]}").compare(Path(scratch)):
        print_row(*comparison.cells())
        met &= comparison.met
sys.exit(0 if met else 1)
