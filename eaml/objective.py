"""The objective J that EAML minimises, for a whole population of genomes at once.

Chapter 6's formulas are in ``terms`` and ``_neighbor_terms``. The rest keeps the table of
distances out of memory: the training rows are cut into *tiles* of one class each, and of each tile
a query needs only two numbers, its least distance and Σ exp(least − D).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.utils.validation import check_consistent_length

from eaml._support.arrays import Bools, Floats, Ints, Seed
from eaml._support.inputs import (
    ClassWeight,
    as_points,
    check_choice,
    check_groups,
    check_labels_present,
    check_n_jobs,
    check_number,
    check_size,
    make_rng,
    number_classes,
    weigh_classes,
)
from eaml._support.threads import BLOCK, map_threads, slices
from eaml.field import split_genome
from eaml.gate import LinearGate
from eaml.neighbors.distances import query_terms, reference_terms
from eaml.neighbors.index import NeighborIndex, probe_rows
from eaml.neighbors.ties import count_alike, number_rows

#: Beyond these, a distance could overflow.
LARGEST_LOG_SCALE = {"float32": 60, "float64": 300}
MIN_EXPONENT = -60  # exp(−60) is lost in any sum, and smaller values risk slow denormal numbers
TINY = 1e-12  # keeps the margin 0/0 of a point with conflicting duplicates at zero


def to_odds(D: Floats, least: Floats) -> Floats:
    """Overwrite D with exp(least − D): each row's odds of being drawn, against the nearest's."""
    np.subtract(least, D, out=D)
    return np.exp(D.clip(MIN_EXPONENT, 0, out=D), out=D)


class Terms(NamedTuple):
    """J and its four unweighted terms: numbers for a genome, arrays for a population."""

    #: J, the weighted sum of the other four.
    objective: Floats
    #: The chance that a neighbour drawn with probability ∝ exp(−D) is of another class.
    classification: Floats
    #: The mean hinge on the relative margin between nearest miss and nearest hit.
    robustness: Floats
    #: The mean squared change of the log-scales between Euclidean neighbours.
    smoothness: Floats
    #: The mean squared gene.
    regularization: Floats


class Objective:
    """J = L_cls + λ_rob·L_rob + λ_smooth·L_smooth + λ_reg·L_reg, on one training set and gate.

    Call it on a genome of shape (P,), or on a population of shape (n_genomes, P).

    Parameters
    ----------
    X : array-like of shape (n, d)
        Training rows, used as they are: standardise them first.
    y : array-like of shape (n,)
    gate : AnchorGate or LinearGate
    rank : int, default=2
        r, the number of columns of U.
    margin : float, default=0.2
        γ, the relative margin beyond which a point costs nothing.
    robustness_weight, smoothness_weight, regularization_weight : float, default=0.5, 0.1, 0.01
        λ_rob, λ_smooth and λ_reg.
    floor : float, default=1e-3
        ε in the metric.
    graph_neighbors : int, default=5
        Each row is joined to this many Euclidean neighbours in the smoothness term.
    max_queries : int, default=1000
        m. With more rows than this, the first two terms average over one random subset of m
        rows, each still compared with all the others.
    groups : array-like of shape (n,), optional
        Rows with the same value are never each other's neighbours, in any term.
    class_weight : "balanced", dict or None, default=None
        What a row of each class counts in the first two terms, as a query and as a neighbour.
    dtype : numpy.float64 or numpy.float32, default=numpy.float64
        float32 is twice as fast, and gives about five digits.
    random_state : int, Generator or None, default=None
        Draws the subset of queries.
    n_jobs : int or None, default=None
        Threads. None uses as many as BLAS may.

    Attributes
    ----------
    n_genes : int
        P = (K + r)·d.
    queries : ndarray of shape (m,)
        The rows that the first two terms average over.
    roughness : ndarray of shape (K, K)
        H, with L_smooth = tr(Sᵀ H S) / d. It is a mean over at most 3000 rows.

    Examples
    --------
    Only the first feature tells these classes apart, and J rewards a genome that says so:

    >>> from eaml import AnchorGate, Objective
    >>> X, y = [[0, 0], [0, 2], [1, 0], [1, 2]], ["a", "a", "b", "b"]
    >>> J = Objective(X, y, AnchorGate([[0, 0]], 1.0), rank=0)
    >>> J([[0, 0], [2, -2]]).round(3)
    array([2.287, 0.042])
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        gate: LinearGate,
        rank: int = 2,
        *,
        margin: float = 0.2,
        robustness_weight: float = 0.5,
        smoothness_weight: float = 0.1,
        regularization_weight: float = 0.01,
        floor: float = 1e-3,
        graph_neighbors: int = 5,
        max_queries: int = 1000,
        groups: ArrayLike | None = None,
        class_weight: ClassWeight = None,
        dtype: DTypeLike = np.float64,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        check_number("rank", rank, 0, whole=True)
        check_number("margin", margin, 0, above=True)
        check_number("robustness_weight", robustness_weight, 0)
        check_number("smoothness_weight", smoothness_weight, 0)
        check_number("regularization_weight", regularization_weight, 0)
        check_number("floor", floor, 0, 1e6)
        check_number("graph_neighbors", graph_neighbors, 1, whole=True)
        check_number("max_queries", max_queries, 1, whole=True)
        check_n_jobs(n_jobs)
        check_choice("dtype", np.dtype(dtype).name, ["float64", "float32"])
        check_consistent_length(X, y)
        X = as_points(X, gate.weights.shape[1])
        check_labels_present(y)
        labels, classes = number_classes(y)
        (n, d), shares = X.shape, gate(X)
        families, weights = check_groups(groups, n), weigh_classes(class_weight, labels, classes)

        self.gate, self.rank, self.margin, self.floor = gate, int(rank), margin, float(floor)
        self.term_weights = (robustness_weight, smoothness_weight, regularization_weight)
        self.n_genes, self.n_jobs = (shares.shape[1] + self.rank) * d, n_jobs
        self.roughness = _roughness(X, shares, int(graph_neighbors), families, n_jobs)
        self.queries = np.sort(make_rng(random_state).permutation(n)[:max_queries])

        # From here on the rows are sorted by class, and the queries with them.
        order = np.argsort(labels, kind="stable")
        own = np.sort(np.argsort(order)[self.queries])  # each query's place among sorted rows
        asking = order[own]
        self._tiles = _tiles(labels[order], own, None if families is None else families[order])
        tile_labels = labels[order[[tile.rows.start for tile in self._tiles]]]
        self._same_class = tile_labels[:, None] == labels[asking]
        company = _company(X, labels, families)
        self._alone, self._hit_is_copy, self._miss_is_copy = company[:, asking]
        self._importance = (
            None if weights is None else (weights[tile_labels], weights[labels[asking]])
        )

        centred = X - X.mean(axis=0)
        self._references = np.ascontiguousarray(centred[order].T, dtype)
        self._queries = np.ascontiguousarray(centred[asking].T, dtype)
        # A share too small to matter would be a denormal number in float32.
        self._shares = np.ascontiguousarray(np.maximum(shares[asking].T, 1e-20), dtype)

    def __call__(self, genomes: ArrayLike) -> Floats:
        return self.terms(genomes).objective

    def terms(self, genomes: ArrayLike) -> Terms:
        """Return J and its four terms for a genome or a population."""
        genes = np.asarray(genomes, dtype=np.float64)
        if not np.isfinite(genes).all():
            raise ValueError("genomes contains NaN or infinity; every gene must be finite.")
        S, _ = split_genome(genes, self.gate, self.rank)
        limit = LARGEST_LOG_SCALE[self._queries.dtype.name]
        check_size(
            "The largest log-scale", S.max(initial=0), limit, "Give logarithms, not weights."
        )
        population = genes.reshape(-1, self.n_genes).astype(self._queries.dtype)

        d, m = self._queries.shape
        per_genome = m * max(2 * d + 2, *(tile.height for tile in self._tiles))
        batches = [population[part] for part in slices(len(population), BLOCK // per_genome)]
        scores = np.hstack(map_threads(self._neighbor_terms, batches, self.n_jobs))
        classification, robustness = scores.reshape(2, *genes.shape[:-1])

        # L_smooth = tr(Sᵀ H S) / d          L_reg = ‖θ‖² / P
        smoothness = np.maximum((S * (self.roughness @ S)).sum(axis=(-2, -1)) / d, 0)
        regularization = (genes**2).mean(axis=-1)
        penalties = (robustness, smoothness, regularization)
        J = classification + sum(w * t for w, t in zip(self.term_weights, penalties, strict=True))
        return Terms(J, classification, *penalties)

    def _neighbor_terms(self, population: Floats) -> Floats:
        """Return L_cls and L_rob, the two terms that need distances, as shape (2, n_genomes)."""
        nearest, mass = self._scan_tiles(population)

        # Each tile's sum is relative to its own nearest row. Make them relative to the same one.
        mass *= to_odds(nearest.copy(), nearest.min(axis=0))
        by_tile, by_query = self._importance or (None, None)
        if by_tile is not None:
            mass *= by_tile[:, None, None]

        # L_cls = 1 − mean_i Σ_{j of i's class} p_ij,  with p_ij ∝ exp(−D_ij)
        same = self._same_class[:, None, :]
        error = (mass * ~same).sum(axis=0) / mass.sum(axis=0)

        # L_rob = mean_i max(0, 1 − ρ_i/γ),  with ρ = (miss − hit) / (miss + hit)
        hit = np.sqrt(np.maximum(np.where(same, nearest, np.inf).min(axis=0), 0))
        miss = np.sqrt(np.maximum(np.where(same, np.inf, nearest).min(axis=0), 0))
        hit[:, self._hit_is_copy] = 0  # exactly, where the product would leave rounding noise
        miss[:, self._miss_is_copy] = 0
        hinge = np.maximum(0, 1 - (miss - hit) / (miss + hit + TINY) / self.margin)
        hinge[:, self._alone] = 1  # a row with no classmate has no hit, and counts as ρ = 0
        return np.average(np.array([error, hinge], dtype=np.float64), axis=-1, weights=by_query)

    def _scan_tiles(self, population: Floats) -> tuple[Floats, Floats]:
        """Return min D and Σ exp(min D − D) over each tile, as (n_tiles, n_genomes, m) arrays."""
        S, U = split_genome(population, self.gate, self.rank)
        weights = np.exp(S.mT @ self._shares) + self.floor
        queries = query_terms(self._queries, weights, U)
        references = reference_terms(self._references, U).mT

        shape = (len(population), queries.shape[-1])
        nearest, mass = np.empty((2, len(self._tiles), *shape), queries.dtype)
        tallest = max(tile.height for tile in self._tiles)
        space = np.empty((tallest, *shape), queries.dtype)
        far = np.finfo(queries.dtype).max / 2  # infinite in effect, without the NaN of inf − inf
        for t, tile in enumerate(self._tiles):
            D = space[: tile.height]  # training row × genome × query
            np.matmul(references[:, tile.rows], queries, out=D.swapaxes(0, 1))
            D[tile.self_rows, :, tile.self_queries] = far  # no point is its own neighbour
            D.min(axis=0, out=nearest[t])
            to_odds(D, nearest[t]).sum(axis=0, out=mass[t])
        return nearest, mass


class _Tile(NamedTuple):
    """A run of the sorted training rows, all of one class."""

    rows: slice
    self_rows: Ints  # within the tile, the rows that are queries or their relatives ...
    self_queries: Ints  # ... and which queries they are

    @property
    def height(self) -> int:
        return self.rows.stop - self.rows.start


def _tiles(sorted_labels: Ints, own: Ints, groups: Ints | None) -> list[_Tile]:
    """Cut each class into tiles. ``own`` holds the queries' places among the rows, in order."""
    ends = np.cumsum(np.bincount(sorted_labels)).tolist()
    tiles = []
    for start, stop in zip([0, *ends], ends, strict=False):
        for rows in slices(stop, max(32, BLOCK // len(own)), start):
            inside = np.arange(*np.searchsorted(own, [rows.start, rows.stop]))
            barred = own[inside] - rows.start
            if groups is not None:
                barred, inside = np.nonzero(groups[rows, None] == groups[own])
            tiles.append(_Tile(rows, barred, inside))
    return tiles


def _roughness(
    X: Floats, shares: Floats, n_neighbors: int, groups: Ints | None, n_jobs: int | None
) -> Floats:
    """Return H, the mean of (g_i − g_j)(g_i − g_j)ᵀ over each row i and its neighbours j."""
    rows = probe_rows(len(X))
    _, nearest = NeighborIndex(X).search_others(rows, n_neighbors, n_jobs, groups)
    steps = (shares[rows, None] - shares[nearest]).reshape(-1, shares.shape[1])
    return np.einsum("ek,el->kl", steps, steps) / len(steps)


def _company(X: Floats, labels: Ints, groups: Ints | None) -> Bools:
    """Tell which rows have no classmate, which an equal in their class, and which in another."""

    def others(key: Ints) -> Ints:
        """Count the rows with the same key, apart from the row itself and its relatives."""
        return np.bincount(key)[key] - (1 if groups is None else count_alike(key, groups)[0])

    places = number_rows(X)
    hits = others(np.unique(places * (labels.max() + 1) + labels, return_inverse=True)[1])
    return np.array([others(labels) == 0, hits > 0, others(places) > hits])
