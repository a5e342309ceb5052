"""Theorem 4's radius, and a search for the moves that change a prediction."""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from eaml._support.arrays import Floats, Ints, Seed
from eaml._support.inputs import as_points, check_number, check_rows, make_rng
from eaml._support.threads import BLOCK, slices
from eaml.estimators.classifier import EAMLClassifier
from eaml.estimators.voting import FieldRule
from eaml.field import MetricField
from eaml.theory.checks import Box, Check
from eaml.theory.lipschitz import anchor_gate, enclosing_radius, query_gradient, query_lipschitz

Model = TypeVar("Model", bound=FieldRule)

RUNGS = np.linspace(0, 1, 9)[1:]  # where a ray is tried, before its first flip is bisected
TARGETS = 6  # how many of the nearest rivals a search sets out for


class Flips(NamedTuple):
    """The nearest change of prediction that a search found for each row."""

    #: How far off it is, in standardised units; infinite if none was found.
    distance: Floats
    #: The raw rows there, of shape (n, d); the given row if none was found.
    points: Floats


def box_radius(model: EAMLClassifier, X: ArrayLike) -> Floats:
    """Return Theorem 4's radius for each raw row, in standardised units.

    For k = 1 it is (miss − hit)/2C. For a larger k it is the gap between the k-th distance and
    the next over 2C, and 0 where the vote is tied. R is the length of the longest row, given or
    fitted.

    >>> from eaml import EAMLClassifier
    >>> from eaml.theory import box_radius
    >>> model = EAMLClassifier(random_state=0).fit([[0], [1], [4], [5]], [0, 0, 1, 1])
    >>> bool(box_radius(model, [[0.5]]) < model.certified_radius([[0.5]]) / 500)
    True
    """
    box, queries, rows = Box.of(model), model.standardize(X), model.index_.rows
    gate, k = anchor_gate(model.field_), model.n_neighbors_
    R = enclosing_radius(gate, np.vstack([queries, rows]))
    distance, nearest = model.index_.search(queries, min(k + 1, len(rows)))
    if k == 1:
        own = model.labels_[nearest[:, 0]]
        miss, _ = model.index_.search_rivals(queries, 1, len(rows), model.labels_, own)
        gap = miss[:, 0] - distance[:, 0]
    else:
        second, first = np.sort(model.predict_proba(X), axis=1)[:, -2:].T
        gap = distance[:, k] - distance[:, k - 1] if k < len(rows) else np.full(len(first), np.inf)
        gap = np.where(first - second > 0.5 / k, gap, 0.0)
    return gap / (2 * query_lipschitz(box, gate.temperature, R))


def with_field(model: Model, field: MetricField, n_neighbors: int | None = None) -> Model:
    """Return a copy of a fitted model that votes under another field, such as a hostile one.

    The copy keeps the training rows, their standardisation and, unless one is given, k. Records
    of the fit, such as ``history_``, still describe the original.

    >>> from eaml import EAMLClassifier, MetricField
    >>> from eaml.theory import with_field
    >>> model = EAMLClassifier(n_anchors=1, random_state=0).fit([[0, 0], [1, 1]], ["a", "b"])
    >>> fields = [MetricField(model.field_.gate, [S]) for S in ([3, -3], [-3, 3])]
    >>> [with_field(model, field).predict([[0, 1]]).item() for field in fields]
    ['a', 'b']
    """
    _check_model(model)
    k = model.n_neighbors_ if n_neighbors is None else n_neighbors
    check_number("n_neighbors", k, 1, len(model.labels_), whole=True)
    as_points(model.index_.rows, len(field.low_rank), "The model's training set")
    return model.with_field(field, k)


def _check_model(model: object) -> None:
    if not (isinstance(model, FieldRule) and hasattr(model, "n_neighbors_")):
        raise ValueError(f"{model!r} has no metric field: give a fitted EAMLClassifier.")


def find_flips(
    model: FieldRule, X: ArrayLike, *, rounds: int = 30, random_state: Seed = None
) -> Flips:
    """Search for the shortest move of each raw row that changes ``model.predict``.

    The search tries rays towards the nearest rivals, straight across the borders with them, and
    towards the gate's other regions. It then bends the best ray, towards the local border's
    normal and at random, for as long as that shortens it. Each flip is confirmed by the vote
    itself, so the true distance is no larger. It may be smaller.

    Parameters
    ----------
    model : fitted EAMLClassifier or GradientEAMLClassifier
    X : array-like of shape (n, d)
    rounds : int, default=30
        How often the best ray is bent. Each round costs about fifteen predictions of ``X``.
    random_state : int, Generator or None, default=None

    Examples
    --------
    >>> from eaml import EAMLClassifier
    >>> from eaml.theory import find_flips
    >>> model = EAMLClassifier(n_anchors=1, random_state=0).fit([[0], [2]], ["a", "b"])
    >>> flips = find_flips(model, [[0.25]], random_state=0)
    >>> flips.distance.round(3), model.predict(flips.points).tolist()
    (array([0.75]), ['b'])
    """
    _check_model(model)
    check_number("rounds", rounds, 0, whole=True)
    queries, rng = model.standardize(X), make_rng(random_state)
    parts = slices(len(queries), max(16, 8 * BLOCK // len(model.labels_)))
    moves = np.vstack([RaySearch(model, queries[part]).run(rounds, rng) for part in parts])
    raw = check_rows(model, X)
    points = np.where(moves, model.mean_ + model.scale_ * (queries + moves), raw)
    # Measured from the raw row, as a cell beyond its limit has first to come back to it.
    distance = np.linalg.norm((points - raw) / model.scale_, axis=1)
    return Flips(np.where(moves.any(axis=1), distance, np.inf), points)


def check_radius(
    model: FieldRule,
    X: ArrayLike,
    *,
    bound: ArrayLike | None = None,
    rounds: int = 30,
    random_state: Seed = None,
) -> Check:
    """Hold each raw row's radius against the nearest flip that :func:`find_flips` finds.

    ``bound`` gives the radii, by default ``model.certified_radius(X)``. The result is for the row
    whose flip comes closest to its radius, and the witness is that row's number and its flip.

    >>> from eaml import EAMLClassifier
    >>> from eaml.theory import check_radius
    >>> model = EAMLClassifier(n_anchors=1, random_state=0).fit([[0], [2]], ["a", "b"])
    >>> check_radius(model, [[0.25]]).holds, check_radius(model, [[0.25]], bound=0.8).holds
    (True, False)
    """
    flips = find_flips(model, X, rounds=rounds, random_state=random_state)
    radius = model.certified_radius(X) if bound is None else np.asarray(bound, dtype=np.float64)
    radius = np.broadcast_to(radius, flips.distance.shape)
    row = int((radius / flips.distance).argmax())
    witness = (row, flips.points[row])
    return Check(float(radius[row]), float(flips.distance[row]), witness, lower=True)


class RaySearch:
    """The best flipping move so far for each standardised query: zero until one is found."""

    def __init__(self, model: FieldRule, queries: Floats) -> None:
        self.model, self.queries, self.rows = model, queries, model.index_.rows
        self.label = model.vote(queries)
        self.move, self.length = np.zeros_like(queries), np.full(len(queries), np.inf)

    def vote(self, points: Floats) -> Ints:
        model = self.model
        raw = (model.mean_ + model.scale_ * points).clip(*model.limits_)  # as predict would round
        return model.vote((raw - model.mean_) / model.scale_)

    def run(self, rounds: int, rng: np.random.Generator) -> Floats:
        x, field = self.queries, self.model.field_
        reach = 2 * np.linalg.norm(x, axis=1) + 2 * np.linalg.norm(self.rows, axis=1).max()
        friend, rivals = self.sides(x, TARGETS)
        for rival in [*rivals.swapaxes(0, 1), rivals.mean(axis=1)]:
            self.try_rays(rival - x, np.linalg.norm(rival - x, axis=1))
            self.try_rays(self.normal(x, friend[:, 0], rival), reach)
        slopes = field.gate.slopes(x)
        for towards in (slopes - field.gate(x)[:, None] @ slopes).swapaxes(0, 1):
            self.try_rays(towards, reach)
        for _ in range(rounds):
            size = 10 ** rng.uniform(-1.5, 0.3, (len(x), 1))
            ahead, there = unit(self.move), x + self.move
            # The border that was crossed is most likely between the rows that hold the balance.
            friends, rivals = self.sides(there, (self.model.n_neighbors_ + 1) // 2)
            first = rng.integers(friends.shape[1])
            normal = self.normal(there, friends[:, first:].mean(1), rivals[:, first:].mean(1))
            self.try_rays(ahead + size * unit(normal), reach, whole=False)
            self.try_rays(ahead + size * unit(rng.normal(size=x.shape)), reach, whole=False)
        return self.move

    def sides(self, points: Floats, count: int) -> tuple[Floats, Floats]:
        """Return the nearest friends and the nearest rivals, each of shape (m, count, d)."""
        distance = self.model.field_.pairwise_distances(points, self.rows)
        friend = self.model.labels_ == self.label[:, None]
        order = [np.where(side, distance, np.inf).argsort(axis=1) for side in (friend, ~friend)]
        return self.rows[order[0][:, :count]], self.rows[order[1][:, :count]]

    def normal(self, x: Floats, friend: Floats, rival: Floats) -> Floats:
        """Return the direction in which the rival gains fastest on the friend."""
        field = self.model.field_
        return query_gradient(field, x, friend) - query_gradient(field, x, rival)

    def try_rays(self, directions: Floats, reach: Floats, whole: bool = True) -> None:
        """Keep a ray's first flip if it beats the best. Unless ``whole``, only its end is tried."""
        directions = unit(directions * self.model.varies_)  # a constant feature affects no vote
        rays = directions * np.minimum(self.length, reach)[:, None]
        rungs = RUNGS if whole else RUNGS[-1:]
        points = self.queries + rungs[:, None, None] * rays
        flipped = self.vote(np.vstack(points)).reshape(len(rungs), -1) != self.label
        better = np.flatnonzero(flipped.any(axis=0))
        if len(better):
            x, rays = self.queries[better], rays[better]
            high = rungs[flipped[:, better].argmax(axis=0)]
            low = high - rungs[0]
            for _ in range(12):
                middle = (low + high) / 2
                flips = self.vote(x + middle[:, None] * rays) != self.label[better]
                low, high = np.where(flips, low, middle), np.where(flips, middle, high)
            self.move[better] = high[:, None] * rays
            self.length[better] = np.linalg.norm(self.move[better], axis=1)


def unit(vectors: Floats) -> Floats:
    """Scale each row to length 1, unless it is zero."""
    length = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(length, length, 1)
