"""The score that a table, comparison or figure is of, and what keeps conditions from being alike in it."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs
import numpy as np

from reverie.core.analysis.measures import COSTS, MEASURES, Values
from reverie.core.analysis.results import Results, having, is_score
from reverie.core.analysis.tables import listed
from reverie.core.archive.manifest import MetricFacts, PluginFacts
from reverie.core.contracts.errors import ReverieError, UnknownPlugin, option, unknown

if TYPE_CHECKING:
    from reverie.core.registry.manager import Entry

Phases: TypeAlias = int | Iterable[int] | None
#: The levels that a score is set against, by their group in the archive.
LEVELS = {"chance": "chance", "best_constant": "best constant"}


def flag(name: str) -> str:
    """An option's name as the user types it."""
    return option(f"`{name}`", "--" + name.replace("_", "-"))


def phases_of(conditions: Iterable[Results], phase: Phases, lowest: int = 0) -> list[int]:
    """The chosen phases, each of which some condition must have. Phase 0 stands for before training."""
    chosen = [] if phase is None else list(phase) if isinstance(phase, Iterable) else [phase]
    most = max(results.phases for results in conditions)
    for each in chosen:
        if not isinstance(each, int | np.integer) or not lowest <= each <= most:
            raise ReverieError(f"there is no phase {each!r}; choose from {lowest} to {most}")
    return list(dict.fromkeys(map(int, chosen)))


def check_names(what: str, names: Iterable[str], known: Iterable[str]) -> None:
    """Refuse the first name that is not known."""
    choices = set(known)
    for name in names:
        if name not in choices:
            raise unknown(what, name, choices)


@attrs.frozen
class Score:
    """A metric on the taught or the held-out sequences, at the end of a phase or of the run."""

    metric: MetricFacts
    held_out: bool = False
    phase: int | None = None

    @property
    def view(self) -> str:
        return "_held_out" * self.held_out

    @property
    def name(self) -> str:
        return self.metric.name + " on held-out sequences" * self.held_out

    @property
    def when(self) -> str:
        return {None: "", 0: " before training"}.get(self.phase, f" after phase {self.phase}")

    @property
    def title(self) -> str:
        return f"Final {self.name}" if self.phase is None else f"Scores in {self.name}{self.when}"

    def stage(self, results: Results) -> int:
        return results.phases if self.phase is None else self.phase

    def path(self, results: Results, group: str = "ends") -> str:
        return results.path(group + self.view, self.metric.name)

    def among(self, conditions: Iterable[Results]) -> list[Results]:
        """The conditions that have it."""
        found = having(conditions, self.metric, f"ends{self.view}")
        return [results for results in found if self.stage(results) <= results.phases]

    def members(self, conditions: Sequence[Results]) -> list[Results]:
        """The conditions that have it; there must be one."""
        if found := self.among(conditions):
            return found
        if not self.held_out:
            raise ReverieError(f"no condition has scores of {self.name}{self.when}")
        if not any(results.has_held_out for results in conditions):
            raise ReverieError(f"this run has no held-out sequences; leave out {flag('held_out')}")
        name, per = self.metric.name, self.metric.per
        raise ReverieError(
            f"the metric {name!r}, with one value per {per}, has no held-out scores in this run"
        )

    def ends(self, results: Results) -> Values:
        """The scores by trial and task. A value of the whole network counts as one task."""
        values = results.read(self.path(results), self.stage(results))
        return values.reshape(len(values), -1).astype(np.float64)

    def terms(self, results: Results, measure: str) -> Values:
        """What each task adds to a measure, by trial and task; or a cost, as one column."""
        check_names("measure", [measure], MEASURES | COSTS)
        if measure in COSTS:
            if measure not in (costs := results.costs(self.phase)):
                raise ReverieError(f"{results.label!r} has no record of {measure}{self.when}")
            return costs[measure][:, None].astype(np.float64)
        if not is_score(self.metric):
            raise ReverieError(f"{self.name} has one value for a network, so it has no {measure}")
        return results.terms(self.metric.name, self.held_out, self.phase)[measure]

    def levels(self, results: Results) -> dict[str, Any]:
        """Each task's chance level and the score of its best constant answer, where they are recorded."""
        paths = {name: f"{group}{self.view}/{self.metric.name}" for group, name in LEVELS.items()}
        found = {name: path for name, path in paths.items() if results.has(path) and is_score(self.metric)}
        return {name: results.mean(path).mean for name, path in found.items()}


def _shipped(kind: str, name: str) -> "Entry | None":
    from reverie.core.registry.manager import Registry

    with contextlib.suppress(UnknownPlugin):
        return entry if (entry := Registry().get(kind, name)).is_shipped else None
    return None


def described(metrics: list[MetricFacts]) -> list[MetricFacts]:
    """The metrics, with the unit of the shipped plugin where an older archive records none."""
    entries = [None if each.unit else _shipped("metric", each.plugin) for each in metrics]
    return [
        attrs.evolve(metric, unit=getattr(entry.plugin, "unit", "")) if entry else metric
        for metric, entry in zip(metrics, entries, strict=True)
    ]


def summary_of(plugin: PluginFacts) -> str:
    """What a plugin does, in its author's words."""
    entry = None if plugin.summary else _shipped(plugin.kind, plugin.name)
    return entry.summary if entry else plugin.summary


def same_lessons(one: Results, other: Results) -> bool:
    """Whether two conditions teach the same tasks in the same phases."""
    return one.lessons == other.lessons


def same_tasks(conditions: Sequence[Results]) -> bool:
    """Whether all were taught the same tasks, in whatever order, and so have averages over the same."""
    return len({frozenset(each.taught_tasks) for each in conditions}) == 1


def usual_measures(conditions: Sequence[Results], phase: int | None = None) -> list[str]:
    """Old and new tasks apart, unless there are none, or the same tasks come in other orders."""
    first = conditions[0]
    reordered = not all(same_lessons(first, each) for each in conditions) and all(
        len(each.taught_tasks) == len(first.taught_tasks) for each in conditions
    )
    serial = any(each.is_serial(phase) for each in conditions)
    return ["retention", "newest"] if serial and not reordered else ["average"]


def unlike(conditions: Sequence[Results], metric: MetricFacts, over_tasks: bool) -> Iterator[str]:
    """Notes for scores that stand side by side and are not of the same thing."""
    # A swept parameter of the metric is in plain sight.
    groups: dict[str, list[Results]] = {}
    for results in conditions:
        groups.setdefault(str(results.facts.swept), []).append(results)
    pairs = [(first, other) for first, *rest in groups.values() for other in rest]
    if any(one.metric_settings(metric.name) != other.metric_settings(metric.name) for one, other in pairs):
        yield f"The conditions differ in the parameters of {metric.name}, so their scores are not comparable."
    if over_tasks and (odd := [each.label for each in conditions if not same_lessons(conditions[0], each)]):
        yield f"The schedule differs in {listed(odd, 3)}, so these means need not be over the same tasks."
