"""Theorem 5: on a fresh sample, the mean error is near the risk for all genomes at once."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_consistent_length, column_or_1d

from eaml._support.arrays import Floats, Seed
from eaml._support.inputs import as_points, check_number, make_rng
from eaml._support.threads import BLOCK, slices
from eaml.field import split_genome
from eaml.gate import LinearGate
from eaml.neighbors.distances import query_terms, reference_terms
from eaml.objective import to_odds
from eaml.theory.checks import Box, Check, worst_case
from eaml.theory.positivity import distance_lipschitz


def neighbor_error(
    X_train: ArrayLike, y_train: ArrayLike, X: ArrayLike, y: ArrayLike, gate: LinearGate, box: Box
) -> Callable[[ArrayLike], Floats]:
    """Return the function from genomes to the stochastic-neighbour error ℓ of each row of ``X``.

    ℓ is the chance that a training row drawn with probability ∝ exp(−D) is of another class.
    The function maps shape (P,) to (len(X),), and (n_genomes, P) to (n_genomes, len(X)). Rows
    are used as they are, and ``box`` gives the rank and the floor.

    >>> from eaml import AnchorGate
    >>> from eaml.theory import Box, neighbor_error
    >>> gate, box = AnchorGate([[0.0]], 1.0), Box(1, n_anchors=1, rank=0)
    >>> loss = neighbor_error([[0], [1]], ["a", "b"], [[0], [0.5]], ["a", "a"], gate, box)
    >>> loss([[0.0], [2.0]]).round(3)
    array([[0.269, 0.5  ],
           [0.001, 0.5  ]])
    """
    check_consistent_length(X_train, y_train)
    check_consistent_length(X, y)
    train, rows = as_points(X_train, box.n_features, "X_train"), as_points(X, box.n_features)
    shares, classes, labels = gate(rows), column_or_1d(y_train), column_or_1d(y)
    train, rows = train - train.mean(axis=0), rows - train.mean(axis=0)

    def errors(genome: Floats) -> Floats:
        S, U = split_genome(genome, gate, box.rank)
        weights, references = np.exp(shares @ S) + box.floor, reference_terms(train.T, U).T
        result = np.empty(len(rows))
        for part in slices(len(rows), BLOCK // len(train)):
            D = references @ query_terms(rows[part].T, weights[part].T, U)
            # ℓ = Σ_{j of another class} exp(−D_j) / Σ_j exp(−D_j)
            mass = to_odds(D, D.min(axis=0))
            wrong = np.einsum("jm,jm->m", mass, classes[:, None] != labels[part])
            result[part] = wrong / mass.sum(axis=0)
        return result

    return lambda genomes: np.apply_along_axis(errors, -1, np.asarray(genomes, dtype=np.float64))


def _grids(box: Box, radius: float, delta: float) -> tuple[Floats, Floats]:
    """Return G·h and P·ln⌈B/h⌉ + ln(2/δ), for grids from one cell per gene to very many."""
    check_number("delta", delta, 0, 1, above=True)
    G, B = distance_lipschitz(box, radius), box.limits.max()
    cells = np.round(np.geomspace(1, 1e9 * max(G * B, 1), 5000))  # h = B / cells
    return G * B / cells, box.n_genes * np.log(cells) + np.log(2 / delta)


def generalization_bound(box: Box, radius: float, n_samples: int, delta: float = 0.05) -> float:
    """Return Theorem 5's bound on ``|risk − sample mean|``, with the best grid spacing h.

    With probability 1 − ``delta`` it holds for every genome in the box at once, on
    ``n_samples`` fresh rows, if no training row and no possible input is longer than ``radius``.

    >>> from eaml.theory import Box, generalization_bound
    >>> round(generalization_bound(Box(3), radius=3.0, n_samples=3000), 2)
    0.21
    """
    check_number("n_samples", n_samples, 1, whole=True)
    rounding, complexity = _grids(box, radius, delta)
    # G·h + √((P ln⌈B/h⌉ + ln(2/δ)) / 2N)
    return float((rounding + np.sqrt(complexity / (2 * n_samples))).min())


def samples_needed(box: Box, radius: float, gap: float = 1.0, delta: float = 0.05) -> int:
    """Return the first N at which :func:`generalization_bound` is below ``gap``.

    >>> from eaml.theory import Box, samples_needed
    >>> samples_needed(Box(3), radius=3.0)
    114
    """
    check_number("gap", gap, 1e-6)
    rounding, complexity = _grids(box, radius, delta)
    fine = rounding < gap
    return int((complexity[fine] / (2 * (gap - rounding[fine]) ** 2)).min()) + 1


def check_gap(
    loss: Callable[[Floats], Floats],
    sample: ArrayLike,
    box: Box,
    bound: float,
    *,
    generations: int = 30,
    polish: int = 20,
    random_state: Seed = None,
) -> Check:
    """Search the box for the genome whose mean loss on a sample is furthest from its risk.

    The world is a finite set of equally likely rows, so the risk is known exactly.

    Parameters
    ----------
    loss : callable
        Maps a population to the loss of every row in the world: see :func:`neighbor_error`.
    sample : array-like of shape (N,)
        Row numbers. Theorem 5 needs them drawn uniformly and independently, with replacement.
    box : Box
    bound : float
        The claimed bound, such as :func:`generalization_bound`.
    generations, polish : int, default=30, 20
        As in :func:`worst_case`.
    random_state : int, Generator or None, default=None

    Returns
    -------
    Check
        The witness is a genome, of shape (P,).

    Examples
    --------
    >>> from eaml.theory import Box, check_gap
    >>> def loss(genomes):  # two rows, which disagree most at the walls of the box
    ...     return 0.5 + genomes * [0.1, -0.1]
    >>> round(check_gap(loss, [0, 0, 0, 1], Box(1, 1, 0), bound=0.2, random_state=0).worst, 2)
    0.15
    """
    rng, drawn = make_rng(random_state), np.asarray(sample)
    starts = np.vstack([np.zeros(box.n_genes), box.corners(15, rng)])
    n = loss(starts[:1]).shape[1]
    numbers = drawn.ndim == 1 and drawn.size and drawn.dtype.kind in "iu"
    if not (numbers and drawn.min() >= 0 and drawn.max() < n):
        raise ValueError(f"sample={drawn!r} is not allowed: list row numbers from 0 to {n - 1}.")
    excess = np.bincount(drawn, minlength=n) / len(drawn) - 1 / n
    worst, genome = worst_case(
        lambda genomes: np.abs(loss(genomes) @ excess),
        -box.limits,
        box.limits,
        starts,
        generations=generations,
        polish=polish,
        random_state=rng,
    )
    return Check(float(bound), worst, genome)
