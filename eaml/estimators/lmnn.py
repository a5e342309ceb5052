"""Large-margin nearest neighbours (Weinberger and Saul, 2009).

    loss = (1 − μ) Σ_ij D_ij + μ Σ_ijl max(0, 1 + D_ij − D_il) + ridge·D̄·tr M

Here j runs over the targets of row i, and l over the rows of other classes. The last term is ours,
for data with many features; D̄ is the mean of D_ij before learning.

Few rows l are *impostors*, close enough to i for a term to be above zero. So the solver works in
rounds: one scan of all pairs lists the impostors and those nearly so, and L-BFGS then looks at that
list alone. :class:`TripletLoss` is the formula; the rest is the solver, whose constants affect
only how soon it reaches the minimum.
"""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from eaml._support.arrays import Floats, Ints
from eaml._support.inputs import check_number, check_size
from eaml._support.threads import BLOCK, single_threaded, slices
from eaml.descent import lbfgs
from eaml.estimators import linear
from eaml.estimators.sample import Sample, take_sample
from eaml.neighbors.distances import euclidean_terms, paired
from eaml.neighbors.index import NeighborIndex, count_others

#: A scan takes n² time, which is minutes at this size.
MOST_ROWS = 100_000

#: The list holds at most this many pairs, and 30 more for each row.
MOST_PAIRS = 500_000

#: The hinge's corner would stall L-BFGS, so it is rounded, over a width that shrinks.
WIDTHS = (0.5, 0.15, 0.04, 0.01, 0.002)

STEPS_PER_ROUND = 20

#: Rows i; for each, an impostor l or a row nearly so; and how many such pairs each stands for.
Listed = tuple[Ints, Ints, int]


class LMNN(linear.LinearMetric):
    """Learn a linear map that brings each row's targets nearer than any row of another class.

    A row's targets are its nearest rows of the same class, chosen once before learning.

    Parameters
    ----------
    n_neighbors : int, default=3
        Targets for each row. A class too small for that gives its rows fewer.
    n_components : int, optional
        Columns of the output; by default d. With fewer, the optimum found may be a local one.
    push_weight : float, default=0.5
        μ, above 0 and at most 1: the weight of pushing impostors away. Pulling has 1 − μ.
    ridge : float or "auto", default="auto"
        The weight of a penalty on the trace of M. Zero gives LMNN as published, which overfits
        badly when features are many. "auto" is 0 for up to 100 that vary, and 5 for more.
    standardize : bool, default=True
        Choose the targets on standardised features, so that units do not matter.
    max_iter : int, default=1000
        The most steps of L-BFGS.
    tol : float, default=1e-4
        Stop when a round of 20 steps lowers the loss by less than this fraction.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, d)
        The map A, for raw rows.
    targets_ : ndarray of shape (n, k)
        Row numbers, nearest first. A row's own number stands for a target that it lacks.
    loss_ : float
        The loss of ``components_``, summed over all triplets, with any penalty. Copies are left
        out of it, and wild cells clipped.
    n_iter_ : int

    Examples
    --------
    >>> from eaml import LMNN
    >>> from eaml.datasets import load
    >>> X, y = load("wine", return_X_y=True)
    >>> round(LMNN().fit(X, y).loss_)
    209
    >>> LMNN(n_components=2).fit_transform(X, y).shape
    (178, 2)
    """

    def __init__(
        self,
        n_neighbors: int = 3,
        *,
        n_components: int | None = None,
        push_weight: float = 0.5,
        ridge: float | str = "auto",
        standardize: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.push_weight = push_weight
        self.ridge = ridge
        self.standardize = standardize
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn the map from the rows ``X``, of shape (n, d), and their classes ``y``.

        Rows with the same value in ``groups``, such as one patient's visits, are never each
        other's targets or impostors.
        """
        check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        check_number("push_weight", self.push_weight, 0, 1, above=True)
        check_number("ridge", self.ridge, 0, also=["auto"])
        self._begin_fit()
        sample = take_sample(self, X, y, groups)
        n, d = sample.rows.shape
        n_components = d if self.n_components is None else self.n_components
        check_number("n_components", n_components, 1, d, whole=True)
        self._check_size(n, d)
        advice = "Fit on a sample (sklearn.utils.resample), then transform all rows; or use ITML."
        check_size("The number of rows", n, MOST_ROWS, advice)
        with single_threaded():
            rows, factors, used = self._rescale(sample.rows)
            targets = choose_targets(rows, sample.labels, int(self.n_neighbors), sample.groups)
            found, converged = self._solve(sample._replace(rows=rows), targets, n_components)
        self.targets_ = sample.kept[targets[sample.stand_ins]]
        components = np.zeros((n_components, d))  # n rows may span fewer directions than that
        components[: len(found), used] = found * factors
        return self._finish_fit(components, converged)

    def _solve(self, sample: Sample, targets: Ints, n_components: int) -> tuple[Floats, bool]:
        """Find A as B W Qᵀ, where Q spans the rows and W evens out the loss's curvature."""
        n, d = sample.rows.shape
        ridge = (5 if d > 100 else 0) if self.ridge == "auto" else float(self.ridge)
        rows, Q = linear.within_span(sample.rows)
        steps = (rows[column] - rows for column in targets.T)
        spread = sum(step.T @ step for step in steps) / targets.size
        penalty = ridge * np.trace(spread)
        # In a basis of the span, a column may hold only rounding, which must not be magnified.
        floor = 1e-6 * rows.var(axis=0) + (0.01 * rows.var() if d > n else 0)
        W = _preconditioner(spread, floor + 2 * penalty / targets.size)
        rows = rows @ W.T
        # Start with the directions in which the data spread most, compared with the targets,
        # and at a scale that puts the average target at D = 2.
        B = np.linalg.eigh(rows.T @ rows)[1].T[::-1][:n_components]
        B *= np.sqrt(2 / max(np.trace(B @ W @ spread @ W.T @ B.T), 0.01))
        loss = TripletLoss(sample._replace(rows=rows), targets, self.push_weight, penalty * W @ W.T)
        B, converged = self._minimize(loss, B)
        return B @ W @ Q.T, converged

    def _minimize(self, loss: "TripletLoss", A: Floats) -> tuple[Floats, bool]:
        """Alternate rounds of L-BFGS with scans. Return the best map, and whether it converged."""
        self.loss_, listed = loss.scan(A)
        self.n_iter_, steps, stage = 0, 5, 0
        while self.n_iter_ < self.max_iter:
            allowed = min(steps, self.max_iter - self.n_iter_)
            trial, taken = lbfgs(partial(loss, listed, WIDTHS[stage]), A, allowed)
            self.n_iter_ += taken
            value, relisted = loss.scan(trial)
            gain = (self.loss_ - value) / max(self.loss_, 1)
            if gain > 0:
                A, self.loss_, listed = trial, value, relisted
            elif gain < -self.tol and steps > 1:  # went too far for the list to be trusted
                steps //= 2
                continue
            if stage == len(WIDTHS) - 1 and gain < self.tol and allowed == steps:
                return A, True
            if gain < 0.02:
                stage = min(stage + 1, len(WIDTHS) - 1)
            steps = min(4 * steps, STEPS_PER_ROUND)
        return A, False


def choose_targets(X: Floats, labels: Ints, k: int, groups: Ints | None = None) -> Ints:
    """Return each row's k nearest classmates outside its group, padded with its own number."""
    sizes = np.bincount(labels)
    k = max(1, min(k, sizes.max() - 1))
    targets = np.repeat(np.arange(len(X))[:, None], k, axis=1)
    for label in np.flatnonzero(sizes > 1):
        members = np.flatnonzero(labels == label)
        families = None if groups is None else groups[members]
        if found := min(k, count_others(len(members), families)):
            index, own = NeighborIndex(X[members]), np.arange(len(members))
            targets[members, :found] = members[index.search_others(own, found, None, families)[1]]
    return targets


def _preconditioner(spread: Any, floor: Floats) -> Floats:
    """Return W that makes the covariance ``spread``, of the steps to targets, near the identity.

    Searching for B in A = B W changes no optimum, but makes the loss curve about equally in all
    directions, which saves most of the steps. ``floor`` is added to the variances.
    """
    floor = floor + 0.01 * np.diag(spread)
    factor = np.linalg.cholesky(spread + np.diag(np.where(floor > 0, floor, 1)))
    return solve_triangular(factor, np.eye(len(factor)), lower=True)


class TripletLoss:
    """LMNN's loss as a function of A: exactly by :meth:`scan`, and quickly by calling it.

    The matrix ``penalty`` adds tr(A·penalty·Aᵀ).
    """

    def __init__(self, sample: Sample, targets: Ints, push_weight: float, penalty: Floats) -> None:
        self.X, self.groups = sample.rows, sample.groups
        self.labels = sample.labels.astype(np.int32)
        self.own = np.tile(np.arange(len(targets)), targets.shape[1])
        self.targets, self.push_weight, self.penalty = targets.T.ravel(), push_weight, penalty

    def scan(self, A: Floats) -> tuple[float, Listed]:
        """Return the loss over all triplets, and list the pairs (i, l) that may soon add to it."""
        Z, n = self.X @ A.T, len(self.X)
        pull, margins = self._margins(Z)
        reach = margins.max(axis=0)
        queries, references = euclidean_terms(Z)
        push, found, count, thinning, rng = 0.0, [], 0, 1, np.random.default_rng(0)
        for part in slices(n, max(64, BLOCK // n)):
            D = queries[part] @ references
            near = (2 * reach[part, None] > D) & (self.labels[part, None] != self.labels)
            if self.groups is not None:
                near &= self.groups[part, None] != self.groups
            pairs = np.flatnonzero(near)
            D, i = D.ravel()[pairs], pairs // n + part.start
            inside = np.flatnonzero(reach[i] > D)
            push += sum(np.maximum(margin[i[inside]] - D[inside], 0).sum() for margin in margins)

            # List the impostors, and about as many again of those nearest to becoming one.
            wanted = 2 * len(inside) + 5 * len(near)
            if len(pairs) > wanted:
                depth = D / reach[i]
                pairs = pairs[depth <= np.partition(depth, wanted)[wanted]]
            # Where classes overlap badly the impostors can number n². A sample then stands in.
            found.append(pairs[rng.random(len(pairs)) * thinning < 1] + part.start * n)
            count += len(found[-1])
            while count > MOST_PAIRS + 30 * n:
                found = [kept[rng.random(len(kept)) < 0.5] for kept in found]
                count, thinning = sum(map(len, found)), 2 * thinning
        rows, others = np.divmod(np.concatenate(found), n)
        value = pull + self.push_weight * push + (A @ self.penalty * A).sum()
        return float(value), (rows, others, thinning)

    def __call__(self, listed: Listed, width: float, A: Floats) -> tuple[float, Floats]:
        """Return the loss over the listed pairs, with a rounded hinge, and its gradient."""
        rows, others, thinning = listed
        Z, weight = self.X @ A.T, self.push_weight * thinning
        value, margins = self._margins(Z)
        D = paired(Z, None, Z, rows, others) - width / 2
        inside = np.flatnonzero(margins.max(axis=0)[rows] > D)
        rows, others, D = rows[inside], others[inside], D[inside]
        target_slopes, impostor_slopes = [], np.zeros(len(D))
        for margin in margins:
            # max(0, v), with a parabola in place of the corner for |v| < width / 2
            excess = margin[rows] - D
            slope = np.clip(excess / width, 0, 1)
            value += weight * float(slope @ (excess - slope * (width / 2)))
            target_slopes.append(1 - self.push_weight + weight * np.bincount(rows, slope, len(Z)))
            impostor_slopes -= weight * slope
        first, second = np.concatenate([self.own, rows]), np.concatenate([self.targets, others])
        slopes = np.concatenate([*target_slopes, impostor_slopes])
        gradient, shrink = linear.pair_gradient(self.X, Z, first, second, slopes), A @ self.penalty
        return value + float((shrink * A).sum()), gradient + 2 * shrink

    def _margins(self, Z: Floats) -> tuple[float, Floats]:
        """Return the pull term, and 1 + D_ij in shape (k, n), with −1 for a missing target."""
        D = paired(Z, None, Z, self.own, self.targets)
        margins = np.where(self.own == self.targets, -1, 1 + D)
        return (1 - self.push_weight) * float(D.sum()), margins.reshape(-1, len(Z))
