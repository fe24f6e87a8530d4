"""Compiled passes through a network with one hidden layer.

A network is one float32 array, so that a call from Python has little to unpack: a `HEADER`, then
scratch rows, weights and momentum. A layer is a matrix of inputs by units whose last row is the
bias, and each row is padded to whole vectors. The three layers are hidden, output and echo.
"""

from typing import Any

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

import reverie
from reverie.vectors import (
    LANES,
    Array,
    Pointer,
    accumulate,
    by_sign,
    copy_values,
    header_reader,
    inlined,
    load,
    multiply_add,
    next_vector,
    nonzero_lanes,
    padded,
    shift,
    sigmoid,
    spread,
    start,
    store,
    total,
    where_present,
)

_UNITS = ("size", "context", "hidden", "targets", "echo")
_SWITCHES = ("squared", "reverberations", "threshold", "binary_noise", "round_targets", "echo_outputs")
#: Rows of working memory. The `*_error` rows hold minus the loss's derivative by each net input.
SCRATCH = ("inputs", "drive", "state", "outputs", "echoes", "hidden_error", "output_error", "echo_error")
_WEIGHTS = ("hidden_weights", "output_weights", "echo_weights", "weight_count", "rehearsal_momentum")
_LEVELS = ("momentum", "start_context", "input_low", "input_high", "low", "high", "dream_low", "dream_high")
HEADER = np.dtype(
    [(name, np.int64) for name in _UNITS + _SWITCHES + SCRATCH + _WEIGHTS]
    + [(name, np.float32) for name in _LEVELS]
)
TRUTH, RAW, ROUNDED = range(3)
#: What is rehearsed: steps of a material, patterns, or noise that is dreamt just before it is learned.
STEPS, PATTERNS, NOISE = range(3)

_header = header_reader(numba.from_dtype(HEADER))
# Added to every step, far below the weights' precision: momentum that decays to denormals stalls some CPUs.
_FLOOR = 1e-25


@inlined
def _net_inputs(weights: Pointer, inputs: Pointer, count: int, sums: Pointer, units: int) -> None:
    width = padded(units)
    accumulate(weights, width, inputs, count, shift(weights, count * width), sums)


@inlined
def _squash(values: Pointer, units: int) -> None:
    for j in range(0, units, LANES):
        store(values, j, sigmoid(load(values, j)))


@inlined
def _layer(weights: Pointer, inputs: Pointer, count: int, outputs: Pointer, units: int) -> None:
    _net_inputs(weights, inputs, count, outputs, units)
    _squash(outputs, units)


@inlined
def _take_in(base: Pointer, inputs: Pointer) -> None:
    """Fill the `state` row."""
    net = _header(base)
    _layer(
        shift(base, net.hidden_weights), inputs, net.size + net.context, shift(base, net.state), net.hidden
    )


@inlined
def _answer(base: Pointer, state: Pointer) -> None:
    """Fill the `outputs` row."""
    net = _header(base)
    _layer(shift(base, net.output_weights), state, net.hidden, shift(base, net.outputs), net.targets)


@inlined
def _errors(
    outputs: Pointer, targets: Pointer, units: int, squared: int, scale: float, errors: Pointer
) -> None:
    copy_values(targets, errors, units)
    for j in range(0, units, LANES):
        output, target = load(outputs, j), load(errors, j)
        error = where_present(target, (target - output) * spread(scale))
        store(errors, j, error * output * (spread(1) - output) if squared else error)
    for j in range(units, padded(units)):
        errors[j] = 0


@inlined
def _output_errors(base: Pointer, pattern: Pointer, scale: float) -> None:
    """Run a pattern forward, and fill the `output_error` and `echo_error` rows, times `scale`."""
    net = _header(base)
    _take_in(base, pattern)
    _answer(base, shift(base, net.state))
    targets, echoes = shift(pattern, net.size + net.context), shift(base, net.echoes)
    _errors(shift(base, net.outputs), targets, net.targets, net.squared, scale, shift(base, net.output_error))
    _layer(shift(base, net.echo_weights), shift(base, net.state), net.hidden, echoes, net.echo)
    _errors(echoes, shift(targets, net.targets), net.echo, net.squared, scale, shift(base, net.echo_error))


@inlined
def _step_row(row: Pointer, steps: Pointer, decay: Any, activation: Any, errors: Pointer, width: int) -> Any:
    """Update the weights from one input, and return their products with the errors from before."""
    blame, j = spread(0), 0
    while j < width:
        weight, error = load(row, j), load(errors, j)
        blame = multiply_add(weight, error, blame)
        step = multiply_add(decay, load(steps, j), multiply_add(activation, error, spread(_FLOOR)))
        store(steps, j, step)
        store(row, j, weight + step)
        j = next_vector(j)
    return blame


@inlined
def _learn_pattern(base: Pointer, pattern: Pointer, rate: float, to_momentum: int) -> None:
    """One update. The backward pass rides on the update, so that each weight is fetched once for both."""
    net = _header(base)
    _output_errors(base, pattern, rate)
    state, hidden_error, decay = shift(base, net.state), shift(base, net.hidden_error), spread(net.momentum)
    output_error, echo_error = shift(base, net.output_error), shift(base, net.echo_error)
    hidden, outputs, echoes = net.hidden, padded(net.targets), padded(net.echo)
    output_weights, echo_weights = shift(base, net.output_weights), shift(base, net.echo_weights)
    for i in range(hidden + 1):
        activation = state[i] if i < hidden else np.float32(1)
        row = shift(echo_weights, i * echoes)
        blame = _step_row(row, shift(row, to_momentum), decay, spread(activation), echo_error, echoes)
        row = shift(output_weights, i * outputs)
        blame = blame + _step_row(
            row, shift(row, to_momentum), decay, spread(activation), output_error, outputs
        )
        hidden_error[i] = total(blame) * activation * (np.float32(1) - activation)
    count, width, weights = net.size + net.context, padded(hidden), shift(base, net.hidden_weights)
    for i in range(count + 1):
        row = shift(weights, i * width)
        activation = pattern[i] if i < count else np.float32(1)
        _step_row(row, shift(row, to_momentum), decay, spread(activation), hidden_error, width)


@reverie.kernel
def learn_patterns(memory: Array, rows: Array, rate: float) -> None:
    base = start(memory)
    for index in range(len(rows)):
        _learn_pattern(
            base, shift(start(rows), index * rows.shape[1]), rate, _header(base).rehearsal_momentum
        )


@reverie.kernel
def learn_steps(memory: Array, rows: Array, order: Array, continues: Array, rate: float) -> None:
    base, width = start(memory), rows.shape[1]
    net = _header(base)
    for index in order:
        if not 0 <= index < len(rows):
            raise IndexError("no such step in this material")
        pattern = shift(start(rows), index * width)
        _learn_pattern(base, pattern, rate, net.weight_count)
        if index + 1 < len(rows) and continues[index + 1]:
            copy_values(shift(base, net.state), shift(pattern, width + net.size), net.context)
            if net.echo:
                copy_values(shift(base, net.state), shift(pattern, 2 * width - net.context), net.context)


@reverie.kernel
def run(memory: Array, rows: Array, continues: Array, feedback: int, hidden: bool, results: Array) -> None:
    base = start(memory)
    net = _header(base)
    inputs, state, outputs = shift(base, net.inputs), shift(base, net.state), shift(base, net.outputs)
    states = results if hidden else np.empty((len(rows), net.hidden), np.float32)
    for index in range(len(rows)):
        if not continues[index] or feedback == TRUTH:
            copy_values(shift(start(rows), index * rows.shape[1]), inputs, net.size)
        elif feedback == RAW:
            copy_values(outputs, inputs, net.size)
        else:
            for i in range(0, net.size, LANES):
                side = load(outputs, i) - spread(0.5)
                store(inputs, i, by_sign(side, spread(net.input_low), spread(net.input_high)))
        if continues[index]:
            copy_values(state, shift(inputs, net.size), net.context)
        else:
            for i in range(0, net.context, LANES):
                store(inputs, net.size + i, spread(net.start_context))
        _take_in(base, inputs)
        copy_values(state, shift(start(states), index * net.hidden), net.hidden)
        if feedback != TRUTH:
            _answer(base, state)
            copy_values(outputs, shift(start(results), index * net.targets), 0 if hidden else net.targets)
    # Where nothing is fed back, the layers take turns, so that each stays in the first-level cache.
    for index in range(len(rows) if feedback == TRUTH and not hidden else 0):
        _answer(base, shift(start(states), index * net.hidden))
        copy_values(outputs, shift(start(results), index * net.targets), net.targets)


@inlined
def _round(values: Pointer, count: int, low: float, high: float) -> None:
    for i in range(count):
        values[i] = high if values[i] >= 0.5 else low


@reverie.kernel
def dream(memory: Array, rows: Array) -> None:
    base = start(memory)
    net = _header(base)
    size, count = net.size, net.size + net.context
    inputs, state, echoes = shift(base, net.inputs), shift(base, net.state), shift(base, net.echoes)
    hidden_weights, echo_weights = shift(base, net.hidden_weights), shift(base, net.echo_weights)
    drive, width = shift(base, net.drive), padded(net.hidden)
    for index in range(len(rows)):
        pattern = shift(start(rows), index * rows.shape[1])
        copy_values(pattern, inputs, count)
        if net.binary_noise:
            _round(inputs, size, net.dream_low, net.dream_high)
        settled = False
        for turn in range(net.reverberations + 1):
            if not settled:
                accumulate(hidden_weights, width, inputs, size, shift(hidden_weights, count * width), drive)
            accumulate(
                shift(hidden_weights, size * width), width, shift(inputs, size), net.context, drive, state
            )
            _squash(state, net.hidden)
            if turn == net.reverberations:
                break
            _net_inputs(echo_weights, state, net.hidden, echoes, net.echo)
            thresholded = size if net.threshold else 0
            settled = net.threshold and turn > 0
            for i in range(0, thresholded, LANES):
                item = by_sign(load(echoes, i), spread(net.dream_low), spread(net.dream_high))
                change = item - load(inputs, i)
                store(inputs, i, item)
                # Few units flip once the noise is gone, so only their rows are added to the drive.
                flipped = nonzero_lanes(change) if settled else 0
                while flipped:
                    unit = i + trailing_zeros(flipped)
                    flipped &= flipped - 1
                    if unit < size:
                        step = spread(inputs[unit] + inputs[unit] - net.dream_low - net.dream_high)
                        for j in range(0, width, LANES):
                            store(
                                drive,
                                j,
                                multiply_add(step, load(hidden_weights, unit * width + j), load(drive, j)),
                            )
            for i in range(thresholded, count, LANES):
                store(inputs, i, sigmoid(load(echoes, i)))
        _answer(base, state)
        copy_values(inputs, pattern, count)
        copy_values(shift(base, net.outputs), shift(pattern, count), net.targets)
        if net.round_targets:
            _round(shift(pattern, count), net.targets, net.low, net.high)
        if net.echo_outputs:
            _layer(echo_weights, state, net.hidden, echoes, net.echo)
        copy_values(echoes if net.echo_outputs else inputs, shift(pattern, count + net.targets), net.echo)


@reverie.kernel
def interleave(memory: Array, dues: Array, kind: int, *sides: Any) -> None:
    """Learn the new steps, and before step i and after the last all that is old up to `dues[i]`.

    Each side is rows, an order, whether rows continue, and a rate. `kind` says what the old rows are.
    """
    (rows, order, continues, rate, old_rows, old_order, old_continues, old_rate), done = sides, 0
    for place, due in enumerate(dues):
        if kind == STEPS:
            learn_steps(memory, old_rows, old_order[done:due], old_continues, old_rate)
        for index in range(done, done if kind == STEPS else due):
            if kind == NOISE:
                dream(memory, old_rows[index : index + 1])
            learn_patterns(memory, old_rows[index : index + 1], old_rate)
        learn_steps(memory, rows, order[place : place + 1], continues, rate)
        done = due
