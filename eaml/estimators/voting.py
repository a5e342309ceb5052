"""Turn a search for neighbours into a classifier: the vote, the choice of k, the certificate."""

from abc import abstractmethod
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eaml import certificate
from eaml._support.arrays import Floats, Ints
from eaml._support.inputs import check_number
from eaml.estimators.base import FieldSearch
from eaml.estimators.labelled import LabelledSearch
from eaml.estimators.sample import redundancy
from eaml.field import MetricField
from eaml.neighbors import vote
from eaml.neighbors.index import NeighborIndex, probe_rows


class NeighborRule(LabelledSearch):
    """A vote among the nearest training rows.

    A subclass's ``fit`` calls ``_begin_fit``, supplies the distance, and calls ``_finish_fit``.
    """

    n_neighbors: int | str
    max_neighbors: int

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return each class's share of the vote, in the order of ``classes_``.

        A tied vote goes to the class with the nearest member. It is ahead by 1e-12, so the largest
        share is always the class that :meth:`predict` returns.
        """
        queries = self._queries(X)
        found = self.index_.search(queries, self.n_neighbors_, self.n_jobs)
        return self._shares(*found)[:, self._class_order]

    def explain(self, row: Any) -> pd.DataFrame:
        """Show who votes on one new row, with what weight, and why each voter is as far as it is.

        Parameters
        ----------
        row : array-like of shape (d,) or (1, d)
            A raw row, such as ``frame.iloc[0]``.

        Returns
        -------
        voters : DataFrame
            One line for each neighbour, nearest first, indexed by its row number in the training
            set. "class" is its class, "distance" is unsquared, and "weight" is its share of the
            vote, before any calibration. ``voters["parts"]`` has a column for each feature, and
            each line of it sums to the squared distance. For a difference v, feature j's part is
            v_j·(M v)_j, which is negative if it offsets a feature that M ties it to.
        """
        query = self._one_query(row)
        distance, nearest = self.index_.search(query, self.n_neighbors_, self.n_jobs)
        weights = self._weights(distance, nearest)[0]
        parts = self._parts(query, self.index_.rows[nearest[0]] - query)
        return self._tabulate(nearest[0], distance[0], weights / weights.sum(), parts)

    def vote(self, queries: Floats) -> Ints:
        """Return the winner's class number, for checked rows in the units of ``index_``."""
        found = self.index_.search(queries, self.n_neighbors_, self.n_jobs)
        return self._shares(*found).argmax(axis=1)

    @abstractmethod
    def _parts(self, query: Floats, gaps: Floats) -> Floats:
        """Split each neighbour's squared distance by feature, given its difference from a query."""

    def _begin_fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Floats:
        check_number("n_neighbors", self.n_neighbors, 1, whole=True, also=["auto"])
        check_number("max_neighbors", self.max_neighbors, 1, whole=True)
        return super()._begin_fit(X, y, groups)

    def _finish_fit(self) -> None:
        """Settle k, once ``index_`` is in place."""
        self.leave_one_out_accuracy_: Floats = np.empty(0)
        self.n_neighbors_ = self._choose_k()

    def _choose_k(self) -> int:
        n = len(self.labels_)
        if self.n_neighbors != "auto":
            return min(int(self.n_neighbors), n)
        most = int(self.max_neighbors) * redundancy(self.labels_, self._groups)
        own = probe_rows(n)
        distance, nearest = self.index_.search_others(own, most, self.n_jobs, self._groups)
        return self._best_k(distance, nearest, self.labels_[own])

    def _best_k(self, distance: Floats, nearest: Ints, truth: Ints) -> int:
        """Given training rows' neighbours, each left out of its own, take the most accurate k."""
        accuracy = vote.accuracy_by_k(self.labels_[nearest], truth, self._worth)
        self.leave_one_out_accuracy_, best = accuracy, accuracy.max()
        # Too few voters can neither speak for a crowd of equal rows, nor outweigh one heavy vote.
        counts = self._worth[truth]
        enough = max(self._crowd, round(counts.max() / counts.min()))
        # Where that is so, any k within a standard error of the best will do.
        error = np.sqrt(best * (1 - best) * (counts @ counts)) / counts.sum() if enough > 1 else 0
        good = np.flatnonzero(accuracy >= best - error) + 1
        return int(good[np.abs(good - enough).argmin()])


class FieldRule(NeighborRule, FieldSearch):
    """A vote under a metric field."""

    index_: NeighborIndex

    def certified_radius(self, X: ArrayLike) -> Floats:
        """Return for each raw row a radius within which :meth:`predict` provably cannot change.

        The guarantee holds for any number of neighbours and classes, and for tied votes. It says
        that the prediction is stable, not that it is right. Chapter 10 has the proof.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        radius : ndarray of shape (n,)
            Euclidean, in standardised units: a raw move ``delta`` is covered if the length of
            ``delta / scale_`` is below it. It is a lower bound on the distance to another
            prediction, and 0 where nothing can be promised, as on a border between classes.
        """
        queries = self.standardize(X)
        distance, voters = self.index_.search(queries, self.n_neighbors_, self.n_jobs)
        predicted = self._shares(distance, voters).argmax(axis=1)
        return certificate.certified_radius(
            self.field_,
            self.index_,
            self.labels_,
            queries,
            voters,
            predicted,
            self._log_weights,
            self._class_weights,
            self.n_jobs,
        )

    def with_field(self, field: MetricField, n_neighbors: int) -> Self:
        """Return a copy that votes on the same training rows, with another field and k."""
        changed = copy(self)
        changed._use_field(field, self.index_.rows)
        changed.n_neighbors_ = n_neighbors
        return changed

    def _parts(self, query: Floats, gaps: Floats) -> Floats:
        U = self.field_.low_rank
        return gaps * (gaps * self.field_.weights_at(query) + gaps @ U @ U.T)
