"""Time each feature through each interface, each run in a new process, and then the comparisons with peers."""

import argparse
import contextlib
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from typing import NamedTuple

import psutil

from Testing.benchmarks.jobs import HAS_TORCH, INTERFACES, JOBS, SIZES
from Testing.benchmarks.timing import print_heading, print_row

PEERS = ["texture", "map", "anatomy", "fits", "prepare", "export", "recurrence"] + ["cnn"] * HAS_TORCH
COLUMNS = ("Feature", "Interface", "Input", "CPU (s)", "Wall (s)", "Peak (GB)", "Growth: work / CPU / peak")
PRELUDES = {
    "python": "import gliomakit",
    "slicer": "import sys; from pathlib import Path; from Testing.host.application import Host;"
    "host = Host(Path(sys.argv[1]));"
    "texture = lambda: host.open_module('GliomaTextureMap').logic;"
    "srano = lambda: host.open_module('SRANOClassifier').logic",
}


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_gb: float


def measure(arguments):
    """Run Python, and count its children too. This process stays small, since a child's peak starts from it."""
    with tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=log)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
            time.sleep(min(0.1, (time.perf_counter() - start) / 50))  # so wall time is right within 2%
        _, status, usage = ended
        if status:
            log.seek(0)
            raise subprocess.CalledProcessError(status, arguments, stderr=log.read())
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, max(peak, 1024 * usage.ru_maxrss) / 1e9)


def run(job, interface, size, inputs):
    template = getattr(job, interface)
    with tempfile.TemporaryDirectory() as scratch:
        paths = {name: made(name, size, inputs) for name in set(re.findall(r"\{(\w+)\}", template)) - {"out"}}
        paths["out"] = Path(scratch, "out")
        if interface == "command":
            return measure(["-m", "gliomakit", *(word.format_map(paths) for word in template.split())])
        code = template.format_map({name: repr(str(path)) for name, path in paths.items()})
        return measure(["-c", f"{PRELUDES[interface]}\n{code}", scratch])


def made(name, size, inputs):
    folder = inputs / ("small" if name.endswith("models") else size) / name
    if not folder.exists():
        print(f"Making {folder}", file=sys.stderr)
        measure(["-m", "Testing.benchmarks.inputs", str(folder)])
    return folder


def time_job(job, interface, sizes, inputs):
    """Print a row for each size, and return how many failed."""
    costs, failed = {}, 0
    for size in sizes:
        given = f"{'×'.join(map(str, getattr(job.scale, size)))} {job.scale.unit}".strip() if job.scale else ""
        try:
            cost = costs[size] = run(job, interface, size, inputs)
        except subprocess.CalledProcessError as error:
            print_row(job.feature, interface, given, "failed", *[""] * 3)
            print(error.stderr, file=sys.stderr)
            failed += 1
            continue
        growth = []
        if len(costs) == 2:
            work, small = math.prod(job.scale.large) / math.prod(job.scale.small), costs["small"]
            growth = [f"{ratio:.1f}×" for ratio in (work, cost.cpu_s / small.cpu_s, cost.peak_gb / small.peak_gb)]
        print_row(job.feature, interface, given, *(f"{value:.2f}" for value in cost), " / ".join(growth))
    return failed


def main():
    features = [job.feature for job in JOBS] + ["peers"]
    parser = argparse.ArgumentParser("python -m Testing.benchmarks", description=__doc__)
    parser.add_argument("features", nargs="*", metavar="FEATURE", help=f"(default: all) {', '.join(features)}")
    parser.add_argument("--size", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--interface", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--peer", nargs="+", choices=PEERS, default=PEERS, help="which comparisons `peers` makes")
    parser.add_argument("--inputs", type=Path, metavar="DIR", help="keep the generated inputs here, for the next run")
    parser.add_argument("--all", action="store_true", help="also the large runs that only repeat the command's work")
    options = parser.parse_args()
    if unknown := set(options.features) - set(features):
        parser.error(f"unknown: {', '.join(unknown)}")
    chosen, failed = options.features or features, 0
    with tempfile.TemporaryDirectory() as scratch:
        inputs = (options.inputs or Path(scratch)).resolve()
        if jobs := [job for job in JOBS if job.feature in chosen]:
            print_heading(*COLUMNS)
        for job, interface in product(jobs, options.interface):
            sizes = [size for size in (SIZES if job.scale else SIZES[:1]) if size in options.size]
            if getattr(job, interface):
                sizes = [size for size in sizes if options.all or not job.repeats_command(interface, size)]
                failed += time_job(job, interface, sizes, inputs)
    if "peers" in chosen:
        print_heading("Job", "Peer", "GliomaKit", "Peer's", "Ratio", "Target")
        for name in options.peer:
            if subprocess.run([sys.executable, "-m", "Testing.benchmarks.peers", name]).returncode:
                print(f"Failed or missed a target: --peer {name}", file=sys.stderr)
                failed += 1
    return f"{failed} failed or missed their target." if failed else 0


if __name__ == "__main__":
    sys.exit(main())
