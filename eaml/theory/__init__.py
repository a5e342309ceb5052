"""The constants in EAML's theorems, and searches that try to break them."""

from eaml.theory.checks import Box, Check, hostile_fields, worst_case
from eaml.theory.convergence import check_descent, check_hit_chance, hitting_time, log10_hit_chance
from eaml.theory.generalization import (
    check_gap,
    generalization_bound,
    neighbor_error,
    samples_needed,
)
from eaml.theory.lipschitz import (
    box_lipschitz,
    check_lipschitz,
    check_query_slope,
    field_slope,
    fitted_lipschitz,
    log_scale_drift,
    query_lipschitz,
)
from eaml.theory.positivity import (
    check_eigenvalues,
    check_slope,
    distance_lipschitz,
    objective_lipschitz,
)
from eaml.theory.robustness import Flips, box_radius, check_radius, find_flips, with_field

__all__ = [
    "Box",
    "Check",
    "Flips",
    "box_lipschitz",
    "box_radius",
    "check_descent",
    "check_eigenvalues",
    "check_gap",
    "check_hit_chance",
    "check_lipschitz",
    "check_query_slope",
    "check_radius",
    "check_slope",
    "distance_lipschitz",
    "field_slope",
    "find_flips",
    "fitted_lipschitz",
    "generalization_bound",
    "hitting_time",
    "hostile_fields",
    "log10_hit_chance",
    "log_scale_drift",
    "neighbor_error",
    "objective_lipschitz",
    "query_lipschitz",
    "samples_needed",
    "with_field",
    "worst_case",
]
