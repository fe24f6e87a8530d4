"""Measured costs, against sizes and counts that are worked out by hand."""

import collections
import concurrent.futures
import functools
import io
import itertools
import types
from pathlib import Path

import numpy as np
import pytest

import reverie
from reverie.core.analysis.costs import lowest_retention
from reverie.core.analysis.results import results_of

#: A task is 8 items of 16 bits, and a pattern has an item, 9 contexts, a target and their echo.
TASK, STEPS, WEIGHTS = 16, 7, 4 * (26 * 9 + 10 * 16 + 10 * 25)
GROWING = [TASK, 2 * TASK, 3 * TASK]
STORE = []


def experiment(teach, **overrides):
    tables = {
        "trials": 2,
        "sequences": {"plugin": "random", "tasks": 3, "length": 8, "size": 16},
        "network": {"plugin": "rsrn", "hidden": 9},
        "strategy": {"plugin": teach if isinstance(teach, str) else "mine"},
        "training": {"epochs": 3, "rate": 0.1},
    }
    mine = reverie.strategy("mine")(type("Mine", (), {"teach": lambda _, *given: teach(*given)}))
    return reverie.load(tables, plugins=[mine] * callable(teach), overrides=overrides)


def costs(teach, **overrides):
    record = reverie.run_trial(experiment(teach, **overrides).condition())
    names = [path.removeprefix("phases/") for path in record.variables if path.startswith("phases/")]
    return types.SimpleNamespace(**{name: record[f"phases/{name}"].tolist() for name in names})


def storing(form):
    def teach(network, course):
        memory = []
        for lesson in course:
            lesson.drill(network)
            memory.append(form(lesson.sequences[0]))

    return teach


def in_a_generator(items):
    yield items


class Slotted:
    __slots__ = ("items",)

    def __init__(self, items):
        self.items = items


FORMS = {
    "floats": np.array,
    "doubles": lambda items: items.astype(float),
    "lists": np.ndarray.tolist,
    "rows": list,
    "a view and its base": lambda items: (base := items.copy(), base[:3], base.T),
    "coded": lambda items: reverie.Coding(0.25, 0.75).encode(items),
    "packed": lambda items: np.packbits(items > 0.5),
    "bytes": lambda items: np.packbits(items > 0.5).tobytes(),
    "a stream": lambda items: io.BytesIO(np.packbits(items > 0.5).tobytes()),
    "material": lambda items: reverie.Material([items]),
    "closure": lambda items: lambda: items,
    "partial": lambda items: functools.partial(np.add, items),
    "generator": in_a_generator,
    "attribute": lambda items: types.SimpleNamespace(items=items),
    "slot": Slotted,
    "deque": collections.deque,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_bit_costs_a_bit_in_any_container(form):
    found = costs(storing(FORMS[form]), **{"network.coding": [0.25, 0.75]})
    assert found.carried_bytes == found.undeclared_bytes == GROWING


@pytest.mark.torch
def test_tensors_are_sized():
    import torch

    assert costs(storing(torch.tensor)).carried_bytes == GROWING


@pytest.mark.parametrize(
    ("form", "size"),
    [
        (lambda items: items + np.float32(0.3), 4 * 128),
        (lambda items: (items + np.float32(0.3)).tolist(), 4 * 128),
        (lambda items: items.astype(float) + 0.3, 8 * 128),
        (lambda items: items * 30 + 1, 5 * 128 // 8),
        (lambda items: np.tile([0.375, 1, 0, 1], (100_000, 1)), 100_000 * 35 // 8),
        (lambda items: reverie.Material([items] * 3000).examples, 3000 * 2 * STEPS * 16 // 8),
    ],
)
def test_other_numbers_cost_what_holds_them(form, size):
    assert costs(storing(form)).carried_bytes[0] == pytest.approx(size, 1e-3)


def on_the_network(network, course):
    network.memory = []
    for lesson in course:
        lesson.drill(network)
        network.memory.append(lesson.sequences[0])


def remember(items):
    STORE.append(items)


def in_the_module(network, course):
    STORE.clear()
    for lesson in course:
        lesson.drill(network)
        remember(lesson.sequences[0])


def in_an_iterator(network, course):
    def gathering():
        memory = []
        while True:
            yield memory

    memories = gathering()
    for lesson, memory in zip(course, memories, strict=False):
        lesson.drill(network)
        memory.append(lesson.sequences[0])


def read_only_after_an_error(network, course):
    memory = []
    for lesson in course:
        lesson.drill(network)
        try:
            raise ValueError
        except ValueError:
            memory = [*memory, lesson.sequences[0]]


def as_lessons(network, course):
    lessons = []
    for lesson in course:
        lesson.drill(network)
        lessons.append(lesson)


@pytest.mark.parametrize(
    "teach", [on_the_network, in_the_module, in_an_iterator, read_only_after_an_error, as_lessons]
)
def test_memory_is_found_wherever_it_is(teach):
    assert costs(teach).carried_bytes == GROWING


def test_leftovers_and_constants_pass_nothing_on_but_a_copy_counts_at_the_peak():
    def teach(network, course):
        mask = course.rng.random(500)
        for lesson in course:
            twin, weights = network.copy(), network.parameters
            for epoch in lesson.epochs(network):
                network.learn(epoch, lesson.rate * mask[0])
                weights *= bool(twin.predict(lesson.material).size)

    found = costs(teach)
    assert (found.carried_bytes, found.peak_bytes) == ([0] * 3, [WEIGHTS] * 3)


def test_dream_replay_passes_nothing_on_and_holds_its_dreams_and_a_copy():
    found = costs("dream-replay", **{"training.epochs": 25})
    assert found.carried_bytes == [0] * 3
    assert WEIGHTS < found.peak_bytes[0] < found.peak_bytes[2]


def test_a_reservoir_keeps_its_budget_and_is_charged_its_bits():
    found = costs("reservoir", **{"strategy.budget": 2 * 8 * 16 * 4})
    assert (found.kept_bytes[-1], found.carried_bytes[-1], found.undeclared_bytes[-1]) == (1024, 2 * TASK, 0)


def in_a_file(network, course):
    with open(__file__, "rb") as file:
        files = []
        for lesson in course:
            lesson.drill(network)
            files.append(file)


def in_a_thread(network, course):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(storing(np.array), network, course).result()


def in_a_nameless_iterator(network, course):
    for lesson, _ in zip(course, itertools.repeat([]), strict=False):
        lesson.drill(network)


@pytest.mark.parametrize("teach", [in_a_file, in_a_thread, in_a_nameless_iterator])
def test_what_cannot_be_sized_is_unknown_and_fails_no_trial(teach):
    assert costs(teach).carried_bytes == [-1] * 3


def own_updates(network, course):
    for lesson in course:
        for epoch in lesson.epochs(network):
            network.parameters[:] -= lesson.rate * network.gradient(network.patterns(epoch))


def test_updates_by_hand_count_and_keep_to_the_cap():
    found = costs(own_updates, **{"training.epochs": 50, "training.max_updates": 4})
    assert (found.updates, found.examples) == ([4] * 3, [4 * STEPS] * 3)


@pytest.mark.parametrize("by_hand", [0, 1])
def test_a_gradient_is_an_update_only_if_it_is_applied(by_hand):
    def teach(network, course):
        for lesson in course:
            for epoch in lesson.epochs(network):
                network.parameters[:] -= by_hand * network.gradient(network.patterns(epoch)[:2])
                network.learn(epoch, lesson.rate)

    found = costs(teach)
    assert (found.updates[0], found.examples[0]) == (3 * (STEPS + by_hand), 3 * (STEPS + 2))


def test_reference_gradients_count_as_examples_and_not_as_updates():
    found = costs("a-gem", **{"strategy.refresh": 1})
    assert (found.updates[1], found.examples[1]) == (3 * STEPS, 3 * STEPS * (1 + STEPS))


def test_tables_say_unknown(tmp_path):
    def hebbian(network, course):
        for lesson in course:
            for _ in lesson.epochs(network):
                network.weights["hidden"] += 0.01

    run = reverie.run(experiment(hebbian, **{"measure.every": 0}), tmp_path / "run.h5", workers=1)
    old = Path(__file__).parents[1] / "data/format-1.h5"
    for archive, names in (
        (run.path, ["updates", "examples", "lowest"]),
        (old, ["carried-bytes", "peak-bytes"]),
    ):
        table = reverie.leaderboard(archive)
        assert {row[table.columns.index(name)].text for row in table.rows for name in names} == {"unknown"}


def test_the_lowest_retention_is_the_dip_within_a_phase(tmp_path):
    dipping = experiment(
        "interleaved", **{"training.epochs": 40, "training.shrink": 0.1, "metrics": ["goodness", "loss"]}
    )
    with reverie.open(reverie.run(dipping, tmp_path / "run.h5", workers=1)) as archive:
        (results,) = results_of(archive.stored)
        for metric, worst in (("goodness", min), ("loss", max)):
            curves = reverie.run_trial(dipping.condition(), 1)[f"networks/learner/curves/{metric}"]
            means = [*curves[1, :, 0], *curves[2, :, :2].mean(axis=1)]
            assert lowest_retention(results, metric)[1] == pytest.approx(worst(means))


@pytest.mark.slow
def test_the_figure_sets_each_reservoir_at_its_size(tmp_path):
    swept = experiment("reservoir", **{"sweep.strategy.budget": [1024, 512], "trials": 1})
    figure = reverie.plot(reverie.run(swept, tmp_path / "run.h5", workers=1), "memory")
    assert figure.axes[0].lines[0].get_xdata().tolist() == [TASK, 2 * TASK]


def test_joint_training_is_not_shown_as_keeping_nothing(tmp_path):
    conditions = {"serial": {}, "joint": {"training": {"schedule": [["A", "B", "C"]]}}}
    path = reverie.run(experiment("none", conditions=conditions, trials=1), tmp_path / "run.h5", workers=1)
    lines = {line.get_label(): line for line in reverie.plot(path, "memory").axes[0].lines}
    final = reverie.replay(path, "joint", 0).scores("accuracy")[-1].mean()
    np.testing.assert_allclose(lines["joint"].get_xydata(), [[0, final], [1, final]], rtol=1e-6)
    assert lines["serial"].get_xdata().tolist() == [0]
    kept = reverie.leaderboard(path).frame().set_index("strategy")["keeps examples"]
    assert kept.to_dict() == {"serial": "no", "joint": "all at once"}
