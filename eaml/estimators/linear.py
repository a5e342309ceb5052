"""What the global learners share: one linear map A, and so one matrix M = AᵀA for all of space.

Each learner's loss depends on A only through the squared distances D of some pairs of rows, so
one chain rule, :func:`pair_gradient`, serves them all.
"""

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from eaml._support.arrays import Bools, Floats, Ints
from eaml._support.inputs import check_number, check_rows, check_size
from eaml._support.scaling import fit_limits, fit_scaling, usable
from eaml.estimators.base import PairEmbedding
from eaml.neighbors.distances import project

#: A holds d² numbers, which is 200 MB at this size.
MOST_FEATURES = 5000

#: A step costs about n·min(n, d)² multiplications. All of MNIST, 60,000 × 784, is just inside.
MOST_STEP_WORK = 4e10


class LinearMetric(PairEmbedding):
    """A transformer x ↦ A x. A subclass's ``fit`` finds A."""

    standardize: bool
    max_iter: int
    tol: float

    def transform(self, X: ArrayLike) -> Floats:
        """Return ``X @ components_.T``: rows whose Euclidean distances are the learned ones."""
        return self._embed(check_rows(self, X))

    def get_mahalanobis_matrix(self) -> Floats:
        """Return M = AᵀA, of shape (d, d), for differences of raw rows."""
        check_is_fitted(self)
        return self.components_.T @ self.components_

    def _embed(self, rows: Floats) -> Floats:
        return project(rows, self.components_.T)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _begin_fit(self) -> None:
        """Check the shared parameters. The model counts as unfitted until :meth:`_finish_fit`."""
        check_number("max_iter", self.max_iter, 1, whole=True)
        check_number("tol", self.tol, 0, 1, above=True)
        if not isinstance(self.standardize, bool | np.bool_):
            raise ValueError(f"standardize={self.standardize!r} is not allowed: use True or False.")
        self.__dict__.pop("components_", None)

    def _check_size(self, n: int, d: int) -> None:
        advice = f"Put sklearn.decomposition.PCA(100) before {type(self).__name__} in a pipeline."
        check_size("The number of features", d, MOST_FEATURES, advice)
        work = n * min(n, d) ** 2
        check_size(f"For {n} rows of {d} features, n·min(n, d)²", work, MOST_STEP_WORK, advice)

    def _rescale(self, rows: Floats) -> tuple[Floats, Floats, Bools]:
        """Return the rows that the solver sees, each of their columns' factor, and which those are.

        Wild cells are clipped for the solver alone, so that the map itself stays linear.
        """
        used = usable(rows)
        rows = rows.compress(used, axis=1)
        rows = rows.clip(*fit_limits(rows, reach=0))
        mean, scale, varies = fit_scaling(rows)
        if not self.standardize:
            return rows - mean, varies.astype(np.float64), used
        # A change of units alters the last bits, which hundreds of steps can amplify. On a grid
        # of 6e-8 standard deviations those bits are gone.
        return np.round((rows - mean) / scale * 2**24) / 2**24, varies / scale, used

    def _finish_fit(self, components: Floats, converged: bool) -> Self:
        self.components_ = components
        if not converged:
            warnings.warn(
                f"{type(self).__name__} stopped after {self.n_iter_} steps without converging. "
                f"Raise max_iter={self.max_iter} or tol={self.tol}.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self


def pair_gradient(X: Floats, Z: Floats, first: Ints, second: Ints, slopes: Floats) -> Floats:
    """Return ∂loss/∂A, given Z = X Aᵀ and the slope ∂loss/∂D of each pair."""
    n = len(X)
    W = coo_array((slopes, (first, second)), shape=(n, n))
    degrees = np.bincount(first, slopes, n) + np.bincount(second, slopes, n)
    # 2 Σ w_ij (z_i − z_j)(x_i − x_j)ᵀ = 2 Zᵀ (diag(degrees) − W − Wᵀ) X
    return 2 * (degrees[:, None] * Z - W @ Z - W.T @ Z).T @ X


def within_span(X: Floats) -> tuple[Floats, Floats]:
    """Return X Q and an orthonormal Q, of at most n columns, whose span holds all n rows."""
    if X.shape[1] <= len(X):
        return X, np.eye(X.shape[1])
    basis = np.linalg.qr(X.T)[0]
    return project(X, basis), basis
