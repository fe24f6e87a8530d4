"""Digests of an archive's content. HDF5's own checksums miss any change that is made through HDF5."""

import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, BinaryIO

import h5py
import numpy as np

from reverie.core.archive.datasets import Dataset, attribute
from reverie.core.archive.deferred_errors import deferring_errors
from reverie.core.archive.hdf5 import open_hdf5
from reverie.core.archive.reading import ArchiveFile, blocks, text_of
from reverie.core.contracts.errors import ReverieError

#: The start of the digest of each dataset and group, which serves to say what has changed.
MARKS, _MARK_LENGTH = "run/digests", 16
# Format 1 has each digest in `sha256`. The last two hold file addresses; `axes` says the same by name.
_LEFT_OUT = {b"sha256", b"digest", b"DIMENSION_LIST", b"REFERENCE_LIST"}


def _add_values(digest: Any, dataset: Dataset, helper: Executor) -> None:
    """A second core digests each block of a large dataset while the next is read."""
    digested: Future[None] | None = None
    for rows in blocks(dataset):
        block = dataset[rows]
        if digested:
            digested.result()
        if rows.stop < len(dataset):
            digested = helper.submit(digest.update, block.data)
        else:
            digest.update(block.data)


def _digests(file: h5py.File, helper: Executor) -> Iterator[tuple[str, Any, str]]:
    links = [b"/"]
    file.id.links.visit(links.append)
    for name in sorted(set(links) - {MARKS.encode()}):
        node, digest, keys = h5py.h5o.open(file.id, name), hashlib.sha256(name), list[bytes]()
        h5py.h5a.iterate(node, keys.append)
        for key in sorted(set(keys) - _LEFT_OUT):
            digest.update(repr((key.decode(), attribute(node, key))).encode())
        if isinstance(node, h5py.h5d.DatasetID):
            dataset = Dataset(node)
            digest.update(repr((dataset.shape, dataset.dtype.str)).encode())
            _add_values(digest, dataset, helper)
        yield name.decode(), node, digest.hexdigest()


def seal(target: BinaryIO) -> None:
    """Read a written file back, which checks its checksums, and store the digests of what it holds."""
    with ThreadPoolExecutor(2) as helper, open_hdf5(target, "r") as file:
        synced = helper.submit(os.fsync, target.fileno())  # The disk works meanwhile.
        digests = [digest for _, _, digest in _digests(file, helper)]
    synced.result()
    with deferring_errors(target, "r+") as (file, _):
        file.pop(MARKS, None)
        marks = np.array(digests, f"S{_MARK_LENGTH}")
        dataset = Dataset.create(file, MARKS, marks.shape, marks.dtype, False, None)
        dataset.write(0, marks)
        h5py.h5ds.set_scale(dataset.id, b"digests")
        file.attrs["digest"] = np.bytes_(hashlib.sha256("".join(digests).encode()).hexdigest())


def check_seal(stored: ArchiveFile) -> str:
    """The archive's digest, if the content still matches it."""
    whole, changed = hashlib.sha256(), []
    with stored.guard(), ThreadPoolExecutor(1) as helper:
        marks = set(stored.file[MARKS][()].tolist()) if stored.version > 1 else set()
        for name, node, digest in _digests(stored.file, helper):
            whole.update(digest.encode())
            if stored.version == 1 and h5py.h5a.exists(node, b"sha256"):
                marks.add(attribute(node, b"sha256")[:_MARK_LENGTH])
            if (mark := digest[:_MARK_LENGTH].encode()) not in marks:
                changed.append("the file's attributes" if name == "/" else name)
            marks.discard(mark)
        if changed or marks or text_of(stored.file.attrs.get("digest", "")) != whole.hexdigest():
            where = ", ".join(changed[:5]) or "something was removed or its digest rewritten"
            raise ReverieError(f"{stored.path} has changed since it was written: {where}")
    return whole.hexdigest()


def verify(path: str | os.PathLike[str]) -> str:
    """Read a whole archive and return its digest, or raise an error that says where it has changed.

    Args:
        path: The archive.

    Examples:
        >>> len(reverie.verify("run.h5"))
        64
    """
    with ArchiveFile(path) as stored:
        return check_seal(stored)
