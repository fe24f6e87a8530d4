"""The parts of the shipped strategies: stores, ways of replaying them, penalties, rates."""

from reverie.core.contracts.interface import is_binary
from reverie.core.contracts.learner import Pace, Supply
from reverie.core.contracts.symbols import join_rows, one_hot_indices
from reverie.core.toolkit.distillation import Response, learn_adding, patterns_by_update
from reverie.core.toolkit.missing import mean_of_present
from reverie.core.toolkit.network import in_parts
from reverie.core.toolkit.optimisers import adam_step, sgd_step
from reverie.core.toolkit.penalties import Penalty
from reverie.core.toolkit.rates import decay_weights, rate_share, shrink, with_progress
from reverie.core.toolkit.replay import (
    drawn_once,
    dream_count,
    dreams,
    dreams_ahead,
    in_turn,
    latest,
    learn_in_shares,
    rehearse,
    steady_dreams,
    sweep,
)
from reverie.core.toolkit.splits import draw_aside
from reverie.core.toolkit.stores import (
    AllExamples,
    CirculatingStore,
    EqualShares,
    Reservoir,
    dream_pool,
    frozen_copy,
    least_budget,
    random_places,
)
from reverie.core.toolkit.system import System, most_decisive

__all__ = [
    "AllExamples",
    "CirculatingStore",
    "EqualShares",
    "Pace",
    "Penalty",
    "Reservoir",
    "Response",
    "Supply",
    "System",
    "adam_step",
    "decay_weights",
    "draw_aside",
    "drawn_once",
    "dream_count",
    "dream_pool",
    "dreams",
    "dreams_ahead",
    "frozen_copy",
    "in_parts",
    "in_turn",
    "is_binary",
    "join_rows",
    "latest",
    "learn_adding",
    "learn_in_shares",
    "least_budget",
    "mean_of_present",
    "most_decisive",
    "one_hot_indices",
    "patterns_by_update",
    "random_places",
    "rate_share",
    "rehearse",
    "sgd_step",
    "shrink",
    "steady_dreams",
    "sweep",
    "with_progress",
]
