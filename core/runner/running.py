"""Running an experiment into an archive."""

import contextlib
import errno
import logging
import os
import shlex
import subprocess
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import attrs

from reverie.core.archive.manifest import codes_of
from reverie.core.archive.merging import Inventory
from reverie.core.archive.parts import Parts
from reverie.core.archive.reading import ArchiveFile
from reverie.core.contracts.errors import ReverieError, on_command_line
from reverie.core.registry.manager import Registry
from reverie.core.runner import resources
from reverie.core.runner.batches import Failure
from reverie.core.runner.dispatch import Dispatcher
from reverie.core.runner.jobs import Jobs
from reverie.core.runner.output import locked
from reverie.core.runner.pools import ClusterPool, LocalPool, Pool, can_fork
from reverie.core.runner.request import Request, worker_count
from reverie.core.spec.description import Experiment
from reverie.core.spec.loading import Source
from reverie.core.toolkit.kernels import recompile_stale

#: Called with the trials that are done and all that are wanted.
Progress = Callable[[int, int], object]
#: The memory of a worker that shares no libraries with its parent, beyond that of a fork.
_NEW_PYTHON = 250_000_000
_log = logging.getLogger("reverie")


@attrs.frozen
class Outcome:
    """A finished run. It serves as the archive's path, as in `reverie.open(outcome)`.

    Attributes:
        path: The archive.
        computed: The trials that were run now.
        reused: Those that it held already.

    Examples:
        >>> outcome = reverie.run("vik2006/sequence-a", trials=1, overrides={"training.epochs": 2})
        >>> outcome.path.name, outcome.computed, outcome.reused
        ('sequence-a.h5', 1, 0)
    """

    path: Path
    computed: int
    reused: int
    #: A few failures that differ from each other, and the number of them all.
    failures: tuple[Failure, ...] = ()
    failed: int = 0
    conditions: int = 0

    def __fspath__(self) -> str:
        return str(self.path)


class TrialsFailed(ReverieError):
    """Some trials failed. The others are in the archive at `outcome.path`.

    Examples:
        >>> @reverie.strategy("broken")
        ... class Broken:
        ...     def teach(self, network, course):
        ...         raise ValueError
        >>> try:
        ...     reverie.run("vik2006/sequence-a", plugins=[Broken], only=["broken"], trials=1)
        ... except reverie.TrialsFailed as error:
        ...     error.outcome.failed
        1
    """

    def __init__(self, outcome: Outcome, registry: Registry) -> None:
        self.outcome = outcome
        lines = [f"{outcome.failed:,} of the trials failed, and have no scores in {outcome.path}."]
        for failure in outcome.failures:
            lines += [
                f"\nCondition {failure.condition!r}, trial {failure.trial}:",
                failure.traceback.rstrip() or failure.error,
                f"To replay it in one process: {_replay(str(outcome.path), failure, registry)}",
            ]
        super().__init__("\n".join(lines))


def _replay(path: str, failure: Failure, registry: Registry) -> str:
    files = list(map(str, registry.files))
    if not on_command_line.get():
        plugins = ", ".join([*(each.__name__ for each in registry.classes), *map(repr, files)])
        given = f", plugins=[{plugins}]" if plugins else ""
        return f"reverie.replay({path!r}, {failure.condition!r}, {failure.trial}{given})"
    where = ["--condition", failure.condition, "--trial", str(failure.trial)]
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["reverie", "replay", path, *where, *(word for file in files for word in ("--plugin", file))])


def run(
    source: Source | Experiment,
    output: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    force: bool = False,
    scheduler: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Outcome:
    """Run an experiment, or what is missing of it, into an archive.

    Args:
        source: A shipped name, a file's path, the same tables as a mapping, or what `reverie.load` returned.
        output: The archive; by default `NAME.h5` in this folder. Trials that it holds are reused.
        workers: The number of local processes; by default one for each core, as far as memory allows.
        force: Replace the conditions that `only` names, or without that the whole archive.
        scheduler: The address of a Dask scheduler, to run the trials there.
        executor: Any other executor, which is given `workers` batches at a time.
        progress: Called with the trials that are done and all that are wanted.
        options: Those of `reverie.load`: `only`, `trials`, `seed`, `overrides`, `plugins` and `strategies`.

    Raises:
        TrialsFailed: Some trials failed. The rest are in the archive.

    Examples:
        >>> brief = {"trials": 1, "overrides": {"training.epochs": 2}}
        >>> reverie.run("vik2006/sequence-a", "a.h5", **brief).computed
        1
        >>> reverie.run("vik2006/sequence-a", "a.h5", **brief).computed
        0
    """
    request = Request.of(source, output, force, options)
    return execute(request, workers, scheduler, executor, progress)


def execute(
    request: Request,
    workers: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Outcome:
    """See that the archive holds the wanted trials of each condition."""
    workers, experiment, path = worker_count(workers), request.experiment, request.path
    with locked(request.output) as parts:
        stock = request.take_stock()
        inventory, missing = stock.inventory, stock.missing
        total, count = sum(map(len, request.wanted.values())), sum(map(len, missing.values()))
        if count < total:
            _log.info("Reusing %d finished trials; %d are left to run.", total - count, count)
        outcome = Outcome(path, count, total - count, conditions=len(request.wanted))
        try:
            if missing:
                codes = codes_of(experiment).values()
                recompile_stale([kernel for code in codes for kernel in code.kernels])
                needs = request.resources(missing)
                new_bytes = sum(needs[label].disk * len(missing[label]) for label in missing)
                resources.check_disk(request.output, new_bytes, stock.kept_bytes)
                Inventory(inventory.manifest, inventory.files).merge(parts.plan)
                workers, jobs = min(workers, count), Jobs(codes, request.work)
                if executor or scheduler:
                    pool = Pool(executor, workers) if executor else ClusterPool(str(scheduler))
                else:
                    fork = can_fork(jobs.libraries)
                    workers = resources.workers_that_fit(needs, workers, 0 if fork else _NEW_PYTHON)
                    pool = LocalPool(workers, parts, fork)
                with contextlib.closing(pool):
                    outcome = _compute(pool, jobs, experiment, inventory, parts, missing, outcome, progress)
            if not stock.up_to_date:
                inventory.merge(request.output, parts.folder)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise ReverieError(
                f"cannot write {path}: {os.strerror(error.errno)}. Finished trials are safe in "
                f"{parts.folder}; make room, and the same command resumes the run"
            ) from None
        parts.remove()
    if outcome.failed:
        raise TrialsFailed(outcome, experiment.registry)
    return outcome


def _compute(
    pool: Pool,
    jobs: Jobs,
    experiment: Experiment,
    inventory: Inventory,
    parts: Parts,
    missing: Mapping[str, Sequence[int]],
    outcome: Outcome,
    progress: Progress | None,
) -> Outcome:
    conditions = {each.label: (each, inventory.holdings[each.label].facts) for each in experiment.conditions}
    done, failed = outcome.reused, 0
    first: dict[tuple[str, str], Failure] = {}
    for result in Dispatcher(pool, jobs, conditions, missing).results():
        if result:
            with ArchiveFile(
                result.part if isinstance(result.part, Path) else parts.write(result.part)
            ) as stored:
                inventory.add(stored)
            done, failed = done + result.done, failed + result.failed
            failure = result.failure
            if failure and len(first) < 3 and (kind := (failure.condition, failure.error[:20])) not in first:
                first[kind] = failure
                _log.warning("Trial %d of %r failed: %s", failure.trial, failure.condition, failure.error)
        if progress:
            progress(done, outcome.reused + outcome.computed)
    return attrs.evolve(outcome, failures=tuple(first.values()), failed=failed)
