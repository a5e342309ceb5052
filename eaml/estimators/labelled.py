"""What classifiers share, however they decide: the sample, the votes and the explanation."""

from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import ClassifierMixin

from eaml._support.arrays import Floats, Ints
from eaml._support.inputs import ClassWeight, check_n_jobs, weigh_classes
from eaml.estimators.base import NeighborSearch
from eaml.estimators.sample import take_sample
from eaml.neighbors.shortlist import Found
from eaml.neighbors.ties import tie_order
from eaml.neighbors.vote import shares


class LabelledSearch(ClassifierMixin, NeighborSearch):
    """A search among training rows whose class numbers are ``labels_``.

    A subclass's ``fit`` begins with ``_begin_fit``.
    """

    class_weight: ClassWeight = None

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the class that :meth:`predict_proba` puts first. Its name never settles a tie."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @abstractmethod
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return each class's probability, in the order of ``classes_``."""

    def _begin_fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Floats:
        """Check the input and return its rows, less any copies, in the units of the index.

        The model counts as unfitted until it has ``n_neighbors_`` again, so an interrupted
        refit cannot predict with half of each model.
        """
        check_n_jobs(self.n_jobs)
        self.__dict__.pop("n_neighbors_", None)
        sample = take_sample(self, X, y, groups)
        self.labels_, self._groups = sample.labels, sample.groups
        self.kept_rows_, self._stand_ins = sample.kept, sample.stand_ins
        self._ties = tie_order(sample.places, sample.labels)
        self._crowd = int(np.median(np.bincount(sample.places)[sample.places]))
        self._class_weights = weigh_classes(self.class_weight, sample.labels, sample.classes)
        self._class_order = np.argsort(sample.classes)
        self.classes_: NDArray[Any] = sample.classes[self._class_order]
        return self._fit_units(sample.rows)

    @property
    def _worth(self) -> Floats:
        """What a row of each class number counts."""
        return np.ones(len(self.classes_)) if self._class_weights is None else self._class_weights

    def _log_weights(self, distance: Floats) -> Floats | None:
        """Return the log of a vote's weight at each distance, or None if all votes count alike.

        It must be one fixed function of the unsquared distance, which never rises.
        """
        return None

    def _weights(self, distance: Floats, nearest: Ints) -> Floats:
        """Return what each of these neighbours' votes counts, for its distance and its class."""
        logs = self._log_weights(distance)
        # The nearest has the weight 1, so that they cannot all underflow.
        weights = np.ones(nearest.shape) if logs is None else np.exp(logs - logs[:, :1])
        if self._class_weights is not None:
            weights *= self._class_weights[self.labels_[nearest]]
        return weights

    def _shares(self, distance: Floats, nearest: Ints) -> Floats:
        """Return the shares of the vote among these neighbours, by class number."""
        return shares(self.labels_[nearest], len(self.classes_), self._weights(distance, nearest))

    def _search(self, X: ArrayLike | None, k: int) -> Found:
        """Answer in terms of the rows that ``fit`` was given, copies and all."""
        distance, nearest = super()._search(X, k)
        asked = self._stand_ins if X is None else slice(None)
        return distance[asked], self.kept_rows_[nearest[asked]]

    def _one_query(self, row: Any) -> Floats:
        """Check the argument of ``explain``, and bring it to the units of the index."""
        if isinstance(row, pd.Series):
            row = row.to_frame().T if hasattr(self, "feature_names_in_") else row.to_numpy()
        if np.ndim(row) == 1:
            row = row.reshape(1, -1) if issparse(row) else [row]
        query = self._queries(row)
        if len(query) != 1:
            raise ValueError(f"explain takes one row, not {len(query)}. Call it for each.")
        return query

    def _tabulate(
        self, nearest: Ints, distance: Floats, weights: Floats, parts: Floats
    ) -> pd.DataFrame:
        """Lay out the result of ``explain``."""
        columns = {
            ("class", ""): self.classes_[np.argsort(self._class_order)[self.labels_[nearest]]],
            ("distance", ""): distance,
            ("weight", ""): weights,
        }
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(parts.shape[1])])
        columns |= {("parts", name): part for name, part in zip(names, parts.T, strict=True)}
        return pd.DataFrame(columns, pd.Index(self.kept_rows_[nearest], name="row"))
