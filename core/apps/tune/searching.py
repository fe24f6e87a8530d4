"""The search, from an experiment to a tuned experiment file."""

import os
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import tomli_w

from reverie.core.analysis.tables import Table
from reverie.core.apps.tune.candidates import Candidate, Judge
from reverie.core.apps.tune.settings import experiment_tables
from reverie.core.apps.tune.space import Space, general_search, spaces_of
from reverie.core.archive.merging import inputs_of
from reverie.core.archive.outputs import check_writable
from reverie.core.contracts.errors import OutputExists, ReverieError, option
from reverie.core.contracts.parameters import structure, unstructure
from reverie.core.runner.running import Progress
from reverie.core.spec.description import Experiment
from reverie.core.spec.loading import Source, load
from reverie.core.spec.tuning import Tuning


@attrs.frozen
class Tuned:
    """A finished search. It serves as the tuned file's path, as in `reverie.run(tuned)`."""

    path: Path
    #: Each condition's winner, and every candidate.
    table: Table = attrs.field(repr=False)
    candidates: Table = attrs.field(repr=False)
    #: The winning values of the searched keys, by condition.
    best: Mapping[str, Mapping[str, Any]]
    #: The score, the data and the budget, in words.
    method: str

    def __fspath__(self) -> str:
        return str(self.path)


def tune(
    source: Source | Experiment,
    output: str | os.PathLike[str] | None = None,
    *,
    candidates: int | None = None,
    trials: int | None = None,
    seed: int | None = None,
    metric: str | None = None,
    measure: str | None = None,
    caps: Mapping[str, float] | None = None,
    workers: int | None = None,
    force: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Tuned:
    """Tune each condition of an experiment apart, on the same budget, and write the winners as an experiment.

    Args:
        source: A shipped name, a file's path, the same tables as a mapping, or what `reverie.load` returned.
        output: The file to write; by default `NAME-tuned.toml`. Trials are kept beside it, and reused.
        candidates: Settings to try for each condition. This and the next five replace those of `[tune]`.
        trials: Trials of each candidate.
        seed: The seed of those trials, which must differ from the experiment's.
        metric: The score. Where tasks have held-out sequences, it is taken on a validation split.
        measure: The measure of that score which decides, such as `average` or `forgetting`.
        caps: The most of each named cost, such as `examples`, in any trial of a candidate.
        workers: The number of local processes. The result does not depend on it.
        force: Replace a file that an earlier search did not write, or that has been edited since.
        progress: Called with the candidates that are done and all that are wanted.
        options: Those of `reverie.load`: `only`, `overrides`, `plugins` and `strategies`.

    Examples:
        >>> brief = {"training.epochs": 2}
        >>> tuned = reverie.tune("vik2006/no-rehearsal", candidates=2, trials=1, overrides=brief)
        >>> reverie.load(tuned).name
        'no-rehearsal-tuned'
    """
    if isinstance(source, Experiment) and options:
        raise TypeError(f"give {', '.join(options)} to reverie.load, which made this experiment")
    experiment = source if isinstance(source, Experiment) else load(source, **options)
    written = attrs.asdict(structure(Tuning, experiment.tables.get("tune", {}), "tune"), recurse=False)
    given = {"candidates": candidates, "trials": trials, "seed": seed, "metric": metric, "measure": measure}
    given = {key: value for key, value in given.items() if value is not None}
    tuning = structure(Tuning, written | given | {"caps": written["caps"] | dict(caps or {})}, "tune")
    path = Path(output or f"{experiment.name.rpartition('/')[2]}-tuned.toml").expanduser()
    folder = path.with_suffix(".candidates")
    spaces, judge = spaces_of(experiment, tuning), Judge(experiment, tuning, folder, workers)
    experiment_tables(experiment, {each.condition.label: each.settings for each in spaces}, path.parent)
    _check_output(path, folder / path.name, experiment, force)
    folder.mkdir(exist_ok=True)
    tried = _search(spaces, tuning, judge, progress)
    winners = {label: max(each, key=lambda candidate: candidate.merit) for label, each in tried.items()}
    if out := [f"{label!r} ({each.fault})" for label, each in winners.items() if each.fault]:
        raise ReverieError(f"every candidate is out for {', '.join(out)}; the first one's fault is given")
    winners |= _unconfirmed(tried, winners, tuning, judge)
    method = _method(tuning, judge, len(spaces))
    settings = {label: each.space.settings | each.values for label, each in winners.items()}
    text = textwrap.fill(method, 110, initial_indent="# ", subsequent_indent="# ") + "\n"
    tables = experiment_tables(experiment, settings, path.parent)
    text += tomli_w.dumps(tables | {"tune": _budget(tuning, spaces)})
    _check_output(path, folder / path.name, experiment, force)
    for each in (folder / path.name, path):
        each.write_text(text, "utf-8")
    best = {label: each.values for label, each in winners.items()}
    return Tuned(path, _winners(tried, winners, experiment.title, method), _listing(tried), best, method)


def _budget(tuning: Tuning, spaces: list[Space]) -> dict[str, Any]:
    """The `[tune]` table of a tuned file, by which a later entrant gets the same."""
    table = unstructure(tuning)
    named = {each.condition.label: tuning.conditions.get(each.condition.name) for each in spaces}
    table["conditions"] = {label: own for label, own in named.items() if own}
    table["search"] = general_search(tuning, [each.condition for each in spaces])
    return {key: value for key, value in table.items() if value not in (None, {})}


def _check_output(path: Path, last_written: Path, experiment: Experiment, force: bool) -> None:
    if path.suffix.lower() != ".toml":
        raise ReverieError(f"tuning writes an experiment file, so {path} must end in .toml")
    check_writable(path, inputs_of(experiment))
    if (
        path.exists()
        and not force
        and not (last_written.exists() and last_written.read_bytes() == path.read_bytes())
    ):
        raise OutputExists(
            f"{path} is not as a search left it; choose another output, or replace it with "
            f"{option('force=True', '--force')}"
        )


def _search(
    spaces: list[Space], tuning: Tuning, judge: Judge, progress: Progress | None
) -> dict[str, list[Candidate]]:
    """Every condition's candidates. A round has a few of each, and a space that is used up drops out."""
    tried: dict[str, list[Candidate]] = {space.condition.label: [] for space in spaces}
    while True:
        drawn = [
            each
            for space in spaces
            for each in _draw(space, tried[space.condition.label], tuning, judge.seed)
        ]
        done = sum(map(len, tried.values()))
        if progress:
            progress(done, len(spaces) * tuning.candidates if drawn else done)
        if not drawn:
            return tried
        judge.judge(drawn, tuning.trials)
        for candidate in drawn:
            tried[candidate.space.condition.label].append(candidate)


def _unconfirmed(
    tried: Mapping[str, list[Candidate]], winners: Mapping[str, Candidate], tuning: Tuning, judge: Judge
) -> dict[str, Candidate]:
    """The first candidates that do as well as their winners over more trials: such a win was luck."""
    pairs = {
        label: [Candidate(each.space, each.number, each.values) for each in (first, winners[label])]
        for label, (first, *_) in tried.items()
        if tuning.confirm and first is not winners[label] and not first.fault
    }
    judge.judge([each for pair in pairs.values() for each in pair], tuning.trials + tuning.confirm)
    return {label: tried[label][0] for label, (first, best) in pairs.items() if first.merit >= best.merit}


def _draw(space: Space, tried: list[Candidate], tuning: Tuning, seed: int) -> list[Candidate]:
    merits, drawn = [(each.values, each.merit) for each in tried], list[dict[str, Any]]()
    while len(drawn) < min(tuning.together, tuning.candidates - len(tried)):
        if (values := space.propose(merits, drawn, seed)) is None:
            break
        drawn.append(values)
    return [Candidate(space, number, values) for number, values in enumerate(drawn, len(tried) + 1)]


def _method(tuning: Tuning, judge: Judge, conditions: int) -> str:
    data = " on a validation split" * bool(judge.validated)
    data += " where tasks have held-out sequences" * (0 < len(judge.validated) < conditions)
    trials = f"{tuning.trials} trial" + "s" * (tuning.trials > 1)
    caps = "".join(f", with at most {cap:,.10g} {name}" for name, cap in tuning.caps.items())
    return (
        f"Tuned for {tuning.measure} {' or '.join(sorted(judge.metrics))}{data}{caps}. For each condition: "
        f"{tuning.candidates} candidates, {trials} each, seed {judge.seed}."
    )


def _changes(candidate: Candidate, first: Candidate) -> str:
    return ", ".join(
        f"{key}={value}" for key, value in candidate.values.items() if value != first.values[key]
    )


def _winners(
    tried: Mapping[str, list[Candidate]], winners: Mapping[str, Candidate], title: str, method: str
) -> Table:
    rows, notes = [], [f"{method} The best of many flatters itself: report a run of the tuned file."]
    for label, candidates in tried.items():
        first, best, out = candidates[0], winners[label], [each for each in candidates if each.fault]
        rows.append([label, len(candidates), len(out), first.score, best.score])
        notes.append(f"{label}: {_changes(best, first) or 'its own settings stay'}.")
        notes += [f"{label}, candidate {each.number}: {each.fault}" for each in out[:1]]
    return Table(["condition", "candidates", "out", "first", "best"], rows, title, notes)


def _listing(tried: Mapping[str, list[Candidate]]) -> Table:
    rows = [
        [label, each.number, each.score, each.fault, _changes(each, candidates[0])]
        for label, candidates in tried.items()
        for each in candidates
    ]
    return Table(["condition", "candidate", "score", "fault", "changes"], rows, "Candidates", keys=4)
