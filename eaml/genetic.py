"""A genetic algorithm that minimises a function over a box. It knows nothing about metrics.

A population is an array with one genome in each row. Every operator takes the random generator
that it should use, and returns a new array.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eaml._support.arrays import Floats, Ints, Seed
from eaml._support.inputs import check_number, make_rng


def tournament(costs: ArrayLike, n_winners: int, rng: np.random.Generator, size: int = 3) -> Ints:
    """Hold ``n_winners`` contests among ``size`` random genomes, and return who won each.

    Entrants are drawn with replacement, and the lowest cost wins.

    >>> import numpy as np
    >>> from eaml.genetic import tournament
    >>> tournament([0.9, 0.1, 0.5], 4, np.random.default_rng(0), size=50)
    array([1, 1, 1, 1])
    """
    costs = np.asarray(costs)
    entrants = rng.integers(len(costs), size=(n_winners, size))
    return entrants[np.arange(n_winners), costs[entrants].argmin(axis=1)]


def crossover(
    mothers: Floats,
    fathers: Floats,
    rng: np.random.Generator,
    probability: float = 0.9,
    index: float = 15.0,
) -> tuple[Floats, Floats]:
    """Simulated binary crossover: two children for each pair of rows, with their parents' mean.

    A pair crosses with the given ``probability``, and is copied otherwise. The larger the
    ``index``, the closer the children stay to their parents.
    """
    u = rng.random(mothers.shape)
    # β = (2u)^(1/(η+1)) for u ≤ ½, else (2(1−u))^(−1/(η+1))
    beta = np.where(u <= 0.5, 2 * u, 0.5 / (1 - u)) ** (1 / (index + 1))
    beta[rng.random(len(mothers)) >= probability] = 1
    # children = mean ± β·(mother − father)/2
    shift = (beta - 1) * (mothers - fathers) / 2
    return mothers + shift, fathers - shift


def mutate(
    population: Floats, step: ArrayLike, rng: np.random.Generator, rate: float = 0.1
) -> Floats:
    """Add Gaussian noise to each gene with probability ``rate``, and to at least one per genome.

    ``step`` is the standard deviation: one number, or one for each gene.
    """
    n, n_genes = population.shape
    chosen = rng.random((n, n_genes)) < rate
    spared = np.flatnonzero(~chosen.any(axis=1))
    chosen[spared, rng.integers(n_genes, size=len(spared))] = True
    noise = np.zeros((n, n_genes))
    noise[chosen] = rng.standard_normal(np.count_nonzero(chosen))
    return population + noise * np.asarray(step)


def reflect(population: Floats, lower: ArrayLike, upper: ArrayLike) -> Floats:
    """Reflect genes back into the box, as mirrors at its walls would.

    >>> import numpy as np
    >>> from eaml.genetic import reflect
    >>> reflect(np.array([[0.5, 1.25, -3.5]]), -1, 1)
    array([[0.5 , 0.75, 0.5 ]])
    """
    lower, upper = np.asarray(lower), np.asarray(upper)
    width = upper - lower
    period = np.where(width > 0, 2 * width, 1)
    offset = population - lower
    mirrored = lower + np.abs(offset - period * np.rint(offset / period))
    return np.where((offset >= 0) & (offset <= width), population, mirrored).clip(lower, upper)


def keep_elite(parent_costs: Floats, child_costs: Floats, n_elites: int = 2) -> Ints:
    """Survival rule: keep the best of the children and the ``n_elites`` best parents.

    A survival rule takes the costs of parents and children, one row per genome. It returns as
    many survivors as there are children, best first, as row numbers in the parents followed by
    the children. This one compares the first column, and also takes a single cost for each.

    >>> import numpy as np
    >>> from eaml.genetic import keep_elite
    >>> keep_elite(np.array([[1.0], [2.0]]), np.array([[5.0], [3.0]]), n_elites=1)
    array([0, 3])
    """
    costs = np.concatenate([parent_costs, child_costs])
    costs = costs.reshape(len(costs), -1)[:, 0]
    elites = np.argsort(costs[: len(parent_costs)], kind="stable")[:n_elites]
    pool = np.concatenate([elites, np.arange(len(parent_costs), len(costs))])
    return pool[np.argsort(costs[pool], kind="stable")[: len(child_costs)]]


class Generation(NamedTuple):
    """One population of a search, best genome first."""

    #: The genomes, of shape (population_size, n_genes).
    population: Floats
    #: Their costs, of shape (population_size, n_costs).
    costs: Floats


class SearchResult(NamedTuple):
    """What a search found. Row t of each array is generation t; row 0 is the start."""

    #: The best genome of each generation, of shape (n_generations + 1, n_genes).
    genomes: Floats
    #: Their costs, of shape (n_generations + 1, n_costs).
    costs: Floats
    #: The whole of the last generation.
    last: Generation


@dataclass(frozen=True, kw_only=True)
class GeneticSearch:
    """A real-valued genetic algorithm. The defaults are those of EAML.

    Parameters
    ----------
    population_size : int, default=30
    max_generations : int, default=40
    patience : int or None, default=15
        Stop after this many generations with no new lowest cost. None never stops early.
    tournament_size : int, default=3
    crossover_probability : float, default=0.9
    crossover_index : float, default=15.0
    mutation_rate : float, default=0.1
    initial_step, final_step : float, default=0.25, 0.02
        The mutation step falls linearly between these fractions of the box's width.
    initial_spread : float, default=0.2
        The first genomes are uniform in the box shrunk by this factor towards the start.
    survive : callable, default=keep_elite
        The survival rule: see :func:`keep_elite`.

    Examples
    --------
    >>> from eaml.genetic import GeneticSearch
    >>> def bowl(population):
    ...     return ((population - [1.0, -2.0]) ** 2).sum(axis=1)
    >>> result = GeneticSearch().minimize(bowl, [-3, -3], [3, 3], random_state=0)
    >>> result.genomes[-1].round(1)
    array([ 1., -2.])
    """

    population_size: int = 30
    max_generations: int = 40
    patience: int | None = 15
    tournament_size: int = 3
    crossover_probability: float = 0.9
    crossover_index: float = 15.0
    mutation_rate: float = 0.1
    initial_step: float = 0.25
    final_step: float = 0.02
    initial_spread: float = 0.2
    survive: Callable[[Floats, Floats], Ints] = keep_elite

    def __post_init__(self) -> None:
        check_number("population_size", self.population_size, 2, whole=True)
        check_number("max_generations", self.max_generations, 0, whole=True)
        check_number("patience", self.patience, 1, whole=True, also=[None])
        check_number("tournament_size", self.tournament_size, 1, whole=True)
        check_number("crossover_index", self.crossover_index, 0)
        for name in ("crossover_probability", "mutation_rate", "initial_spread"):
            check_number(name, getattr(self, name), 0, 1)
        for name in ("initial_step", "final_step"):
            check_number(name, getattr(self, name), 0)

    def minimize(
        self,
        function: Callable[[Floats], ArrayLike],
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        start: ArrayLike | None = None,
        random_state: Seed = None,
        callback: Callable[[Generation], object] | None = None,
    ) -> SearchResult:
        """Search the box for the genome of lowest cost.

        Parameters
        ----------
        function : callable
            Maps a population to its costs: one number per genome, or one row. The default
            survival rule minimises a row's first entry, and carries the others along.
        lower, upper : array-like of shape (n_genes,)
            Opposite corners of the box.
        start : array-like of shape (n_genes,), optional
            A member of the first population; by default, the centre of the box.
        random_state : int, Generator or None, default=None
        callback : callable, optional
            Called with each :class:`Generation`, the first included.
        """
        search = self.generations(function, lower, upper, start=start, random_state=random_state)
        genomes, costs = [], []
        for generation in search:
            genomes.append(generation.population[0].copy())
            costs.append(generation.costs[0])
            if callback is not None:
                callback(generation)
        return SearchResult(np.array(genomes), np.array(costs), generation)

    def generations(
        self,
        function: Callable[[Floats], ArrayLike],
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        start: ArrayLike | None = None,
        random_state: Seed = None,
    ) -> Iterator[Generation]:
        """Yield the generations of :meth:`minimize`. Each is bred only when it is asked for."""
        rng = make_rng(random_state)
        lower, upper, start = _check_box(lower, upper, start)
        children: Floats = rng.uniform(lower, upper, (self.population_size, len(start)))
        children = start + self.initial_spread * (children - start)
        children[0] = start
        child_costs = _evaluate(function, children)
        population: Floats = children[:0]  # the first generation has no parents
        costs = child_costs[:0]

        lowest, stalled = np.inf, 0
        steps = np.linspace(self.initial_step, self.final_step, self.max_generations)
        for t in range(self.max_generations + 1):
            kept = self.survive(costs, child_costs)
            population = np.vstack([population, children])[kept]
            costs = np.vstack([costs, child_costs])[kept]
            yield Generation(population, costs)

            stalled = 0 if costs[:, 0].min() < lowest else stalled + 1
            lowest = min(lowest, costs[:, 0].min())
            if t == self.max_generations or stalled == self.patience:
                break
            children = self._breed(population, lower, upper, steps[t], rng)
            child_costs = _evaluate(function, children)

    def _breed(
        self, ranked: Floats, lower: Floats, upper: Floats, step: float, rng: np.random.Generator
    ) -> Floats:
        n = len(ranked)
        # The population is sorted best first, so a genome's row number serves as its cost.
        parents = ranked[tournament(np.arange(n), n + n % 2, rng, self.tournament_size)]
        pairs = crossover(
            parents[::2], parents[1::2], rng, self.crossover_probability, self.crossover_index
        )
        children = mutate(np.vstack(pairs)[:n], step * (upper - lower), rng, self.mutation_rate)
        return reflect(children, lower, upper)


class RandomSearch(GeneticSearch):
    """The control for :class:`GeneticSearch`: the same start and stopping rules, with no heredity.

    Each later generation is drawn uniformly from the whole box.
    """

    def _breed(
        self, ranked: Floats, lower: Floats, upper: Floats, step: float, rng: np.random.Generator
    ) -> Floats:
        return rng.uniform(lower, upper, ranked.shape)


def _evaluate(function: Callable[[Floats], ArrayLike], population: Floats) -> Floats:
    costs = np.asarray(function(population), dtype=np.float64)
    if costs.ndim not in (1, 2) or len(costs) != len(population):
        raise ValueError(
            f"The function gave shape {costs.shape} for {len(population)} genomes. It is passed a "
            "whole population, and must return one cost, or one row of costs, for each row."
        )
    if np.isnan(costs).any():
        raise ValueError("The function returned NaN. Return inf for a genome that is unusable.")
    return costs.reshape(len(population), -1)


def _check_box(
    lower: ArrayLike, upper: ArrayLike, start: ArrayLike | None
) -> tuple[Floats, Floats, Floats]:
    low, high = np.asarray(lower, dtype=np.float64), np.asarray(upper, dtype=np.float64)
    if low.ndim != 1 or low.shape != high.shape or not low.size:
        raise ValueError(
            f"lower and upper have shapes {low.shape} and {high.shape}: give each one entry per "
            "gene."
        )
    if not (np.isfinite([low, high]).all() and (low <= high).all()):
        raise ValueError(f"The box must be finite with lower <= upper, but got {low} and {high}.")
    first = (low + high) / 2 if start is None else np.asarray(start, dtype=np.float64)
    if first.shape != low.shape:
        raise ValueError(f"The starting genome has shape {first.shape}, but needs {low.shape}.")
    inside = (low <= first) & (first <= high)
    if not inside.all():
        gene = inside.argmin()
        raise ValueError(
            f"Gene {gene} of the starting genome is {first[gene]:g}, outside the box's "
            f"[{low[gene]:g}, {high[gene]:g}]. Clip the genome or widen the box."
        )
    return low, high, first
