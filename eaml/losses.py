"""The triplet loss and InfoNCE, which ask that a row's matches be nearer to it than other rows.

Both look at directions alone, so each starts by scaling the embedded rows to unit length. In turn,
each row is the *anchor*. The rows that match it are its *positives*, and the rest its *negatives*.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eaml._support.arrays import Bools, Floats, Ints
from eaml._support.inputs import as_points, check_choice, check_labels_present, check_number

MININGS = ("semihard", "all", "hardest")
#: A vector shorter than this has no direction, and nothing is divided by its length.
SHORTEST = 1e-12
#: Below this temperature, the rounding of a cosine in float32 would begin to show in the softmax.
LOWEST_TEMPERATURE = 1e-4
#: A logit further than this below the largest is raised, or its share would be slow and denormal.
LOGIT_RANGE = 50


def triplet_loss(
    E: ArrayLike, labels: ArrayLike, margin: float = 0.2, mining: str = "semihard"
) -> tuple[float, Floats]:
    """Return the triplet loss of the embedded rows ``E``, and its gradient.

    An anchor a, a positive p and a negative n cost max(0, d(a, p) − d(a, n) + margin), where d is
    the unsquared distance between rows scaled to unit length. The loss is the mean over the mined
    triplets that cost anything, or 0 if none does. It equals pytorch-metric-learning's
    ``TripletMarginLoss`` with a semi-hard ``TripletMarginMiner``, no miner or ``BatchHardMiner``.

    Parameters
    ----------
    E : array-like of shape (n, n_components)
    labels : array-like of shape (n,)
        Rows match where their labels do.
    margin : float, default=0.2
    mining : {"semihard", "all", "hardest"}, default="semihard"
        Which triplets count: those whose negative is farther than their positive; all of them;
        or for each anchor, its farthest positive with its nearest negative.

    Returns
    -------
    loss : float
    gradient : ndarray of shape (n, n_components)
        With respect to ``E``.

    Examples
    --------
    >>> from eaml.losses import triplet_loss
    >>> E = [[1, 0], [0, 1], [-1, 0]]  # from the first, √2 to its match and 2 to the other
    >>> round(triplet_loss(E, ["a", "a", "b"], margin=1)[0], 3)
    0.414
    """
    check_number("margin", margin, 0, above=True)
    check_choice("mining", mining, MININGS)
    return triplet(*_check_batch(E, labels), margin, mining)


def infonce_loss(E: ArrayLike, labels: ArrayLike, temperature: float = 0.1) -> tuple[float, Floats]:
    """Return the InfoNCE loss of the embedded rows ``E``, and its gradient.

    An anchor picks one of the other rows, with chances in proportion to exp(cosine / temperature).
    It costs −log(the chance of a positive), averaged over its positives. The loss is the mean over
    the anchors that have a positive and a negative, or 0 if none does. It equals
    pytorch-metric-learning's ``SupConLoss``, which for two rows of each class is ``NTXentLoss``.

    Parameters
    ----------
    E : array-like of shape (n, n_components)
    labels : array-like of shape (n,)
        Rows match where their labels do.
    temperature : float, default=0.1
        The lower it is, the more the nearest negatives count.

    Returns
    -------
    loss : float
    gradient : ndarray of shape (n, n_components)
        With respect to ``E``.

    Examples
    --------
    >>> from eaml.losses import infonce_loss
    >>> E = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]  # all equally far apart, so the loss is log 2
    >>> round(infonce_loss(E, ["a", "a", "b"])[0], 3)
    0.693
    """
    check_number("temperature", temperature, LOWEST_TEMPERATURE)
    return infonce(*_check_batch(E, labels), temperature)


def triplet(
    E: Floats, positive: Bools, negative: Bools, margin: float, mining: str
) -> tuple[float, Floats]:
    """Return :func:`triplet_loss`, given tables of each anchor's positives and negatives."""
    U, lengths = to_sphere(E)
    # ‖u_i − u_j‖² = 2 − 2 u_i·u_j
    D = np.sqrt(np.maximum(2 - 2 * (U @ U.T), 0))
    if mining == "hardest":
        positive, negative = _largest(D, positive), _largest(-D, negative)
    pulls, pushes = _count_triplets(D, positive, negative, margin, mining == "semihard")
    count = int(pulls.sum())
    if not count:
        return 0.0, np.zeros_like(E)
    # The loss is linear in the distances, with these slopes.
    slopes = (pulls - pushes) / count
    # ∂D/∂(u_i·u_j) = −1/D. Two rows in one place have no direction to be moved in.
    by_cosine = -slopes / np.where(D > 0, D, np.inf)
    return float(np.vdot(slopes, D) + margin), _gradient_in_rows(by_cosine, U, lengths)


def infonce(
    E: Floats, positive: Bools, negative: Bools, temperature: float
) -> tuple[float, Floats]:
    """Return :func:`infonce_loss`, given tables of each anchor's positives and negatives."""
    U, lengths = to_sphere(E)
    anchors = positive.any(axis=1) & negative.any(axis=1)
    count = np.count_nonzero(anchors)
    if not count:
        return 0.0, np.zeros_like(E)
    candidate, wanted = positive | negative, positive.astype(E.dtype)
    wanted /= np.maximum(wanted.sum(axis=1, keepdims=True), 1)
    logits = (U / float(temperature)) @ U.T
    logits[~candidate] = -1 / temperature  # the least possible, so as not to be the largest
    logits -= logits.max(axis=1, keepdims=True)
    odds = np.exp(np.maximum(logits, -LOGIT_RANGE))
    odds[~candidate] = 0
    totals = np.where(anchors, odds.sum(axis=1), 1)
    # −log p_ij = log Σ_k exp(logit_ik) − logit_ij, whose slope in logit_ik is p_ik − [k = j]
    costs = np.log(totals) - np.einsum("ij,ij->i", wanted, logits)
    by_cosine = (odds / totals[:, None] - wanted) / float(temperature * count)
    by_cosine[~anchors] = 0
    return float(costs[anchors].mean()), _gradient_in_rows(by_cosine, U, lengths)


def pair_tables(labels: Ints, groups: Ints | None = None) -> tuple[Bools, Bools]:
    """Tell which rows are each row's positives, and which its negatives. A relative is neither."""
    same = labels[:, None] == labels
    paired = ~np.eye(len(labels), dtype=bool) if groups is None else groups[:, None] != groups
    return same & paired, ~same & paired


def to_sphere(E: Floats) -> tuple[Floats, Floats]:
    """Return the rows scaled to unit length, and a column of their lengths. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("ij,ij->i", E, E))[:, None]
    lengths[lengths < SHORTEST] = np.inf
    return E / lengths, lengths


def _gradient_in_rows(by_cosine: Floats, U: Floats, lengths: Floats) -> Floats:
    """Turn a gradient in the table of cosines U Uᵀ into the gradient in E = lengths · U."""
    G = (by_cosine + by_cosine.T) @ U
    # Moving a row along itself changes no direction: ∂L/∂e = (g − (g·u) u) / ‖e‖
    G -= np.einsum("ij,ij->i", G, U)[:, None] * U
    return G / lengths


def _largest(values: Floats, allowed: Bools) -> Bools:
    """In each row of ``allowed``, keep only the entry with the largest value."""
    best = np.where(allowed, values, -np.inf).argmax(axis=1, keepdims=True)
    return allowed & (np.arange(len(values)) == best)


def _count_triplets(
    D: Floats, positive: Bools, negative: Bools, margin: float, semihard: bool
) -> tuple[Floats, Floats]:
    """Count the costly triplets of which each pair is the positive pair, and the negative one.

    Each pass takes one positive of every anchor, so memory grows as n² for the n³ triplets.
    """
    anchors, to_negatives = np.arange(len(D)), np.where(negative, D, np.inf)
    pulls, pushes, waiting = np.zeros_like(D), np.zeros_like(D), positive.copy()
    for _ in range(positive.sum(axis=1).max()):
        pair = anchors, waiting.argmax(axis=1)
        to_positive = np.where(waiting[pair], D[pair], -np.inf)[:, None]
        waiting[pair] = False
        costly = to_negatives < to_positive + float(margin)
        if semihard:
            costly &= to_negatives > to_positive
        counts = costly.astype(D.dtype)
        pulls[pair] += counts.sum(axis=1)
        pushes += counts
    return pulls, pushes


def _check_batch(E: ArrayLike, labels: ArrayLike) -> tuple[Floats, Bools, Bools]:
    rows = as_points(E, name="E")
    if np.shape(labels) != (len(rows),):
        raise ValueError(
            f"labels has shape {np.shape(labels)}: give one for each of the {len(rows)} rows of E."
        )
    check_labels_present(labels)
    return rows, *pair_tables(pd.factorize(np.asarray(labels))[0])
