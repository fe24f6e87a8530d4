"""Comparisons set like against like, and tables count the trials that have a value."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest
from conftest import TINY
from scipy import stats
from test_analysis import make

import reverie
from reverie.core.analysis import inference
from reverie.core.analysis.inference import trials_needed
from reverie.core.analysis.measures import mean_of_known, terms_of
from reverie.core.analysis.statistics import difference


@reverie.sequences("three")
class Three:
    """Three tasks, of which the first two hold a sequence out."""

    def generate(self, rng):
        items = rng.integers(0, 2, (3, 2, 4, 10))
        return [
            reverie.Task(name, [a], [b] * (name != "C")) for name, (a, b) in zip("ABC", items, strict=True)
        ]


@reverie.metric("patchy")
class Patchy(reverie.Metric):
    """Undefined on each task in about half of the trials."""

    per = "task"

    def measure(self, probe):
        return np.where(probe.targets[0, :3], np.nan, probe.outputs.mean())


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    tables = TINY | {"trials": 6, "sequences": {"plugin": "three"}, "metrics": ["accuracy", "patchy"]}
    tables["metrics"].append("weight-change")
    tables |= {"strategy": {"plugin": "none"}, "training": {"epochs": 4, "rate": 0.2}}
    tables["conditions"] = {
        "abc": {},
        "faster": {"training": {"rate": 0.4}},
        "cba": {"training": {"schedule": ["C", "B", "A"]}},
        "a": {"training": {"schedule": ["A"]}},
        "cut": {"training": {"epochs": [4, 4, 0]}},
        "strict": {"metrics": [{"plugin": "accuracy", "tolerance": 0.2}]},
    }
    path, records = make(tmp_path_factory.mktemp("orders") / "o.h5", tables, plugins=[Three, Patchy])

    def ends(label, variable="ends/accuracy"):
        return np.array([each[f"networks/learner/{variable}"] for each in records[label]], float)

    return path, ends


def test_other_orders_are_compared_on_the_tasks_that_count_in_both(orders):
    path, ends = orders
    tables = reverie.compare(path, condition=["abc", "cba"])
    gaps = (ends("abc") - ends("cba"))[:, -1].mean(axis=0)
    assert [table.title.split()[0] for table in tables] == ["Average", "Retention"]
    assert tables.frame().difference.tolist() == pytest.approx([gaps.mean(), gaps[1]])
    assert tables[1].frame().tasks.tolist() == ["B"]
    assert "schedules differ" in str(tables)
    assert "schedules differ" not in str(reverie.compare(path, condition="faster", baseline="abc"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"condition": ["abc", "a"], "measure": "newest"}, "no task has such a value on both sides"),
        ({"condition": ["abc", "strict"]}, "the parameters of accuracy differ"),
        ({"metric": "weight-change", "held_out": True}, "one value per network, has no held-out scores"),
        ({"between": (1, 2), "measure": "retention"}, "choose tasks with `task`"),
        ({"between": (2, 2)}, "two different phases"),
        ({"phase": 4}, "no phase 4"),
    ],
)
def test_unlike_things_are_refused(orders, options, message):
    with pytest.raises(reverie.ReverieError, match=message):
        reverie.compare(orders[0], **options)


def test_a_task_without_epochs_is_not_taught(orders):
    path, ends = orders
    with reverie.open(path) as archive:
        found, final = archive.measures(condition="cut"), ends("cut")[:, -1]
    np.testing.assert_allclose(found[["retention", "newest"]], final[:, :2])
    np.testing.assert_allclose(found.average, final[:, :2].mean(axis=1))
    assert "Never taught: C in cut." in str(reverie.show(path, condition="cut"))


def test_measures_follow_each_trials_own_lessons():
    scores = [[0.5, 0.4, 0.3], [0.8, 0.6, 0.2], [0.6, 0.7, 0.9]]
    together, with_a_rest = [[1, 1, 0], [0, 0, 1]], [[0, 1, 0], [0, 0, 0]]
    terms = terms_of([scores] * 2, np.array([together, with_a_rest], bool))
    np.testing.assert_allclose(mean_of_known(terms["forgetting"]), [(0.2 - 0.1) / 2, np.nan])
    np.testing.assert_allclose(mean_of_known(terms["newest"]), [0.9, 0.7])


def test_only_trials_with_a_value_are_counted(orders):
    path, ends = orders
    known = ~np.isnan(ends("abc", "ends/patchy")[:, -1])
    counts = known.sum(axis=0)
    assert counts.min() < counts.max() < 6
    table = reverie.show(path, "patchy", "abc", "final")
    assert table.frame().loc[0, ["trials", "undefined"]].tolist() == [counts.max(), 6 - counts.max()]
    assert f"(n={counts.min()})" in str(table)
    compared = reverie.compare(path, metric="patchy", condition=["abc", "faster"], task=list("ABC"))
    assert compared.frame().trials.tolist() == counts.tolist()
    footnote = reverie.plot(path, "matrix", metric="patchy", condition="abc").footnote
    assert f"Means of {counts.min()} to {counts.max()} trials" in footnote


def test_by_phase_and_between_phases(orders):
    path, ends = orders
    pair, (one, other) = ["abc", "faster"], (ends("abc"), ends("faster"))
    at_two = reverie.compare(path, condition=pair, phase=2).frame()
    assert at_two.difference.tolist() == pytest.approx((one - other)[:, 2, :2].mean(axis=0))
    change = reverie.compare(path, condition=pair, between=(1, 3)).frame()
    steps = [each[:, 3, 0] - each[:, 1, 0] for each in (one, other)]
    highs = [stats.ttest_1samp(each, 0).confidence_interval().high for each in (*steps, steps[0] - steps[1])]
    assert change["difference high"].tolist() == pytest.approx(highs)


def test_every_metric_that_is_named_is_compared(orders, cli):
    options = "--condition abc --condition faster --metric accuracy --metric patchy --measure average"
    printed = cli("compare", orders[0], *options.split(), "--test", "rank", "--interval", "bootstrap").stdout
    assert "Average in accuracy" in printed
    assert "Average in patchy" in printed
    assert "several" in cli("compare", orders[0], "--baseline", "a", "--baseline", "abc", status=2).stderr


def test_every_command_takes_held_out(orders):
    path, ends = orders
    held = ends("abc", "ends_held_out/accuracy")[:, -1, :2]
    shown = reverie.show(path, "accuracy", "abc", tables="final", held_out=True)
    assert shown.frame().loc[0, ["A", "B"]].tolist() == pytest.approx(held.mean(axis=0))
    for by in ("task", "position"):
        reverie.export(
            path, text := io.StringIO(), metric="accuracy", condition="abc", final=True, held_out=True, by=by
        )
        assert pd.read_csv(io.StringIO(text.getvalue())).value.mean() == pytest.approx(held.mean())
    bars = reverie.plot(path, "tasks", condition="abc", held_out=True).axes[0].containers[0]
    assert [bar.get_height() for bar in bars][:2] == pytest.approx(held.mean(axis=0))
    with reverie.open(path) as archive:
        steps = archive.scores("accuracy", "abc", "position", held_out=True).isel(stage=-1)
        assert float(steps.mean()) == pytest.approx(held.mean())


def test_a_file_is_what_its_name_says(orders, cli, tmp_path):
    cli("export", orders[0], "--final", "-o", "x.tsv")
    assert (tmp_path / "x.tsv").read_text("utf-8").startswith("condition\ttrial\t")
    for line in (
        "export -o x.xlsx",
        "export -o x.md --format csv",
        "export -o x.csv --final --ends",
        "report -o x.pdf",
        "plot -o y.png --format svg",
        "plot -o y.png --metric accuracy --metric patchy",
        "plot weights -o y.png --metric accuracy",
        "plot curves -o y.png --trial 0",
    ):
        command, *options = line.split()
        cli(command, orders[0], *options, status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["x.tsv"]


def test_hedges_g_by_hand():
    # Three pairs: means 4 and 2, variances 1 and 3. The correction counts six values, as pingouin's does.
    assert difference([3, 4, 5], [1, 1, 4], True).effect == pytest.approx(2 / np.sqrt(2) * 0.8)
    pooled = np.sqrt((2 * 1 + 1 * 8) / 3)
    assert difference([3, 4, 5], [0, 4], False).effect == pytest.approx(2 / pooled * (1 - 3 / 11))


def test_permutation_and_rank_tests_against_counting():
    steps = np.array([0.3, -0.1, 0.5, 0.2, 0.9, 0.4, -0.25])
    signs = np.array(list(itertools.product([1, -1], repeat=7)))
    for test, sizes in (("permutation", steps), ("rank", np.sign(steps) * stats.rankdata(abs(steps)))):
        share = np.mean(abs(signs @ sizes) >= abs(sizes.sum()) - 1e-9)
        assert inference.p_value(test, steps + 1, np.ones(7), True) == pytest.approx(share)
    for test in ("permutation", "rank"):  # Of the 35 ways to choose three, two are this extreme.
        assert inference.p_value(test, np.arange(3.0), np.arange(4.0) + 5, False) == pytest.approx(2 / 35)


def test_a_bootstrap_of_many_normal_values_is_near_the_t_interval():
    one, other = np.random.default_rng(0).normal(0, 1, (2, 60))
    found, usual = inference.bootstrap(one, other, True), difference(one, other, True).interval
    assert [found.low, found.high] == pytest.approx([usual.low, usual.high], abs=0.03)
    assert np.isnan(inference.bootstrap(one[:4], other[:4], True).low)


def test_the_trials_needed_are_those_of_power_tables():
    # Cohen's d of 0.5 at 80% power: 34 pairs, or 64 in each of two groups.
    spread = np.array([-1.0, 0, 1])
    assert inference.trials_needed(spread + 0.5, np.zeros(3), True, 0.05) == 34
    assert inference.trials_needed(spread + 0.5, spread, False, 0.05) == 64


def test_a_stored_networks_tasks_can_be_forgotten(tiny, tmp_path):
    tiny |= {"trials": 1, "strategy": {"plugin": "none"}, "training": {"epochs": 9, "rate": 0.2}}
    path, _ = make(tmp_path / "whole.h5", tiny)
    with reverie.open(path) as archive:
        tiny["training"] |= {"start": archive.start(stage=1), "schedule": ["B"]}
    path, records = make(tmp_path / "rest.h5", tiny)
    before, after = records["default"][0].scores("accuracy")[:, 0]
    with reverie.open(path) as archive:
        found = archive.measures().iloc[0]
    assert [found.retention, found.forgetting] == pytest.approx([after, before - after])
    assert np.isnan(found["forward-transfer"])
    assert "Never taught" not in str(reverie.show(path))


def test_shuffled_and_joint_schedules_meet_a_fixed_one_on_the_average(tiny, tmp_path):
    tiny |= {"strategy": {"plugin": "none"}, "training": {"epochs": 3}}
    schedules = {"fixed": ["A", "B"], "shuffled": "shuffled", "joint": [["A", "B"]]}
    tiny["conditions"] = {name: {"training": {"schedule": each}} for name, each in schedules.items()}
    path, records = make(tmp_path / "s.h5", tiny)
    means = [np.mean([each.scores("accuracy")[-1] for each in records[name]]) for name in schedules]
    found = reverie.compare(path, baseline="fixed", measure="average").frame()
    assert found.difference.tolist() == pytest.approx([means[1] - means[0], means[2] - means[0]], abs=1e-6)


def test_a_figure_sets_other_orders_side_by_side_on_all_their_tasks(orders):
    path, ends = orders
    [axes] = reverie.plot(path, "ranking", condition=["abc", "cba"]).axes
    means = sorted(ends(label)[:, -1].mean() for label in ("abc", "cba"))
    assert sorted(axes.lines[0].get_xdata()) == pytest.approx(means)


@pytest.mark.parametrize(("other", "doubted"), [("cba", False), ("a", True)])
def test_averages_are_doubted_only_if_other_tasks_were_taught(orders, other, doubted):
    footnote = reverie.plot(orders[0], "memory", condition=["abc", other]).footnote
    assert ("need not be over the same tasks" in footnote) == doubted


def test_a_constant_difference_needs_the_fewest_trials_that_its_test_can_decide():
    # Six pairs have 64 arrangements, of which two are as extreme; four against four have 70.
    assert trials_needed(np.ones(3), np.zeros(3), True, 0.05, "rank") == 6
    assert trials_needed(np.ones(2), np.zeros(2), False, 0.05, "permutation") == 4
