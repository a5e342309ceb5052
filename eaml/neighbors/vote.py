"""The vote among neighbours, and the choice of how many vote.

``votes`` always holds class numbers, one row per query, nearest neighbour first.
"""

import numpy as np

from eaml._support.arrays import Floats, Ints

#: What the winner of a tied vote is given, so that the largest share is always the winner's.
TIE_BONUS = 1e-12


def tally(votes: Ints, n_classes: int, weights: Floats | None = None) -> Floats:
    """Add up each class's votes, or their ``weights``, into shape (n_queries, n_classes)."""
    cells = votes + n_classes * np.arange(len(votes))[:, None]
    flat = None if weights is None else weights.ravel()
    totals = np.bincount(cells.ravel(), flat, minlength=len(votes) * n_classes)
    return totals.reshape(-1, n_classes).astype(np.float64, copy=False)


def winner(votes: Ints, totals: Floats) -> Ints:
    """Return the class with the largest total; of tied classes, the one with the nearest member."""
    queries = np.arange(len(votes))
    # Look up the total of each voter's class. Of equal totals argmax takes the first, the nearest.
    first_with_most = totals[queries[:, None], votes].argmax(axis=1)
    return votes[queries, first_with_most]


def shares(votes: Ints, n_classes: int, weights: Floats | None = None) -> Floats:
    """Return each class's share of the vote. The argmax of a row is its :func:`winner`."""
    totals = tally(votes, n_classes, weights)
    queries, won = np.arange(len(votes)), winner(votes, totals)
    most = totals[queries, won]
    tied = (totals >= most[:, None] * (1 - TIE_BONUS)).sum(axis=1) > 1
    totals[queries, won] += tied * most * TIE_BONUS
    return totals / totals.sum(axis=1, keepdims=True)


def accuracy_by_k(votes: Ints, truth: Ints, worth: Floats) -> Floats:
    """Return the accuracy of the vote among the first k neighbours, for k = 1, 2, ...

    ``worth`` has a weight for each class, which applies to both the votes and the queries.
    """
    first = (votes[:, :k] for k in range(1, votes.shape[1] + 1))
    right = np.array([winner(v, tally(v, len(worth)) * worth) == truth for v in first])
    return (right * worth[truth]).sum(axis=1) / worth[truth].sum()


def squared_error_by_k(votes: Ints, weights: Floats, truth: Ints, worth: Floats) -> Floats:
    """Return the squared error of the first k neighbours' weighted shares, for k = 1, 2, ..."""
    totals, queries, errors = np.zeros((len(votes), len(worth))), np.arange(len(votes)), []
    for column, weight in zip(votes.T, weights.T, strict=True):
        totals[queries, column] += weight
        misses = totals / totals.sum(axis=1, keepdims=True)
        misses[queries, truth] -= 1
        errors.append((worth[truth] @ misses**2).sum())
    return np.array(errors)
