"""What is searched for a condition, and which settings come next."""

import math
import typing
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from reverie.core.apps.tune.settings import Settings, parts_of, settings_of, tables_of
from reverie.core.contracts.errors import ReverieError, unknown
from reverie.core.contracts.parameters import Search, parameter, parameters_of, structure, unstructure
from reverie.core.contracts.streams import stream
from reverie.core.spec.description import Condition, Experiment
from reverie.core.spec.tables import flatten
from reverie.core.spec.tuning import Tuning

_SEARCHED = ("strategy", "training", "network")
#: What would change the tasks, or the data that they are scored on.
_FIXED = tuple(f"training.{name}" for name in ("schedule", "only_tested", "validation", "start"))
#: With one phase these have no effect, and would only use up its candidates.
_BETWEEN_PHASES = ("training.slowing", "training.shrink")
_DRAWS, _LEAST_REACH = 30, 0.25


@attrs.frozen
class _Range:
    low: float = parameter()
    high: float = parameter()


def _written(table: Mapping[str, Any], where: str, prefix: str = "") -> Iterator[tuple[str, Search]]:
    """The searches in a table of the file, whose keys may be nested or quoted."""
    for name, value in table.items():
        key = prefix + name
        if isinstance(value, list | tuple):
            yield key, list(value)
        elif not isinstance(value, Mapping):
            raise ReverieError(f"{where}.{key} must be a list of values, or a table with low and high")
        elif "." in key:
            yield key, attrs.astuple(structure(_Range, value, f"{where}.{key}"))
        else:
            yield from _written(value, where, f"{key}.")


def _is_wide(search: Search) -> bool:
    """Whether a range spans a factor of ten, and so is searched on a logarithmic scale."""
    return bool(0 < 10 * search[0] <= search[1])


def _declared(condition: Condition) -> dict[str, Any]:
    parts = parts_of(condition)
    found = {
        f"{kind}.{name}": each
        for kind in _SEARCHED
        for name, each in parameters_of(type(parts[kind])).items()
    }
    return {key: each for key, each in found.items() if key not in _FIXED}


def general_search(tuning: Tuning, conditions: Sequence[Condition]) -> dict[str, Any]:
    """As much of `tune.search` as bears on these conditions, in the form that a file has."""
    return {
        key: search if isinstance(search, list) else {"low": search[0], "high": search[1]}
        for key, search in _written(tuning.search, "tune.search")
        if any(key in _declared(condition) for condition in conditions)
    }


def spaces_of(experiment: Experiment, tuning: Tuning) -> list["Space"]:
    """Each condition's space: the declared ranges, then `tune.search`, then the condition's own."""
    general = dict(_written(tuning.search, "tune.search"))
    names = {*experiment.tables.get("conditions", ()), *(each.name for each in experiment.conditions)}
    for name in tuning.conditions.keys() - names:
        raise unknown("condition in tune.conditions:", name, names)
    known = {key for condition in experiment.conditions for key in _declared(condition)}
    for key in general.keys() - known:
        # It may be meant for a plugin whose condition has been left out.
        kind, _, name = key.partition(".")
        plugins = (
            experiment.registry.entries(kind) if kind in ("strategy", "network") and experiment.only else ()
        )
        if not any(name in parameters_of(entry.plugin) for entry in plugins):
            raise unknown("key to tune", key, known)
    spaces = []
    for condition in experiment.conditions:
        declared, where = _declared(condition), f"tune.conditions.{condition.name}"
        own = dict(_written(tuning.conditions.get(condition.name, {}), where))
        for key in own.keys() - declared.keys():
            raise unknown(f"key to tune in {where}:", key, declared)
        written = {key: search for key, search in (general | own).items() if key in declared}
        for key in written.keys() & dict(flatten(condition.swept)).keys():
            if written[key]:
                raise ReverieError(f"{key} is swept, so it cannot be tuned too")
        if len(condition.past + condition.phases) == 1:
            for key in filter(own.get, _BETWEEN_PHASES):
                raise ReverieError(f"{where}: {key} acts between phases, and there is only one")
            written |= {key: [] for key in _BETWEEN_PHASES}
        spaces.append(Space(condition, written))
    return spaces


class Space:
    """The keys that are searched for one condition, with its own values as `start`."""

    def __init__(self, condition: Condition, written: Mapping[str, Search]) -> None:
        self.condition, self.settings, self._declared = (
            condition,
            settings_of(condition),
            _declared(condition),
        )
        values = {
            key: self.settings.get(key, unstructure(each.default) if not each.required else None)
            for key, each in self._declared.items()
        }
        searches = {key: each.search for key, each in self._declared.items() if self._by_default(key, values)}
        self._searches: dict[str, Search] = {
            key: each for key, each in (searches | dict(written)).items() if each
        }
        self.start = {key: values[key] for key in self._searches}
        self._distributions = {key: self._distribution(key) for key in self._searches}

    def _by_default(self, key: str, values: Settings) -> bool:
        """Leave what is swept, a rate that is 0, unset or by phase, and what the strategy does itself."""
        kind, _, name = key.partition(".")
        if key in dict(flatten(self.condition.swept)):
            return False
        if kind != "training":
            return True
        own = self._declared.get(f"strategy.{name}")
        withheld = values[key] == 0 and name.endswith("rate")
        return isinstance(values[key], int | float) and not withheld and not (own and own.search)

    def _distribution(self, key: str) -> BaseDistribution:
        search, (kind, _, name) = self._searches[key], key.partition(".")
        accepted = self._declared[key].type
        whole = int in (accepted, *typing.get_args(accepted)) and float not in typing.get_args(accepted)
        if isinstance(search, tuple):
            if len(search) != 2 or not search[0] < search[1]:
                raise ReverieError(f"the range of {key} must have a low below its high, not {search}")
            search = tuple(int(end) if whole and end == int(end) else end for end in search)  # type: ignore[assignment]
        own = tables_of(self.settings).get(kind, {})
        for value in search:
            table = {field: each for field, each in own.items() if field != "plugin"} | {name: value}
            try:
                structure(type(parts_of(self.condition)[kind]), table, kind)
            except ReverieError as error:
                raise ReverieError(f"cannot tune {self.condition.label!r}: {error}") from None
        if isinstance(search, list):
            return CategoricalDistribution(range(len(search)))
        low, high = search
        log = _is_wide(search)
        return IntDistribution(int(low), int(high), log) if whole else FloatDistribution(low, high, log)

    def _point(self, values: Settings) -> dict[str, Any]:
        """Values as Optuna takes them. The file's own may lie outside the space."""
        point: dict[str, Any] = {}
        for key, value in values.items():
            if isinstance(search := self._searches[key], list):
                point |= {key: search.index(value)} if value in search else {}
            elif isinstance(value, int | float):
                point[key] = min(max(value, search[0]), search[1])
        return point

    def _value(self, key: str, drawn: Any, best: Any, reach: float) -> Any:
        """What was drawn or, within a range, the value that lies `reach` of the way to it from `best`."""
        if isinstance(search := self._searches[key], list):
            return search[drawn]
        (low, high), start = search, self._point({key: best}).get(key, drawn)
        value = start * (drawn / start) ** reach if _is_wide(search) else start + reach * (drawn - start)
        if isinstance(drawn, int):
            return round(value)
        scale = value if _is_wide(search) else (high - low) / 3
        return float(min(max(round(value, 1 - math.floor(math.log10(scale))), low), high))

    def propose(
        self, tried: Sequence[tuple[Settings, float]], waiting: Sequence[Settings], seed: int
    ) -> Settings | None:
        """New values, from those tried and their merits alone, so that a resumed search takes the same path.

        They are the best so far, with a few keys moved toward what Optuna's TPE draws: within a small budget,
        drawing all keys afresh seldom beats a sensible start. None if nothing new is found.
        """
        if not tried:
            return None if waiting else self.start
        keys, taken = list(self._searches), [values for values, _ in tried] + list(waiting)
        rng = stream(seed, len(taken), "tuning")
        best, merit = max(tried, key=lambda each: each[1])
        for attempt in range(_DRAWS if keys else 0):
            afresh = merit == -math.inf or attempt >= _DRAWS // 3
            count, reach = (len(keys), 1.0) if afresh else (rng.geometric(0.5), _LEAST_REACH ** rng.random())
            chosen = {keys[at]: self._distributions[keys[at]] for at in rng.permutation(len(keys))[:count]}
            drawn = self._study(tried, afresh, int(rng.integers(2**32))).ask(chosen).params
            values = best | {key: self._value(key, drawn[key], best[key], reach) for key in drawn}
            if values not in taken:
                return values
        return None

    def _study(self, tried: Sequence[tuple[Settings, float]], at_random: bool, seed: int) -> optuna.Study:
        # Most candidates share most values, and TPE's usual 24 proposals would flee those for a range's ends.
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=len(tried) + 1 if at_random else 1,
            n_ei_candidates=1,
            multivariate=False,
            seed=seed,
        )
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        optuna.logging.set_verbosity(verbosity)
        for values, merit in tried:
            point = self._point(values)
            distributions = {key: self._distributions[key] for key in point}
            study.add_trial(optuna.trial.create_trial(params=point, distributions=distributions, value=merit))
        return study
