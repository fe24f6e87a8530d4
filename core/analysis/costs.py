"""Costs as tables show them. What was not measured is unknown, and never 0."""

from collections.abc import Callable
from typing import Any

import numpy as np

from reverie.core.analysis.measures import Values, mean_of_known
from reverie.core.analysis.results import Results
from reverie.core.analysis.tables import Shown

UNKNOWN = Shown(np.nan, "unknown")


def cell(values: Any, summary: Callable[[Any], Any]) -> Any:
    """A summary of the trials' values, if all of those are known."""
    return UNKNOWN if values is None or np.isnan(values).any() else summary(values)


def is_joint(results: Results) -> bool:
    """Whether all tasks are taught at once. Their examples are then lent, and no measure shows that cost."""
    return bool(results.taught.shape[1] == 1 and results.taught.any(axis=0).sum() > 1)


def keeps_examples(results: Results) -> str:
    """Whether real items pass between tasks. A strategy's word holds only for what it has declared."""
    if is_joint(results):
        return "all at once"
    if results.read("phases/keeps_examples").any():
        return "yes"
    measured = results.has(path := "phases/undeclared_bytes")
    return "no" if measured and not results.read(path).any() else "unknown"


def lowest_retention(results: Results, metric: str, held_out: bool = False) -> Values:
    """Each trial's worst mean score on the earlier tasks, at any scored epoch or end of a phase.

    NaN if epochs were not scored, since the ends alone would hide a dip.
    """
    curves, sleep, ends = (
        results.path(group + "_held_out" * held_out, metric) for group in ("curves", "sleep", "ends")
    )
    sign = -1 if results.metrics[metric].higher_is_better is False else 1
    known = np.isin(results.tasks, results.facts.known)
    earlier = (np.logical_or.accumulate(results.taught, axis=1) | known) & ~results.taught
    lowest = np.full(len(results), np.nan)
    for path in filter(results.has, (curves, sleep, ends)) if results.has(curves) else ():
        for trials, scores in results.blocks(path):
            rows, moments = (
                np.searchsorted(results.trials, trials),
                scores[:, 1:, None] if path == ends else scores,
            )
            means = sign * mean_of_known(np.where(earlier[rows][:, :, None], moments, np.nan))
            lowest[rows] = np.fmin(lowest[rows], np.fmin.reduce(means, axis=(1, 2)))
    return sign * lowest
