"""A generator whose upper window waits at a gate, so that a test can act in the middle of a run.

The gate is the folder ``$GATE``. Each attempt at that window leaves a file there, numbered by a count that
it keeps in its checkpoint. It then goes on once ``open`` exists, or fails if ``fail`` does.
"""

import os
import time
from pathlib import Path

from curtains_hep import PluginError
from curtains_hep.models.generators.f4f import FlowsForFlows


class Gated(FlowsForFlows):
    class Options(FlowsForFlows.Options):
        unused: int = 1

    @classmethod
    def fit_many(cls, generators, data):
        if "GATE" in os.environ and data[0].window.sr.low == 3400:
            gate, checkpoint = Path(os.environ["GATE"]), generators[0].context.checkpoint
            attempt = int((checkpoint.load("gate") or {"attempt": 0})["attempt"]) + 1
            checkpoint.save("gate", {"attempt": attempt})
            (gate / f"attempt-{attempt}").touch()
            while not (gate / "open").exists():
                if (gate / "fail").exists():
                    raise PluginError("The gate is [red]shut[/red].")
                time.sleep(0.1)
        super().fit_many(generators, data)
