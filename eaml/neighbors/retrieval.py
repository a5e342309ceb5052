"""Score an embedding as a search engine: how early does each row find the rest of its class?"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eaml._support.arrays import Ints
from eaml._support.inputs import as_points
from eaml._support.threads import BLOCK, slices
from eaml.neighbors.index import NeighborIndex
from eaml.neighbors.ties import number_rows, tie_order


def retrieval_scores(embeddings: ArrayLike, labels: ArrayLike) -> dict[str, float]:
    """Let each row search the others by Euclidean distance, and score what it finds.

    A result is a hit if it has the query's label, and R is the number of other rows that do. A
    row alone in its class has nothing to find, so it is no query, but others can retrieve it.
    Rows at equal distances do not go by row order. Memory grows with n, and time with n².

    Parameters
    ----------
    embeddings : array-like of shape (n, d)
        To rank by cosine similarity, scale the rows to unit length first.
    labels : array-like of shape (n,)
        Numbers, strings or any other values that can be keys of a dict.

    Returns
    -------
    dict
        Three means over the queries, each from 0 to 1. ``precision_at_1`` is whether the nearest
        row is a hit. ``r_precision`` is the share of hits among the R nearest. ``map_at_r`` adds
        up the precision at the rank of each of those hits, and divides by R.

    Examples
    --------
    >>> from eaml import retrieval_scores
    >>> retrieval_scores([[0], [1], [5], [7]], ["a", "a", "a", "b"])["precision_at_1"]
    0.6666666666666666
    """
    X = as_points(embeddings, name="embeddings")
    classes = _number_labels(labels, len(X))
    # With each class in one run, ties between equal rows cannot depend on how the rows interleave.
    order = np.argsort(classes)
    X, classes = X[order], classes[order]
    R = np.bincount(classes)[classes] - 1
    queries = np.flatnonzero(R)
    if not len(queries):
        raise ValueError("No two rows share a label, so there is nothing to retrieve.")

    index = NeighborIndex(X, ties=tie_order(number_rows(X), classes))
    scores = []
    for part in slices(len(queries), BLOCK // R.max()):
        own = queries[part]
        ranks = np.arange(1, R[own].max() + 1)
        _, nearest = index.search_others(own, len(ranks))
        hits = (classes[nearest] == classes[own, None]) & (ranks <= R[own, None])
        precision = hits.cumsum(axis=1) / ranks
        r_precision = hits.sum(axis=1) / R[own]
        average_precision = (precision * hits).sum(axis=1) / R[own]
        scores.append(np.column_stack([hits[:, 0], r_precision, average_precision]))
    means = np.vstack(scores).mean(axis=0).tolist()
    return dict(zip(["precision_at_1", "r_precision", "map_at_r"], means, strict=True))


def _number_labels(labels: Any, n: int) -> Ints:
    # A Series keeps a tuple whole, where an array would spread it over columns.
    given = np.asarray(pd.Series(labels) if isinstance(labels, list | tuple) else labels)
    if given.shape not in [(n,), (n, 1)]:
        raise ValueError(f"labels has shape {given.shape}: give one label for each of {n} rows.")
    classes, _ = pd.factorize(given.ravel())
    if classes.min() < 0:
        raise ValueError(f"labels contains NaN or None in row {classes.argmin()}. Drop such rows.")
    return classes
