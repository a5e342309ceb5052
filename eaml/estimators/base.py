"""What estimators share, whatever they predict: finding neighbours, and embedding rows."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from eaml._support import scaling
from eaml._support.arrays import Floats, Ints
from eaml._support.inputs import as_points, check_number, check_rows
from eaml.field import MetricField
from eaml.neighbors.index import Index, count_others
from eaml.neighbors.shortlist import Found


class Estimator(BaseEstimator):
    """Takes sparse rows too, which it makes dense."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _settings_for(self, part: Callable[..., Any]) -> dict[str, Any]:
        """Return the parameters that ``part`` also takes, under the same names."""
        wanted = signature(part).parameters
        return {name: getattr(self, name) for name in wanted if hasattr(self, name)}


class NeighborSearch(Estimator):
    """Finds the nearest training rows, and knows no labels.

    A subclass's ``fit`` sets ``index_`` and, last of all, ``n_neighbors_``.
    """

    n_jobs: int | None
    index_: Index
    n_neighbors_: int
    _groups: Ints | None = None  # of the rows of the index
    _ties: Ints | None = None  # those rows, in the order in which they win ties

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Find the nearest training rows, nearest first.

        Equal distances go in an order that depends on what the rows hold, not on their numbers.

        Parameters
        ----------
        X : array-like of shape (n_queries, d), optional
            By default the training rows, each without itself, its copies and its relatives.
        n_neighbors : int, optional
            By default ``n_neighbors_``.
        return_distance : bool, default=True

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Unsquared. Only if ``return_distance`` is true.
        indices : ndarray of shape (n_queries, n_neighbors)
            Row numbers in the training set. Of a row and its copies, only the first is listed.
        """
        check_is_fitted(self)
        n = len(self.index_.rows)
        available = count_others(n, self._groups) if X is None else n
        k = min(self.n_neighbors_, available) if n_neighbors is None else n_neighbors
        check_number("n_neighbors", k, 1, available, whole=True)
        found = self._search(X, int(k))
        return found if return_distance else found[1]

    def _search(self, X: ArrayLike | None, k: int) -> Found:
        if X is not None:
            return self.index_.search(self._queries(X), k, self.n_jobs)
        own = np.arange(len(self.index_.rows))
        return self.index_.search_others(own, k, self.n_jobs, self._groups)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_neighbors_")

    def _fit_units(self, rows: Floats) -> Floats:
        """Learn the units of the index from the raw training rows, and return them in those."""
        return rows

    def _queries(self, X: ArrayLike) -> Floats:
        """Check new rows, and bring them to the units of the index."""
        return check_rows(self, X)


class FieldSearch(NeighborSearch):
    """Finds neighbours on standardised features, under the learned ``field_``."""

    field_: MetricField
    _clips = True  # wild cells

    def standardize(self, X: ArrayLike) -> Floats:
        """Return ``(X - mean_) / scale_``: the rows in the units that ``field_`` works in.

        A cell beyond ``limits_`` is first moved to the limit. A column that never varied in
        training becomes zeros, so it cannot affect a prediction.
        """
        return (check_rows(self, X).clip(*self.limits_) - self.mean_) / self.scale_ * self.varies_

    def coordinates(self, X: ArrayLike) -> Floats:
        """Return rows, of shape (n, d), whose Euclidean distances are the learned ones.

        Give them to a search index or to k-means. Only a global field has them, which
        ``field_.is_global`` tells; a local one raises a ``ValueError``.
        """
        queries = self.standardize(X)
        return self.field_.coordinates(queries)

    def pairwise_distances(self, X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
        """Return unsquared distances, each row in the metric of that row of ``X``.

        ``X`` and ``Y`` (by default ``X``) are raw rows. The result is in standardised units, has
        shape (len(X), len(Y)), and is symmetric only if the field is global.
        """
        queries = self.standardize(X)
        return self.field_.pairwise_distances(queries, None if Y is None else self.standardize(Y))

    def metric_at(self, X: ArrayLike) -> Floats:
        """Return the matrix M(x) at each raw row, in standardised units, of shape (n, d, d)."""
        queries = self.standardize(X)
        return self.field_.metric_at(queries)

    def feature_weights(self, X: ArrayLike) -> Floats:
        """Return the diagonal of :meth:`metric_at`, of shape (n, d)."""
        queries = self.standardize(X)
        return self.field_.feature_weights(queries)

    def _queries(self, X: ArrayLike) -> Floats:
        return self.standardize(X)

    def _fit_units(self, rows: Floats) -> Floats:
        self.limits_ = scaling.fit_limits(rows) if self._clips else scaling.no_limits(rows.shape[1])
        rows = rows.clip(*self.limits_)
        self.mean_, self.scale_, self.varies_ = scaling.fit_scaling(rows)
        return (rows - self.mean_) / self.scale_

    def _use_field(self, field: MetricField, rows: Floats) -> None:
        """Search these standardised training rows, under this field, from now on."""
        self.field_, self.index_ = field, field.make_index(rows, self._ties)


class Embedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A transformer that learns from classes, and whose output has the learned distance."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class PairEmbedding(Embedding):
    """An embedding that defines its distance, and so can measure any pair of rows."""

    def pair_distance(self, pairs: ArrayLike) -> Floats:
        """Take pairs of raw rows, of shape (n_pairs, 2, d), and give each unsquared distance."""
        check_is_fitted(self)
        ends, d = np.asarray(pairs), self.n_features_in_
        if ends.shape[1:] != (2, d):
            raise ValueError(
                f"pairs has shape {ends.shape}, but (n_pairs, 2, {d}) is needed. Make it from two "
                "tables of rows with np.stack([A, B], axis=1)."
            )
        first, second = (as_points(ends[:, end], name="pairs") for end in (0, 1))
        return np.linalg.norm(self._embed(first) - self._embed(second), axis=1)

    def _embed(self, rows: Floats) -> Floats:
        """Transform rows that have been checked."""
        raise NotImplementedError
