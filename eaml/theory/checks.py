"""What the checks of all the theorems share: a verdict, the box, and a search for bad cases."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from eaml._support.arrays import Floats, Seed
from eaml._support.inputs import check_number, make_rng
from eaml.estimators.classifier import EAMLClassifier
from eaml.field import MetricField, join_genome
from eaml.gate import AnchorGate
from eaml.genetic import GeneticSearch

TOLERANCE = 1e-9  # the relative excess over a bound that is put down to floating point
PROBE = 1e-7  # the finite-difference step, as a fraction of the box's width


class Check(NamedTuple):
    """A claimed bound, and the nearest that a search came to breaking it.

    Examples
    --------
    >>> from eaml.theory import Check
    >>> check = Check(bound=4.0, worst=3.0, witness=None)
    >>> check.holds, check.tightness
    (True, 0.75)
    """

    #: What the theorem promises.
    bound: float
    #: The most extreme value found.
    worst: float
    #: Where it was found. Each check says what this holds.
    witness: Any
    #: True if the bound is a least value, and False if it is a greatest.
    lower: bool = False

    @property
    def tightness(self) -> float:
        """The share of the bound that is used, which is above 1 if the bound is broken."""
        used, allowed = (self.bound, self.worst) if self.lower else (self.worst, self.bound)
        if allowed <= 0:
            return 1.0 if used <= allowed else np.inf
        return float(used / allowed)

    @property
    def holds(self) -> bool:
        """Whether the worst value respects the bound, up to rounding."""
        return self.tightness <= 1 + TOLERANCE


@dataclass(frozen=True)
class Box:
    """The genomes that the theorems cover: every ``|S| ≤ B_s`` and every ``|U| ≤ B_u``.

    Parameters
    ----------
    n_features : int
    n_anchors, rank : int, default=4, 2
    log_scale_bound, low_rank_bound : float, default=3.0, 1.0
    floor : float, default=1e-3
        As in :class:`eaml.EAMLClassifier`.

    Examples
    --------
    >>> from eaml.theory import Box
    >>> box = Box(n_features=9)
    >>> box.n_genes, round(box.lambda_lo, 3), round(box.lambda_hi, 3)
    (54, 0.051, 38.087)
    """

    n_features: int
    n_anchors: int = 4
    rank: int = 2
    log_scale_bound: float = 3.0
    low_rank_bound: float = 1.0
    floor: float = 1e-3

    def __post_init__(self) -> None:
        check_number("n_features", self.n_features, 1, whole=True)
        check_number("n_anchors", self.n_anchors, 1, whole=True)
        check_number("rank", self.rank, 0, whole=True)
        check_number("log_scale_bound", self.log_scale_bound, 0, 300)
        check_number("low_rank_bound", self.low_rank_bound, 0)
        check_number("floor", self.floor, 0)

    @classmethod
    def of(cls, model: EAMLClassifier) -> Self:
        """Return the box that a fitted :class:`eaml.EAMLClassifier` was searched in."""
        if not (hasattr(model, "field_") and hasattr(model, "log_scale_bound")):
            raise ValueError(f"{model!r} has no box: give a fitted EAMLClassifier.")
        (K, d), r = model.field_.log_scales.shape, model.field_.low_rank.shape[1]
        return cls(d, K, r, model.log_scale_bound, model.low_rank_bound, model.field_.floor)

    @property
    def n_genes(self) -> int:
        """P = (K + r)·d."""
        return (self.n_anchors + self.rank) * self.n_features

    @property
    def limits(self) -> Floats:
        """The largest value of each gene, of shape (P,). The box is ``-limits`` to ``limits``."""
        S, U = np.ones((self.n_anchors, self.n_features)), np.ones((self.n_features, self.rank))
        return join_genome(self.log_scale_bound * S, self.low_rank_bound * U)

    @property
    def lambda_lo(self) -> float:
        """λ_lo = exp(−B_s) + ε. No eigenvalue of any M(x) is smaller."""
        return float(np.exp(-self.log_scale_bound) + self.floor)

    @property
    def lambda_hi(self) -> float:
        """λ_hi = exp(B_s) + d·r·B_u² + ε. No eigenvalue of any M(x) is larger."""
        low_rank = self.n_features * self.rank * self.low_rank_bound**2
        return float(np.exp(self.log_scale_bound) + low_rank + self.floor)

    def corners(self, n: int, random_state: Seed = None) -> Floats:
        """Return n corners, of shape (n, P): the highest, the lowest, then random ones."""
        check_number("n", n, 1, whole=True)
        signs = make_rng(random_state).choice([-1.0, 1.0], (n, self.n_genes))
        signs[:1], signs[1:2] = 1, -1
        return signs * self.limits


def hostile_fields(
    box: Box, gate: AnchorGate, n: int = 12, random_state: Seed = None
) -> list[MetricField]:
    """Return n fields at corners of the box, with the gate's τ divided by 1, 10 and 100 in turn.

    >>> from eaml import AnchorGate
    >>> from eaml.theory import Box, hostile_fields
    >>> fields = hostile_fields(Box(1, 2), AnchorGate([[-1], [1]], 1.0), 3, random_state=0)
    >>> [field.gate.temperature for field in fields]
    [1.0, 0.1, 0.01]
    """
    if gate.anchors.shape != (box.n_anchors, box.n_features):
        raise ValueError(
            f"The gate's anchors have shape {gate.anchors.shape}, but this box needs "
            f"{(box.n_anchors, box.n_features)}."
        )
    gates = [AnchorGate(gate.anchors, gate.temperature / factor) for factor in (1, 10, 100)]
    corners = box.corners(n, random_state)
    return [MetricField.from_genome(gates[i % 3], corners[i], box.floor) for i in range(n)]


def worst_case(
    badness: Callable[[Floats], ArrayLike],
    lower: ArrayLike,
    upper: ArrayLike,
    starts: ArrayLike | None = None,
    *,
    generations: int = 20,
    polish: int = 30,
    random_state: Seed = None,
) -> tuple[float, Floats]:
    """Search a box for the largest value of a function, and return it with its place.

    A genetic search sets out from the worst of the ``starts``, and L-BFGS climbs on from the
    worst point that it finds. The value is one that the function really takes, so the true
    maximum is no smaller. It may be larger.

    Parameters
    ----------
    badness : callable
        Maps an array of candidates, one in each row, to one finite number for each.
    lower, upper : array-like of shape (p,)
    starts : array-like of shape (n_starts, p), optional
        Suspects, which are clipped to the box. By default its centre.
    generations : int, default=20
        Each costs 30 candidates.
    polish : int, default=30
        About how many gradients L-BFGS may take. Each costs p + 1 candidates.
    random_state : int, Generator or None, default=None

    Examples
    --------
    >>> from eaml.theory import worst_case
    >>> value, place = worst_case(lambda v: v[:, 0] - v[:, 1] ** 2, [-1, -1], [1, 1])
    >>> round(value, 6), abs(place).round(3)
    (1.0, array([1., 0.]))
    """
    check_number("polish", polish, 0, whole=True)
    low, high = np.asarray(lower, dtype=np.float64), np.asarray(upper, dtype=np.float64)

    def values(candidates: Floats) -> Floats:
        return np.asarray(badness(candidates), dtype=np.float64)

    suspects = np.atleast_2d((low + high) / 2 if starts is None else starts).clip(low, high)
    search = GeneticSearch(max_generations=generations, patience=None, initial_spread=1.0)
    start = suspects[values(suspects).argmax()]
    found = search.minimize(lambda v: -values(v), low, high, start=start, random_state=random_state)
    worst, place = float(-found.costs[-1, 0]), found.genomes[-1]
    scale, width = abs(worst) or 1.0, np.where(high > low, high - low, 1)

    def cost_and_gradient(unit: Floats) -> tuple[float, Floats]:  # on the box scaled to [0, 1]ᵖ
        nonlocal worst, place
        steps = np.where(unit > 0.5, -PROBE, PROBE)
        candidates = (low + width * np.vstack([unit, unit + np.diag(steps)])).clip(low, high)
        seen = values(candidates)
        if seen[0] > worst:
            worst, place = float(seen[0]), candidates[0]
        return -seen[0] / scale, (seen[0] - seen[1:]) / steps / scale

    if polish:
        options = {"maxfun": polish, "ftol": 1e-12, "gtol": 1e-9}
        unit, bounds = (place - low) / width, [(0, 1)] * len(low)
        minimize(cost_and_gradient, unit, jac=True, bounds=bounds, options=options)
    return worst, place


def worst_in_ball(
    badness: Callable[[Floats], ArrayLike], radius: float, starts: Floats, random_state: Seed
) -> tuple[float, Floats]:
    """Run :func:`worst_case` over a ball about the origin, in place of a box.

    A candidate is a point, or several: ``starts`` has shape (n, d) or (n, n_points, d).
    """

    def inside(candidates: Floats) -> Floats:  # pull each point that is too long back to the rim
        points = candidates.reshape(-1, *starts.shape[1:])
        length = np.linalg.norm(points, axis=-1, keepdims=True)
        return points * np.divide(radius, length, out=np.ones_like(length), where=length > radius)

    corner = np.full(starts[0].size, radius)
    suspects = inside(starts).reshape(len(starts), -1)
    worst, place = worst_case(
        lambda v: badness(inside(v)), -corner, corner, suspects, random_state=random_state
    )
    return worst, inside(place)[0]
