"""A trial's tasks and networks, from its condition and its number."""

import functools
import inspect
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from reverie.core.contracts.errors import ReverieError
from reverie.core.contracts.evaluation import EvaluationSet
from reverie.core.contracts.interface import Interface
from reverie.core.contracts.learner import Learner
from reverie.core.contracts.streams import stream
from reverie.core.contracts.tasks import Task, check_tasks
from reverie.core.spec.description import Condition, ConfiguredPlugin
from reverie.core.spec.schedule import ordinal
from reverie.core.spec.start import SCALINGS, Past, read_start
from reverie.core.spec.task_arrays import sequences_digest
from reverie.core.spec.validation import with_validation


def past_of(condition: Condition) -> Past | None:
    """The past of the stored network that a condition starts from."""
    return read_start(condition.training.start).past if condition.training.start else None


def draw_tasks(condition: Condition, trial: int) -> dict[str, Task]:
    """A trial's tasks in the order of `condition.tasks`, and under those names.

    A stored network has learned one trial's tasks, so every trial that goes on from it has those.
    """
    training, past = condition.training, past_of(condition)
    draw = functools.partial(stream, *((past.seed, past.trial) if past else (condition.seed, trial)))
    generated = list(condition.sequences.settings.generate(draw("sequences")) or ())
    check_tasks(generated)
    tasks = {task.name: task for task in generated}
    only_tested = {*training.only_tested, *(task.name for task in generated if task.only_tested)}
    known = {task.name: task for task in past.tasks} if past else {}
    if training.validation:
        taught = [task for name, task in tasks.items() if name not in only_tested]
        stored = [task for name, task in known.items() if name not in only_tested]
        scored = condition.measure.validation
        tasks |= with_validation(taught, training.validation, draw("validation"), scored, stored)
    for name, task in known.items():
        if (
            len({sequences_digest(EvaluationSet([each])) for each in (tasks.setdefault(name, task), task)})
            > 1
        ):
            raise ReverieError(
                f"training.start has learned a task {name!r} with other sequences than this experiment's; "
                "use the settings of its own run, or give the new tasks other names"
            )
    check_tasks(list(tasks.values()))
    if training.schedule != "shuffled":
        return tasks
    drawn = [name for name in tasks if name not in known and name not in only_tested]
    order = stream(condition.seed, trial, "task order").permutation(len(drawn))
    placed = {ordinal(place): tasks.pop(drawn[index]) for place, index in enumerate(order, 1)}
    return placed | tasks


def make_tasks(condition: Condition, trial: int) -> list[Task]:
    """A trial's tasks."""
    tasks = draw_tasks(condition, trial)
    if condition.tasks != tuple(tasks):
        raise ReverieError("a sequence generator must give the same task names in every trial")
    return list(tasks.values())


def interface_of(condition: Condition, tasks: Sequence[Task]) -> Interface:
    """What the network is built for. Tasks that are only tested play no part in it."""
    taught = {name for phase in condition.past + condition.phases for name in phase.tasks}
    interface = Interface.of(
        [task for name, task in zip(condition.tasks, tasks, strict=True) if name in taught]
    )
    if past := past_of(condition):  # Its weights mean nothing on another scale.
        return attrs.evolve(interface, **{name: past.scalings.get(name) for name in SCALINGS})  # type: ignore[arg-type]
    return interface


def build_network(plugin: ConfiguredPlugin, interface: Interface, rng: np.random.Generator) -> Learner:
    """Call a network plugin's `build` with the arguments that it names."""
    named, refusal = inspect.signature(plugin.settings.build).parameters, f"the network {plugin.name!r}"
    if "size" in named and interface.inputs != interface.outputs:
        raise ReverieError(
            f"{refusal} is built for one `size`, and these tasks have {interface.inputs:,} inputs and "
            f"{interface.outputs:,} outputs; let its `build` take `inputs` and `outputs`"
        )
    offered: dict[str, Any] = {"size": interface.inputs, "interface": interface, "rng": rng}
    offered |= {name: getattr(interface, name) for name in ("inputs", "outputs", "output")}
    network = plugin.settings.build(**{name: value for name, value in offered.items() if name in named})
    if not isinstance(network, Learner):
        raise ReverieError(f"`build` of {refusal} must return a reverie.Learner, such as a reverie.Network")
    network.interface = interface
    return network


def make_network(condition: Condition, trial: int, interface: Interface, number: int = 0) -> Learner:
    """A trial's learner with its first weights, or with `number` from 1 a further network."""
    network = build_network(condition.network, interface, stream(condition.seed, trial, f"weights {number}"))
    network.reseed(stream(condition.seed, trial, f"noise {number}"))
    if batch := condition.training.batch:
        if network.batch_size:
            network.batch_size = batch
        elif batch > 1:
            raise ReverieError(
                f"training.batch has no effect on {condition.network.name!r}, which learns one step at a "
                "time; leave it out, or set it only in the conditions of other networks"
            )
    if condition.training.start and not number:
        network.restore(read_start(condition.training.start).state)
    return network
