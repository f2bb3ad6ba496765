"""The constants of the single-objective optimizer, and the rule that selects the type of its next step."""

from dataclasses import dataclass
from enum import Enum, auto


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """The constants of `KrigingSearch`. Distances are root mean squares over the variables in the unit cube."""

    max_local_dimension: int = 40  # with more numeric variables, fitting a full metric costs more than it gains
    min_rows_per_metric_entry: float = 0.25  # local steps start at this many rows for each of the d^2 entries
    basin_radius: float = 0.1  # points within this distance belong to the same basin
    # A step has stalled if it is shorter than `step_tolerance` and improves by less than
    # `depth_tolerance` * (basin depth) + `gap_tolerance` * (gap to the incumbent).
    step_tolerance: float = 0.02
    depth_tolerance: float = 3e-3
    gap_tolerance: float = 0.02
    max_stalled_steps: int = 2  # a search has converged after this many consecutive stalled steps
    min_step_length: float = 1e-7  # a shorter step terminates the search
    # A converged incumbent search takes one step in `refinement_period`, and another one immediately after an
    # improvement of more than `refinement_tolerance` * (basin depth).
    refinement_period: int = 5
    refinement_tolerance: float = 1e-4
    global_step_period: int = 4  # one in this many of the remaining steps is global
    exclusion_radius: float = 0.7  # a restart ignores points within this fraction of its distance to a better basin
    # Unless outputs are exact, one step in `greedy_step_period` scales the standard deviations by `greedy_std_scale`.
    greedy_step_period: int = 4
    greedy_std_scale: float = 0.01
    min_std_fraction: float = 0.05  # smoothing of an analytic objective, relative to its standard deviation


class StepType(Enum):
    LOCAL = auto()  # a trust-region step from the incumbent
    RESTART = auto()  # a trust-region step in another basin
    GLOBAL = auto()  # expected improvement over the whole space


def select_step(step_index: int, settings: SearchSettings, *, has_converged: bool, is_improving: bool) -> StepType:
    """Return the type of the step at `step_index`. The flags describe the incumbent search."""
    if not has_converged or is_improving or step_index % settings.refinement_period == 0:
        return StepType.LOCAL
    return StepType.GLOBAL if step_index % settings.global_step_period == 1 else StepType.RESTART
