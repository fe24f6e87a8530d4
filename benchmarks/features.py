"""Time each feature at a usual size and at ten times that, on one core, to find what grows too fast.

    python benchmarks/features.py [files] [strategies] [commands]

`files` and `commands` go through the command line, start-up included, and `strategies` through Python. Each
line gives CPU seconds at both sizes; a command's also gives the larger run's peak memory.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

import reverie

SCALES = (1, 10)
STRATEGIES = (
    "none interleaved reservoir robins a-gem ewc si frozen-copy robins-pseudo dnet self-enforce "
    "circulated-storage generative-replay slow-dreaming lwf derpp consolidation hippocampal"
)
LIGHTER = {"consolidation": {"sleep_epochs": 2}, "hippocampal": {"ec": 240, "dg": 800, "ca3": 360}}
Cost = tuple[float, float]


def command(*words: str) -> Cost:
    """CPU seconds and megabytes of a command and its workers."""
    process = subprocess.Popen(
        [sys.executable, "-m", "reverie", *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert not status, words
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def line(title: str, measure: Callable[[int], Cost]) -> None:
    (small, _), (large, memory) = map(measure, SCALES)
    print(f"{title:36}{small:7.2f} s{large:7.2f} s" + f"{memory:6.0f} MB" * bool(memory), flush=True)


def study(name: str, sequences: dict[str, Any], network: str, trials: int = 1, **training: Any) -> str:
    tables = {"trials": trials, "sequences": sequences, "network": {"plugin": network}}
    conditions = {each: {"strategy": {"plugin": each}} for each in ("none", "reservoir")}
    Path(f"{name}.toml").write_text(tomli_w.dumps(tables | {"training": training, "conditions": conditions}))
    return f"{name}.toml"


def run(experiment: str) -> Cost:
    return command("run", experiment, "--workers", "1", "--force")


def write_words(count: int) -> list[str]:
    rng = np.random.default_rng(count)
    for task in "AB":
        words = ("".join(rng.choice(list("abcdefghijklmnop"), rng.integers(3, 10))) for _ in range(count))
        Path(f"{task}{count}.txt").write_text("\n".join(words))
    return [f"{task}{count}.txt" for task in "AB"]


def files() -> None:
    def table(suffix: str, scale: int) -> Cost:
        rng, count = np.random.default_rng(0), 2000 * scale
        inputs, labels = rng.normal(size=(count, 20)).round(3), rng.choice(list("xyz"), count)
        frame = (
            pd.DataFrame(inputs).add_prefix("In").assign(task=np.repeat(["A", "B"], count // 2), Out=labels)
        )
        columns, path = {"columns": ["In*"], "targets": ["Out"]}, f"table.{suffix}"
        if suffix == "npz":
            arrays = {
                f"{task}/{key}": each[at::2]
                for at, task in enumerate("AB")
                for key, each in (("x", inputs), ("y", labels))
            }
            np.savez(path, **arrays)
            columns = {"columns": ["x"], "targets": ["y"]}
        else:
            (frame.to_csv if suffix == "csv" else frame.to_excel)(path, index=False)
        sequences = {"plugin": "file", "path": path, "held_out": 0.2, **columns}
        return run(study("table", sequences, "feedforward", epochs=2))

    def text(scale: int) -> Cost:
        sequences = {"plugin": "file", "path": write_words(2000 * scale), "tokens": "characters"}
        return run(study("text", sequences | {"held_out": 0.2}, "gru", epochs=2))

    for suffix in ("csv", "xlsx", "npz"):
        line(f"run, 2,000 rows of .{suffix}", lambda scale, suffix=suffix: table(suffix, scale))
    line("run, 4,000 lines of .txt", text)


def strategies() -> None:
    def trial(network: str, strategy: str, scale: int, **training: Any) -> Cost:
        tables = {
            "sequences": {"plugin": "file", "path": write_words(200 * scale), "tokens": "characters"},
            "network": {"plugin": network},
            "strategy": {"plugin": strategy, **LIGHTER.get(strategy, {})},
            "training": {"epochs": 2, "rate": 0.003} | training,
        }
        if "schedule" in training:
            first, second = (f"{task}{200 * scale}" for task in "AB")
            tables["training"]["schedule"] = [{first: 3, second: 1}, [first, second]]
        condition, began = reverie.load(tables).condition(), time.process_time()
        reverie.run_trial(condition)
        return time.process_time() - began, 0

    for network in ("gru", "lstm"):
        trial(network, "ewc", 1)  # Loads the kernels.
        for strategy in STRATEGIES.split():
            line(f"{network}, 400 words, {strategy}", lambda scale, n=network, s=strategy: trial(n, s, scale))
    line("gru, 400 words, mixed phases", lambda scale: trial("gru", "none", scale, schedule=True))


def commands() -> None:
    def random(scale: int) -> str:
        return study(f"run{scale}", {"plugin": "random", "tasks": 3}, "rsrn", 20 * scale, epochs=50)

    line("run, 40 trials", lambda scale: run(random(scale)))
    others = {
        "rescore": ["--metric", "exact-match", "-o", "new.h5", "--workers", "1", "--force"],
        "show": [],
        "compare": [],
        "plot": ["--force"],
        "report": ["--force"],
    }
    for name, options in others.items():
        line(f"{name}, 40 trials", lambda scale, n=name, o=options: command(n, f"run{scale}.h5", *o))
    tuning = ["--only", "reservoir", "--trials", "1", "--workers", "1"]
    line(
        "tune, 10 candidates",
        lambda scale: command("tune", random(scale), "--candidates", str(10 * scale), *tuning),
    )


if __name__ == "__main__":
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1:])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in (files, commands, strategies):  # A command's peak would include this process's PyTorch.
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part()
