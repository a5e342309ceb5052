"""Theorem 1: every M(x) has its eigenvalues in one band. Theorem 2: J has no jumps.

A step between genomes is measured by its largest entry, ‖θ − θ′‖∞.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from eaml._support.arrays import Floats, Seed
from eaml._support.inputs import as_points, check_number, make_rng
from eaml.field import MetricField
from eaml.objective import Objective
from eaml.theory.checks import Box, Check, worst_case, worst_in_ball


def check_eigenvalues(
    field: MetricField, box: Box, X: ArrayLike, random_state: Seed = None
) -> tuple[Check, Check]:
    """Search for the smallest and the largest eigenvalue of a field, against the box's band.

    Parameters
    ----------
    field : MetricField
    box : Box
        Gives λ_lo and λ_hi. A field from outside the box may well fail.
    X : array-like of shape (n, d)
        Standardised rows. The search starts from them, and covers the smallest ball round the
        origin that holds them all.
    random_state : int, Generator or None, default=None

    Returns
    -------
    low, high : Check
        Each witness is a point x, of shape (d,).

    Examples
    --------
    >>> from eaml import AnchorGate, MetricField
    >>> from eaml.theory import Box, check_eigenvalues
    >>> field = MetricField(AnchorGate([[-1.0], [1.0]], 0.1), [[-1.0], [3.0]])
    >>> low, high = check_eigenvalues(field, Box(1, 2, rank=0), [[2.0]], random_state=0)
    >>> round(low.tightness, 2), round(high.tightness, 2)
    (0.14, 1.0)
    """
    rows, rng = as_points(X, box.n_features), make_rng(random_state)
    radius = float(np.linalg.norm(rows, axis=1).max())

    def extremes(points: Floats) -> tuple[Floats, Floats]:
        values = np.linalg.eigvalsh(field.metric_at(points))
        rounding = box.n_features * np.finfo(np.float64).eps * values[:, -1]
        return values[:, 0] + rounding, values[:, -1]

    low, x_low = worst_in_ball(lambda x: -extremes(x)[0], radius, rows, rng)
    high, x_high = worst_in_ball(lambda x: extremes(x)[1], radius, rows, rng)
    return Check(box.lambda_lo, -low, x_low, lower=True), Check(box.lambda_hi, high, x_high)


def distance_lipschitz(box: Box, radius: float) -> float:
    """Return G, the most that D(x, z) changes per unit step of the genome, for ‖x‖, ‖z‖ ≤ R.

    The stochastic-neighbour error changes by at most G/2.

    >>> from eaml.theory import Box, distance_lipschitz
    >>> round(distance_lipschitz(Box(3), radius=3.0))
    1155
    """
    check_number("radius", radius, 0)
    # G = 4R² (exp B_s + 2 r d B_u)
    low_rank = 2 * box.rank * box.n_features * box.low_rank_bound
    return float(4 * radius**2 * (np.exp(box.log_scale_bound) + low_rank))


def objective_lipschitz(objective: Objective, box: Box, radius: float) -> float:
    """Return the most that J changes per unit step of the genome, for rows no longer than R.

    >>> from eaml import AnchorGate, Objective
    >>> from eaml.theory import Box, objective_lipschitz
    >>> J = Objective([[-1], [0], [1]], [0, 0, 1], AnchorGate([[0]], 1.0), rank=0)
    >>> round(objective_lipschitz(J, Box(1, 1, rank=0), radius=1.0), 1)
    43.9
    """
    # L_rob: (1 + √(d r / λ_lo)) / 2γ          L_smooth: 8 B_s          L_reg: 2 max(B_s, B_u)
    margin = (1 + np.sqrt(box.n_features * box.rank / box.lambda_lo)) / (2 * objective.margin)
    slopes = [margin, 8 * box.log_scale_bound, 2 * box.limits.max()]
    return float(distance_lipschitz(box, radius) / 2 + np.dot(objective.term_weights, slopes))


def check_slope(
    function: Callable[[Floats], ArrayLike],
    box: Box,
    bound: float,
    *,
    halvings: int = 20,
    generations: int = 10,
    random_state: Seed = None,
) -> Check:
    """Search the box for the chord along which a function of the genome is steepest.

    The search tries short chords, starting near corners. The steepest is then halved again and
    again, keeping the steeper half. That never lowers the slope, and doubles it at a jump.

    Parameters
    ----------
    function : callable
        Maps a population of shape (n_genomes, P) to one number for each genome.
    box : Box
    bound : float
        The claimed Lipschitz constant.
    halvings : int, default=20
        At most 40. Beyond about 25, rounding in float64 starts to look like a jump.
    generations : int, default=10
    random_state : int, Generator or None, default=None

    Returns
    -------
    Check
        The witness holds the two ends of each chord, longest first: shape (halvings + 1, 2, P).

    Examples
    --------
    >>> from eaml.theory import Box, check_slope
    >>> box = Box(2, n_anchors=1, rank=0)
    >>> round(check_slope(lambda genomes: genomes @ [1, -2], box, 3.0, random_state=0).worst, 3)
    3.0
    >>> check_slope(lambda genomes: genomes[:, 0] > 0, box, 1000.0, random_state=0).holds
    False
    """
    check_number("halvings", halvings, 0, 40, whole=True)
    check_number("the box's largest bound", float(box.limits.max()), 0, above=True)
    rng, P = make_rng(random_state), box.n_genes
    reach = np.minimum(box.limits, box.limits.max() / 100)

    def chords(candidates: Floats) -> Floats:  # a candidate is a centre, then a direction
        step = np.where(candidates[:, P:] < 0, -reach, reach)
        return np.stack([candidates[:, :P] - step, candidates[:, :P] + step], axis=1)

    def values(genomes: Floats) -> Floats:
        return np.asarray(function(genomes), dtype=np.float64).reshape(len(genomes))

    def slopes(ends: Floats) -> Floats:
        change = np.ptp(values(ends.reshape(-1, P)).reshape(-1, 2), axis=1)
        return change / np.ptp(ends, axis=1).max(axis=1)

    corner = np.concatenate([box.limits - reach, np.ones(P)])
    starts = np.hstack([box.corners(16, rng), np.sign(box.corners(16, rng))])
    starts[-4:, :P] = 0
    _, found = worst_case(
        lambda candidates: slopes(chords(candidates)),
        -corner,
        corner,
        starts,
        generations=generations,
        polish=0,
        random_state=rng,
    )
    # The steepest direction moves each gene the way that its own slope points.
    moves = values(found[:P] + np.vstack([np.diag(reach), -np.diag(reach)]))
    uphill = np.concatenate([found[:P], moves[:P] - moves[P:]])
    rivals, path = chords(np.array([found, uphill])), []
    for _ in range(halvings + 1):
        steepness = slopes(rivals)
        path.append(rivals[steepness.argmax()])
        start, end = path[-1]
        rivals = np.array([[start, (start + end) / 2], [(start + end) / 2, end]])
    return Check(float(bound), float(steepness.max()), np.array(path))
