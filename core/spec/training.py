"""The `[training]` table: what is taught in each phase, how fast, for how long, and what is damaged."""

from typing import Literal, TypeVar

import attrs

from reverie.core.contracts.data_file import DataFile
from reverie.core.contracts.parameters import parameter

MOST_EPOCHS = 10_000_000
Value = TypeVar("Value")


@attrs.frozen
class Change:
    """A change of rates in the middle of a phase, which holds until the phase ends.

    Args:
        phase: The phase, from 1.
        epoch: The epochs that are over when the change is made.
        rate: The new learning rate.
        rehearsal_rate: The new rehearsal rate.
        stop: End the phase here.

    Examples:
        >>> condition = reverie.load("vik2006/sequence-a").condition()
        >>> stop = reverie.Change(phase=1, epoch=0, stop=True)
        >>> reverie.run_trial(condition, watcher=lambda moment: stop)["phases/epochs"].tolist()
        [0]
    """

    phase: int = parameter(help="The phase, from 1.", ge=1)
    epoch: int = parameter(help="Epochs that are over when the change is made.", ge=0)
    rate: float | None = parameter(None, "The new learning rate.", ge=0)
    rehearsal_rate: float | None = parameter(None, "The new rehearsal rate.", ge=0)
    stop: bool = parameter(False, "End the phase here.")


@attrs.frozen
class Lesion:
    """Damage that is done once, at a chosen moment."""

    part: str = parameter(
        "learner",
        "`units` for the hidden units, a layer's name, or `learner` for all its weights; or the name of "
        "something that the strategy keeps, alone or as `NAME/units` or `NAME/LAYER`.",
    )
    phase: int | None = parameter(None, "The phase, from 1; by default the last.", ge=1)
    epoch: int | None = parameter(
        None,
        "Epochs that are over by then; by default it comes last, just before the phase's end record.",
        ge=0,
    )
    share: float | None = parameter(
        None, "The share of the units that is removed, or of the weights that is set to 0.", ge=0, le=1
    )
    noise: float | None = parameter(
        None, "The standard deviation of noise that is added to the weights.", ge=0
    )

    def __attrs_post_init__(self) -> None:
        if self.share is None and self.noise is None:
            raise ValueError("give share, noise or both")
        if self.noise is not None and self.part.rpartition("/")[2] == "units":
            raise ValueError("noise is added to weights; name a layer as the part, and not its units")


@attrs.frozen
class Training:
    """The `[training]` table. A list gives a value for each phase."""

    epochs: int | tuple[int, ...] = parameter(
        250, "Epochs in a phase; with a criterion, the cap.", ge=0, le=MOST_EPOCHS
    )
    rate: float | tuple[float, ...] = parameter(
        0.01, "Learning rate of the task's items; 0 withholds them.", ge=0, search=(1e-4, 1)
    )
    rehearsal_rate: float | tuple[float, ...] | None = parameter(
        None, "Learning rate of what is rehearsed; by default `rate`.", ge=0, search=(1e-4, 1)
    )
    batch: int | None = parameter(
        None,
        "Sequences in an update, for a network that learns whole sequences; by default 32.",
        ge=1,
        le=10**6,
    )
    warm_up: float = parameter(
        0.0, "Share of a phase in which both rates rise from 0.", ge=0, le=1, search=(0, 0.2)
    )
    fade: float = parameter(
        0.0, "Share of a phase, at its end, in which both rates fall to 0.", ge=0, le=1, search=(0, 1)
    )
    slowing: float = parameter(
        0.0,
        "Divide `rate` in the n-th phase by n to this power. A `rehearsal_rate` that is given stays.",
        ge=0,
        le=10,
        search=(0, 2),
    )
    shrink: float = parameter(
        1.0,
        "Multiply the weights by this before the first epoch of each later phase.",
        gt=0,
        le=1,
        search=(0.1, 1),
    )
    order: Literal["shuffled", "sequential"] = parameter("shuffled", "The order of items in an epoch.")
    criterion: float | tuple[float, ...] | None = parameter(
        None, "Stop once every output is this close to its target.", gt=0, lt=1
    )
    patience: int | None = parameter(
        None, "Stop once the loss on the validation split has not fallen for so many epochs.", ge=1
    )
    validation: float | None = parameter(
        None,
        "The share of each task's sequences that is set aside untaught; by default 0.2 where one is used.",
        gt=0,
        lt=1,
    )
    schedule: Literal["shuffled"] | tuple[str | tuple[str, ...] | dict[str, float], ...] | None = parameter(
        None,
        "What each phase teaches: a task, a list of tasks together, or a table of their proportions. "
        'By default each task once; "shuffled" draws their order for each trial.',
    )
    only_tested: tuple[str, ...] = parameter((), "Tasks that are scored, and never taught.")
    max_updates: int | tuple[int, ...] | None = parameter(
        None, "Start no further epoch once a phase has made this many weight updates.", ge=0
    )
    start: DataFile | None = parameter(
        None, "A stored network to go on from, with its past, as `Archive.start` gives it."
    )
    lesions: dict[str, Lesion] = parameter(
        attrs.Factory(dict), "Lesions and noise, each under a name of your own."
    )
    changes: tuple[Change, ...] = parameter((), "Changes by hand, as the lab records them.")

    PER_PHASE = ("epochs", "rate", "rehearsal_rate", "criterion", "max_updates")


def in_phase(setting: Value | tuple[Value, ...], number: int) -> Value:
    """The value of a `[training]` setting in a phase, counted from 1."""
    return setting[number - 1] if isinstance(setting, tuple) else setting
