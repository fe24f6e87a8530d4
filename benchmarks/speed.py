"""Time standard.toml beside its hand-written JAX and NumPy forms, and print the ratios.

    python benchmarks/speed.py

Those forms are in peers.py. Linux only, since processes are pinned to cores. The contestants take turns, and
each figure is the median of the rounds.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

STANDARD = str(Path(__file__).with_name("standard.toml"))
PEERS = str(Path(__file__).with_name("peers.py"))
CORES = sorted(os.sched_getaffinity(0))[:2]
REVERIE = [sys.executable, "-m", "reverie"]
# The first run loads the kernels; the second is the whole ordinary path, worker and archive included.
THROUGH_THE_API = """
import json, sys, time, reverie
for trials in (2, int(sys.argv[2])):
    began = time.perf_counter()
    reverie.run(sys.argv[1], "run.h5", trials=trials, workers=1, force=True)
print(json.dumps({"seconds": time.perf_counter() - began}))
"""


def timed(command: list[str], cores: int, **environment: str) -> dict[str, float]:
    """The command's wall time, with whatever figures it prints as JSON."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        printed = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"} | environment,
            preexec_fn=lambda: os.sched_setaffinity(0, CORES[:cores]),
            capture_output=True,
            text=True,
            check=True,
        ).stdout
        return {"wall": time.perf_counter() - began} | (
            json.loads(printed) if printed.startswith("{") else {}
        )


def one_round(trials: int, long_run: int) -> dict[str, float]:
    def peer(name: str, count: int, cores: int) -> dict[str, float]:
        return timed([sys.executable, PEERS, name, "--trials", str(count)], cores)

    def command(count: int, workers: int, **environment: str) -> float:
        options = ["--trials", str(count), "--workers", str(workers)]
        return timed([*REVERIE, "run", STANDARD, *options], 2, **environment)["wall"]

    with tempfile.TemporaryDirectory() as empty:
        cold = command(1, 1, NUMBA_CACHE_DIR=empty)
    return {
        "a trial, Reverie": timed([sys.executable, "-c", THROUGH_THE_API, STANDARD, str(trials)], 1)[
            "seconds"
        ]
        / trials,
        "a trial, JAX": peer("jax", 20, 1)["seconds"] / 20,
        "a trial, JAX vmap": peer("jax-vmap", 20, 1)["seconds"] / 20,
        "a trial, NumPy": peer("numpy", 4, 1)["seconds"] / 4,
        "20 trials, the whole command": command(20, 2),
        "20 trials, JAX's first_seconds": min(
            peer(name, 20, 2)["first_seconds"] for name in ("jax", "jax-vmap")
        ),
        "long run, one worker": command(long_run, 1),
        "long run, two workers": command(long_run, 2),
        "--help": timed([*REVERIE, "--help"], 2)["wall"],
        "first run ever, one trial": cold,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--long-run", type=int, default=200)
    options = parser.parse_args()
    timed([*REVERIE, "run", STANDARD, "--trials", "1"], 1)
    rounds = defaultdict(list)
    for _ in range(options.rounds):
        for name, seconds in one_round(options.trials, options.long_run).items():
            rounds[name].append(seconds)
    s = {name: statistics.median(seconds) for name, seconds in rounds.items()}
    for name, seconds in rounds.items():
        print(f"{name:32} {s[name]:7.3f} s  ({min(seconds):.3f} to {max(seconds):.3f})")
    ratios = {
        "one core, against the better JAX": min(s["a trial, JAX"], s["a trial, JAX vmap"])
        / s["a trial, Reverie"],
        "one core, against NumPy": s["a trial, NumPy"] / s["a trial, Reverie"],
        "whole command, against JAX": s["20 trials, JAX's first_seconds"] / s["20 trials, the whole command"],
        "two workers, against one": s["long run, one worker"] / s["long run, two workers"],
    }
    for name, ratio in ratios.items():
        print(f"{name:32} {ratio:7.2f} x")
