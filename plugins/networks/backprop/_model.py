"""The network's memory, and the calls of its kernels."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Literal

import attrs
import numpy as np

import reverie
from reverie import Floats, toolkit
from reverie.plugins.networks.backprop import _gradients, _kernels
from reverie.vectors import CACHE_LINE, LANES, aligned_zeros

MOST_WEIGHTS = 100_000_000
_FEEDBACK = {"truth": _kernels.TRUTH, "raw": _kernels.RAW, "rounded": _kernels.ROUNDED}
_SILENCING_BIAS = -100
_LAYERS = ("hidden", "output", "echo")


@attrs.frozen
class Settings:
    """The parameters that all these networks share."""

    hidden: int = reverie.parameter(50, "Hidden units.", ge=1, le=10_000)
    momentum: float = reverie.parameter(
        0.5, "Share of the last update that is added to the next.", ge=0, lt=1
    )
    loss: Literal["cross-entropy", "squared"] = reverie.parameter(
        "cross-entropy", "The error that is reduced."
    )
    coding: tuple[float, float] = reverie.parameter(
        (0.1, 0.9), "Activations that stand for 0 and 1.", ge=0, le=1
    )
    target_coding: tuple[float, float] | None = reverie.parameter(
        None, "Activations for 0 and 1 in targets, where they differ from `coding`.", ge=0, le=1
    )
    weight_range: float = reverie.parameter(
        0.5, "First weights are uniform within plus and minus this.", ge=0
    )
    rehearsal_momentum: Literal["shared", "separate"] = reverie.parameter(
        "shared", "Whether rehearsed patterns share the items' momentum or have their own."
    )

    def __attrs_post_init__(self) -> None:
        for name, levels in (("coding", self.coding), ("target_coding", self.target_coding)):
            if levels and not levels[0] < 0.5 < levels[1]:
                raise ValueError(f"{name} must be one value below 0.5 and then one above, not {list(levels)}")


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@lru_cache(64)
def _evenly(count: int, items: int) -> Any:
    return np.arange(items + 1) * count // items


class Backprop(reverie.Differentiable, reverie.CanLoseUnits):
    """Sigmoid units, one update with momentum for each pattern, and no backpropagation through time."""

    skips_missing_targets = True
    axes: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "hidden": ("input_or_bias", "hidden_unit"),
        "output": ("hidden_or_bias", "output_unit"),
        "echo": ("hidden_or_bias", "echo_unit"),
    }

    def __init__(
        self, settings: Settings, columns: reverie.Columns, rng: np.random.Generator, **dreaming: float
    ) -> None:
        """`dreaming` sets the fields of the kernels' header that govern pseudopatterns."""
        coding = reverie.Coding(*(settings.target_coding or settings.coding))
        super().__init__(columns, coding, reverie.Coding(*settings.coding))
        self._hidden, inputs, echo = settings.hidden, columns.inputs.stop, columns.width - columns.echo.start
        self._shapes = (
            (inputs + 1, self._hidden),
            (self._hidden + 1, columns.outputs),
            (self._hidden + 1, echo),
        )
        lengths = [_round_up(rows * _round_up(units, LANES), CACHE_LINE) for rows, units in self._shapes]
        self._count = sum(lengths)
        if self._count > MOST_WEIGHTS:
            raise reverie.ReverieError(
                f"{self._count:,} weights are more than the limit of {MOST_WEIGHTS:,}; use fewer units"
            )
        self._starts = [0, lengths[0], lengths[0] + lengths[1]]
        self._separate = settings.rehearsal_momentum == "separate"
        # Kernels read and write up to a vector past the end of a scratch row.
        self._row_length = row = _round_up(max(inputs, self._hidden, columns.outputs) + LANES, CACHE_LINE)
        header = _round_up(_kernels.HEADER.itemsize // 4, CACHE_LINE)
        self._scratch = {name: header + index * row for index, name in enumerate(_kernels.SCRATCH)}
        self._first = header + len(self._scratch) * row
        self._memory = aligned_zeros(self._first + (2 + self._separate) * self._count)
        fields = {
            "size": columns.size,
            "context": columns.context_size,
            "hidden": self._hidden,
            "targets": columns.outputs,
            "echo": echo,
            "squared": settings.loss == "squared",
            "weight_count": self._count,
            "rehearsal_momentum": (1 + self._separate) * self._count,
            "momentum": settings.momentum,
            "start_context": self.START_CONTEXT,
            "low": coding.low,
            "high": coding.high,
            **dict.fromkeys(("input_low", "dream_low"), settings.coding[0]),
            **dict.fromkeys(("input_high", "dream_high"), settings.coding[1]),
            **{f"{name}_weights": self._first + at for name, at in zip(_LAYERS, self._starts, strict=True)},
        }
        record = self._memory[: _kernels.HEADER.itemsize // 4].view(_kernels.HEADER)
        for name, value in (fields | self._scratch | dreaming).items():
            record[name] = value
        for layer in self.weights.values():
            layer[...] = rng.uniform(-settings.weight_range, settings.weight_range, layer.shape)

    @property
    def parameters(self) -> Floats:
        return self._vector(0)

    def layers(self, vector: Floats) -> dict[str, Floats]:
        return {
            name: vector[at : at + rows * _round_up(units, LANES)].reshape(rows, -1)[:, :units]
            for name, at, (rows, units) in zip(_LAYERS, self._starts, self._shapes, strict=True)
            if units
        }

    @property
    def weights(self) -> dict[str, Floats]:
        return self.layers(self.parameters)

    @property
    def momentum(self) -> dict[str, Floats]:
        return {
            prefix + name: layer
            for number, prefix in enumerate(("", "rehearsal_")[: 1 + self._separate], 1)
            for name, layer in self.layers(self._vector(number)).items()
        }

    @property
    def hidden_units(self) -> int:
        return self._hidden

    def remove_units(self, units: Any) -> None:
        for name, array in self.state().items():
            if name.endswith("hidden"):
                array[:, units] = 0
            else:
                array[units] = 0
        # A unit that is driven this far below its threshold passes nothing on, and takes no gradient.
        self.weights["hidden"][-1, units] = _SILENCING_BIAS
        self.weights["hidden"][self.columns.context][units[units < self.columns.context_size]] = 0

    def forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        pattern = np.zeros(self.columns.width, np.float32)
        pattern[self.columns.inputs] = inputs
        signals = self.signals(pattern)
        return signals["output"].outputs[0], signals["hidden"].outputs[0]

    def update(self, pattern: Floats, rate: float) -> Floats:
        self.learn_rows(self.as_rows(pattern), None, None, rate)
        return self._memory[self._scratch["state"] :][: self._hidden].copy()

    def learn_rows(self, rows: Floats, order: Any, continues: Any, rate: float) -> None:
        if order is None:
            _kernels.learn_patterns(self._memory, rows, float(rate))
        else:
            _kernels.learn_steps(self._memory, rows, order, continues, float(rate))

    def interleave(
        self, epoch: reverie.Selection, rate: float, rehearsed: Any, rehearsal_rate: float
    ) -> None:
        """In one call of the kernels where that can be, since a call costs half as much as an update."""
        plain = getattr(self.learn, "__func__", None) is reverie.Network.learn  # Its replacement sees it all.
        compiled = plain and rate and rehearsal_rate and len(epoch) and self.has_table(epoch.material)
        if not (rehearsal := compiled and self._rehearsal(rehearsed, len(epoch))):
            return super().interleave(epoch, rate, rehearsed, rehearsal_rate)
        (kind, rows, steps, dues), material = rehearsal, epoch.material
        new = self.table(material), epoch.indices, material.continues, float(rate)
        old = rows, (steps or epoch).indices, (steps or epoch).material.continues, float(rehearsal_rate)
        _kernels.interleave(self._memory, dues, kind, *new, *old)
        self.announce(epoch, rate)
        self.announce(rows if steps is None else steps, rehearsal_rate)
        self.count_work(count := len(epoch) + int(dues[-1]), count)

    def _rehearsal(self, rehearsed: Any, items: int) -> tuple[int, Floats, Any, Any] | None:
        """What is rehearsed as the kernel takes it, with how many are due before each item and at the end."""
        if isinstance(rehearsed, toolkit.Supply):
            if not (isinstance(self, reverie.Dreamer) and rehearsed.draw == self.dream_each):
                return None
            if (pace := rehearsed.pace).per_item % 1 or rehearsed.first:
                sums = list(itertools.accumulate(map(pace.due, itertools.repeat(1, items))))
                dues = np.array([*sums, sums[-1]] if rehearsed.first else [0, *sums])
            else:
                dues = _evenly(pace.due(items), items)
            return _kernels.NOISE, self.next_noise(int(dues[-1])), None, dues
        dues = _evenly(len(rehearsed), items)
        if not isinstance(rehearsed, reverie.Steps):
            return _kernels.PATTERNS, self.as_rows(rehearsed), None, dues
        fits = self.has_table(rehearsed.material)
        return (_kernels.STEPS, self.table(rehearsed.material), rehearsed, dues) if fits else None

    def run_rows(self, rows: Floats, continues: Any, feedback: str, hidden: bool = False) -> Floats:
        results = np.empty((len(rows), self._hidden if hidden else self.columns.outputs), np.float32)
        _kernels.run(self._memory, rows, continues, _FEEDBACK[feedback], hidden, results)
        return results

    def run_in_parts(
        self, material: reverie.Material, feedback: str, hidden: bool = False
    ) -> Iterator[Floats]:
        # The kernel goes on from the state in its scratch rows, so a part may begin within a sequence.
        scratch = self._memory[min(self._scratch.values()) : self._first]
        for rows, order, continues in self.stretches(material):
            results = self.run_rows(rows[: len(order)], continues, feedback, hidden)
            saved = scratch.copy()
            yield results
            scratch[:] = saved

    def predict_in_parts(self, material: reverie.Material) -> Iterator[Floats]:
        return self.run_in_parts(material, "truth")

    def recall_in_parts(self, material: reverie.Material) -> Iterator[Floats]:
        return self.run_in_parts(material, "raw")

    def signals(self, patterns: Floats) -> dict[str, reverie.Signals]:
        rows = self.as_rows(patterns)
        traces = np.empty((len(rows), *_gradients.TRACE, self._row_length), np.float32)
        _gradients.trace_patterns(self._memory, rows, traces)
        return self._signals_in(traces)

    def gradient(self, patterns: Floats) -> Floats:
        if len(rows := self.as_rows(patterns)) != 1:
            return super().gradient(rows)
        # BLAS is slow at a product of one row.
        trace, slope = np.zeros_like(self._workspace[0]), np.zeros(self._count, np.float32)
        _gradients.trace_patterns(self._memory, rows, trace)
        _gradients.multiply_out(self._memory, trace, slope, 0.0)
        return slope

    def learn_adjusted(
        self,
        steps: reverie.Selection,
        rate: float,
        *,
        signals: Callable[[dict[str, reverie.Signals]], object] | None = None,
        gradient: Callable[[Floats], object] | None = None,
    ) -> None:
        if not isinstance(steps, reverie.Steps):
            raise reverie.ReverieError("learn_adjusted takes an epoch, an item or a reverie.Material")
        if not rate:
            return
        self.announce(steps, rate)
        memory, (trace, live, slope), rate = self._memory, self._workspace, float(rate)
        for rows, order, continues in self.stretches(steps):
            for index in order.tolist():
                _gradients.trace_step(memory, rows, index, continues, trace)
                if signals:
                    signals(live)
                _gradients.multiply_out(memory, trace, slope, 0.0 if gradient else rate)
                if gradient:
                    gradient(slope)
                    _gradients.descend(memory, slope, rate)
        self.count_work(len(steps), len(steps))

    @cached_property
    def _workspace(self) -> tuple[Floats, dict[str, reverie.Signals], Floats]:
        """A step's trace, its views and its gradient: apart, so that adjusting may use the network."""
        trace = np.zeros((1, *_gradients.TRACE, self._row_length), np.float32)
        return trace, self._signals_in(trace[0]), aligned_zeros(self._count)

    def _signals_in(self, traces: Floats) -> dict[str, reverie.Signals]:
        return {
            name: reverie.Signals(
                traces[..., layer, 0, :rows], traces[..., layer, 1, :units], traces[..., layer, 2, :units]
            )
            for layer, (name, (rows, units)) in enumerate(zip(_LAYERS, self._shapes, strict=True))
            if units
        }

    def _vector(self, number: int) -> Floats:
        """The weights, the momentum or the rehearsal's momentum, for 0, 1 or 2."""
        return self._memory[self._first + number * self._count :][: self._count]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_workspace"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._memory = aligned_zeros(len(state["_memory"]))
        self._memory[:] = state["_memory"]


class DreamingBackprop(Backprop, reverie.Dreamer):
    """The same network, able to make pseudopatterns."""

    def dream_rows(self, rows: Floats) -> None:
        if rows.shape[1] != self.columns.width:  # The kernel trusts the width.
            raise ValueError(f"patterns have {self.columns.width} columns, not {rows.shape[1]}")
        _kernels.dream(self._memory, rows)
