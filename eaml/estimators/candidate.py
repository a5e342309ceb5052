"""A field in training, and the axes along which its regions may differ."""

from typing import NamedTuple, Self

import numpy as np

from eaml._support.arrays import Bools, Floats
from eaml.field import MetricField
from eaml.gate import LinearGate
from eaml.gradient import FLOOR, LOG_SCALE_CLIP, Batch, Parameters, pair_loss
from eaml.neighbors.distances import squared_distances

#: A log-scale falls this far to make way for another. Any further, and its gradient would vanish.
LOG_SHRINK = 2.0
#: Axes are found with squared distances this many times shorter, so that more neighbours average.
WIDENING = 4
#: The rotation has settled well before this many steps.
ROTATION_STEPS = 30


def sparse_axes(vectors: Floats, n_axes: int) -> Floats:
    """Return orthonormal columns, such that most of the ``vectors`` lie along just one of them.

    This is the quartimax rotation of the principal axes: it maximises Σ (vector · axis)⁴.

    >>> import numpy as np
    >>> from eaml.estimators.candidate import sparse_axes
    >>> vectors = np.array([[3.0, 4.0], [-6.0, -8.0], [4.0, -3.0]])
    >>> abs(sparse_axes(vectors, 2)).round(2)
    array([[0.6, 0.8],
           [0.8, 0.6]])
    """
    axes = np.linalg.svd(vectors, full_matrices=False).Vh[:n_axes].T
    for _ in range(ROTATION_STEPS):
        # Move to the orthonormal columns that are nearest to the gradient.
        left, _, right = np.linalg.svd(vectors.T @ (vectors @ axes) ** 3, full_matrices=False)
        axes = left @ right
    return axes


class Candidate(NamedTuple):
    """A field in training, and the jitter that it trains with. A global one has no gate.

    With ``axes``, of shape (d, c), θ also weighs c derived features: a row's place along each.
    """

    theta: Parameters
    gate: LinearGate | None = None
    jitter: float = 0.0
    axes: Floats | None = None
    losses: Floats = np.empty(0)  # on each held-out row

    def extend(self, rows: Floats) -> Floats:
        """Append the derived features, if there are any."""
        return rows if self.axes is None else np.hstack([rows, rows @ self.axes])

    def feature_weights(self) -> Floats:
        """Return about the most that each feature counts, by itself and through the axes."""
        weights = self.theta.feature_weights()
        if self.axes is None:
            return weights
        own, derived = np.split(weights, [len(self.axes)])
        return own + self.axes**2 @ derived

    def with_axes(self, n_axes: int, batch: Batch, tail: float) -> Self:
        """Move a global metric's weight to the directions in which the rows' classes change."""
        theta, X = self.theta, batch.rows.astype(np.float64)
        log_scales, factors = theta.unpack()
        w, U = np.exp(log_scales.astype(np.float64)) + FLOOR, factors * theta.directions
        D = squared_distances(X, np.tile(w, (len(X), 1)), U, X)
        losses, A = pair_loss(D / WIDENING, batch, tail)
        counts = 1 if batch.importance is None else batch.importance
        # ∂p_i/∂x_i ∝ p_i M Σ_j A_ij (x_i − z_j) points across the class boundary nearest to row i.
        pulls = (A.sum(axis=1)[:, None] * X - A @ X) * (np.exp(-losses / counts) / counts)[:, None]
        normals = pulls * w + pulls @ U @ U.T
        # Lengths are replaced by their roots, or a few rows would decide the fourth powers.
        normals /= np.sqrt(np.linalg.norm(normals, axis=1, keepdims=True)) + 1e-12
        axes = sparse_axes(normals, n_axes).astype(np.float32)

        along = w[0] @ axes**2 + ((U.T @ axes) ** 2).sum(axis=0)  # aᵀ M a for each axis a
        shared = np.r_[theta.shared - 2 * LOG_SHRINK, np.log(along) - theta.scale]
        extended = theta._replace(
            shared=shared.astype(np.float32),
            directions=np.pad(theta.directions, [(0, len(along)), (0, 0)]),
            offsets=np.pad(theta.offsets, [(0, 0), (0, len(along))]),
        )
        return self._replace(theta=extended, axes=axes)

    def field(self, columns: Bools) -> tuple[MetricField, Floats]:
        """Return the field on a wider table, in which ``columns`` marks the features used.

        Axes become columns of U, at their mean weight over the regions. The second result, of
        shape (K, r), says how many times that weight each column of U has in each region.
        """
        (log_scales, factors), d = self.theta.unpack(), columns.sum()
        axes = np.zeros((d, 0)) if self.axes is None else self.axes
        directions, weights = factors * self.theta.directions, np.exp(log_scales[:, d:]) + FLOOR
        mean, shared = weights.mean(axis=0), directions[:d] + axes @ directions[d:]

        S = np.full((len(weights), len(columns)), -LOG_SCALE_CLIP)
        U = np.zeros((len(columns), shared.shape[1] + len(mean)))
        S[:, columns], U[columns] = log_scales[:, :d], np.hstack([shared, axes * np.sqrt(mean)])
        gate = self.gate or LinearGate(np.zeros((1, len(columns))), [0])
        direction_weights = np.hstack([np.ones((len(S), shared.shape[1])), weights / mean])
        return MetricField(gate, S, U, FLOOR), direction_weights
