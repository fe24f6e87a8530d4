"""Running candidates on the tuning seed, and judging them."""

import contextlib
import hashlib
import json
import math
from collections.abc import Sequence
from pathlib import Path

import attrs
import numpy as np

from reverie.core.analysis.measures import COSTS, MEASURES
from reverie.core.analysis.results import Results, leading_score, reading
from reverie.core.apps.tune.settings import Settings, tables_of
from reverie.core.apps.tune.space import Space
from reverie.core.archive.reading import text_of
from reverie.core.contracts.errors import OutputExists, ReverieError, unknown
from reverie.core.runner.request import Request
from reverie.core.runner.running import TrialsFailed, execute
from reverie.core.spec.building import make_tasks
from reverie.core.spec.conditions import build_condition
from reverie.core.spec.description import Condition, Experiment
from reverie.core.spec.tuning import Tuning
from reverie.core.trial.record import Record
from reverie.core.trial.running import run_trial

_END_RECORDS_ONLY = {"measure.every": 0, "measure.weights": False, "measure.snapshot_every": 0}


def _means_only(condition: Condition, trial: int) -> Record:
    """A trial without its scores by position, which on real data would fill gigabytes in one search."""
    variables = run_trial(condition, trial).variables
    return Record(trial, {path: each for path, each in variables.items() if "_by_position/" not in path})


@attrs.define
class Candidate:
    """Values for a condition's searched keys, and how they did."""

    space: Space
    number: int
    values: Settings
    score: float = math.nan
    #: The score, signed so that more is better.
    merit: float = -math.inf
    #: Why it is out, if it is.
    fault: str = ""


class Judge:
    """Runs rounds of candidates. Each round is an archive in `folder`, so finished trials are reused."""

    def __init__(self, experiment: Experiment, tuning: Tuning, folder: Path, workers: int | None) -> None:
        self._experiment, self._tuning, self._folder, self._workers = experiment, tuning, folder, workers
        own_seed = experiment.condition().seed
        self.seed = (own_seed + 1000) % 2**63 if tuning.seed is None else tuning.seed
        if self.seed == own_seed:
            raise ReverieError(f"the tuning seed must differ from the experiment's, which is {own_seed}")
        if tuning.measure not in MEASURES:
            raise unknown("measure", tuning.measure, MEASURES)
        for cost in tuning.caps.keys() - COSTS.keys():
            raise unknown("cost", cost, COSTS)
        for condition in experiment.conditions:
            if tuning.metric and tuning.metric not in condition.metrics:
                raise unknown("metric", tuning.metric, condition.metrics)
        #: The conditions that have held-out sequences, and so are scored on a validation split.
        self.validated = {
            condition.label
            for condition in experiment.conditions
            if any(task.held_out_material for task in make_tasks(condition, 0))
        }
        #: The metrics that have decided.
        self.metrics: set[str] = set()

    def _condition(self, candidate: Candidate, name: str) -> Condition:
        validation = {"measure.validation": candidate.space.condition.label in self.validated}
        settings = candidate.space.settings | candidate.values | _END_RECORDS_ONLY | validation
        return build_condition(name, {}, self.seed, tables_of(settings), self._experiment.registry)

    def judge(self, candidates: Sequence[Candidate], trials: int) -> None:
        """Give each candidate its score or its fault."""
        running: dict[str, tuple[Candidate, Condition]] = {}
        for place, candidate in enumerate(candidates):
            name = f"{candidate.space.condition.label[:70]} candidate {candidate.number} ({place})"
            try:
                running[name] = candidate, self._condition(candidate, name)
            except ReverieError as error:
                if candidate.number == 1:
                    raise
                candidate.fault = f"refused: {error}"
        if running:
            with reading(self._run([condition for _, condition in running.values()], trials)) as stored:
                for name, (candidate, _) in running.items():
                    self._score(candidate, Results(stored, name))

    def _run(self, conditions: list[Condition], trials: int) -> Path:
        described = json.dumps([trials, *([each.name, each.table()] for each in conditions)])
        path = self._folder / f"{hashlib.sha256(described.encode()).hexdigest()[:16]}.h5"
        experiment = attrs.evolve(
            self._experiment, conditions=tuple(conditions), trials=trials, claims=(), only=()
        )
        request = attrs.evolve(Request.of(experiment, path, False, {}), work=_means_only)
        with contextlib.suppress(TrialsFailed):
            try:
                execute(request, self._workers)
            except OutputExists:  # A plugin has been edited since.
                execute(attrs.evolve(request, force=True), self._workers)
        return path

    def _score(self, candidate: Candidate, results: Results) -> None:
        if results.failed:
            errors = results.stored.read(results.label, "trials/error")[~results.good]
            candidate.fault = f"failed: {text_of(errors[0].item())}"
            return
        metric, measure = leading_score([results], self._tuning.metric), self._tuning.measure
        if metric.higher_is_better is None:
            raise ReverieError(f"the metric {metric.name!r} does not say what is better; tune on another")
        self.metrics.add(metric.name)
        held_out = candidate.space.condition.label in self.validated
        if not results.has(results.path("ends" + "_held_out" * held_out, metric.name)):
            raise ReverieError(f"the metric {metric.name!r} has no score on a validation split")
        candidate.score = float(results.measures(metric.name, held_out)[measure].mean())
        costs = results.costs()
        for name, cap in self._tuning.caps.items():
            if np.isnan(most := np.max(costs.get(name, np.nan))):
                candidate.fault = f"its {name} are unknown"
            elif most > cap:
                candidate.fault = f"over the cap: {most:,.10g} {name}"
        if not math.isfinite(candidate.score):
            candidate.fault = f"it has no finite {measure} {metric.name}"
        if not candidate.fault:
            # These measures are signed already, whichever way the metric points.
            rises = "transfer" in measure or (metric.higher_is_better and "forgetting" not in measure)
            candidate.merit = candidate.score if rises else -candidate.score
