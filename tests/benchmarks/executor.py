"""What the local cluster adds to a run: its start, and the cost of a task beside a direct call.

python tests/benchmarks/executor.py
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from distributed import LocalCluster

from curtains_hep import Config, Context
from curtains_hep.clusters.executor import execute
from curtains_hep.clusters.local import LocalDask
from curtains_hep.runs.activity import ActivityLog
from curtains_hep.runs.tasks import Record, Task

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.runs.helpers import planned_folder

MODULE = "curtains_hep.analysis.steps"


def step(inputs, context):
    """Compute for the given CPU time."""
    start = time.thread_time()
    while time.thread_time() - start < inputs[0][0]:
        pass
    return [Record({"end": time.time()})]


def measure(count, seconds, megabytes):
    given = seconds, np.ones(megabytes * 2**17)
    tasks = [Task(str(index), "", "step", step, lambda: given) for index in range(count)]
    start = time.time()
    for task in tasks:
        task.step([task.inputs()], Context())
    direct = time.time() - start
    with tempfile.TemporaryDirectory() as name:
        folder = planned_folder(Path(name), Config(device="cpu"))
        start = time.time()
        with LocalDask(workers=1) as cluster:
            execute(folder, lambda: tasks, cluster, ActivityLog(folder.path))
        ends = sorted(folder.values(task.key)["end"] for task in tasks)
    each = (ends[-1] - ends[0]) / (count - 1)
    print(
        f"{count} tasks of {seconds:g} s and {megabytes} MB: first result after {ends[0] - start:.1f} s, "
        f"then {1000 * (each - direct / count):.0f} ms more for each, {each * count / direct:.2f} × direct"
    )


def measure_start(workers):
    """The CPU seconds in which workers come up with the analysis loaded: forked, and under Dask's nannies."""
    start = cpu_seconds()
    with LocalDask(workers, [MODULE]) as cluster:
        cluster.launch("cpu", workers)
        cluster.client.wait_for_workers(workers)
    forked = cpu_seconds() - start
    loopback = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    with LocalCluster(workers, threads_per_worker=1, host="127.0.0.1", preload=[MODULE], **loopback):
        pass
    nannies = cpu_seconds() - start - forked
    print(f"{workers} workers start in {forked:.1f} CPU seconds, and under nannies in {nannies:.1f}")


def cpu_seconds():
    return sum(os.times()[:4])


if __name__ == "__main__":
    measure(100, 0.02, 0)
    measure(10, 0.5, 20)
    measure_start(4)
