"""Ridge regression on a kernel made from a learned field, whose distance is a true metric."""

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eaml._support.arrays import Floats, Ints, Seed
from eaml._support.inputs import ClassWeight, check_number, check_size
from eaml._support.threads import single_threaded
from eaml.estimators.base import Embedding
from eaml.estimators.gradient_classifier import TrainedField
from eaml.estimators.ridge import Ridge
from eaml.field import LARGEST_RESULT
from eaml.kernel import FieldKernel
from eaml.neighbors.calibration import fit_link, link
from eaml.neighbors.index import MOST_PROBES, TableIndex, probe_rows
from eaml.neighbors.shortlist import Found
from eaml.neighbors.ties import count_alike

#: What ``alpha="auto"`` tries. Clean tables take the least, and noisy ones 3 or 10.
PENALTIES = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10])
#: Up to this many rows for each landmark, the exact regression costs about as much as Nyström's.
EXACT_UP_TO = 1.5
#: Landmarks blur fine detail. A vote among this many rows restores it, with one of these shares.
VOTERS, VOTE_SHARES = 30, np.array([0, 0.25, 0.5, 0.75])
#: With fewer rows than this for each feature, a field fits its own rows far better than new ones.
ROWS_PER_FEATURE = 10


class KernelEAMLClassifier(TrainedField, Embedding):
    """Kernel ridge regression under a learned field, with a distance that obeys the axioms.

    The field is that of :class:`GradientEAMLClassifier`. It gives a positive semidefinite kernel
    K, so √(2 − 2K) is a metric even where the field is local. The classes' indicators are regressed
    on K, and exact leave-one-out predictions choose the penalty and calibrate the probabilities.

    Features are standardised inside ``fit``, and methods take raw rows.

    Parameters
    ----------
    n_regions : int, default=4
    rank : int, default=16
    tail : float, default=4.0
    jitter : float, default=0.5
    regularization : float, default=1.0
    n_steps : int, default=50
        These six train the field, as in :class:`GradientEAMLClassifier`.
    alpha : float or "auto", default="auto"
        The ridge penalty λ. "auto" takes the one, from 0.001 to 10, whose leave-one-out scores have
        the least squared error, measured on at most 3000 rows.
    n_landmarks : int, default=2000
        Up to 1.5 times this many rows, the regression is exact. With more, all rows are fitted, but
        through their kernel with this many of them, and the scores are blended with a vote among
        the 30 nearest rows under the field. Time then grows with n · n_landmarks², and memory with
        n + n_landmarks².
    n_components : int or None, default=None
        The most columns that :meth:`transform` returns. None keeps about one for each landmark.
    n_neighbors : int, default=10
        How many rows :meth:`kneighbors` and :meth:`explain` list. It affects no prediction.
    class_weight : "balanced", dict or None, default=None
        What a row of each class counts, in the field, the regression and the probabilities.
    random_state : int, Generator, RandomState or None, default=None
        An int gives the same model every time, whatever ``n_jobs`` is.
    n_jobs : int or None, default=None
        Threads for tables of the kernel. None uses as many as BLAS may.
    verbose : bool, default=False
        Show a progress bar while the field trains.

    Attributes
    ----------
    field_ : MetricField
        The learned field, which works on standardised rows.
    kernel_ : FieldKernel
    stage_ : {"global", "sharp", "local", "oblique"}
        The candidate field that was kept. In "oblique", each region of ``kernel_`` also has its own
        weights on the directions U, and ``field_`` holds their mean.
    alpha_ : float
        The penalty in use.
    vote_share_ : float
        The vote's part in the scores, chosen on left-out rows. It is 0 if every row is a landmark.
    landmarks_ : ndarray
        The landmarks' row numbers in the training set.
    mean_ : ndarray of shape (d,)
    scale_ : ndarray of shape (d,)
        The standardisation.
    limits_ : ndarray of shape (2, d)
        Each column is clipped to these first. In training, only wild cells lie beyond them.
    kept_rows_ : ndarray
        The numbers of the training rows that are not copies, and so were learned from.
    classes_ : ndarray

    Examples
    --------
    >>> from eaml import KernelEAMLClassifier, check_axioms
    >>> from eaml.datasets import make_regions
    >>> X, y = make_regions(1600, n_nuisance=8, random_state=0)
    >>> model = KernelEAMLClassifier(random_state=0).fit(X[:800], y[:800])
    >>> model.stage_, model.score(X[800:], y[800:]) > 0.96
    ('local', True)
    >>> check_axioms(model.pairwise_distances(X[800:900]))
    No axiom is broken on these 100 points.
    """

    def __init__(
        self,
        n_regions: int = 4,
        rank: int = 16,
        *,
        tail: float = 4.0,
        jitter: float = 0.5,
        regularization: float = 1.0,
        n_steps: int = 50,
        alpha: float | str = "auto",
        n_landmarks: int = 2000,
        n_components: int | None = None,
        n_neighbors: int = 10,
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_regions = n_regions
        self.rank = rank
        self.tail = tail
        self.jitter = jitter
        self.regularization = regularization
        self.n_steps = n_steps
        self.alpha = alpha
        self.n_landmarks = n_landmarks
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from the raw rows ``X``, of shape (n, d), and their classes ``y``.

        Rows with the same value in ``groups``, such as one patient's visits, are left out together.
        """
        check_number("alpha", self.alpha, 1e-6, 1e6, also=["auto"])
        check_number("n_landmarks", self.n_landmarks, 1, whole=True)
        check_number("n_components", self.n_components, 1, whole=True, also=[None])
        check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        trainer, final = self._train(X, y, groups, oblique=True)
        rows, (field, direction_weights) = trainer.table, final.field(trainer.used)

        landmarks = choose_landmarks(self.labels_, int(self.n_landmarks), trainer.rng)
        probes = choose_probes(len(rows), self._groups, trainer.rng)
        sample = rows[probe_rows(len(rows))]
        with single_threaded():
            self._regress(FieldKernel(field, sample, direction_weights), rows, landmarks, probes)
            if len(trainer.held_out) and len(rows) < ROWS_PER_FEATURE * self.varies_.sum():
                # Calibrate on rows that were left out of the field as well as the regression.
                twin = copy(self).set_params(alpha=self.alpha_)
                kernel = FieldKernel(trainer.held_out_field(), sample)
                twin._regress(kernel, rows, landmarks, trainer.held_out)
                self._link = twin._link
        self.landmarks_ = self.kept_rows_[landmarks]
        # A row's targets sum to 1, so the moments sum to Σ w φ, which centres the variances.
        spreads = self._ridge.variances - self._ridge.moments.sum(axis=1) ** 2 / len(rows)
        self._widest, most = np.argsort(-spreads, kind="stable"), len(spreads) + 1
        self._n_features_out = min(int(self.n_components or most), most)
        self.n_neighbors_ = min(int(self.n_neighbors), len(rows))
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return each class's probability, in the order of ``classes_``.

        These are the classes' scores, calibrated by a map that keeps their order. The largest
        is always the class that :meth:`predict` returns.
        """
        points = self._queries(X)
        scores = self._ridge.apply(points, self._coefficients, self.n_jobs)
        if self.vote_share_:
            scores += self.vote_share_ * (self._shares(*self._find_voters(points)) - scores)
        return link(scores, self._link)[:, self._class_order]

    def pairwise_distances(self, X: ArrayLike, Y: ArrayLike | None = None) -> Floats:
        """Return √(2 − 2K) between the raw rows ``X`` and ``Y`` (by default ``X``).

        It lies between 0 and √2, is exactly symmetric, and obeys the triangle inequality. Rows
        that differ only in constant columns, or beyond ``limits_``, are at distance zero.
        """
        P = self._queries(X)
        Q = P if Y is None else self._queries(Y)
        advice = "Ask for fewer rows at a time, or use kneighbors."
        check_size("len(X) × len(Y)", len(P) * len(Q), LARGEST_RESULT, advice)
        return self.kernel_.distances(P, Q, self.n_jobs)

    def transform(self, X: ArrayLike) -> Floats:
        """Return :meth:`coordinates`, as a scikit-learn transformer does."""
        return self.coordinates(X)

    def coordinates(self, X: ArrayLike) -> Floats:
        """Return rows whose Euclidean distances approximate :meth:`pairwise_distances`.

        The columns are the kernel's principal axes, those with the widest spread first, and a last
        one that brings each row to unit length. No distance is overstated, and with all columns
        (``n_components=None``) the distance to a landmark is exact.
        """
        points = self._queries(X)
        axes = self._ridge.axes[:, self._widest[: self._n_features_out]]
        phi = self._ridge.apply(points, axes, self.n_jobs)
        rest = 1 - np.einsum("ij,ij->i", phi, phi)
        rest[rest < 1e-9] = 0  # a root would magnify rounding
        return np.column_stack([phi, np.sqrt(rest)])[:, : self._n_features_out]

    def explain(self, row: Any, n_neighbors: int | None = None) -> pd.DataFrame:
        """Show one new row's neighbours, their weights, and why each is as far as it is.

        Parameters
        ----------
        row : array-like of shape (d,) or (1, d)
            A raw row, such as ``frame.iloc[0]``.
        n_neighbors : int, optional
            By default ``n_neighbors_``. Every training row has a weight, and ``len(kept_rows_)``
            lists them all.

        Returns
        -------
        neighbors : DataFrame
            One line for each, nearest first, indexed by its row number in the training set, with
            its "class", "distance" and "weight". A class's score is the sum of the weights of all
            its rows, and the highest score wins. A weight can be negative, as for a row that lies
            behind a nearer one. ``neighbors["parts"]`` has a column for each feature, and one
            called "(regions)" if the field is local. Each line of it sums to the squared distance.
        """
        point = self._one_query(row)
        k = self.n_neighbors_ if n_neighbors is None else n_neighbors
        check_number("n_neighbors", k, 1, len(self.labels_), whole=True)
        (distance,), (nearest,) = self.index_.search(point, int(k))
        weights = self._ridge.influence(point, nearest, self.alpha_)
        if self.vote_share_:
            found = self._find_voters(point)
            (cast,) = self._weights(*found)
            votes = (nearest[:, None] == found[1]) @ cast / cast.sum()
            weights += self.vote_share_ * (votes - weights)
        parts = self.kernel_.parts(point, self.index_.rows[nearest])
        table = self._tabulate(nearest, distance, weights, parts[:, :-1])
        if not self.field_.is_global:
            table["parts", "(regions)"] = parts[:, -1]
        return table

    def _queries(self, X: ArrayLike) -> Floats:
        rows = self.standardize(X)
        return self.kernel_.describe(rows)

    def _regress(self, kernel: FieldKernel, rows: Floats, landmarks: Ints, asked: Ints) -> None:
        """Fit the regression on this kernel, and tune it on the rows ``asked``."""
        weights, targets = self._worth[self.labels_], np.eye(len(self.classes_))[self.labels_]
        self.kernel_, self.field_, points = kernel, kernel.field, kernel.describe(rows)
        self.index_ = TableIndex(points, ties=self._ties)
        self.index_.table = kernel.distances
        self._ridge = Ridge(kernel, points, targets, weights, landmarks, self.n_jobs)
        self._voters = kernel.field.make_index(rows, self._ties)
        self._tune(asked)
        self._coefficients = self._ridge.solve(self.alpha_)

    def _tune(self, asked: Ints) -> None:
        """Choose the penalty, the vote's share and the link, in turn, by leaving these rows out."""
        truth, counts = self._evidence(asked)
        penalties = PENALTIES if self.alpha == "auto" else np.array([float(self.alpha)])
        scores = self._ridge.leave_out(asked, penalties, self._groups)
        best = (((scores - self._ridge.targets[asked]) ** 2).sum(axis=2) @ counts).argmin()
        self.alpha_, blends = float(penalties[best]), scores[[best]]
        if not self._ridge.is_exact:
            found = self._voters.search_others(asked, VOTERS, self.n_jobs, self._groups)
            blends = blends + VOTE_SHARES[:, None, None] * (self._shares(*found) - blends)
        # Squared error would favour the vote just for being nearer to 0 and 1, so calibrate first.
        losses, links = zip(*(fit_link(blend, truth, counts) for blend in blends), strict=True)
        best = np.argmin(losses)
        self.vote_share_, self._link = float(VOTE_SHARES[best]), links[best]

    def _find_voters(self, points: Floats) -> Found:
        k = min(VOTERS, len(self.labels_))
        return self._voters.search(self.kernel_.rows(points), k, self.n_jobs)


def choose_landmarks(labels: Ints, m: int, rng: np.random.Generator) -> Ints:
    """Draw m row numbers, or take all. The classes take turns, so a rare one is not missed."""
    order = rng.permutation(len(labels))
    if len(labels) <= EXACT_UP_TO * m:
        return np.arange(len(labels))
    turns = count_alike(labels[order], labels[order])[1]
    return np.sort(order[np.argsort(turns, kind="stable")[:m]])


def choose_probes(n: int, groups: Ints | None, rng: np.random.Generator) -> Ints:
    """Draw the rows to leave out: whole groups, unless one would be over a third of them."""
    if groups is None or n <= MOST_PROBES:
        return probe_rows(n)
    order = rng.permutation(n)
    order = order[count_alike(groups[order], groups[order])[1] < MOST_PROBES // 3]
    turns = rng.permutation(groups.max() + 1)[groups[order]]
    return order[turns <= np.sort(turns)[:MOST_PROBES][-1]]
