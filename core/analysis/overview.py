"""A run in plain sentences: what was done, what was found, and what the words mean."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from reverie.core.analysis.condition_arrays import TASK_NAMES
from reverie.core.analysis.measures import COSTS, MEASURES, mean_of_known
from reverie.core.analysis.results import Results
from reverie.core.analysis.score import (
    LEVELS,
    Score,
    same_lessons,
    same_tasks,
    summary_of,
    unlike,
    usual_measures,
)
from reverie.core.analysis.statistics import LEVEL, Interval, interval
from reverie.core.analysis.tables import Table, Tables, listed
from reverie.core.archive.manifest import MetricFacts
from reverie.core.archive.reading import text_of
from reverie.core.trial.record import LEARNER

_STOPS = {
    "epochs": "ran all its epochs",
    "criterion": "met the criterion",
    "patience": "stopped improving on the validation split",
    "cap": "reached the cap on epochs",
    "updates": "reached the cap on updates",
    "strategy": "ended by the strategy",
    "steered": "STOPPED BY HAND",
}
_DESIGN = {
    "task": "A set of sequences, or of input-target pairs, that the network is to learn.",
    "phase": "A stretch of training on a task. After each phase the network is scored on every task.",
    "epoch": "One pass through the sequences that a phase teaches.",
    "strategy": "How the network is trained, and what it rehearses so as not to forget.",
    "condition": "One choice of strategy and settings.",
    "trial": "One independent repetition of a condition, with random numbers of its own.",
    "±": "Half the width of the 95% confidence interval of a mean over trials (Student's t).",
    "held-out": "Sequences that are scored and never taught, which test generalisation.",
    "criterion": "How well a task must be learned for its phase to end. Patience counts as one.",
    "capped": "Trials in which a phase reached its limit before its criterion. They stay in the means.",
    "chance": "The score of guessing, without a look at any answer.",
    "best constant": "The score of always giving the one answer that suits the task's taught targets best.",
    "keeps examples": "Whether the strategy stores real items between phases.",
}
_TESTS = {
    "paired": "Two conditions' trials had the same sequences and first weights, and are compared in pairs.",
    "g": "Hedges' effect size: a difference in standard deviations of the trials.",
    "p": "How often so large a difference would arise with no true one, corrected for the number of tests.",
    "needs": "About how many trials would settle an undecided difference, if it is as large as it seems.",
}
_VERDICTS = {
    "claim": "A statement of a paper, or a control of our own, that is tested on this run.",
    "reproduced": "The whole 95% interval of the measured value agrees with the claim.",
    "differs": "None of the interval agrees with the claim.",
    "undecided": "Part of the interval agrees with the claim, and part does not.",
    "no verdict": "The claim cannot be tested on this run, for the reason given.",
}


def _count(numbers: Sequence[int], thing: str) -> str:
    span = " to ".join(f"{each:,}" for each in dict.fromkeys((min(numbers), max(numbers))))
    return f"{span} {thing}" + "s" * (span != "1")


def what_was_run(conditions: list[Results]) -> Iterator[str]:
    """The design, for conditions that have scores."""
    first = conditions[0]
    orders = f"in this order: {listed(first.phase_names, 12)}"
    orders = orders if all(same_lessons(first, each) for each in conditions) else "in differing orders"
    yield (
        f"A neural network was trained in {_count([each.phases for each in conditions], 'phase')}, {orders}. "
        f"It was scored on {_count([len(each.tasks) for each in conditions], 'task')} before training and "
        f"after each phase. This was done in {_count([len(conditions)], 'condition')}, with "
        f"{_count(list(map(len, conditions)), 'trial')} each."
    )
    if known := [task for each in conditions for task in each.facts.known]:
        yield f"Training went on from a stored network, which had learned {listed(known)}."
    if drawn := [each.facts.name for each in conditions if each.has(TASK_NAMES)]:
        yield f"Each trial drew its own order in {listed(drawn)}, where tasks are named by their places."
    if tested := [task for each in conditions for task in each.only_tested]:
        yield f"Only tested, and never taught: {listed(tested)}."
    if slept := [each.facts.name for each in conditions if np.any(each.costs().get("sleep-epochs"))]:
        yield f"Phases ended with offline epochs, or sleep, in {listed(slept)}."
    if swept := [key for each in conditions for key in each.facts.swept]:
        yield f"The run varies {listed(swept)}."
    if any(each.has_held_out for each in conditions):
        yield "Some sequences were held out of training, and are scored apart."
    if kept := [f"{each.network!r} in {each.facts.name}" for each in conditions if each.network != LEARNER]:
        yield (
            f"Scores are those of a network or system that the strategy keeps, and not of the learner "
            f"alone, for: {listed(kept)}."
        )
    else:
        yield "Scores are those of the network that is given the tasks, the learner."


def cautions(conditions: list[Results]) -> Iterator[str]:
    """Steering, stops and untaught tasks, which a reader must know of before any score."""
    changes = [
        f"{results.facts.name} after epoch {change['epoch']:,} of phase {change['phase']} ("
        + listed(
            "stopped" if key == "stop" else f"{key.replace('_', ' ')} {value}" for key, value in _made(change)
        )
        + ")"
        for results in conditions
        for change in results.changes
    ]
    found = {
        "Steered by hand": changes,
        "Damaged on purpose": [
            f"{each.label} in phase {lesion.phase} ({name}, to {lesion.part})"
            for each in conditions
            for name, lesion in each.lesions.items()
        ],
        "Stopped by hand": [
            each.label for each in conditions if (each.read("phases/stop") == b"steered").any()
        ],
        "Reached a cap before the criterion": [
            f"{each.capped:,} of the {len(each):,} trials of {each.label}"
            for each in conditions
            if each.capped
        ],
        "Never taught, and so in no measure of forgetting": [
            f"{task} in {each.facts.name}" for each in conditions for task in each.untaught_tasks
        ],
    }
    return (f"{what}: {listed(names)}." for what, names in found.items() if names)


def _made(change: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    unset = (key for key, value in change.items() if value is None or value is False)
    return ((key, change[key]) for key in sorted(change.keys() - {"phase", "epoch", *unset}))


def conditions_table(conditions: list[Results]) -> Table:
    """Each condition's plugins, and how its phases ended."""
    rows = []
    for results in conditions:
        stops = collections.Counter(map(text_of, results.read("phases/stop").ravel())).most_common()
        total = len(results) * results.phases
        ends = [
            _STOPS.get(stop, stop) + f" ({count:,} of {total:,})" * (count < total) for stop, count in stops
        ]
        plugins = [results.setting(kind, "plugin") for kind in ("strategy", "network", "sequences")]
        rows.append([results.label, *plugins, results.network, "; ".join(ends)])
    return Table(["condition", "strategy", "network", "tasks from", "scored", "each phase"], rows)


def _text(value: Interval, trials: int) -> str:
    count = f" (the {value.n:,} of {trials:,} trials with a value)" * bool(value.n < trials)
    return f"{value.mean:z,.3f}" + f" ± {value.half:,.3f}" * bool(np.isfinite(value.half)) + count


def what_was_found(conditions: list[Results], score: Score, comparisons: Tables | None) -> Iterator[str]:
    """The leading score at the end, and how many of the comparisons are decided."""
    members, direction = score.among(conditions), score.metric.higher_is_better
    sense = {True: "higher is better", False: "lower is better", None: ""}[direction]
    about = "; ".join(filter(None, [score.metric.unit, sense]))
    name = score.name + " on the taught sequences" * (not score.held_out and members[0].has_held_out)
    yield f"The main score is {name}" + f" ({about})" * bool(about) + "."
    measures = {each: each.measures(score.metric.name, score.held_out) for each in members}
    trials = {each.label: len(each) for each in members}
    several = usual_measures(members) != ["average"]
    subjects = {
        "retention": "At the end, the score on the earlier tasks",
        "forgetting": "Forgetting, or how much worse those tasks had become since they were taught,",
        "newest": "The score on what was taught last",
    }
    for measure, subject in (subjects if several else {"average": "The final score"}).items():
        means = {each.label: interval(measures[each][measure]) for each in members}
        ranked = sorted((name for name in means if means[name].n), key=lambda name: -means[name].mean)
        parts = [_text(means[name], trials[name]) + f" in {name}" * (len(conditions) > 1) for name in ranked]
        if len(parts) > 4:
            yield f"{subject} ranged from {parts[-1]} to {parts[0]}."
        elif parts:
            yield f"{subject} was {', '.join(parts)}."
    for level in LEVELS.values():
        levels = [mean_of_known(found[level]) for found in map(score.levels, members) if level in found]
        if texts := list(dict.fromkeys(f"{each:z,.3f}" for each in sorted(filter(np.isfinite, levels)))):
            yield f"For scale, {level} is {' to '.join(dict.fromkeys([texts[0], texts[-1]]))}."
            break
    yield from unlike(members, score.metric, several or not same_tasks(members))
    p = np.array([row[table.columns.index("p")].value for table in comparisons or () for row in table.rows])
    if tests := int(np.count_nonzero(~np.isnan(p))):
        decided = np.count_nonzero(p < 1 - LEVEL)
        yield (
            f"Of {_count([tests], 'comparison')} between conditions, {decided:,} found a difference "
            f"(corrected p below 0.05) and {tests - decided:,} left it undecided."
        )
    elif max(map(len, members)) == 1:
        yield "One trial gives no interval, so no difference is tested."


def glossary(
    conditions: list[Results], metrics: list[MetricFacts], claims: bool
) -> dict[str, dict[str, str]]:
    """The meaning of each word that the report uses, by topic."""

    plugins = dict.fromkeys(itertools.chain(*(each.facts.plugins for each in conditions)))
    summaries = {(each.kind, each.name): summary_of(each) for each in plugins}

    def of_metric(metric: MetricFacts) -> str:
        sense = {True: " Higher is better.", False: " Lower is better.", None: ""}[metric.higher_is_better]
        meaning = summaries.get(("metric", metric.plugin)) or f"Defined by the plugin {metric.plugin!r}."
        return meaning + f" Unit: {metric.unit}." * bool(metric.unit) + sense

    parts = {f"{name} ({kind})": text for (kind, name), text in summaries.items() if kind != "metric"}
    sentences = [
        {name: f"{text[0].upper()}{text[1:]}." for name, text in each.items()} for each in (MEASURES, COSTS)
    ]
    return {
        "Scores": {metric.name: of_metric(metric) for metric in metrics},
        "Strategies, networks and tasks": {name: text for name, text in parts.items() if text},
        "The design": _DESIGN,
        "Measures, in the units of their score": sentences[0],
        "Costs of one trial": sentences[1],
        "Comparisons": _TESTS if len(conditions) > 1 else {},
        "Verdicts": _VERDICTS if claims else {},
    }
