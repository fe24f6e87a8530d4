"""The work that is sent to a worker: some trials of one condition in, one part out."""

import sys
import time
import traceback
from pathlib import Path
from typing import NamedTuple

from reverie.core.archive.parts import Parts
from reverie.core.archive.writing import part_of
from reverie.core.contracts.errors import ReverieError
from reverie.core.runner.jobs import Job, one_thread
from reverie.core.trial.record import Record

#: A batch ends after this long, which bounds what a kill can cost, or at this size.
BATCH_SECONDS, BATCH_BYTES = 2.0, 16 * 2**20


class Failure(NamedTuple):
    """A trial that gave no score."""

    condition: str
    trial: int
    error: str
    traceback: str = ""


class Result(NamedTuple):
    """A part, or its file, that holds the first `done` trials of a batch; and their first failure."""

    part: bytes | Path
    done: int
    failed: int = 0
    failure: Failure | None = None


def run_batch(job: Job, trials: list[int], parts: Parts | None) -> Result:
    """Run trials until the batch is full.

    A local worker writes to `parts` itself and keeps its answer short: if it were killed halfway through a
    long one, the pool would wait for the rest for ever.
    """
    condition, facts = job.open()
    began, size, records, failures = time.monotonic(), 0, [], []
    with one_thread():
        for trial in trials:
            try:
                records.append(job.work(condition, trial))
            except (Exception, SystemExit) as error:
                failures.append(failure_of(condition.label, trial, error))
                records.append(Record.of_failure(trial, failures[-1].error))
            size += sum(variable.values.nbytes for variable in records[-1].variables.values())
            if time.monotonic() - began > BATCH_SECONDS or size > BATCH_BYTES:
                break
    sys.stdout.flush()  # What a plugin printed would be lost when the worker is stopped.
    part = part_of(facts, records)
    first = next(
        (each._replace(error=each.error[:1000], traceback=each.traceback[-3000:]) for each in failures), None
    )
    return Result(parts.write(part) if parts else part, len(records), len(failures), first)


def failure_of(label: str, trial: int, error: BaseException) -> Failure:
    """An error with its traceback from where the core hands over to a plugin."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("reverie.core."):
        frames = frames.tb_next
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(frames)]
    if isinstance(error, ReverieError) and all(module.startswith("reverie.") for module in modules):
        return Failure(label, trial, str(error))
    text = "".join(traceback.format_exception(type(error), error, frames or error.__traceback__))
    return Failure(label, trial, f"{type(error).__name__}: {error}", text)
