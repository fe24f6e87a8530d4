"""Time every strategy and command from small sizes to large, one size changed at a time, on one core.

    python benchmarks/sizes.py strategies
    python benchmarks/sizes.py commands

`strategies` prints how many times faster a trial is than the same trial on the network of numpy_form.py.
That network shares the strategy's own code, such as the hippocampus; corners.py times those apart.
`commands` prints seconds, start-up included, on archives of 4 trials of two conditions.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import threadpoolctl
import tomli_w

import reverie

STANDARD = {"hidden": 50, "size": 100, "length": 10, "tasks": 2}
SIZES = [
    {},
    {"hidden": 10},
    {"hidden": 1000},
    {"size": 6},
    {"size": 1000},
    {"length": 1000},
    {"tasks": 50},
    {"hidden": 1000, "size": 1000},
]
#: Parameters that would make one trial of the largest networks take many minutes in NumPy.
LIGHTER = {
    "dnet": {"transfer": 64},
    "ewc": {"samples": 4},
    "consolidation": {"sleep_epochs": 2},
    "slow-dreaming": {"size": 1000},
}
COMMANDS = ("show", "compare", "export", "plot", "report", "verify", "rerun")


def tables(changed: dict[str, int], network: str, strategy: str) -> dict[str, Any]:
    hidden, size, length, tasks = (STANDARD | changed).values()
    work = tasks * length * (3 * (size + hidden) * hidden + 20_000)
    return {
        "metrics": ["accuracy"],
        "sequences": {"plugin": "random", "size": size, "length": length, "tasks": tasks},
        "network": {"plugin": network, "hidden": hidden},
        "strategy": {"plugin": strategy, **LIGHTER.get(strategy, {})},
        "training": {"epochs": math.ceil(1e8 / work)},
    }


def seconds(changed: dict[str, int], network: str, strategy: str, registry: reverie.Registry) -> float:
    condition = reverie.load(tables(changed, network, strategy), plugins=registry).condition()
    first = float(reverie.run_trial(condition)["trials/seconds"])
    return first if first > 0.5 else min(first, float(reverie.run_trial(condition)["trials/seconds"]))


def heading(changed: dict[str, int]) -> str:
    return ",".join(f"{name[0]}={value}" for name, value in changed.items()) or "standard"


def strategies(names: list[str]) -> None:
    registry = reverie.Registry([Path(__file__).with_name("numpy_form.py")])
    for name in names or [entry.name for entry in registry.entries("strategy")]:
        print(f"\n{name:24}", end="")
        for network in ("rsrn", "numpy"):  # Loads the kernels.
            seconds({}, network, name, registry)
        for changed in SIZES:
            try:
                ours, plain = (seconds(changed, network, name, registry) for network in ("rsrn", "numpy"))
                ratio = f"{plain / ours:.1f}"
            except reverie.ReverieError:
                ratio = "refused"
            print(f"{ratio:>14}", end="", flush=True)


def commands() -> None:
    found: dict[str, list[float]] = {name: [] for name in ("run", *COMMANDS)}
    for changed in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            study = tables(changed, "rsrn", "self-enforce") | {"trials": 4}
            study["conditions"] = {"own": {}, "control": {"strategy": {"plugin": "none"}}}
            Path(folder, "study.toml").write_text(tomli_w.dumps(study))
            for name, times in found.items():
                began, file = time.perf_counter(), "study.toml" if name == "run" else "study.h5"
                command = [sys.executable, "-m", "reverie", name, file]
                subprocess.run(command, cwd=folder, capture_output=True, check=True)
                times.append(time.perf_counter() - began)
    for name, times in found.items():
        print(f"\n{name:24}" + "".join(f"{each:14.1f}" for each in times), end="")


if __name__ == "__main__":
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1:])
    with threadpoolctl.threadpool_limits(1):
        print(" " * 24 + "".join(f"{heading(changed):>14}" for changed in SIZES), end="")
        commands() if sys.argv[1] == "commands" else strategies(sys.argv[2:])
    print()
