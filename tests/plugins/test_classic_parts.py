"""The generators, the metric and the strategies that the classic experiments are made of."""

import re

import numpy as np
import pytest

import reverie
from reverie.plugins.sequences.addition import Addition
from reverie.plugins.sequences.contexts import Contexts
from reverie.plugins.sequences.grammars import REBER, Grammars
from reverie.plugins.sequences.paired_associates import PairedAssociates
from reverie.plugins.strategies.consolidation import _imprint, _strongest

REBER_PATTERN = re.compile(r"(TS*X(XT*VP)*(S|XT*VV)|PT*V(PXT*V)*(V|PS))")
STRINGS = {"plugin": "grammars", "strings": 12, "held_out": 4, "illegal": 4}


def generate(generator, seed=0):
    return generator.generate(np.random.default_rng(seed))


def trial(tables, teach=None, **training):
    tables = tables | {"training": {"epochs": 3, "rate": 0.05} | training}
    plugins = [reverie.strategy("own")(type("Own", (), {"teach": teach}))] if teach else []
    tables |= {"strategy": {"plugin": "own"}} if teach else {}
    return reverie.run_trial(reverie.load(tables, plugins=plugins).condition())


def test_the_addition_facts_are_true():
    for digit, task in zip((1, 2, 9), generate(Addition(tables=(1, 2, 9))), strict=True):
        asked, told = (side.reshape(17, 2, 12) for side in (task.material.items, task.material.targets))
        assert (asked.sum(axis=2) == 3).all() and (asked.argmax(axis=2) == digit).any(axis=1).all()
        assert asked.argmax(axis=2).sum(axis=1).tolist() == (told.argmax(axis=2) @ [10, 1]).tolist()


@pytest.mark.parametrize(("cues", "different"), [("same", 8), ("new", 16)])
def test_lists_share_their_cues_or_none_and_no_response(cues, different):
    tasks = generate(PairedAssociates(size=4, context=1, cues=cues))
    whole = reverie.Material.join([task.material for task in tasks])
    assert len(np.unique(whole.items[:, :4], axis=0)) == different
    assert len(np.unique(whole.targets, axis=0)) == 16
    assert sorted(whole.items[:, 4].reshape(2, 8).mean(axis=1)) == [0, 1]


def test_each_context_asks_about_its_own_feature():
    for context, task in enumerate(generate(Contexts())):
        for material in task.materials:
            profile = material.items[:, :25].reshape(-1, 5, 5).sum(axis=2 - context)
            assert ((profile[:, 4] > profile[:, 0]) == material.compact_targets.indices).all()
            assert (material.items[:, 25:] == np.eye(2)[context]).all()


@pytest.mark.parametrize("seed", range(3))
def test_strings_are_legal_or_illegal_by_a_regular_expression(seed):
    legal, illegal = generate(Grammars(rules=(REBER,), illegal=200), seed)
    taught, unseen, foils = (
        {"".join(each.names[1:-1]) for each in material.compact_sequences}
        for material in (*legal.materials, illegal.material)
    )
    assert (len(taught), len(unseen - taught), len(foils)) == (60, 20, 200)
    assert all(map(REBER_PATTERN.fullmatch, taught | unseen)) and not any(map(REBER_PATTERN.fullmatch, foils))


@pytest.mark.parametrize(
    ("sequences", "words"),
    [
        ({"plugin": "grammars", "rules": ["0 T"]}, "is not like"),
        ({"plugin": "grammars", "rules": ["0 T 0"]}, "leads to 'end'"),
        ({"plugin": "grammars", "rules": ["0 T 1, 0 P end"]}, "leaves the state '1'"),
        ({"plugin": "grammars", "rules": ["0 T end"]}, "only 1 of 80"),
        ({"plugin": "addition", "tables": [1, 1]}, "different digits"),
        ({"plugin": "paired-associates", "size": 3}, "too small"),
    ],
)
def test_impossible_material_is_refused(tiny, sequences, words):
    with pytest.raises(reverie.ReverieError, match=words):
        reverie.load(tiny | {"sequences": sequences})


def test_illegal_strings_are_never_taught(tiny):
    tables = tiny | {"sequences": STRINGS}
    for training, schedule in ({}, ("A", "B")), ({"schedule": "shuffled", "patience": 2}, ("1st", "2nd")):
        condition = reverie.load(tables | {"training": training}).condition()
        assert (condition.schedule, condition.tasks) == (schedule, (*schedule, "A-illegal", "B-illegal"))
    with pytest.raises(reverie.ReverieError, match="only tested"):
        trial(tables, schedule=["A", "A-illegal"])


def test_a_string_is_accepted_if_its_least_likely_symbol_is(tiny):
    least = []

    def teach(self, network, course):
        for lesson in course:
            lesson.drill(network)
            chances = (network.predict(lesson.material) * lesson.material.targets).sum(axis=1)
            least.extend(chances[span].min() for span in lesson.material.spans)

    tiny |= {"sequences": STRINGS, "network": {"plugin": "gru", "hidden": 8}}
    tiny["metrics"] = [{"name": "accepted", "plugin": "accepted", "threshold": 0.15}]
    score = trial(tiny, teach, schedule=["A"], epochs=12).scores("accepted")[-1, 0]
    assert 0 < score < 1 and score == pytest.approx(np.mean(np.array(least) >= 0.15))


@pytest.mark.parametrize("network", ["rsrn", "gru"])
def test_the_dual_networks_sleep_is_scored_and_changes_no_number(tiny, network):
    tiny["network"]["plugin"], dual = network, {"plugin": "dnet", "transfer": 300, "scored": "storage"}
    at_once, asleep = (trial(tiny | {"strategy": dual | {"sleep_epochs": count}}) for count in (0, 7))
    for path in ("phases/updates", "networks/storage/weights/output"):
        np.testing.assert_array_equal(at_once[path], asleep[path])
    curve = asleep["networks/storage/sleep/goodness"][0, :8, 0]
    assert len(set(curve)) == 8 and curve[-1] == asleep.scores("goodness")[1, 0]


def test_a_hippocampus_answers_at_once_and_teaches_only_while_it_is_there(tiny):
    tiny["strategy"] = {"plugin": "consolidation", "sleep_epochs": 150, "decay": 0}
    tiny["sequences"]["size"] = 30
    options = {"epochs": 1, "rate": 1e-6, "rehearsal_rate": 0.1}
    intact = trial(tiny, **options)
    assert intact["networks/system/curves/accuracy"][0, 1, 0] > 0.9
    assert intact["networks/learner/curves/accuracy"][0, 1, 0] < 0.7
    assert intact["networks/learner/ends/accuracy"][-1].min() > 0.95
    cut = trial(tiny, lesions={"cut": {"part": "hippocampus", "phase": 1, "epoch": 1, "share": 1}}, **options)
    assert cut["networks/learner/updates"][0] == 4
    np.testing.assert_array_equal(cut.scores("accuracy")[1], cut["networks/learner/ends/accuracy"][1])
    with pytest.raises(reverie.ReverieError, match="no weights of its own"):
        trial(tiny, lesions={"cut": {"part": "system", "share": 1}})


def test_the_hippocampus_tells_repeated_items_apart(tiny):
    tiny |= {"strategy": {"plugin": "consolidation", "sleep_epochs": 0}}
    tiny["sequences"] |= {"size": 60, "length": 8, "repeat": [3, 6]}
    record = trial(tiny, epochs=1)
    assert record["networks/hippocampus/ends/accuracy"][1, 0] == 1
    assert record["networks/hippocampus/ends/goodness"][1, 0] > 0.8  # It also runs free, if less sharply.


def test_a_stored_system_gives_its_learner_and_is_not_rescored(tiny, tmp_path):
    experiment = reverie.load(tiny | {"strategy": {"plugin": "consolidation"}})
    record = reverie.run_trial(experiment.condition())
    with reverie.open(reverie.save(experiment, {"default": [record]}, tmp_path / "run.h5")) as archive:
        assert (archive.network().weights["output"] == record["networks/learner/weights/output"][-1]).all()
        with pytest.raises(reverie.ReverieError, match="system of several parts"):
            archive.rescore("loss")


@pytest.mark.parametrize("strategy", ["none", "ewc", "si"])
@pytest.mark.parametrize("network", ["srn", "gru"])
def test_removed_units_outlast_penalties_shrinking_and_noise(tiny, network, strategy):
    tiny |= {"metrics": ["hidden-states"], "strategy": {"plugin": strategy}}
    tiny["network"]["plugin"], tiny["sequences"]["tasks"] = network, 3
    lesions = {"cut": {"part": "units", "phase": 2, "epoch": 1, "share": 1 / 3}, "shake": {"noise": 0.1}}
    states = trial(tiny, epochs=10, shrink=0.05, lesions=lesions)[
        "networks/learner/ends_by_position/hidden-states"
    ]
    assert (np.abs(states).max(axis=1) < 1e-9).sum(axis=1).tolist() == [0, 0, 3, 3]


def test_a_grus_removed_units_take_no_step_even_when_restored(tiny):
    def teach(self, network, course):
        for lesson in course:
            lesson.drill(network)
            network.remove_units(np.array([1, 4]))
            (twin := course.new_network()).restore(network.state())
            for each in network, twin:
                each.learn_adjusted(lesson.material, 0.1, gradient=lambda slope: np.add(slope, 1, out=slope))
                assert np.flatnonzero(~each.hidden_states(lesson.material).any(axis=0)).tolist() == [1, 4]

    trial(tiny | {"network": {"plugin": "gru", "hidden": 6}}, teach)


@pytest.mark.parametrize("active", [1, 7, 40])
def test_the_cells_that_are_driven_most_wake_and_take_the_target(active):
    rng = np.random.default_rng(active)
    drives, woken = rng.standard_normal((30, 40), np.float32), np.empty((30, active), np.int32)
    _strongest(drives, woken)
    np.testing.assert_array_equal(woken, np.argsort(-drives)[:, :active])
    targets = rng.choice(np.float32([0, 1, np.nan]), (30, 5))
    traces, expected = np.zeros((40, 5), np.float32), np.zeros((40, 5))
    _imprint(traces, woken, targets, 0.5)
    for cells, target in zip(woken, targets, strict=True):
        expected[cells] += 0.5 * np.nan_to_num(2 * target - 1 - expected[cells].mean(axis=0))
    np.testing.assert_allclose(traces, expected, atol=1e-5)
