"""`reverie tune`: what it finds, what it may see, and how it resumes."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

import reverie
from reverie.core.apps.tune.space import spaces_of
from reverie.core.archive.reading import ArchiveFile
from reverie.core.contracts.streams import stream
from reverie.core.spec.tuning import Tuning

PLUGINS = '''
import numpy as np
import reverie

@reverie.strategy("dial")
class Dial:
    """Sets a weight to its parameter, and fails if that is very high."""

    value: float = reverie.parameter(0.1, "The weight.", search=(0, 1))
    passes: int = reverie.parameter(1, "Passes over the task.")

    def teach(self, network, course):
        for lesson in course:
            for _ in range(self.passes):
                network.learn(lesson.material, 0.01)
            network.weights["hidden"][0, 0] = self.value if self.value < 5 else np.inf

@reverie.metric("miss")
class Miss:
    """The distance of that weight from 0.7."""

    per, higher_is_better = "task", False

    def measure(self, probe):
        return [abs(probe.network.weights["hidden"][0, 0] - 0.7)] * len(probe.tasks)
'''
DIAL = """
extends = "tiny.toml"
metrics = ["miss"]
strategy.plugin = "dial"

[tune]
trials = 1
confirm = 0
together = 4
search.training = { rate = [], slowing = [], warm_up = [], fade = [], shrink = [] }
"""


@pytest.fixture
def dial(write):
    write("dial.py", PLUGINS)
    write("dial.toml", DIAL)

    def tune(output="tuned.toml", overrides=None, **options):
        return reverie.tune(
            "dial.toml", output, plugins=["dial.py"], overrides=overrides, **{"workers": 1} | options
        )

    return tune


@pytest.mark.slow
def test_it_starts_from_the_file_nears_the_best_and_writes_a_file_that_runs(dial):
    tuned = dial(candidates=16)
    scores, value = [row[2] for row in tuned.candidates.rows], tuned.best["default"]["strategy.value"]
    assert len(scores) == 16 and scores[0] == pytest.approx(0.6)
    assert min(scores) == pytest.approx(abs(value - 0.7), abs=1e-6) and min(scores) < 0.15
    experiment = reverie.load(tuned, plugins=["dial.py"])
    assert (experiment.trials, experiment.condition().seed) == (3, 0)
    assert reverie.run_trial(experiment.condition()).scores("miss")[-1, 0] == pytest.approx(min(scores))


def test_a_resumed_search_ends_as_an_unbroken_one_and_repeats_no_trial(dial):
    def interrupt(done, _):
        if done > 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dial(candidates=7, progress=interrupt)
    written = {path: path.stat().st_mtime_ns for path in Path("tuned.candidates").glob("*.h5")}
    resumed, unbroken = dial(candidates=7), dial("other.toml", candidates=7, workers=2)
    assert resumed.candidates.rows == unbroken.candidates.rows
    assert resumed.path.read_text() == unbroken.path.read_text()
    assert written and written == {path: path.stat().st_mtime_ns for path in written}


@pytest.mark.slow
def test_a_winner_that_was_lucky_gives_way_to_the_first_candidate(dial, write):
    lucky = stream(1000, 0, "strategy").random()
    write(
        "dial.py",
        PLUGINS.replace("self.value < 5", f"self.value < 0.5 or draw == {lucky}").replace(
            "        for lesson", "        draw = course.rng.random()\n        for lesson"
        ),
    )
    for confirm, value in ((0, 0.7), (2, 0.1)):
        tuned = dial(overrides={"tune.search.strategy.value": [0.1, 0.7], "tune.confirm": confirm})
        assert tuned.best["default"] == {"strategy.value": value}


def test_diverged_and_costly_candidates_are_out(dial):
    search = {"tune.search.strategy": {"value": [0.5, 9.0], "passes": [1, 3]}, "strategy.value": 9.0}
    tuned = dial(overrides=search, caps={"examples": 8})
    assert tuned.best == {"default": {"strategy.value": 0.5, "strategy.passes": 1}}
    assert sorted(row[3].partition(":")[0] for row in tuned.candidates.rows) == [
        "",
        "failed",
        "failed",
        "over the cap",
    ]


def test_held_out_sequences_are_never_scored_and_a_data_file_is_found_from_the_output(write):
    words = ["".join(word) for word in np.random.default_rng(0).choice(list("abcd"), (24, 5))]
    tables = {
        "sequences": {"plugin": "file", "path": "data/words.csv"},
        "network": {"plugin": "srn", "hidden": 5},
        "strategy": {"plugin": "none"},
        "training": {"epochs": 3, "rate": 0.1},
        "metrics": ["loss"],
    }
    Path("out").mkdir()
    found = []
    for held_out in (words[12:18], words[18:]):
        parts = {"false": words[:12], "true": held_out}
        rows = [
            f"{'AB'[n % 2]},{split}{n},{split},{letter}"
            for split in parts
            for n, word in enumerate(parts[split])
            for letter in word
        ]
        write("data/words.csv", "\n".join(["task,sequence,held_out,symbol", *rows]))
        tuned = reverie.tune(tables, "out/tuned.toml", candidates=1, trials=1, workers=1)
        found.append(tuned.candidates.rows[0][2])
    validated = reverie.load(tables, seed=1000, overrides={"measure.validation": True}).condition()
    expected = reverie.run_trial(validated)["networks/learner/ends_held_out/loss"][-1].mean()
    assert found == pytest.approx([expected] * 2)
    assert reverie.load(tuned).condition().table() == reverie.load(tables).condition().table()


@pytest.mark.parametrize("name", ["vik2006/dual-network", "robins1995/rehearsal"])
def test_the_file_holds_the_very_conditions(name, tmp_path):
    from reverie.core.apps.tune.settings import experiment_tables, settings_of

    given = reverie.load(name)
    tables = experiment_tables(given, {each.label: settings_of(each) for each in given.conditions}, tmp_path)
    again = reverie.load(tables)
    assert [each.table() for each in again.conditions] == [each.table() for each in given.conditions]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--seed", 0], "must differ"),
        (["--measure", "avrage"], "'average'"),
        (["--cap", "exampels=4"], "'examples'"),
        (["--cap", "examples=1", "--candidates", 1], "every candidate is out"),
        (["--set", "tune.search.strategy.valeu=[1]"], "strategy.value"),
        (["--set", "tune.search.training.validation=[0.5]"], "unknown key to tune"),
        (["--set", "tune.search.training.fade={low=0,high=2}"], "at most 1"),
        (["--set", "tune.search.strategy.value={low=1,high=1}"], "below its high"),
        (["--set", "tune.search.strategy.value=3"], "a list of values"),
        (["--set", "tune.conditions.other.training.rate=[1]"], "other"),
        (["-o", "dial.toml", "--force"], "dial.toml"),
        (["-o", "mine.toml"], "--force"),
    ],
)
def test_mistakes_are_named_and_no_file_is_lost(dial, cli, arguments, words):
    Path("mine.toml").write_text("trials = 1")
    assert (
        words in cli("tune", "dial.toml", "--plugin", "dial.py", "--workers", 1, *arguments, status=1).output
    )
    assert (Path("dial.toml").read_text(), Path("mine.toml").read_text()) == (DIAL, "trials = 1")


@pytest.mark.slow
def test_an_entrant_gets_the_benchmarks_budget(dial, write):
    write(
        "bench.toml",
        DIAL.replace('strategy.plugin = "dial"', 'conditions.none.strategy.plugin = "none"')
        + "candidates = 5",
    )
    table = reverie.leaderboard("bench.toml", plugins=["dial.py"], tune=True, workers=1)
    value = tomllib.loads(Path("bench.dial.tuned.toml").read_text())["conditions"]["dial"]["strategy"][
        "value"
    ]
    (row,) = (row for row in table.rows if row[0] == "dial")
    assert row[2].mean == pytest.approx(abs(value - 0.7), abs=1e-6) and row[2].mean < 0.6
    assert "5 candidates, 1 trial each, seed 1000" in table.notes[-1]


@pytest.mark.parametrize(("schedule", "searched"), [(["A", "B"], True), ([["A", "B"]], False)])
@pytest.mark.parametrize("search", [{}, {"training.shrink": {"low": 0.5, "high": 1}}])
def test_what_acts_between_phases_is_searched_only_if_there_are_several(tiny, schedule, searched, search):
    overrides = {"training.schedule": schedule, "training.epochs": 1}
    (space,) = spaces_of(reverie.load(tiny, overrides=overrides), Tuning(search=search))
    assert {key in space.start for key in ("training.slowing", "training.shrink")} == {searched}


def test_a_search_of_its_own_for_what_one_phase_cannot_use_is_refused(tiny):
    joint = reverie.load(tiny, overrides={"training.schedule": [["A", "B"]], "training.epochs": 1})
    with pytest.raises(reverie.ReverieError, match="shrink acts between phases"):
        spaces_of(joint, Tuning(conditions={"default": {"training.shrink": [0.5, 1]}}))


def test_candidates_keep_no_scores_by_position(tiny, tmp_path):
    reverie.tune(tiny, tmp_path / "tuned.toml", candidates=1, trials=1, workers=1)
    (path,) = tmp_path.glob("tuned.candidates/*.h5")
    with ArchiveFile(path) as stored:
        groups = {name.split("/")[-2] for name in stored.names}
    assert "ends" in groups and "ends_by_position" not in groups
