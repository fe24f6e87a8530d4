"""What a caller asks of a run or of its estimate."""

import contextlib
import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import attrs
import loky

from reverie.core.archive.merging import inputs_of
from reverie.core.archive.outputs import check_writable
from reverie.core.contracts.errors import ReverieError, option
from reverie.core.runner.jobs import Work, one_thread
from reverie.core.runner.resources import Resources, resources_of
from reverie.core.runner.stock import Stock, Trials, Widen, take_stock
from reverie.core.spec.description import Experiment
from reverie.core.spec.loading import Source, load
from reverie.core.trial.running import run_trial

MOST_WORKERS = 1024


@attrs.frozen
class Request:
    """Trials of an experiment that are wanted in the archive at a path, which must be writable."""

    experiment: Experiment
    path: Path
    wanted: Trials
    force: bool = False
    widen: Widen | None = None
    work: Work = run_trial

    def __attrs_post_init__(self) -> None:
        check_writable(self.path, inputs_of(self.experiment), archive=True)

    @classmethod
    def of(
        cls,
        source: Source | Experiment,
        output: str | os.PathLike[str] | None,
        force: bool,
        options: dict[str, Any],
    ) -> Self:
        """From the arguments of `reverie.run`."""
        if isinstance(source, Experiment):
            if options:
                raise TypeError(f"give {', '.join(options)} to reverie.load, which made this experiment")
            experiment, widen = source, None
        else:
            experiment = load(source, **options)
            widen = functools.partial(_widened, source, options, experiment)
        path = Path(output).expanduser() if output else Path(experiment.name.rpartition("/")[2] + ".h5")
        wanted = {each.label: range(experiment.trials) for each in experiment.conditions}
        return cls(experiment, path, wanted, force, widen)

    @property
    def output(self) -> Path:
        """The archive's own path, where `path` may be a link."""
        return self.path.resolve()

    def take_stock(self) -> Stock:
        return take_stock(self.experiment, self.wanted, self.output, self.force, self.widen)

    def resources(self, labels: Iterable[str]) -> dict[str, Resources]:
        conditions = {each.label: each for each in self.experiment.conditions}
        with one_thread():
            return {label: resources_of(conditions[label]) for label in labels}


def _widened(source: Source, options: dict[str, Any], experiment: Experiment, names: set[str]) -> Experiment:
    def with_also(others: Iterable[str]) -> Experiment | None:
        wider: dict[str, Any] = {"only": [*experiment.only, *others], "plugins": experiment.registry}
        with contextlib.suppress(
            ReverieError
        ):  # An earlier command added it, or these settings do not suit it.
            return load(source, **options | wider)
        return None

    return with_also(names) or with_also([name for name in names if with_also([name])]) or experiment


def worker_count(workers: int | None) -> int:
    """The workers that were asked for, or one for each core that this process may use."""
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise ReverieError(
            f"{option('workers', '--workers')} must be from 1 to {MOST_WORKERS}, not {workers}"
        )
    return workers or int(loky.cpu_count())
