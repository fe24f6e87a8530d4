"""Time the jobs that are hardest to make fast, each beside a baseline.

    python benchmarks/corners.py [gradients] [hippocampus] [tasks] [sweep] [merge]

The first three use one core, and the last two every core.
"""

import cProfile
import os
import pstats
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import threadpoolctl
import tomli_w
from scipy.linalg import blas
from sizes import tables

import reverie
from reverie.core.archive.merging import inventory_of
from reverie.core.archive.reading import ArchiveFile
from reverie.core.archive.writing import part_of
from reverie.plugins import hippocampus as network_parts

NUMPY_FORM, STANDARD = (
    str(Path(__file__).resolve().with_name(name)) for name in ("numpy_form.py", "standard.toml")
)
UNITS, EPOCHS, STEPS = 1000, 20, 9


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def profiled(sizes: dict[str, int], network: str, strategy: str, **changes: Any) -> dict[str, float]:
    """The seconds of one trial in each function, with those that it calls."""
    registry, profile = reverie.Registry([NUMPY_FORM]), cProfile.Profile()
    reverie.run_trial(reverie.load(tables({}, network, strategy), plugins=registry).condition())
    study = tables(sizes, network, strategy) | {"measure": {"weights": False}} | changes
    profile.runcall(reverie.run_trial, reverie.load(study, plugins=registry).condition())
    found: dict[str, float] = {}
    for (_, _, name), (*_, spent, _) in pstats.Stats(profile).stats.items():
        found[name] = max(spent, found.get(name, 0))
    return found


def blas_update(strategy: str) -> float:
    """The seconds of an update's BLAS calls alone, all in place, as if no gradient ever conflicted."""
    layers = [np.zeros((4, *shape), np.float32) + 1 for shape in ((2 * UNITS, UNITS), (UNITS, 3 * UNITS))]
    projectors = [np.ones((layer.shape[1],) * 2, np.float32) for layer in layers]

    def update() -> None:
        for (weights, steps, gradient, reference), projector in zip(layers, projectors, strict=True):
            inputs, errors = reference[:, 0].copy(), reference[0]
            inputs @ weights
            if len(weights) == UNITS:
                weights @ errors
            blas.sscal(0.5, steps.ravel())
            if strategy == "owm":
                blas.sger(1e-6, errors, projector @ inputs, a=steps.T, overwrite_a=True)
            else:
                blas.sgemm(1, errors[:, None], inputs[None], c=gradient.T, overwrite_c=True)
                blas.sdot(gradient.ravel(), reference.ravel())
                blas.saxpy(gradient.ravel(), steps.ravel())
            blas.saxpy(steps.ravel(), weights.ravel())

    return min(timeit.repeat(update, number=20, repeat=5)) / 20


def gradients() -> None:
    for strategy in ("a-gem", "owm"):
        ours, plain = (
            profiled({"hidden": UNITS, "size": UNITS}, network, strategy, training={"epochs": EPOCHS})
            for network in ("rsrn", "numpy")
        )
        whole, update = ours["run_trial"], ours["learn_adjusted"] / (EPOCHS * STEPS)
        print(
            f"{strategy}: {whole:.1f} s, NumPy {plain['run_trial']:.1f} s, of both the projectors "
            f"{ours.get('_projector', 0):.1f} s. An update: {1000 * update:.1f} ms, NumPy "
            f"{1000 * plain['learn_adjusted'] / (EPOCHS * STEPS):.1f} ms, "
            f"BLAS alone {1000 * blas_update(strategy):.1f} ms"
        )


def hippocampus() -> None:
    dense, training = runpy.run_path(NUMPY_FORM), {"epochs": 1, "schedule": ["A"]}
    ours = profiled({"length": 10_000}, "rsrn", "hippocampal", training=training)["run_trial"]
    layers = {"Pathway": dense["DensePathway"], "PlasticPathway": dense["DensePlasticPathway"]}
    with mock.patch.dict(vars(network_parts._network), layers):
        plain = profiled({"length": 10_000}, "numpy", "hippocampal", training=training)["run_trial"]
    print(f"hippocampal, 10,000 items: {ours:.1f} s, NumPy {plain:.1f} s")


def tasks() -> None:
    for count in (50, 500):
        spent = profiled({"tasks": count}, "rsrn", "none", training={})
        print(
            f"{count} tasks: {spent['run_trial']:.1f} s, of which learning {spent['learn']:.1f} s, "
            f"scoring epochs {spent['_score_if_due']:.1f} s, end records {spent['end']:.1f} s"
        )


def sweep() -> None:
    study = tables({"hidden": 9, "size": 12}, "rsrn", "self-enforce") | {"trials": 1}
    study |= {"training": {"epochs": 10}, "sweep": {"training.rate": [n / 10_000 for n in range(1, 1001)]}}
    Path("sweep.toml").write_text(tomli_w.dumps(study))
    command = [sys.executable, "-m", "reverie", "run", "sweep.toml"]
    first, again = (seconds(lambda: subprocess.run(command, capture_output=True, check=True)) for _ in "12")
    print(f"1,000 tiny conditions: {first:.1f} s, and {again:.1f} s when finished")


def merge() -> None:
    experiment = reverie.load(STANDARD, trials=1500)
    records = [reverie.run_trial(experiment.condition(), trial) for trial in range(30)]  # A worker's batch.
    inventory, whole = inventory_of(experiment), Path("whole.h5")
    for first in range(0, experiment.trials, len(records)):
        batch = [reverie.Record(first + each.trial, each.variables) for each in records]
        (part := Path(f"{first}.h5")).write_bytes(part_of(inventory.holdings["default"].facts, batch))
        with ArchiveFile(part) as stored:
            inventory.add(stored)

    def copy() -> None:
        with open(shutil.copyfile(whole, "copy.h5"), "r+b") as file:
            os.fsync(file.fileno())

    rounds = [(seconds(lambda: inventory.merge(whole)), seconds(copy)) for _ in range(5)]
    size = whole.stat().st_size / 1e6
    ours, plain = size / np.median(rounds, axis=0)
    print(f"merging {size:.0f} MB: {ours:.0f} MB a second; a plain copy {plain:.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, threadpoolctl.threadpool_limits(1):
        os.chdir(folder)
        for corner in (gradients, hippocampus, tasks, sweep, merge):
            if corner.__name__ in sys.argv[1:] or not sys.argv[1:]:
                corner()
