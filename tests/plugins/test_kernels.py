"""The compiled networks against finite differences and a float64 reference."""

import itertools
import os
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from reference_network import build, coded

import reverie

NETWORKS = ("srn", "rsrn", "feedforward")
LOSSES = ("cross-entropy", "squared")
#: Item and hidden sizes on both sides of one vector and of a tile of four, at 8 and 16 lanes.
SIZES = ((1, 1), (3, 17), (17, 3), (16, 16), (33, 31), (65, 65), (100, 50), (7, 130))

assert_close = partial(np.testing.assert_allclose, rtol=1e-4, atol=2e-5)


def sequences_of(size, rng, lengths=(5, 2, 4)):
    return [rng.integers(2, size=(length, size)) for length in lengths]


def patterns_for(network, count, rng):
    return rng.random((count, network.columns.width), np.float32)


def assert_layers_close(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        assert_close(found[name], expected[name], err_msg=name)


def snapshot(network, material):
    return [array.tobytes() for array in (*network.state().values(), network.table(material))]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("plugin", NETWORKS)
@pytest.mark.parametrize(("size", "hidden"), [(1, 1), (3, 17), (17, 3)])
def test_gradients_agree_with_finite_differences(plugin, loss, size, hidden):
    network, reference = build(plugin, size, hidden=hidden, loss=loss, momentum=0)
    patterns = patterns_for(network, 2, np.random.default_rng(1))
    slopes = {name: np.empty((2, *layer.shape)) for name, layer in reference.weights.items()}
    for name, layer in reference.weights.items():
        for place in np.ndindex(layer.shape):
            losses, weight = [], layer[place]
            for layer[place] in (weight + 1e-5, weight - 1e-5):
                losses.append([reference.loss(pattern) for pattern in patterns])
            layer[place] = weight
            slopes[name][:, *place] = np.subtract(*losses) / 2e-5

    mean = network.layers(network.gradient(patterns))
    assert_layers_close(mean, {name: slope.mean(axis=0) for name, slope in slopes.items()})
    network.learn(patterns[0], 1.0)
    assert_layers_close(network.weights, {name: reference.weights[name] - slopes[name][0] for name in slopes})


def check_learning(plugin, size, rng, **settings):
    """Shuffled steps, free patterns and adjusted steps, at rates too low to amplify float32 rounding."""
    network, reference = build(plugin, size, rng.integers(1000), **settings)
    sequences = sequences_of(size, rng, rng.integers(2, 7, size=3))
    material, contexts = reverie.Material(sequences), {}
    for learn in (network.learn, network.learn, network.learn_adjusted, network.learn):
        order, patterns = rng.permutation(len(material)), patterns_for(network, 2, rng)
        learn(material[order], 0.01)
        reference.learn_steps(sequences, order, 0.01, contexts)
        network.learn(patterns, 0.005)
        for pattern in patterns:
            reference.descend(reference.gradient(pattern), 0.005, "rehearsal")

    assert_layers_close(network.weights, reference.weights)
    momentum = dict(reference.steps["items"])
    if reference.settings.rehearsal_momentum == "separate":
        momentum |= {f"rehearsal_{name}": step for name, step in reference.steps["rehearsal"].items()}
    assert_layers_close(network.momentum, momentum)
    assert network.updates == 4 * (len(material) + 2)


@pytest.mark.parametrize("plugin", NETWORKS)
@pytest.mark.parametrize(("size", "hidden"), SIZES)
def test_learning_agrees_with_the_reference(plugin, size, hidden):
    rng = np.random.default_rng(2)
    for loss, momentum in itertools.product(LOSSES, ("shared", "separate")):
        check_learning(plugin, size, rng, hidden=hidden, loss=loss, rehearsal_momentum=momentum)


@pytest.mark.parametrize("seed", range(30))
def test_learning_agrees_at_random_settings(seed):
    rng = np.random.default_rng(seed)
    check_learning(
        NETWORKS[seed % 3],
        int(rng.integers(1, 80)),
        rng,
        hidden=int(rng.integers(1, 80)),
        momentum=rng.uniform(0, 0.9),
        loss=LOSSES[rng.integers(2)],
        coding=(rng.uniform(0, 0.3), rng.uniform(0.7, 1)),
        target_coding=[None, (0.0, 1.0)][rng.integers(2)],
        weight_range=rng.uniform(0, 1),
        rehearsal_momentum=["shared", "separate"][rng.integers(2)],
    )


@pytest.mark.parametrize("plugin", NETWORKS)
@pytest.mark.parametrize(("size", "hidden"), SIZES)
def test_running_agrees_with_the_reference(plugin, size, hidden):
    network, reference = build(plugin, size, hidden=hidden, coding=(0.2, 0.9), target_coding=(0.0, 1.0))
    sequences = sequences_of(size, np.random.default_rng(3))
    material = reverie.Material(sequences)
    states, outputs, patterns = reference.run(sequences)

    assert_close(network.predict(material), outputs)
    assert_close(network.hidden_states(material), states)
    assert_close(network.patterns(material), patterns)
    assert_close(network.recall(material), reference.run(sequences, "raw")[1])
    assert_close(network.recall(material, rounded=True), reference.run(sequences, "rounded")[1])
    assert_close(np.hstack(network.forward(patterns[1, network.columns.inputs])), [*outputs[1], *states[1]])


@pytest.mark.parametrize("plugin", NETWORKS)
@pytest.mark.parametrize(("size", "hidden"), SIZES)
def test_signals_hold_the_activations_and_the_factors_of_the_gradient(plugin, size, hidden):
    network, reference = build(plugin, size, hidden=hidden)
    patterns = patterns_for(network, 3, np.random.default_rng(4))
    signals = network.signals(patterns)
    for row, pattern in enumerate(patterns):
        products = {name: np.outer(inputs[row], errors[row]) for name, (inputs, _, errors) in signals.items()}
        assert_layers_close(products, reference.gradient(pattern))
        assert_layers_close(network.layers(network.gradient(pattern)), reference.gradient(pattern))
        activations = np.hstack([layer.outputs[row] for layer in signals.values()])
        assert_close(activations, np.hstack(reference.forward(reference.split(pattern)[0])))


def dream(reference, noise):
    """A pseudopattern, and how near to a tie its closest rounding was."""
    settings, size = reference.settings, reference.size
    threshold = getattr(settings, "threshold", "coded")
    levels = (0, 1) if threshold == "bits" else settings.coding
    inputs, rounded = noise.astype(np.float64), [1.0]
    if settings.noise == "binary":
        inputs[:size] = coded(inputs[:size] >= 0.5, levels)
    for _ in range(getattr(settings, "reverberations", 0)):
        inputs = reference.forward(inputs)[1][size:]
        if threshold != "off":
            rounded.extend(inputs[:size])
            inputs[:size] = coded(inputs[:size] >= 0.5, levels)
    target, echo = np.split(reference.forward(inputs)[1], [size])
    if getattr(settings, "round_targets", False):
        rounded.extend(target)
        target = coded(target >= 0.5, reference.target_coding)
    if getattr(settings, "echo_target", None) == "input":
        echo = inputs
    return np.concatenate([inputs, target, echo]), np.abs(np.subtract(rounded, 0.5)).min()


def check_dreams(plugin, size, **settings):
    network, reference = build(plugin, size, coding=(0.2, 0.9), target_coding=(0.05, 1.0), **settings)
    rows = patterns_for(network, 4, np.random.default_rng(5))
    dreams = [dream(reference, noise) for noise in rows[:, network.columns.inputs]]
    expected, margins = map(np.array, zip(*dreams, strict=True))
    network.dream_rows(rows)
    clear = margins > 1e-5  # Float32 may round a near tie the other way.
    assert clear.sum() >= 3
    assert_close(rows[clear], expected[clear], err_msg=str(settings))


@pytest.mark.parametrize(("size", "hidden"), SIZES)
def test_dreams_agree_with_the_reference_under_every_option(size, hidden):
    options = {
        "reverberations": (0, 1, 5),
        "noise": ("uniform", "binary"),
        "threshold": ("coded", "bits", "off"),
        "echo_target": ("input", "output"),
        "round_targets": (False, True),
    }
    for values in itertools.product(*options.values()):
        check_dreams("rsrn", size, hidden=hidden, **dict(zip(options, values, strict=True)))
    for noise in options["noise"]:
        check_dreams("feedforward", size, hidden=hidden, noise=noise)


def test_the_drive_stays_true_while_units_go_on_flipping():
    """The kernel adds only the rows of flipped units, so this echo flips all of them at each turn."""
    size = 37
    network, reference = build("rsrn", size, hidden=size, weight_range=0.05, reverberations=101)
    for weights in (network.weights, reference.weights):
        weights["hidden"][:size] += 5 * np.eye(size)
        weights["hidden"][-1] -= 2.5
        weights["echo"][:size, :size] -= 8 * np.eye(size)
        weights["echo"][-1, :size] += 4
    rows = patterns_for(network, 3, np.random.default_rng(6)).round()
    noise = rows[:, network.columns.inputs].copy()
    network.dream_rows(rows)

    assert_close(rows[:, :size], coded(1 - noise[:, :size], (0.1, 0.9)))
    assert_close(rows, [dream(reference, row)[0] for row in noise])


def test_saturated_units_stay_finite_and_nan_is_not_hidden():
    network, reference = build("rsrn", 17, hidden=9, weight_range=40)
    sequence = sequences_of(17, np.random.default_rng(7), [2])
    assert_close(network.predict(sequence[0]), reference.run(sequence)[1])
    network.weights["hidden"][0, 0] = np.nan
    assert np.isnan(network.predict(sequence[0])).all()


@pytest.mark.parametrize("plugin", NETWORKS)
def test_adjusting_changes_the_update_and_nothing_else(plugin):
    network, reference = build(plugin, 17, hidden=5)
    sequences = sequences_of(17, np.random.default_rng(8))
    material = reverie.Material(sequences)

    def scale_signals(signals):
        signals["output"].inputs[...] *= 2
        signals["hidden"].errors[...] *= 3
        network.gradient(network.patterns(material))

    def scale_gradient(gradient):
        network.predict(material)
        gradient *= 0.5

    network.learn_adjusted(material, 0.1, signals=scale_signals, gradient=scale_gradient)
    scales = {"hidden": 1.5, "output": 1, "echo": 0.5}
    reference.learn_steps(
        sequences, range(8), 0.1, {}, lambda g: {name: g[name] * scales[name] for name in g}
    )
    assert_layers_close(network.weights, reference.weights)


@pytest.mark.parametrize("plugin", NETWORKS)
def test_reading_changes_nothing(plugin):
    rng = np.random.default_rng(9)
    networks = [build(plugin, 17, hidden=19)[0] for _ in range(2)]
    material, patterns = reverie.Material(sequences_of(17, rng)), patterns_for(networks[0], 3, rng)
    given = patterns.copy()
    for _ in range(3):
        order = rng.permutation(len(material))
        for network in networks:
            network.learn(material[order], 0.1)
        for read in (networks[0].gradient, networks[0].signals):
            read(patterns)
        for read in (
            networks[0].predict,
            networks[0].recall,
            networks[0].hidden_states,
            networks[0].patterns,
        ):
            read(material)
        networks[0].learn_adjusted(material, 0.0)
        assert snapshot(networks[0], material) == snapshot(networks[1], material)
    assert networks[0].updates == networks[1].updates
    assert (patterns == given).all()


@pytest.mark.parametrize("twin_of", [lambda network: network.copy(), lambda n: pickle.loads(pickle.dumps(n))])
def test_copies_are_equal_and_independent(twin_of):
    network, _ = build("rsrn", 17, hidden=19, rehearsal_momentum="separate")
    sequences = sequences_of(17, np.random.default_rng(10))
    network.learn_adjusted(reverie.Material(sequences), 0.1)
    twin, material = twin_of(network), reverie.Material(sequences)
    before = snapshot(network, material)

    def teach(learner):
        learner.learn_adjusted(material, 0.1, signals=lambda signals: signals["echo"].errors.fill(0))
        learner.learn(learner.dream(3, np.random.default_rng(0)), 0.1)

    teach(twin)
    assert snapshot(network, material) == before != snapshot(twin, material)
    teach(network)
    assert snapshot(network, material) == snapshot(twin, material)


def test_steps_and_patterns_that_do_not_fit_are_refused():
    network, _ = build("rsrn", 3, hidden=2)
    material = reverie.Material([np.eye(3)])
    for learn, index in itertools.product((network.learn, network.learn_adjusted), (-1, 2)):
        with pytest.raises(IndexError, match="no such step"):
            learn(reverie.Steps(material, np.array([index])), 0.1)
    with pytest.raises(reverie.ReverieError, match="13 columns"):
        network.gradient(np.eye(3))
    with pytest.raises(reverie.ReverieError, match="an epoch"):
        network.learn_adjusted(network.dream(), 0.1)


@pytest.mark.parametrize(("features", "lanes"), [("+avx2,-avx512f", 8), ("+avx2,+avx512f", 16)])
def test_the_layout_follows_the_features_that_numba_compiles_for(features, lanes):
    script = "from reverie.core.toolkit.vectors import LANES; print(LANES)"
    environment = os.environ | {"NUMBA_CPU_FEATURES": features}
    assert int(subprocess.check_output([sys.executable, "-c", script], env=environment)) == lanes


@pytest.mark.parametrize("kind", ["steps", "patterns", "none", 0.3, 2.5, "first"])
def test_a_compiled_epoch_of_rehearsal_is_the_plain_loop(kind):
    rng = np.random.default_rng(0)
    new, old = (reverie.Material(rng.random((2, length, 7)) < 0.5) for length in (4, 6))
    networks = [build("rsrn", 7, hidden=5, rehearsal_momentum="separate")[0] for _ in range(2)]
    for network, interleave in zip(networks, (type(networks[0]), reverie.Network), strict=True):
        tables = {"steps": old[::-1], "patterns": network.dream(4), "none": []}
        pace = reverie.toolkit.Pace(kind if isinstance(kind, float) else 1)
        rehearsed = tables.get(kind, reverie.toolkit.Supply(network.dream_each, pace, kind == "first"))
        for _ in range(8):
            interleave.interleave(network, new[[3, 0, 1, 5, 4, 2]], 0.1, rehearsed, 0.3)
    fast, plain = networks
    assert fast.updates == plain.updates >= 48
    for name, array in fast.state().items():
        np.testing.assert_array_equal(array, plain.state()[name])
