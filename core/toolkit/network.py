"""The stepwise network: like Elman's, it makes an update for each step, with no gradient through time."""

import itertools
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from reverie.core.contracts.abilities import (
    CanDream,
    CanRecall,
    HasGradients,
    HasLayers,
    ShowsHiddenStates,
    with_target_noise,
)
from reverie.core.contracts.errors import ReverieError
from reverie.core.contracts.interface import Coding, Interface
from reverie.core.contracts.learner import Supply
from reverie.core.contracts.material import Batch, Material, Selection, Steps
from reverie.core.contracts.symbols import Floats, Indices
from reverie.core.contracts.tasks import Output
from reverie.core.toolkit.step_tables import Columns, StepTables, Stretch

Feedback = Literal["truth", "raw", "rounded"]


class Network(CanRecall, ShowsHiddenStates):
    """A learner of one step at a time, whose outputs lie between 0 and 1.

    A subclass gives `weights`, `forward` and `update`, which see one pattern. For speed it may also replace
    `learn_rows` and `run_rows`, which see many. This class stores the contexts and passes them on.

    Args:
        columns: Lays out a pattern, which is a float32 row.
        coding: The activations for 0 and 1 in targets; by default 0 and 1.
        input_coding: Those in inputs, if they differ.

    Examples:
        >>> network.unroll(first=np.zeros(100), steps=4).shape
        (4, 100)
    """

    can = "learn one step at a time, as a reverie.Network"
    START_CONTEXT: ClassVar[float] = 0.5
    #: True if its own `learn_rows` leaves a target of NaN untaught.
    skips_missing_targets: ClassVar[bool] = False
    batch_size = None

    def __init__(
        self, columns: Columns, coding: Coding | None = None, input_coding: Coding | None = None
    ) -> None:
        self.columns = columns
        self.coding = coding or Coding()
        self.input_coding = input_coding or self.coding
        self.interface = Interface(columns.size, columns.outputs, next_item=columns.size == columns.outputs)
        self.__tables = StepTables(columns, self.coding, self.input_coding, self.START_CONTEXT)
        self.reseed(np.random.default_rng(0))

    @abstractmethod
    def forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The outputs and the hidden state, for one item joined to its context."""

    @abstractmethod
    def update(self, pattern: Floats, rate: float) -> Floats:
        """Learn one pattern, and return the hidden state that it gave before the change."""

    def learn_rows(self, rows: Floats, order: Indices | None, continues: Any, rate: float) -> None:
        """Learn each row once: all in turn, or else the steps in `order`, which pass their contexts on."""
        for index in range(len(rows)) if order is None else order:
            hidden = self.update(rows[index], rate)
            if order is not None:
                self.pass_context(rows, continues, int(index), hidden)

    def run_rows(self, rows: Floats, continues: Any, feedback: Feedback, hidden: bool = False) -> Floats:
        """The outputs, or else the hidden states, along the sequences whose steps are `rows`."""
        columns = self.columns
        results: list[tuple[Floats, Floats]] = []
        for row, goes_on in zip(rows, continues, strict=True):
            inputs = row[columns.inputs].copy()
            inputs[columns.context] = self.START_CONTEXT
            if goes_on:
                outputs, state = results[-1]
                inputs[columns.context] = state[: columns.context_size]
                if feedback != "truth":
                    inputs[columns.item] = (
                        outputs if feedback == "raw" else self.input_coding.encode(outputs >= 0.5)
                    )
            results.append(self.forward(inputs))
        return np.array([result[hidden] for result in results], np.float32)

    def run_in_parts(self, material: Material, feedback: Feedback, hidden: bool = False) -> Iterator[Floats]:
        """`run_rows` for a material whose table would be too large: by default, whole sequences at a time."""
        for _, part in material.blocks():
            yield self.run_rows(self.table(part), part.continues, feedback, hidden)

    def learn(self, patterns: Selection | Floats, rate: float) -> None:
        """Make one weight update for each step or pattern. A rate of 0 withholds them altogether."""
        if not rate:
            return
        self.announce(patterns, rate)
        if self.counter.watched:
            self.counter.settle()
        if isinstance(patterns, Steps):
            masked = self.skips_missing_targets or not patterns.material.has_gaps
            for rows, order, continues in self.__tables.stretches(patterns):
                (self.learn_rows if masked else self.__learn_around_gaps)(rows, order, continues, rate)
            count = len(patterns.indices)
        else:
            count = len(rows := self.as_rows(patterns))
            masked = self.skips_missing_targets or not np.isnan(rows).any()
            (self.learn_rows if masked else self.__learn_around_gaps)(rows, None, None, rate)
        self.count_work(count, count)

    def learn_batch(self, batch: Batch, rate: float) -> int:
        self.learn_rows(self.table(batch), batch.indices, batch.continues, rate)
        return len(batch)

    def interleave(self, epoch: Selection, rate: float, rehearsed: Any, rehearsal_rate: float) -> None:
        """Learn an epoch, with `rehearsed` spread evenly after its items, each in an update of its own."""
        learn = self.learn
        if isinstance(rehearsed, Supply):
            for item in epoch:
                if not rehearsed.first:
                    learn(item, rate)
                for pattern in rehearsed.draw(rehearsed.pace.due(1)):
                    learn(pattern, rehearsal_rate)
                if rehearsed.first:
                    learn(item, rate)
            return
        done, count, length = 0, len(rehearsed), len(epoch)
        for place, item in enumerate(epoch, 1):
            learn(item, rate)
            if (due := place * count // length) > done:
                learn(rehearsed[done:due], rehearsal_rate)
                done = due

    def predict(self, sequences: Material | ArrayLike) -> Floats:
        """The output at each step of a sequence or a material, given the true items in order."""
        return self.__run(sequences, "truth")

    def recall(self, sequences: Material | ArrayLike, rounded: bool = False) -> Floats:
        """The output at each step in free recall: only first items are given, and outputs are fed back."""
        if self.columns.size != self.columns.outputs:
            raise ReverieError("free recall feeds outputs back, and these have another width than the inputs")
        return self.__run(sequences, "rounded" if rounded else "raw")

    def unroll(self, first: ArrayLike, steps: int, rounded: bool = False) -> Floats:
        """The next `steps` outputs in free recall from the item `first`."""
        return self.recall(np.tile(first, (steps + 1, 1)), rounded)

    def hidden_states(self, sequences: Material | ArrayLike) -> Floats:
        """The hidden state at each step, given the true items in order."""
        return self.__run(sequences, "truth", hidden=True)

    def select(self, material: Material) -> Selection:
        return material

    def prime(self, material: Material) -> Material:
        """The material, with the contexts that the network now gives it, so that any step can come first."""
        self.__tables.store_contexts(material, self.__contexts(material))
        return material

    def patterns(self, steps: Selection) -> Floats:
        """Steps as free-standing patterns, with the contexts that this network gives them now."""
        return self.__tables.rows(
            steps.material, steps.indices, self.__contexts(steps.material)[steps.indices]
        )

    def worst_error(self, examples: Material | Floats) -> float:
        columns = self.columns
        if not isinstance(examples, Material):
            errors = np.array(
                [self.forward(row[columns.inputs])[0] - row[columns.target] for row in examples]
            )
        elif self.has_table(examples):
            errors = self.predict(examples) - self.table(examples)[:, columns.target]
        else:
            return super().worst_error(examples)
        return float(np.fmax.reduce(np.abs(errors), axis=None, initial=0))

    def table(self, material: Material) -> Floats:
        """The material's steps as patterns, holding the contexts that this network has stored for them."""
        return self.__tables.whole(material)

    def has_table(self, material: Material) -> bool:
        """Whether the material is small enough to be learned from one `table`."""
        return self.__tables.fits(material)

    def stretches(self, steps: Steps) -> Iterator[Stretch] | tuple[Stretch]:
        """What `learn_rows` takes to learn these steps: at once or, for a very large table, in parts."""
        return self.__tables.stretches(steps)

    def as_rows(self, patterns: Any) -> Floats:
        """One pattern or many, as a table of this network's width."""
        rows = np.ascontiguousarray(patterns, np.float32)
        width = self.columns.width
        if rows.shape[-1] != width and rows.size:
            raise ReverieError(
                f"this network's patterns have {width} columns, not {rows.shape[-1]}. "
                "To learn raw sequences, wrap them in reverie.Material"
            )
        return rows.reshape(-1, width)

    def pass_context(self, rows: Floats, continues: Any, index: int, hidden: Floats) -> None:
        """Store a step's hidden state as the context of the next step of its sequence."""
        if index + 1 < len(rows) and continues[index + 1]:
            self.columns.set_context(rows[index + 1], hidden[: self.columns.context_size])

    def __learn_around_gaps(self, rows: Floats, order: Indices | None, continues: Any, rate: float) -> None:
        """The network's own output stands in for each missing target, and so teaches nothing."""
        for index in range(len(rows)) if order is None else order:
            target = (pattern := rows[index].copy())[self.columns.target]
            np.copyto(target, self.forward(pattern[self.columns.inputs])[0], where=np.isnan(target))
            hidden = self.update(pattern, rate)
            if order is not None:
                self.pass_context(rows, continues, int(index), hidden)

    def __contexts(self, material: Material) -> Floats:
        material.check_usable()
        if not self.columns.context_size:
            return np.empty((len(material), 0), np.float32)
        contexts = np.roll(self.hidden_states(material), 1, axis=0)[:, : self.columns.context_size]
        contexts[~material.continues] = self.START_CONTEXT
        return contexts

    def __run(self, sequences: Material | ArrayLike, feedback: Feedback, hidden: bool = False) -> Floats:
        material = sequences if isinstance(sequences, Material) else Material([sequences])
        if self.__tables.fits(material):
            return self.run_rows(self.table(material), material.continues, feedback, hidden)
        return np.concatenate(list(self.run_in_parts(material, feedback, hidden)))


class Dreamer(Network, CanDream):
    """A `Network` that gives `dream_rows`, and so dreams. As an annotation, it asks for any `CanDream`.

    Examples:
        >>> network.dream(3)[:, network.columns.target].shape
        (3, 100)
    """

    ability: ClassVar[type] = CanDream

    @abstractmethod
    def dream_rows(self, rows: Floats) -> None:
        """Turn rows whose input columns hold noise from 0 to 1 into pseudopatterns, in place."""

    def reseed(self, rng: np.random.Generator) -> None:
        super().reseed(rng)
        self.__noise = np.empty((0, self.columns.width), np.float32)

    def dream_patterns(self, count: int, rng: np.random.Generator) -> Floats:
        rows = self.__noisy_rows(count, rng)
        self.dream_rows(rows)
        return rows

    def dream(self, count: int | None = None, rng: np.random.Generator | None = None) -> Floats:
        if count is not None:
            return self.dream_patterns(count, rng or self.rng)
        self.dream_rows(rows := self.next_noise(1))
        return rows[0]

    def next_noise(self, count: int) -> Floats:
        """The rows that the next `count` single dreams would start from."""
        if (lacking := count - len(self.__noise)) > 0:
            # A draw costs as much as a small dream, so they share.
            blocks = [self.__noisy_rows(32, self.rng)[::-1] for _ in range(0, lacking, 32)]
            self.__noise = np.concatenate([self.__noise, *blocks])
        rows, self.__noise = self.__noise[:count], self.__noise[count:]
        return rows

    def dream_each(self, count: int) -> Iterator[Floats]:
        return map(self.dream, itertools.repeat(None, count))

    def __noisy_rows(self, count: int, rng: np.random.Generator) -> Floats:
        rows = np.empty((count, self.columns.width), np.float32)
        rows[:, self.columns.inputs] = rng.random((count, self.columns.inputs.stop), np.float32)
        return rows


def in_parts(patterns: Any, most: int = 256) -> list[Any]:
    """Patterns as views of nearly equal length.

    Args:
        patterns: An array of them.
        most: The most in one part.

    Examples:
        >>> [len(part) for part in toolkit.in_parts(np.arange(10), most=4)]
        [4, 3, 3]
    """
    return np.array_split(patterns, -(-len(patterns) // most))


class Differentiable(Network, HasLayers):
    """A stepwise network of dense layers, whose last units line up with a pattern's target and echo.

    A subclass gives `parameters`, `layers`, `signals` and `learn_adjusted`. As an annotation, it asks for any
    `HasGradients`.

    Examples:
        >>> sorted(network.signals(network.dream(3)))
        ['echo', 'hidden', 'output']
    """

    ability: ClassVar[type] = HasGradients

    def gradient(self, patterns: Floats) -> Floats:
        result = np.zeros_like(self.parameters)
        layers = self.layers(result)
        for name, (inputs, _, errors) in self.signals(patterns).items():
            np.matmul(inputs.T, errors / len(errors), out=layers[name])
        return result

    @property
    def loss_kind(self) -> Output:
        return "units"

    def outputs_and_targets(self, patterns: Floats) -> tuple[Floats, Floats]:
        targets = self.as_rows(patterns)[:, self.columns.target.start :]
        outputs = np.hstack([layer.outputs for layer in self.signals(patterns).values()])
        return outputs[:, -targets.shape[1] :], targets

    def with_targets(self, patterns: Floats, targets: Floats) -> Floats:
        return np.hstack([self.as_rows(patterns)[:, self.columns.inputs], targets])

    def fisher(self, material: Material, rng: np.random.Generator, samples: int | None) -> Floats:
        total = np.zeros_like(self.parameters)
        layers, draws = self.layers(total), samples or 1
        for patterns in in_parts(self.patterns(material)):
            outputs, targets = self.outputs_and_targets(patterns)
            outputs = np.where(np.isnan(targets), targets, outputs)
            for _ in range(draws):
                if samples:
                    patterns[:, self.columns.target.start :] = with_target_noise(outputs, rng)
                for name, (inputs, _, errors) in self.signals(patterns).items():
                    layers[name] += np.square(inputs).T @ np.square(errors)
        total /= draws * len(material)
        self.count_work(0, draws * len(material))
        return total
