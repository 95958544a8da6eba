"""Small steps for the executor's tests. Workers import this module."""

import os
import sys
import time
from pathlib import Path

import numpy as np

from curtains_hep.errors import PluginError
from curtains_hep.runs.tasks import Record, Task


def task(key, step=None, given=None, **fields):
    return Task(key, key, "toy", step or observe, lambda: given, **fields)


def observe(inputs, context):
    """Record where and how the step ran."""
    import threadpoolctl
    import torch

    if "bad" in inputs:
        raise PluginError("the plugin [bold]broke[/bold]")
    threads = [torch.get_num_threads(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())]
    seen = {"batch": list(inputs), "device": context.device, "pid": os.getpid(), "threads": max(threads)}
    return [Record(seen | {"time": time.time()}) for _ in inputs]


def draw(inputs, context):
    """Use torch's global generator, as a careless plugin would."""
    import torch

    torch.manual_seed(inputs[0])
    first = torch.rand(1)
    time.sleep(0.05)
    return [Record(arrays={"draws": torch.cat([first, torch.rand(1)]).numpy()})]


def spoil(inputs, context):
    """Write to the inputs, as a careless plugin would."""
    values, earlier = inputs[0] if isinstance(inputs[0], tuple) else (inputs[0], None)
    seen = {"sum": values.sum(), "earlier": earlier and earlier.values}
    values += 1
    return [Record(seen)]


def divide(inputs, context):
    return [Record({"value": 1 / inputs[0]})]


def leave(inputs, context):
    sys.exit(3)


def crash(inputs, context):
    os._exit(1)


def count(inputs, context):
    """Count to three, saving each number. The first attempt ends, in the given way, after two."""
    marker, ending = Path(inputs[0][0]), inputs[0][1]
    saved = context.checkpoint.load("count/er")
    start = 0 if saved is None else int(saved["done"])
    for done in range(start + 1, 4):
        context.checkpoint.save("count/er", {"done": np.array(done)})
        if done == 2 and not marker.exists():
            marker.touch()
            time.sleep(0.2)
            ending(inputs, context)
    return [Record({"start": start})]
