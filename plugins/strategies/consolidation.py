"""Systems consolidation: a hippocampus that goes on teaching the cortex in sleep."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import reverie
from reverie import Floats, toolkit

_STEPS_AT_ONCE = 1024
#: The share of one step's key that is left in the next one's.
_LINGERING = np.float32(0.8)


@reverie.kernel
def _strongest(drives: Any, woken: Any) -> None:
    """Fill each row of `woken` with the cells that are driven most, from the strongest."""
    last = woken.shape[1] - 1
    for drive, cells in zip(drives, woken):  # noqa: B905
        least = -np.inf
        for cell in range(len(drive)):
            if cell <= last or drive[cell] > least:
                place = min(cell, last)
                while place and drive[cells[place - 1]] < drive[cell]:
                    cells[place] = cells[place - 1]
                    place -= 1
                cells[place] = cell
                least = drive[cells[min(cell, last)]]


@reverie.kernel
def _imprint(traces: Any, woken: Any, targets: Any, rate: float) -> None:
    for cells, target in zip(woken, targets):  # noqa: B905
        for unit in range(len(target)):
            error = 2 * target[unit] - 1
            for cell in cells:
                error -= traces[cell, unit] / len(cells)
            for cell in cells[: 0 if np.isnan(error) else len(cells)]:
                traces[cell, unit] += rate * error


class SparseMemory(reverie.Autoregressive):
    """Learns in one showing. An input wakes a few cells by fixed random weights, and they hold its target."""

    def __init__(self, cortex: reverie.Learner, cells: int, active: int, rng: np.random.Generator) -> None:
        self.interface, self.coding, self.counter = cortex.interface, cortex.coding, cortex.counter
        self._active = active
        self._weights = {
            "cells": rng.standard_normal((self.interface.inputs, cells), np.float32),
            "traces": np.zeros((cells, self.interface.outputs), np.float32),
        }

    @property
    def weights(self) -> dict[str, Floats]:
        return self._weights

    def _woken(self, keys: Floats) -> Any:
        """The cells that each key wakes."""
        woken = np.empty((len(keys), self._active), np.int32)
        for first in range(0, len(keys), _STEPS_AT_ONCE):
            rows = keys[first : first + _STEPS_AT_ONCE]
            _strongest((rows - rows.mean(axis=1, keepdims=True)) @ self._weights["cells"], woken[first:])
        return woken

    def evidence(self, keys: Floats) -> Floats:
        """For each output: from -1 for surely off to 1 for surely on, and 0 where no trace is left."""
        traces = self._weights["traces"]
        return np.asarray(sum(traces[cells] for cells in self._woken(keys).T) / self._active).clip(-1, 1)

    def learn_batch(self, batch: reverie.Batch, rate: float) -> int:
        _imprint(self._weights["traces"], self._woken(_keys(batch)), np.array(batch.targets), float(rate))
        return len(batch)

    def advance(self, inputs: reverie.Rows, state: Floats | None) -> tuple[Floats, Floats]:
        keys = np.asarray(inputs) + (0 if state is None else _echo(state))
        return self.coding.encode((1 + self.evidence(keys)) / 2), keys

    def predict(self, material: reverie.Material) -> Floats:
        return self.advance(_keys(material), None)[0]


def _echo(keys: Floats) -> Floats:
    """Moved along by one unit, so that neighbouring steps do not wake the same cells."""
    return _LINGERING * np.roll(keys, 1, axis=-1)


def _keys(material: reverie.Material) -> Floats:
    """Each step's input with a fading echo of those before it, which tells repeated items apart."""
    keys = np.array(material.compact_items, np.float32)
    for position in range(1, material.lengths.max(initial=0)):
        steps = material.bounds[:-1][material.lengths > position] + position
        keys[steps] += _echo(keys[steps - 1])
    return keys


@reverie.strategy("consolidation")
class Consolidation:
    """A hippocampus stores each task at once, and replays its fading traces to the network in every later
    sleep. The two answer as one (after McClelland et al. 1995; Vik 2006, 3.1.2).
    """

    serves = ("units", "classes")

    sleep_epochs: int = reverie.parameter(20, "Epochs of sleep that end each phase.", ge=0, le=10**6)
    decay: float = reverie.parameter(0.1, "Share of every trace that is lost before each phase.", ge=0, le=1)
    cells: int = reverie.parameter(1000, "Cells in the hippocampus.", ge=1, le=20_000)
    active: int = reverie.parameter(10, "Cells that an input wakes.", ge=1)

    def __attrs_post_init__(self) -> None:
        if self.active > self.cells:
            raise ValueError(f"active is {self.active}, but there are only {self.cells} cells")

    def check(self, network: reverie.Learner, tasks: Sequence[reverie.Task]) -> None:
        if not all(toolkit.is_binary(task.material.compact_targets) for task in tasks):
            raise ValueError("its hippocampus recalls targets of 0 and 1, and these are graded")

    def teach(self, network: reverie.Learner, course: reverie.Course) -> None:
        hippocampus = SparseMemory(network, self.cells, self.active, course.rng)
        neutral = network.coding.encode(0.5)

        def summed(outputs: Mapping[str, Floats]) -> Floats:
            return (outputs["cortex"] + (outputs["hippocampus"] - neutral)).clip(0, 1)

        course.keep("hippocampus", hippocampus)
        course.keep("system", both := toolkit.System({"cortex": network, "hippocampus": hippocampus}, summed))
        course.score(both)
        seen: dict[str, reverie.Material] = {}
        for lesson in course:
            hippocampus.weights["traces"] *= 1 - self.decay
            for epoch in lesson.epochs(network):
                network.learn(epoch, lesson.rate)
                if lesson.epoch == 1 and lesson.rate:
                    hippocampus.learn(lesson.material, 1.0)
                    seen |= {task: _cues(material) for task, material in lesson.materials.items()}
                    course.keep("cues", list(seen.values()), examples=True)
            self._sleep(network, lesson, hippocampus, list(seen.values()), course.rng)

    def _sleep(
        self,
        network: reverie.Learner,
        lesson: reverie.Lesson,
        hippocampus: SparseMemory,
        cues: list[reverie.Material],
        rng: np.random.Generator,
    ) -> None:
        recalled, strengths = None, np.empty(0, np.float32)
        for epoch in lesson.sleep(self.sleep_epochs):
            if epoch == 1 and cues:
                recalled, strengths = _recall(hippocampus, reverie.Material.join(cues))
            # A stronger trace comes up more often.
            chosen = np.flatnonzero(rng.random(len(strengths)) < strengths)
            if recalled and len(chosen):
                network.learn(lesson.shuffle(network.prime(recalled.take(chosen))), lesson.rehearsal_rate)


def _cues(material: reverie.Material) -> reverie.Material:
    """The inputs alone: each target is 0 where there was one, and otherwise missing."""
    return reverie.Material.of(material.compact_items, 0 * material.targets, material.lengths)


def _recall(hippocampus: SparseMemory, cues: reverie.Material) -> tuple[reverie.Material, Floats]:
    """The sequences with the targets that are recalled for them, and each one's mean strength."""
    evidence = hippocampus.evidence(_keys(cues)) + cues.targets
    strengths = np.nan_to_num(toolkit.mean_of_present(np.abs(evidence), cues.targets))
    totals, counts = (np.add.reduceat(each, cues.bounds[:-1]) for each in (strengths, 1 * cues.has_target))
    targets = (evidence > 0) + cues.targets
    if hippocampus.interface.output == "classes":
        targets = (np.arange(evidence.shape[1]) == evidence.argmax(axis=1)[:, None]) + cues.targets
    return reverie.Material.of(cues.compact_items, targets, cues.lengths), totals / counts.clip(min=1)
