"""The readers against the plain library route, in CPU seconds of one run, and the memory of raw conversion.

python tests/benchmarks/readers.py [--rows 1000000]
python tests/benchmarks/readers.py --memory 10000000 100000000
python tests/benchmarks/readers.py --raw 10000 100000 [--particles RAW_FILE]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import awkward as ak
import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import uproot

sys.path.insert(0, str(Path(__file__).parents[2]))

from curtains_hep.config.inputs import DIJET_FEATURES
from tests.io.samples import arrays, dijets, expected, jet_lists, read, write_rntuple, write_tree


def cpu_seconds(function):
    def once():
        start = time.process_time()
        function()
        return time.process_time() - start

    return min(once() for _ in range(3))


def from_root(path, tree):
    with uproot.open(path) as file:
        values = file[tree].arrays()
        return pd.DataFrame({name: values[name].to_numpy() for name in values.fields})


def from_jets(path):
    with uproot.open(path) as file:
        jets = file["events"].arrays(filter_name="FatJet_*")
    order = ak.argsort(jets.FatJet_pt, ascending=False)[:, :2]
    pt, eta, phi, m, tau1, tau2 = (
        jets[f"FatJet_{part}"][order].to_numpy() for part in ("pt", "eta", "phi", "mass", "tau1", "tau2")
    )
    parts = {"px": pt * np.cos(phi), "py": pt * np.sin(phi), "pz": pt * np.sinh(eta), "m": m}
    parts |= {"tau1": tau1, "tau2": tau2}
    return pd.DataFrame({f"{part}j{jet + 1}": pair[:, jet] for part, pair in parts.items() for jet in (0, 1)})


def measure_memory(folder, rows):
    """A ready table is read, and converted, each in a process of its own."""
    path, rng, names = folder / "ready.parquet", np.random.default_rng(0), ["mjj", *DIJET_FEATURES]
    schema = pa.schema(dict.fromkeys(names, pa.float32()))
    with pq.ParquetWriter(path, schema, use_dictionary=False, compression="none") as writer:
        for start in range(0, rows, 10**6):
            values = rng.random((6, min(10**6, rows - start)), np.float32) * 300
            writer.write_table(pa.table([values[0] + 3000, *values[1:]], schema))
    for call in ("read_events(sys.argv[1])", "convert(*sys.argv[1:])"):
        script = f"import sys, curtains_hep; curtains_hep.{call}"
        child = subprocess.Popen([sys.executable, "-c", script, path, folder / "out.parquet"])
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"{call} failed.")
        seconds, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20
        print(f"{rows:,} rows, {call.partition('(')[0]}: {seconds:.1f} CPU s, peak RSS {peak:.2f} GiB")


def compare_readers(folder, rows):
    frame = dijets(rows).astype(np.float32)
    routes = {
        "HDF5 fixed": (lambda path: frame.to_hdf(path, key="df", complib="blosc", complevel=5), pd.read_hdf),
        "HDF5 table": (lambda path: frame.to_hdf(path, key="df", format="table", index=False), pd.read_hdf),
        "Parquet": (frame.to_parquet, pd.read_parquet),
        "TTree": (lambda path: write_tree(path, arrays(frame)), lambda path: from_root(path, "events")),
        "RNTuple": (lambda path: write_rntuple(path, arrays(frame)), lambda path: from_root(path, "Events")),
        "CSV": (lambda path: pyarrow.csv.write_csv(pa.table(frame), path), pd.read_csv),
        "NumPy": (
            lambda path: np.save(path, frame.to_records(index=False)),
            lambda path: pd.DataFrame(np.load(path)),
        ),
        "NanoAOD": (lambda path: write_tree(path, {"FatJet": ak.zip(jet_lists(frame))}), from_jets),
    }
    print(f"{rows:,} rows to features. The plain route is pandas or uproot, then vector, without any check.")
    for name, (write, load) in routes.items():
        path = folder / (name + {"CSV": ".csv", "NumPy": ".npy"}.get(name, ""))
        write(path)
        ours = cpu_seconds(lambda path=path: read(path))
        plain = cpu_seconds(lambda path=path, load=load: expected(load(path).astype(float)))
        print(f"{name:11} read_events {ours:.2f} s, plain {plain:.2f} s, ratio {ours / plain:.2f}")


def raw_block(source):
    """1000 raw events: those of a file, or else two sprays of 80 particles each."""
    if source:
        with h5py.File(source) as file:
            return file["df/block0_values"][:1000]
    rng = np.random.default_rng(0)
    angles = rng.normal(0, 0.2, (1000, 160, 2)) + np.repeat([[0.5, 0], [-0.5, np.pi]], 80, axis=0)
    particles = np.dstack([rng.exponential(18, (1000, 160)), angles]).reshape(1000, -1)
    return np.pad(particles, ((0, 0), (0, 2100 - 480)))


def measure_raw(folder, rows, block):
    path = folder / "raw.h5"
    with h5py.File(path, "w") as file:
        width = block.shape[1]
        events = file.create_dataset("events", (rows, width), float, chunks=(8, width), **hdf5plugin.Blosc())
        for start in range(0, rows, len(block)):
            events[start : start + len(block)] = block[: rows - start]
    script = "import sys, curtains_hep; curtains_hep.convert(*sys.argv[1:], {'input': {'workers': 2}})"
    driver = psutil.Popen(
        [sys.executable, "-c", script, path, folder / "out.parquet"], stdout=subprocess.DEVNULL
    )
    peaks, seconds = {}, {}
    while driver.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for process in (driver, *driver.children(recursive=True)):
                peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss >> 20)
                seconds[process.pid] = max(seconds.get(process.pid, 0), sum(process.cpu_times()[:2]))
        time.sleep(0.1)
    if driver.returncode:
        sys.exit("The conversion failed.")
    own = peaks.pop(driver.pid)
    print(
        f"{rows:,} raw rows: {sum(seconds.values()):.0f} CPU s, peak RSS "
        f"{own} MiB in the driver and {max(peaks.values())} MiB in a worker"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--memory", type=int, nargs="+", help="measure the memory for this many rows instead")
    parser.add_argument("--raw", type=int, nargs="+", help="convert this many raw events instead")
    parser.add_argument("--particles", help="a raw LHC Olympics file, whose first events are repeated")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if arguments.raw:
            for rows in arguments.raw:
                measure_raw(Path(name), rows, raw_block(arguments.particles))
        elif arguments.memory:
            for rows in arguments.memory:
                measure_memory(Path(name), rows)
        else:
            compare_readers(Path(name), arguments.rows)
