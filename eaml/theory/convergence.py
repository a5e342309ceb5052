"""Theorem 6 and Proposition 7: the search never loses its best genome, and can reach any."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from eaml._support.arrays import Floats, Seed
from eaml._support.inputs import check_number, make_rng
from eaml.genetic import GeneticSearch, mutate, reflect
from eaml.theory.checks import Box, Check, worst_case


def log10_hit_chance(search: GeneticSearch, n_genes: int, side: float) -> float:
    """Return log₁₀ p_min, which bounds from below any child's chance of landing in a target.

    The target is a block in the box that spans the fraction ``side`` of each gene's range. The
    bound holds whatever the parents are. p_min itself is usually too small for a float.

    >>> from eaml.genetic import GeneticSearch
    >>> from eaml.theory import log10_hit_chance
    >>> round(log10_hit_chance(GeneticSearch(), n_genes=54, side=0.1))
    -29336
    """
    check_number("n_genes", n_genes, 1, whole=True)
    check_number("side", side, 0, 1, above=True)
    steps = np.array([search.initial_step, search.final_step])
    if not (steps.all() and search.mutation_rate):
        return -np.inf
    # p_min = (rate · side · φ_min)^P,  with φ_min the least 2φ(1/step)/step, found at an end
    log_density = (np.log(np.sqrt(2 / np.pi) / steps) - 0.5 / steps**2).min()
    return float(n_genes * (np.log(search.mutation_rate * side) + log_density) / np.log(10))


def check_hit_chance(
    search: GeneticSearch,
    n_genes: int,
    side: float,
    bound: float | None = None,
    *,
    n_trials: int = 200_000,
    random_state: Seed = None,
) -> Check:
    """Search for the child, target and step for which mutation and reflection hit least often.

    Hits are counted with the search's own operators, so p_min must be large enough: use few
    genes and long steps. The last count is on fresh draws, and errs by about 1/√hits.

    Parameters
    ----------
    search, n_genes, side
        As in :func:`log10_hit_chance`.
    bound : float, optional
        The claimed least chance; by default p_min.
    n_trials : int, default=200000
        At least 100 / ``bound``.
    random_state : int, Generator or None, default=None

    Returns
    -------
    Check
        The witness is (the child before mutation, the target's lowest corner, the step), for
        the box [0, 1]ᴾ. Crossover can leave the child outside the box.

    Examples
    --------
    >>> from eaml.genetic import GeneticSearch
    >>> from eaml.theory import check_hit_chance
    >>> search = GeneticSearch(mutation_rate=1.0, initial_step=0.5, final_step=0.5)
    >>> check = check_hit_chance(search, 1, side=0.1, random_state=0)
    >>> round(check.bound, 3), check.holds
    (0.022, True)
    """
    check_number("n_trials", n_trials, 1000, whole=True)
    log_q, rng, P = log10_hit_chance(search, n_genes, side), make_rng(random_state), n_genes
    bound = 10**log_q if bound is None else bound
    if not bound * n_trials >= 100:
        raise ValueError(
            f"A chance of {bound:.3g} is too small to count in {n_trials} trials. Use fewer "
            "genes, a longer step or more trials."
        )

    def frequency(case: Floats, noise: Floats) -> float:
        offset = reflect(case[:P] + case[-1] * noise, 0, 1) - case[P:-1]
        return float(((offset >= 0) & (offset <= side)).all(axis=1).mean())

    def draw(n: int) -> Floats:
        return mutate(np.zeros((n, P)), 1.0, rng, search.mutation_rate)

    short, long = sorted([search.initial_step, search.final_step])
    lower = np.repeat([-1, 0, short], [P, P, 1])
    upper = np.repeat([2, 1 - side, long], [P, P, 1])
    noise = draw(n_trials // 20)
    _, case = worst_case(
        lambda cases: [-frequency(case, noise) for case in cases],
        lower,
        upper,
        [lower, upper],
        generations=5,
        polish=0,
        random_state=rng,
    )
    witness = (case[:P], case[P:-1], float(case[-1]))
    return Check(bound, frequency(case, draw(n_trials)), witness, lower=True)


def check_descent(
    search: GeneticSearch,
    function: Callable[[Floats], ArrayLike],
    box: Box,
    n_runs: int = 4,
    random_state: Seed = None,
) -> Check:
    """Search for a rise in the best cost, from the start or from one generation to the next.

    The first run starts at θ = 0 and the second at a corner. Each later one starts at the best
    genome so far, which is the hardest to match. ``function`` gives one cost for each row of a
    population. The bound is 0. The witness is the worst run's costs, with the start's first.

    >>> from eaml.genetic import GeneticSearch
    >>> from eaml.theory import Box, check_descent
    >>> def bowl(genomes):
    ...     return (genomes**2).sum(axis=1)
    >>> check_descent(GeneticSearch(), bowl, Box(2), random_state=0).holds
    True
    """
    check_number("n_runs", n_runs, 1, whole=True)
    rng, curves = make_rng(random_state), []
    best, lowest = np.zeros(box.n_genes), np.inf
    for run in range(n_runs):
        start = box.corners(3, rng)[-1] if run == 1 else best
        found = search.minimize(function, -box.limits, box.limits, start=start, random_state=rng)
        # In a population of the same size, the start's cost is rounded as it was in the run.
        first = np.ravel(function(np.tile(start, (search.population_size, 1))))[0]
        curves.append(np.append(first, found.costs[:, 0]))
        if found.costs[:, 0].min() < lowest:
            best, lowest = found.genomes[found.costs[:, 0].argmin()], found.costs[:, 0].min()
    curve = max(curves, key=lambda costs: np.diff(costs).max())
    return Check(0.0, float(np.diff(curve).max()), curve)


def hitting_time(
    search: GeneticSearch,
    function: Callable[[Floats], ArrayLike],
    lower: ArrayLike,
    upper: ArrayLike,
    target: float,
    random_state: Seed = None,
) -> float:
    """Return the first generation with a cost of ``target`` or less, or inf if the search ends.

    The other arguments are those of ``search.minimize``. The first population is generation 0.

    >>> from eaml.genetic import GeneticSearch
    >>> from eaml.theory import hitting_time
    >>> hitting_time(GeneticSearch(), lambda genomes: genomes[:, 0], [-1], [1], target=0.0)
    0.0
    """
    run = search.generations(function, lower, upper, random_state=random_state)
    for time, generation in enumerate(run):
        if generation.costs[:, 0].min() <= target:
            return float(time)
    return np.inf
