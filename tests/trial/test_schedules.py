"""Phases of several tasks, drawn orders, patience, sleep, lesions and rates that follow a phase."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reverie
from reverie import toolkit
from reverie.core.spec.description import scored_epoch, scorings
from reverie.core.spec.tables import parse_settings
from reverie.core.trial.mixing import mixed_epochs


def trial(tables, number=0, teach=None, **training):
    tables = tables | {"training": {"epochs": 4, "rate": 0.1} | training}
    plugins = [reverie.strategy("own")(type("Own", (), {"teach": teach}))] if teach else []
    tables |= {"strategy": {"plugin": "own"}} if teach else {}
    return reverie.run_trial(reverie.load(tables, plugins=plugins).condition(), number)


def last(record, layer="hidden", stage=-1):
    return record[f"networks/learner/weights/{layer}"][stage]


@pytest.fixture
def three(tiny):
    return tiny | {"sequences": tiny["sequences"] | {"tasks": 3}, "strategy": {"plugin": "none"}}


def test_tasks_taught_together_are_one_task_of_all_their_sequences(three):
    joint = trial(three, schedule=[["A", "B", "C"]])
    merged = trial(three | {"sequences": three["sequences"] | {"tasks": 1, "sequences": 3}})
    np.testing.assert_array_equal(last(joint), last(merged))


def test_proportions_set_each_tasks_part_of_the_epochs(three):
    seen = []

    def teach(self, network, course):
        for lesson in course:
            seen.append(Counter(step // 4 for epoch in lesson.epochs(network) for step in epoch.indices))

    trial(three, teach=teach, epochs=10, schedule=[{"A": 1, "B": 0}, {"A": 7, "B": 3}, ["A", "B"]])
    assert seen == [{0: 40}, {0: 28, 1: 12}, {0: 40, 1: 40}]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 50)), min_size=1, max_size=5), st.integers(1, 20))
def test_mixed_epochs_keep_their_proportions_and_go_round_evenly(tasks, length):
    sizes, weights = zip(*tasks, strict=True)
    shares = np.divide(weights, sum(weights))
    epochs = list(itertools.islice(mixed_epochs(sizes, shares, length, np.random.default_rng(0)), 12))
    assert {len(epoch) for epoch in epochs} == {length}
    counts = np.split(np.bincount(np.concatenate(epochs), minlength=sum(sizes)), np.cumsum(sizes)[:-1])
    assert max(np.ptp(each) for each in counts) <= 1
    assert np.abs([each.sum() for each in counts] - 12 * length * shares).max() < 1.5


def test_a_store_takes_each_task_once_and_never_replays_a_present_one(three):
    tables = three | {"strategy": {"plugin": "interleaved"}}
    record = trial(tables, epochs=1, schedule=[["A", "B"], ["B", "C"], "A"])
    assert record["phases/examples"].tolist() == [8, 8 + 4, 4 + 8]
    record = trial(three | {"strategy": {"plugin": "reservoir"}}, schedule=[["A", "B"], ["B", "C"]])
    assert record["phases/kept_bytes"].tolist() == [2 * 5 * 12 * 4, 3 * 5 * 12 * 4]


def test_a_drawn_order_is_paired_and_pooled_by_position(three):
    orders = set()
    for number in range(8):
        drawn = trial(three, number, schedule="shuffled")
        order = [name.decode() for name in drawn["sequences/task_name"]]
        other = trial(three | {"strategy": {"plugin": "self-enforce"}}, number, schedule="shuffled")
        assert other["sequences/task_name"].tolist() == drawn["sequences/task_name"].tolist()
        by_name = trial(three, number, schedule=order).scores("accuracy")
        np.testing.assert_array_equal(drawn.scores("accuracy"), by_name[:, ["ABC".index(n) for n in order]])
        orders.add(tuple(order))
    assert len(orders) > 2


def test_a_task_may_be_only_tested(three):
    condition = reverie.load(three | {"training": {"schedule": "shuffled", "only_tested": ["B"]}}).condition()
    assert (condition.tasks, condition.schedule) == (("1st", "2nd", "B"), ("1st", "2nd"))
    assert trial(three, only_tested=["C"])["phases/epochs"].tolist() == [4, 4]


@pytest.mark.parametrize(
    ("training", "words"),
    [
        ({"schedule": [["A", "A"]]}, "different tasks"),
        ({"schedule": [[]]}, "one or more"),
        ({"schedule": [{"A": 0}]}, "one or more"),
        ({"schedule": [{"A": 2, "B": -1}]}, "negative"),
        ({"schedule": [{"A": 1, "D": 0}]}, "unknown task"),
        ({"schedule": ["A"], "only_tested": ["A"]}, "both"),
        ({"patience": 3}, "one sequence"),
        ({"batch": 4}, "no effect on 'rsrn'"),
        ({"schedule": ["A"], "shrink": 0.5}, "only one"),
        ({"lesions": {"cut": {"phase": 4, "share": 1}}}, "only 3"),
        ({"lesions": {"cut": {"part": "hidden"}}}, "share, noise or both"),
        ({"lesions": {"cut": {"part": "hiden", "share": 1}}}, "Did you mean 'hidden'"),
    ],
)
def test_impossible_designs_are_refused(three, training, words):
    with pytest.raises(reverie.ReverieError, match=words):
        trial(three, **training)


def test_a_shell_may_strip_the_quotes_from_a_nested_schedule():
    parsed = parse_settings(["s=[[A,B c], C, {A=1,B=3}]"])
    assert parsed == {"s": [["A", "B c"], "C", {"A": 1, "B": 3}]}


def test_patience_stops_on_the_validation_split_which_is_neither_taught_nor_scored(three):
    three["sequences"] |= {"sequences": 10, "tasks": 1}
    losses = []

    def teach(self, network, course):
        for lesson in course:
            taught = {sequence.tobytes() for sequence in lesson.sequences}
            aside = reverie.Material([each for each in everything if each.tobytes() not in taught])
            assert len(aside.lengths) == 2
            for epoch in lesson.epochs(network):
                network.learn(epoch, lesson.rate)
                losses.append(np.square(network.predict(aside) - network.coding.encode(aside.targets)).mean())

    everything = trial(three)["sequences/items"].reshape(10, 5, 12)
    record = trial(three, teach=teach, epochs=500, patience=5)
    assert record["phases/stop"].tolist() == [b"patience"] and len(record["sequences/position"]) == 8 * 4
    assert record["phases/epochs"] == len(losses) == np.argmin(losses) + 1 + 5


def sleeper(self, network, course):
    for lesson in course:
        lesson.drill(network)
        for number in lesson.sleep(6):
            network.learn(lesson.material, lesson.rehearsal_rate)
            lesson.log("night", number)


def test_sleep_is_scored_apart_and_counts_toward_the_budget(three):
    record = trial(three, teach=sleeper, max_updates=[100, 100, 28])
    assert record["phases/epochs"].tolist() == [4] * 3 and record["phases/sleep_epochs"].tolist() == [6, 6, 3]
    assert record["phases/updates"].tolist() == [40, 40, 28]
    awake, asleep = (record[f"networks/learner/{group}/goodness"] for group in ("curves", "sleep"))
    np.testing.assert_array_equal(asleep[:, 0], awake[:, 4])
    np.testing.assert_array_equal(asleep[[0, 1, 2], [6, 6, 3]], record.scores("goodness")[1:])
    assert record["logs/night asleep"][0, 1:].tolist() == [1, 2, 3, 4, 5, 6]
    with pytest.raises(reverie.ReverieError, match="leaves none for sleep"):
        trial(three, teach=sleeper, max_updates=16)


def test_a_second_waking_loop_is_refused(three):
    def teach(self, network, course):
        for lesson in course:
            lesson.drill(network)
            lesson.drill(network)

    with pytest.raises(reverie.ReverieError, match=r"use lesson\.sleep"):
        trial(three, teach=teach)


def test_a_lesion_takes_its_share_of_its_part_at_its_moment(three):
    intact = trial(three)
    light, heavy = (
        trial(three, lesions={"cut": {"part": "output", "share": share}}) for share in (0.25, 0.5)
    )
    assert [(last(each, "output") == 0).mean() for each in (light, heavy)] == [0.25, 0.5]
    assert (last(heavy, "output")[last(light, "output") == 0] == 0).all()
    np.testing.assert_array_equal(last(heavy), last(intact))
    noisy = trial(three, lesions={"shake": {"phase": 2, "epoch": 3, "noise": 0.5}})
    before, after = (each["networks/learner/curves/goodness"][1] for each in (intact, noisy))
    assert (before[:4] == after[:4]).all() and (before[4] != after[4]).all()
    late = trial(three, lesions={"shake": {"epoch": 99, "noise": 0.5}})
    assert np.std(last(late) - last(intact)) == pytest.approx(0.5, rel=0.15)


def test_removed_units_stay_silent(three):
    lesions = {"cut": {"part": "units", "phase": 1, "epoch": 0, "share": 1 / 3}}
    states = trial(three | {"metrics": ["hidden-states"]}, epochs=200, lesions=lesions)
    assert (states["networks/learner/ends_by_position/hidden-states"][-1].max(axis=0) < 1e-9).sum() == 3


def test_a_system_is_scored_as_one_and_can_lose_a_part(three):
    def teach(self, network, course):
        fast = course.new_network()
        course.keep("fast", fast)
        course.keep("both", system := toolkit.System({"slow": network, "fast": fast}))
        course.score(system)
        for lesson in course:
            for epoch in lesson.epochs(network):
                fast.learn(epoch, lesson.rate)

    options = {"teach": teach, "schedule": ["A"], "epochs": 300}
    whole, cut = (
        trial(three, **options),
        trial(three, lesions={"cut": {"part": "fast", "share": 1}}, **options),
    )
    assert whole.scores("accuracy")[-1, 0] == whole["networks/fast/ends/accuracy"][-1, 0] == 1
    assert cut.scores("accuracy")[-1, 0] == cut["networks/learner/ends/accuracy"][-1, 0] < 0.8


def test_rates_and_shrinking_are_open_to_every_strategy(three):
    rates, sizes = [], []

    def teach(self, network, course):
        for lesson in course:
            for _ in lesson.epochs(network):
                rates.append((lesson.rate, lesson.rehearsal_rate))
            sizes.append(np.abs(network.weights["hidden"]).sum())
            assert lesson.rate == 0.1

    trial(three, teach=teach, epochs=8, warm_up=0.25, fade=0.5, shrink=0.5, rehearsal_rate=0.2)
    shares = [0.5, 1, 1, 1, 1, 0.75, 0.5, 0.25]
    np.testing.assert_allclose(rates, np.outer(shares * 3, [0.1, 0.2]))
    np.testing.assert_allclose(np.divide(sizes, sizes[0]), [1, 0.5, 0.25])


@pytest.mark.parametrize(("given", "rehearsal"), [(None, [0.1, 0.025, 0.1 / 9]), (0.2, [0.2] * 3)])
def test_slowing_divides_the_rate_by_a_power_of_the_phase(three, given, rehearsal):
    rates = []

    def teach(self, network, course):
        rates.extend((lesson.rate, lesson.rehearsal_rate) for lesson in course)

    trial(three, teach=teach, slowing=2, rehearsal_rate=given)
    np.testing.assert_allclose(np.transpose(rates), [[0.1, 0.025, 0.1 / 9], rehearsal])


def test_a_generous_cap_does_not_thin_the_epochs_that_are_run(three):
    tight, generous = (trial(three, epochs=cap, criterion=0.3) for cap in (2000, 10_000_000))
    np.testing.assert_array_equal(*(each["networks/learner/curves/accuracy"] for each in (tight, generous)))


@pytest.mark.parametrize(("every", "doubling"), [(1, 0), (3, 0), (1, 2), (2, 3)])
def test_scores_lie_at_the_epochs_of_their_axis(three, every, doubling):
    dense = trial(three, epochs=40)["networks/learner/curves/goodness"]
    sparse = trial(three | {"measure": {"every": every, "doubling": doubling}}, epochs=40)
    epochs = [scored_epoch(place, every, doubling) for place in range(scorings(40, every, doubling))]
    np.testing.assert_array_equal(sparse["networks/learner/curves/goodness"], dense[:, epochs])


def sharing_words(tables, **tasks):
    words = reverie.DataFile.of_arrays({name: list(map(list, text.split())) for name, text in tasks.items()})
    return tables | {"sequences": {"plugin": "file", "path": words}, "measure": {"validation": True}}


def words_by_side(record):
    """The taught and the scored words of three letters."""
    words, aside = record["sequences/item_indices"].reshape(-1, 3), record["sequences/held_out"][::2] > 0
    return set(map(tuple, words[~aside])), set(map(tuple, words[aside]))


ANIMALS = {"A": "cat hen pig cow ant bee", "B": "ant bee cat hen elk owl", "C": "owl cat pig bee ewe fox"}


def test_what_one_task_sets_aside_for_validation_no_other_teaches(three):
    for number in range(10):
        taught, aside = words_by_side(trial(sharing_words(three, **ANIMALS), number, validation=0.34))
        assert 2 <= len(aside) <= 6 and len(taught | aside) == 10 and not taught & aside


@pytest.mark.parametrize("seed", range(3))
def test_a_stored_network_keeps_its_split_and_is_not_validated_on_what_it_learned(three, tmp_path, seed):
    tables = three | {"seed": seed, "trials": 1, "training": {"epochs": 1, "validation": 0.34}}
    first = sharing_words(tables, A=ANIMALS["A"], B=ANIMALS["B"] + " fox")
    with reverie.open(reverie.run(first, tmp_path / "first.h5", workers=1)) as archive:
        start = archive.start()
    learned, _ = words_by_side(trial(first, validation=0.34))
    later = sharing_words(tables, **ANIMALS | {"B": ANIMALS["B"] + " fox"})
    taught, aside = words_by_side(trial(later, validation=0.34, start=start, schedule=["C"]))
    assert learned <= taught and not taught & aside
    unsplit = first | {"measure": {}, "training": {"epochs": 1}}
    with reverie.open(reverie.run(unsplit, tmp_path / "all.h5", workers=1)) as archive:
        start = archive.start()
    with pytest.raises(reverie.ReverieError, match=r"training\.start has learned them"):
        trial(first, start=start, schedule=["B"])


def test_no_copy_of_a_validation_sequence_is_taught(three):
    tables = sharing_words(three, A="cat hen pig cow " * 5)
    for number in range(3):
        record = trial(tables, number, epochs=1)
        taught, aside = np.split(record["sequences/item_indices"].reshape(20, 3), [15])
        assert record["sequences/held_out"].sum() == 5 * 2
        assert not set(map(tuple, taught)) & set(map(tuple, aside))
