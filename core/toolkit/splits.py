"""Drawing the sequences to set aside, so that no copy of one is taught in any task."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_UNDECIDED, _TAUGHT, _ASIDE = range(3)
_ATTEMPTS = 100


def draw_aside(
    tasks: Sequence[NDArray[np.integer]], share: float, rng: np.random.Generator, taught: Sequence[int] = ()
) -> NDArray[np.integer] | None:
    """The sequences to set aside, or None if no draw leaves every task some on each side.

    Args:
        tasks: Each task's different sequences, as numbers from 0 that are equal for copies.
        share: What each task sets aside, as nearly as the others allow.
        rng: Makes the draw.
        taught: Sequences that may not be set aside.

    Examples:
        >>> tasks = [np.array([0, 1]), np.array([1, 2])]
        >>> toolkit.draw_aside(tasks, 0.5, np.random.default_rng(0), taught=[1]).tolist()
        [0, 2]
    """
    tasks = sorted(tasks, key=len)  # Small tasks choose first, since a shared sequence is decided once.
    for _ in range(_ATTEMPTS):
        fate = np.full(np.concatenate([*tasks, [0, *taught]]).max() + 1, _UNDECIDED)
        fate[list(taught)] = _TAUGHT
        for sequences in tasks:
            quota = min(max(round(share * len(sequences)), 1), len(sequences) - 1)
            wanted = max(quota - np.count_nonzero(fate[sequences] == _ASIDE), 0)
            free = rng.permutation(sequences[fate[sequences] == _UNDECIDED])
            fate[free[:wanted]], fate[free[wanted:]] = _ASIDE, _TAUGHT
        if all(np.ptp(fate[sequences]) for sequences in tasks):
            return np.flatnonzero(fate == _ASIDE)
    return None
