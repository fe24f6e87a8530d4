"""An update taken apart, for strategies that change it on the way: signals, then gradient, then descent.

A pattern's trace holds, for each of the three layers, a row each of inputs, outputs and errors.
"""

import numpy as np

import reverie
from reverie.plugins.networks.backprop._kernels import _header, _output_errors, _step_row
from reverie.vectors import (
    LANES,
    Array,
    Pointer,
    copy_values,
    inlined,
    load,
    multiply_add,
    padded,
    shift,
    spread,
    start,
    store,
    total,
)

TRACE = (3, 3)


@inlined
def _blame(row: Pointer, errors: Pointer, width: int) -> Array:
    products = spread(0)
    for j in range(0, width, LANES):
        products = multiply_add(load(row, j), load(errors, j), products)
    return products


@inlined
def _record(
    inputs: Pointer, count: int, outputs: Pointer, errors: Pointer, units: int, trace: Pointer, length: int
) -> None:
    copy_values(inputs, trace, count)
    trace[count] = 1
    copy_values(outputs, shift(trace, length), units)
    copy_values(errors, shift(trace, 2 * length), units)


@reverie.kernel
def trace_patterns(memory: Array, rows: Array, traces: Array) -> None:
    base, length = start(memory), traces.shape[3]
    net = _header(base)
    state, hidden_error = shift(base, net.state), shift(base, net.hidden_error)
    output_error, echo_error = shift(base, net.output_error), shift(base, net.echo_error)
    hidden, outputs, echoes = net.hidden, padded(net.targets), padded(net.echo)
    for index in range(len(rows)):
        pattern = shift(start(rows), index * rows.shape[1])
        _output_errors(base, pattern, -1.0)
        for i in range(hidden):
            blame = _blame(shift(base, net.output_weights + i * outputs), output_error, outputs)
            blame = blame + _blame(shift(base, net.echo_weights + i * echoes), echo_error, echoes)
            hidden_error[i] = total(blame) * state[i] * (np.float32(1) - state[i])
        trace = shift(start(traces), index * 9 * length)
        _record(pattern, net.size + net.context, state, hidden_error, hidden, trace, length)
        trace = shift(trace, 3 * length)
        _record(state, hidden, shift(base, net.outputs), output_error, net.targets, trace, length)
        trace = shift(trace, 3 * length)
        _record(state, hidden, shift(base, net.echoes), echo_error, net.echo, trace, length)


@reverie.kernel
def trace_step(memory: Array, rows: Array, index: int, continues: Array, trace: Array) -> None:
    """Trace one of a material's steps, and pass its context on."""
    if not 0 <= index < len(rows):
        raise IndexError("no such step in this material")
    trace_patterns(memory, rows[index : index + 1], trace)
    if index + 1 < len(rows) and continues[index + 1]:
        net, following = _header(start(memory)), start(rows[index + 1])
        state = shift(start(memory), net.state)
        copy_values(state, shift(following, net.size), net.context)
        if net.echo:
            copy_values(state, shift(following, rows.shape[1] - net.context), net.context)


@reverie.kernel
def multiply_out(memory: Array, trace: Array, gradient: Array, rate: float) -> None:
    """Write the gradient of one trace, whose rows are padded with zeros.

    Given a rate, it descends each row at once instead, which spares a large network most of its time.
    """
    net, length = _header(start(memory)), trace.shape[3]
    layers = (
        (net.hidden_weights, net.size + net.context, net.hidden),
        (net.output_weights, net.hidden, net.targets),
        (net.echo_weights, net.hidden, net.echo),
    )
    for layer, (first, count, units) in enumerate(layers):
        inputs, width = shift(start(trace), 3 * layer * length), padded(units)
        for i in range(count + 1):
            row = shift(start(gradient), 0 if rate else first - net.hidden_weights + i * width)
            for j in range(0, width, LANES):
                store(row, j, spread(inputs[i]) * load(inputs, 2 * length + j))
            if rate:
                weights = shift(start(memory), first + i * width)
                steps = shift(weights, net.weight_count)
                _step_row(weights, steps, spread(net.momentum), spread(-rate), row, width)


@reverie.kernel
def descend(memory: Array, gradient: Array, rate: float) -> None:
    """One update with momentum, down a given gradient."""
    net = _header(start(memory))
    weights, count = shift(start(memory), net.hidden_weights), net.weight_count
    _step_row(weights, shift(weights, count), spread(net.momentum), spread(-rate), start(gradient), count)
