"""Writing trials to a new HDF5 file, stacked on a `trial` axis."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from reverie.core.archive.datasets import Dataset, set_attribute
from reverie.core.archive.hdf5 import open_hdf5
from reverie.core.archive.layout import Block, Layout, axes_of, stack
from reverie.core.archive.manifest import FORMAT, FORMAT_VERSION, ConditionFacts, Manifest
from reverie.core.archive.reading import MANIFEST, blocks, group_of
from reverie.core.archive.safety import BYTES_PER_BYTE, FREE_BYTES
from reverie.core.spec.description import scored_epoch
from reverie.core.trial.record import Record, gap_value, is_gap, plain, widened

#: Groups of dense floats, which compression would shrink by a tenth and slow tenfold.
DENSE_GROUPS = ("weights", "momentum", "snapshots")
_PIECE = 16_384


def is_dense(path: str) -> bool:
    return path.startswith("networks/") and path.split("/")[2] in DENSE_GROUPS


class Writer:
    """Fills an empty file. A part leaves out the scales and data files that only readers need."""

    def __init__(
        self,
        file: h5py.File,
        manifest: Manifest,
        scales: bool = True,
        pause: Callable[[], None] = lambda: None,
    ) -> None:
        """`pause` is called between blocks, and may raise."""
        self.file, self._pause = file, pause
        self._scales, self._declared, self._stored = scales, 0, 0
        self.file.attrs["format"] = np.bytes_(FORMAT)
        self.file.attrs["format_version"] = np.int32(FORMAT_VERSION)
        text = manifest.to_json().encode()
        self.add(MANIFEST, np.array([text[at : at + _PIECE] for at in range(0, len(text), _PIECE)]))

    def add(self, name: str, values: NDArray[Any], compress: bool = False) -> Dataset:
        """Write a vector that is its own axis."""
        dataset = self._create(name, values.shape, values.dtype, compress)
        dataset.write(0, values)
        if self._scales and len(dataset):
            h5py.h5ds.set_scale(dataset.id, name.rpartition("/")[2].encode())
        return dataset

    def add_condition(
        self, facts: ConditionFacts, layout: Layout, trials: NDArray[np.int64], sources: Iterable[Block]
    ) -> None:
        """Write the sorted `trials` of a condition, from blocks that between them choose each one once."""
        group, datasets, axes = group_of(facts.label), {}, {}
        for path, form, shape in layout.datasets(len(trials)):
            gap = gap_value(form.dtype, path)
            datasets[path] = self._create(f"{group}/{path}", shape, form.dtype, not is_dense(path), gap)
            set_attribute(datasets[path].id, b"axes", "/".join(form.dims).encode())
            axes[path] = axes_of(path, form.dims)
        #: How many whole numbers each dataset has been given.
        filled = dict.fromkeys(datasets, 0)
        for block in sources:
            for rows, shift in _runs(block, trials):
                for source, variable in block.variables.items():
                    path = layout.place(source, variable)
                    filled[path] += self._copy(variable.values, rows, datasets[path], shift, path)
        scales = {
            axis: self.add(
                f"{group}/{axis}",
                trials if axis == "trial" else _coordinates(axis, length, facts),
                compress=True,
            )
            for axis, length in layout.lengths.items()
            if self._scales or axis == "trial"
        }
        for path, dataset in datasets.items():
            self._stored += dataset.id.get_storage_size()
            if self._scales and dataset.dtype.kind in "iu" and filled[path] < dataset.size:
                # So that xarray reads the gaps as NaN.
                set_attribute(dataset.id, b"_FillValue", dataset.dtype.type(gap_value(dataset.dtype, path)))
            for index, axis in enumerate(axes[path] if self._scales else ()):
                h5py.h5ds.attach_scale(dataset.id, scales[axis].id, index)

    def weigh_down(self) -> None:
        """Pad a file that is nearly all gaps, which a reader would otherwise take for a bomb."""
        if (missing := (self._declared - FREE_BYTES // 2) // (BYTES_PER_BYTE - 1) - self._stored) > 0:
            self.add("run/ballast", np.zeros(missing, np.uint8))

    def _create(
        self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any], compress: bool, gap: Any = None
    ) -> Dataset:
        dataset = Dataset.create(self.file, name, shape, dtype, compress, gap)
        self._declared += dataset.size * dtype.itemsize
        if self._scales and dtype.kind == "S":
            set_attribute(dataset.id, b"_Encoding", b"utf-8")
        return dataset

    def _copy(self, source: Any, rows: range, target: Dataset, shift: int, path: str) -> int:
        """Copy rows, and count the whole numbers among them."""
        count = 0
        for some in blocks(source, rows.start, rows.stop):
            if target.dtype.kind == "f" and target.is_encoded_like(source):
                for row in range(some.start, some.stop):
                    target.copy_row(source, row, row + shift)
            else:
                target.write(some.start + shift, values := widened(source[some], target.dtype, path))
                count += int(np.count_nonzero(~is_gap(values, path))) if values.dtype.kind in "iu" else 0
            self._pause()
        return count


def _runs(block: Block, trials: NDArray[np.int64]) -> Iterator[tuple[range, int]]:
    """The chosen rows of a block that stay together among the sorted `trials`, and how far they move."""
    rows = np.flatnonzero(block.chosen)
    shifts = np.searchsorted(trials, block.trials[rows]) - rows
    breaks = np.flatnonzero((np.diff(rows) != 1) | (np.diff(shifts) != 0)) + 1
    for run, shift in zip(np.split(rows, breaks), np.split(shifts, breaks), strict=True):
        if len(run):
            yield range(run[0], run[-1] + 1), int(shift[0])


def _coordinates(axis: str, length: int, facts: ConditionFacts) -> NDArray[Any]:
    measure, places = facts.description["measure"], np.arange(length)
    if axis == "task":
        return plain(facts.tasks)
    if axis == "epoch":
        return np.array(
            [scored_epoch(at, measure["every"], measure.get("doubling", 0)) for at in range(length)]
        )
    starts_and_steps = {
        "phase": (1, 1),
        "snapshot": (measure["snapshot_every"],) * 2,
    }
    start, step = starts_and_steps.get(axis, (0, 1))
    return start + step * places


def part_of(facts: ConditionFacts, records: Sequence[Record]) -> bytes:
    """Trials of one condition as a small archive in memory."""
    (layout, block), buffer = stack(records), io.BytesIO()
    with open_hdf5(buffer, "w") as file:
        writer = Writer(file, Manifest("part", "", len(records), (facts,), (), {}, {}), scales=False)
        writer.add_condition(facts, layout, np.sort(block.trials), [block])
        writer.weigh_down()
    return buffer.getvalue()
