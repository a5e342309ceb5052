"""The contrastive loss and its gradient: springs between embedded points."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from eaml._support.arrays import Bools, Floats
from eaml._support.inputs import check_matches, check_number, check_tables


def contrastive_loss(
    A: ArrayLike, B: ArrayLike, same: ArrayLike, margin: float = 1.0
) -> tuple[float, Floats]:
    """Return the contrastive loss of the embedded pairs ``(A[i], B[i])``, and its gradient.

    A matching pair at distance t costs t², and any other pair max(0, margin − t)². The loss is
    the mean cost of the matching pairs plus the mean cost of the others, so that neither kind
    wins by being more common.

    Parameters
    ----------
    A, B : array-like of shape (n_pairs, n_components)
    same : array-like of shape (n_pairs,)
        True or 1 for a pair that matches; False, 0 or −1 for one that does not.
    margin : float, default=1.0

    Returns
    -------
    loss : float
    gradient : ndarray of shape (n_pairs, n_components)
        With respect to ``A``. That with respect to ``B`` is its negative.

    Examples
    --------
    >>> from eaml.springs import contrastive_loss
    >>> loss, gradient = contrastive_loss([[0.5], [0.25]], [[0.0], [0.0]], [True, False])
    >>> loss, gradient.ravel().tolist()
    (0.8125, [1.0, -1.5])
    """
    check_number("margin", margin, 0)
    A, B = check_tables(None, A=A, B=B)
    return given_pairs(A - B, check_matches(same, len(A)), margin)


def given_pairs(gaps: Floats, same: Bools, margin: float = 1.0) -> tuple[float, Floats]:
    """Return the loss of pairs whose ends differ by the rows of ``gaps``, and its gradient."""
    loss, tension = _springs(np.linalg.norm(gaps, axis=1), same, ~same, margin)
    return loss, tension[:, None] * gaps


def marked_pairs(E: Floats, pull: Bools, push: Bools, margin: float = 1.0) -> tuple[float, Floats]:
    """Return the loss of the embedded rows ``E``, and its gradient in ``E``.

    The symmetric tables ``pull`` and ``push`` mark the pairs that match, and those that do not.
    """
    loss, tension = _springs(cdist(E, E), pull, push, margin)
    # ∂L/∂e_i = 2 Σ_j tension_ij (e_i − e_j), as the table lists each pair twice
    return loss, 2 * (tension.sum(axis=1)[:, None] * E - tension @ E)


def _springs(length: Floats, pull: Bools, push: Bools, margin: float) -> tuple[float, Floats]:
    """Return the loss, and each spring's tension: the loss's slope in its length, per length."""
    share = pull / max(pull.sum(), 1) + push / max(push.sum(), 1)
    # stretch = t for a pull, and −max(0, margin − t) for a push
    stretch = np.where(pull, length, np.minimum(length - margin, 0))
    # Two points in one place have no direction to be pushed in; their gap of zero sees to that.
    tension = 2 * share * stretch / np.where(length > 0, length, np.inf)
    return float((share * stretch**2).sum()), tension
