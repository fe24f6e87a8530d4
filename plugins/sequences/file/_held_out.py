"""Drawing the sequences to hold out, so that no copy of one is taught in any task."""

import numpy as np
from numpy.typing import NDArray

from reverie import ReverieError, toolkit
from reverie.plugins.sequences.file._corpus import Corpus


def distinct_sequences(corpus: Corpus) -> list[NDArray[np.intc]]:
    """For each task, the identities of its different sequences that have a target."""
    tasks = corpus.tasks
    found = [
        np.unique(corpus.identities[(tasks.places == at) & corpus.has_target])
        for at in range(len(tasks.distinct))
    ]
    for name, identities in zip(tasks.distinct, found, strict=True):
        if len(identities) < 2:
            raise ReverieError(
                f"held_out needs two or more different sequences in each task, and {name!r} has one; divide "
                "it into lines, or with a column 'sequence'"
            )
    return found


def draw_held_out(corpus: Corpus, share: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Whether each sequence is held out. Every task has one or more of each kind."""
    drawn = toolkit.draw_aside(distinct_sequences(corpus), share, rng)
    if drawn is not None:
        return np.isin(corpus.identities, drawn)
    raise ReverieError(
        "held_out cannot leave every task a sequence to learn and one to test, because the tasks share "
        "theirs; mark them in a column 'held_out'"
    )
