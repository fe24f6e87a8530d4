"""The split that `training.validation` sets aside."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from reverie.core.contracts.errors import ReverieError
from reverie.core.contracts.symbols import Symbols
from reverie.core.contracts.tasks import Task
from reverie.core.toolkit.splits import draw_aside


def with_validation(
    tasks: Sequence[Task], share: float, rng: np.random.Generator, scored: bool, stored: Iterable[Task]
) -> dict[str, Task]:
    """The tasks less a share of their sequences, which may be `scored` in place of the held-out ones.

    Sequences with the same inputs fall on one side in all tasks, or the split would test what was taught.
    Those that a `stored` network's tasks teach stay taught.
    """
    seen: dict[bytes, int] = {}

    def identities(task: Task) -> list[int]:
        items = task.material.compact_items
        rows = items.indices if isinstance(items, Symbols) else items
        digests = (hashlib.sha256(rows[span].tobytes()).digest() for span in task.material.spans)
        return [seen.setdefault(digest, len(seen)) for digest in digests]

    found = {task: identities(task) for task in tasks}
    for task in (task for task in tasks if len(set(found[task])) < 2):
        raise ReverieError(
            f"task {task.name!r} has one sequence, or copies of one, so none can be set aside for validation"
        )
    taught = [identity for task in stored for identity in identities(task)]
    drawn = draw_aside([np.unique(each) for each in found.values()], share, rng, taught)
    if drawn is None:
        cause = "training.start has learned them, or " * bool(taught) + "the tasks share them"
        raise ReverieError(f"not every task can set sequences aside for validation, because {cause}")
    is_aside, split = np.isin(np.arange(len(seen)), drawn), {}
    for task, each in found.items():
        rest, aside = (task.material.take(np.flatnonzero(is_aside[each] == side)) for side in (False, True))
        held_out = aside if scored else task.held_out_material or ()
        split[task.name] = Task(task.name, rest, held_out, task.alphabet, task.output)
        split[task.name].validation_material = aside
    return split
