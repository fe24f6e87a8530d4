"""One phase of a trial, as a strategy sees it."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike

from reverie.core.contracts.errors import ReverieError
from reverie.core.contracts.learner import Learner, Patterns, Supply
from reverie.core.contracts.material import Material, Selection
from reverie.core.contracts.symbols import Indices
from reverie.core.spec.conditions import check_name
from reverie.core.spec.training import Change, in_phase
from reverie.core.toolkit.rates import rate_share, shrink
from reverie.core.trial.kept_arrays import arrays_of
from reverie.core.trial.memory_meter import MemoryMeter
from reverie.core.trial.patience import Patience
from reverie.core.trial.record import LEARNER
from reverie.core.trial.recorder import Recorder

_FINITE_CHECK_INTERVAL = 128


@attrs.frozen(eq=False)
class Moment:
    """What a watcher is shown before a phase's first epoch and after each one."""

    lesson: "Lesson"
    #: Its `scorers` and `latest` hold the live networks and their last scores.
    recorder: Recorder


#: Sees every epoch, may block, and may return a change, which is made at once.
Watcher = Callable[[Moment], Change | None]


@attrs.frozen(eq=False)
class LessonPlan:
    """What the course settles for one lesson."""

    #: The phase from 1. A stored network's past phases, which leave no record, count up to 0.
    number: int
    #: What each of its tasks teaches, by name, and those that no earlier lesson had.
    materials: dict[str, Material]
    new_tasks: list[str]
    #: The stream that shuffles its epochs, if they are shuffled.
    order: np.random.Generator | None = None
    #: The items of each epoch and their number, if it teaches its tasks in proportions.
    mixture: tuple[Iterator[Indices], int] | None = None
    patience: Patience | None = None
    #: Called with the epochs that are over, once they have been scored.
    after_epoch: Callable[[int], None] | None = None


class Lesson:
    """The present task, with the rates and limits for learning it. It expires when the course moves on.

    Attributes:
        number: The phase, from 1.
        is_first: Whether no lesson came before, not even in a stored network's past.
        is_last: Whether no lesson follows.
        materials: Each task's material by name, where several are taught together.
        new_tasks: The names of those that no earlier lesson had.
        rate: The learning rate now. Read it in each epoch, since it can change.
        rehearsal_rate: The same for what is rehearsed. A rate of 0 withholds the patterns.
        epoch: The waking epochs begun so far.

    Examples:
        >>> for lesson in course:
        ...     for epoch in lesson.epochs(network):
        ...         network.learn(epoch, lesson.rate)
        ...     print(lesson.task, lesson.epoch, lesson.updates)
        A 5 50
        B 5 50
    """

    def __init__(
        self, plan: LessonPlan, recorder: Recorder, watcher: Watcher | None, meter: MemoryMeter
    ) -> None:
        training, number = recorder.condition.training, max(plan.number, 1)
        # `earlier` counts the lessons before this one, those of a stored network's past included.
        self.number, self.earlier = plan.number, len(recorder.condition.past) + plan.number - 1
        self.is_first, self.is_last = not self.earlier, plan.number == len(recorder.condition.phases)
        #: The task's name, or the names of the tasks that are taught together, joined by +.
        self.task = "+".join(plan.materials)
        self.materials, self.new_tasks = plan.materials, plan.new_tasks
        #: False when the schedule returns to a task.
        self.is_new = len(plan.new_tasks) == len(plan.materials)
        self.rate: float = in_phase(training.rate, number) / (self.earlier + 1) ** training.slowing
        rehearsal_rate = in_phase(training.rehearsal_rate, number)
        self.rehearsal_rate: float = self.rate if rehearsal_rate is None else rehearsal_rate
        self.epoch_limit: int = in_phase(training.epochs, number) if plan.number > 0 else 1
        self.update_limit: int | None = in_phase(training.max_updates, number) if plan.number > 0 else None
        self.criterion: float | None = in_phase(training.criterion, number)
        self.epoch = self.sleep_epoch = 0
        self._material = Material.join(list(plan.materials.values()))
        self._plan, self._recorder, self._watcher = plan, recorder, watcher if plan.number > 0 else None
        self._learner, self._meter = recorder.scorers[LEARNER].network, meter
        #: The items in an epoch: steps for a stepwise network, and otherwise sequences.
        self.epoch_length = plan.mixture[1] if plan.mixture else len(self.select(self._material))
        self._counter, self._work_before = self._learner.counter, attrs.evolve(self._learner.counter)
        self._shrink = 1.0 if self.is_first else training.shrink
        self._rate_shapes: list[dict[str, float]] = []
        #: The rates as they were set, while an epoch runs on a share of them.
        self._full_rates: tuple[float, float] | None = None
        self.shape_rates(warm_up=training.warm_up, fade=training.fade)
        self._changes = [change for change in training.changes if change.phase == plan.number]
        self._stop, self._steered, self._unmeasured, self._asleep = "strategy", False, True, False
        self._measure()

    @property
    def material(self) -> Material:
        """The task's steps. They cannot be learned once the lesson is over."""
        if self._material.expired:
            raise ReverieError(f"lesson {self.number} is over; keep what you need of it while it lasts")
        return self._material

    @property
    def sequences(self) -> tuple[Any, ...]:
        """The task's sequences, each as items by units, or as an `Example` if it has targets of its own."""
        return self.material.sequences

    @property
    def updates(self) -> int:
        """Weight updates so far in this phase, by all networks."""
        return self._counter.updates - self._work_before.updates

    @property
    def examples_seen(self) -> int:
        """Examples learned so far in this phase, by all networks: steps if stepwise, or else sequences."""
        return self._counter.examples - self._work_before.examples

    @property
    def progress(self) -> float:
        """How much of the nearer limit, on epochs or on updates, is used: from 0 to 1."""
        by_updates = self.updates / self.update_limit if self.update_limit else 0
        return min(1.0, max(self.epoch / max(self.epoch_limit, 1), by_updates))

    def epochs(
        self, network: Learner, material: Material | None = None, until: Callable[[], object] | None = None
    ) -> Iterator[Selection]:
        """Each epoch's items, in the experiment's order, until the limit or the criterion is reached.

        It takes the scores as it goes. After a `break`, a second loop counts on from the first.

        Args:
            network: The one that must meet the criterion.
            material: Stands in for the task's own.
            until: Stands in for the test of the criterion.
        """
        own, mixture, patience = self.material, self._plan.mixture, self._plan.patience
        if self._asleep or (self.epoch and self._stop in ("epochs", "updates") and self.criterion is None):
            raise ReverieError(
                f"lesson {self.number} has no more waking epochs; for offline ones, use lesson.sleep"
            )
        material = own if material is None else material
        if mixture and material is not own:
            raise ReverieError(
                "this strategy teaches a material of its own, so it cannot keep to proportions"
            )
        if until is None and self.criterion is not None:
            until = lambda: self.learned(network, material)  # noqa: E731
        self._measure()
        while not (stop := self._limit_reached(until is not None or patience is not None)):
            self._begin_epoch(network)
            self._stop, self._unmeasured = "strategy", True
            yield self.select(own)[next(mixture[0])] if mixture else self.shuffle(material)
            if own.expired:
                raise ReverieError(f"lesson {self.number} is over, and has no more epochs")
            self._measure()
            if self.epoch == 1:
                self._meter.sample(self.lent())
            if until is not None and until():
                stop = "criterion"
                break
            if patience and patience.runs_out(network):
                stop = "patience"
                break
        self._stop = stop
        self._meter.sample(self.lent())

    def sleep(self, epochs: int) -> Iterator[int]:
        """So many offline epochs, numbered from 1, which are scored and drawn as a stretch of their own.

        They end the lesson's waking epochs, and count toward its limit on updates.
        """
        self._measure()
        if epochs and not self._asleep and self._over_budget():
            raise ReverieError(
                f"the waking epochs of phase {self.number} used up training.max_updates, which leaves none "
                "for sleep; lower training.epochs, or raise that limit"
            )
        scored = self.number > 0
        if scored and not self._asleep:
            self._recorder.sleep_epoch(0)
        self._asleep = True
        for _ in range(epochs):
            if self._over_budget():
                return
            self.sleep_epoch += 1
            try:
                yield self.sleep_epoch
                if self.sleep_epoch == 1:
                    self._meter.sample(self.lent())
            finally:  # A `break` ends an epoch too.
                self._counter.settle()
                if scored and not self._material.expired:
                    self._recorder.sleep_epoch(self.sleep_epoch)

    def drill(
        self, network: Learner, material: Material | None = None, until: Callable[[], object] | None = None
    ) -> None:
        """Learn the task, or `material`, with no rehearsal."""
        for epoch in self.epochs(network, material, until):
            network.learn(epoch, self.rate)

    def interleave(
        self, network: Learner, epoch: Selection, rehearsed: Selection | Patterns | Supply
    ) -> None:
        """Learn an epoch at `rate`, with `rehearsed` spread evenly among its items at `rehearsal_rate`."""
        network.interleave(epoch, self.rate, rehearsed, self.rehearsal_rate)

    def learned(self, network: Learner, material: Material | Patterns = None) -> bool:
        """Whether every output is within the criterion of its target; never, if there is no criterion."""
        material = self.material if material is None else material
        return self.criterion is not None and network.worst_error(material) <= self.criterion

    def select(self, material: Material) -> Selection:
        """All of a material in order: as steps for a stepwise network, and otherwise as whole sequences."""
        return self._learner.select(material)

    def shuffle(self, material: Material) -> Selection:
        """All of a material in the experiment's order: shuffled afresh, or in sequence."""
        chosen = self._learner.select(material)[:]
        if self._plan.order is not None:
            self._plan.order.shuffle(chosen.indices)
        return chosen

    def shape_rates(self, *, warm_up: float = 0, fade: float = 0, decay: float = 0) -> None:
        """Let both rates follow `progress` from the next epoch on, as `toolkit.rate_share` says."""
        if warm_up or fade or decay:
            self._rate_shapes.append({"warm_up": warm_up, "fade": fade, "decay": decay})

    def note(self, name: str, value: Any) -> None:
        """Archive a number, a text or arrays, as they are now, for this phase."""
        scalar = np.isscalar(value)
        arrays = {name: value} if scalar else arrays_of(value, name)
        for path, array in arrays.items() if self.number > 0 else ():
            self._recorder.put(f"notes/{check_name('the note', path)}", ("phase",), (self.number - 1,), array)

    def log(self, name: str, value: ArrayLike) -> None:
        """Archive a value for the present epoch; in sleep, under `NAME asleep`."""
        if self.number > 0:
            name, epoch = (f"{name} asleep", self.sleep_epoch) if self._asleep else (name, self.epoch)
            self._recorder.log(check_name("the logged name", name), self.number, epoch, value)

    def lent(self) -> list[Any]:
        """The lesson and its materials, which a strategy may hold at no cost while it lasts."""
        return [self, self._material, *self.materials.values()]

    def close(self) -> str:
        """End the lesson, as the course does on moving on, and say why it stopped."""
        self._counter.settle()
        self._measure()
        self._recorder.check_finite(self.number, self.epoch)
        for material in (self._material, *self.materials.values()):
            material.expired = True
        return self._stop

    def _begin_epoch(self, network: Learner) -> None:
        # Only now, so that the strategy has made its copies and dreams.
        if not self.epoch and self._shrink < 1:
            shrink(network, self._shrink)
        if not self._rate_shapes:
            self.epoch += 1
            return
        before = self.progress
        self.epoch += 1
        share = math.prod(rate_share(before, self.progress, **shape) for shape in self._rate_shapes)
        self._full_rates = self.rate, self.rehearsal_rate
        self.rate, self.rehearsal_rate = self.rate * share, self.rehearsal_rate * share

    def _limit_reached(self, has_test: bool) -> str:
        if self._steered:
            return "steered"
        if self.epoch >= self.epoch_limit:
            return "cap" if has_test else "epochs"
        return "updates" if self._over_budget() else ""

    def _over_budget(self) -> bool:
        return self.update_limit is not None and self.updates >= self.update_limit

    def _measure(self) -> None:
        """Close the last epoch, unless that is done: a `break` leaves one open."""
        if not self._unmeasured:
            return
        self._unmeasured = False
        self._counter.settle()
        if self._full_rates:
            (self.rate, self.rehearsal_rate), self._full_rates = self._full_rates, None
        if self.epoch and not self.epoch % _FINITE_CHECK_INTERVAL:
            self._recorder.check_finite(self.number, self.epoch)
        if self.number > 0:
            self._recorder.epoch(self.number, self.epoch)
        if self._plan.after_epoch:
            self._plan.after_epoch(self.epoch)
        for change in self._changes:
            if change.epoch == self.epoch:
                self._apply(change)
        if self._watcher and (steered := self._watcher(Moment(self, self._recorder))):
            self._apply(steered)

    def _apply(self, change: Change) -> None:
        self.rate = self.rate if change.rate is None else change.rate
        self.rehearsal_rate = self.rehearsal_rate if change.rehearsal_rate is None else change.rehearsal_rate
        self._steered |= change.stop
