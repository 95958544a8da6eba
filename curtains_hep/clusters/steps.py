"""How a worker runs a step."""

from __future__ import annotations

import threading
import traceback
from bdb import BdbQuit
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from curtains_hep.clusters.inspection import usable_device
from curtains_hep.errors import CurtainsError
from curtains_hep.models.contract import Checkpoint, Context
from curtains_hep.processes import one_thread, return_memory
from curtains_hep.runs.tasks import Record, Step

__all__ = ["Failure", "run_after", "run_step"]

# Random generators and thread limits belong to the process, so a worker's threads take turns.
_TURN = threading.Lock()


@dataclass(frozen=True)
class Failure:
    """Why a step failed, and where. An error is ``unexpected`` unless it names its own cause."""

    message: str
    traceback: str
    unexpected: bool

    @classmethod
    def of(cls, error: BaseException) -> Failure:
        unexpected = not isinstance(error, CurtainsError)
        message = f"{type(error).__name__}: {error}" if unexpected else str(error)
        return cls(message, "".join(traceback.format_exception(error)), unexpected)


def run_step(
    step: Step, inputs: Sequence[Any], device: str, checkpoint: Checkpoint
) -> list[Record] | Failure:
    """Run a step on one thread, so that its numbers do not depend on the machine's size."""
    try:
        with _TURN, one_thread():
            return step(inputs, Context(usable_device(device), checkpoint))
    except BdbQuit:
        # Whoever quits the debugger wants to stop, and not to meet the next task's breakpoint.
        raise KeyboardInterrupt from None
    except (Exception, SystemExit) as error:
        return Failure.of(error)
    finally:
        return_memory()


def run_after(
    step: Step, inputs: Sequence[Any], device: str, checkpoint: Checkpoint, record: Record
) -> list[Record] | Failure:
    """Run a step on the inputs and the record of an earlier one."""
    return run_step(step, [(*inputs, record)], device, checkpoint)
