"""Exact nearest neighbours. Rows at equal distances go in the order of :mod:`.ties`."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from eaml._support.arrays import Floats, Ints
from eaml._support.threads import BLOCK, count_threads, slices
from eaml.neighbors import distances
from eaml.neighbors.shortlist import Found, in_blocks, shortlist, smallest
from eaml.neighbors.ties import number_rows, tie_order

#: Leave-one-out work asks about at most this many rows, or its cost would grow with n².
MOST_PROBES = 3000


def probe_rows(n: int) -> Ints:
    """Return all of ``range(n)``, or one fixed scattered subset of it when n is large."""
    if n <= MOST_PROBES:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, MOST_PROBES, replace=False))


def count_others(n: int, groups: Ints | None) -> int:
    """Return how many of n rows every row can have as neighbours: not itself, nor a relative."""
    return n - (1 if groups is None else int(np.bincount(groups).max()))


class Index:
    """A copy of some rows, lifted by U, to be searched. A subclass supplies the distance."""

    def __init__(
        self, rows: Floats, low_rank: Floats | None = None, *, ties: Ints | None = None
    ) -> None:
        self.low_rank = np.zeros((rows.shape[1], 0)) if low_rank is None else low_rank
        self.lifted = distances.lift(rows.copy(), self.low_rank)
        n, ties = len(rows), tie_order(number_rows(rows)) if ties is None else ties
        listed, turns = rows.take(ties, axis=0), np.arange(n)  # equal rows are listed together
        is_first = np.r_[True, (listed[1:] != listed[:-1]).any(axis=1)]
        self._rank, earlier = np.empty((2, n), np.intp)
        self._rank[ties], earlier[ties] = turns, turns - np.maximum.accumulate(turns * is_first)
        # Rows are screened in order of how many copies precede them. Otherwise they are shuffled,
        # or a search for rivals would keep all of a long opening run of the query's own class.
        self._order = ties[np.argsort(earlier[ties], kind="stable")]
        self._earlier_copies = earlier[self._order]

    @property
    def rows(self) -> Floats:
        """The rows as they were given."""
        return self.lifted[:, : len(self.low_rank)]

    def search(self, X: Floats, k: int, n_jobs: int | None = None) -> Found:
        """Return the unsquared distances and row numbers of each query's k nearest rows."""
        n = self._worth_screening(k)
        return in_blocks(lambda part: self._find(X[part], k, n), len(X), n, k, n_jobs)

    def search_others(
        self, own: Ints, k: int, n_jobs: int | None = None, groups: Ints | None = None
    ) -> Found:
        """Search from the rows numbered ``own``, each without itself and the rest of its group.

        k is reduced to the number of neighbours that every row can have.
        """
        n, found = len(self.rows), []
        others = count_others(n, groups)
        k = min(k, others)
        wanted = k + n - others
        for part in slices(len(own), 8 * BLOCK // wanted):
            asking = own[part, None]
            distance, nearest = self.search(self.rows[own[part]], wanted, n_jobs)
            keep = nearest != asking if groups is None else groups[nearest] != groups[asking]
            keep &= keep.cumsum(axis=1) <= k
            found.append((distance[keep].reshape(-1, k), nearest[keep].reshape(-1, k)))
        distance, nearest = map(np.vstack, zip(*found, strict=True))
        return distance, nearest

    def _worth_screening(self, k: int) -> int:
        """Count the rows that can be among k neighbours: only the first k copies of a row can."""
        return int(np.searchsorted(self._earlier_copies, k))

    def _find(self, X: Floats, k: int, n: int) -> Found:
        """Find the k nearest among the first n rows in screening order."""
        raise NotImplementedError


class NeighborIndex(Index):
    """Search under M(x) = diag(w(x)) + U Uᵀ.

    All rows are screened in float32, and the few that may be nearest are settled in float64.

    Parameters
    ----------
    rows : ndarray of shape (n, d)
    low_rank : ndarray of shape (d, r), optional
        U, which needs ``weights_at``. Without both, the metric is Euclidean.
    weights_at : callable, optional
        Maps queries of shape (m, d) to their positive weights w, of the same shape.
    ties : ndarray of shape (n,), optional
        The row numbers in the order in which they win ties.
    is_global : bool, default=False
        Whether the weights are the same everywhere, which halves the arithmetic.
    """

    def __init__(
        self,
        rows: Floats,
        low_rank: Floats | None = None,
        weights_at: Callable[[Floats], Floats] | None = None,
        *,
        ties: Ints | None = None,
        is_global: bool = False,
    ) -> None:
        super().__init__(rows, low_rank, ties=ties)
        (n, d), self.weights_at = rows.shape, weights_at

        # The screen sees centred and scaled rows, so that float32 loses as little as it can.
        self._centre = np.median(rows[probe_rows(n)], axis=0)
        self._unit = float(np.ptp(rows, axis=0).max()) or 1.0
        # If all queries share their weights, w·z² is known in advance, and joins ‖Uᵀz‖².
        is_global = is_global or weights_at is None
        self._used = np.r_[:d, 2 * d, 2 * d + 1] if is_global else np.r_[: 2 * d + 2]
        self._terms = np.empty((len(self._used), n), np.float32)
        for part in slices(n, BLOCK // len(self._terms)):
            z = (rows[self._order[part]] - self._centre) / self._unit
            terms = distances.reference_terms(z.T, self.low_rank)
            if is_global:
                terms[-2] += self._weights(rows[:1])[0] @ terms[d:-2]
            with np.errstate(over="ignore"):
                self._terms[:, part] = terms[self._used]

    def _weights(self, X: Floats) -> Floats:
        return self.weights_at(X) if self.weights_at else np.ones_like(X)

    def search_rivals(
        self, X: Floats, count: int, k: int, labels: Ints, own: Ints, n_jobs: int | None = None
    ) -> Found:
        """Find up to ``count`` nearest rows whose ``labels`` differ from each query's ``own``.

        Rows that follow k copies of themselves, and so never vote, are left out. Where the rivals
        run out, rows of the query's own class fill the list, at an infinite distance.
        """
        n = self._worth_screening(k)
        count, labels = min(count, n), labels[self._order]

        def find(part: slice) -> Found:
            return self._find(X[part], count, n, labels, own[part])

        return in_blocks(find, len(X), n, count, n_jobs)

    def _find(
        self, X: Floats, k: int, n: int, labels: Ints | None = None, own: Ints | None = None
    ) -> Found:
        """Search the first n rows in screening order, barring those whose label is ``own``."""

        def screen(part: slice) -> Floats:
            D = queries @ self._terms[:, part]
            if labels is not None and own is not None:
                classes, which = np.unique(own, return_inverse=True)
                D += np.where(classes[:, None] == labels[part], np.float32(np.inf), 0)[which]
            return D

        is_global = len(self._used) == X.shape[1] + 2
        weights = self._weights(self.rows[:1] if is_global else X)
        # Queries too remote for float32 give inf or NaN, which keeps every row as a candidate.
        with np.errstate(over="ignore", invalid="ignore"):
            x = (X - self._centre).T / self._unit
            terms = distances.query_terms(x, weights.T, self.low_rank)
            error, relative = distances.rounding_error(terms, np.float32)
            queries = terms.astype(np.float32)[self._used].T
            asking, places, _ = shortlist(screen, len(X), n, k, error, relative)
        rows, lifted = self._order[places], distances.lift(X, self.low_rank)
        D = distances.paired(lifted, weights, self.lifted, asking, rows)
        if labels is not None and own is not None:
            D[labels[places] == own[asking]] = np.inf
        D, nearest = smallest(D, asking, rows, self._rank, k)
        return np.sqrt(D), nearest


class TableIndex(Index):
    """Search under a distance that is no matrix product. Set ``table`` to what tabulates it."""

    table: Callable[[Floats, Floats], Floats]

    def _find(self, X: Floats, k: int, n: int) -> Found:
        def screen(part: slice) -> Floats:
            return self.table(X, self.rows[self._order[part]])

        no_error = np.zeros(len(X))
        asking, places, distance = shortlist(screen, len(X), n, k, no_error, no_error)
        return smallest(distance, asking, self._order[places], self._rank, k)


class ManhattanIndex(TableIndex):
    """Search under the Manhattan distance."""

    table = staticmethod(partial(cdist, metric="cityblock"))


class TreeIndex(Index):
    """Put a k-d tree, which is far quicker in a few dimensions, in front of a fixed metric's index.

    ``power`` is 2 for Euclidean and 1 for Manhattan. A tree orders equal distances as it pleases,
    so the queries that meet a tie go on to the index.
    """

    def __init__(self, index: Index, power: int) -> None:
        self.low_rank, self.lifted = index.low_rank, index.lifted  # shared, not copied again
        self._index, self._power, self._tree = index, power, KDTree(self.rows)

    def search(self, X: Floats, k: int, n_jobs: int | None = None) -> Found:
        workers = count_threads(n_jobs) if len(X) > 256 else 1
        distance, nearest = self._tree.query(X, k + 1, p=self._power, workers=workers)
        tied = (distance[:, 1:] <= distance[:, :-1] * (1 + 1e-9)).any(axis=1)
        if tied.any():
            distance[tied, :k], nearest[tied, :k] = self._index.search(X[tied], k, n_jobs)
        return distance[:, :k], nearest[:, :k]
