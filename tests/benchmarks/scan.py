"""Whole runs of the command against release 0.1.0, both timed in the same run and with the same windows.

python -m tests.benchmarks.scan window demo         the named cases; by default the small ones
python -m tests.benchmarks.scan --events FILE ...   your own events, with any flags of `scan`

The release is taken from this checkout's history, unless --baseline names a folder that it is installed in.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from curtains_hep import simulate

CHECKOUT = Path(__file__).parents[2]
RELEASE = "f6c26c1"
PIECE = 2_000_000


class Case(NamedTuple):
    background: int
    signal: int
    windows: str
    flags: tuple[str, ...] = ()
    has_baseline: bool = True


CASES = {
    "window": Case(30_000, 0, "3400:3600:200"),
    "window-excess": Case(30_000, 400, "3400:3600:200"),
    "demo": None,
    "million": Case(1_000_000, 1000, "3000:4600:200:100"),
    "automatic": Case(1_000_000, 1000, "auto", has_baseline=False),
    "ten-million": Case(10_000_000, 3000, "3000:4600:200"),
    # The release would need about 23 GB for a worker.
    "hundred-million": Case(100_000_000, 10_000, "3400:3600:200", ("--workers", "1"), has_baseline=False),
}


class Cost(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    memory_gb: float
    """The peak of all processes together, with each shared page counted once."""
    process_gb: float
    """The peak of the largest worker or, if there is none, of the command."""
    folder_mb: float


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(arguments, folder, path):
    """Run the command that is importable from ``path``, far from the checkout."""
    command = [sys.executable, "-m", "curtains_hep", *map(str, arguments), "--out", "run"]
    start, before, total, largest = time.perf_counter(), cpu_seconds(), 0, [0, 0]
    with (folder / "log").open("w") as log:
        environment = os.environ | {"PYTHONPATH": str(path)}
        with psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    own, *workers = (item.memory_full_info() for item in [process, *process.children(True)])
                    total = max(total, sum(item.pss for item in (own, *workers)))
                    largest = [max(largest[0], own.rss), max([largest[1], *(item.rss for item in workers)])]
                with suppress(subprocess.TimeoutExpired):
                    subprocess.Popen.wait(process, 0.25)
    if process.returncode:
        sys.exit(f"This failed: {' '.join(command)}\n{(folder / 'log').read_text()}")
    seconds = cpu_seconds() - before, time.perf_counter() - start
    size = sum(file.stat().st_size for file in (folder / "run").rglob("*") if file.is_file())
    shutil.rmtree(folder / "run")
    return Cost(*seconds, total / 1e9, (largest[1] or largest[0]) / 1e9, size / 1e6)


def compare(name, arguments, folder, baseline):
    costs = {"now": measure(arguments, folder, CHECKOUT)}
    if baseline:
        costs["0.1.0"] = measure(arguments, folder, baseline)
        costs["0.1.0 / now"] = [old / new for new, old in zip(*costs.values(), strict=True)]
    print(f"\n{name:16}" + "".join(f"{field:>14}" for field in Cost._fields))
    for label, values in costs.items():
        print(f"{label:16}" + "".join(f"{value:14.2f}" for value in values), flush=True)


def write_events(case, file):
    pieces = -(-case.background // PIECE)
    writer = None
    for seed in range(pieces):
        events = simulate(case.background // pieces, case.signal // pieces, seed=seed + 1)
        table = pa.table({"mjj": events.mass} | {name: events.feature(name) for name in events.names})
        writer = writer or pq.ParquetWriter(file, table.schema, use_dictionary=False)
        writer.write_table(table)
    writer.close()


def install_release(folder):
    source, site = folder / "source", folder / "site"
    source.mkdir()
    archive = subprocess.run(["git", "archive", RELEASE], cwd=CHECKOUT, capture_output=True, check=True)
    subprocess.run(["tar", "-x"], cwd=source, input=archive.stdout, check=True)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, source], check=True)
    return site


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--baseline", type=Path, help="a folder that release 0.1.0 is installed in")
    parser.add_argument("--alone", action="store_true", help="time this checkout only")
    parser.add_argument("--events", nargs=argparse.REMAINDER, help="an absolute path, then flags of scan")
    given = parser.parse_args()
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        baseline = None if given.alone else (given.baseline or install_release(folder)).absolute()
        if given.events:
            compare(Path(given.events[0]).name, ["scan", *given.events], folder, baseline)
        for name in given.cases or ([] if given.events else ["window", "window-excess", "demo"]):
            if (case := CASES[name]) is None:
                compare(name, [name], folder, baseline)
                continue
            write_events(case, folder / "events.parquet")
            arguments = ["scan", "events.parquet", "--windows", case.windows, *case.flags]
            compare(name, arguments, folder, baseline if case.has_baseline else None)


if __name__ == "__main__":
    main()
