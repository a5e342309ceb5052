"""How far a query can move before the vote can change. Chapters 9 and 10 prove each step.

1. :class:`Drift` bounds the change of the log-scales within a ball round the query.
2. :class:`Scores` turns that into an interval for each nearby row's score: its squared distance
   less that of a pivot. Scores rank rows as distances do, but what all distances share cancels.
3. :class:`Vote` asks whether any scores within those intervals could change the vote.
4. :func:`certified_radius` finds by bisection a ball for which they cannot.

A *friend* is a row of the predicted class, and a *rival* is any other. Tables of scores hold one
query per *column*, which keeps NumPy's inner loops long.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

from eaml._support.arrays import Bools, Floats, Ints
from eaml._support.threads import BLOCK, map_threads, slices
from eaml.field import MetricField
from eaml.neighbors import distances, vote
from eaml.neighbors.index import NeighborIndex

LogWeights = Callable[[Floats], Floats | None]
Weigh = Callable[[Floats, bool], Floats]

#: Besides the k voters, this many rivals and k/4 more get an interval; the rest share one bound.
#: For k = 1, which needs no sorting, there is time for twice as many.
SPARE_RIVALS = 10
#: The bisection covers this many halvings of the radius, in this many steps: to within 2%.
OCTAVES, STEPS = 28, 10
#: Every bound is widened by this share of the numbers behind it: thousands of rounding errors.
ROUNDING = 1e-12


class Drift:
    """How far the log-scales can move while x′ stays within a radius Δ of each row x."""

    def __init__(self, field: MetricField, X: Floats) -> None:
        gate, S = field.gate, field.log_scales
        # In logarithms, as a share that underflows to zero here can take over a short way off.
        self.log_shares = log_softmax(gate.logits(X), axis=0)
        self.shares = np.exp(self.log_shares)
        self.log_scales = self.shares.T @ S
        J = gate.slopes(X)  # the gradients of the logits, which for a linear gate are W
        self.pull = _length(J - self.shares.T[:, None] @ J).T  # ‖J_k − Σ_l g_l J_l‖
        self.offset = cdist(S, self.log_scales, "chebyshev")  # max_j |S_kj − s_j(x)|
        self.bend, self.spread = gate.bend(), np.ptp(S, axis=0).max()
        self.diameter = np.max([_length(J - J[:, [k]]) for k in range(len(S))], axis=(0, 2))
        self.rounding = ROUNDING * (1 + gate.magnitude(X))

    def __call__(self, radius: Floats) -> tuple[Floats, Floats]:
        """Return gains, of shape (K, m), and ψ, of shape (m,).

        Neither Σ_k gain_k·|S_kj − s_j(x)| nor ψ is less than any |s_j(x′) − s_j(x)|.
        """
        # gain_k = min(1, g_k·(exp(Δ·pull_k + βΔ²) − 1))
        curve = self.bend * radius
        rise = radius * (self.pull + curve) + self.rounding
        grown = np.exp(np.minimum(self.log_shares + rise, 1))
        gain = np.minimum(grown - self.shares, 1)
        most = self.offset.max(axis=0)
        # The mean of range(S)·diam(J)/4 along the move, as diam(J) grows by at most 2β a unit
        slope = self.spread * (self.diameter + curve) / 4
        anywhere = np.minimum(slope * radius + self.rounding * most, most)
        return gain, np.minimum((gain * self.offset).sum(axis=0), anywhere) + ROUNDING


class Scores:
    """Intervals that hold F(z) = D(x′, z) − D(x′, z*) while x′ stays within a radius Δ of x.

    ``rows``, of shape (m, n_rows), numbers the rows z of ``index`` that each query examines. The
    pivot z* is the mean of the first ``n_pivots`` of them, or x itself if that is 0. One more
    score is appended: that of z = x.
    """

    def __init__(
        self, field: MetricField, index: NeighborIndex, X: Floats, rows: Ints, n_pivots: int
    ) -> None:
        S, U, (m, d), n_rows = field.log_scales, field.low_rank, X.shape, rows.shape[1] + 1
        self.drift, lifted = Drift(field, X), distances.lift(X, U)
        weights = np.hstack([field.weights_at(X), np.ones((m, U.shape[1]))])
        self.heaviest = weights[:, :d].max(axis=1)
        self.shared = np.linalg.norm(U, 2) ** 2 if U.size else 0.0
        self.now, self.slope, self.diagonal_slope = np.empty((3, n_rows, m))
        self.exposure = np.empty((len(S), n_rows, m))

        for part in slices(m, BLOCK // (8 * n_rows * lifted.shape[1])):
            x = lifted[part, None]
            step = np.concatenate([index.lifted.take(rows[part], axis=0), x], axis=1)
            p = np.einsum("mnj->mj", step[:, :n_pivots])[:, None] / n_pivots if n_pivots else x
            step -= p
            weighted = step * weights[part, None]
            # While M stands still, F is linear in x′ with the gradient −2 M (z − z*).
            gradient = np.tensordot(weighted[..., d:], U.T, 1)
            gradient += weighted[..., :d]
            self.slope[:, part] = 2 * _length(gradient).T
            self.diagonal_slope[:, part] = 2 * _length(weighted[..., :d]).T
            # Lifted, M is diagonal: F(z) = Σ_j F_j, F_j = w_j (z − z*)_j (z + z* − 2x)_j
            step += 2 * (p - x)
            step *= weighted
            self.now[:, part] = np.einsum("mnj->nm", step)
            # exposure_k = Σ_j |F_j|·|S_kj − s_j(x)|
            offsets = np.abs(S - self.drift.log_scales[part, None])
            self.exposure[..., part] = (np.abs(step, out=step)[..., :d] @ offsets.mT).T

    def __call__(self, radius: Floats, size: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the lower ends, the upper ends and exp(ψ). ``size`` bounds ‖x‖ + ‖z‖."""
        gain, psi = self.drift(radius)
        growth = np.expm1(psi)
        # |F′ − F| ≤ 2Δ‖M (z − z*)‖ + (e^ψ − 1)·(Σ_k gain_k·exposure_k / ψ + 2Δ‖w (z − z*)‖)
        width = np.einsum("km,knm->nm", gain * (growth / psi), self.exposure)
        width += radius * self.slope
        width += growth * radius * self.diagonal_slope
        width += ROUNDING * (self.largest_eigenvalue(1 + growth) * (size + radius) ** 2)
        return self.now - width, self.now + width, 1 + growth

    def largest_eigenvalue(self, factor: Floats | float = 1.0) -> Floats:
        """Bound λ_max(M) from above, once the diagonal has grown by at most ``factor``."""
        return factor * self.heaviest + self.shared


class Vote:
    """Whether the friends win among k voters whatever the scores, within their intervals.

    ``classes``, of shape (n_rows, m), holds the class of each row that a query examines. There are
    at least k rows, and only the first k may be friends. ``worth`` is a factor on each class's
    votes. The vote is ``exact`` if all votes count alike, so that no rounding can decide a tie.
    """

    def __init__(self, classes: Ints, predicted: Ints, k: int, worth: Floats, exact: bool) -> None:
        self.classes, self.k, self.worth, self.exact = classes, k, worth, exact
        self.is_rival = classes != predicted
        second, first = np.sort(worth)[-2:]
        self.our_worth = worth[predicted]
        self.their_worth = np.where(self.our_worth == first, second, first)  # at most
        # With fewer classes or voters than this, a split among the rivals never helps.
        self.may_split = len(worth) > 2 and k > (2 if exact else 1)

    def __call__(self, low: Floats, high: Floats, rest: Floats, weigh: Weigh) -> Bools:
        """Take the ends of the scores, and ``rest``: a lower end for all the unlisted rivals.

        ``weigh(score, most)`` is the most, or the least, that a vote with this score can weigh.
        """
        k = self.k
        low = np.where(self.is_rival, low, np.inf)
        ours = _least(np.where(self.is_rival[:k], np.inf, high[:k]), k)
        theirs = np.minimum(_least(low, k), rest)[::-1]

        def danger(score: Floats) -> Floats:
            # A rival counts a little more if it may win a tie: as the nearest, or by rounding.
            wins_ties = score <= ours[0] if self.exact else True
            return weigh(score, True) * (1 + 1000 * ROUNDING * wins_ties)

        # The i-th friend's vote is guaranteed unless the (k + 1 − i)-th rival can get ahead of it.
        sure = ours < theirs
        support = self.our_worth * (sure * weigh(ours, False)).sum(axis=0)
        threat = self.their_worth * (~sure * danger(theirs)).sum(axis=0)
        if self.may_split and not (threat < support).all():
            # Rivals of different classes do not add up. None can vote from behind k other rows.
            last = _least(high, k)[-1]
            each = (low <= last) * danger(low)
            listed = vote.tally(self.classes.T, len(self.worth), each.T) * self.worth
            unlisted = k * (rest <= last) * danger(rest) * self.their_worth
            threat = np.fmin(threat, listed.max(axis=1) + unlisted)
        return (threat <= support) & (support > 0)


def certified_radius(
    field: MetricField,
    index: NeighborIndex,
    labels: Ints,
    X: Floats,
    voters: Ints,
    predicted: Ints,
    log_weights: LogWeights,
    class_weights: Floats | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """Return a radius for each standardised row of ``X``, within which the vote cannot change.

    ``index`` holds the training rows under ``field``, and ``labels`` their class numbers.
    ``voters``, of shape (m, k), are each query's neighbours, and ``predicted`` is their verdict.
    """
    k, lengths = voters.shape[1], _length(index.rows)
    weighted = log_weights(np.ones((1, 1))) is not None
    exact = class_weights is None and not weighted
    worth = np.ones(labels.max() + 1) if class_weights is None else class_weights
    against = (labels[voters] != predicted[:, None]).sum(axis=1)
    spare = 2 * SPARE_RIVALS if k == 1 else SPARE_RIVALS + k // 4
    distance, rivals = index.search_rivals(X, against.max() + spare, k, labels, predicted, n_jobs)
    # Skip the rivals that vote. A list that is cut short holds every row, so it ends in a friend.
    places = np.minimum(against[:, None] + np.arange(spare), rivals.shape[1] - 1)
    examined = np.hstack([voters, np.take_along_axis(rivals, places, axis=1)])
    beyond = distance[np.arange(len(X)), places[:, -1]]

    @np.errstate(over="ignore", invalid="ignore")  # inf or NaN gives a test that fails
    def certify(part: slice) -> Floats:
        rows = examined[part].T.copy()
        wins = Vote(labels[rows], predicted[part], k, worth, exact)
        # Weights need true distances, which the scores are closest to if x is the pivot.
        scores = Scores(field, index, X[part], examined[part], 0 if weighted else k)
        scores.now[k:-1][~wins.is_rival[k:]] = np.inf  # padding, where the rivals ran out
        size = _length(X[part]) + lengths[rows].max(axis=0)
        stretch = np.sqrt(scores.largest_eigenvalue())

        def holds(radius: Floats) -> Bools:
            low, high, factor = scores(radius, size)
            # The score of x itself tells how far the pivot is: D(x′, z*) = D(x′, x) − F(x).
            pivot = -high[-1], scores.largest_eigenvalue(factor) * radius**2 - low[-1]
            # For the rest, dist(x′, z) ≥ exp(−ψ/2)·(dist(x, z) − Δ·√λ_max).
            gap = np.maximum(beyond[part] * (1 - ROUNDING) - radius * stretch, 0)
            rest = gap**2 / factor - pivot[1]
            weigh = partial(_weigh, log_weights, pivot, high[:k]) if weighted else _weigh_alike
            return wins(low[:-1], high[:-1], rest, weigh)

        return _largest_passing(holds, size)

    at_once = max(128, BLOCK // (16 * examined.shape[1]))
    return np.concatenate(map_threads(certify, slices(len(X), at_once), n_jobs))


def _weigh(
    log_weights: LogWeights, pivot: tuple[Floats, Floats], voters: Floats, score: Floats, most: bool
) -> Floats:
    """Bound a vote's weight from both ends of D(x′, z*). The best voter weighs at least 1."""
    D = np.vstack([voters.min(axis=0) + pivot[1], score + pivot[0 if most else 1]])
    logarithm = np.asarray(log_weights(np.sqrt(D.clip(0, 1e200)).T)).T
    return np.exp(logarithm[1:] - logarithm[0]).reshape(score.shape)


def _weigh_alike(score: Floats, most: bool) -> Floats:
    return np.ones(1)


def _largest_passing(test: Callable[[Floats], Bools], top: Floats) -> Floats:
    """Bisect the logarithm of the radius below ``top``. Return only a radius that passed, or 0."""
    found, trial = np.zeros_like(top), top * 2.0 ** (-OCTAVES / 2)
    for step in range(STEPS):
        passed, factor = test(trial), 2.0 ** (OCTAVES / 2 ** (step + 2))
        found = np.where(passed, trial, found)
        trial = trial * np.where(passed, factor, 1 / factor)
    return found


def _least(values: Floats, k: int) -> Floats:
    """Return the k smallest entries of each column, in order."""
    return values.min(axis=0, keepdims=True) if k == 1 else np.sort(values, axis=0)[:k]


def _length(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("...j,...j->...", vectors, vectors))
