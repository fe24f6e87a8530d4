"""The README's result on ten languages, measured again on one trial, and the rules of that benchmark."""

import re
from pathlib import Path

import pytest

import reverie
from reverie.core.spec.files import read_table

pytest.importorskip("wordfreq", reason="needs wordfreq, of the extra `data`")
README = " ".join((Path(__file__).parents[2] / "README.md").read_text("utf-8").split())
MAIN = ("none", "joint", "generative-replay", "slow-dreaming")


@pytest.mark.slow
def test_the_share_of_the_gap_that_dreams_close():
    experiment, bits = reverie.load("benchmark/languages", only=MAIN), {}
    for name in MAIN:
        record = reverie.run_trial(experiment.condition(name))
        assert 511_000 <= record["phases/examples"].sum() <= 512_000
        assert not record["phases/keeps_examples"].any()
        bits[name] = record["networks/learner/ends_held_out/surprisal"][-1].mean()
    none, joint = map(float, re.search(r"no rehearsal \(([\d.]+) bits.*?\(([\d.]+)\)", README).groups())
    assert (bits["none"], bits["joint"]) == pytest.approx((none, joint), abs=0.02)
    for name in MAIN[2:]:
        stated = int(re.search(rf"`{name}`[^%]*? (\d+)%", README)[1])
        assert 100 * (bits["none"] - bits[name]) / (bits["none"] - bits["joint"]) == pytest.approx(
            stated, abs=3
        )


def test_nothing_is_tuned_again_for_other_languages():
    def conditions(name):
        table = read_table(reverie.shipped_experiments()[f"benchmark/{name}"])
        return {
            name: each | {"training": table["training"] | each["training"]}
            for name, each in table["conditions"].items()
        }

    def settings(condition):
        training = {
            key: value[:10] if isinstance(value, list) else value
            for key, value in condition["training"].items()
        }
        if schedule := training.pop("schedule", None):
            training["epochs"] /= len(schedule[0])
        return condition["strategy"], condition.get("network"), training

    tuned = conditions("languages")
    for name, condition in conditions("languages-transfer").items():
        assert settings(condition) == settings(tuned[next(filter(name.endswith, MAIN))]), name
