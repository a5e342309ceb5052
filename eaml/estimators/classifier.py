"""EAML: nearest neighbours under a field of local metrics found by a genetic algorithm."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from eaml._support.arrays import Bools, Floats, Seed
from eaml._support.inputs import ClassWeight, check_choice, check_number, check_size, make_rng
from eaml._support.progress import progress_bar
from eaml._support.scaling import usable
from eaml.estimators.voting import FieldRule
from eaml.field import MetricField, join_genome
from eaml.gate import AnchorGate, LinearGate
from eaml.genetic import Generation, GeneticSearch, RandomSearch, keep_elite
from eaml.objective import Objective, Terms

#: The most multiplications that a search may need: some hours on two cores.
MOST_SEARCH_WORK = 2e15

SEARCHES = {"genetic": GeneticSearch, "random": RandomSearch}


class EAMLClassifier(FieldRule):
    """Evolutionary Adaptive Metric Learning, by `Touza <https://arxiv.org/abs/2611.08549>`_.

    Features are standardised inside ``fit``. Methods take raw rows; the distances and matrices
    that they return are in standardised units. ``n_anchors=1, rank=0`` learns one weight per
    feature, the method that the book calls GA-global.

    Parameters
    ----------
    n_anchors : int, default=4
        K, the number of regions; reduced to the number of distinct rows if need be.
    rank : int, default=2
        r, the number of directions in the shared term U Uᵀ.
    n_neighbors : int or "auto", default="auto"
        "auto" takes the smallest k with the best leave-one-out accuracy under the learned
        metric, exactly as :class:`NeighborsClassifier` does.
    max_neighbors : int, default=25
        The largest k that "auto" tries. ``groups`` of alike rows multiply it, by at most 10.
    log_scale_bound, low_rank_bound : float, default=3.0, 1.0
        B_s and B_u: the box that S and U are searched in. A constant feature is left out of the
        search and of J, and its genes are zero.
    floor : float, default=1e-3
        ε, the least weight of any direction.
    margin : float, default=0.2
        γ in the robustness term.
    robustness_weight, smoothness_weight, regularization_weight : float, default=0.5, 0.1, 0.01
        λ_rob, λ_smooth and λ_reg.
    graph_neighbors : int, default=5
        Neighbours per row in the smoothness term.
    max_queries : int, default=1000
        m, the most rows that the objective averages over.
    population_size, max_generations : int, default=30, 40
    patience : int or None, default=15
        Stop after this many generations without improvement.
    tournament_size, n_elites : int, default=3, 2
    crossover_probability, crossover_index : float, default=0.9, 15.0
    mutation_rate : float, default=0.1
    initial_step, final_step : float, default=0.25, 0.02
        The mutation step, as a fraction of the box's width, in the first and last generation.
    initial_spread : float, default=0.2
        The fraction of the box that the first population covers.
    initial_genome : array-like, optional
        Where the search starts, in place of the Euclidean θ = 0: the ``field_.genome`` of a
        model of the same shape, or of GA-global, whose d log-scales go to every anchor.
    search : {"genetic", "random"}, default="genetic"
        "random" draws each generation at random, as a control, and stops by the same rules.
    class_weight : "balanced", dict or None, default=None
        What a row of each class counts, in the vote, the objective and the choice of k. "balanced"
        makes all classes count alike, which suits balanced accuracy. A dict's default is 1.
    random_state : int, Generator, RandomState or None, default=None
        An int gives the same model every time, whatever ``n_jobs`` is.
    n_jobs : int or None, default=None
        Threads. None uses as many as BLAS may, which is every core unless limited.
    verbose : bool, default=False
        Show a progress bar, in a terminal or a notebook.

    Attributes
    ----------
    field_ : MetricField
        The learned field, which works on standardised rows.
    n_neighbors_ : int
    history_ : dict of ndarray
        "objective", "classification", "robustness", "smoothness" and "regularization" of the
        best genome in each generation; entry 0 is the first population.
    genomes_ : ndarray of shape (n_generations + 1, n_genes)
        Those best genomes.
    leave_one_out_accuracy_ : ndarray
        For k = 1, 2, ...; empty unless ``n_neighbors="auto"``. The metric was fitted to the same
        rows, so these are no estimate of accuracy on new ones.
    mean_ : ndarray of shape (d,)
    scale_ : ndarray of shape (d,)
        The standardisation.
    limits_ : ndarray of shape (2, d)
        Infinite, as the paper clips no wild cells.
    kept_rows_ : ndarray
        The numbers of the training rows that are not copies, and so were learned from.
    classes_ : ndarray

    Examples
    --------
    >>> from eaml import EAMLClassifier
    >>> from eaml.datasets import load
    >>> X, y = load("wine", return_X_y=True)
    >>> model = EAMLClassifier(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.85
    True
    >>> model.metric_at(X[:5]).shape
    (5, 13, 13)

    Here the border is at 1, and one standard deviation is 1:

    >>> model = EAMLClassifier(n_anchors=1, random_state=0).fit([[0], [2]], ["a", "b"])
    >>> model.certified_radius([[0.5], [1.0], [1.2]]).round(1)
    array([0.5, 0. , 0.2])
    """

    _clips = False

    def __init__(
        self,
        n_anchors: int = 4,
        rank: int = 2,
        *,
        n_neighbors: int | str = "auto",
        max_neighbors: int = 25,
        log_scale_bound: float = 3.0,
        low_rank_bound: float = 1.0,
        floor: float = 1e-3,
        margin: float = 0.2,
        robustness_weight: float = 0.5,
        smoothness_weight: float = 0.1,
        regularization_weight: float = 0.01,
        graph_neighbors: int = 5,
        max_queries: int = 1000,
        population_size: int = 30,
        max_generations: int = 40,
        patience: int | None = 15,
        tournament_size: int = 3,
        n_elites: int = 2,
        crossover_probability: float = 0.9,
        crossover_index: float = 15.0,
        mutation_rate: float = 0.1,
        initial_step: float = 0.25,
        final_step: float = 0.02,
        initial_spread: float = 0.2,
        initial_genome: ArrayLike | None = None,
        search: str = "genetic",
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_anchors = n_anchors
        self.rank = rank
        self.n_neighbors = n_neighbors
        self.max_neighbors = max_neighbors
        self.log_scale_bound = log_scale_bound
        self.low_rank_bound = low_rank_bound
        self.floor = floor
        self.margin = margin
        self.robustness_weight = robustness_weight
        self.smoothness_weight = smoothness_weight
        self.regularization_weight = regularization_weight
        self.graph_neighbors = graph_neighbors
        self.max_queries = max_queries
        self.population_size = population_size
        self.max_generations = max_generations
        self.patience = patience
        self.tournament_size = tournament_size
        self.n_elites = n_elites
        self.crossover_probability = crossover_probability
        self.crossover_index = crossover_index
        self.mutation_rate = mutation_rate
        self.initial_step = initial_step
        self.final_step = final_step
        self.initial_spread = initial_spread
        self.initial_genome = initial_genome
        self.search = search
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn the field from the raw rows ``X``, of shape (n, d), and their classes ``y``.

        Rows with the same value in ``groups``, such as one patient's visits, are never each
        other's neighbours during the fit.
        """
        self.evolve(X, y, groups)
        return self

    def evolve(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, **changes: Any
    ) -> Generation:
        """Fit with these settings of the search changed, and return the last generation."""
        search, rng = self._make_search(changes), make_rng(self.random_state)
        rows = self._begin_fit(X, y, groups)
        used = usable(rows)
        self._check_work(len(rows), used.sum())
        varying = rows.compress(used, axis=1)
        gate = AnchorGate.from_data(varying, self.n_anchors, rng)
        objective = self._make_objective(varying, gate, rng)
        genes, bound, start = self._box(used, len(gate.anchors))
        with progress_bar(self.max_generations + 1, "generation", self.verbose) as advance:
            result = search.minimize(
                lambda population: np.column_stack(objective.terms(population)),
                -bound,
                bound,
                start=start,
                random_state=rng,
                callback=lambda generation: advance(f"J={generation.costs[:, 0].min():.4f}"),
            )
        gate = AnchorGate(_widen(gate.anchors, used), gate.temperature)
        self._adopt(rows, gate, _widen(result.genomes, genes), result.costs)
        return result.last._replace(population=_widen(result.last.population, genes))

    def with_genome(self, genome: Floats, costs: Floats) -> Self:
        """Return a copy, fitted as if the search had found just this genome and its ``Terms``."""
        model = deepcopy(self)
        return model._adopt(model.index_.rows, model.field_.gate, genome[None], costs[None])

    def _adopt(self, rows: Floats, gate: LinearGate, genomes: Floats, costs: Floats) -> Self:
        """Record a search's genomes and costs, and classify by the last of them."""
        self.genomes_ = genomes.copy()
        self.history_ = dict(zip(Terms._fields, costs.T.copy(), strict=True))
        self._use_field(MetricField.from_genome(gate, genomes[-1], self.floor), rows)
        self._finish_fit()
        return self

    def _make_search(self, changes: dict[str, Any]) -> GeneticSearch:
        check_choice("search", self.search, SEARCHES)
        check_number("n_elites", self.n_elites, 0, whole=True)
        # Wider boxes hold metrics whose distances float32 cannot tell apart.
        check_number("log_scale_bound", self.log_scale_bound, 0, 10)
        check_number("low_rank_bound", self.low_rank_bound, 0, 100)
        settings = self._settings_for(GeneticSearch)
        settings["survive"] = partial(keep_elite, n_elites=self.n_elites)
        return replace(SEARCHES[self.search](**settings), **changes)

    def _make_objective(self, rows: Floats, gate: AnchorGate, rng: Seed) -> Objective:
        settings = self._settings_for(Objective)
        settings.update(X=rows, y=self.labels_, gate=gate, groups=self._groups)
        settings.update(dtype=np.float32, random_state=rng)
        settings["class_weight"] = dict(enumerate(self._worth.clip(1e-9, 1e9)))  # by class number
        return Objective(**settings)

    def _check_work(self, n: int, d: int) -> None:
        check_number("max_queries", self.max_queries, 1, whole=True)
        evaluations = float(self.population_size) * (self.max_generations + 1)
        check_size(
            "The number of multiplications in this search",
            evaluations * min(n, self.max_queries) * n * (2 * d + 2),
            MOST_SEARCH_WORK,
            "Use GradientEAMLClassifier, fit a sample of the rows, or lower max_queries or "
            "max_generations.",
        )

    def _box(self, used: Bools, K: int) -> tuple[Bools, Floats, Floats | None]:
        """Tell which genes are of the ``used`` features, their bounds, and where they start."""
        d = len(used)
        S, U = np.ones((K, d)), np.ones((d, self.rank))
        genes = join_genome(used * S, used[:, None] * U) > 0
        bound = join_genome(self.log_scale_bound * S, self.low_rank_bound * U)
        start = None if self.initial_genome is None else np.asarray(self.initial_genome, float)
        if start is not None and start.shape == (d,):  # GA-global's, for every anchor
            start = join_genome(start * S, 0 * U)
        if start is not None and start.shape == bound.shape:
            start = start[genes]
        return genes, bound[genes], start


def _widen(table: Floats, used: Bools) -> Floats:
    """Put the columns of ``table`` where ``used`` is true, and zeros in the others."""
    wide = np.zeros((len(table), len(used)))
    wide[:, used] = table
    return wide
