"""The loss that :class:`~eaml.GradientEAMLClassifier` descends, and its gradient."""

from typing import NamedTuple, Self

import numpy as np

from eaml._support.arrays import Floats, Ints
from eaml.neighbors.distances import query_terms, reference_terms
from eaml.objective import MIN_EXPONENT

FLOOR = 1e-3  # ε in the metric
LOSS_EPSILON = 0.01  # in −log(p + 0.01), so that a mislabelled row has a bounded cost
LOG_SCALE_CLIP = 15.0  # keeps float32 finite, however long the descent runs

#: (a, c) for each part of θ. An entry t costs a·c²·log(1 + t²/c²), which is a·t² near zero but
#: lets an entry that the data insist on grow far beyond c.
PENALTIES = {
    "scale": (0, 1),
    "shared": (0.7, 1.4),
    "directions": (0.8, 100),
    "offsets": (0.5, 1),
}


class Parameters(NamedTuple):
    """A metric field, written so that zero means Euclidean and each part can be penalised.

    The log-scales are S_k = scale + shared + offsets_k, and row j of U is row j of
    ``directions`` times exp((scale + shared_j)/2): a feature that is ignored is ignored by U too.
    """

    scale: Floats  # (1,)
    shared: Floats  # (d,)
    directions: Floats  # V, (d, r)
    offsets: Floats  # (K, d)

    @classmethod
    def euclidean(cls, d: int) -> Self:
        """Return one region with no directions, in which standardised rows lie about √20 apart."""
        shapes = (1, d, (d, 0), (1, d))
        theta = cls(*(np.zeros(shape, np.float32) for shape in shapes))
        theta.scale[:] = np.log(10 / d)
        return theta

    def unpack(self) -> tuple[Floats, Floats]:
        """Return S, and the column of factors that turns V into U."""
        common, limit = self.scale + self.shared, LOG_SCALE_CLIP
        factors = np.exp(common.clip(-limit, limit) / 2)[:, None]
        return (common + self.offsets).clip(-limit, limit), factors

    def feature_weights(self) -> Floats:
        """Return the most that each feature counts in any region: the largest diagonal of M."""
        log_scales, factors = self.unpack()
        return np.exp(log_scales.max(axis=0)) + ((factors * self.directions) ** 2).sum(axis=1)


class Batch(NamedTuple):
    """Some training rows, and what :func:`neighbor_loss` needs to know about each."""

    rows: Floats
    labels: Ints
    groups: Ints | None = None
    importance: Floats | None = None

    def take(self, numbers: Ints) -> "Batch":
        """Return the rows with these numbers."""
        return Batch._make(None if column is None else column[numbers] for column in self)


def log_kernel(D: Floats, tail: float) -> Floats:
    """Return the log of (1 + D/ν)^(−ν), which tends to exp(−D) as ν, the ``tail``, grows."""
    return -tail * np.log1p(D / tail)


def pair_loss(D: Floats, batch: Batch, tail: float) -> tuple[Floats, Floats]:
    """Return :func:`neighbor_loss` and its gradient by the squared distances, overwriting ``D``."""
    m, (_, labels, groups, importance) = len(D), batch
    D.clip(0, None, out=D)

    # p_ij ∝ (1 + D_ij/ν)^(−ν) over j ≠ i, and p_i = Σ p_ij over the j of i's class
    kernel = log_kernel(D, tail)
    barred = np.diag_indices(m) if groups is None else groups[:m, None] == groups
    kernel[barred] = -1e30
    kernel -= kernel.max(axis=1, keepdims=True)
    np.exp(kernel.clip(MIN_EXPONENT / 2, 0, out=kernel), out=kernel)
    kernel[barred] = 0
    counts = np.ones(m, D.dtype) if importance is None else importance[:m].astype(D.dtype)
    if importance is not None:
        kernel *= importance.astype(D.dtype)
    A = kernel * (labels[:m, None] == labels)
    total = kernel.sum(axis=1, keepdims=True) + 1e-25  # in case all rows are relatives
    p = A.sum(axis=1, keepdims=True) / total

    # A_ij = ∂loss_i/∂D_ij = p_ij ([y_j = y_i] − p_i) / ((p_i + 0.01)(1 + D_ij/ν))
    A -= np.multiply(kernel, p, out=kernel)
    A /= np.add(D, tail, out=D)
    A *= tail / (total * (p + LOSS_EPSILON)) * counts[:, None]
    return -counts * np.log(p[:, 0] + LOSS_EPSILON), A


def neighbor_loss(
    queries: Floats,
    rows: Floats,
    labels: Ints,
    weights: Floats,
    low_rank: Floats,
    tail: float,
    groups: Ints | None = None,
    importance: Floats | None = None,
) -> tuple[Floats, Floats, Floats]:
    """Return each query's loss −log(p + 0.01), and the gradient of their sum.

    p is the chance that a neighbour drawn with probability ∝ (1 + D/ν)^(−ν) is of the query's
    class. This is the inner loop of a fit, so the arrays are not checked.

    Parameters
    ----------
    queries : ndarray of shape (m, d)
        The first m of ``rows``, possibly moved. Each is left out of its own neighbours.
    rows : ndarray of shape (n, d)
    labels : ndarray of shape (n,)
    weights : ndarray of shape (m, d)
        w at each query, where M = diag(w) + U Uᵀ.
    low_rank : ndarray of shape (d, r)
        U.
    tail : float
        ν.
    groups : ndarray of shape (n,), optional
        A query is also left out of the neighbours of its group.
    importance : ndarray of shape (n,), optional
        How many times each row counts, as a neighbour and as a query.

    Returns
    -------
    losses : ndarray of shape (m,)
    by_weights : ndarray of shape (m, d)
    by_low_rank : ndarray of shape (d, r)

    Examples
    --------
    The loss falls as the first feature gains weight, and rises with the second:

    >>> import numpy as np
    >>> from eaml.gradient import neighbor_loss
    >>> X, y = np.array([[0.0, 0], [0, 2], [1, 0], [1, 2]]), np.array([0, 0, 1, 1])
    >>> _, by_weights, _ = neighbor_loss(X, X, y, np.ones((4, 2)), np.zeros((2, 0)), tail=4)
    >>> by_weights.mean(axis=0).round(2)
    array([-0.62,  1.5 ])
    """
    d, x, U = queries.shape[1], queries, low_rank
    references = reference_terms(rows.T, U)
    D = query_terms(x.T, weights.T, U).T @ references
    losses, A = pair_loss(D, Batch(rows, labels, groups, importance), tail)

    # ∂/∂w_i = Σ_j A_ij (x_i − z_j)²        ∂/∂U = 2 Σ_ij A_ij (x_i − z_j)(x_i − z_j)ᵀ U
    sums = A @ references.T
    Az, Az2, A1 = sums[:, :d], sums[:, d:-2], sums[:, -1:]
    by_weights = A1 * x * x - 2 * x * Az + Az2
    by_U = (A1 * x - Az).T @ (x @ U) - x.T @ (Az @ U) + rows.T @ (A.sum(0)[:, None] * (rows @ U))
    return losses, by_weights, 2 * by_U


def field_loss(
    theta: Parameters, shares: Floats, queries: Floats, batch: Batch, tail: float
) -> tuple[Floats, Parameters]:
    """Return each query's loss, and the gradient of their mean. ``shares`` is g at the queries."""
    S, factors = theta.unpack()
    scales, U = np.exp(shares @ S), factors * theta.directions
    losses, by_weights, by_U = neighbor_loss(
        queries, batch.rows, batch.labels, scales + FLOOR, U, tail, batch.groups, batch.importance
    )

    # The chain rule, back through w = exp s + ε and s = Σ_k g_k S_k.
    by_s = by_weights * scales
    by_shared = by_s.sum(axis=0) + (by_U * U).sum(axis=1) / 2
    totals = Parameters(
        scale=by_shared.sum(keepdims=True),
        shared=by_shared,
        directions=by_U * factors,
        offsets=shares.T @ by_s,
    )
    return losses, Parameters(*(total / len(queries) for total in totals))


def penalty_gradient(theta: Parameters) -> Parameters:
    """Return the gradient of the pull towards the Euclidean metric."""
    parts = ((t, *PENALTIES[name]) for name, t in theta._asdict().items())
    return Parameters(*(2 * a * t / (1 + (t / c) ** 2) for t, a, c in parts))
