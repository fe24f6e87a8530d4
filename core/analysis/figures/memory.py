"""Scores against the memory that they cost."""

import itertools
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter

from reverie.core.analysis.costs import is_joint, keeps_examples
from reverie.core.analysis.figures.canvas import COLOURS, MARKERS, Canvas, stacked
from reverie.core.analysis.figures.sheet import Sheet
from reverie.core.analysis.measures import mean_of_known
from reverie.core.analysis.results import Results
from reverie.core.analysis.score import same_tasks
from reverie.core.analysis.statistics import interval

_PANELS = {"carried-bytes": "bytes that pass between tasks", "peak-bytes": "most bytes held while learning"}


def is_measured(results: Results) -> bool:
    costs = results.costs()
    return all(name in costs and not np.isnan(costs[name]).any() for name in _PANELS)


def memory(canvas: Canvas) -> Sheet:
    """A mark for each condition, filled if it may keep examples. A line joins the points of a sweep."""
    if unknown := len(canvas.conditions) - len(known := list(filter(is_measured, canvas.conditions))):
        canvas.notes.append(f"Conditions whose memory is unknown, and that are left out: {unknown}.")
    canvas.notes.append("Open marks keep no examples.")
    if any(map(is_joint, known)):
        canvas.notes.append("A dashed line learns all tasks at once.")
    names = canvas.first(list(dict.fromkeys(each.facts.name for each in known)), 24, "condition")
    canvas.conditions = [each for each in known if each.facts.name in names]
    panels = canvas.panels(len(_PANELS), "", canvas.quantity, height=3)
    for (cost, label), axes in zip(_PANELS.items(), panels, strict=True):
        for number, (name, colour) in enumerate(zip(names, itertools.cycle(COLOURS), strict=False)):
            points = [
                (each.costs()[cost].mean(), each) for each in canvas.conditions if each.facts.name == name
            ]
            sizes, group = zip(*sorted(points, key=lambda point: point[0]), strict=True)
            scores = stacked([interval(mean_of_known(canvas.score.terms(each, "average"))) for each in group])
            if all(map(is_joint, group)):
                for mean in scores.mean:
                    axes.axhline(mean, color=colour, linestyle="--", linewidth=1, label=canvas.word(name))
                continue
            face = "white" if all(keeps_examples(each) == "no" for each in group) else colour
            look: Any = {
                "marker": MARKERS[(number + 3 * (number // 8)) % 8],
                "ms": 5,
                "mfc": face,
                "clip_on": False,
            }
            axes.plot(sizes, scores.mean, color=colour, label=canvas.word(name), **look)
            with canvas.spread(axes, sizes, scores):
                axes.vlines(sizes, scores.low, scores.high, color=colour, linewidth=0.8)
        most = max(each.costs()[cost].mean() for each in canvas.conditions)
        axes.set_xscale("symlog", linthresh=10)
        ticks = [
            0,
            *(
                10**power
                for power in range(2, 13, 2 if most > 10**4 else 1)
                if 10**power <= max(100, 3 * most)
            ),
        ]
        axes.set_xticks(ticks, list(map(EngFormatter(unit="B"), ticks)))
        axes.set(xlabel=canvas.word(cost, label), xlim=(-5, max(100, 3 * most)))
    title = f"{canvas.score.title}, against memory"
    return canvas.finish(title, over_tasks=not same_tasks(canvas.conditions))
