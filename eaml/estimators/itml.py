"""Information-theoretic metric learning (Davis, Kulis, Jain, Sra and Dhillon, 2007).

With φ(t) = t − ln t − 1, which is zero at t = 1 and positive elsewhere,

    loss = Σ φ(eigenvalues of M) + C Σ_similar φ(max(1, D/u)) + C Σ_dissimilar φ(min(1, D/ℓ)).

This is the authors' problem with each slack variable set to its best value. They project onto one
constraint at a time; in this form the loss is smooth, and L-BFGS moves all pairs at once.
Calling a :class:`LogDetLoss` gives the formula; the rest is the solver.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist

from eaml._support.arrays import Bools, Floats, Ints, Seed
from eaml._support.inputs import check_matches, check_number, check_tables, make_rng
from eaml._support.threads import single_threaded
from eaml.descent import lbfgs
from eaml.estimators import linear
from eaml.estimators.sample import take_sample
from eaml.neighbors.distances import paired

#: By default no more pairs of each kind are drawn than this, which 16 classes reach.
MOST_DEFAULT_PAIRS = 5000

#: The row numbers of each pair's two ends, and whether it is similar.
Pairs = tuple[Ints, Ints, Bools]


class ITML(linear.LinearMetric):
    """Learn the metric nearest to the Euclidean that keeps similar pairs close and others far.

    Parameters
    ----------
    gamma : float, default=1.0
        C: the weight of the pairs' bounds, against that of staying Euclidean.
    bounds : (float, float), optional
        (u, ℓ): a similar pair should have a **squared** distance of at most u, and a dissimilar
        pair of at least ℓ. By default, the 5th and 95th percentiles of the squared distances
        between distinct rows before learning, among at most 1000 rows.
    n_constraints : int, optional
        How many similar pairs, and how many dissimilar ones, :meth:`fit` draws. By default 20
        times the square of the number of classes, up to 5000.
    standardize : bool, default=True
        Stay near the Euclidean metric of the standardised features, so that units do not matter.
        If false, stay near that of the features as given.
    max_iter : int, default=2000
        The most steps of L-BFGS.
    tol : float, default=1e-6
        Stop when a round of 10 or more steps lowers the loss by less than this fraction.
    random_state : int, Generator, RandomState or None, default=None
        Decides which pairs :meth:`fit` draws.

    Attributes
    ----------
    components_ : ndarray of shape (d, d)
        The map A, for raw rows.
    bounds_ : ndarray of shape (2,)
    loss_ : float
    n_iter_ : int

    Examples
    --------
    The first feature separates a similar pair, and the second a dissimilar one.

    >>> from eaml import ITML
    >>> A, B = [[0, 0], [0, 0]], [[1, 0], [0, 1]]
    >>> model = ITML(bounds=(0.25, 4), standardize=False).fit_pairs(A, B, [True, False])
    >>> model.get_mahalanobis_matrix().diagonal().round(2)
    array([0.4, 1.6])
    """

    def __init__(
        self,
        gamma: float = 1.0,
        *,
        bounds: tuple[float, float] | None = None,
        n_constraints: int | None = None,
        standardize: bool = True,
        max_iter: int = 2000,
        tol: float = 1e-6,
        random_state: Seed = None,
    ) -> None:
        self.gamma = gamma
        self.bounds = bounds
        self.n_constraints = n_constraints
        self.standardize = standardize
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from random pairs of the rows ``X``, similar if their classes ``y`` are equal.

        Two rows with the same value in ``groups``, such as one patient's visits, make no pair.
        """
        self._begin_fit()
        if getattr(np.asarray(X[:1]) if isinstance(X, list) else X, "ndim", 2) == 3:
            raise ValueError(
                "X has three axes, but fit takes rows and their classes. To learn from pairs, "
                "call fit_pairs(pairs[:, 0], pairs[:, 1], signs)."
            )
        rows, labels, classes, families, *_ = take_sample(self, X, y, groups)
        count = self.n_constraints or min(20 * len(classes) ** 2, MOST_DEFAULT_PAIRS)
        first, second = draw_pairs(labels, count, make_rng(self.random_state))
        if families is not None:
            unrelated = families[first] != families[second]
            first, second = first[unrelated], second[unrelated]
        return self._finish_fit(*self._solve(rows, first, second, labels[first] == labels[second]))

    def fit_pairs(self, A: ArrayLike, B: ArrayLike, same: ArrayLike) -> Self:
        """Learn from the pairs ``(A[i], B[i])``, where both tables have shape (n_pairs, d).

        ``same[i]`` is True or 1 for a similar pair, and False, 0 or −1 for a dissimilar one.
        A pair of equal rows is ignored, as no metric can move it.
        """
        self._begin_fit()
        rows = np.vstack(check_tables(self, A=A, B=B))
        similar = check_matches(same, len(rows) // 2)
        first, second = np.arange(len(rows)).reshape(2, -1)
        return self._finish_fit(*self._solve(rows, first, second, similar))

    def _begin_fit(self) -> None:
        check_number("gamma", self.gamma, 0, above=True)
        check_number("n_constraints", self.n_constraints, 1, whole=True, also=[None])
        if self.bounds is not None:
            if np.shape(self.bounds) != (2,):
                raise ValueError(f"bounds={self.bounds!r} is not allowed: give two numbers.")
            near, far = self.bounds
            check_number("bounds[0]", near, 0, above=True)
            check_number("bounds[1]", far, near)
        super()._begin_fit()

    def _solve(self, rows: Floats, first: Ints, second: Ints, same: Bools) -> tuple[Floats, bool]:
        used, ends = np.unique(np.concatenate([first, second]), return_inverse=True)
        self._check_size(len(used), rows.shape[1])
        with single_threaded():
            rows, factors, columns = self._rescale(rows)
            bounds = _default_bounds(rows) if self.bounds is None else self.bounds
            self.bounds_ = np.array(bounds, dtype=np.float64)
            X, basis = linear.within_span(rows[used])
            first, second = ends.reshape(2, -1)
            apart = paired(X, None, X, first, second) > 0
            A, converged = self._minimize(X, (first[apart], second[apart], same[apart]))
            # Directions in which no pair differs stay as they were.
            found = basis @ (A - np.eye(len(A))) @ basis.T + np.eye(len(basis))
        components = np.zeros((len(columns), len(columns)))
        components[np.ix_(columns, columns)] = found * factors
        return components, converged

    def _minimize(self, X: Floats, pairs: Pairs) -> tuple[Floats, bool]:
        # A large C makes the loss stiff, so it is approached from 1, by a factor of 3 a round.
        gamma, self.n_iter_ = min(1, self.gamma), 0
        A: Floats = np.eye(X.shape[1])
        while self.n_iter_ < self.max_iter:
            steps = min(max(10, self.n_iter_ // 2), 50)
            allowed = min(steps, self.max_iter - self.n_iter_)
            loss = LogDetLoss(X, pairs, self.bounds_, gamma, A)
            end, taken = lbfgs(loss, loss.start, allowed)
            A, self.n_iter_ = loss.components(end), self.n_iter_ + taken
            self.loss_ = loss(end)[0]
            gain = (loss(loss.start)[0] - self.loss_) / max(self.loss_, 1)
            if gain < self.tol and gamma == self.gamma and allowed == steps:
                return A, True
            gamma = min(3 * gamma, self.gamma)
        return A, False


class LogDetLoss:
    """ITML's loss and gradient, in coordinates E that suit a search near the map ``around``.

    The map is A = (E / stiffness)·before, entry by entry in the bracket, where ``before`` is
    ``around`` rotated. The stiffness makes the loss curve about equally in all entries of E.
    """

    def __init__(
        self, X: Floats, pairs: Pairs, bounds: Floats, gamma: float, around: Floats
    ) -> None:
        self.first, self.second, self.same = pairs
        self.bounds, self.gamma = bounds, gamma
        Z = X @ around.T
        gaps = Z[self.first] - Z[self.second]
        D = np.einsum("ij,ij->i", gaps, gaps)
        # The curvature comes from the pairs that break their bound, or nearly do.
        active = np.where(self.same, D / bounds[0], bounds[1] / D) > 0.9
        directions = gaps[active] / np.sqrt(D[active, None])
        axes = np.linalg.eigh(directions.T @ directions)[1]
        squares = (directions @ axes) ** 2
        self.X, self.before = Z @ axes, axes.T @ around
        self.stiffness = np.sqrt(1 + gamma * squares.T @ squares)
        self.start = np.diag(np.diag(self.stiffness))

    def components(self, E: Floats) -> Floats:
        """Return the map A at the coordinates E."""
        return (E / self.stiffness) @ self.before

    def __call__(self, E: Floats) -> tuple[float, Floats]:
        B = E / self.stiffness
        A, Z = B @ self.before, self.X @ B.T
        D = paired(Z, None, Z, self.first, self.second)
        u, ell = self.bounds
        t = np.where(self.same, np.maximum(D / u, 1), np.minimum(D / ell, 1))
        # Σ φ(eigenvalues of M) = tr M − ln det M − d
        value = (A**2).sum() - 2 * np.linalg.slogdet(A)[1] - len(A)
        value += self.gamma * (t - np.log(t) - 1).sum()
        slopes = self.gamma * (t - 1) / D
        gradient = 2 * (A @ self.before.T - np.linalg.inv(B).T)
        gradient += linear.pair_gradient(self.X, Z, self.first, self.second, slopes)
        return float(value), gradient / self.stiffness


def draw_pairs(labels: Ints, count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Draw ``count`` pairs of rows within a class, if there are any, and as many across classes."""
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    # Sorted by class, place p lies in a run of size[p] classmates that begins at start[p].
    size, start, n = np.repeat(sizes, sizes), np.repeat(sizes.cumsum() - sizes, sizes), len(labels)
    p = rng.choice(np.flatnonzero(size > 1), count if sizes.max() > 1 else 0)
    mate = start[p] + (p - start[p] + rng.integers(1, size[p])) % size[p]
    q = rng.integers(n, size=count)
    stranger = (start[q] + rng.integers(size[q], n)) % n
    return order[np.concatenate([p, q])], order[np.concatenate([mate, stranger])]


def _default_bounds(X: Floats) -> Floats:
    D = pdist(X[np.random.default_rng(0).permutation(len(X))[:1000]], "sqeuclidean")
    return np.percentile(D[D > 0], [5, 95]) if D.any() else np.ones(2)
