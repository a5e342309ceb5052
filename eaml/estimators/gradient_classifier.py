"""Nearest neighbours under a field of local metrics learned by gradient descent."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from eaml._support.arrays import Floats, Ints, Seed
from eaml._support.inputs import ClassWeight
from eaml.estimators.base import FieldSearch
from eaml.estimators.candidate import Candidate
from eaml.estimators.labelled import LabelledSearch
from eaml.estimators.sample import redundancy
from eaml.estimators.stages import Trainer
from eaml.estimators.voting import FieldRule
from eaml.gradient import Batch, log_kernel
from eaml.neighbors.calibration import calibrate, temper
from eaml.neighbors.vote import squared_error_by_k


class TrainedField(LabelledSearch, FieldSearch):
    """What Gradient and Kernel EAML share: a field learned by descent, and a weighted vote.

    A subclass has the parameters of :class:`Trainer`, and its ``fit`` begins with ``_train``.
    """

    def _train(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None, oblique: bool = False
    ) -> tuple[Trainer, Candidate]:
        """Begin the fit. Return the trainer, whose ``table`` is the rows, and the trained field."""
        trainer = Trainer(**self._settings_for(Trainer))
        rows = self._begin_fit(X, y, groups)
        importance = None if self._class_weights is None else self._worth[self.labels_]
        final = trainer.fit(Batch(rows, self.labels_, self._groups, importance), oblique)
        self.stage_, self._tail = trainer.best, trainer.tail
        return trainer, final

    def _evidence(self, asked: Ints) -> tuple[Ints, Floats]:
        """Return these training rows' classes, and what each counts as a test of the model."""
        truth = self.labels_[asked]
        return truth, self._worth[truth] / redundancy(self.labels_, self._groups)

    def _log_weights(self, distance: Floats) -> Floats:
        return log_kernel(distance**2, self._tail)


class GradientEAMLClassifier(TrainedField, FieldRule):
    """A metric field learned by gradient descent, with regions only where they help.

    The fit holds out 30% of the rows and trains three candidates on the rest: "global", one metric
    trained on jittered queries; "sharp", the same without jitter; and "local", with regions and a
    learned gate. A later candidate must clearly beat all earlier ones on the held-out rows. The
    winner then trains on every row. Chapters 16 and 19 give the reasons.

    Features are standardised inside ``fit``. Methods take raw rows; the distances and matrices
    that they return are in standardised units.

    Parameters
    ----------
    n_regions : int, default=4
        The most regions in the "local" candidate. With 1 the metric is always global.
    rank : int, default=16
        r, the most directions in the shared term U Uᵀ. With 0 the metric is diagonal.
    n_neighbors : int or "auto", default="auto"
        "auto" takes the k from 10 up whose leave-one-out shares of the vote have the least squared
        error, measured on at most 3000 rows.
    max_neighbors : int, default=60
        The largest k that "auto" tries. ``groups`` of alike rows multiply it, by at most 10.
    tail : float, default=4.0
        ν. A neighbour at squared distance D counts (1 + D/ν)^(−ν), in training and in the vote.
        Large values approach the paper's exp(−D), under which the nearest can take all the weight.
    jitter : float, default=0.5
        The noise added to half of the queries while "global" trains, in standard deviations.
    regularization : float, default=1.0
        The strength of the pull towards the Euclidean metric, which fades as 1/n.
    n_steps : int, default=50
        Steps in a run of descent. A fit takes four runs, and up to two more to try regions. A step
        sees at most 2048 rows, so the time hardly grows beyond 6000 rows.
    class_weight : "balanced", dict or None, default=None
        What a row of each class counts, in the vote, the loss and the probabilities. "balanced"
        makes all classes count alike, which suits balanced accuracy. A dict's default is 1.
    random_state : int, Generator, RandomState or None, default=None
        An int gives the same model every time, whatever ``n_jobs`` is.
    n_jobs : int or None, default=None
        Threads for finding neighbours. None uses as many as BLAS may. The descent uses one.
    verbose : bool, default=False
        Show a progress bar, in a terminal or a notebook.

    Attributes
    ----------
    field_ : MetricField
        The learned field, which works on standardised rows. Unless ``stage_`` is "local", its
        gate has one region. The gate is a :class:`LinearGate`, or a :class:`QuadraticGate` if its
        borders curve.
    stage_ : {"global", "sharp", "local"}
        The candidate that was kept.
    held_out_losses_ : dict of ndarray
        Each candidate's loss on each held-out row. Below 34 rows none is held out, and only
        "global" is trained. If no gate was found, "local" repeats the losses before it.
    n_neighbors_ : int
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
    >>> from eaml import GradientEAMLClassifier
    >>> from eaml.datasets import make_regions
    >>> X, y = make_regions(1600, n_nuisance=8, random_state=0)
    >>> model = GradientEAMLClassifier(random_state=0).fit(X[:800], y[:800])
    >>> model.stage_, model.score(X[800:], y[800:]) > 0.94
    ('local', True)
    >>> model.certified_radius(X[800:]).shape
    (800,)
    """

    def __init__(
        self,
        n_regions: int = 4,
        rank: int = 16,
        *,
        n_neighbors: int | str = "auto",
        max_neighbors: int = 60,
        tail: float = 4.0,
        jitter: float = 0.5,
        regularization: float = 1.0,
        n_steps: int = 50,
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_regions = n_regions
        self.rank = rank
        self.n_neighbors = n_neighbors
        self.max_neighbors = max_neighbors
        self.tail = tail
        self.jitter = jitter
        self.regularization = regularization
        self.n_steps = n_steps
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn the field from the raw rows ``X``, of shape (n, d), and their classes ``y``.

        Rows with the same value in ``groups``, such as one patient's visits, are never each
        other's neighbours during the fit, and are held out together.
        """
        trainer, final = self._train(X, y, groups)
        rows, held_out = trainer.table, trainer.held_out
        self.held_out_losses_ = {name: stage.losses for name, stage in trainer.stages.items()}
        self._use_field(final.field(trainer.used)[0], rows)
        k = self._choose_k()

        # Shares on rows that a metric was fitted to are too confident to calibrate on.
        shares: Floats = np.empty((0, len(self.classes_)))
        if len(held_out):
            index = trainer.held_out_field().make_index(rows, self._ties)
            shares = self._shares(*index.search_others(held_out, k, self.n_jobs, self._groups))
        self._calibration = calibrate(shares, *self._evidence(held_out))
        self.n_neighbors_ = k
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return each class's probability, in the order of ``classes_``.

        These are the shares of the weighted vote, calibrated on held-out rows by a map that keeps
        their order. The largest is always the class that :meth:`predict` returns.
        """
        shares = super().predict_proba(X)
        return temper(shares, *self._calibration)

    def _best_k(self, distance: Floats, nearest: Ints, truth: Ints) -> int:
        weights = self._weights(distance, nearest)
        errors = squared_error_by_k(self.labels_[nearest], weights, truth, self._worth)
        # The metric was fitted to these very rows, which flatters the smallest k.
        fewest = min(10 * redundancy(self.labels_, self._groups), len(errors))
        return fewest + int(errors[fewest - 1 :].argmin())
