"""The lab in Chromium, as a lecturer and a student use it: what it shows, and what it keeps."""

import contextlib
import itertools
import re

import numpy as np
import pytest
import tomli_w
from lab_driver import Tab, chromium, serving

import reverie

pytestmark = pytest.mark.slow
expect = pytest.importorskip("playwright.sync_api", reason="the browser tests need Playwright").expect

TUNES = {"minuet": "C D E F G C C A F G", "jig": "G E C E G A F D F A"}
NOTES = "task,note\n" + "".join(f"{task},{note}\n" for task, notes in TUNES.items() for note in notes.split())


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def lab(browser, tmp_path):
    """Opens a tab on a lab in `tmp_path`. The first call starts the lab, on a shipped name or on tables."""
    tabs, addresses = [], []
    with contextlib.ExitStack() as stack:

        def open_tab(source="vik2006/dual-network", **size):
            if isinstance(source, dict):
                (tmp_path / "mine.toml").write_text(tomli_w.dumps(source))
                source = "mine.toml"
            if not addresses:
                addresses.append(stack.enter_context(serving(tmp_path, source))[0])
            tabs.append(Tab(browser, addresses[0], **size))
            stack.callback(tabs[-1].page.close)
            return tabs[-1]

        yield open_tab
    assert not [fault for tab in tabs for fault in tab.faults]


def curves(tab, last_epoch):
    """The retention chart's series by name, once the chosen task's has come so far."""
    series = tab.chart("retention", f"series[0].data.at(-1)[0] == {last_epoch}")["series"]
    return {each.get("name"): each for each in series[:-1]} | {"marks": series[-1]["markLine"]["data"]}


def run_through(tab):
    tab.pick("Epochs/second", "no limit")
    tab.press("Start")
    tab.until("Finished")


def save(tab, what, name):
    tab.press(what)
    tab.enter("File name", name)
    expect(tab.page.get_by_role("dialog")).to_have_count(0)


def test_the_first_lesson_as_the_manual_gives_it_on_a_narrow_and_a_zoomed_screen(lab):
    tab = lab(width=800, height=600)
    tab.pick("Epochs/second", "no limit")
    tab.click("Pause between tasks")
    ends = []
    for rate in (None, "0"):
        tab.press("Start")
        tab.until("Paused in B · phase 2 of 2 · epoch 0")
        if rate:
            tab.enter("Rehearsal rate", rate)
        tab.press("Step")
        expect(tab.page.locator(".rehearsal .title")).to_have_text(
            f"Rehearsed: {'nothing' if rate else 'dreams'}"
        )
        for width, height in ((683, 384), (400, 700), (800, 600)):  # The first is a laptop's screen at 200%.
            tab.page.set_viewport_size({"width": width, "height": height})
            assert tab.status.evaluate(
                "e => e.scrollWidth <= e.clientWidth && e.getBoundingClientRect().right <= innerWidth"
            )
        tab.press("Resume")
        tab.until("Finished after 600 epochs")
        drawn = curves(tab, 600)
        ends.append(drawn["A"]["data"][-1][1])
    assert ends[0] > ends[1] + 0.05
    assert (
        drawn["A"]["z"] > drawn["B"]["z"]
        and drawn["A"]["lineStyle"]["width"] > drawn["B"]["lineStyle"]["width"]
    )
    expect(tab.page.locator(".about")).to_contain_text("is the condition “srn”: network srn")
    assert tab.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_file_of_notes_is_picked_read_scored_shown_as_text_and_read_afresh(lab, tmp_path):
    (tmp_path / "notes.csv").write_text(NOTES)
    tab = lab()
    tab.enter("epochs", "[30, 10]")
    tab.click("Sequences")
    tab.pick("sequences plugin", "file")
    tab.press("Files for path")
    tab.click("notes.csv")
    expect(tab.field("path")).to_contain_text("name the columns")
    typed_into = tab.input("columns").element_handle()
    tab.enter("columns", "note")
    expect(tab.page.locator(".contents")).to_contain_text(
        "2 tasks (minuet, jig), with 2 sequences to learn. Items: 6 symbols (A, C, D"
    )
    run_through(tab)
    drawn = curves(tab, 40)
    expect(tab.field("Metric")).to_contain_text("symbol-accuracy")
    assert typed_into.evaluate("field => field.isConnected")  # New metrics redraw only their own section.
    assert drawn["chance"]["data"][0][1] == pytest.approx(1 / 6, abs=1e-4)
    expect(tab.cells("recall", "Target")).to_have_text([*TUNES["minuet"].split()[1:], ""])
    said = tab.cells("recall", "Output").all_inner_texts()
    right = np.mean([one == other for one, other in zip(said, TUNES["minuet"].split()[1:], strict=False)])
    assert drawn["minuet"]["data"][-1][1] == pytest.approx(right, abs=1e-3)

    save(tab, "Save settings", "notes")
    tab.pick("Experiment", "notes.toml")
    expect(tab.field("Condition")).to_contain_text("dnet (edited)")
    (tmp_path / "notes.csv").write_text(NOTES.replace("D", "Eb"))
    tab.press("Start")
    expect(tab.cells("recall", "Target").first).to_have_text("Eb")


def test_a_gru_dreams_words_and_without_rehearsal_they_change_language(lab, tmp_path):
    for name, consonants, vowels in (("soft", "lmn", "ai"), ("hard", "ktp", "ou")):
        words = ("".join(each) for each in itertools.product(consonants, vowels, consonants, vowels))
        (tmp_path / f"{name}.txt").write_text("\n".join(words))
    tab = lab(
        {
            "sequences": {
                "plugin": "file",
                "path": ["soft.txt", "hard.txt"],
                "tokens": "characters",
                "held_out": 0.2,
            },
            "network": {"plugin": "gru", "hidden": 24},
            "strategy": {"plugin": "frozen-copy", "per_epoch": 30},
            "training": {"epochs": 80, "rate": 0.02},
        }
    )
    tab.pick("Epochs/second", "no limit")
    tab.click("Pause between tasks")
    tab.press("Start")
    tab.until("Paused in hard")

    def dreams(row, letters, task):
        words = tab.cells("rehearsal", row).filter(has_text=re.compile(f"^[{letters}]{{4}}$"))
        assert set(words.evaluate_all("all => all.map(each => each.dataset.caption)")) <= {task}
        return words.count()

    assert dreams("Dreams now", "lmnai", "soft") >= 10
    tab.press("Resume")
    tab.until("Finished")
    curves(tab, 160)
    expect(tab.page.locator(".rehearsal .title")).to_have_text("Rehearsed: dreams")
    expect(tab.field("Metric")).to_contain_text("held out")
    assert dreams("Rehearsed", "lmnai", "soft") >= 8 and dreams("Twin's dreams", "ktpou", "hard") >= 10
    assert dreams("Dreams now", "lmnai", "soft") and dreams("Dreams now", "ktpou", "hard")


def test_classes_and_real_values_are_shown_in_their_own_terms(lab, tmp_path, tiny):
    (tmp_path / "pets.csv").write_text(
        "task,a,b,kind,kilos\nA,0,1,cat,4\nA,1,0,dog,30\nB,1,1,cow,700\nB,0,0,cat,5\n"
    )
    sequences = {"plugin": "file", "path": "pets.csv", "columns": ["a", "b"], "targets": ["kind"]}
    tab = lab(tiny | {"sequences": sequences, "strategy": {"plugin": "robins", "regime": "recency"}})
    run_through(tab)
    expect(tab.field("Metric")).to_contain_text("symbol-accuracy")
    expect(tab.cells("recall", "Target")).to_contain_text(["cat", "dog"])
    expect(tab.page.locator(".rehearsal .title")).to_have_text("Rehearsed: real items")
    expect(tab.field("Fed with")).to_have_count(0)
    assert tab.chart("errors")["xAxis"][0]["data"] == ["cat", "dog"]
    tab.click("Sequences")
    tab.enter("targets", "kilos")
    tab.pick("output", "values")
    expect(tab.page.locator(".contents")).to_contain_text(
        re.compile("Targets: 1 value.*Ignored: 'kind'", re.S)
    )
    tab.press("Start")
    expect(tab.field("Metric")).to_contain_text("rmse")
    expect(tab.cells("recall", "Target")).to_contain_text(["4", "30"])


def test_ten_tasks_have_a_grid_their_own_control_and_dreams_that_are_no_keys(lab):
    tab = lab("benchmark/ten-sequences")
    tab.pick("Condition", "dream-replay")
    expect(tab.input("rate")).to_have_value("0.015")
    tab.enter("max_updates", "6000")
    tab.pick("Epochs/second", "no limit")
    tab.click("Pause between tasks")
    tab.press("Start")
    tab.until("Paused in B")
    tab.press("Step")
    tab.until("epoch 1")
    expect(tab.page.locator(".rehearsal")).to_contain_text(
        re.compile("Rehearsed: dreams.*The latest of 9 steps")
    )
    expect(tab.page.locator(".about")).to_contain_text(re.compile("“none”.*rate 0.002"))
    ours, twins = tab.chart("grid", "series[1].data.length == 20")["series"]
    assert ours["data"][0][2] > 0.9 and twins["data"][0][2] > 0.9
    tab.pick("View", "curves")
    tab.pick("Task", "I")
    chosen, twin, *others = tab.chart("retention", "series[0].name == 'I'")["series"]
    assert chosen["color"] not in {each.get("color") for each in others}
    assert twin["data"][-1][0] == pytest.approx(chosen["data"][-1][0], abs=3)  # The scoring interval.


def test_rates_are_read_as_typed_marked_once_and_a_wreck_is_told(lab, tiny):
    tab = lab(tiny | {"sequences": tiny["sequences"] | {"tasks": 3}, "training": {"epochs": 40, "rate": 0.1}})
    tab.press("Step")
    tab.until("epoch 0")
    for epoch, rate in enumerate((".02", ".03"), 1):
        tab.enter("Learning rate", rate)
        tab.press("Step")
        tab.until(f"epoch {epoch}")
    tab.pick("Epochs/second", "no limit")
    tab.press("Resume")
    tab.until("Finished")
    assert curves(tab, 120)["marks"] == [{"xAxis": 0, "name": ""}, {"xAxis": 1, "name": "rate 0.03"}]
    tab.press("Step")
    tab.press("Discard it")
    tab.until("epoch 0")
    tab.enter("Learning rate", "1e9")
    tab.press("Cancel")
    expect(tab.input("Learning rate")).to_have_value("0.1")
    tab.enter("Learning rate", "1e9")
    tab.press("Use it")
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    tab.press("Step")
    expect(tab.page.locator(".view .problem")).to_contain_text("A rate is too high")


def test_no_run_is_lost_to_a_step_or_to_another_tab(lab, tiny):
    one, other = lab(tiny), lab()
    run_through(one)
    expect(other.field("Epochs/second")).to_contain_text("no limit")
    one.press("Step")
    one.press("Cancel")
    expect(one.page.get_by_role("dialog")).to_have_count(0)
    one.press("Step")
    expect(one.page.get_by_role("dialog")).to_contain_text("not saved")
    expect(other.status).to_have_text("Finished after 20 epochs")
    other.click("Pause between tasks")
    other.press("Start")
    other.until("Paused in B")
    one.press("Discard it")
    expect(one.page.get_by_text("Another tab has started a run")).to_be_visible()
    expect(one.status).to_contain_text("Paused in B")


def test_pause_holds_a_twin_that_is_catching_up(lab, tiny):
    own = {"strategy": {"plugin": "none"}, "training": {"rate": 0}}
    training = {"epochs": 1_000_000, "rate": 0.3, "criterion": 0.4}
    tab = lab(tiny | {"training": training, "conditions": {"dreams": {}, "idle": own}})
    tab.pick("Epochs/second", "no limit")
    tab.press("Start")
    tab.until("only the twin has not finished")
    tab.press("Pause")
    tab.until("Paused in A")
    tab.page.wait_for_timeout(500)
    epoch = int(tab.status.inner_text().split()[-1].replace(",", ""))
    tab.press("Step")
    expect(tab.status).to_contain_text(f"its epoch {epoch + 1:,}")
    assert tab.chart("retention")["xAxis"][0]["max"] < 5000
    tab.press("Next task")
    tab.until("Paused in B · phase 2 of 2 · epoch 0")


def test_edits_outlast_a_change_of_condition_and_errors_show_at_their_field(lab):
    tab = lab(height=500)
    tab.enter("rate", ".02")
    tab.pick("Condition", "srn")
    expect(tab.field("strategy plugin")).to_contain_text("none")
    expect(tab.input("rate")).to_have_value("0.02")
    tab.pick("strategy plugin", "dnet")
    tab.enter("rate", "0.03")
    expect(tab.field("strategy plugin")).to_contain_text("can dream")
    tab.pick("Experiment", "vik2006/self-enforce")
    expect(tab.page.get_by_role("dialog")).to_contain_text("training.rate")
    tab.press("Cancel")
    expect(tab.field("Experiment")).to_contain_text("dual-network")
    expect(tab.page.locator(".q-field--error")).to_have_count(1)
    tab.pick("Condition", "dnet")
    with tab.new_forms():
        tab.press("Discard them")
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    tab.click("Trial and seed")
    tab.enter("seed", "-1")
    expect(tab.page.locator(".pinned")).to_contain_text("seed must be at least 0")
    expect(tab.page.locator(".pinned")).to_be_in_viewport()
    tab.click("Trial and seed")
    tab.field("Experiment").scroll_into_view_if_needed()
    tab.press("Start")
    expect(tab.field("seed")).to_be_in_viewport()


def final_curves(tab):
    """Of a run of 20 epochs. The chart may still lack the end record, which repeats the last point."""
    tab.chart("retention", "series.find(each => each.name == 'A, twin')?.data.at(-1)[0] == 20")
    drawn = curves(tab, 20)
    for each in (each for name, each in drawn.items() if name != "marks"):
        if each["data"][-1] == each["data"][-2]:
            each["data"].pop()
    return drawn


def test_saved_settings_repeat_the_run_and_an_archive_names_what_ran(lab, tmp_path, tiny):
    tab = lab(tiny | {"conditions": {"dnet": {"strategy": {"plugin": "dnet"}}}})
    tab.pick("strategy plugin", "ewc")
    tab.click("Trial and seed")
    tab.enter("lab_trial", "4")
    tab.click("Pause between tasks")
    tab.press("Start")
    tab.until("Paused in B")
    tab.enter("Learning rate", "0.3")
    tab.click("Pause between tasks")
    tab.press("Resume")
    tab.until("Finished")
    steered = final_curves(tab)
    save(tab, "Save settings", "steered")
    save(tab, "Save run", "steered")
    with reverie.open(tmp_path / "steered.h5") as archive:
        assert next(iter(archive.conditions)) == "ewc" and archive.results("ewc").trials.tolist() == [4]
    tab.pick("Experiment", "steered.toml")
    expect(tab.field("Condition")).to_contain_text("ewc")
    tab.press("Step")
    curves(tab, 0)
    tab.press("Resume")
    tab.until("Finished")
    assert final_curves(tab) == steered


def test_archives_follow_the_folder_and_training_goes_on_at_the_stored_scores(lab, tmp_path):
    options = {"only": ["dnet"], "trials": 2, "overrides": {"training.epochs": 60}, "workers": 1}
    reverie.run("hattori-suzuki/five-sequences", tmp_path / "five.h5", **options)
    tab, other = lab(), lab()
    tab.page.get_by_role("tab", name="Archives").click()
    report = tab.page.frame_locator(".report").locator("h1")
    expect(report).to_contain_text("Five sequences")
    other.press("Step")
    other.until("epoch 0")
    other.press("Stop")
    save(other, "Save run", "later")
    held = []
    tab.page.route("**/report?*", lambda route: held.append(route), times=1)
    tab.pick("Archive", "later.h5")
    expect(tab.page.get_by_text("Drawing the report…")).to_be_visible()
    assert not [frame for frame in tab.page.frames if "five" in frame.url]
    while not held:
        tab.page.wait_for_timeout(20)
    held[0].continue_()
    expect(report).to_contain_text("A plain SRN")

    tab.pick("Archive", "five.h5")
    expect(report).to_contain_text("Five sequences")
    expect(tab.field("As it was")).to_contain_text("after phase 5")
    tab.pick("Network", "storage")
    tab.pick("As it was", "after phase 3 (C)")
    tab.enter("Trial", "1")
    tab.press("Train on from here")
    expect(tab.input("start")).to_have_value("five-storage.npz")
    tab.press("Step")
    tab.until("Paused in D · phase 1 of 2 · epoch 0")
    first = tab.chart("retention", "series.some(each => each.name == 'E')")["series"]
    with reverie.open(tmp_path / "five.h5") as archive:
        stored = archive.results("dnet").at("networks/storage/ends/goodness", 1, 3)
    starts = {each.get("name"): each["data"] and each["data"][0][1] for each in first}
    assert stored[2] > 0.05 and [starts[name] for name in "ABCDE"] == pytest.approx(stored, abs=1e-4)
