"""The constants in EAML's theorems, and searches that try to break them: a file to a chapter."""

# ruff: noqa: F401 (every name imported here is public)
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
