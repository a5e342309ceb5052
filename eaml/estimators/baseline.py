"""Nearest neighbours under a fixed metric, with the same vote and choice of k as EAML."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.preprocessing import normalize

from eaml._support.arrays import Floats
from eaml._support.inputs import ClassWeight, check_choice, check_number, check_rows
from eaml._support.scaling import fit_scaling
from eaml.estimators.voting import NeighborRule
from eaml.neighbors.distances import project
from eaml.neighbors.index import ManhattanIndex, NeighborIndex, TreeIndex


class NeighborsClassifier(NeighborRule):
    """k-NN under a fixed metric, with k chosen by leave-one-out accuracy.

    It never rescales its input, so it keeps whatever an earlier step of a pipeline learned.
    Put a ``StandardScaler`` before it if the features are in different units.

    Parameters
    ----------
    metric : {"euclidean", "manhattan", "mahalanobis"}, default="euclidean"
        "mahalanobis" uses the inverse covariance of the training rows.
    n_neighbors : int or "auto", default="auto"
        "auto" takes the smallest k with the best leave-one-out accuracy, measured on at most
        3000 rows. Where most rows have equals, or with ``class_weight``, it prefers a larger k
        that is about as good. A number is reduced to the number of training rows if need be.
    max_neighbors : int, default=25
        The largest k that "auto" tries. ``groups`` of alike rows multiply it, by at most 10.
    ridge : float, default=1e-3
        For "mahalanobis": each variance is raised by this fraction of itself, so that the
        covariance can always be inverted. Constant features are ignored.
    class_weight : "balanced", dict or None, default=None
        What a row of each class counts, in the vote and in the choice of k. "balanced"
        makes all classes count alike, which suits balanced accuracy. A dict's default is 1.
    n_jobs : int or None, default=None
        Threads. None uses as many as BLAS may, which is every core unless limited.

    Attributes
    ----------
    n_neighbors_ : int
    leave_one_out_accuracy_ : ndarray
        For k = 1, 2, ...; empty unless ``n_neighbors="auto"``.
    kept_rows_ : ndarray
        The numbers of the training rows that are not copies, and so were learned from.
    classes_ : ndarray

    Examples
    --------
    >>> from eaml import NeighborsClassifier
    >>> X, y = [[0.0], [1.0], [2.0], [8.0], [9.0]], ["low", "low", "low", "high", "high"]
    >>> model = NeighborsClassifier().fit(X, y)
    >>> model.n_neighbors_, model.predict([[3.0], [7.0]]).tolist()
    (1, ['low', 'high'])
    """

    def __init__(
        self,
        metric: str = "euclidean",
        *,
        n_neighbors: int | str = "auto",
        max_neighbors: int = 25,
        ridge: float = 1e-3,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
    ) -> None:
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.max_neighbors = max_neighbors
        self.ridge = ridge
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Store the rows ``X``, of shape (n, d), with their classes ``y``, and choose k.

        Rows with the same value in ``groups``, such as one patient's visits, are never each
        other's neighbours during the fit.
        """
        check_choice("metric", self.metric, ["euclidean", "manhattan", "mahalanobis"])
        check_number("ridge", self.ridge, 0, above=True)
        rows = self._begin_fit(X, y, groups)
        manhattan, (n, d) = self.metric == "manhattan", rows.shape
        kind = ManhattanIndex if manhattan else NeighborIndex
        self.index_ = kind(rows, ties=self._ties)
        # A tree skips most rows only when they far outnumber the 2^d corners of the space.
        if n >= 2000 and n >= 200 * 2**d:
            self.index_ = TreeIndex(self.index_, 1 if manhattan else 2)
        self._finish_fit()
        return self

    def _fit_units(self, rows: Floats) -> Floats:
        self._whitening = _whitening(rows, self.ridge) if self.metric == "mahalanobis" else None
        return self._whiten(rows)

    def _queries(self, X: ArrayLike) -> Floats:
        return self._whiten(check_rows(self, X))

    def _parts(self, query: Floats, gaps: Floats) -> Floats:
        if self.metric == "manhattan":
            return np.abs(gaps) * np.abs(gaps).sum(axis=1, keepdims=True)
        if self._whitening is None:
            return gaps**2
        # The gaps are v W, and M = W Wᵀ. A part has no unit, so W's rows can have any length.
        W = normalize(self._whitening[1], "max")
        return (gaps @ np.linalg.pinv(W)) * (gaps @ W.T)

    def _whiten(self, X: Floats) -> Floats:
        if self._whitening is None:
            return X
        mean, matrix = self._whitening
        return project(X - mean, matrix)


def _whitening(X: Floats, ridge: float) -> tuple[Floats, Floats]:
    """Return the mean, and W with W Wᵀ = (covariance + ridge·diag(variances))⁻¹."""
    mean, scale, varies = fit_scaling(X)
    Z = (X - mean) / scale
    variances, axes = np.linalg.eigh(Z.T @ Z / len(Z))
    W = axes / np.sqrt(np.maximum(variances, 0) + ridge) / scale[:, None]
    return mean, W * varies[:, None]
