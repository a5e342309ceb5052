"""How fast the metric can change from place to place (Theorem 3), and a distance with it."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist

from eaml._support.arrays import Floats, Seed
from eaml._support.inputs import as_points, check_number, make_rng
from eaml.certificate import Drift
from eaml.field import MetricField
from eaml.gate import AnchorGate, LinearGate
from eaml.neighbors.distances import lift, paired
from eaml.theory.checks import Box, Check, worst_in_ball


def box_lipschitz(box: Box, temperature: float, radius: float) -> float:
    """Return L_M = 4·R·B_s·exp(B_s)/τ, which bounds the slope of M for every genome in the box.

    ``temperature`` is τ, and ``radius`` is R, which no anchor is longer than.

    >>> from eaml.theory import Box, box_lipschitz
    >>> round(box_lipschitz(Box(n_features=4), temperature=1.0, radius=3.0))
    723
    """
    check_number("temperature", temperature, 0, above=True)
    check_number("radius", radius, 0)
    return float(4 * radius * box.log_scale_bound * np.exp(box.log_scale_bound) / temperature)


def fitted_lipschitz(field: MetricField, radius: float = np.inf) -> float:
    """Return L_M(θ) = max_j exp(max_k S_kj)·L_j, which bounds this field's slope everywhere.

    A :class:`~eaml.QuadraticGate` grows steeper without end, so its bound is finite only within
    a given ``radius`` of the origin.

    >>> from eaml import AnchorGate, MetricField
    >>> from eaml.theory import fitted_lipschitz
    >>> field = MetricField(AnchorGate([[-1], [1]], 1.0), [[-1], [0]])
    >>> fitted_lipschitz(field)
    1.0
    """
    if radius != np.inf:
        check_number("radius", radius, 0)
    S, bend = field.log_scales, field.gate.bend()
    # L_j = range(S_·j)·(diam(W) + 2βR)/4 bounds ‖∇s_j‖. The bend β of a linear gate is 0.
    steepest = pdist(field.gate.weights).max(initial=0) + (2 * bend * radius if bend else 0)
    largest = (np.exp(S.max(axis=0)) * np.ptp(S, axis=0)).max()
    return float(largest * steepest / 4) if largest else 0.0


def field_slope(field: MetricField, X: ArrayLike) -> Floats:
    """Return the slope of M at each standardised row: its steepest rate of change in ‖·‖₂.

    >>> from eaml import AnchorGate, MetricField
    >>> from eaml.theory import field_slope
    >>> field = MetricField(AnchorGate([[-1], [1]], 1.0), [[-1], [0]])
    >>> field_slope(field, [[0], [2]]).round(3)
    array([0.607, 0.001])
    """
    rows = as_points(X, len(field.low_rank))
    g, S, J = field.gate(rows), field.log_scales, field.gate.slopes(rows)
    s = g @ S
    # ∇s_j = Σ_k g_k (S_kj − s_j) J_k. As J = Rᵀ Qᵀ, the K columns of Rᵀ give the same lengths.
    gradients = (g[:, None] * (S.T - s[..., None])) @ np.linalg.qr(J.mT).R.mT
    return (np.exp(s) * np.linalg.norm(gradients, axis=2)).max(axis=1)


def log_scale_drift(field: MetricField, X: ArrayLike, radius: float) -> Floats:
    """Return for each standardised row a ψ that no log-scale changes by within ``radius`` of it.

    It is never more than L·radius, and far less where one region has the gate to itself.

    >>> from eaml import AnchorGate, MetricField
    >>> from eaml.theory import log_scale_drift
    >>> field = MetricField(AnchorGate([[-1], [1]], 1.0), [[-1], [0]])
    >>> log_scale_drift(field, [[0], [1]], radius=0.1).round(3)
    array([0.1  , 0.009])
    """
    check_number("radius", radius, 0)
    rows = as_points(X, len(field.low_rank))
    return Drift(field, rows)(np.full(len(rows), radius))[1]


def check_lipschitz(
    field: MetricField, X: ArrayLike, *, bound: float | None = None, random_state: Seed = None
) -> Check:
    """Search for the steepest slope of M, and hold it against a Lipschitz constant.

    The search covers the smallest ball about the origin that holds the standardised rows ``X``
    and any anchors, and starts on the borders between regions. ``bound`` is by default
    :func:`fitted_lipschitz`, which is below :func:`box_lipschitz`. The witness is the place.

    >>> from eaml import AnchorGate, MetricField
    >>> from eaml.theory import check_lipschitz
    >>> field = MetricField(AnchorGate([[-1], [1]], 1.0), [[-1], [0]])
    >>> check = check_lipschitz(field, [[-2], [2]], random_state=0)
    >>> check.holds, round(check.tightness, 2)
    (True, 0.64)
    """
    rows = as_points(X, len(field.low_rank))
    R, starts = enclosing_radius(field.gate, rows), _steep_places(field.gate, rows)
    worst, place = worst_in_ball(partial(field_slope, field), R, starts, random_state)
    return Check(fitted_lipschitz(field, R) if bound is None else bound, worst, place)


def query_lipschitz(box: Box, temperature: float, radius: float) -> float:
    """Return C = √λ_hi + R·L_M/√λ_lo: no distance changes faster as the query moves.

    ``temperature`` is τ, and ``radius`` is R, which no input or anchor is longer than.

    >>> from eaml.theory import Box, query_lipschitz
    >>> round(query_lipschitz(Box(n_features=4), temperature=1.0, radius=3.0))
    9631
    """
    slope = box_lipschitz(box, temperature, radius)
    return float(np.sqrt(box.lambda_hi) + radius * slope / np.sqrt(box.lambda_lo))


def query_gradient(field: MetricField, x: Floats, z: Floats) -> Floats:
    """Return the gradient of D(x, z) in x, row by row, the change of the metric included."""
    g, S, U, gap = field.gate(x), field.log_scales, field.low_rank, x - z
    by_share = (np.exp(g @ S) * gap**2) @ S.T
    by_logit = g * (by_share - (g * by_share).sum(axis=1, keepdims=True))
    by_gate = np.einsum("mk,mkj->mj", by_logit, field.gate.slopes(x))
    return 2 * (field.weights_at(x) * gap + gap @ U @ U.T) + by_gate


def check_query_slope(
    field: MetricField,
    box: Box,
    X: ArrayLike,
    *,
    bound: float | None = None,
    random_state: Seed = None,
) -> Check:
    """Search for the query x and the point z whose distance changes fastest as x moves.

    Both range over the smallest ball about the origin that holds the standardised rows ``X`` and
    the anchors. ``bound`` is by default :func:`query_lipschitz`; the witness is (x, z).

    >>> from eaml import AnchorGate, MetricField
    >>> from eaml.theory import Box, check_query_slope
    >>> field = MetricField(AnchorGate([[-1], [1]], 1.0), [[-3], [3]])
    >>> check_query_slope(field, Box(1, 2, 0), [[-2], [2]], random_state=0).holds
    True
    """
    U, gate, rng = field.low_rank, anchor_gate(field), make_rng(random_state)
    rows = as_points(X, len(U))
    R = enclosing_radius(gate, rows)

    def slope(pairs: Floats) -> Floats:
        x, z = pairs.swapaxes(0, 1)
        each = np.arange(len(pairs))
        D = paired(lift(x, U), field.weights_at(x), lift(z, U), each, each)
        # ∇dist = ∇D / (2·dist)
        dist = np.sqrt(np.where(D, D, 1))
        return np.linalg.norm(query_gradient(field, x, z), axis=1) / (2 * dist)

    x = _steep_places(gate, rows)
    starts = np.stack([x, rng.normal(scale=R, size=x.shape)], axis=1)
    worst, pair = worst_in_ball(slope, R, starts, rng)
    bound = query_lipschitz(box, gate.temperature, R) if bound is None else bound
    return Check(bound, worst, tuple(pair))


def anchor_gate(field: MetricField) -> AnchorGate:
    """Return the field's gate, for a result that is stated in terms of anchors and τ."""
    if not isinstance(field.gate, AnchorGate):
        raise ValueError("This field has no anchors: give one whose gate is an AnchorGate.")
    return field.gate


def enclosing_radius(gate: LinearGate, rows: Floats) -> float:
    """Return R, the length of the longest row or anchor."""
    points = np.vstack([rows, gate.anchors]) if isinstance(gate, AnchorGate) else rows
    return float(np.linalg.norm(points, axis=1).max())


def _steep_places(gate: LinearGate, rows: Floats) -> Floats:
    """Return the rows, and points on and beside the borders, where a field is steepest.

    Any anchors, and about 100 of the rows, move straight from their region towards each other one.
    """
    x = rows[:: max(1, len(rows) // 100)]
    x = np.vstack([x, gate.anchors]) if isinstance(gate, AnchorGate) else x
    logits, slopes = gate.logits(x).T, gate.slopes(x)
    normal = slopes[np.arange(len(x)), logits.argmax(axis=1), None] - slopes
    lead, squared = logits.max(axis=1, keepdims=True) - logits, (normal**2).sum(axis=2)
    steps = (lead + np.reshape([-1.5, 0, 1.5], (3, 1, 1))) / np.where(squared, squared, 1)
    borders = x[:, None] - steps[..., None] * normal
    return np.vstack([rows, borders.reshape(-1, rows.shape[1])])
